#include "sim/device/analog_array.h"

#include <algorithm>
#include <cmath>

#include "ir/base/arithmetic.h"

namespace pimcc::device {
namespace {

/// Enough to fill the lines of a product even with one pass each.
constexpr int64_t kMembersAtOnce = 2 * DigitProduct::kLines;

double largest_code(int64_t bits) { return real((int64_t{1} << bits) - 1); }

template <typename T>
std::span<T> grown(std::vector<T>& buffer, int64_t size) {
  if (std::ssize(buffer) < size) buffer.resize(size);
  return std::span(buffer).first(size);
}

InputCodes codes_of(const Scale& scale) { return {scale.highest - scale.lowest, scale.step, -scale.lowest}; }

/// Picks inputs by their content, so that the choice does not depend on the threads.
bool is_sampled(std::span<const int32_t> codes, uint64_t stride) {
  uint32_t mixed = 0;
  for (size_t row = 0; row < codes.size(); ++row)
    mixed += static_cast<uint32_t>(codes[row]) * static_cast<uint32_t>(2 * row + 1);
  return NoiseSource{mixed}.uniform() * static_cast<double>(stride) < 1;
}

}  // namespace

AnalogArray::AnalogArray(const Tile& tile, const Chip& chip, NoiseSource* programming)
    : chip_(chip), setup_(tile.setup), cells_(tile, chip, programming) {
  if (has_noisy_dacs()) return;  // packed cells take whole digits alone
  const int64_t width = cells_.width();
  for (int64_t first = 0; first < cells_.rows; first += chip.dac.count) {
    const auto rows =
        std::span(cells_.conductances).subspan(first * width, std::min(chip.dac.count, cells_.rows - first) * width);
    std::optional<DigitProduct> band = DigitProduct::pack(rows, width, (int64_t{1} << most_pass_bits()) - 1);
    if (!band) {
      bands_.clear();
      return;
    }
    bands_.push_back(std::move(*band));
  }
  cells_.conductances = std::vector<float>();
}

void AnalogArray::set_ranges(const TileRanges& ranges, std::span<const Scale> scales) {
  ranges_ = ranges;
  if (setup_.reads_codes()) {
    codes_ = scales[setup_.code_format];
    sums_ = scales[setup_.sum_format];
    for (const Cells::Column& column : cells_.columns)
      factors_.push_back(static_cast<float>(codes_.step * column.step * cells_.grain / sums_.step));
  }
  adc_steps_.assign(cells_.slices, 1);
  if (!chip_.crossbar.digital) set_adc_ranges();
}

void AnalogArray::set_adc_ranges() {
  const Device& device = chip_.device;
  const int64_t bits = setup_.adc_bits != 0 ? setup_.adc_bits : chip_.adc.bits;
  const int64_t magnitude_bits = std::max<int64_t>(bits - (cells_.is_signed ? 1 : 0), 1);
  adc_top_ = largest_code(magnitude_bits);
  const double possible =
      real(std::min(chip_.dac.count, chip_.crossbar.rows)) * largest_code(most_pass_bits()) * cells_.full;
  for (int64_t plane = 0; plane < cells_.planes(); ++plane) {
    const int64_t slice = plane % cells_.slices;
    const double calibrated =
        device.lossless_adc ? ranges_.column_max[slice] : ranges_.adc_range(slice, magnitude_bits);
    const double range = device.calibrate_adc ? calibrated : possible;
    if (device.adc_noise > 0)
      adc_deviations_.insert(adc_deviations_.end(), cells_.cols, static_cast<float>(device.adc_noise * range));
    if (device.lossless_adc) continue;
    adc_steps_[slice] = std::max(range / adc_top_, 1.0);  // a step below one unit would resolve nothing more
    per_step_.insert(per_step_.end(), cells_.cols, 1 / adc_steps_[slice]);
  }
  narrow_per_step_.assign(per_step_.begin(), per_step_.end());
}

InputCodes AnalogArray::driven_codes(int64_t input_bits) const {
  return setup_.reads_codes() ? codes_of({1, codes_.lowest, codes_.highest}) : input_codes(ranges_, input_bits, setup_);
}

InputCodes input_codes(const TileRanges& ranges, int64_t bits, const ArraySetup& setup) {
  return codes_of(Scale::of_codes(ranges.input_min, ranges.input_max, bits, setup.input_zero));
}

int64_t AnalogArray::most_pass_bits() const { return std::max(chip_.dac.bits, chip_.adc.integrated_bits); }

int64_t AnalogArray::pass_bits(int64_t input_bits) const {
  if (chip_.adc.integrated_bits == 0) return std::min(chip_.dac.bits, input_bits);
  return ceil_div(input_bits, ceil_div(input_bits, chip_.adc.integrated_bits));
}

double AnalogArray::power_of(std::span<const int32_t> codes, DigitField field) const {
  if (chip_.adc.integrated_bits == 0) return digit_power(codes, field);
  // Each digit is a read of its own, which counts by its place.
  double power = 0;
  for (int64_t place = (int64_t{1} << chip_.dac.bits) - 1; (place & field.mask) != 0; place <<= chip_.dac.bits)
    power += digit_power(codes, {field.shift, static_cast<int32_t>(place & field.mask)});
  return power;
}

std::span<const double> AnalogArray::wide_sums(std::span<const int32_t> codes, int64_t first_row, DigitField field,
                                               NoiseSource* noise) const {
  thread_local std::vector<double> sums;
  const std::array full_code = {static_cast<int32_t>(static_cast<uint32_t>(field.mask) << field.shift)};
  const double deviation = chip_.device.dac_noise * std::sqrt(power_of(full_code, field));
  sums.assign(cells_.width(), 0);
  const float* cell = &cells_.conductances[first_row * cells_.width()];
  for (const int32_t code : codes) {
    const double digit = (code >> field.shift & field.mask) + (noise != nullptr ? deviation * noise->normal() : 0);
    for (double& sum : sums) sum += digit * *cell++;
  }
  return sums;
}

template <typename Visit>
void AnalogArray::for_each_pass(std::span<const int32_t> codes, int64_t input_bits, std::span<NoiseSource> noises,
                                Visit visit) const {
  constexpr int64_t kLines = DigitProduct::kLines;
  const bool drives_noise = has_noisy_dacs() && !noises.empty();
  const bool has_converter_noise = drives_noise || !adc_deviations_.empty();
  thread_local std::vector<int32_t> line_buffer;
  thread_local std::vector<int32_t> sum_buffer;
  const auto bits = static_cast<int32_t>(pass_bits(input_bits));
  const int64_t members = std::ssize(codes) / cells_.rows;
  for (int64_t first = 0; first < cells_.rows; first += chip_.dac.count) {
    const DigitProduct* band = bands_.empty() ? nullptr : &bands_[first / chip_.dac.count];
    const int64_t words = band != nullptr ? band->words() : 0;
    const std::span<int32_t> lines = grown(line_buffer, kLines * words);
    std::array<Pass, kLines> waiting{};
    int64_t count = 0;
    const auto multiply_waiting = [&] {
      const std::span<int32_t> sums = grown(sum_buffer, kLines * band->padded_width());
      std::ranges::fill(lines.subspan(count * words), 0);
      band->multiply(lines.data(), sums.data());
      for (int64_t line = 0; line < count; ++line)
        visit(waiting[line], std::span<const int32_t>(&sums[line * band->padded_width()], cells_.width()),
              band->unit());
      count = 0;
    };
    for (int64_t member = 0; member < members; ++member) {
      const auto rows = codes.subspan(member * cells_.rows + first, std::min(chip_.dac.count, cells_.rows - first));
      for (DigitField field{0, (1 << bits) - 1}; field.shift < input_bits; field.shift += bits) {
        const Pass pass{member, field, power_of(rows, field)};
        if (pass.power == 0 && !has_converter_noise) continue;  // no current flows
        if (band == nullptr) {
          visit(pass, wide_sums(rows, first, field, drives_noise ? &noises[member] : nullptr), 1);
          continue;
        }
        lines[(count + 1) * words - 1] = 0;  // the rows may not fill the last word
        write_digits(rows, field, band->has_bytes(), &lines[count * words]);
        waiting[count++] = pass;
        if (count == kLines) multiply_waiting();
      }
    }
    if (count > 0) multiply_waiting();
  }
}

template <typename Sum>
void AnalogArray::convert(const Pass& pass, std::span<const Sum> sums, double unit, NoiseSource& noise,
                          double* totals) const {
  const bool is_noisy = chip_.device.model == CellModel::Generic && !chip_.crossbar.digital;
  Conversion conversion{.unit = unit,
                        .deviation = is_noisy ? chip_.device.read_noise * cells_.full * std::sqrt(pass.power) : 0,
                        .bottom = cells_.is_signed ? -adc_top_ : 0,
                        .top = adc_top_,
                        .place = real(int64_t{1} << pass.field.shift)};
  for (int64_t first = 0; first < std::ssize(sums); first += NoiseSource::kLongestRun) {
    for (const float*& run : conversion.noise) run = conversion.deviation > 0 ? noise.normal_run() : nullptr;
    if (!adc_deviations_.empty()) {
      conversion.adc_noise = noise.normal_run();
      conversion.adc_deviations = &adc_deviations_[first];
    }
    if (!per_step_.empty()) {
      conversion.per_step = &per_step_[first];
      conversion.narrow_per_step = &narrow_per_step_[first];
    }
    convert_sums(sums.subspan(first, std::min(NoiseSource::kLongestRun, std::ssize(sums) - first)), conversion,
                 totals + first);
  }
}

void AnalogArray::shift_and_add(const double* totals, double code_sum, double zero, std::span<double> products) const {
  for (int64_t col = 0; col < cells_.cols; ++col)
    products[col] = -cells_.columns[col].offset * code_sum - zero * cells_.columns[col].level_sum;
  for (int64_t sign = 0; sign < cells_.signs; ++sign) {
    for (int64_t slice = 0; slice < cells_.slices; ++slice, totals += cells_.cols) {
      const double worth = cells_.gain * adc_steps_[slice] * real(int64_t{1} << slice * cells_.slice_bits);
      add_plane(products, totals, sign == 0 ? worth : -worth);
    }
  }
}

void AnalogArray::log(std::span<const int32_t> codes, double zero, std::span<const double> products,
                      ProductLog& log) const {
  for (const int32_t code : codes) log.codes.push_back(code - static_cast<int32_t>(zero));
  for (const double product : products) log.products.push_back(std::llrint(product / cells_.grain));
  log.factors = factors_;
}

int64_t AnalogArray::multiply(const MvmulBatch& batch) const {
  thread_local std::vector<int32_t> code_buffer;
  thread_local std::vector<double> total_buffer;
  thread_local std::vector<double> column_buffer;
  thread_local std::vector<NoiseSource> noises;
  const int64_t input_bits = std::min<int64_t>(batch.input_bits, kFloatBits);
  const InputCodes scale = driven_codes(input_bits);
  const int64_t cols = cells_.cols;
  int64_t saturated = 0;
  const int64_t width = cells_.width();

  const double top = std::max(std::ldexp(1, batch.output_bits - 1) - 1, 1.0);
  // Where there are bits to spare, one of them guards against values that calibration did not see.
  const double output_step = ranges_.output_max * (batch.output_bits > 8 ? 2 : 1) / top;
  const std::span<double> products = grown(column_buffer, 3 * cols).first(cols);
  double* const units = products.data() + cols;  // the real value of 1 in the integer product
  double* const steps = units + cols;
  for (int64_t col = 0; col < cols; ++col) {
    units[col] = scale.step * cells_.columns[col].step;
    steps[col] = std::max(output_step, units[col] * cells_.grain);
  }

  for (int64_t first = 0; first < std::ssize(batch.inputs); first += kMembersAtOnce) {
    const int64_t members = std::min(kMembersAtOnce, std::ssize(batch.inputs) - first);
    const std::span<int32_t> codes = grown(code_buffer, members * cells_.rows);
    const std::span<double> totals = grown(total_buffer, members * width);
    std::ranges::fill(totals, 0);
    std::array<int64_t, kMembersAtOnce> code_sums{};
    noises.clear();
    for (int64_t member = 0; member < members; ++member) {
      code_sums[member] =
          quantise_input(batch.inputs[first + member], scale, codes.subspan(member * cells_.rows, cells_.rows));
      const MvmulId id = batch.ids[first + member];
      noises.push_back(NoiseSource{chip_.device.seed, batch.core, id.instruction, id.sample, 1 + id.product});
    }
    for_each_pass(codes, input_bits, noises, [&](const Pass& pass, auto sums, double unit) {
      convert(pass, sums, unit, noises[pass.member], &totals[pass.member * width]);
    });
    for (int64_t member = 0; member < members; ++member) {
      shift_and_add(&totals[member * width], real(code_sums[member]), scale.zero, products);
      if (batch.log != nullptr) log(codes.subspan(member * cells_.rows, cells_.rows), scale.zero, products, *batch.log);
      float* const outputs = batch.outputs + (first + member) * cols;
      if (setup_.reads_codes()) {
        saturated += scale_results(products, 1 / cells_.grain, factors_.data(), sums_.highest, outputs);
      } else {
        round_results(products, units, steps, top, outputs);
      }
    }
  }
  return saturated;
}

void AnalogArray::observe(const MvmulBatch& batch, const TileRanges& ranges, uint64_t stride,
                          std::span<SumHistogram> slices) const {
  constexpr int64_t kPlacesWeighed = 12;  // lower ones count alike, so that the weights cannot overflow
  const int64_t input_bits = std::min<int64_t>(batch.input_bits, kFloatBits);
  const InputCodes scale = input_codes(ranges, input_bits, setup_);
  std::vector<int32_t> codes(batch.inputs.size() * cells_.rows);
  std::vector<bool> sampled;
  for (const float* input : batch.inputs) {
    const std::span<int32_t> own = std::span(codes).subspan(sampled.size() * cells_.rows, cells_.rows);
    quantise_input(input, scale, own);
    sampled.push_back(is_sampled(own, stride));
  }
  for_each_pass(codes, input_bits, {}, [&](const Pass& pass, auto sums, double unit) {
    const int64_t place = std::max<int64_t>(pass.field.shift - std::max<int64_t>(input_bits - kPlacesWeighed, 0), 0);
    const uint64_t weight = uint64_t{1} << 2 * place;
    for (int64_t plane = 0; plane < cells_.planes(); ++plane) {
      SumHistogram& histogram = slices[plane < cells_.slices ? plane : plane - cells_.slices];
      const auto own = sums.subspan(plane * cells_.cols, cells_.cols);
      histogram.add(largest_magnitude(own) * unit, weight);
      if (sampled[pass.member]) histogram.add_smaller(own, unit, weight * stride);
    }
  });
}

}  // namespace pimcc::device
