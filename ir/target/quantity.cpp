#include "ir/target/quantity.h"

#include <cctype>
#include <charconv>
#include <vector>

#include "ir/base/error.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

using enum Quantity;

struct UnitName {
  Quantity quantity;
  std::string_view name;
  double factor;
};

constexpr double kKibi = 0x1p10;
constexpr double kMebi = 0x1p20;
constexpr double kGibi = 0x1p30;
constexpr UnitName kUnits[] = {
    {Bits, "bit", 1},
    {Bits, "bits", 1},
    {Bytes, "B", 1},
    {Bytes, "KiB", kKibi},
    {Bytes, "MiB", kMebi},
    {Bytes, "GiB", kGibi},
    {Bytes, "K", kKibi},
    {Bytes, "KB", kKibi},
    {Bytes, "M", kMebi},
    {Bytes, "G", kGibi},
    {Bytes, "kB", 1e3},
    {Bytes, "MB", 1e6},
    {Bytes, "GB", 1e9},
    {Bytes, "bytes", 1},
    {Nanoseconds, "ps", 1e-3},
    {Nanoseconds, "ns", 1},
    {Nanoseconds, "us", 1e3},
    {Nanoseconds, "ms", 1e6},
    {Period, "kHz", 1e-6},
    {Period, "MHz", 1e-3},
    {Period, "GHz", 1},
    {Seconds, "s", 1},
    {Seconds, "h", 3600},
    {Seconds, "d", 86400},
    {Seconds, "y", 365 * 86400.0},
    {Picojoules, "fJ", 1e-3},
    {Picojoules, "pJ", 1},
    {Picojoules, "nJ", 1e3},
    {Picojoules, "uJ", 1e6},
    {Milliwatts, "nW", 1e-6},
    {Milliwatts, "uW", 1e-3},
    {Milliwatts, "mW", 1},
    {Milliwatts, "W", 1e3},
    {Area, "um2", 1e-6},
    {Area, "mm2", 1},
    {Bandwidth, "MB/s", 1e-3},
    {Bandwidth, "GB/s", 1},
    {Bandwidth, "TB/s", 1e3},
    {Ohms, "Ohm", 1},
    {Ohms, "kOhm", 1e3},
    {Microsiemens, "nS", 1e-3},
    {Microsiemens, "uS", 1},
    {Microsiemens, "mS", 1e3},
    {Nanometres, "nm", 1},
    {Volts, "mV", 1e-3},
    {Volts, "V", 1},
    {Plain, "%", 0.01},
};

std::string in_ascii(std::string_view unit) {
  // The signs for micro and ohm each look like a Greek letter.
  const std::string micro = replaced(replaced(unit, "\u00b5", "u"), "\u03bc", "u");
  return replaced(replaced(replaced(micro, "\u2126", "Ohm"), "\u03a9", "Ohm"), "\u00b2", "2");
}

/// Refuses `typed`, which is `known` in another case, if it reads as another unit.
void check_case(const std::string& typed, std::string_view known, const std::string& where) {
  if (typed[0] == 'M' && known[0] == 'm') fail("{}: a capital M means mega, not milli; write {}", where, known);
  if (typed == "mHz") fail("{}: a small m means milli, not mega; write MHz", where);
  if (typed == "kb") fail("{}: case decides here; write KB for 1,024 bytes, or kB for 1,000", where);
  if (known.ends_with("B/s") && typed[1] == 'b') fail("{}: a small b means bits, not bytes; write {}", where, known);
  if (known.ends_with('B') && typed.ends_with('b') && (typed.size() == 1 || std::isupper(typed[0]) != 0))
    fail("{}: a small b means bits, not bytes; write {}", where, known);
}

}  // namespace

Amount parse_amount(std::string_view text, Quantity quantity, const std::string& label) {
  text = trim(text);
  Amount amount;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), amount.number);
  amount.unit = trim({end, text.end()});
  if (error == std::errc() && amount.unit.empty()) return amount;

  const std::string typed = in_ascii(amount.unit);
  const UnitName* found = nullptr;
  std::vector<std::string> known;
  for (const UnitName& unit : kUnits) {
    if (unit.quantity != quantity && !(quantity == Period && unit.quantity == Nanoseconds)) continue;
    known.emplace_back(unit.name);
    if (unit.name == typed || (found == nullptr && lower_case(unit.name) == lower_case(typed))) found = &unit;
  }
  if (error != std::errc() || found == nullptr)
    fail("'{}' must be a number{}, not '{}'", label, quantity == Plain ? "" : ", bare or in " + join(known, ", "),
         text);
  if (found->name != typed) check_case(typed, found->name, fmt::format("'{}' is '{}'", label, text));
  amount.factor = found->factor;
  amount.is_frequency = found->quantity == Period;
  return amount;
}

}  // namespace pimcc
