// The arithmetic of vector instructions, on adjacent floats.
#pragma once

#include <bit>
#include <cstdint>

#include "ir/target/isa.h"

namespace pimcc::values {

/// What a float holds until something writes it: a signalling NaN, which no arithmetic produces.
constexpr uint32_t kUnwrittenBits = 0x7FA5'DEAD;

inline bool is_unwritten(const float& value) { return std::bit_cast<uint32_t>(value) == kUnwrittenBits; }
void mark_unwritten(float* floats, int64_t count);
bool any_unwritten(const float* floats, int64_t count);

/// `result` is either apart from each source or the same. `scalar` is $rs2 where that is a bound.
void compute_vector(Opcode code, const float* first, const float* second, float scalar, int64_t count, float* result);

/// A vdots or a vmix. `result` is apart from both sources.
void compute_rows(Opcode code, const float* vector, const float* matrix, int64_t rows, int64_t columns, float* result);

}  // namespace pimcc::values
