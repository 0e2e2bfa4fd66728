// How a simulation computes.
#pragma once

#include <cstdint>

namespace pimcc::api {

/// In float32, or in the chip's arithmetic with its noise. Both: the results are the first's, and the second is
/// compared with them.
enum class Numerics : uint8_t { Ideal, Device, Both };

/// That of the results.
inline Numerics giving_results(Numerics numerics) { return numerics == Numerics::Both ? Numerics::Ideal : numerics; }

}  // namespace pimcc::api
