// Measures accuracy, the error against targets, or a language model's perplexity, with quantised cells, ADCs and noise.
#pragma once

#include <set>

#include "tools/driver/compiling.h"
#include "tools/studies/accuracy/perplexity.h"
#include "tools/studies/accuracy/scoring.h"

namespace pimcc::api {

struct AccuracyRequest {
  std::string model;   // or the folder of a program
  std::string output;  // keeps the program, with its calibration
  ScoringSettings scoring;
  DataFiles data;
  std::string text;  // token ids: the model is a language model, and `data` gives only the limit
  std::optional<int64_t> context;
  Roles roles;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
  std::set<std::string> named_compiler_options;  // the model's and the compiler's that were set by name

  TextSettings text_settings() const { return {text, context, roles}; }
};

struct AccuracyResult : Remarks {
  std::optional<Perplexities> perplexities;  // of a text, instead of the scores
  pimcc::AccuracyResult scores;
  std::optional<double> unpacked_accuracy;  // measured if packing may be the cause of a loss
  std::shared_ptr<const Program> program;
  Chip chip;
  double latency_ns = 0;  // of one run of the program
  double energy_pj = 0;

  Json to_json() const;
};

AccuracyResult accuracy(const AccuracyRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
