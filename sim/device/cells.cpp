#include "sim/device/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/levels.h"
#include "sim/device/cell_models.h"
#include "sim/device/column_loops.h"
#include "sim/device/wires.h"

namespace pimcc::device {
namespace {

/// A column's weights as the integers that its cells hold, less the usual offset.
struct Rounded {
  double step = 0;
  double shift = 0;  // by which they exceed the levels
  std::vector<int32_t> codes;
};

/// The model's own integers, if the cells hold them all.
std::optional<Rounded> take_whole(std::span<const float> weights, LevelRange room) {
  constexpr int64_t kFewestForStep = 8;
  const std::optional<Lattice> lattice = find_lattice(weights, std::min(room.span(), int64_t{1} << kMostLevelBits));
  if (!lattice || lattice->step == 0) return std::nullopt;
  const LevelRange range = lattice->range;
  // A few weights are multiples of a coarse step by chance, and at such low levels they would drown in noise.
  const bool shows_step = std::ssize(weights) - std::ranges::count(weights, 0.0F) >= kFewestForStep;
  const int64_t factor = shows_step ? 1 : std::max<int64_t>(room.highest / std::max(range.highest, -range.lowest), 1);
  const int64_t shift = std::clamp<int64_t>(0, room.lowest - range.lowest, room.highest - range.highest);
  Rounded rounded{lattice->step / real(factor), real(shift), {}};
  for (const float weight : weights)
    rounded.codes.push_back(static_cast<int32_t>(std::llround(weight / rounded.step) + shift));
  return rounded;
}

/// One bit keeps the sign, and the mean magnitude is the step that errs least.
Rounded take_signs(std::span<const float> weights, bool by_offset) {
  Rounded rounded;
  double count = 0;
  for (const float weight : weights) {
    rounded.step += std::isfinite(weight) ? std::abs(weight) : 0;
    count += weight != 0 ? 1 : 0;
    rounded.codes.push_back(weight < 0 ? -1 : weight > 0 && !by_offset ? 1 : 0);
  }
  rounded.step *= (by_offset ? 2 : 1) / std::max(count, 1.0);
  rounded.shift = by_offset ? -0.5 : 0;
  return rounded;
}

Rounded round_column(std::span<const float> weights, int64_t bits, bool by_offset, bool is_whole) {
  if (bits == 1) return take_signs(weights, by_offset);
  const LevelRange room = cell_levels(bits, by_offset);
  if (std::optional<Rounded> whole = is_whole ? take_whole(weights, room) : std::nullopt) return std::move(*whole);
  const double largest = real(room.highest);
  Rounded rounded;
  float magnitude = 0;
  for (const float weight : weights) magnitude = std::max(magnitude, std::abs(weight));
  rounded.step = magnitude / largest;
  rounded.codes.resize(weights.size());
  round_levels(weights, rounded.step, largest, rounded.codes.data());
  return rounded;
}

/// Fills the planes with whole levels. Signed cells have two planes too, until they are subtracted.
void slice_weights(Cells& cells, const Tile& tile, int64_t bits, bool by_offset) {
  const int32_t offset = by_offset ? 1 << (bits - 1) : 0;
  std::vector<int32_t> stored(cells.rows * cells.cols);
  std::vector<float> weights(cells.rows);
  for (int64_t col = 0; col < cells.cols; ++col) {
    for (int64_t row = 0; row < cells.rows; ++row) weights[row] = tile.weights[row * cells.cols + col];
    const Rounded rounded = round_column(weights, bits, by_offset, tile.setup.whole_weights != 0);
    for (int64_t row = 0; row < cells.rows; ++row) stored[row * cells.cols + col] = rounded.codes[row] + offset;
    const int64_t code_sum = std::accumulate(rounded.codes.begin(), rounded.codes.end(), int64_t{0});
    cells.columns.push_back({rounded.step, offset + rounded.shift, real(code_sum) - real(cells.rows) * rounded.shift});
  }
  cells.conductances.resize(cells.rows * cells.width());
  const auto mask = static_cast<int32_t>((int64_t{1} << cells.slice_bits) - 1);
  for (int64_t row = 0; row < cells.rows; ++row) {
    for (int64_t plane = 0; plane < cells.planes(); ++plane) {
      const DigitField field{static_cast<int32_t>(plane % cells.slices * cells.slice_bits), mask};
      write_slice(std::span(stored).subspan(row * cells.cols, cells.cols), plane < cells.slices ? 1 : -1, field,
                  &cells.conductances[row * cells.width() + plane * cells.cols]);
    }
  }
}

/// Every cell conducts that much more. Pairs cancel it, and an offset takes it in.
void add_off_conductance(Cells& cells, double ratio) {
  const double off = cells.full / (ratio - 1);
  for (float& cell : cells.conductances) cell += static_cast<float>(off);
  cells.full += off;
  for (int64_t slice = 0; slice < cells.slices && cells.signs == 1; ++slice) {
    for (Cells::Column& column : cells.columns)
      column.offset += std::ldexp(off, static_cast<int>(slice * cells.slice_bits));
  }
}

/// The gain is what a chip measures by reading each row alone: the outputs' magnitudes then, against now.
void disturb(Cells& cells, const Tile& tile, const Chip& chip, NoiseSource& noise) {
  const Device& device = chip.device;
  const CellSampler sampler(device);
  const int64_t weights_per_row = chip.weights_per_row(tile.weight_bits, device.differential);
  // Crossbars that are written again keep their stuck cells, whatever tile comes to lie there.
  const auto draw_fault = [&](int64_t row, int64_t index) {
    if (!tile.site) return noise.uniform();
    const auto [core, first_crossbar] = *tile.site;
    const auto [crossbar, column] = cells.crossbar_and_column(index, weights_per_row);
    return NoiseSource{device.seed, core, first_crossbar + crossbar, row, column}.uniform();
  };
  const int64_t half = cells.slices * cells.cols;
  std::vector<CellHistory> row(cells.width());
  CellHistory magnitude;
  for (size_t first = 0; first < cells.conductances.size(); first += row.size()) {
    for (size_t index = 0; index < row.size(); ++index) {
      float& cell = cells.conductances[first + index];
      const CellHistory history = sampler.draw(cell / cells.full, noise);
      row[index] = sampler.unless_stuck(history, draw_fault(first / row.size(), index));
      cell = static_cast<float>(row[index].aged * cells.full);
    }
    for (int64_t index = 0; index < half && device.drift_compensation; ++index) {
      const CellHistory partner = cells.signs == 2 ? row[half + index] : CellHistory{};
      magnitude.programmed += std::abs(row[index].programmed - partner.programmed);
      magnitude.aged += std::abs(row[index].aged - partner.aged);
    }
  }
  if (magnitude.aged > 0) cells.gain = magnitude.programmed / magnitude.aged;
}

void scale_by_die(Cells& cells, const Device& device, int64_t die) {
  constexpr int64_t kNoCore = -1;
  const double gain = std::max(1 + device.die_spread * NoiseSource{device.seed, kNoCore, die}.normal(), 0.0);
  for (float& cell : cells.conductances) cell *= static_cast<float>(gain);
}

/// A weight's cells lie side by side, a slice's pair together. The tile has the corner of each crossbar that is nearest
/// to the drivers and the ADCs.
void add_wires(Cells& cells, const Device& device, int64_t weights_per_row) {
  constexpr double kSiemensPerMicro = 1e-6;
  const auto segment = [&](double own_ohms) {
    return (device.wire_ohms + own_ohms) * device.max_conductance_us * kSiemensPerMicro / cells.full;
  };
  for (int64_t first = 0; first < cells.cols; first += weights_per_row) {
    std::vector<int64_t> places;  // within a row
    for (int64_t col = first; col < std::min(first + weights_per_row, cells.cols); ++col) {
      for (int64_t cell = 0; cell < cells.planes(); ++cell)
        places.push_back((cell % cells.signs * cells.slices + cell / cells.signs) * cells.cols + col);
    }
    std::vector<float> crossbar;
    for (int64_t row = 0; row < cells.rows; ++row) {
      for (const int64_t place : places) crossbar.push_back(cells.conductances[row * cells.width() + place]);
    }
    apply_wire_resistance(crossbar, std::ssize(places), {segment(device.row_ohms), segment(device.column_ohms)});
    for (int64_t row = 0, next = 0; row < cells.rows; ++row) {
      for (const int64_t place : places) cells.conductances[row * cells.width() + place] = crossbar[next++];
    }
  }
}

void subtract_pairs(Cells& cells) {
  const int64_t half = cells.slices * cells.cols;
  for (int64_t row = 0; row < cells.rows; ++row) {
    const float* pairs = &cells.conductances[2 * row * half];
    for (int64_t index = 0; index < half; ++index)
      cells.conductances[row * half + index] = pairs[index] - pairs[half + index];
  }
  cells.conductances.resize(cells.rows * half);
  cells.signs = 1;
}

}  // namespace

std::vector<int32_t> column_codes(const Tile& tile, int64_t col, bool by_offset) {
  std::vector<float> weights(tile.rows);
  for (int64_t row = 0; row < tile.rows; ++row) weights[row] = tile.weights[row * tile.cols + col];
  const int64_t bits = std::min<int64_t>(tile.weight_bits, kFloatBits);
  return round_column(weights, bits, by_offset, tile.setup.whole_weights != 0).codes;
}

void round_weights(const VectorWeights& weights, std::span<float> constants) {
  const int64_t bits = std::min<int64_t>(weights.weight_bits, kFloatBits);
  const int64_t element_bytes = bytes_for_bits(weights.weight_bits);
  std::vector<float> column(weights.rows);
  for (int64_t col = 0; col < weights.cols && weights.rows > 0; ++col) {
    const auto weight = [&](int64_t row) -> float& {
      const int64_t index = weights.by_columns != 0 ? col * weights.rows + row : row * weights.cols + col;
      return constants[weights.address + index * element_bytes];
    };
    for (int64_t row = 0; row < weights.rows; ++row) column[row] = weight(row);
    const Rounded rounded = round_column(column, bits, true, weights.setup.whole_weights != 0);
    for (int64_t row = 0; row < weights.rows; ++row)
      weight(row) = static_cast<float>((real(rounded.codes[row]) - rounded.shift) * rounded.step);
  }
}

Cells::Cells(const Tile& tile, const Chip& chip, NoiseSource* programming, Pairs pairs)
    : rows(tile.rows), cols(tile.cols) {
  const Device& device = chip.device;
  const int64_t bits = std::min<int64_t>(tile.weight_bits, kFloatBits);
  const int64_t stored_bits = chip.stored_bits(bits, device.differential);
  is_signed = chip.crossbar.signed_cells && !device.differential;
  signs = chip.has_offset() ? 1 : 2;
  slice_bits = std::min(chip.crossbar.cell_bits, stored_bits);
  slices = ceil_div(stored_bits, slice_bits);
  // A weight's sign chooses the device of the pair, so its one slice spans only the other bits.
  full = real((int64_t{1} << (is_signed && slices == 1 && slice_bits > 1 ? slice_bits - 1 : slice_bits)) - 1);
  grain = bits == 1 && chip.has_offset() ? 0.5 : 1;
  slice_weights(*this, tile, bits, chip.has_offset());
  if (!chip.crossbar.digital && device.on_off_ratio > 0) add_off_conductance(*this, device.on_off_ratio);
  if (!chip.crossbar.digital && programming != nullptr) {
    if (device.cells_vary() || device.drift_exponent > 0) disturb(*this, tile, chip, *programming);
    if (device.die_spread > 0) scale_by_die(*this, device, tile.die);
    if (device.has_resistive_wires())
      add_wires(*this, device, chip.weights_per_row(tile.weight_bits, device.differential));
  }
  if (is_signed && pairs == Pairs::Subtracted) subtract_pairs(*this);
}

std::vector<double> Cells::levels() const {
  std::vector<double> all;
  all.reserve(rows * cols);
  for (int64_t row = 0; row < rows; ++row) {
    for (const Column& column : columns) all.push_back(-column.offset);
    for (int64_t plane = 0; plane < planes(); ++plane) {
      const double worth = std::ldexp(plane < slices ? gain : -gain, static_cast<int>(plane % slices * slice_bits));
      for (int64_t col = 0; col < cols; ++col)
        all[row * cols + col] += worth * conductances[row * width() + plane * cols + col];
    }
  }
  return all;
}

/// A weight's cells lie side by side, a slice's pair together.
std::array<int64_t, 2> Cells::crossbar_and_column(int64_t index, int64_t weights_per_row) const {
  const int64_t plane = index / cols;
  const int64_t col = index % cols;
  const int64_t cell = plane % slices * signs + plane / slices;
  return {col / weights_per_row, col % weights_per_row * planes() + cell};
}

}  // namespace pimcc::device
