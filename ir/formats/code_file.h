// One core's instructions as JSON and in binary, and pimsim-nn's single file.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/program/program.h"

namespace pimcc {

/// Appends the instructions' objects, each after a newline, with commas between them.
void append_code_json(std::span<const Instruction> code, std::string& out);
std::vector<Instruction> parse_code_json(std::string_view text);

std::string binary_code_header(int64_t instructions);
std::vector<Instruction> parse_code_binary(std::string_view bytes);

/// {"config": {...}, "core0": [...], ...}
Program parse_single_file(std::string_view text);

}  // namespace pimcc
