#include "ir/base/version.h"

#include "pimcc_version.h"

namespace pimcc {

std::string_view version() { return PIMCC_VERSION; }

}  // namespace pimcc
