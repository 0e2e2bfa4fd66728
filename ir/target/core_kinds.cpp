// What Chip says of its kinds of cores.
#include <algorithm>

#include "ir/target/chip.h"

namespace pimcc {

std::string_view CoreParts::engine_name() const {
  if (crossbar.count == 0) return "vector";
  if (crossbar.systolic) return "systolic";
  return crossbar.digital ? "digital" : "analog";
}

std::string_view Chip::kind_name(int32_t kind) const {
  if (kind > 0) return other_kinds[kind - 1].name;
  return first_kind.empty() ? engine_name() : first_kind;
}

int64_t Chip::cores_of_kind(int32_t kind) const {
  if (kind > 0) return other_kinds[kind - 1].count;
  int64_t count = cores_per_chip();
  for (const CoreKind& other : other_kinds) count -= other.count;
  return count;
}

int32_t Chip::kind_of(int64_t core) const {
  if (other_kinds.empty()) return 0;
  int64_t from_end = cores_per_chip() - core % cores_per_chip();
  int32_t kind = kind_count() - 1;
  for (; kind > 0 && from_end > cores_of_kind(kind); --kind) from_end -= cores_of_kind(kind);
  return kind;
}

Chip Chip::of_kind(int32_t kind) const {
  if (other_kinds.empty()) return *this;
  Chip only = *this;
  static_cast<CoreParts&>(only) = parts_of_kind(kind);
  only.first_kind = kind_name(kind);
  only.other_kinds.clear();
  only.description.reset();
  only.chips = 1;
  only.cores = cores_of_kind(kind);
  only.network.global_core = Network::kMiddleOfFirstRow;
  only.build_mesh();
  return only.with_chips(chips);
}

std::vector<Chip> Chip::by_kind() const {
  std::vector<Chip> kinds;
  kinds.reserve(kind_count());
  for (int32_t kind = 0; kind < kind_count(); ++kind) kinds.push_back(of_kind(kind));
  return kinds;
}

int64_t Chip::crossbar_total() const {
  int64_t total = 0;
  for (int32_t kind = 0; kind < kind_count(); ++kind) total += cores_of_kind(kind) * parts_of_kind(kind).crossbar.count;
  return chips * total;
}

bool Chip::has_rewritable_kind() const {
  return crossbar.rewritable ||
         std::ranges::any_of(other_kinds, [](const CoreKind& kind) { return kind.parts.crossbar.rewritable; });
}

bool Chip::cells_vary() const {
  const auto is_analog = [](const CoreKind& kind) { return !kind.parts.crossbar.digital; };
  return device.cells_vary() && (!crossbar.digital || std::ranges::any_of(other_kinds, is_analog));
}

}  // namespace pimcc
