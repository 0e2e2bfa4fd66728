#include "ir/graph/prim.h"

namespace pimcc {

size_t cost_rank(Prim prim) {
  static constexpr auto kRows = [] {
    std::array<size_t, kPrimCount> rows{};
    for (size_t row = 0; row < kPrimCount; ++row) rows.at(static_cast<size_t>(kPrims[row].prim)) = row;
    return rows;
  }();
  return kRows.at(static_cast<size_t>(prim));
}

std::optional<Prim> parse_prim(std::string_view name) {
  for (const PrimInfo& info : kPrims) {
    if (info.name == name) return info.prim;
  }
  return std::nullopt;
}

bool combines_elements(Prim prim) {
  const PrimKind kind = prim_info(prim).kind;
  return kind == PrimKind::Product || kind == PrimKind::Pool || kind == PrimKind::Reduction ||
         kind == PrimKind::Softmax || kind == PrimKind::Attention;
}

}  // namespace pimcc
