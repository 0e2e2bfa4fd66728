// The table of all passes, and the one loop that times, verifies and dumps them.
#pragma once

#include <functional>
#include <span>

#include "tools/driver/compilation.h"

namespace pimcc {

struct Pass {
  std::string_view name;
  Level reads;
  Level leaves;
  void (*run)(Compilation&);
  std::string_view summary;
  void (*report_input)(Compilation&) = nullptr;  // reports what the pass is about to discard

  /// The level for whose sake it runs. The passes that make the plan leave the graph as it is, but serve the next.
  Level goal() const;
};

/// In pipeline order. A pass that runs twice has two rows.
std::span<const Pass> pass_table();
/// An unknown name fails with a suggestion.
const Pass& find_pass(std::string_view name);

/// The passes that take this IR to the end of level `last`, without redoing a schedule that it already has.
std::vector<Pass> remaining_passes(const Module& ir, Level last);

/// Those of them that follow the graph passes.
std::vector<Pass> mapping_and_lowering_passes(const Module& ir, Level last);
/// Those of them that follow the plan. Without one, they take the mapper's.
std::vector<Pass> lowering_passes(const Module& ir, Level last);

/// Sees the compilation after each pass, and the seconds that the pass and its verifier took.
struct PassObserver : std::function<void(const Pass&, const Compilation&, double seconds)> {
  using function::function;
  bool watches_lowering = true;  // else the program of the search's best trial is kept, and not made again
};
void run_passes(Compilation& compilation, std::span<const Pass> passes, const PassObserver& observer = {});
/// What a pass leaves is its own work, so a broken rule is a bug.
void verify_result(Compilation& compilation, const Pass& pass);
/// Without verifiers and reports, for a program that is only timed.
void run_passes_unchecked(Compilation& compilation, std::span<const Pass> passes);

}  // namespace pimcc
