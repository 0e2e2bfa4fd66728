// What a layer sets of its arrays, apart from the widths that its instructions carry.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ir/target/layer_device.h"

namespace pimcc {

class Json;

/// The range that a layer's inputs were trained for. It holds 0. If it holds nothing else, calibration finds one.
struct InputRange {
  float least = 0;
  float most = 0;

  /// From a list of the two. Refuses what is not valid.
  static InputRange from_json(const Json& ends);

  bool is_stated() const { return least < most; }
  bool is_valid() const;
  auto operator<=>(const InputRange&) const = default;
};

struct ArraySetup {
  static constexpr int32_t kRealInputs = -1;
  static constexpr int32_t kNoFormat = -1;

  int32_t adc_bits = 0;              // 0: the chip's
  int32_t whole_weights = 0;         // 1: each column's weights are whole multiples of a step, and the cells hold those
  int32_t input_zero = kRealInputs;  // else the inputs are whole numbers, and this is the DACs' code for 0
  // Into Program::formats. Without them, inputs and results are real numbers that the arrays convert for free.
  int32_t code_format = kNoFormat;  // of the inputs
  int32_t sum_format = kNoFormat;   // of the results

  int32_t unsigned_inputs = 0;  // 1: every bit of a code is magnitude, so `dac.signed_inputs` saves none

  // Of an expert: a router gives it so many inputs in every `choices`. The others are zeros, which the arrays skip.
  int32_t chosen = 1;
  int32_t choices = 1;

  InputRange input_range;
  LayerDevice device;

  bool is_expert() const { return chosen < choices; }
  double chosen_share() const { return is_expert() ? static_cast<double>(chosen) / choices : 1; }
  bool reads_codes() const { return code_format != kNoFormat; }
  auto operator<=>(const ArraySetup&) const = default;
};

/// For the manifest and for IR text, which leave out a field that has its default.
template <typename Struct>
struct NumberField {
  std::string_view name;
  int32_t Struct::*member;
  int32_t least;
  int32_t most;

  bool is_set(const Struct& owner) const { return owner.*member != Struct{}.*member; }
};

constexpr std::array<NumberField<ArraySetup>, 8> kArraySetupFields = {{
    {"adc_bits", &ArraySetup::adc_bits, 1, 32},
    {"whole_weights", &ArraySetup::whole_weights, 0, 1},
    {"input_zero", &ArraySetup::input_zero, 0, 1 << 24},
    {"code_format", &ArraySetup::code_format, 0, 1 << 24},
    {"sum_format", &ArraySetup::sum_format, 0, 1 << 24},
    {"unsigned_inputs", &ArraySetup::unsigned_inputs, 0, 1},
    {"chosen", &ArraySetup::chosen, 1, 1 << 24},
    {"choices", &ArraySetup::choices, 1, 1 << 24},
}};

}  // namespace pimcc
