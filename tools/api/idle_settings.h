// Tells the user of chip keys and options that were given, and that can do nothing in this call.
#pragma once

#include <set>
#include <span>

#include "ir/plan/options.h"
#include "ir/program/program.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

enum class Call : uint8_t {
  Accuracy,
  Advise,
  Chip,
  Compile,
  Disasm,
  Generate,
  Inspect,
  Opt,
  Protect,
  Report,
  Run,
  Sim,
  Sweep,
  Vectors
};

/// What a call does with its settings. What it lacks is null.
struct Situation {
  Call call{};
  const Chip* chip = nullptr;
  const Program* program = nullptr;
  const CompileOptions* compiler = nullptr;
  bool has_device_numerics = false;
  bool checks_outputs = false;
  bool draws_inputs = false;
  bool generates = false;
  bool begins_tiled = false;  // it compiles IR that is past the graph level
  bool ends_untiled = false;  // it stops at the graph level
  bool skips_search = false;  // it runs passes by name, and not that one
};

/// `given` holds chip keys, and options as "--effort": see given_settings(). A sweep has a situation for each point.
void note_idle_settings(const std::set<std::string>& given, std::span<const Situation> points, Reporter& reporter);

inline void note_idle_settings(const std::set<std::string>& given, const Situation& situation, Reporter& reporter) {
  note_idle_settings(given, std::span(&situation, 1), reporter);
}

}  // namespace pimcc::api
