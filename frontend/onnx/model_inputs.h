// Settles the types and shapes of a model's inputs, from the file and from what the user gave.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/onnx/import.h"
#include "frontend/onnx/onnx_model.h"
#include "ir/base/error.h"

namespace pimcc {

struct ModelInput {
  std::string name;
  Type type;
  std::optional<Tensor> value;  // a constant, or a sample
  bool is_constant = false;
  std::vector<bool> open_axes;  // those that have the trial extent; empty if none has
};

/// An input's shape has a symbolic axis, other than the first, that nothing fixes.
class OpenShape : public UserError {
 public:
  using UserError::UserError;
};

/// Initializers that are listed among the inputs are left out, unless the user binds them anew. An open axis
/// gets `trial_extent` if there is one, and else throws an OpenShape.
std::vector<ModelInput> settle_inputs(const OnnxGraph& graph, const ImportOptions& options,
                                      std::vector<std::string>& notes, std::optional<int64_t> trial_extent = {});

}  // namespace pimcc
