// Times that no placement or order of a program's arithmetic can beat on its chip.
#pragma once

#include <string>
#include <vector>

#include "ir/code/core_module.h"

namespace pimcc {

struct BoundTerm {
  std::string name;
  double ns = 0;
  std::string derivation;
};

/// One for each resource. The bound is the largest.
std::vector<BoundTerm> latency_bounds(const CoreModule& module);

}  // namespace pimcc
