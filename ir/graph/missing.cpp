#include "ir/graph/missing.h"

#include <fmt/ranges.h>
#include <algorithm>

#include "ir/base/digest.h"
#include "ir/base/error.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

/// Never 0, and positive as a signed number, which is what IR text holds.
uint64_t id_of(const Digest& digest) { return digest.value() >> 1 | 1; }

}  // namespace

bool lacks_weights(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.data && node.data->is_missing(); });
}

Tensor missing_result(const Node& node, std::span<const Tensor* const> operands) {
  Digest digest;
  digest.add(fmt::format("{} {} {} {} {}", prim_name(node.prim), node.operands, dtype_name(node.type.dtype),
                         node.type.shape, node.layer));
  Attributes attributes = node.attributes;
  for_each_field(attributes, [&](std::string_view, const auto& field) { digest.add(fmt::format("{}", field)); });
  for (const Tensor* operand : operands) digest.add(*operand);
  return {.dtype = node.type.dtype, .shape = node.type.shape, .missing_id = id_of(digest)};
}

Tensor missing_input(const Type& type, std::string_view name) {
  return {.dtype = type.dtype, .shape = type.shape, .missing_id = id_of(Digest().add(name))};
}

void require_weights(const Graph& graph) {
  if (lacks_weights(graph)) refuse_values_without_weights();
}

void refuse_values_without_weights() {
  fail(
      "the model's weights are missing, so it has no values and no accuracy; supply the weights, or measure only time "
      "and energy, as {} does",
      command_ref("run", "timing-only"));
}

}  // namespace pimcc
