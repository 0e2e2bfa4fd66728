// The search for the settings by layer that keep a model's accuracy at the least energy. docs/layers.md has the method.
#pragma once

#include "ir/plan/options.h"
#include "tools/driver/reporter.h"
#include "tools/studies/protect/yardstick.h"

namespace pimcc::api {

/// A model under some settings.
struct Standing : Marks {
  double energy_pj = 0;
  double latency_ns = 0;
  int64_t crossbars = 0;

  /// `ideal` or `device` as text.
  std::string format(double value) const;
};

struct ProtectionStep {
  std::string layer;
  std::string change;  // such as "unit=digital"
  Standing after;
};

struct Protection {
  LayerRules rules;  // one for each layer with weights
  Standing start;
  std::vector<ProtectionStep> steps;
  int64_t trials = 0;
};

struct ProtectionGoal {
  double max_loss = 0;
  AccuracyOptions scoring;
};

/// A layer on the vector unit, with at least 8 bits for weights and inputs, however narrow the chip's own are.
LayerSettings digital_settings(const Chip& chip);

Standing measure_standing(const Graph& graph, const Chip& chip, const CompileOptions& options, const Yardstick& data,
                          const AccuracyOptions& scoring);

/// Starts from the options' own rules.
Protection search_protection(const Graph& graph, const Chip& chip, const CompileOptions& options, const Yardstick& data,
                             const ProtectionGoal& goal, Reporter& reporter);

}  // namespace pimcc::api
