#include "sim/device/labels.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/wording.h"
#include "ir/graph/shapes.h"

namespace pimcc::device {
namespace {

/// What segmentation data sets give a pixel that does not count.
constexpr int64_t kVoidPixel = 255;

Shape shape_of_sample(Shape scores, int64_t batch) {
  if (batch > 1 && !scores.empty() && scores.front() % batch == 0) scores.front() /= batch;
  std::erase(scores, 1);
  return scores;
}

/// Tokens have their classes last, and images first; labels may show that it is the other way round.
std::vector<ScoreLayout> layouts_for(const Shape& scores, const DataSet& data) {
  const int64_t rank = std::ssize(scores);
  std::vector<ScoreLayout> layouts;
  for (const int64_t axis : {rank > 2 ? 0 : rank - 1, rank > 2 ? rank - 1 : 0}) {
    Shape places = scores;
    places.erase(places.begin() + axis);
    if (data.labels.empty() || data.label_shape == places || data.label_shape == scores)
      layouts.push_back({extent_of(scores, 0, axis), scores[axis], extent_of(scores, axis + 1, rank)});
  }
  return layouts;
}

/// Stops at the first place that is not one-hot.
std::vector<int64_t> hot_classes(const ScoreLayout& layout, const std::vector<int64_t>& labels) {
  std::vector<int64_t> classes;
  for (int64_t place = 0; place < std::ssize(labels) / layout.classes; ++place) {
    int64_t sum = 0;
    int64_t hot = kIgnored;
    for (int64_t label = 0; label < layout.classes; ++label) {
      sum += std::abs(labels[layout.index(place, label)]);
      if (labels[layout.index(place, label)] == 1) hot = label;
    }
    if (sum != 1 || hot == kIgnored) break;
    classes.push_back(hot);
  }
  return classes;
}

std::vector<int64_t> checked_classes(const ScoreLayout& layout, const DataSet& data) {
  std::vector<int64_t> classes = data.labels;
  const int64_t last = layout.has_one_score() ? 1 : layout.classes - 1;
  for (size_t index = 0; index < classes.size(); ++index) {
    int64_t& label = classes[index];
    if (label >= 0 && label <= last) continue;
    if (layout.places() == 1 || (label >= 0 && label != kVoidPixel)) {
      fail("{}: label {} is {}, but the model's classes are 0 to {}", data.labels_name, index / layout.places(), label,
           last);
    }
    label = kIgnored;
  }
  if (!classes.empty() && std::ranges::max(classes) == kIgnored) fail("{}: every label is ignored", data.labels_name);
  return classes;
}

/// Images of one channel: N x 1 x H x W.
bool is_mask(const Shape& scores) { return scores.size() == 4 && scores[1] == 1 && scores[2] > 1 && scores[3] > 1; }

Labelling label_each_score(const Shape& sample, const DataSet& data) {
  if (!data.labels.empty() && data.label_shape != sample) {
    fail("{}: a sample has {} labels, but {} scores, each held to a threshold; give a 0 or a 1 for each",
         data.labels_name, data.label_shape.empty() ? "1" : format_shape(data.label_shape),
         sample.empty() ? "1" : format_shape(sample));
  }
  const ScoreLayout layout{.outer = element_count(sample)};
  return {layout, checked_classes(layout, data)};
}

}  // namespace

Labelling read_labels(const Shape& scores, int64_t batch, const DataSet& data, bool has_threshold) {
  const Shape sample = shape_of_sample(scores, batch);
  if (element_count(scores) == 0 || element_count(sample) * batch != element_count(scores))
    fail("accuracy needs scores for each of the {} samples of a run, but the first output is {}", batch,
         format_shape(scores));
  if (has_threshold || data.targets || sample.empty()) return label_each_score(sample, data);
  if (is_mask(scores) && data.labels.empty()) return label_each_score(sample, data);
  const std::vector<ScoreLayout> layouts = layouts_for(sample, data);
  if (layouts.empty()) {
    fail(
        "{}: a sample has {} labels, but its scores are {}; give one for each sample, token or pixel that is scored, "
        "or one-hot rows",
        data.labels_name, data.label_shape.empty() ? "1" : format_shape(data.label_shape), format_shape(sample));
  }
  if (data.label_shape != sample) return {layouts.front(), checked_classes(layouts.front(), data)};
  for (const ScoreLayout& layout : layouts) {
    Labelling labelling{layout, hot_classes(layout, data.labels)};
    if (std::ssize(labelling.classes) == data.size() * layout.places()) return labelling;
  }
  if (is_mask(scores) || (scores.size() > 2 && scores.back() == 1)) return label_each_score(sample, data);
  fail(
      "{}: labels of the scores' shape must be one-hot, and label {} is not; if each score is a decision of its own, "
      "give {}",
      data.labels_name, std::ssize(hot_classes(layouts.front(), data.labels)) / layouts.front().places(),
      option_ref("threshold", "X"));
}

}  // namespace pimcc::device
