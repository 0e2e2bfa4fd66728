// For operators of other domains, which are mostly standard ones in another wrapping.
#pragma once

#include <string_view>
#include <vector>

#include "frontend/onnx/operator.h"

namespace pimcc::ops {

/// The standard operator of that name on other inputs, with the attributes of `op`.
Results forward(Op& op, std::string_view op_type, std::vector<Value> inputs);

/// The same where the first input and the result have their channels last, if `channels_last` says so.
Value forward_image(Op& op, std::string_view op_type, std::vector<Value> inputs, bool channels_last);

/// The standard operator of that name, in its newest form, with these attributes.
Results standard(std::string_view op_type, std::vector<Value> inputs, OnnxAttributes attributes = {});

}  // namespace pimcc::ops
