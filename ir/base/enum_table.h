// Tables with a row for each value of an enum, which stay right when the enum is reordered.
#pragma once

#include <array>
#include <cstddef>
#include <utility>

namespace pimcc {

/// An array to be indexed by the enum's values. A row that is repeated or skipped does not compile.
template <typename Enum, typename Value, size_t Count>
consteval std::array<Value, Count> enum_table(const std::pair<Enum, Value> (&rows)[Count]) {
  std::array<Value, Count> table{};
  std::array<int, Count> uses{};
  for (const auto& [key, value] : rows) {
    table.at(static_cast<size_t>(key)) = value;
    ++uses.at(static_cast<size_t>(key));
  }
  for (const int count : uses) {
    if (count != 1) throw "each value of the enum needs exactly one row";
  }
  return table;
}

}  // namespace pimcc
