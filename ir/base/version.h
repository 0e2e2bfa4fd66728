// Which pimcc this is.
#pragma once

#include <string_view>

namespace pimcc {

/// The release, the commit and a digest of the sources, as in "0.1.0+1a2b3c4.5d6e7f80".
std::string_view version();

}  // namespace pimcc
