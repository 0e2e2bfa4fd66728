// The supported ONNX operators.
#pragma once

#include <string>
#include <string_view>

namespace pimcc {

struct Operator;

/// Null if it is not supported.
const Operator* find_operator(std::string_view op_type);

/// Why an operator that find_operator does not know cannot be imported.
std::string why_unsupported(std::string_view op_type);

/// The Markdown tables of docs/operators.md.
std::string operator_tables();

}  // namespace pimcc
