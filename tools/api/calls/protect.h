// Finds the settings by layer that keep a model's accuracy at the least energy.
#pragma once

#include "tools/driver/chip_choice.h"
#include "tools/driver/compiling.h"
#include "tools/studies/accuracy/perplexity.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/protect/protection.h"

namespace pimcc::api {

struct ProtectRequest {
  std::string model;
  std::string output;      // a file for the option 'layers'
  double max_loss = 0.01;  // a fraction: see AccuracyResult::loss() and Perplexities::loss()
  ScoringSettings scoring;
  DataFiles data;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
  std::string text;  // token ids: the model is a language model, and `data` gives only the limit
  std::optional<int64_t> context;
  Roles roles;

  TextSettings text_settings() const { return {text, context, roles}; }
};

/// A loss above the limit on the held-out samples is no error: see holds().
struct ProtectResult : Remarks {
  Chip chip;
  double max_loss = 0;
  Protection search;
  int64_t search_samples = 0;
  int64_t held_out_samples = 0;
  // On the samples that the search did not see, compiled as the request says.
  Standing unprotected;
  Standing outcome;
  std::optional<Standing> all_digital;  // unless the chip cannot run that

  bool holds() const { return outcome.loss <= max_loss; }
  Json to_json() const;
};

ProtectResult protect(const ProtectRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
