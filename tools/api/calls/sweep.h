// Compiles and times models over a grid of chips and options.
#pragma once

#include "ir/base/compare.h"
#include "tools/driver/compiling.h"
#include "tools/studies/accuracy/scoring.h"
#include "tools/studies/sweep/sweep.h"

namespace pimcc::api {

struct SweepAxis {
  std::string key;  // a chip key, or an option that can be varied
  std::vector<std::string> values;
};

/// `list` is like "32,64", "4..8", "16..64:16" or "32..256:x2".
SweepAxis parse_axis(const std::string& key, const std::string& list);
/// From several such lists. A path, or the value of an option that repeats, is taken whole, with any commas.
SweepAxis parse_axis(const std::string& key, const std::vector<std::string>& items);

struct SweepRequest {
  std::vector<std::string> models;  // with `merge`, the shards' folders
  std::vector<SweepAxis> axes;
  std::string output;  // the folder of the results; points that it has are not measured again
  int64_t shard = 1;   // from 1 to `shards`; 0 is the last, for schedulers that count from 0
  int64_t shards = 1;
  bool merge = false;
  int64_t memory_bytes = 0;  // 0: half of the machine's
  int64_t samples = 4;       // that measure the interval
  bool check = false;
  Tolerance tolerance;
  DataFiles data;
  ScoringSettings scoring;
  GenerationSettings generation;  // if any of it is given or varied, the models are language models
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
  SweepGoal goal;          // if it is given, only promising points are measured
  PointExecutor executor;  // measures the points, instead of this process
};

/// A point that is refused, or whose outputs differ, is no error: see its row's status.
struct SweepResult : Remarks {
  std::vector<std::string> keys;
  std::vector<Json> rows;  // of the points done so far; docs/sweeps.md lists their keys
  int64_t points = 0;      // of the whole grid
  bool merged = false;
  int64_t measured = 0;
  int64_t reused = 0;
  Json findings = Json::object();  // of a search: `best`, `points_measured` and more, as in docs/sweeps.md

  /// The rows whose status is "ok", "refused", "mismatch" or "bug".
  int64_t count(std::string_view status) const;
  Json to_json() const;
};

SweepResult sweep(const SweepRequest& request, const Listener& listener = {});

/// For an executor: the row of one point of that request. It may run in another process, and writes no file.
Json sweep_point(SweepRequest request, const PointOrder& order);

}  // namespace pimcc::api
