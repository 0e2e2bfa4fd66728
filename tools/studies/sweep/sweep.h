// A design-space sweep: what is to be measured, and the run that measures it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "ir/base/compare.h"
#include "ir/graph/graph.h"
#include "ir/plan/options.h"
#include "sim/device/accuracy.h"
#include "tools/driver/language_model.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/sweep/sweep_goal.h"

namespace pimcc {

/// What of a setting changes how a model is imported.
struct ModelVariant {
  std::optional<int64_t> batch;
  int64_t context = 0;  // of a generation
  int64_t prefilled_tokens = 0;
  auto operator<=>(const ModelVariant&) const = default;
};

struct SweepModel {
  std::string name;
  std::map<ModelVariant, Graph> graphs;  // of a language model: its step of one token
  std::map<ModelVariant, Graph> prefills;
  std::map<ModelVariant, std::string> refusals;  // of contexts that the model cannot take, and has no graph for
};

/// One combination of the varied values. Every model is measured under every setting.
struct SweepSetting {
  std::vector<std::string> values;  // one for each key
  Chip chip;
  CompileOptions options;
  ModelVariant variant;
  std::optional<api::GenerationSettings> generation;
  std::string problem;  // why these values make no chip, if they do not
};

struct Sweep {
  std::vector<SweepModel> models;
  std::vector<std::string> keys;
  std::vector<SweepSetting> settings;
  int64_t interval_samples = 4;
  bool check = false;
  Tolerance tolerance;
  std::optional<DataSet> data;  // for the accuracy
  api::ScoringSettings scoring;
};

/// A point for someone else to measure, with api::sweep_point().
struct PointOrder {
  std::string id;                   // a digest of all that its row depends on
  size_t model = 0;                 // its place among the request's
  std::vector<std::string> values;  // one for each key
};

/// Has the orders measured, and delivers each row with its order's index, one at a time and in any order.
using PointExecutor =
    std::function<void(const std::vector<PointOrder>& orders, const std::function<void(size_t, Json)>& deliver)>;

using NoteTaker = std::function<void(const std::string&)>;

struct SweepRun {
  std::filesystem::path folder;
  int64_t shard = 0;  // takes the points whose index is this, modulo `shards`
  int64_t shards = 1;
  int64_t memory_bytes = 0;  // 0: half of the machine's
  SweepGoal goal;
  PointExecutor executor;  // without one, this process measures
  NoteTaker note;
  /// Gets the fraction done after each point.
  std::function<void(double)> progress;
};

struct SweepOutcome {
  Json results;  // the content of results.json
  int64_t measured = 0;
  int64_t reused = 0;
  Json findings = Json::object();  // of a search; `results` has them too
};

/// Measures the points that the folder lacks, and keeps its results.csv and results.json up to date.
SweepOutcome run_sweep(const Sweep& sweep, const SweepRun& run);

/// Gathers the rows of one sweep's shards into `folder`, and returns the content of its results.json.
Json merge_sweeps(const std::vector<std::string>& shard_folders, const std::filesystem::path& folder,
                  const NoteTaker& note);

}  // namespace pimcc
