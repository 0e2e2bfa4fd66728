// Random graphs with a state, which goes from each sample of a stream to the next.
#pragma once

#include <optional>

#include "ir/plan/plan.h"
#include "ir/program/program.h"
#include "tests/random/dice.h"
#include "tests/random/random_graph.h"

namespace pimcc::testing {

struct Recurrence {
  SampledGraph model;  // its last output is the next state, and the one before it a copy that the host can read
  int64_t input = 0;   // that is the state

  StatePorts ports() const { return {{model.graph.inputs[input].name, model.graph.outputs.back().name}}; }
};

/// Feeds one of the graph's values back to an input of its shape. Nothing if no input holds real numbers.
std::optional<Recurrence> with_feedback(SampledGraph model, Dice& dice);

/// Throws unless each sample of a stream has the evaluator's outputs, for the state that the sample before it left.
void check_recurrence(const Recurrence& recurrence, const Program& program);

}  // namespace pimcc::testing
