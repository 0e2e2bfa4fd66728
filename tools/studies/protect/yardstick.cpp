#include "tools/studies/protect/yardstick.h"

#include "ir/base/error.h"
#include "ir/graph/shapes.h"
#include "tools/studies/accuracy/perplexity.h"

namespace pimcc::api {
namespace {

constexpr int64_t kScreeningSamples = 48;
/// One sample in so many is held out.
constexpr int64_t kHeldOutEvery = 3;

void require_enough(int64_t count, const char* what) {
  constexpr int64_t kFewest = 2 * kHeldOutEvery;
  if (count < kFewest)
    fail("{} {} are too few to search and to judge; give at least {}, and better hundreds", count, what, kFewest);
}

class Samples : public Yardstick {
 public:
  explicit Samples(DataSet data)
      : data_(std::move(data)), few_(data_.subset(integer_range(0, std::min(kScreeningSamples, data_.size())))) {}

  int64_t size() const override { return data_.size(); }

  Marks measure(const Program& program, const AccuracyOptions& scoring) const override {
    const pimcc::AccuracyResult scores = measure_accuracy(program, *program.chip, data_, scoring);
    if (scores.target_spread == 0.0)
      fail("{}: the targets are all the same, so no loss can be a share of their spread; give more samples",
           data_.targets_name);
    const auto figure = data_.targets ? &Score::error : &Score::top1;
    return {.figure = data_.targets ? Figure::Error : Figure::Accuracy,
            .ideal = scores.ideal.*figure,
            .device = scores.device.*figure,
            .loss = scores.loss(),
            .loss_margin = scores.loss_margin(),
            .layers = scores.layers,
            .threshold = scores.threshold};
  }

  double screen(const Program& program, const AccuracyOptions& scoring) const override {
    AccuracyOptions own = scoring;
    own.calibration_samples = std::min(own.calibration_samples, few_.size());
    return measure_accuracy(program, *program.chip, few_, own).device.score_error;
  }

 private:
  DataSet data_;
  DataSet few_;
};

class Text : public Yardstick {
 public:
  Text(TokenIds text, TokenIds for_calibration)
      : text_(std::move(text)), for_calibration_(std::move(for_calibration)) {}

  int64_t size() const override { return std::ssize(text_); }

  Marks measure(const Program& program, const AccuracyOptions& scoring) const override {
    Perplexities found = measure_perplexity(program, *program.chip, text_, calibrated(program, scoring), true);
    if (!scoring.device) found.device = found.ideal;
    return {Figure::Perplexity, found.ideal, found.device, found.loss(), found.loss_margin, found.layers};
  }

  double screen(const Program& program, const AccuracyOptions& scoring) const override {
    const TokenIds few(text_.begin(), text_.begin() + std::min(kScreeningSamples, size()));
    return measure_perplexity(program, *program.chip, few, calibrated(program, scoring)).score_error;
  }

 private:
  AccuracyOptions calibrated(const Program& program, AccuracyOptions scoring) const {
    if (!for_calibration_.empty())
      scoring.calibration = Conversation(program, *program.chip).calibrate(std::array{for_calibration_});
    return scoring;
  }

  TokenIds text_;
  TokenIds for_calibration_;
};

}  // namespace

/// In turns, so that data which is sorted by class is split evenly.
Yardsticks split_samples(const DataSet& data) {
  require_enough(data.size(), "samples");
  std::array<std::vector<int64_t>, 2> parts;
  for (int64_t sample = 0; sample < data.size(); ++sample)
    parts[sample % kHeldOutEvery == kHeldOutEvery - 1 ? 1 : 0].push_back(sample);
  return {std::make_unique<Samples>(data.subset(parts[0])), std::make_unique<Samples>(data.subset(parts[1]))};
}

Yardsticks split_text(const TokenIds& text, const TokenIds& for_calibration) {
  require_enough(std::ssize(text), "tokens");
  const auto cut = text.end() - std::ssize(text) / kHeldOutEvery;
  return {std::make_unique<Text>(TokenIds(text.begin(), cut), for_calibration),
          std::make_unique<Text>(TokenIds(cut, text.end()), for_calibration)};
}

}  // namespace pimcc::api
