// Compiles a model, simulates it, and checks its outputs.
#pragma once

#include "tools/api/calls/compile.h"
#include "tools/studies/check/checking.h"
#include "tools/studies/check/simulation.h"

namespace pimcc::api {

struct RunRequest {
  std::string model;
  std::string output;  // keeps the program
  ProgramFormat format = ProgramFormat::Json;
  int64_t seed = 1;  // of the inputs that are not given
  bool find_wrong_layer = false;
  ImportOptions import;
  ChipChoice chip;
  CompilerSettings compiler;
  SimulationSettings simulation{.numerics = Numerics::Both};
  /// Sees the program before the simulation begins.
  std::function<void(const CompileResult&)> on_compiled;
};

/// What outputs are compared with. The evaluator computes the imported graph directly.
enum class CheckedAgainst : uint8_t { Nothing, ExpectedOutputs, Evaluator };

/// Outputs that differ are no error: see match().
struct RunResult : Remarks {
  CompileResult compilation;
  Simulation simulation;
  CheckedAgainst checked_against = CheckedAgainst::Nothing;
  bool compared_layers = false;
  std::optional<WrongLayer> first_wrong_layer;

  bool match() const { return simulation.check.match() && !first_wrong_layer; }
  /// One sentence on what holds the time. Empty without timing.
  std::string limit() const;
  /// For ReportRequest.
  Json measurements() const;
  Json to_json() const;
};

RunResult run(const RunRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
