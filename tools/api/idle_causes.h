// The table of causes for which a setting can do nothing. idle_settings.h tells the user of them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/api/idle_settings.h"

namespace pimcc::api::idle {

using Names = std::set<std::string>;

/// What is said of a setting.
struct Verdict {
  const char* words;
  bool is_warning = false;    // these also look at what a chip's file says of its cells
  bool at_any_point = false;  // of a sweep; otherwise the cause must hold at all
  bool is_certain = true;
};

inline constexpr Verdict kNoEffect{"can have no effect here"};
inline constexpr Verdict kOnlyArea{"can change only the area here"};

struct Row {
  std::string names;  // globs; one that begins with `!` takes names out again
  bool holds;
  std::string reason;  // the cause, and the remedy
  Verdict verdict = kNoEffect;
};

/// For one kind of core, whose own keys are in `given` without their `kinds.NAME.`. Earlier rows come first.
std::vector<Row> rows_for(const Names& given, const Situation& situation, int32_t kind);

}  // namespace pimcc::api::idle
