#include "frontend/onnx/registry.h"

#include <algorithm>
#include <unordered_map>

#include "frontend/onnx/operator.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

std::vector<OperatorFamily> families() {
  return {window_operators(),
          product_operators(),
          arithmetic_operators(),
          activation_operators(),
          reduction_operators(),
          normalization_operators(),
          shape_operators(),
          indexing_operators(),
          resize_operators(),
          sampling_operators(),
          constant_operators(),
          quantization_operators(),
          recurrent_operators(),
          control_operators(),
          sequence_operators(),
          attention_operators(),
          signal_operators(),
          retired_operators(),
          onnxruntime_quantized_operators(),
          onnxruntime_fused_operators(),
          onnxruntime_decoder_operators(),
          onnxruntime_expert_operators(),
          qonnx_operators(),
          qonnx_channels_last_operators(),
          classical_operators()};
}

constexpr auto kDataDependent = std::to_array<std::string_view>({"NonMaxSuppression", "Unique", "Compress"});

std::string why_unsupported_in(std::string_view domain) {
  if (domain == "com.microsoft.nchwc") {
    return "onnxruntime laid it out for one processor; save the model at ORT_ENABLE_EXTENDED or a lower level";
  }
  if (domain.starts_with("finn.custom_op.fpgadataflow")) {
    return "it is a block of an FPGA design; take the model from before FINN's conversion to hardware layers";
  }
  for (const OperatorFamily& family : families()) {
    if (std::ranges::count(family.domains, domain) > 0) return "the operator is not supported";
  }
  return fmt::format("the custom domain '{}' is not supported", domain);
}

}  // namespace

const Operator* find_operator(std::string_view op_type) {
  static const auto by_name = [] {
    std::unordered_map<std::string, const Operator*> table;
    for (const OperatorFamily& family : families()) {
      for (const Operator& entry : family.operators) {
        if (family.domains.empty()) table[std::string(entry.name)] = &entry;
        for (const std::string_view domain : family.domains) table[fmt::format("{}.{}", domain, entry.name)] = &entry;
      }
    }
    return table;
  }();
  const auto found = by_name.find(std::string(op_type));
  return found == by_name.end() ? nullptr : found->second;
}

std::string why_unsupported(std::string_view op_type) {
  if (const size_t dot = op_type.rfind('.'); dot != std::string_view::npos) {
    return why_unsupported_in(op_type.substr(0, dot));
  }
  if (std::find(kDataDependent.begin(), kDataDependent.end(), op_type) != kDataDependent.end()) {
    return "the shape of its result depends on the data";
  }
  return "the operator is not supported";
}

std::string operator_tables() {
  std::string out;
  for (const OperatorFamily& family : families()) {
    out += fmt::format("### {}\n\n", family.title);
    if (!family.domains.empty())
      out += fmt::format("In `{}`.\n\n", join({family.domains.begin(), family.domains.end()}, "`, `"));
    out += "| operators | notes |\n| --- | --- |\n";
    std::vector<std::string> names;
    for (size_t i = 0; i < family.operators.size(); ++i) {
      const Operator& entry = family.operators[i];
      names.push_back(fmt::format("`{}`", entry.name));
      if (i + 1 < family.operators.size() && family.operators[i + 1].limits == entry.limits) continue;
      out += fmt::format("| {} | {} |\n", join(names, ", "), entry.limits);
      names.clear();
    }
    out += '\n';
  }
  return out;
}

}  // namespace pimcc
