// Measures a classifier's accuracy with quantised cells, ADCs and noise.
#pragma once

#include <set>

#include "tools/api/compiling.h"
#include "tools/api/scoring.h"

namespace pimcc::api {

struct AccuracyRequest {
  std::string model;   // or the folder of a program
  std::string output;  // keeps the program, with its calibration
  ScoringSettings scoring;
  DataFiles data;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
  std::set<std::string> named_compiler_options;  // the model's and the compiler's that were set by name
};

struct AccuracyResult : Remarks {
  pimcc::AccuracyResult scores;
  std::shared_ptr<const Program> program;
  Chip chip;

  Json to_json() const { return accuracy_to_json(scores, *program); }
};

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
