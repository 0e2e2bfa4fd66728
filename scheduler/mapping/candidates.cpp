#include "scheduler/mapping/candidates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "ir/support/arithmetic.h"
#include "scheduler/cost_model.h"

namespace pimcc {
namespace {

// Fitted on the benchmark's models. Latencies move by about a tenth when any of them is halved or doubled.
constexpr double kFarShare = 0.15;       // how far a typical message goes: 0 is next door, 1 a random core
constexpr double kSerialWait = 0.4;      // array times that a rendezvous waits for its peer, at rob_size 1
constexpr double kOverlappedWait = 0.1;  // and above
constexpr double kMisalignment = 0.75;   // extra boxes along an axis that a box's input straddles

double real(int64_t value) { return static_cast<double>(value); }

/// 1, 2, 3, 4, 6, 8, 12, ... up to `most`, and `most` itself.
std::vector<int64_t> ladder(int64_t most) {
  std::vector<int64_t> steps;
  for (int64_t step = 1; step < most; step += std::max<int64_t>(1, std::bit_floor<uint64_t>(step) / 2)) {
    steps.push_back(step);
  }
  steps.push_back(most);
  return steps;
}

/// Rounds down to a size whose blocks hold whole groups, or equal parts of one.
int64_t legal_block(const ConvShape& shape, int64_t filters) {
  filters = std::clamp<int64_t>(filters, 1, shape.filters);
  if (shape.window.groups == 1) return filters;
  if (filters >= shape.group_filters()) return filters - filters % shape.group_filters();
  while (shape.group_filters() % filters != 0) --filters;
  return filters;
}

/// One block's tiles, summed: the work of one step of the patch.
struct StepCost {
  std::vector<int64_t> tile_crossbars;
  int64_t layer_crossbars = 0;  // of all blocks
  int64_t channels = 0;
  double access_ns = 0;
  double other_ops = 0;
  double copy_ns = 0;
  double add_ns = 0;
  int64_t products = 0;  // pixels
};

struct MvmulWork {
  int64_t groups = 1;
  double access_ns = 0;  // the mvmul's own read and write
  double other_ops = 0;  // copies and additions, for each mvmul
  double other_ns = 0;
};

Pacing pace_mvmuls(const Chip& chip, double array_ns, const MvmulWork& work) {
  const double busy = work.access_ns + work.other_ns;
  if (chip.rob_size == 1) return {1, 0, array_ns + busy};
  const double rob = real(chip.rob_size);
  const double latency = array_ns + work.access_ns;

  // One at a time: as many are in flight as the reorder buffer holds with the ops between them.
  const double in_flight = std::clamp(rob / (1 + work.other_ops), 1.0, real(work.groups));
  const double hidden = std::min(1.0, (rob - 1) / std::max(work.other_ops, 1.0)) * work.other_ns;
  const Pacing single{1, static_cast<int64_t>(std::ceil(in_flight)),
                      std::max(busy, latency / in_flight + work.other_ns - hidden)};

  // In batches: more are in flight, but few of the other ops overlap them.
  const int64_t batch = std::min(work.groups, chip.rob_size);
  const double overlapped = std::min(1.0, (rob - real(batch)) / (real(batch) * std::max(work.other_ops, 1.0)));
  const Pacing batched{batch, batch,
                       std::max(busy, array_ns / real(batch) + work.access_ns + (1 - overlapped) * work.other_ns)};
  return single.ns_per_mvmul <= batched.ns_per_mvmul ? single : batched;
}

class Enumerator {
 public:
  Enumerator(const ConvShape& shape, const Chip& chip, const CompileOptions& options, const CandidateLimits& limits)
      : shape_(shape),
        chip_(chip),
        options_(options),
        limits_(limits),
        costs_(chip),
        width_(chip.weights_per_row()),
        activation_bytes_(bytes_for_bits(chip.precision.activation)),
        sum_bytes_(bytes_for_bits(chip.precision.partial_sum)),
        budget_(buffer_budget(chip)),
        array_ns_(chip.array_ns(chip.precision.activation)),
        flit_ns_(chip.cores > 1 ? std::lerp(chip.flit_ns(0, 1), costs_.mean_flit(), kFarShare) : 0),

        message_ns_(costs_.transfer(1, flit_ns_) + array_ns_ * (chip.rob_size == 1 ? kSerialWait : kOverlappedWait)) {}

  std::vector<Candidate> run() {
    if (shape_.depthwise() && limits_.replicas == 0 && (limits_.lowering.empty() || limits_.lowering == "vector")) {
      keep(on_vector());
    }
    for (const int64_t block : block_sizes()) {
      for (const auto& [form, step] : promising_forms(block)) vary_parts({.form = form, .block_filters = block}, step);
    }
    std::vector<Candidate> all;
    for (const auto& entry : best_) all.push_back(entry.second);
    std::vector<Candidate> kept;
    std::copy_if(all.begin(), all.end(), std::back_inserter(kept), [&](const Candidate& candidate) {
      return std::none_of(all.begin(), all.end(), [&](const Candidate& other) {
        return other.crossbars <= candidate.crossbars && other.span_ns <= candidate.span_ns &&
               score(other) < score(candidate);
      });
    });
    return kept;
  }

 private:
  double score(const Candidate& candidate) const {
    const double delay = options_.objective == Objective::Latency ? candidate.delay_ns : candidate.delay_ns / 8;
    return delay + candidate.work_ns / real(chip_.cores);
  }

  /// Keeps the best of those with about the same crossbars and span.
  void keep(const Candidate& candidate) {
    const auto bucket = [](double value) { return static_cast<int64_t>(5 * std::log2(value + 1)); };
    // The smallest must survive the rounding: it decides whether the model fits.
    const bool smallest = candidate.crossbars <= fewest_;
    fewest_ = std::min(fewest_, candidate.crossbars);
    const auto key =
        std::pair(smallest ? -candidate.crossbars : bucket(real(candidate.crossbars)), bucket(candidate.span_ns));
    const auto [entry, is_new] = best_.try_emplace(key, candidate);
    if (!is_new && score(candidate) < score(entry->second)) entry->second = candidate;
  }

  Candidate on_vector() const {
    const int64_t elements = shape_.pixels() * shape_.filters;
    const double taps = real(shape_.window.kernel[0] * shape_.window.kernel[1]);
    const double work = real(limits_.uses) * ((2 * taps + 4) * costs_.vector(elements, activation_bytes_, 2) +
                                              3 * costs_.transfer(elements * activation_bytes_, flit_ns_));
    const double span = work / real(std::min(chip_.cores, shape_.pixels()));
    return {.lowering = {.on_vector = true}, .span_ns = span, .delay_ns = span / 2, .work_ns = work};
  }

  std::set<int64_t> block_sizes() const {
    std::set<int64_t> sizes;
    const int64_t largest = std::max<int64_t>(1, budget_ / sum_bytes_);
    const auto add = [&](int64_t filters) { sizes.insert(legal_block(shape_, std::min(filters, largest))); };
    for (const int64_t blocks :
         ladder(std::min<int64_t>(64, ceil_div(shape_.filters, std::min<int64_t>(width_, 16))))) {
      const int64_t filters = ceil_div(shape_.filters, blocks);
      add(filters > width_ ? round_up(filters, width_) : filters);
    }
    add(width_);
    add(width_ * limits_.part_crossbars);
    // Of a grouped layer: as many groups as fill the rows.
    if (shape_.window.groups > 1) add(tile_height(chip_) / shape_.group_channels() * shape_.group_filters());
    return sizes;
  }

  std::vector<TileForm> allowed_forms(int64_t channels) const {
    const std::string& wanted = limits_.lowering;
    const size_t colon = wanted.find(':');
    const auto packs = [&](int axis) {
      // Packing pays only while channels leave rows free, or filters leave columns free.
      const int64_t useful = 2 * tile_height(chip_) / (channels * shape_.window.strides[axis]);
      const int64_t most = std::min({shape_.out[axis], std::max<int64_t>(useful, 2), int64_t{axis == 0 ? 4 : 32}});
      return ladder(options_.uses(Optimization::Packing) ? most : 1);
    };
    std::vector<Extent> all_packs;
    if (Extent pack{}; colon != std::string::npos && sscanf(&wanted[colon], ":%4ldx%4ld", &pack[0], &pack[1]) == 2) {
      if (pack[0] > 0 && pack[1] > 0 && pack[0] * pack[1] <= 4096) all_packs.push_back(pack);
    } else {
      for (const int64_t y : packs(0)) {
        for (const int64_t x : packs(1)) all_packs.push_back({y, x});
      }
    }
    std::vector<TileForm> forms;
    for (const Extent pack : all_packs) {
      for (int bits = 0; bits < 8; ++bits) {
        const TileForm form{{(bits & 1) != 0, (bits & 2) != 0}, pack, (bits & 4) != 0};
        const bool scatters = form.scatter[0] || form.scatter[1];
        const bool redundant =
            (form.scatter[0] && form.halo(shape_, 0) == 0) || (form.scatter[1] && form.halo(shape_, 1) == 0);
        if (wanted.empty() ? redundant || (scatters && !options_.uses(Optimization::Kn2row))
                           : Lowering{.form = form}.name() != wanted && form.kind() != wanted) {
          continue;
        }
        forms.push_back(form);
      }
    }
    return forms;
  }

  StepCost step_cost(const TileForm& form, int64_t block_filters) const {
    const int64_t blocks = ceil_div(shape_.filters, block_filters);
    const Block block = filter_block(shape_, block_filters, 0);
    const Block last = filter_block(shape_, block_filters, blocks - 1);
    StepCost step{.channels = block.channels};
    const std::vector<Tile> tiles = cut_tiles(shape_, form, block.channels, tile_height(chip_));
    for (const Tile& tile : tiles) {
      const int64_t crossbars = ceil_div(tile.pixels() * block.filters, width_);
      step.tile_crossbars.push_back(crossbars);
      step.layer_crossbars += (blocks - 1) * crossbars;
      step.access_ns += chip_.local_memory.read_ns(chip_.mvmul_read_bytes(chip_.precision.activation)) +
                        chip_.local_memory.write_ns(crossbars * width_ * sum_bytes_);
      const int64_t additions = shape_.out[1] == 1 ? 1 : tile.size[0];
      step.other_ops += real(additions);
      step.products += tile.pixels();
      step.add_ns += real(additions) * costs_.vector(tile.pixels() / additions * block.filters, sum_bytes_, 2);
      if (const int64_t pieces = input_pieces(tile, block); pieces > 1) {
        step.other_ops += real(pieces);
        step.copy_ns += real(pieces) * costs_.copy(tile.rows / pieces * activation_bytes_);
      }
    }
    for (const Tile& tile :
         last.channels == block.channels ? tiles : cut_tiles(shape_, form, last.channels, tile_height(chip_))) {
      step.layer_crossbars += ceil_div(tile.pixels() * last.filters, width_);
    }
    return step;
  }

  /// The contiguous stretches of the input that a tile's rows come from.
  int64_t input_pieces(const Tile& tile, const Block& block) const {
    int64_t pieces = 0;
    int64_t end = -1;
    for (const PatchRun& run : tile.runs) {
      const int64_t begin =
          (run.pixel[0] * shape_.in[1] + run.pixel[1]) * shape_.channels + block.first_channel + run.channel;
      pieces += begin != end ? 1 : 0;
      end = begin + run.count;
    }
    return pieces;
  }

  /// The most rows of partial sums that a box hands to the one below.
  int64_t carried_rows(const TileForm& form) const { return form.halo(shape_, 0) + form.pack[0] - 1; }

  /// The forms that no other beats in crossbars, mvmuls and crossbar time together, for each kind of halo.
  std::vector<std::pair<TileForm, StepCost>> promising_forms(int64_t block) const {
    struct Rated {
      TileForm form;
      StepCost step;
      std::array<double, 4> costs;
    };
    std::vector<Rated> rated;
    for (const TileForm& form : allowed_forms(filter_block(shape_, block, 0).channels)) {
      // A form whose smallest box is too large must not push out the plain one, which always works.
      const int64_t box_rows = form.pack[0] + (form.scatter[0] ? carried_rows(form) : 0);
      const int64_t box_pixels = box_rows * form.pack[1];
      if (box_pixels > 1 && box_pixels * block * std::max(sum_bytes_, activation_bytes_) > budget_) continue;
      StepCost step = step_cost(form, block);
      const int64_t widest = *std::max_element(step.tile_crossbars.begin(), step.tile_crossbars.end());
      if (widest > limits_.part_crossbars || (widest > 1 && widest * width_ * sum_bytes_ > budget_)) continue;
      const double pack = real(form.pack[0] * form.pack[1]);
      const double array_ns =
          real(std::ssize(step.tile_crossbars)) * array_ns_ / real(std::min<int64_t>(chip_.rob_size, 8));
      const std::array costs{real(step.layer_crossbars), real(step.layer_crossbars) / pack,
                             (array_ns + step.access_ns + step.copy_ns + step.add_ns) / pack, real(form.pack[0])};
      rated.push_back({form, std::move(step), costs});
    }
    std::vector<std::pair<TileForm, StepCost>> kept;
    for (const Rated& one : rated) {
      const bool beaten = std::any_of(rated.begin(), rated.end(), [&](const Rated& other) {
        return other.form.scatter[0] <= one.form.scatter[0] && other.form.scatter[1] <= one.form.scatter[1] &&
               std::equal(other.costs.begin(), other.costs.end(), one.costs.begin(), std::less_equal<>()) &&
               (other.costs != one.costs || &other < &one);
      });
      if (!beaten) kept.emplace_back(one.form, one.step);
    }
    return kept;
  }

  static int64_t largest_split(const StepCost& step, int64_t splits) {
    const int64_t tiles = std::ssize(step.tile_crossbars);
    int64_t largest = 0;
    for (int64_t split = 0, tile = 0; split < splits; ++split) {
      int64_t crossbars = 0;
      for (; tile < split_start(tiles, splits, split + 1); ++tile) crossbars += step.tile_crossbars[tile];
      largest = std::max(largest, crossbars);
    }
    return largest;
  }

  void vary_parts(Lowering lowering, const StepCost& step) {
    constexpr int64_t kSplitsTried = 4;
    const int64_t tiles = std::ssize(step.tile_crossbars);
    const bool replicate = options_.uses(Optimization::Replication) || limits_.replicas > 0;
    int64_t tried = 0;
    for (const int64_t splits : ladder(tiles)) {
      const int64_t part = largest_split(step, splits);
      if (part > limits_.part_crossbars) continue;
      lowering.splits = splits;
      const int64_t part_tiles = ceil_div(tiles, splits);
      const int64_t useful =
          options_.uses(Optimization::Overlap) ? std::min<int64_t>(chip_.rob_size, 8) / part_tiles : 1;
      for (const int64_t copies :
           ladder(replicate ? std::clamp<int64_t>(useful, 1, limits_.part_crossbars / part) : 1)) {
        lowering.copies = copies;
        vary_lanes({lowering, step.layer_crossbars * copies, ceil_div(shape_.filters, lowering.block_filters) * splits,
                    part * copies},
                   step, replicate);
      }
      if (++tried == kSplitsTried) break;
    }
  }

  void vary_lanes(const Candidate& base, const StepCost& step, bool replicate) {
    const TileForm& form = base.lowering.form;
    const Extent steps{ceil_div(shape_.out[0], form.pack[0]), ceil_div(shape_.out[1], form.pack[1])};
    const int64_t most = replicate ? std::max<int64_t>(1, chip_.cores / base.parts) : 1;
    const auto attempt = [&](Extent lanes) {
      if (lanes[0] * lanes[1] > 1 && limits_.replicas == 0 &&
          lanes[0] * lanes[1] * base.crossbars > chip_.cores * chip_.crossbar.count) {
        return;
      }
      Candidate candidate = base;
      candidate.lowering.lanes = lanes;
      candidate.crossbars *= lanes[0] * lanes[1];
      candidate.parts *= lanes[0] * lanes[1];
      vary_boxes(candidate, step, steps);
    };
    if (limits_.replicas > 0) {
      if (limits_.replicas % base.lowering.copies != 0) return;
      const int64_t lanes = limits_.replicas / base.lowering.copies;
      for (int64_t across = 1; across <= std::min(lanes, steps[1]); ++across) {
        if (lanes % across == 0 && lanes / across <= shape_.batch * steps[0]) attempt({lanes / across, across});
      }
      return;
    }
    for (const int64_t across : even_counts(steps[1], most)) {
      for (const int64_t down : even_counts(shape_.batch * steps[0], most / across)) attempt({down, across});
    }
  }

  /// Lane counts up to `most` that waste little when `steps` are dealt to them.
  static std::vector<int64_t> even_counts(int64_t steps, int64_t most) {
    std::vector<int64_t> counts;
    for (const int64_t lanes : ladder(std::min(steps, most))) {
      const int64_t count = ceil_div(steps, ceil_div(steps, lanes));
      if (counts.empty() || counts.back() != count) counts.push_back(count);
    }
    return counts;
  }

  void vary_boxes(Candidate candidate, const StepCost& step, Extent steps) {
    Lowering& lowering = candidate.lowering;
    const TileForm& form = lowering.form;
    const int64_t tallest = std::min(steps[0], ceil_div(shape_.batch * steps[0], lowering.lanes[0]));
    const int64_t carried = lowering.carries() ? carried_rows(form) : 0;
    const int64_t pixel_bytes = lowering.block_filters * std::max(sum_bytes_, activation_bytes_);
    for (int64_t rows = 1; rows < 2 * tallest; rows *= 2) {
      const int64_t box_steps = ceil_div(tallest, ceil_div(tallest, rows));
      lowering.box[0] = std::min(box_steps * form.pack[0], shape_.out[0]);
      const int64_t fitting = budget_ / ((lowering.box[0] + carried) * pixel_bytes * form.pack[1]);
      const bool plainest = rows == 1 && carried == 0 && form.pack == Extent{1, 1};
      if (fitting == 0 && !plainest) return;
      const int64_t across = ceil_div(steps[1], lowering.lanes[1]);
      const int64_t columns = ceil_div(across, ceil_div(across, std::max<int64_t>(fitting, 1)));
      lowering.box[1] = std::min(columns * form.pack[1], shape_.out[1]);
      const bool whole = rows >= tallest || fitting < 2;
      if (whole || options_.uses(Optimization::Pipelining)) keep(timed(candidate, step));
    }
  }

  Candidate timed(Candidate candidate, const StepCost& step) const {
    const Lowering& lowering = candidate.lowering;
    const TileForm& form = lowering.form;
    const Extent box = lowering.box;
    const Extent boxes{ceil_div(shape_.out[0], box[0]), ceil_div(shape_.out[1], box[1])};
    const bool carries = lowering.carries();
    std::array<double, 2> steps{};
    std::array<double, 2> inputs{};
    // The layers before and after are taken to be cut as finely as this one.
    double neighbours = real(std::min(ceil_div(shape_.filters, lowering.block_filters), chip_.cores));
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t stride = shape_.window.strides[axis];
      const bool streams = axis == 0 && carries;
      const int64_t halo = streams ? 0 : form.halo(shape_, axis);
      steps[axis] = real(std::min(ceil_div(box[axis] + halo, form.pack[axis]),
                                  ceil_div(shape_.in[axis], form.pack[axis] * stride) + form.pack[axis] - 1));
      inputs[axis] = real(
          std::min(shape_.in[axis], streams ? box[axis] * stride : (box[axis] - 1) * stride + shape_.reach(axis) + 1));
      if (boxes[axis] > 1)
        neighbours *= streams ? 1 : std::max(1.0, inputs[axis] / real(box[axis] * stride)) + kMisalignment;
    }
    const int64_t blocks = ceil_div(shape_.filters, lowering.block_filters);
    const int64_t outputs = box[0] * box[1] * lowering.block_filters;
    const int64_t channel_shares = std::min(lowering.splits, ceil_div(step.channels, tile_height(chip_)));
    const auto input_bytes =
        static_cast<int64_t>(inputs[0] * inputs[1]) * step.channels / channel_shares * activation_bytes_;

    const double messages = 1 + 2 * neighbours;
    const double receive = chip_.cores == 1 ? 0 : costs_.transfer(input_bytes, flit_ns_) + messages * message_ns_;
    // Products for outputs beyond the box are not added, and nor is each output's first.
    const double pack = real(form.pack[0] * form.pack[1]);
    const double added = std::min(1.0, real(box[0] * box[1]) / (steps[0] * steps[1] * pack)) *
                         std::max(0.3, 1 - real(lowering.splits) * pack / real(step.products));
    const double tiles = real(std::ssize(step.tile_crossbars));
    const int64_t part_tiles = ceil_div(std::ssize(step.tile_crossbars), lowering.splits);
    const double mvmuls = steps[0] * steps[1] * real(part_tiles);
    const int64_t groups = std::min(part_tiles * lowering.copies, static_cast<int64_t>(mvmuls));
    candidate.pacing = pace_mvmuls(
        chip_, array_ns_,
        {groups, step.access_ns / tiles, step.other_ops / tiles, (step.copy_ns + added * step.add_ns) / tiles});
    const double multiply = mvmuls * candidate.pacing.ns_per_mvmul + (chip_.rob_size > 1 ? array_ns_ / 2 : 0);
    const double reduce = real(lowering.splits - 1) * (costs_.transfer(outputs * sum_bytes_, flit_ns_) + message_ns_ +
                                                       costs_.vector(outputs, sum_bytes_, 2));
    const double finish = reduce + 3 * costs_.vector(outputs, activation_bytes_, 2);
    const double send = chip_.cores == 1 ? 0 : costs_.transfer(input_bytes, flit_ns_) / 2;
    const double task = receive + multiply + (finish + send) / real(lowering.splits);

    const double across = real(ceil_div(boxes[1], lowering.lanes[1]));
    const double down = real(ceil_div(shape_.batch * boxes[0], lowering.lanes[0]));
    const double sharing = real(ceil_div(candidate.parts, chip_.cores));
    const double uses = real(limits_.uses);
    const double span = across * down * task * sharing;
    // A row of boxes waits for the input rows below it, which come at about this layer's own pace.
    const double ahead =
        real(std::max<int64_t>(0, shape_.reach(0) - shape_.window.pads_before[0])) / real(shape_.window.strides[0]);
    const double waiting =
        std::min(1.0, (ahead + real(box[0] - 1)) / real(shape_.out[0])) * (span - across * task * sharing);
    candidate.span_ns = uses * span;
    candidate.delay_ns = uses * (across * sharing * task + finish + waiting);
    const double all_boxes = real(shape_.batch * boxes[0] * boxes[1] * blocks);
    candidate.work_ns = uses * (all_boxes * real(lowering.splits)) * task;
    candidate.ops = all_boxes * steps[0] * steps[1] * (tiles + added * step.other_ops);
    return candidate;
  }

  const ConvShape& shape_;
  const Chip& chip_;
  const CompileOptions& options_;
  const CandidateLimits& limits_;
  Costs costs_;
  int64_t width_;
  int64_t activation_bytes_;
  int64_t sum_bytes_;
  int64_t budget_;
  double array_ns_;
  double flit_ns_;     // between cores that the placement keeps close
  double message_ns_;  // lost to each message, whatever its size
  int64_t fewest_ = std::numeric_limits<int64_t>::max();
  std::map<std::pair<int64_t, int64_t>, Candidate> best_;
};

}  // namespace

std::string Lowering::name() const {
  return on_vector ? "vector" : fmt::format("{}:{}x{}", form.kind(), form.pack[0], form.pack[1]);
}

int64_t buffer_budget(const Chip& chip) { return std::clamp<int64_t>(chip.local_memory.bytes / 8, 4, 1 << 17); }

int64_t buffer_elements(const Chip& chip) { return buffer_budget(chip) / bytes_for_bits(chip.precision.activation); }

int64_t tile_height(const Chip& chip) {
  return std::clamp<int64_t>(chip.local_memory.bytes / 4 / bytes_for_bits(chip.precision.activation), 1,
                             chip.crossbar.rows);
}

std::vector<Candidate> layer_candidates(const ConvShape& shape, const Chip& chip, const CompileOptions& options,
                                        const CandidateLimits& limits) {
  return Enumerator(shape, chip, options, limits).run();
}

int64_t fewest_crossbars(const ConvShape& shape, const Chip& chip) {
  CompileOptions options;
  options.disable(Optimization::Replication);
  int64_t fewest = std::numeric_limits<int64_t>::max();
  for (const Candidate& candidate : layer_candidates(shape, chip, options, {}))
    fewest = std::min(fewest, candidate.crossbars);
  return fewest;
}

}  // namespace pimcc
