// The text forms of the spatial and core levels, and the pieces that they share.
#pragma once

#include "ir/formats/syntax.h"
#include "ir/tasks/spatial_module.h"

namespace pimcc {

std::string print_spatial(const SpatialModule& module);
std::string print_core(const CoreModule& module);
/// These begin after the first line, and do not verify.
SpatialModule parse_spatial(TextReader& reader);
CoreModule parse_core(TextReader& reader);

/// With the weights packed.
void print_image(std::string& out, Program image);
Program parse_image(TextReader& reader);

/// Buffers and ops, in braces. An mvmul's weights have the chip's width unless the text gives another.
void print_code(std::string& out, const std::vector<Buffer>& buffers, const std::vector<Op>& ops, const Chip& chip);
CoreCode parse_code(TextReader& reader, const Chip& chip);

inline int32_t read_int32(TextReader& reader, int64_t lowest = INT32_MIN) {
  return static_cast<int32_t>(reader.integer(lowest, INT32_MAX));
}

}  // namespace pimcc
