// Finds the ranges of inputs, column sums and results, by watching ideal runs.
#include <cmath>
#include <mutex>
#include <optional>

#include "ir/support/error.h"
#include "ir/support/parallel.h"
#include "sim/device/analog_array.h"
#include "sim/device/tiles.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc {
namespace {

constexpr int64_t kFormatVersion = 1;

std::string conditions_of(const Program& program, const Chip& chip) {
  std::string conditions = fmt::format("{} instructions, {} weights, {}-bit cells, {} {}-bit DACs, {}",
                                       program.instruction_count(), program.weights.size(), chip.crossbar.cell_bits,
                                       chip.dac.count, chip.dac.bits, program.differential ? "differential" : "offset");
  if (chip.crossbar.signed_cells) conditions += ", signed cells";
  if (chip.adc.integrated_bits > 0) conditions += fmt::format(", {} bits integrated", chip.adc.integrated_bits);
  return conditions;
}

void widen(std::span<const float> values, double& least, double& most) {
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    least = std::min(least, value);
    most = std::max(most, value);
  }
}

/// Column sums depend on the inputs' ranges, so they take a second round.
class Watcher : public ArrayModel {
 public:
  Watcher(const Program& program, const Chip& chip)
      : program_(program), chip_(chip), tiles_(program), ideal_(program), watched_(tiles_.list.size()) {}

  void multiply(const MvmulBatch& batch) override {
    ideal_.multiply(batch);
    const size_t index = tiles_.of_group[batch.core][batch.group];
    const device::Tile& tile = tiles_.list[index];
    Watched& watched = watched_[index];
    TileRanges& ranges = watched.ranges;
    const std::lock_guard lock(watched.mutex);
    if (!watches_columns) {
      for (const float* input : batch.inputs)
        widen({input, static_cast<size_t>(tile.rows)}, ranges.input_min, ranges.input_max);
      double least = 0;
      widen({batch.outputs, batch.inputs.size() * tile.cols}, least, ranges.output_max);
      ranges.output_max = std::max(ranges.output_max, -least);
      return;
    }
    std::shared_ptr<void>& programmed = batch.written != nullptr ? batch.written->programmed : watched.array;
    if (!programmed) {
      programmed = std::make_shared<device::AnalogArray>(
          batch.written != nullptr ? batch.written->values.data() : tile.weights, tile.rows, tile.cols,
          tile.weight_bits, program_.differential, chip_, nullptr);
    }
    const auto& array = *static_cast<const device::AnalogArray*>(programmed.get());
    ranges.column_max.resize(array.weight_slices());
    array.observe(batch, ranges, ranges.column_max);
  }

  std::vector<TileRanges> ranges() const {
    std::vector<TileRanges> all;
    all.reserve(watched_.size());
    for (const Watched& watched : watched_) all.push_back(watched.ranges);
    return all;
  }

  bool watches_columns = false;

 private:
  struct Watched {
    std::mutex mutex;
    TileRanges ranges;
    std::shared_ptr<void> array;
  };

  const Program& program_;
  const Chip& chip_;
  const device::Tiles tiles_;
  values::IdealArrays ideal_;
  std::vector<Watched> watched_;
};

}  // namespace

Calibration calibrate(const Program& program, const Chip& chip, int64_t samples,
                      const std::function<void(ArrayModel&)>& run_all) {
  if (samples == 0) fail("calibration needs at least one sample");
  Watcher watcher(program, chip);
  for (const bool columns : {false, true}) {
    watcher.watches_columns = columns;
    run_all(watcher);
  }
  return {conditions_of(program, chip), samples, watcher.ranges()};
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
         calibration.tiles.size() == device::Tiles(program).list.size();
}

Json calibration_to_json(const Calibration& calibration) {
  Json tiles = Json::array();
  for (const TileRanges& tile : calibration.tiles) {
    tiles.push(Json::object()
                   .set("input_min", tile.input_min)
                   .set("input_max", tile.input_max)
                   .set("output_max", tile.output_max)
                   .set("column_max", tile.column_max));
  }
  return Json::object()
      .set("format_version", kFormatVersion)
      .set("conditions", calibration.conditions)
      .set("samples", calibration.samples)
      .set("tiles", std::move(tiles));
}

Calibration calibration_from_json(const Json& json) {
  if (const int64_t version = json.at("format_version").as_int(); version > kFormatVersion) {
    fail("'format_version' is {}, but this pimcc reads up to {}; use a newer pimcc", version, kFormatVersion);
  }
  Calibration calibration{json.at("conditions").as_string(), json.at("samples").as_int(), {}};
  for (const Json& tile : json.at("tiles").items()) {
    TileRanges ranges{
        tile.at("input_min").as_double(), tile.at("input_max").as_double(), tile.at("output_max").as_double(), {}};
    if (ranges.input_min > 0 || ranges.input_max < 0 || ranges.output_max < 0) fail("each range must include 0");
    for (const Json& most : tile.at("column_max").items()) ranges.column_max.push_back(most.as_double());
    calibration.tiles.push_back(std::move(ranges));
  }
  return calibration;
}

}  // namespace pimcc
