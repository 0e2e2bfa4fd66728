// Writing rows at positions that are computed at run time. Only a load's address may depend on data, so each row looks
// for the updates that name it.
#pragma once

#include <optional>

#include "frontend/onnx/operator.h"

namespace pimcc::ops {

/// The indices, counted from the start. One outside the extent ends the simulation, as that of a Gather does.
Value checked_positions(const Value& indices, int64_t extent);

/// The table is [B, N, W], the updates are [B, U, W], and `targets` of [B, U] names their rows, or -1 for none.
/// `reduction` is Add, Mul, Max or Min. Without one, a row takes its last update.
Value scatter(const Value& table, const Value& targets, const Value& updates, std::optional<Prim> reduction);

}  // namespace pimcc::ops
