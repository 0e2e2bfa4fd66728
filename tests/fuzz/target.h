// The frame of a fuzz target. A UserError is the right answer to bad input; anything else is a finding.
#pragma once

#include <cstdint>
#include <string_view>

#include "ir/base/error.h"

namespace pimcc::testing {

template <typename Parse>
int fuzz(const uint8_t* data, size_t size, Parse parse) {
  try {
    parse(std::string_view(reinterpret_cast<const char*>(data), size));
  } catch (const UserError&) {
    return 0;
  }
  return 0;
}

}  // namespace pimcc::testing
