#include "sim/device/statistics.h"

#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"
#include "ir/base/levels.h"
#include "sim/device/analog_array.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc::device {
namespace {

/// A line through 0, fitted by least squares.
struct Fit {
  double xx = 0;
  double xy = 0;
  double yy = 0;
  double count = 0;

  void add(double x, double y, double weight = 1) {
    *this = {xx + weight * x * x, xy + weight * x * y, yy + weight * y * y, count + weight};
  }
  double gain() const { return xx > 0 ? xy / xx : 1; }
  double variance() const { return count > 0 ? std::max(yy - gain() * xy, 0.0) / count : 0; }
};

/// Two factors, fitted by least squares.
class PlaneFit {
 public:
  void add(double first, double second, double y, double weight) {
    by_first_.add(first, y, weight);
    by_second_.add(second, y, weight);
    between_ += weight * first * second;
  }

  std::array<double, 2> gains() const {
    constexpr double kLeastIndependence = 1e-6;
    const double squares = by_first_.xx * by_second_.xx;
    const double determinant = squares - between_ * between_;
    if (determinant > kLeastIndependence * squares) {
      return {(by_first_.xy * by_second_.xx - by_second_.xy * between_) / determinant,
              (by_second_.xy * by_first_.xx - by_first_.xy * between_) / determinant};
    }
    const double common = Fit{by_first_.xx + 2 * between_ + by_second_.xx, by_first_.xy + by_second_.xy}.gain();
    return {common, common};
  }

  double variance() const {
    const auto [first, second] = gains();
    const double unexplained = by_first_.yy - first * by_first_.xy - second * by_second_.xy;
    return unexplained > 0 ? unexplained / by_first_.count : 0;
  }

 private:
  Fit by_first_;
  Fit by_second_;
  double between_ = 0;
};

double largest_level(const Tile& tile, const Cells& cells) {
  const int64_t bits = std::min<int64_t>(tile.weight_bits, kFloatBits);
  return bits > 1 ? real(cell_levels(bits, cells.signs == 1 && !cells.is_signed).highest) : cells.grain;
}

/// Programs a tile in which every column holds a ramp of weights.
void measure_cells(Tile tile, Chip chip, LayerStatistics& layer) {
  constexpr int64_t kMostSteps = 127;
  constexpr int64_t kWeightsDrawn = 1 << 16;
  const int64_t bits = std::min<int64_t>(tile.weight_bits, kFloatBits);
  const int64_t steps = bits > 1 ? std::min(cell_levels(bits, chip.has_offset()).highest, kMostSteps) : 1;
  tile.rows = static_cast<int32_t>(2 * steps + 1);
  tile.cols = static_cast<int32_t>(kWeightsDrawn / tile.rows);
  std::vector<float> ramp;
  for (int64_t step = -steps; step <= steps; ++step) ramp.insert(ramp.end(), tile.cols, static_cast<float>(step));
  tile.weights = ramp.data();
  tile.setup.whole_weights = 0;
  chip.device = chip.device.without_wires();
  chip.device.drift_compensation = false;
  NoiseSource noise{chip.device.seed};
  const Cells perfect(tile, chip, nullptr);
  const std::vector<double> wanted = perfect.levels();
  const std::vector<double> found = Cells(tile, chip, &noise).levels();
  const double largest = largest_level(tile, perfect);
  layer.cell_offset = perfect.columns.front().offset / largest;
  layer.cell_errors.clear();
  layer.cell_deviations.clear();
  for (size_t first = 0; first < found.size(); first += tile.cols) {
    Fit errors;
    for (size_t index = first; index < first + tile.cols; ++index)
      errors.add(1, (found[index] - wanted[index]) / largest);
    layer.cell_errors.push_back(errors.gain());
    layer.cell_deviations.push_back(std::sqrt(errors.variance()));
  }
}

/// Lets the ideal values flow, and gives each tile's inputs to one programmed copy of it too. For one thread.
class Meter : public ArrayModel {
 public:
  Meter(const Program& program, Chip chip, const Calibration& calibration)
      : program_(program), chip_(std::move(chip)), calibration_(calibration), tiles_(program), ideal_(program) {}

  void multiply(const MvmulBatch& batch) override {
    ideal_.multiply(batch);
    Copy& copy = copy_for(batch);
    const Tile& tile = tiles_.list[tiles_.of_group[batch.core][batch.group]];
    Layer& layer = layers_.at(tile.layer);
    const bool reads_codes = tile.setup.reads_codes();
    const double code_step = reads_codes ? calibration_.scales[tile.setup.code_format].step : 1;
    const double sum_step = reads_codes ? calibration_.scales[tile.setup.sum_format].step : 1;
    const InputCodes codes = copy.array->driven_codes(std::min<int64_t>(batch.input_bits, kFloatBits));
    layer.figures.input_step = code_step * codes.step;
    layer.figures.input_zero = codes.zero;

    std::vector<float> inputs(tile.rows);
    std::vector<float> sums(tile.cols);
    const std::array<const float*, 1> input = {inputs.data()};
    for (size_t member = 0; member < batch.inputs.size(); ++member) {
      std::transform(batch.inputs[member], batch.inputs[member] + tile.rows, inputs.begin(),
                     [&](float value) { return static_cast<float>(value / code_step); });
      ProductLog log;
      MvmulBatch one = batch;
      one.ids = batch.ids.subspan(member, 1);
      one.inputs = input;
      one.outputs = sums.data();
      one.log = &log;
      copy.array->multiply(one);
      const std::vector<double> wanted = product_of(log.codes, 0, copy.wanted);
      const std::vector<double> of_cells = product_of(log.codes, codes.zero, copy.errors);
      for (int64_t col = 0; col < tile.cols; ++col) {
        const double step = copy.columns[col].step;
        if (step == 0) continue;
        const double product = real(log.products[col]) * copy.grain;
        // A column counts as much as it does in the layer's error.
        layer.products.add(wanted[col] / copy.largest, of_cells[col] / copy.largest, product / copy.largest,
                           step * step);
        layer.sums.add(0, sums[col] * sum_step - product * step * layer.figures.input_step);
      }
    }
    multiply_adds += std::ssize(batch.inputs) * tile.rows * tile.cols;
  }

  /// One copy of a small tile has too few cells to tell what the converters make of their errors.
  void program_small_tiles_again() {
    std::erase_if(copies_, [](const auto& entry) { return entry.second.wanted.size() < kFewWeights; });
    ++chip_.device.seed;
  }

  std::map<std::string, LayerStatistics> statistics() const {
    std::map<std::string, LayerStatistics> all;
    for (const auto& [id, own] : tiles_.vector_layers) {
      const ArraySetup& setup = own.weights->setup;
      all[program_.layer_name(id)].input_step =
          setup.reads_codes() ? calibration_.scales[setup.code_format].step
                              : input_codes(calibration_.tiles[own.index], own.weights->input_bits, setup).step;
    }
    for (const auto& [id, layer] : layers_) {
      LayerStatistics& figures = all[program_.layer_name(id)] = layer.figures;
      figures.cell_gain = layer.cells.gain();
      figures.wire_variance = layer.wires.variance();
      figures.product_gain = layer.products.gains()[0];
      figures.error_gain = layer.products.gains()[1];
      figures.product_variance = layer.products.variance();
      figures.sum_variance = layer.sums.variance();
    }
    return all;
  }

  int64_t multiply_adds = 0;

 private:
  static constexpr size_t kFewWeights = 1024;

  struct Layer {
    Chip chip;
    LayerStatistics figures;
    Fit cells;  // what they hold, against their mean
    Fit wires;  // what they deliver, against what they hold
    PlaneFit products;
    Fit sums;
  };

  struct Copy {
    std::unique_ptr<AnalogArray> array;
    std::vector<double> wanted;  // levels
    std::vector<double> errors;  // that the cells and the wires add to them
    std::vector<Cells::Column> columns;
    double grain = 1;
    double largest = 1;
  };

  /// The DACs drive each code with the zero added.
  static std::vector<double> product_of(std::span<const int32_t> codes, double zero, std::span<const double> matrix) {
    std::vector<double> sums(matrix.size() / codes.size());
    for (size_t row = 0; row < codes.size(); ++row) {
      const double driven = codes[row] + zero;
      for (size_t col = 0; col < sums.size(); ++col) sums[col] += driven * matrix[row * sums.size() + col];
    }
    return sums;
  }

  Layer& layer_for(const Tile& tile) {
    const auto [entry, is_new] = layers_.try_emplace(tile.layer);
    Layer& layer = entry->second;
    if (!is_new) return layer;
    layer.chip = tile.chip_within(chip_);
    layer.figures.die_spread = layer.chip.crossbar.digital ? 0 : layer.chip.device.die_spread;
    layer.chip.device.die_spread = 0;
    if (tile.weights == nullptr) layer.chip.device.drift_seconds = 1;  // a slot has just been written
    measure_cells(tile, layer.chip, layer.figures);
    return layer;
  }

  Copy& copy_for(const MvmulBatch& batch) {
    const size_t index = tiles_.of_group[batch.core][batch.group];
    Copy& copy = copies_[index];
    if (copy.array) return copy;
    Tile tile = tiles_.list[index];
    Layer& layer = layer_for(tile);
    if (batch.written != nullptr) tile.weights = batch.written->values.data();
    const auto noise = [&] { return programming_noise(chip_, batch.core, batch.group); };
    NoiseSource for_array = noise();
    copy.array = std::make_unique<AnalogArray>(tile, layer.chip, &for_array);
    copy.array->set_ranges(calibration_.tiles[index], calibration_.scales);
    NoiseSource for_cells = noise();
    const Cells cells(tile, layer.chip, &for_cells);
    copy.wanted = Cells(tile, layer.chip, nullptr).levels();
    std::ranges::transform(cells.levels(), copy.wanted, std::back_inserter(copy.errors), std::minus());
    copy.columns = cells.columns;
    copy.grain = cells.grain;
    copy.largest = largest_level(tile, cells);
    fit_cells(tile, copy, noise(), layer);
    return copy;
  }

  static void fit_cells(const Tile& tile, const Copy& copy, NoiseSource noise, Layer& layer) {
    Chip unwired = layer.chip;
    unwired.device = unwired.device.without_wires();
    const std::vector<double> held = Cells(tile, unwired, &noise).levels();
    const std::vector<double>& wanted = copy.wanted;
    const LayerStatistics& figures = layer.figures;
    const double steps = real(std::ssize(figures.cell_errors) / 2);
    for (size_t index = 0; index < wanted.size(); ++index) {
      const double weight = std::clamp(wanted[index] / copy.largest, -1.0, 1.0);
      const double mean = weight + figures.cell_errors[std::llround((weight + 1) * steps)];
      const double delivered = (wanted[index] + copy.errors[index]) / copy.largest + figures.cell_offset;
      layer.cells.add(mean + figures.cell_offset, delivered);
      layer.wires.add(held[index] / copy.largest + figures.cell_offset, delivered);
    }
  }

  const Program& program_;
  Chip chip_;
  const Calibration& calibration_;
  const Tiles tiles_;
  values::IdealArrays ideal_;
  std::map<int32_t, Layer> layers_;
  std::map<size_t, Copy> copies_;  // by tile
};

}  // namespace

std::map<std::string, LayerStatistics> measure_layers(const Program& program, const Chip& chip,
                                                      const DataSet& samples) {
  constexpr int64_t kEnoughMultiplyAdds = int64_t{1} << 27;
  const ValueEngine engine(program, chip);
  const Calibration calibration = calibrate(program, chip, engine, samples, INT64_MAX);
  Meter meter(program, chip, calibration);
  const int64_t runs = ceil_div(samples.size(), images_per_run(program, samples));
  for (int64_t run = 0; run < runs && meter.multiply_adds < kEnoughMultiplyAdds; ++run) {
    engine.run(inputs_of_run(program, samples, run), {.arrays = &meter, .one_thread = true, .sample = run});
    meter.program_small_tiles_again();
  }
  return meter.statistics();
}

}  // namespace pimcc::device
