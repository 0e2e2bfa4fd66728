// The vector unit as the chip has it: every result is rounded to its format. docs/formats.md defines each rounding.
#pragma once

#include <span>

#include "sim/device/scales.h"
#include "sim/values/vector_unit.h"

namespace pimcc::device {

/// Returns how many values lay beyond their format's range. `scales` has one for each of the program's formats.
int64_t compute_on_chip(const values::VectorWork& work, FloatFormat format, std::span<const Scale> scales);

/// The bits of a value in that format.
uint32_t bits_of(float value, FloatFormat format);

}  // namespace pimcc::device
