#include "ir/target/array_setup.h"

#include <cmath>
#include <limits>

#include "ir/base/error.h"
#include "ir/base/json.h"

namespace pimcc {

InputRange InputRange::from_json(const Json& ends) {
  const auto end = [&](size_t index) {
    const double number = ends.items()[index].as_double();
    return std::abs(number) <= std::numeric_limits<float>::max() ? static_cast<float>(number) : HUGE_VALF;
  };
  const InputRange range = ends.items().size() == 2 ? InputRange{end(0), end(1)} : InputRange{};
  if (!range.is_valid()) fail("a range of inputs must be two finite numbers, such as [0, 6], and hold 0 and more");
  return range;
}

bool InputRange::is_valid() const { return least <= 0 && most >= 0 && is_stated() && std::isfinite(most - least); }

}  // namespace pimcc
