// Enumerates lowerings, one decision inside another. For a 3x3 convolution of 64 to 64 channels on 56x56 pixels, with
// crossbars of 128 x 32 weights, one path through the loops is:
//
//   cut     (forms.cpp)  im2col in blocks of 32 filters: 2 blocks, each with 5 tiles for its 576 rows
//   splits               2: a block's tiles go to two parts, of 2 and 3 tiles, so a lane has 4 parts
//   copies               2 of each tile, so that a part keeps up to 6 mvmuls in flight
//   lanes                1 x 4: four sets of those parts, each working down a strip of 14 columns
//   box                  2 x 14: the outputs of one task
//
// Each such lowering is estimated, and a Shortlist keeps the few that are worth offering.
#include "scheduler/map/candidates.h"

#include <cmath>
#include <limits>
#include <map>

#include "scheduler/cost/guesses.h"
#include "scheduler/map/forms.h"
#include "scheduler/map/ladder.h"
#include "scheduler/map/layouts.h"

namespace pimcc {
namespace {

/// A candidate, and the cut that it comes from.
struct Offer {
  Candidate candidate;
  size_t cut = 0;
  double score = 0;
};

class Shortlist {
 public:
  /// Keeps the best of those with about the same crossbars and span.
  void offer(const Offer& offer) {
    const Candidate& candidate = offer.candidate;
    // The smallest gets a bucket of its own, since it decides whether the model fits.
    fewest_crossbars_ = std::min(fewest_crossbars_, candidate.crossbars);
    const bool smallest = candidate.crossbars == fewest_crossbars_;
    const int64_t size = smallest ? -candidate.crossbars : bucket(real(candidate.crossbars));
    const auto [entry, is_new] = best_.try_emplace({size, bucket(candidate.span_ns)}, offer);
    if (!is_new && offer.score < entry->second.score) entry->second = offer;
  }

  void merge(const Shortlist& other) {
    for (const auto& entry : other.best_) offer(entry.second);
  }

  /// Those that no other with as few crossbars beats by the factor `margin`.
  std::vector<Offer> unbeaten(double margin) const {
    std::vector<Offer> all;
    for (const auto& entry : best_) all.push_back(entry.second);
    std::vector<Offer> kept;
    for (const Offer& one : all) {
      const auto beats_it = [&](const Offer& rival) {
        return rival.candidate.crossbars <= one.candidate.crossbars &&
               margin * rival.candidate.span_ns <= one.candidate.span_ns && margin * rival.score < one.score;
      };
      if (std::ranges::none_of(all, beats_it)) kept.push_back(one);
    }
    return kept;
  }

 private:
  static int64_t bucket(double value) {
    return static_cast<int64_t>(guess::kBucketsPerDoubling * std::log2(value + 1));
  }

  int64_t fewest_crossbars_ = std::numeric_limits<int64_t>::max();
  std::map<std::pair<int64_t, int64_t>, Offer> best_;
};

bool scatters(const TileForm& form) { return form.scatter[0] || form.scatter[1]; }

/// The size of the largest piece, when `total` is cut evenly into pieces of at most `most`.
int64_t even_piece(int64_t total, int64_t most) { return ceil_div(total, ceil_div(total, most)); }

/// Lane counts up to `most` that waste little when `steps` are dealt to them.
std::vector<int64_t> even_counts(int64_t steps, int64_t most) {
  std::vector<int64_t> counts;
  for (const int64_t lanes : ladder(std::min(steps, most))) {
    const int64_t count = even_piece(steps, lanes);
    if (counts.empty() || counts.back() != count) counts.push_back(count);
  }
  return counts;
}

class Enumerator {
 public:
  Enumerator(const WeightLayer& layer, const Chip& chip, const CompileOptions& options, const CandidateLimits& limits)
      : layer_(layer),
        shape_(layer.shape),
        chip_(chip),
        options_(options),
        limits_(limits),
        estimator_(layer, chip, limits.recipe.estimate),
        budget_(buffer_budget(chip, limits.recipe)),
        replicates_(options.uses(Optimization::Replication) || limits.replicas > 0),
        work_weight_(limits.recipe.estimate.work_weight / real(chip.cores)),
        delay_weight_(limits.recipe.staged ? guess::kStreamDelayWeight : limits.recipe.estimate.delay_weight) {}

  int64_t estimates() const { return estimates_; }

  /// Returns the cuts that it tried.
  std::vector<WeightCut> try_all() {
    if (layer_.setup.unit == LayerUnit::Digital) return {};
    std::vector<WeightCut> cuts = promising_cuts(layer_, chip_, options_, limits_);
    for (cut_ = 0; cut_ < cuts.size(); ++cut_) vary_splits(cuts[cut_].lowering, cuts[cut_].step);
    return cuts;
  }

  void try_only(const Layouts& layouts) {
    for (const auto& [lowering, cut] : layouts.list) {
      const StepCost& step = layouts.cuts[cut].step;
      if (scatters(lowering.form) && !options_.uses(Optimization::Kn2row)) continue;
      if (is_affordable(lowering, step)) vary_boxes(lowering, step);
    }
  }

  std::vector<Candidate> candidates() const {
    Shortlist all;
    const bool vector_allowed = limits_.replicas == 0 && (limits_.lowering.empty() || limits_.lowering == "vector");
    const LayerUnit unit = layer_.setup.unit;
    if (vector_allowed && (unit == LayerUnit::Digital || (unit == LayerUnit::Any && shape_.depthwise())))
      all.offer(scored(estimator_.on_vector()));
    for (const Shortlist& shortlist : shortlists_) all.merge(shortlist);
    std::vector<Candidate> candidates;
    for (const Offer& offer : all.unbeaten(1)) candidates.push_back(offer.candidate);
    return candidates;
  }

  std::vector<Layouts::Layout> promising_layouts() const {
    std::vector<Layouts::Layout> layouts;
    for (const Shortlist& shortlist : shortlists_) {
      for (const Offer& offer : shortlist.unbeaten(guess::kLayoutMargin)) {
        Layouts::Layout layout{offer.candidate.lowering, offer.cut};
        layout.lowering.box = {1, 1};
        layout.lowering.pacing = {};
        if (std::ranges::find(layouts, layout) == layouts.end()) layouts.push_back(layout);
      }
    }
    return layouts;
  }

 private:
  Offer scored(const Candidate& candidate) const {
    return {candidate, cut_, delay_weight_ * candidate.delay_ns + work_weight_ * candidate.work_ns};
  }

  void offer(const Lowering& lowering, const StepCost& step, bool is_tallest) {
    ++estimates_;
    const size_t sort = (scatters(lowering.form) ? 2 : 0) + (is_tallest ? 1 : 0);
    shortlists_[sort].offer(scored(estimator_.on_crossbars(lowering, step)));
  }

  /// Of the patch, over one image.
  Extent steps(const TileForm& form) const {
    return {ceil_div(shape_.out[0], form.pack[0]), ceil_div(shape_.out[1], form.pack[1])};
  }

  void vary_splits(Lowering lowering, const StepCost& step) {
    int64_t tried = 0;
    for (const int64_t splits : ladder(step.tiles())) {
      if (step.largest_split(splits) > limits_.part_crossbars) continue;
      lowering.splits = splits;
      vary_copies(lowering, step);
      if (++tried == guess::kSplitsTried) break;
    }
  }

  /// Without a loop, copies pay only while a part has fewer tiles than mvmuls can be in flight.
  void vary_copies(Lowering lowering, const StepCost& step) {
    int64_t most = 1;
    if (replicates_ && options_.uses(Optimization::Overlap)) {
      const int64_t part_tiles = ceil_div(step.tiles(), lowering.splits);
      const int64_t sum_bytes = lowering.form.pack[1] * lowering.block_filters * layer_.bits.sum_bytes();
      const int64_t useful = layer_.loops_under(lowering, chip_)
                                 ? std::min(chip_.accumulator.bytes / sum_bytes, shape_.pixels())
                                 : std::min(chip_.rob_size, guess::kMostMvmulsInFlight) / part_tiles;
      most = std::clamp<int64_t>(useful, 1, limits_.part_crossbars / step.largest_split(lowering.splits));
    }
    for (const int64_t copies : ladder(most)) {
      lowering.copies = copies;
      for (const Extent lanes : limits_.replicas > 0 ? demanded_lanes(lowering) : affordable_lanes(lowering, step)) {
        lowering.lanes = lanes;
        vary_boxes(lowering, step);
      }
    }
  }

  /// The grids that give exactly the replicas that the user asked for.
  std::vector<Extent> demanded_lanes(const Lowering& lowering) const {
    if (limits_.replicas % lowering.copies != 0) return {};
    const int64_t lanes = limits_.replicas / lowering.copies;
    const auto [rows, columns] = steps(lowering.form);
    std::vector<Extent> grids;
    for (int64_t across = 1; across <= std::min(lanes, columns); ++across) {
      if (lanes % across == 0 && lanes / across <= shape_.batch * rows) grids.push_back({lanes / across, across});
    }
    return grids;
  }

  /// So that each part can have a core.
  int64_t most_lanes(const Lowering& lowering) const {
    const int64_t lane_parts = ceil_div(shape_.filters, lowering.block_filters) * lowering.splits;
    return replicates_ ? std::max<int64_t>(1, chip_.cores_per_chip() / lane_parts) : 1;
  }

  bool is_affordable(const Lowering& lowering, const StepCost& step) const {
    const int64_t lanes = lowering.lane_count();
    const bool has_crossbars = lowering.replicas() * step.layer_crossbars <= chip_.cores * chip_.crossbar.count;
    return lanes == 1 || (lanes <= most_lanes(lowering) && has_crossbars);
  }

  std::vector<Extent> affordable_lanes(Lowering lowering, const StepCost& step) const {
    const int64_t most = most_lanes(lowering);
    const auto [rows, columns] = steps(lowering.form);
    std::vector<Extent> grids;
    for (const int64_t across : even_counts(columns, most)) {
      for (const int64_t down : even_counts(shape_.batch * rows, most / across)) {
        lowering.lanes = {down, across};
        if (is_affordable(lowering, step)) grids.push_back(lowering.lanes);
      }
    }
    return grids;
  }

  /// The most steps along a box, up to `most`, whose inputs a loop has room for.
  int64_t columns_of_sheet(Lowering lowering, const StepCost& step, int64_t most) const {
    const int64_t room =
        std::min(guess::kBuffersPerSheet * budget_, chip_.local_memory.bytes / guess::kSheetsPerMemory);
    for (; most > 0; most = most * 3 / 4) {
      lowering.box[1] = most * lowering.form.pack[1];
      if (estimator_.sheet_bytes(lowering, step) <= room) break;
    }
    return most;
  }

  /// Boxes of 1, 2, 4, ... steps in height, each as wide as its lane's strip and the buffer budget allow.
  void vary_boxes(Lowering lowering, const StepCost& step) {
    const TileForm& form = lowering.form;
    const auto [rows, columns] = steps(form);
    const int64_t lane_rows = std::min(rows, ceil_div(shape_.batch * rows, lowering.lanes[0]));
    const int64_t lane_columns = ceil_div(columns, lowering.lanes[1]);
    const int64_t carried = lowering.carries() ? carried_rows(shape_, form) : 0;
    const int64_t pixel_bytes = lowering.block_filters * layer_.bits.box_bytes();
    for (int64_t box_rows = 1; box_rows < 2 * lane_rows; box_rows *= 2) {
      lowering.box[0] = std::min(even_piece(lane_rows, box_rows) * form.pack[0], shape_.out[0]);
      int64_t fitting_columns = budget_ / ((lowering.box[0] + carried) * pixel_bytes * form.pack[1]);
      if (layer_.loops_under(lowering, chip_))
        fitting_columns = columns_of_sheet(lowering, step, std::min(fitting_columns, lane_columns + 1));
      // A single pixel is offered even if it is over the budget: there is nothing smaller.
      const bool single_pixel = box_rows == 1 && carried == 0 && form.packed_pixels() == 1;
      if (fitting_columns == 0 && !single_pixel) return;
      const int64_t box_columns = even_piece(lane_columns, std::max<int64_t>(fitting_columns, 1));
      lowering.box[1] = std::min(box_columns * form.pack[1], shape_.out[1]);
      const bool tallest = box_rows >= lane_rows || fitting_columns < 2;
      const bool wastes_copies = limits_.replicas == 0 && layer_.loops_under(lowering, chip_) &&
                                 lowering.copies > lowering.box[0] * box_columns;
      if (wastes_copies) continue;
      if (tallest || options_.uses(Optimization::Pipelining)) offer(lowering, step, tallest);
    }
  }

  const WeightLayer& layer_;
  const ConvShape& shape_;
  const Chip& chip_;
  const CompileOptions& options_;
  const CandidateLimits& limits_;
  LayerEstimator estimator_;
  int64_t budget_;
  bool replicates_;
  double work_weight_;
  double delay_weight_;
  size_t cut_ = 0;  // that is being varied
  int64_t estimates_ = 0;
  // A recipe may avoid scattering, or all boxes but the tallest, so each of the four sorts keeps its own best.
  std::array<Shortlist, 4> shortlists_;
};

}  // namespace

int64_t buffer_budget(const Chip& chip, const Recipe& recipe) {
  return std::clamp(chip.local_memory.bytes / guess::kBuffersPerMemory, kSmallestBuffer, recipe.buffer_bytes);
}

std::vector<Candidate> layer_candidates(const WeightLayer& layer, const Chip& chip, const CompileOptions& options,
                                        const CandidateLimits& limits, int64_t* estimates) {
  Enumerator enumerator(layer, chip, options, limits);
  enumerator.try_all();
  if (estimates != nullptr) *estimates += enumerator.estimates();
  return enumerator.candidates();
}

std::vector<Candidate> candidates_among(Layouts& layouts, const WeightLayer& layer, const Chip& chip,
                                        const CompileOptions& options, const CandidateLimits& limits,
                                        int64_t& estimates) {
  Enumerator enumerator(layer, chip, options, limits);
  if (layouts.list.empty()) {
    layouts.cuts = enumerator.try_all();
    layouts.list = enumerator.promising_layouts();
  } else {
    enumerator.try_only(layouts);
  }
  estimates += enumerator.estimates();
  return enumerator.candidates();
}

int64_t fewest_crossbars(const WeightLayer& layer, const Chip& chip) {
  CompileOptions options;
  options.disable(Optimization::Replication);
  int64_t fewest = std::numeric_limits<int64_t>::max();
  for (const Candidate& candidate : layer_candidates(layer, chip, options, {})) {
    fewest = std::min(fewest, candidate.crossbars);
  }
  return fewest;
}

}  // namespace pimcc
