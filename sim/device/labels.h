// Where the classes lie among a model's scores, and which class is right at each place.
#pragma once

#include "sim/device/accuracy.h"

namespace pimcc::device {

constexpr int64_t kIgnored = -1;

/// One sample's scores are [outer, classes, inner]. A place is a token, a pixel, or the whole sample. A place with
/// a single score is held to a threshold, and so has the classes 0 and 1.
struct ScoreLayout {
  int64_t outer = 1;
  int64_t classes = 1;
  int64_t inner = 1;

  int64_t places() const { return outer * inner; }
  bool has_one_score() const { return classes == 1; }
  int64_t size() const { return places() * classes; }
  /// Among the scores of consecutive samples. Places count on through them too.
  int64_t index(int64_t place, int64_t label) const {
    return (place / inner * classes + label) * inner + place % inner;
  }
};

struct Labelling {
  ScoreLayout layout;
  std::vector<int64_t> classes;  // by sample, then place; or kIgnored. Empty without labels
};

/// `scores` is the shape of the first output, for `batch` samples. Refuses labels that do not suit it.
/// With `has_threshold`, every score is a place of its own.
Labelling read_labels(const Shape& scores, int64_t batch, const DataSet& data, bool has_threshold);

}  // namespace pimcc::device
