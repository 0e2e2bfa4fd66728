// Products with matrices that a router's index picks from a constant stack, as `x @ weights[chosen]` does in PyTorch.
#pragma once

#include "ir/graph/builder.h"

namespace pimcc {

/// `ops::dot`, but if one operand is such picks, every matrix of the stack multiplies, and the index picks among the
/// results. So the matrices are layers' weights, in the form that the pass `gate-experts` knows.
Value dot_or_experts(const Value& a, const Value& b);

}  // namespace pimcc
