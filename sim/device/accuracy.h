// A model's accuracy on a data set, with ideal and with device numerics.
#pragma once

#include <filesystem>
#include <optional>

#include "sim/device/device.h"

namespace pimcc {

/// Images along the first dimension, and perhaps their classes or their targets.
struct DataSet {
  Tensor images;
  std::vector<int64_t> labels;  // empty: unlabelled
  std::string images_name = "the images";
  std::string labels_name = "the labels";
  Shape label_shape;                 // of one sample's, if it has several: by token, by pixel or one-hot
  std::vector<Tensor> other_inputs;  // of a model with several, whose first takes the images
  std::optional<Tensor> targets;     // the values that the first output should have, instead of labels
  std::string targets_name = "the targets";
  std::shared_ptr<const DataSet> for_calibration;  // if there are samples for that; else the first of these serve

  int64_t size() const { return images.shape.front(); }
  /// The samples with these indices.
  DataSet subset(const std::vector<int64_t>& samples) const;
};

/// Two .npy or .npz files; `labels` may be empty. Keeps the first `limit` samples. Refuses NaNs and different lengths.
DataSet read_data_set(const std::filesystem::path& images, const std::filesystem::path& labels,
                      int64_t limit = INT64_MAX);

/// The samples of the model's next input, as many as the data set's file has. Keeps as many as the data set.
void add_input(DataSet& data, const std::filesystem::path& file, int64_t limit = INT64_MAX);

/// The same for the targets.
void add_targets(DataSet& data, const std::filesystem::path& file, int64_t limit = INT64_MAX);

/// Refuses targets that do not suit an output of this shape, for `batch` samples.
void check_targets(const DataSet& data, const Shape& output, int64_t batch);

/// The program's batch size. Refuses images of another shape; dimensions of 1 do not count, and flat ones fit.
int64_t images_per_run(const Program& program, const DataSet& data);
/// The last run is filled up with the last image.
std::vector<Tensor> inputs_of_run(const Program& program, const DataSet& data, int64_t run);
/// From the data's samples for calibration, or else from its first `images`.
Calibration calibrate(const Program& program, const Chip& chip, const ValueEngine& engine, const DataSet& data,
                      int64_t images);

struct AccuracyOptions {
  bool device = true;
  int64_t seeds = 1;  // chips to simulate, seeded from device.seed upwards
  int64_t calibration_samples = 32;
  std::optional<Calibration> calibration;  // used instead, if given
  std::optional<double> threshold;         // each score is a decision of its own, which is 1 above this
  std::function<void(double)> progress;
};

/// Without labels, the ideal outputs' classes stand in for them. With targets, there are only the last three figures.
struct Score {
  double top1 = 0;
  double top5 = 0;
  double agreement = 1;    // with the ideal class
  double score_error = 0;  // the squared difference from the ideal scores, against their variance
  double error = 0;        // the root mean square of the difference from the targets
  double deviation = 0;    // and from the ideal outputs
};

struct LayerNoise {
  int32_t layer = kNoLayer;
  double signal_to_error_db = 0;  // of its mvmuls against exact ones on the same inputs; infinite if they agree
  double empty_share = 0;         // of the cells that its inputs drive, by their power: those that hold no weight
  bool is_from_inputs = false;    // most of the error comes from encoding them
  bool is_saturated = false;      // and most of that from values beyond the range
};

struct AccuracyResult {
  int64_t samples = 0;
  bool labelled = false;
  std::optional<double> threshold;      // that was used
  std::optional<double> target_spread;  // with targets: the error of always answering with their mean
  Score ideal;
  std::vector<Score> seeds;
  Score device;            // the mean over seeds
  double top1_spread = 0;  // their standard deviation
  double error_spread = 0;
  std::vector<LayerNoise> layers;
  Calibration calibration;

  /// The top-1 accuracy that the device costs, or the error that it adds as a share of `target_spread`.
  double loss() const;
  /// Its standard error, over other samples and other chips.
  double loss_margin() const;
};

/// The scores are the program's first output.
AccuracyResult measure_accuracy(const Program& program, const Chip& chip, const DataSet& data,
                                const AccuracyOptions& options);

/// Wilson's 95% interval for a fraction of `samples`.
std::array<double, 2> confidence_interval(double fraction, int64_t samples);

}  // namespace pimcc
