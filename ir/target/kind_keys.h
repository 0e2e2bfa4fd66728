// The keys of a chip's further kinds of cores, which are `kinds.NAME.` and then a key of a chip.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/target/description.h"

namespace pimcc {

/// The key that names the first kind.
constexpr const char* kFirstKindKey = "kind";

struct KindKey {
  std::string kind;
  std::string key;
};

/// Nothing if it is no key of a kind. Refuses one that a kind cannot have.
std::optional<KindKey> split_kind_key(const std::string& key);
std::string kind_key(std::string_view kind, std::string_view key);

/// Adds the other kinds, and their cores, to a chip of its first kind. One that `base` lacks begins as the first.
void add_other_kinds(Chip& chip, const Chip& base, const std::map<std::string, std::string>& stated);

}  // namespace pimcc
