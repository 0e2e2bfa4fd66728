// Finds the ranges of inputs, column sums and results, by watching ideal runs.
#include <cmath>
#include <mutex>
#include <optional>

#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "ir/formats/versions.h"
#include "sim/device/analog_array.h"
#include "sim/device/tiles.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc {
namespace {

constexpr uint64_t kSampledMvmuls = 48;  // of a tile, whose every column sum is counted

std::string array_conditions(const Program& program, const Chip& chip) {
  std::string conditions = fmt::format("{}-bit cells, {} {}-bit DACs, {}", chip.crossbar.cell_bits, chip.dac.count,
                                       chip.dac.bits, program.differential ? "differential" : "offset");
  if (chip.crossbar.signed_cells) conditions += ", signed cells";
  if (chip.dac.signed_inputs && program.has_formats()) conditions += ", signed inputs";
  if (chip.adc.integrated_bits > 0) conditions += fmt::format(", {} bits integrated", chip.adc.integrated_bits);
  if (chip.device.on_off_ratio > 0) conditions += fmt::format(", on to off {}", chip.device.on_off_ratio);
  return conditions;
}

std::string conditions_of(const Program& program, const Chip& chip) {
  std::string conditions =
      fmt::format("{} instructions, {} weights", program.instruction_count(), program.weights.size());
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind)
    conditions += ", " + array_conditions(program, chip.of_kind(kind));
  return conditions;
}

void widen(std::span<const float> values, double& least, double& most) {
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
}

std::vector<double> numbers_of(const Json& list) {
  std::vector<double> numbers;
  for (const Json& number : list.items()) numbers.push_back(number.as_double());
  return numbers;
}

/// Column sums depend on the inputs' ranges, so they take a second round.
class Watcher : public ArrayModel {
 public:
  Watcher(const Program& program, Chip chip)
      : tiles_(program),
        ideal_(program),
        watched_(tiles_.calibrated_count()),
        formats_(program.formats),
        seen_(program.formats.size()) {
    chip.device.differential = program.differential;
    for (const device::Tile& tile : tiles_.list) {
      const auto [entry, is_new] = chips_.try_emplace({tile.core_kind, tile.setup.device});
      if (is_new) entry->second = tile.chip_within(chip);
      entry->second.device.dac_noise = 0;  // which is not watched, and would keep the cells from being packed
    }
  }

  void multiply(const MvmulBatch& batch) override {
    ideal_.multiply(batch);
    const size_t index = tiles_.of_group[batch.core][batch.group];
    const device::Tile& tile = tiles_.list[index];
    Watched& watched = watched_[index];
    TileRanges& ranges = watched.ranges;
    const std::lock_guard lock(watched.mutex);
    if (!watches_columns) {
      if (tile.setup.reads_codes()) see(tile.setup.sum_format, {batch.outputs, batch.inputs.size() * tile.cols});
      watched.mvmuls += batch.inputs.size();
      for (const float* input : batch.inputs)
        widen({input, static_cast<size_t>(tile.rows)}, ranges.input_min, ranges.input_max);
      double least = 0;
      widen({batch.outputs, batch.inputs.size() * tile.cols}, least, ranges.output_max);
      ranges.output_max = std::max(ranges.output_max, -least);
      return;
    }
    std::shared_ptr<void>& programmed = batch.written != nullptr ? batch.written->programmed : watched.array;
    if (!programmed) {
      device::Tile filled = tile;
      if (batch.written != nullptr) filled.weights = batch.written->values.data();
      programmed = std::make_shared<device::AnalogArray>(filled, chip_of(tile), nullptr);
    }
    const auto& array = *static_cast<const device::AnalogArray*>(programmed.get());
    watched.slices.resize(array.weight_slices());
    array.observe(batch, ranges, std::max<uint64_t>(watched.mvmuls / kSampledMvmuls, 1), watched.slices);
  }

  void compute(const values::VectorWork& work) override {
    const std::span<const float> source(work.first, work.first_count());
    if (!watches_columns && opcode_info(work.code).has(kConverts)) see(work.scalar, source);
    if (const auto found = tiles_.vector_layers.find(work.weights_of); found != tiles_.vector_layers.end()) {
      Watched& watched = watched_[found->second.index];
      const std::lock_guard lock(watched.mutex);
      widen(source, watched.ranges.input_min, watched.ranges.input_max);
    }
    values::compute_ideally(work);
  }

  /// A tile that reads codes has the ranges of its formats, which other tiles share.
  void begin_columns() {
    watches_columns = true;
    for (size_t index = 0; index < tiles_.list.size(); ++index) widen_to_stated(index, tiles_.list[index].setup);
    for (const auto& [layer, own] : tiles_.vector_layers) widen_to_stated(own.index, own.weights->setup);
    leave_room_for_signs();
    for (size_t index = 0; index < tiles_.list.size(); ++index) {
      const ArraySetup& setup = tiles_.list[index].setup;
      if (!setup.reads_codes()) continue;
      TileRanges& ranges = watched_[index].ranges;
      ranges.input_min = seen_[setup.code_format].least;
      ranges.input_max = seen_[setup.code_format].most;
      ranges.output_max = seen_[setup.sum_format].largest();
    }
  }

  std::vector<Scale> scales() const {
    std::vector<Scale> all;
    for (size_t index = 0; index < formats_.size(); ++index) {
      const NumberFormat& format = formats_[index];
      const Seen& seen = seen_[index];
      all.push_back(format.holds_sums != 0 ? Scale::of_sums(seen.largest(), format.bits)
                                           : Scale::of_codes(seen.least, seen.most, format.bits, format.input_zero));
    }
    for (const device::Tile& tile : tiles_.list) {
      const int32_t sums = tile.setup.sum_format;
      if (tile.setup.reads_codes())
        all[sums] = Scale::of_sums(seen_[sums].largest() * unseen_share(tile, all), formats_[sums].bits);
    }
    return all;
  }

  /// A quantised model states the range of its codes. Wide sums have room for it, however little of it the samples use.
  double unseen_share(const device::Tile& tile, const std::vector<Scale>& scales) const {
    constexpr int32_t kWithoutSpareBits = 16;
    const double seen = seen_[tile.setup.code_format].largest();
    const bool is_stated = tile.setup.input_zero != ArraySetup::kRealInputs;
    if (!is_stated || formats_[tile.setup.sum_format].bits <= kWithoutSpareBits || seen == 0) return 1;
    const Scale& codes = scales[tile.setup.code_format];
    return std::max(std::max(codes.highest, -codes.lowest) / seen, 1.0);
  }

  std::vector<TileRanges> ranges() const {
    std::vector<TileRanges> all(watched_.size());
    parallel_for(std::ssize(all), [&](int64_t tile) {
      all[tile] = watched_[tile].ranges;
      for (const device::SumHistogram& slice : watched_[tile].slices) {
        all[tile].column_max.push_back(slice.largest());
        all[tile].adc_ranges.push_back(slice.best_ranges());
      }
    });
    return all;
  }

 private:
  struct Seen {
    std::mutex mutex;
    double least = 0;
    double most = 0;

    double largest() const { return std::max(most, -least); }
  };

  const Chip& chip_of(const device::Tile& tile) const { return chips_.at({tile.core_kind, tile.setup.device}); }

  /// The model clips a layer's inputs to the range that it states, and the samples may not reach its ends.
  void widen_to_stated(size_t index, const ArraySetup& setup) {
    if (!setup.input_range.is_stated()) return;
    const std::array ends = {setup.input_range.least, setup.input_range.most};
    TileRanges& ranges = watched_[index].ranges;
    widen(ends, ranges.input_min, ranges.input_max);
    if (setup.reads_codes()) see(setup.code_format, ends);
  }

  /// Where the DACs take one bit as a sign, the samples' largest magnitude must fit in the others.
  void leave_room_for_signs() {
    std::vector<bool> has_sign(formats_.size());
    for (const device::Tile& tile : tiles_.list) {
      const ArraySetup& setup = tile.setup;
      const bool is_calibrated = setup.reads_codes() && setup.input_zero == ArraySetup::kRealInputs;
      if (is_calibrated && chip_of(tile).dac.signed_inputs && setup.unsigned_inputs == 0)
        has_sign[setup.code_format] = formats_[setup.code_format].bits > 1;
    }
    for (size_t format = 0; format < formats_.size(); ++format) {
      if (!has_sign[format]) continue;
      Seen& seen = seen_[format];
      const double half = std::ldexp(1, static_cast<int>(std::min<int64_t>(formats_[format].bits, kFloatBits)) - 1);
      const double step = seen.largest() / (half - 1);
      seen.least = seen.least < 0 ? -half * step : 0;
      seen.most = seen.least + (2 * half - 1) * step;
    }
  }

  void see(int32_t format, std::span<const float> values) {
    double least = 0;
    double most = 0;
    widen(values, least, most);
    Seen& seen = seen_[format];
    const std::lock_guard lock(seen.mutex);
    seen.least = std::min(seen.least, least);
    seen.most = std::max(seen.most, most);
  }

  struct Watched {
    std::mutex mutex;
    TileRanges ranges;
    uint64_t mvmuls = 0;
    std::vector<device::SumHistogram> slices;
    std::shared_ptr<void> array;
  };

  std::map<std::pair<int32_t, LayerDevice>, Chip> chips_;  // by kind of core, and a layer's keys
  const device::Tiles tiles_;
  values::IdealArrays ideal_;
  std::vector<Watched> watched_;
  const std::vector<NumberFormat>& formats_;
  std::vector<Seen> seen_;  // by format
  bool watches_columns = false;
};

}  // namespace

Calibration calibrate(const Program& program, const Chip& chip, int64_t samples,
                      const std::function<void(ArrayModel&)>& run_all) {
  if (samples == 0) fail("calibration needs at least one sample");
  Watcher watcher(program, chip);
  run_all(watcher);
  watcher.begin_columns();
  run_all(watcher);
  return {conditions_of(program, chip), samples, watcher.ranges(), watcher.scales()};
}

Calibration calibrate(const Program& program, const Chip& chip, const ValueEngine& engine,
                      const std::vector<std::vector<Tensor>>& samples) {
  return calibrate(program, chip, std::ssize(samples), [&](ArrayModel& arrays) {
    parallel_for(std::ssize(samples), [&](int64_t sample) {
      engine.run(samples[sample], {.arrays = &arrays, .one_thread = samples.size() > 1});
    });
  });
}

bool calibration_applies(const Calibration& calibration, const Program& program, const Chip& chip) {
  return calibration.conditions == conditions_of(program, chip) &&
         calibration.scales.size() == program.formats.size() &&
         calibration.tiles.size() == device::Tiles(program).calibrated_count();
}

Json calibration_to_json(const Calibration& calibration) {
  Json tiles = Json::array();
  for (const TileRanges& tile : calibration.tiles) {
    tiles.push(Json::object()
                   .set("input_min", tile.input_min)
                   .set("input_max", tile.input_max)
                   .set("output_max", tile.output_max)
                   .set("column_max", tile.column_max)
                   .set("adc_ranges", tile.adc_ranges));
  }
  Json scales = Json::array();
  for (const Scale& scale : calibration.scales)
    scales.push(Json::object().set("step", scale.step).set("lowest", scale.lowest).set("highest", scale.highest));
  return begin_file(Format::Calibration)
      .set("conditions", calibration.conditions)
      .set("samples", calibration.samples)
      .set("fixed", calibration.is_fixed)
      .set("scales", std::move(scales))
      .set("tiles", std::move(tiles));
}

Calibration calibration_from_json(const Json& stored) {
  const Json json = upgraded(stored, Format::Calibration);
  Calibration calibration{json.at("conditions").as_string(), json.at("samples").as_int(), {}};
  for (const Json& tile : json.at("tiles").items()) {
    TileRanges ranges{
        tile.at("input_min").as_double(), tile.at("input_max").as_double(), tile.at("output_max").as_double(), {}};
    if (ranges.input_min > 0 || ranges.input_max < 0 || ranges.output_max < 0) fail("each range must include 0");
    ranges.column_max = numbers_of(tile.at("column_max"));
    if (const Json* slices = tile.find("adc_ranges")) {
      for (const Json& slice : slices->items()) ranges.adc_ranges.push_back(numbers_of(slice));
    }
    calibration.tiles.push_back(std::move(ranges));
  }
  if (const Json* fixed = json.find("fixed")) calibration.is_fixed = fixed->as_bool();
  if (const Json* scales = json.find("scales")) {
    for (const Json& entry : scales->items()) {
      const Scale scale{entry.at("step").as_double(), entry.at("lowest").as_double(), entry.at("highest").as_double()};
      const auto is_count = [](double codes) {
        return codes >= 0 && codes <= 1 << kFloatBits && codes == std::floor(codes);
      };
      if (!(scale.step > 0) || !is_count(-scale.lowest) || !is_count(scale.highest))
        fail("each scale needs a step above 0, and whole numbers of at most {} bits that include 0", kFloatBits);
      calibration.scales.push_back(scale);
    }
  }
  return calibration;
}

}  // namespace pimcc
