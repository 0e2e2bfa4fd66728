#include "sim/accuracy.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include <numeric>
#include "ir/support/arithmetic.h"
#include "ir/support/parallel.h"
#include "sim/device/error_meter.h"
#include "sim/device/labels.h"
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
  std::vector<float> first_scores;  // of so many samples as kScoresKept allows
};

constexpr int64_t kScoresKept = 1 << 22;

class Classifier {
 public:
  Classifier(const Program& program, const Chip& chip, const DataSet& data, const AccuracyOptions& options)
      : program_(program),
        chip_(chip),
        data_(data),
        options_(options),
        batch_(images_per_run(program, data)),
        runs_(ceil_div(data.size(), batch_)),
        labels_(device::read_labels(program.outputs.empty() ? Shape{} : program.outputs.front().shape, batch_, data)),
        engine_(program, chip) {}

  AccuracyResult run() {
    AccuracyResult result{.samples = data_.size(), .labelled = !labels_.classes.empty()};
    const Answers ideal = classify(nullptr, nullptr);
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
      result.seeds.push_back(score(classify(arrays.get(), result.seeds.empty() ? &result.layers : nullptr), ideal));
    }

    const auto mean = [&](auto figure) {
      double sum = 0;
      for (const Score& seed : result.seeds) sum += std::invoke(figure, seed);
      return sum / static_cast<double>(options_.seeds);
    };
    result.device = {mean(&Score::top1), mean(&Score::top5), mean(&Score::agreement), mean(&Score::score_error)};
    const auto count = static_cast<double>(options_.seeds);
    const double variance = mean([&](const Score& seed) { return std::pow(seed.top1 - result.device.top1, 2); });
    result.top1_spread = count > 1 ? std::sqrt(variance * count / (count - 1)) : 0;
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

  void record(const Tensor& scores, int64_t run, Answers& answers) const {
    const int64_t places = batch_ * labels_.layout.places();
    for (int64_t place = run * places; place < std::min((run + 1) * places, std::ssize(answers.verdicts)); ++place)
      answers.verdicts[place] = judge(scores, place - run * places, label_at(place));
    const int64_t first = run * scores.size();
    for (int64_t index = first; index < std::min(first + scores.size(), std::ssize(answers.first_scores)); ++index)
      answers.first_scores[index] = static_cast<float>(scores.at(index - first));
  }

  Answers classify(ArrayModel* arrays, std::vector<LayerNoise>* layers) {
    const device::ScoreLayout& layout = labels_.layout;
    Answers answers{
        std::vector<Verdict>(data_.size() * layout.places()),
        std::vector<float>(std::clamp<int64_t>(kScoresKept / layout.size(), 1, data_.size()) * layout.size())};
    values::IdealArrays ideal(program_);
    std::vector<device::ErrorMeter> meters;
    while (layers != nullptr && std::ssize(meters) < kBatchesForLayerNoise)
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
    if (layers != nullptr) *layers = device::ErrorMeter::layers_of(meters);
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

  Score score(const Answers& answers, const Answers& ideal) const {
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
  const ValueEngine engine_;
  std::atomic<int64_t> effort_done_ = 0;
};

}  // namespace

AccuracyResult measure_accuracy(const Program& program, const Chip& chip, const DataSet& data,
                                const AccuracyOptions& options) {
  return Classifier(program, chip, data, options).run();
}

std::array<double, 2> confidence_interval(double fraction, int64_t samples) {
  constexpr double kZ = 1.959964;
  const double spread = kZ * kZ / static_cast<double>(samples);
  const double centre = (fraction + spread / 2) / (1 + spread);
  const double half = std::sqrt(spread * fraction * (1 - fraction) + spread * spread / 4) / (1 + spread);
  return {std::max(centre - half, 0.0), std::min(centre + half, 1.0)};
}

}  // namespace pimcc
