// One self-contained HTML page.
#pragma once

#include <string>

#include "ir/base/json.h"

namespace pimcc {

/// From what contents.h gives, with a `title`.
std::string html_page(const Json& contents);

}  // namespace pimcc
