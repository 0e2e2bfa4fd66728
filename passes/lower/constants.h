// Where the constants that tasks load lie in global memory.
#pragma once

#include <map>
#include <optional>

#include "ir/graph/graph.h"
#include "ir/program/program.h"

namespace pimcc {

/// The value, if lldi can make it, so that it needs no load.
std::optional<int32_t> as_immediate(double value);
/// The same for a tensor that has one value throughout.
std::optional<int32_t> as_immediate(const Tensor& tensor);

/// What a mean multiplies its sum by.
float mean_scale(const Graph& graph, ValueId value);

/// Equal constants of one width are stored once.
class ConstantLayout {
 public:
  explicit ConstantLayout(const Graph& graph);

  /// False for a constant that needs no load, or whose values are missing.
  bool holds(ValueId constant) const { return addresses_.contains(constant) && address(constant) < memory_.size(); }
  int64_t address(ValueId constant) const { return addresses_.at(constant); }
  /// Of a number that a node of that width implies, such as a pad's.
  int64_t scalar_address(float value, int64_t bits) const;
  /// The global memory from address 0.
  const FloatBuffer& memory() const { return memory_; }
  /// With the missing constants, which follow memory() and have only addresses.
  int64_t bytes() const { return bytes_; }

 private:
  std::map<ValueId, int64_t> addresses_;
  std::map<std::pair<uint32_t, int64_t>, int64_t> scalar_addresses_;  // by bit pattern and width
  FloatBuffer memory_;
  int64_t bytes_ = 0;
};

}  // namespace pimcc
