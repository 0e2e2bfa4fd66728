// An ArraySetup in IR text. Fields that have their defaults are left out.
#pragma once

#include "ir/formats/syntax.h"
#include "ir/target/array_setup.h"

namespace pimcc {

void print_setup(std::string& out, const ArraySetup& setup);
ArraySetup read_setup(TextReader& reader);

/// Two numbers.
std::string print_range(InputRange range);
InputRange read_range(TextReader& reader);

}  // namespace pimcc
