// Tries the changes to a chip, and to the compiler's settings, that a run's critical path suggests.
#pragma once

#include "ir/graph/graph.h"
#include "ir/plan/options.h"
#include "tools/driver/chip_choice.h"
#include "tools/studies/advise/limits.h"

namespace pimcc::api {

/// What `run --timing-only` gives, with several samples if the objective is throughput.
struct Figures {
  double latency_ns = 0;
  std::optional<double> interval_ns;
  double energy_pj = 0;
  double area_mm2 = 0;

  double of(Objective objective) const;
  Json to_json() const;
};

struct Suggestion {
  std::vector<std::string> settings;  // KEY=VALUE for the chip, or words for the compiler
  Figures figures;
  double gain = 1;         // of the objective's figure: before / after
  double area_growth = 1;  // after / before
};

struct Advice {
  Chip chip;
  Figures present;
  std::string limit;
  std::vector<CriticalLayer> layers;
  std::vector<Suggestion> changes;  // by gain over the growth of the area, the best first
  std::vector<Suggestion> compiler;
  int64_t trials = 0;
};

Advice find_advice(const Graph& graph, const ChipChoice& choice, const CompileOptions& options, Reporter& reporter);

}  // namespace pimcc::api
