// Numbers with units, as people type them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace pimcc {

/// A Period is a time that may also be given as a frequency.
enum class Quantity : uint8_t {
  Plain,
  Bits,
  Bytes,
  Nanoseconds,
  Period,
  Seconds,
  Picojoules,
  Milliwatts,
  Area,
  Bandwidth,
  Ohms,
  Microsiemens,
  Nanometres,
  Volts
};

struct Amount {
  double number = 0;
  std::string unit;   // as it was typed; may be empty
  double factor = 1;  // to the quantity's own unit, or to GHz
  bool is_frequency = false;

  /// In the quantity's own unit.
  double value() const { return is_frequency ? 1 / factor / number : number * factor; }
};

/// A unit's case is free unless it changes the meaning. `label` is what the text was given for, in errors.
Amount parse_amount(std::string_view text, Quantity quantity, const std::string& label);

}  // namespace pimcc
