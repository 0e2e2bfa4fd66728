// A random graph on a random chip, what must hold of it, and how to make a failing one small.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "ir/plan/options.h"
#include "ir/target/chip.h"
#include "tests/random/random_graph.h"

namespace pimcc::testing {

struct Case {
  SampledGraph model;
  Chip chip;
  CompileOptions options;
};

/// The chip has enough local memory for the graph, often only just. So it has crossbars, unless they are rewritable or
/// there are several chips; with `beyond_one_chip`, one of these always holds.
Case random_case(uint64_t seed, bool beyond_one_chip = false);

struct Failure {
  std::string property;
  std::string message;
};

/// A refusal checks nothing, so a compiler that refused everything would pass unless they were counted.
struct Refusals {
  int64_t requests = 0;
  int64_t refused = 0;
};
using RefusalsByRequest = std::map<std::string, Refusals>;

/// The first property that does not hold. Programs are written below `scratch`.
/// Options with which the compiler refuses the graph are dropped from the case.
std::optional<Failure> check_case(Case& subject, const std::filesystem::path& scratch,
                                  RefusalsByRequest* refusals = nullptr);

/// The smallest part of the graph found that still fails.
SampledGraph shrink(SampledGraph model, const std::function<bool(const SampledGraph&)>& fails);

/// Writes the graph, its inputs and the chip, and returns the command that runs them.
std::string save_case(const Case& subject, const std::filesystem::path& folder);

}  // namespace pimcc::testing
