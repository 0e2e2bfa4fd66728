#include "tools/api/sweeps/sweep_range.h"

#include <cmath>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/target/chip_keys.h"

namespace pimcc::api {
namespace {

/// So that 3 x 0.1 does not pass 0.3.
constexpr double kSlack = 1e-12;

Quantity quantity_of(const std::string& key) {
  const ChipKey* row = find_chip_key(key);
  return row != nullptr ? row->range.quantity : Quantity::Plain;
}

/// The number of `amount` in the unit of `model`.
double in_unit_of(const Amount& model, const Amount& amount, const std::string& label) {
  if (!std::isfinite(amount.number) || amount.number < 0) fail("{} takes finite numbers that are not negative", label);
  if (amount.number == 0) return 0;
  if (amount.unit.empty() != model.unit.empty()) fail("{} needs a unit on both ends and the step, or on none", label);
  if (amount.is_frequency != model.is_frequency) fail("{} mixes times and frequencies; use one of them", label);
  return amount.number * amount.factor / model.factor;
}

}  // namespace

std::vector<std::string> expand_range(const std::string& key, const std::string& range, int64_t most) {
  const std::string label = fmt::format("the range {} of '{}'", range, key);
  const size_t dots = range.find("..");
  const size_t colon = range.find(':', dots);
  const auto read = [&](const std::string& text, Quantity quantity) {
    try {
      return parse_amount(text, quantity, key);
    } catch (const UserError& error) {
      fail("{}: {}", label, error.what());
    }
  };
  const Quantity quantity = quantity_of(key);
  if (range[dots + 2] == '.') fail("{} has three dots; write two", label);
  const Amount from = read(range.substr(0, dots), quantity);
  const Amount to = read(range.substr(dots + 2, colon - dots - 2), quantity);
  const Amount& model = from.number == 0 ? to : from;
  const double first = in_unit_of(model, from, label);
  const double last = in_unit_of(model, to, label);
  if (last < first) fail("{} is empty; put the smaller end first", label);

  const std::string step(colon == std::string::npos ? "" : trim(range.substr(colon + 1)));
  const bool multiplies = lower_case(step).starts_with('x');
  double by = 1;
  if (multiplies) {
    by = in_unit_of({}, read(step.substr(1), Quantity::Plain), label);
    if (first == 0 || by <= 1) fail("{} never grows; begin above 0, and multiply by more than 1", label);
  } else if (colon != std::string::npos) {
    by = in_unit_of(model, read(step, quantity), label);
    if (by == 0) fail("{} never grows; give a step above 0", label);
  } else if (first != std::floor(first) || last != std::floor(last)) {
    fail("{} needs a step, as in 0..0.03:0.01", label);
  }

  std::vector<std::string> values;
  for (double value = first; value <= last * (1 + kSlack);) {
    if (std::ssize(values) == most)
      fail("{} has more than {} points; take a larger step, or split the sweep", label, most);
    values.push_back(fmt::format("{:.14g}{}", value, model.unit));
    value = multiplies ? value * by : first + by * static_cast<double>(values.size());
  }
  return values;
}

}  // namespace pimcc::api
