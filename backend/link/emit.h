// The back end: from ops on placed buffers to instructions on registers.
#pragma once

#include "ir/code/core_module.h"

namespace pimcc {

/// The module must be coalesced. `reuse_registers` skips loading a value that a register already holds.
Program emit_program(const CoreModule& module, bool reuse_registers = true);

}  // namespace pimcc
