#include "sim/accuracy.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>

#include "ir/support/arithmetic.h"
#include "ir/support/parallel.h"
#include "sim/values/ideal_arrays.h"

namespace pimcc {
namespace {

constexpr int64_t kRunsInLockstep = 6;
constexpr int64_t kBatchesForLayerNoise = 5;

struct Power {
  double signal = 0;
  double error = 0;
};

/// Passes mvmuls on to the device, and compares each with the exact product. For one thread.
class ErrorMeter : public ArrayModel {
 public:
  ErrorMeter(const Program& program, ArrayModel& device, ArrayModel& ideal)
      : program_(program), device_(device), ideal_(ideal) {}

  void multiply(const MvmulBatch& batch) override {
    const ArrayGroup& group = program_.cores[batch.core].groups[batch.group];
    std::vector<float> exact(batch.inputs.size() * group.cols);
    MvmulBatch reference = batch;
    reference.outputs = exact.data();
    ideal_.multiply(reference);
    device_.multiply(batch);
    Power& power = by_layer[group.layer];
    for (size_t i = 0; i < exact.size(); ++i) {
      power.signal += std::pow(static_cast<double>(exact[i]), 2);
      power.error += std::pow(static_cast<double>(batch.outputs[i]) - exact[i], 2);
    }
  }

  std::map<int32_t, Power> by_layer;

 private:
  const Program& program_;
  ArrayModel& device_;
  ArrayModel& ideal_;
};

struct Verdict {
  int64_t best = 0;
  int64_t label_rank = 0;  // how many classes beat the label
};

class Classifier {
 public:
  Classifier(const Program& program, const Chip& chip, const DataSet& data, const AccuracyOptions& options)
      : program_(program),
        chip_(chip),
        data_(data),
        options_(options),
        batch_(images_per_run(program, data)),
        runs_(ceil_div(data.size(), batch_)),
        engine_(program, chip),
        labels_(data.labels) {
    classes_ = program.outputs.empty() ? 0 : element_count(program.outputs.front().shape) / batch_;
    if (classes_ < 2)
      fail("accuracy needs a classifier, whose first output has a score for each of two or more classes");
    const auto highest = std::max_element(labels_.begin(), labels_.end());
    if (highest != labels_.end() && *highest >= classes_) {
      fail("{}: label {} is {}, but the model's classes are 0 to {}", data.labels_name, highest - labels_.begin(),
           *highest, classes_ - 1);
    }
  }

  AccuracyResult run() {
    AccuracyResult result{.samples = data_.size(), .labelled = !labels_.empty()};
    const std::vector<Verdict> ideal = classify(nullptr, nullptr);
    result.ideal = score(ideal, ideal);
    if (!options_.device) return result;
    for (size_t sample = 0; sample < ideal.size() && !result.labelled; ++sample) labels_.push_back(ideal[sample].best);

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
    result.device = {mean(&Score::top1), mean(&Score::top5), mean(&Score::agreement)};
    const auto count = static_cast<double>(options_.seeds);
    const double variance = mean([&](const Score& seed) { return std::pow(seed.top1 - result.device.top1, 2); });
    result.top1_spread = count > 1 ? std::sqrt(variance * count / (count - 1)) : 0;
    return result;
  }

 private:
  Verdict judge(const Tensor& scores, int64_t first, int64_t sample) const {
    // As with argmax, the lower class wins a tie. A NaN loses to everything.
    const auto value = [&](int64_t i) { return std::isnan(scores.at(first + i)) ? -HUGE_VAL : scores.at(first + i); };
    const auto beats = [&](int64_t a, int64_t b) { return value(a) > value(b) || (value(a) == value(b) && a < b); };
    Verdict verdict;
    for (int64_t i = 0; i < classes_; ++i) {
      if (beats(i, verdict.best)) verdict.best = i;
      if (!labels_.empty() && beats(i, labels_[sample])) ++verdict.label_rank;
    }
    return verdict;
  }

  std::vector<Verdict> classify(ArrayModel* arrays, std::vector<LayerNoise>* layers) {
    std::vector<Verdict> verdicts(data_.size());
    values::IdealArrays ideal(program_);
    std::vector<ErrorMeter> meters;
    while (layers != nullptr && std::ssize(meters) < kBatchesForLayerNoise)
      meters.emplace_back(program_, *arrays, ideal);
    parallel_for(ceil_div(runs_, kRunsInLockstep), [&](int64_t step) {
      const int64_t first = step * kRunsInLockstep;
      const int64_t stop = std::min(first + kRunsInLockstep, runs_);
      std::vector<std::vector<Tensor>> inputs;
      for (int64_t run = first; run < stop; ++run) inputs.push_back(inputs_of_run(program_, data_, run));
      const std::vector<ValueResult> results = engine_.run_batch(
          inputs, {.arrays = step < std::ssize(meters) ? &meters[step] : arrays, .one_thread = true, .sample = first});
      for (int64_t sample = first * batch_; sample < std::min(stop * batch_, data_.size()); ++sample) {
        verdicts[sample] = judge(results[sample / batch_ - first].outputs.front(), sample % batch_ * classes_, sample);
      }
      report_progress(stop - first, arrays != nullptr);
    });
    std::map<int32_t, Power> total;
    for (const ErrorMeter& meter : meters) {
      for (const auto& [layer, power] : meter.by_layer)
        total[layer] = {total[layer].signal + power.signal, total[layer].error + power.error};
    }
    for (const auto& [layer, power] : total) {
      layers->push_back({layer, power.error > 0 ? 10 * std::log10(power.signal / power.error) : HUGE_VAL});
    }
    return verdicts;
  }

  void report_progress(int64_t runs, bool on_device) {
    constexpr int64_t kDeviceEffort = 8;  // against an ideal run
    const int64_t effort = runs_ * (1 + (options_.device ? kDeviceEffort * options_.seeds : 0));
    const int64_t done = effort_done_ += runs * (on_device ? kDeviceEffort : 1);
    if (options_.progress) options_.progress(static_cast<double>(done) / static_cast<double>(effort));
  }

  static Score score(const std::vector<Verdict>& verdicts, const std::vector<Verdict>& ideal) {
    Score sums{0, 0, 0};
    for (size_t sample = 0; sample < verdicts.size(); ++sample) {
      sums.top1 += verdicts[sample].label_rank < 1 ? 1 : 0;
      sums.top5 += verdicts[sample].label_rank < 5 ? 1 : 0;
      sums.agreement += verdicts[sample].best == ideal[sample].best ? 1 : 0;
    }
    const auto count = static_cast<double>(verdicts.size());
    return {sums.top1 / count, sums.top5 / count, sums.agreement / count};
  }

  const Program& program_;
  const Chip& chip_;
  const DataSet& data_;
  const AccuracyOptions& options_;
  const int64_t batch_;
  const int64_t runs_;
  const ValueEngine engine_;
  std::vector<int64_t> labels_;
  int64_t classes_ = 0;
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
