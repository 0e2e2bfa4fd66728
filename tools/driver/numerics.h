// How a simulation computes the crossbars' products.
#pragma once

#include <cstdint>

namespace pimcc::api {

/// In float32, or with quantised cells, ADCs and noise.
enum class Numerics : uint8_t { Ideal, Device };

}  // namespace pimcc::api
