// Ranges of a sweep's values, such as 4..8, 0..0.03:0.01 or 16KiB..1MiB:x2.
#pragma once

#include <string>
#include <vector>

namespace pimcc::api {

/// The values of `range` for the chip key or option `key`, in the unit of its first end. Refuses more than `most`.
std::vector<std::string> expand_range(const std::string& key, const std::string& range, int64_t most);

}  // namespace pimcc::api
