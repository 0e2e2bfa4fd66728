#include "tools/studies/advise/changes.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"

namespace pimcc::api {
namespace {

/// Numbers are multiplied by the factor, and switches are turned on. A change of one key does not stop the others.
struct Remedy {
  Cause cause;
  std::vector<const char*> keys;
  double factor;
  double promise;  // the share of the cause's time that it may save; a guess, which only orders the trials
};

const std::vector<Remedy>& remedies() {
  using enum Cause;
  static const std::vector<Remedy> kRemedies = {
      {LocalMemory, {"local_memory.read_cycles", "local_memory.write_cycles"}, 0.25, 0.75},
      {LocalMemory, {"local_memory.banks"}, 4, 0.5},
      {LocalMemory, {"local_memory.width"}, 2, 0.3},
      {LocalMemory, {"local_memory.period"}, 0.5, 0.2},
      {Array, {"adc.cycles"}, 0.5, 0.5},
      {Array, {"adc.count"}, 2, 0.45},
      {Array, {"crossbar.read_time"}, 0.5, 0.2},
      {Array, {"crossbar.count"}, 2, 0.25},
      {Array, {"core.count"}, 2, 0.2},
      {Vector, {"vector.cycles"}, 0.25, 0.7},
      {Vector, {"vector.width", "stages.width"}, 2, 0.4},
      {Network, {"network.bus_width"}, 2, 0.5},
      {Network, {"network.base_time", "network.hop_time"}, 0.5, 0.3},
      {Network, {"core.duplex", "network.multicast"}, 1, 0.25},
      {LinkQueue, {"network.bus_width"}, 4, 0.75},
      {GlobalMemory, {"global_memory.banks", "shared_memory.banks", "cluster_memory.banks"}, 2, 0.5},
      {GlobalMemory, {"local_memory.bytes"}, 2, 0.2},
      {Issue, {"core.rob_size"}, 4, 0.5},
      {Write, {"crossbar.second_set"}, 1, 0.7},
      {Write, {"crossbar.write_time"}, 0.5, 0.5},
      {Write, {"crossbar.count"}, 2, 0.4},
      {ChipLink, {"link.bandwidth"}, 4, 0.6},
      {ChipLink, {"link.latency"}, 0.5, 0.2},
  };
  return kRemedies;
}

/// Whether the key describes a part that such cores have.
bool has_part(const Chip& kind, std::string_view key) {
  if (key.starts_with("adc.") && kind.crossbar.digital) return false;
  if (key.starts_with("adc.") || key.starts_with("crossbar.")) return kind.crossbar.count > 0;
  if (key.starts_with("stages.")) return std::ranges::count(kind.stages.has, true) > 0;
  if (key.starts_with("shared_memory.")) return kind.shared_memory.bytes > 0;
  return !key.starts_with("cluster_memory.") || kind.cluster_memory.bytes > 0;
}

/// Empty if it stays as it is.
std::string changed_value(const ChipKey& key, Chip chip, double factor) {
  const ChipField field = key.field(chip);
  if (bool* const* flag = std::get_if<bool*>(&field)) return **flag ? "" : "true";
  const double value = key.value(chip).as_double();
  const double changed = std::holds_alternative<int64_t*>(field) ? std::ceil(value * factor) : value * factor;
  return changed == value ? "" : fmt::format("{:.10g}", changed);
}

std::vector<ChipSetting> settings_of(const std::vector<const char*>& keys, double factor, const Chip& chip) {
  std::vector<ChipSetting> settings;
  for (const char* name : keys) {
    const ChipKey& key = *find_chip_key(name);
    for (int32_t kind = 0; kind < (key.is_by_kind() ? chip.kind_count() : 1); ++kind) {
      const Chip own = chip.of_kind(kind).with_chips(1);
      const std::string value = has_part(own, name) ? changed_value(key, own, factor) : "";
      if (!value.empty()) settings.push_back({kind == 0 ? name : kind_key(chip.kind_name(kind), name), value});
    }
  }
  return settings;
}

/// The parts with which products and sums bypass the local memory.
std::vector<ChipSetting> streams_for(const Chip& chip) {
  constexpr int64_t kWindows = 64;
  if (chip.has_product_loops() || !chip.rules.number_formats) return {};
  const int64_t window_bytes = chip.crossbar.rows * bytes_for_bits(chip.precision.activation);
  const int64_t sum_bytes = chip.weights_per_row() * bytes_for_bits(chip.precision.partial_sum);
  std::vector<ChipSetting> settings;
  for (const char* part : {"core.loops", "stages.scale", "stages.add", "stages.activate", "stages.pool"})
    settings.push_back({part, "true"});
  settings.push_back({"line_buffer.bytes", std::to_string(kWindows * window_bytes)});
  settings.push_back({"accumulator.bytes", std::to_string(kWindows * sum_bytes)});
  return settings;
}

}  // namespace

std::vector<ChipChange> promising_changes(const Chip& chip, const TimingResult& timing, Objective objective) {
  constexpr double kPromiseOfStreams = 0.6;
  constexpr double kLeastSaving = 0.01;
  constexpr double kLowerSupply = 0.9;
  std::vector<std::pair<double, ChipChange>> ranked;
  const auto offer = [&](double saving, Cause cause, std::vector<ChipSetting> settings) {
    if (saving >= kLeastSaving && !settings.empty()) ranked.push_back({saving, {cause, std::move(settings)}});
  };
  const auto share = [&](Cause cause) { return timing.critical_ns[static_cast<size_t>(cause)] / timing.total_ns; };
  for (const auto& [cause, keys, factor, promise] : remedies())
    offer(promise * share(cause), cause, settings_of(keys, factor, chip));
  offer(kPromiseOfStreams * share(Cause::LocalMemory), Cause::LocalMemory, streams_for(chip));
  if (objective == Objective::Energy) {
    offer(1, Cause::Issue, settings_of({"technology.voltage"}, kLowerSupply, chip));
    offer(1, Cause::LocalMemory, settings_of({"local_memory.bytes"}, 0.5, chip));
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<ChipChange> changes;
  changes.reserve(ranked.size());
  for (auto& [saving, change] : ranked) changes.push_back(std::move(change));
  return changes;
}

}  // namespace pimcc::api
