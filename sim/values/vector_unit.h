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

/// One vector instruction. `result` is either apart from each source or the same; of a vdots or a vmix, apart.
struct VectorWork {
  Opcode code = Opcode::Nop;
  const float* first = nullptr;
  const float* second = nullptr;
  float* result = nullptr;
  int64_t count = 0;   // its len
  int64_t rows = 1;    // of a vdots or a vmix
  int32_t scalar = 0;  // $rs2, where that is a bound or a format
  int32_t input_bits = 8;
  int32_t output_bits = 8;
  int32_t weights_of = -1;  // the layer whose weights `second` holds, if any

  int64_t first_count() const { return code == Opcode::Vmix ? rows : count; }
  int64_t second_count() const { return second != nullptr ? rows * count : 0; }
  int64_t result_count() const { return code == Opcode::Vdots ? rows : opcode_info(code).has(kReduces) ? 1 : count; }
};

/// In float32, where a conversion changes nothing.
void compute_ideally(const VectorWork& work);

}  // namespace pimcc::values
