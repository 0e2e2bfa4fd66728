#include "sim/device/accuracy.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <deque>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/graph/evaluate.h"
#include "sim/device/error_meter.h"
#include "sim/device/labels.h"
#include "sim/device/threshold.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc {
namespace {

constexpr int64_t kRunsInLockstep = 6;
constexpr int64_t kBatchesForLayerNoise = 5;

/// Of one place.
struct Verdict {
  int32_t best = 0;
  int32_t label_rank = 0;  // how many classes beat the label
};

/// Of all samples.
struct Answers {
  std::vector<Verdict> verdicts;
  std::vector<float> first_scores;  // all if each counts by itself; else of so many samples as kScoresKept allows
};

constexpr int64_t kScoresKept = 1 << 22;

double root_mean_square_difference(std::span<const float> a, std::span<const float> b) {
  double sum = 0;
  for (size_t index = 0; index < a.size(); ++index) sum += std::pow(static_cast<double>(a[index]) - b[index], 2);
  return std::sqrt(sum / real(std::ssize(a)));
}

/// The root mean square about each column's mean.
double spread_of(std::span<const float> rows, int64_t count) {
  const size_t width = rows.size() / count;
  std::vector<double> sums(width);
  for (size_t index = 0; index < rows.size(); ++index) sums[index % width] += rows[index];
  double squares = 0;
  for (size_t index = 0; index < rows.size(); ++index)
    squares += std::pow(rows[index] - sums[index % width] / real(count), 2);
  return std::sqrt(squares / real(std::ssize(rows)));
}

double mean_of(const std::vector<Score>& seeds, double Score::*figure) {
  double sum = 0;
  for (const Score& seed : seeds) sum += seed.*figure;
  return sum / real(std::ssize(seeds));
}

double standard_deviation_of(const std::vector<Score>& seeds, double Score::*figure) {
  const double mean = mean_of(seeds, figure);
  double squares = 0;
  for (const Score& seed : seeds) squares += std::pow(seed.*figure - mean, 2);
  return seeds.size() > 1 ? std::sqrt(squares / real(std::ssize(seeds) - 1)) : 0;
}

device::Labelling labelling_for(const Program& program, int64_t batch, const DataSet& data, bool has_threshold) {
  if (program.outputs.empty()) fail("accuracy needs a program with an output");
  if (data.targets && has_threshold)
    fail("{} makes classes of scores, so it does not go with {}", option_ref("threshold"), option_ref("targets"));
  check_targets(data, program.outputs.front().shape, batch);
  return device::read_labels(program.outputs.front().shape, batch, data, has_threshold);
}

class Scorer {
 public:
  Scorer(const Program& program, const Chip& chip, const DataSet& data, const AccuracyOptions& options)
      : program_(program),
        chip_(chip),
        data_(data),
        options_(options),
        batch_(images_per_run(program, data)),
        runs_(ceil_div(data.size(), batch_)),
        labels_(labelling_for(program, batch_, data, options.threshold.has_value())),
        targets_(data.targets ? convert(*data.targets, DType::F32).floats : std::vector<float>()),
        engine_(program, chip) {}

  AccuracyResult run() {
    AccuracyResult result{.samples = data_.size(), .labelled = !labels_.classes.empty()};
    Answers ideal = classify(nullptr);
    if (data_.targets) {
      result.target_spread = spread_of(targets_, data_.size());
    } else if (labels_.layout.has_one_score()) {
      result.threshold = options_.threshold ? *options_.threshold
                                            : device::usual_threshold(program_, engine_, data_, ideal.first_scores);
      decide(ideal, *result.threshold);
    }
    result.ideal = score(ideal, ideal);
    if (!options_.device) return result;

    if (!result.labelled) {
      for (const Verdict& verdict : ideal.verdicts) labels_.classes.push_back(verdict.best);
    }
    result.calibration = options_.calibration
                             ? *options_.calibration
                             : calibrate(program_, chip_, engine_, data_, options_.calibration_samples);
    for (Chip seeded = chip_; seeded.device.seed < chip_.device.seed + options_.seeds; ++seeded.device.seed) {
      const std::unique_ptr<ArrayModel> arrays = make_device_arrays(program_, seeded, result.calibration);
      Answers answers = classify(arrays.get());
      if (result.threshold) decide(answers, *result.threshold);
      result.seeds.push_back(score(answers, ideal));
    }
    result.layers = device::ErrorMeter::layers_of(powers_);
    for (const auto figure :
         {&Score::top1, &Score::top5, &Score::agreement, &Score::score_error, &Score::error, &Score::deviation})
      result.device.*figure = mean_of(result.seeds, figure);
    result.top1_spread = standard_deviation_of(result.seeds, &Score::top1);
    result.error_spread = standard_deviation_of(result.seeds, &Score::error);
    return result;
  }

 private:
  int64_t label_at(int64_t place) const { return labels_.classes.empty() ? 0 : labels_.classes[place]; }

  /// `place` counts within the run, whose scores these are.
  Verdict judge(const Tensor& scores, int64_t place, int64_t label) const {
    // As with argmax, the lower class wins a tie. A NaN loses to everything.
    const auto value = [&](int64_t i) {
      const double score = scores.at(labels_.layout.index(place, i));
      return std::isnan(score) ? -HUGE_VAL : score;
    };
    const auto beats = [&](int64_t a, int64_t b) { return value(a) > value(b) || (value(a) == value(b) && a < b); };
    Verdict verdict;
    for (int32_t i = 0; i < labels_.layout.classes; ++i) {
      if (beats(i, verdict.best)) verdict.best = i;
      if (!labels_.classes.empty() && label != device::kIgnored && beats(i, label)) ++verdict.label_rank;
    }
    return verdict;
  }

  /// Gives the verdicts on single scores, which had to wait for the threshold.
  void decide(Answers& answers, double threshold) const {
    for (const float score : answers.first_scores) {
      const int32_t best = score > threshold ? 1 : 0;
      const bool is_wrong = !labels_.classes.empty() && best != label_at(std::ssize(answers.verdicts));
      answers.verdicts.push_back({best, is_wrong ? 1 : 0});
    }
  }

  void record(const Tensor& scores, int64_t run, Answers& answers) const {
    const int64_t places = batch_ * labels_.layout.places();
    for (int64_t place = run * places; place < std::min((run + 1) * places, std::ssize(answers.verdicts)); ++place)
      answers.verdicts[place] = judge(scores, place - run * places, label_at(place));
    const int64_t first = run * scores.size();
    for (int64_t index = first; index < std::min(first + scores.size(), std::ssize(answers.first_scores)); ++index)
      answers.first_scores[index] = static_cast<float>(scores.at(index - first));
  }

  Answers classify(ArrayModel* arrays) {
    const device::ScoreLayout& layout = labels_.layout;
    Answers answers;
    if (layout.has_one_score()) {
      answers.first_scores.resize(data_.size() * layout.size());
    } else {
      answers.verdicts.resize(data_.size() * layout.places());
      answers.first_scores.resize(std::clamp<int64_t>(kScoresKept / layout.size(), 1, data_.size()) * layout.size());
    }
    values::IdealArrays ideal(program_);
    std::deque<device::ErrorMeter> meters;
    while (arrays != nullptr && std::ssize(meters) < kBatchesForLayerNoise)
      meters.emplace_back(program_, *arrays, ideal);
    parallel_for(ceil_div(runs_, kRunsInLockstep), [&](int64_t step) {
      const int64_t first = step * kRunsInLockstep;
      const int64_t stop = std::min(first + kRunsInLockstep, runs_);
      std::vector<std::vector<Tensor>> inputs;
      for (int64_t run = first; run < stop; ++run) inputs.push_back(inputs_of_run(program_, data_, run));
      const std::vector<ValueResult> results = engine_.run_batch(
          inputs, {.arrays = step < std::ssize(meters) ? &meters[step] : arrays, .one_thread = true, .sample = first});
      for (int64_t run = first; run < stop; ++run) record(results[run - first].outputs.front(), run, answers);
      report_progress(stop - first, arrays != nullptr);
    });
    for (const device::ErrorMeter& meter : meters) meter.add_to(powers_);
    return answers;
  }

  void report_progress(int64_t runs, bool on_device) {
    constexpr int64_t kDeviceEffort = 8;  // against an ideal run
    const int64_t effort = runs_ * (1 + (options_.device ? kDeviceEffort * options_.seeds : 0));
    const int64_t done = effort_done_ += runs * (on_device ? kDeviceEffort : 1);
    if (options_.progress) options_.progress(static_cast<double>(done) / static_cast<double>(effort));
  }

  static double score_error(const std::vector<float>& scores, const std::vector<float>& ideal) {
    const double mean = std::accumulate(ideal.begin(), ideal.end(), 0.0) / real(std::ssize(ideal));
    double error = 0;
    double variance = 0;
    for (size_t index = 0; index < ideal.size(); ++index) {
      error += std::pow(static_cast<double>(scores[index]) - ideal[index], 2);
      variance += std::pow(ideal[index] - mean, 2);
    }
    return error == 0 ? 0 : error / variance;
  }

  Score score_on_targets(const std::vector<float>& outputs, const std::vector<float>& ideal) const {
    const auto odd = std::ranges::find_if_not(outputs, [](float value) { return std::isfinite(value); });
    if (odd != outputs.end()) {
      fail("the model gives {} for sample {}, so it has no error against {}; remove that sample", *odd,
           (odd - outputs.begin()) / labels_.layout.size(), data_.targets_name);
    }
    return {.score_error = score_error(outputs, ideal),
            .error = root_mean_square_difference(outputs, targets_),
            .deviation = root_mean_square_difference(outputs, ideal)};
  }

  Score score(const Answers& answers, const Answers& ideal) const {
    if (data_.targets) return score_on_targets(answers.first_scores, ideal.first_scores);
    Score sums{0, 0, 0};
    double count = 0;
    for (int64_t place = 0; place < std::ssize(answers.verdicts); ++place) {
      if (label_at(place) == device::kIgnored) continue;
      const Verdict verdict = answers.verdicts[place];
      count += 1;
      sums.top1 += verdict.label_rank < 1 ? 1 : 0;
      sums.top5 += verdict.label_rank < 5 ? 1 : 0;
      sums.agreement += verdict.best == ideal.verdicts[place].best ? 1 : 0;
    }
    return {sums.top1 / count, sums.top5 / count, sums.agreement / count,
            score_error(answers.first_scores, ideal.first_scores)};
  }

  const Program& program_;
  const Chip& chip_;
  const DataSet& data_;
  const AccuracyOptions& options_;
  const int64_t batch_;
  const int64_t runs_;
  device::Labelling labels_;
  const std::vector<float> targets_;
  const ValueEngine engine_;
  device::ErrorMeter::Powers powers_;  // of all chips so far
  std::atomic<int64_t> effort_done_ = 0;
};

}  // namespace

AccuracyResult measure_accuracy(const Program& program, const Chip& chip, const DataSet& data,
                                const AccuracyOptions& options) {
  return Scorer(program, chip, data, options).run();
}

double AccuracyResult::loss() const {
  return target_spread ? (device.error - ideal.error) / *target_spread : ideal.top1 - device.top1;
}

double AccuracyResult::loss_margin() const {
  const double chips = real(std::ssize(seeds));
  if (!target_spread) return std::sqrt((1 - device.agreement) / real(samples) + top1_spread * top1_spread / chips);
  return std::sqrt(device.deviation * device.deviation / real(samples) + error_spread * error_spread / chips) /
         *target_spread;
}

std::array<double, 2> confidence_interval(double fraction, int64_t samples) {
  constexpr double kZ = 1.959964;
  const double spread = kZ * kZ / static_cast<double>(samples);
  const double centre = (fraction + spread / 2) / (1 + spread);
  const double half = std::sqrt(spread * fraction * (1 - fraction) + spread * spread / 4) / (1 + spread);
  return {std::max(centre - half, 0.0), std::min(centre + half, 1.0)};
}

}  // namespace pimcc
