#include "tools/studies/protect/protection.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "passes/quantise/layer_settings.h"
#include "sim/timing/timing.h"
#include "tools/driver/compile.h"

namespace pimcc::api {
namespace {

constexpr size_t kLayersScreened = 3;  // in each round, the noisiest
constexpr double kLeastErrorDrop = 0.03;
constexpr double kLeastSaving = 0.005;
/// A remedy that is free or saves energy is ranked as if it cost this share.
constexpr double kLeastCost = 0.01;
constexpr int32_t kWideBits = 16;
constexpr int32_t kMostAdcBits = 12;

using Settings = std::map<std::string, LayerSettings>;  // by layer

struct Change {
  std::string layer;
  LayerSettings settings;
};

/// Some settings, compiled and timed.
struct Design {
  Settings settings;
  Program program;
  Settings used;  // what each layer on crossbars came out with, in full
  Standing standing;
};

Design build(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  CompiledProgram compiled = pimcc::compile(graph, chip, options);
  Design design{.program = std::move(compiled.program)};
  const TimingResult timing = run_timing(design.program, *design.program.chip, {.critical_path = false});
  design.standing = {{}, timing.energy_pj, timing.latency_ns, design.program.crossbars_used()};
  for (const Json& entry : compiled.report.at("mapping").items()) {
    const auto bits = [&](const char* key) { return static_cast<int32_t>(entry.at(key).as_int()); };
    if (entry.at("lowering").as_string() == "vector") continue;
    design.used[entry.at("layer").as_string()] = {.weight = bits("weight_bits"),
                                                  .activation = bits("input_bits"),
                                                  .partial_sum = bits("sum_bits"),
                                                  .adc_bits = bits("adc_bits"),
                                                  .lowering = entry.at("lowering").as_string()};
  }
  return design;
}

void score(Design& design, const Yardstick& data, const AccuracyOptions& scoring) {
  static_cast<Marks&>(design.standing) = data.measure(design.program, scoring);
}

class Protector {
 public:
  Protector(const Graph& graph, const Chip& chip, CompileOptions options, const Yardstick& data,
            const ProtectionGoal& goal, Reporter& reporter)
      : graph_(graph), chip_(chip), options_(std::move(options)), data_(data), goal_(goal), reporter_(reporter) {
    options_.effort = 0;
    options_.objective = Objective::Latency;
  }

  Protection run() {
    options_.layers = match_layer_rules(options_.layers, graph_);
    present_ = build(graph_, chip_, options_);
    const auto ready = std::get<Graph>(compile_to_level(graph_, Level::Graph, chip_, {.disabled = options_.disabled}));

    const WeightLayers layers = find_weight_layers(ready, chip_);
    for (const WeightLayer& layer : layers.list) {
      present_.settings[layer.name] = settings_for(options_.layers, layer.name);
      for (const ValueId node : layer.nodes) sharers_[layer.name].insert(ready.layers[ready[node].layer]);
    }
    score(present_, data_, goal_.scoring);
    found_.start = present_.standing;
    while (!is_safe(present_) && !present_.used.empty()) protect_once();
    while (save_once()) continue;
    found_.rules = as_rules(pinned());
    return std::move(found_);
  }

 private:
  LayerRules as_rules(const Settings& settings) {
    LayerRules rules;
    for (const auto& [layer, own] : settings) {
      rules.push_back({pattern_for(layer), own});
      for (const std::string& sharer : sharers_[layer]) {
        if (!settings.contains(sharer)) rules.push_back({pattern_for(sharer), own});
      }
    }
    return rules;
  }

  /// With a margin of one standard error, for other samples and other chips.
  bool is_safe(const Design& design) const {
    return design.standing.loss + design.standing.loss_margin <= goal_.max_loss;
  }

  /// The mapper would choose anew for other settings or at another effort, and accuracy follows the lowering.
  Settings pinned() const {
    Settings settings = present_.settings;
    for (auto& [layer, own] : settings) {
      if (const auto used = present_.used.find(layer); used != present_.used.end()) {
        own.lowering = used->second.lowering;
      } else {
        own = {.weight = own.weight, .activation = own.activation, .unit = LayerUnit::Digital};
      }
    }
    return settings;
  }

  /// Nothing if the chip cannot take it.
  std::optional<Design> try_change(const Change& change) {
    Settings settings = pinned();
    if (change.settings.unit != LayerUnit::Any) settings[change.layer] = {};
    settings[change.layer].overlay(change.settings);
    CompileOptions options = options_;
    options.layers = as_rules(settings);
    reporter_.advance(
        fmt::format("protecting: trial {}, at {} for {}", ++found_.trials,
                    present_.standing.format(present_.standing.device), format_energy(present_.standing.energy_pj)),
        0);
    try {
      Design design = build(graph_, chip_, options);
      design.settings = std::move(settings);
      return design;
    } catch (const UserError& error) {
      refusal_ = error.what();
      return std::nullopt;
    }
  }

  void adopt(const Change& change, Design design) {
    present_ = std::move(design);
    found_.steps.push_back({change.layer, change.settings.text(), present_.standing});
  }

  /// The widest weights that take so many slices more, or fewer.
  int32_t weight_with_slices(int32_t weight, int64_t added) const {
    const int64_t stored = chip_.stored_bits(weight, chip_.device.differential);
    const int64_t slices = ceil_div(stored, chip_.crossbar.cell_bits) + added;
    return static_cast<int32_t>(slices * chip_.crossbar.cell_bits + weight - stored);
  }

  std::vector<LayerSettings> remedies(const std::string& layer) const {
    const LayerSettings& now = present_.used.at(layer);
    std::vector<LayerSettings> all = {digital_settings(chip_)};
    if (const std::string plain = "im2col:1x1"; !now.lowering.ends_with(":1x1")) all.push_back({.lowering = plain});
    if (now.adc_bits < kMostAdcBits) all.push_back({.adc_bits = now.adc_bits + 2});
    if (now.partial_sum < kWideBits) all.push_back({.partial_sum = kWideBits});
    if (now.activation < kByteBits) all.push_back({.activation = kByteBits});
    // A top slice that is only partly used has a cell's whole noise for a few levels.
    for (const int64_t added : {-1, 0, 1}) {
      const int32_t weight = weight_with_slices(now.weight, added);
      if (weight > 1 && weight != now.weight && weight <= kWideBits) all.push_back({.weight = weight});
    }
    return all;
  }

  std::vector<std::string> noisiest_layers() const {
    std::vector<LayerNoise> layers = present_.standing.layers;
    std::ranges::stable_sort(layers, {}, &LayerNoise::signal_to_error_db);
    std::vector<std::string> names;
    for (const LayerNoise& layer : layers) {
      const std::string name = present_.program.layer_name(layer.layer);
      if (present_.used.contains(name) && names.size() < kLayersScreened) names.push_back(name);
    }
    if (names.empty()) names.push_back(present_.used.begin()->first);
    return names;
  }

  /// Takes the remedy that removes the most error for its energy; if none helps, the noisiest layer becomes digital.
  void protect_once() {
    const double error = data_.screen(present_.program, goal_.scoring);
    const std::vector<std::string> layers = noisiest_layers();
    Change best{layers.front(), digital_settings(chip_)};
    double best_worth = 0;
    for (const std::string& layer : layers) {
      for (const LayerSettings& remedy : remedies(layer)) {
        const Change change{layer, remedy};
        // Each is taken once, so that the search ends.
        const std::optional<Design> design = taken_.contains(key_of(change)) ? std::nullopt : try_change(change);
        if (!design) continue;
        const double drop = 1 - data_.screen(design->program, goal_.scoring) / error;
        const double cost = std::max(design->standing.energy_pj / present_.standing.energy_pj - 1, kLeastCost);
        if (drop < kLeastErrorDrop || !(drop / cost > best_worth)) continue;
        best = change;
        best_worth = drop / cost;
      }
    }
    std::optional<Design> design = try_change(best);
    if (!design || !taken_.insert(key_of(best)).second)
      fail("the loss is still {}, and '{}' cannot be made digital: {}", format_percent(present_.standing.loss),
           best.layer, refusal_);
    score(*design, data_, goal_.scoring);
    adopt(best, std::move(*design));
  }

  std::vector<LayerSettings> savings(const std::string& layer) const {
    if (!present_.used.contains(layer)) return {{.unit = LayerUnit::Crossbar, .lowering = "im2col:1x1"}};
    const LayerSettings& now = present_.used.at(layer);
    std::vector<LayerSettings> all = {digital_settings(chip_)};
    if (const int32_t weight = weight_with_slices(now.weight, -1); weight > 1) all.push_back({.weight = weight});
    if (now.activation > 2) all.push_back({.activation = now.activation - 2});
    // With a lossless ADC, fewer bits would seem to be free.
    if (now.adc_bits > 1 && !chip_.device.lossless_adc) all.push_back({.adc_bits = now.adc_bits - 1});
    if (now.partial_sum > kByteBits) all.push_back({.partial_sum = kByteBits});
    return all;
  }

  /// Goes through the cheaper settings, those that save most first. Returns whether it kept any.
  bool save_once() {
    const auto saves = [&](const std::optional<Design>& design) {
      return design && design->standing.energy_pj < (1 - kLeastSaving) * present_.standing.energy_pj;
    };
    std::multimap<double, Change> by_energy;
    for (const auto& entry : present_.settings) {
      for (const LayerSettings& saving : savings(entry.first)) {
        const Change change{entry.first, saving};
        if (!weighed_.insert(key_of(change)).second) continue;
        if (const std::optional<Design> design = try_change(change); saves(design))
          by_energy.emplace(design->standing.energy_pj, change);
      }
    }
    const size_t steps = found_.steps.size();
    for (const auto& entry : by_energy) {
      std::optional<Design> design = try_change(entry.second);
      if (!saves(design)) continue;
      score(*design, data_, goal_.scoring);
      if (is_safe(*design)) adopt(entry.second, std::move(*design));
    }
    return found_.steps.size() > steps;
  }

  static std::string key_of(const Change& change) { return change.settings.text() + " " + change.layer; }

  const Graph& graph_;
  const Chip& chip_;
  CompileOptions options_;
  const Yardstick& data_;
  const ProtectionGoal& goal_;
  Reporter& reporter_;

  std::map<std::string, std::set<std::string>> sharers_;  // by layer: the others that use its crossbars
  Design present_;
  Protection found_;
  std::set<std::string> taken_;    // remedies
  std::set<std::string> weighed_;  // savings
  std::string refusal_;            // the last
};

}  // namespace

LayerSettings digital_settings(const Chip& chip) {
  return {.weight = chip.precision.weight < kByteBits ? kByteBits : 0,
          .activation = chip.precision.activation < kByteBits ? kByteBits : 0,
          .unit = LayerUnit::Digital};
}

std::string Standing::format(double value) const {
  return figure == Figure::Accuracy ? format_percent(value) : fmt::format("{:.4g}", value);
}

Standing measure_standing(const Graph& graph, const Chip& chip, const CompileOptions& options, const Yardstick& data,
                          const AccuracyOptions& scoring) {
  Design design = build(graph, chip, options);
  score(design, data, scoring);
  return design.standing;
}

Protection search_protection(const Graph& graph, const Chip& chip, const CompileOptions& options, const Yardstick& data,
                             const ProtectionGoal& goal, Reporter& reporter) {
  return Protector(graph, chip, options, data, goal, reporter).run();
}

}  // namespace pimcc::api
