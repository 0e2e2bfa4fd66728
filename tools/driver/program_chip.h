// The chip for a program that is compiled already.
#pragma once

#include "ir/program/program.h"
#include "tools/driver/chip_choice.h"

namespace pimcc::api {

/// The program's own chip, changed as chosen. Refuses a change to what the program's code has fixed.
Chip chip_for_program(const Program& program, const ChipChoice& choice, Reporter& reporter);

}  // namespace pimcc::api
