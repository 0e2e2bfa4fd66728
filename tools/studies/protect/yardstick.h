// What protection measures a program against: samples with labels or targets, or a text.
#pragma once

#include <memory>

#include "sim/device/accuracy.h"
#include "tools/driver/generation.h"

namespace pimcc::api {

enum class Figure : uint8_t { Accuracy, Error, Perplexity };

struct Marks {
  Figure figure = Figure::Accuracy;
  double ideal = 0;
  double device = 0;
  double loss = 0;         // as a fraction
  double loss_margin = 0;  // its standard error
  std::vector<LayerNoise> layers;
  std::optional<double> threshold;  // at which single scores were judged
};

class Yardstick {
 public:
  virtual ~Yardstick() = default;

  /// In samples or tokens.
  virtual int64_t size() const = 0;
  virtual Marks measure(const Program& program, const AccuracyOptions& scoring) const = 0;
  /// A smooth stand-in for the loss, from a few samples. Its layers' parts roughly add up.
  virtual double screen(const Program& program, const AccuracyOptions& scoring) const = 0;
};

/// A search sees only the first, and the second judges its result.
using Yardsticks = std::array<std::unique_ptr<Yardstick>, 2>;

Yardsticks split_samples(const DataSet& data);
/// Each part's own first tokens calibrate it, unless there are others `for_calibration`.
Yardsticks split_text(const TokenIds& text, const TokenIds& for_calibration);

}  // namespace pimcc::api
