// The checks that the spatial and core verifiers share.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/code/core_module.h"

namespace pimcc {

/// What is wrong with the op's fields or its use of the buffers; empty if nothing is.
/// `written` tells, by buffer, whether anything has written it yet.
std::string_view op_fault(const Op& op, std::span<const Buffer> buffers, const std::vector<bool>& written,
                          const Program& image);

/// Whether an mvmul or an mwrite agrees with the group that it names, counting from `first_group`.
bool matches_group(const Op& op, int64_t first_group, int64_t core_id, const Program& image);

/// Throws a UserError unless the groups fit the chip and their matrices lie within the weights.
void verify_image(const Program& image);

}  // namespace pimcc
