// What accuracy() and sweep() share: a data set, and a program's score on it.
#pragma once

#include "ir/graph/graph.h"
#include "sim/device/accuracy.h"
#include "tools/driver/numerics.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

/// The part of a request that names images, and labels or targets.
struct DataFiles {
  std::string images;
  std::string labels;
  int64_t limit = INT64_MAX;
  std::vector<std::string> inputs;  // NAME=FILE, for a model with several
  std::string targets;
  std::string calibrate;  // other samples, that fix the scales

  bool given() const { return !images.empty() || !labels.empty() || !targets.empty() || !inputs.empty(); }
  /// With several inputs, `images` is a .npz file with an array for each that `inputs` does not name.
  DataSet load(const std::vector<std::string>& input_names = {}) const;
};

/// Refuses samples that are all zero.
DataSet read_calibration_samples(const std::string& file, const std::vector<std::string>& input_names);

struct ScoringSettings {
  Numerics numerics = Numerics::Device;
  std::optional<int64_t> seeds;  // chips to simulate; by default several if the device is noisy
  std::optional<int64_t> calibration_samples;
  std::optional<double> threshold;
};

/// For measure_accuracy, with the defaults that suit the chip.
AccuracyOptions accuracy_options(const ScoringSettings& settings, const Chip& chip, bool has_layer_devices);

/// Refuses images that the model cannot take, and warns about whole numbers where it takes floats.
void check_images(const Graph& graph, const DataSet& data, Reporter& reporter);
void check_images(const Program& program, const DataSet& data, Reporter& reporter);

/// The keys of `pimcc accuracy --json`. A sweep's row takes some of them.
Json accuracy_to_json(const pimcc::AccuracyResult& scores, const Program& program);

}  // namespace pimcc::api
