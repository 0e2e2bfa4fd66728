#include "tools/studies/check/chip_arithmetic.h"

#include <fmt/core.h>
#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/base/wording.h"
#include "ir/plan/layer_rules.h"
#include "sim/device/error_meter.h"
#include "sim/device/tiles.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc::api {
namespace {

/// Beyond what float32 can tell, so it stands for outputs that agree exactly.
constexpr double kLargestDb = 150;
/// The error is then a third of the signal.
constexpr double kUselessDb = 10;
/// No layer that is so exact explains a useless result.
constexpr double kBlamelessDb = 45;
constexpr int32_t kRemedyBits = 16;

double ratio_db(const Tensor& on_chip, const Tensor& ideal) {
  double signal = 0;
  double error = 0;
  for (int64_t index = 0; index < ideal.size(); ++index) {
    const double wanted = ideal.at(index);
    if (!std::isfinite(wanted)) continue;
    if (!std::isfinite(on_chip.at(index))) return -kLargestDb;
    signal += wanted * wanted;
    error += std::pow(on_chip.at(index) - wanted, 2);
  }
  return error == 0 ? kLargestDb : std::clamp(10 * std::log10(signal / error), -kLargestDb, kLargestDb);
}

/// The settings that take away what is coarse about the layer's arithmetic. Empty if nothing is.
LayerSettings finer_settings(const Program& program, const Chip& whole, const LayerNoise& layer) {
  LayerSettings finer;
  const device::Tiles tiles(program);
  const auto tile = std::ranges::find(tiles.list, layer.layer, &device::Tile::layer);
  if (layer.is_from_inputs) finer.activation = kRemedyBits;
  if (tile == tiles.list.end() || layer.is_from_inputs) return finer;
  const ArraySetup& setup = tile->setup;
  const Chip chip = whole.of_kind(tile->core_kind);
  for (int32_t kind = 0; kind < whole.kind_count() && !chip.crossbar.digital; ++kind) {
    const CoreParts& other = whole.parts_of_kind(kind);
    if (other.crossbar.digital && other.crossbar.count > 0) return {.core = std::string(whole.kind_name(kind))};
  }
  const int64_t sum_bits = setup.reads_codes() ? program.formats[setup.sum_format].bits : chip.precision.partial_sum;
  if (sum_bits < kRemedyBits) finer.partial_sum = kRemedyBits;
  if (tile->weight_bits < kByteBits) finer.weight = kByteBits;
  if (!setup.reads_codes() && chip.precision.activation < kByteBits) finer.activation = kByteBits;
  const auto driven = static_cast<uint64_t>(std::min(chip.dac.count, chip.crossbar.rows));
  const int64_t lossless_bits = std::bit_width(driven - 1) + chip.crossbar.cell_bits + chip.dac.bits - 1;
  const bool converts = !chip.crossbar.digital && !chip.device.lossless_adc;
  if (converts && (setup.adc_bits != 0 ? setup.adc_bits : chip.adc.bits) < lossless_bits)
    finer.adc_bits = static_cast<int32_t>(std::min<int64_t>(lossless_bits, kRemedyBits));
  return finer;
}

std::string remedy_for(const Program& program, const Chip& chip, const LayerNoise& layer) {
  const std::string finer = finer_settings(program, chip, layer).text();
  const bool cells_err = chip.has_noisy_cells() || chip.device.has_resistive_wires() ||
                         chip.device.drift_exponent > 0 || program.has_layer_devices();
  std::string widen = option_ref("layer", "'*' " + finer);
  if (!finer.empty() && !cells_err) return widen;
  const std::string pattern = pattern_for(program.layer_name(layer.layer));
  const std::string digital = option_ref("layer", fmt::format("'{}' unit=digital", pattern));
  return fmt::format("{}{}, or {}", finer.empty() ? "" : widen + ", ", digital, command_ref("protect"));
}

}  // namespace

bool ChipCheck::is_useless() const { return signal_to_error_db < kUselessDb; }

ChipCheck compare_with_ideal(const Program& program, const std::vector<Tensor>& on_chip,
                             const std::vector<Tensor>& ideal, int64_t saturated) {
  ChipCheck check{kLargestDb, "", saturated};
  for (size_t index = 0; index < ideal.size(); ++index) {
    const double db = ratio_db(on_chip[index], ideal[index]);
    if (index > 0 && db >= check.signal_to_error_db) continue;
    check.signal_to_error_db = db;
    check.worst_output = program.outputs[index].name;
  }
  return check;
}

void warn_of_useless_arithmetic(const Program& program, const Chip& chip, ArrayModel& device,
                                const std::function<void(ArrayModel&)>& run, const std::string& finding,
                                Reporter& reporter) {
  reporter.begin("looking for the layer with the most error");
  values::IdealArrays ideal(program);
  device::ErrorMeter meter(program, device, ideal);
  run(meter);
  const std::vector<LayerNoise> layers = meter.layers();
  const auto worst = std::ranges::min_element(layers, {}, &LayerNoise::signal_to_error_db);
  const bool has_half_floats = program.has_formats() && chip.vector.format != FloatFormat::Float32;
  if (worst == layers.end() || (worst->signal_to_error_db > kBlamelessDb && has_half_floats)) {
    return reporter.warn(fmt::format(
        "the chip's arithmetic is useless here: {}. No crossbar's error explains that; try {}", finding,
        has_half_floats ? setting_ref("vector.format", "float32") : setting_ref("precision.activation", "16")));
  }
  reporter.warn(fmt::format(
      "the chip's arithmetic is useless here: {}. The layer '{}' adds the most error, at {:.1f} dB{}; try {}", finding,
      program.layer_name(worst->layer), worst->signal_to_error_db,
      worst->is_saturated ? ", as its inputs lie beyond their calibrated range" : "",
      worst->is_saturated ? option_ref("calibrate") + " with samples like this input"
                          : remedy_for(program, chip, *worst)));
}

}  // namespace pimcc::api
