// An estimate is built from the inside out: a step of the patch, a task that runs the steps of one box, and a lane
// that runs its boxes one after another.
#include "scheduler/cost/layer_estimate.h"

#include "ir/program/core_variants.h"

#include <algorithm>
#include <cmath>

#include "ir/plan/cut.h"
#include "ir/target/steps.h"

namespace pimcc {
namespace {

/// The contiguous stretches of the input that a tile's rows come from.
int64_t input_pieces(const ConvShape& shape, const Tile& tile, const Block& block) {
  int64_t pieces = 0;
  int64_t end = -1;
  for (const PatchRun& run : tile.runs) {
    const int64_t pixel = run.pixel[0] * shape.in[1] + run.pixel[1];
    const int64_t begin = pixel * shape.channels + block.first_channel + run.channel;
    if (begin != end) ++pieces;
    end = begin + run.count;
  }
  return pieces;
}

/// The crossbars that ask for one bank of ADCs at a time: a part's groups are neighbours, and are kept in flight
/// together.
int64_t adc_sharers(const WeightLayer& layer, const Chip& chip) {
  const int64_t in_flight = ceil_div(layer.shape.filters, layer.weights_per_row(chip)) * chip.rob_size;
  return std::clamp<int64_t>(in_flight, 1, std::min(chip.adc.shared_by, chip.crossbar.count));
}

/// The lines that an im2col's fullest tile uses, for arrays that switch unused banks off.
Chip::ArrayUse usual_use(const WeightLayer& layer, const Chip& chip) {
  const ConvShape& shape = layer.shape;
  const int64_t rows = shape.window.kernel[0] * shape.window.kernel[1] * shape.channels;
  const int64_t weights = std::min(shape.filters, layer.weights_per_row(chip));
  return chip.array_use(std::clamp<int64_t>(rows, 1, chip.crossbar.rows), weights, 1, layer.bits.weight,
                        chip.device.differential);
}

double mvmul_ns(const WeightLayer& layer, const Chip& chip) {
  const int64_t sharers = adc_sharers(layer, chip);
  const Chip::ArrayUse use = usual_use(layer, chip);
  if (!changes_converters(layer.setup.arrays)) return chip.array_ns(layer.bits.driven, sharers, use);
  return as_set_up(chip, layer.setup.arrays).array_ns(layer.bits.driven, sharers, use);
}

double interval_ns(const WeightLayer& layer, const Chip& chip) {
  const int64_t sharers = adc_sharers(layer, chip);
  const Chip::ArrayUse use = usual_use(layer, chip);
  if (!changes_converters(layer.setup.arrays)) return chip.array_interval_ns(layer.bits.driven, sharers, use);
  return as_set_up(chip, layer.setup.arrays).array_interval_ns(layer.bits.driven, sharers, use);
}

/// What goes with one mvmul, on average.
struct MvmulWork {
  int64_t groups = 1;    // that the task can keep busy at once
  double access_ns = 0;  // the mvmul's own read and write
  double other_ops = 0;  // copies and additions
  double other_ns = 0;
};

struct Pace {
  Pacing pacing;
  double ns_per_mvmul = 0;
};

/// As many mvmuls are in flight as the reorder buffer holds with the other ops between them.
Pace one_at_a_time(int64_t rob_size, double array_ns, const MvmulWork& work) {
  const double rob = real(rob_size);
  const double in_flight = std::clamp(rob / (1 + work.other_ops), 1.0, real(work.groups));
  const double hidden_ns = std::min(1.0, (rob - 1) / std::max(work.other_ops, 1.0)) * work.other_ns;
  const double ns = (array_ns + work.access_ns) / in_flight + work.other_ns - hidden_ns;
  return {{.batch = 1, .lag = static_cast<int64_t>(std::ceil(in_flight))}, ns};
}

/// More are in flight, but few of the other ops overlap them.
Pace in_batches(int64_t rob_size, double array_ns, const MvmulWork& work) {
  const int64_t batch = std::min(work.groups, rob_size);
  const double free_entries = real(rob_size) - real(batch);
  const double overlapped = std::min(1.0, free_entries / (real(batch) * std::max(work.other_ops, 1.0)));
  const double ns = array_ns / real(batch) + work.access_ns + (1 - overlapped) * work.other_ns;
  return {{.batch = batch, .lag = batch}, ns};
}

Pace best_pace(int64_t rob_size, double array_ns, const MvmulWork& work) {
  const double busy_ns = work.access_ns + work.other_ns;  // the core's own time, which no pacing hides
  if (rob_size == 1) return {{}, array_ns + busy_ns};
  Pace single = one_at_a_time(rob_size, array_ns, work);
  Pace batched = in_batches(rob_size, array_ns, work);
  single.ns_per_mvmul = std::max(busy_ns, single.ns_per_mvmul);
  batched.ns_per_mvmul = std::max(busy_ns, batched.ns_per_mvmul);
  return single.ns_per_mvmul <= batched.ns_per_mvmul ? single : batched;
}

}  // namespace

int64_t StepCost::largest_split(int64_t splits) const {
  int64_t largest = 0;
  int64_t before = 0;
  for (int64_t split = 1; split <= splits; ++split) {
    const int64_t after = crossbars_before[split_start(tiles(), splits, split)];
    largest = std::max(largest, after - before);
    before = after;
  }
  return largest;
}

/// What one box reads.
struct LayerEstimator::BoxInput {
  std::array<double, 2> steps{};   // of the patch
  std::array<double, 2> pixels{};  // of the input
  double neighbours = 1;  // the tasks of the layer before that make them, or of the layer after that read the box
};

struct LayerEstimator::TaskCost {
  Pacing pacing;
  double total_ns = 0;
  double finish_ns = 0;    // adding up the splits, and the tail
  double size_ns = 0;      // what its instructions are charged
  double added_share = 0;  // of the products' pixels, those that need an addition
};

LayerEstimator::LayerEstimator(const WeightLayer& layer, const Chip& chip, const guess::Estimate& guesses)
    : layer_(layer),
      shape_(layer.shape),
      bits_(layer.bits),
      uses_(layer.uses),
      chip_(chip),
      guesses_(guesses),
      costs_(chip),
      weights_per_row_(layer.weights_per_row(chip)),
      array_ns_(mvmul_ns(layer, chip)),
      interval_ns_(interval_ns(layer, chip)),
      flit_ns_(chip.cores_per_chip() > 1 ? std::lerp(chip.flit_ns(0, 1), costs_.mean_flit(), guesses.far_share) : 0),
      message_ns_(costs_.transfer(1, flit_ns_) +
                  array_ns_ * (chip.rob_size == 1 ? guesses.serial_wait : guesses.overlapped_wait)) {
  message_ns_ *= guesses.message_weight;
}

StepCost LayerEstimator::step_cost(const Lowering& lowering) const {
  const int64_t blocks = ceil_div(shape_.filters, lowering.block_filters);
  const Block block = filter_block(shape_, lowering.block_filters, 0);
  StepCost step{.channels = block.channels};
  std::vector<Tile> tiles = cut_tiles(shape_, lowering.form, block.channels, lowering.tile_rows);
  for (const Tile& tile : tiles) {
    const int64_t crossbars = ceil_div(tile.pixels() * block.filters, weights_per_row_);
    step.crossbars_before.push_back(step.crossbars_before.back() + crossbars);
    step.widest_tile = std::max(step.widest_tile, crossbars);
    step.products += tile.pixels();
    step.rows += tile.rows;
    const steps::Sizes mvmul{.result_bytes = crossbars * weights_per_row_ * bits_.sum_bytes(),
                             .input_bits = static_cast<int32_t>(bits_.driven)};
    step.access_ns += steps::held_ns<Form::Matrix, steps::Holds::LocalPort>(mvmul, chip_);

    // Each row of a product takes an addition of its own, unless the rows follow each other in the box.
    const int64_t additions = shape_.out[1] == 1 ? 1 : tile.size[0];
    step.other_ops += real(additions);
    step.add_ns += real(additions) * costs_.vector(tile.pixels() / additions * block.filters, bits_.sum_bytes(), 2);

    const int64_t pieces = input_pieces(shape_, tile, block);
    if (pieces == 1) continue;  // it is read where it lies
    step.other_ops += real(pieces);
    step.copy_ns += real(pieces) * costs_.copy(tile.rows / pieces * bits_.input_bytes());
  }

  // Only the last block can be smaller.
  const Block last = filter_block(shape_, lowering.block_filters, blocks - 1);
  if (last.channels != block.channels) tiles = cut_tiles(shape_, lowering.form, last.channels, lowering.tile_rows);
  step.layer_crossbars = (blocks - 1) * step.crossbars_before.back();
  for (const Tile& tile : tiles) step.layer_crossbars += ceil_div(tile.pixels() * last.filters, weights_per_row_);
  return step;
}

LayerEstimator::BoxInput LayerEstimator::box_input(const Lowering& lowering) const {
  // The layers before and after are taken to be cut as finely as this one.
  BoxInput input{.neighbours = real(std::min(ceil_div(shape_.filters, lowering.block_filters), chip_.cores))};
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t side = lowering.box[axis];
    const int64_t pack = lowering.form.pack[axis];
    const int64_t stride = shape_.window.strides[axis];
    // With carried sums, a box reads only its own rows.
    const bool streams = axis == 0 && lowering.carries();
    const int64_t halo = streams ? 0 : lowering.form.halo(shape_, axis);
    const int64_t steps_over_input = ceil_div(shape_.in[axis], pack * stride) + pack - 1;
    input.steps[axis] = real(std::min(ceil_div(side + halo, pack), steps_over_input));
    const int64_t reached = streams ? side * stride : (side - 1) * stride + shape_.reach(axis) + 1;
    input.pixels[axis] = real(std::min(shape_.in[axis], reached));
    if (side < shape_.out[axis] && !streams) {
      input.neighbours *= std::max(1.0, input.pixels[axis] / real(side * stride)) + guesses_.misalignment;
    }
  }
  return input;
}

int64_t LayerEstimator::sheet_bytes(const Lowering& lowering, const StepCost& step) const {
  const Window& window = shape_.window;
  const bool is_one_pixel = window.kernel[0] * window.kernel[1] * lowering.form.pack[1] == 1;
  int64_t elements = is_one_pixel ? ceil_div(step.tiles(), lowering.splits) * lowering.tile_rows : step.channels;
  elements = std::min(elements, step.channels);
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t outputs = round_up(lowering.box[axis], lowering.form.pack[axis]);
    const int64_t spanned = (outputs - 1) * window.strides[axis] + shape_.reach(axis) + 1;
    elements *= outputs == 1 || shape_.reach(axis) < window.strides[axis] ? outputs * window.kernel[axis] : spanned;
  }
  return elements * bits_.input_bytes();
}

double LayerEstimator::long_tail_ns(int64_t outputs) const {
  const LongTail& tail = layer_.tail;
  if (tail.operations + tail.functions == 0) return 0;
  const double operation_ns = costs_.vector(outputs, bits_.output_bytes(), 2);
  const int64_t steps = chip_.rules.number_formats ? chip_.vector.function_steps : 1;
  const double function_ns = operation_ns + real(steps - 1) * chip_.vector_ns(outputs);
  return real(tail.functions) * function_ns +
         (chip_.has_stage(StageKind::Scale) ? 0 : real(tail.operations) * operation_ns);
}

/// The arrays work by themselves, so a box takes their time or that of the core's messages, whichever is longer.
LayerEstimator::TaskCost LayerEstimator::loop_cost(const Lowering& lowering, const StepCost& step,
                                                   const BoxInput& input) const {
  const int64_t input_bytes = sheet_bytes(lowering, step);
  const int64_t outputs = lowering.box[0] * lowering.box[1] * lowering.block_filters;
  const double hop_ns = chip_.cores == 1 ? 0 : costs_.transfer(1, flit_ns_) * guesses_.message_weight;
  const double receive_ns = (chip_.cores == 1 ? 0 : costs_.transfer(input_bytes, flit_ns_)) + input.neighbours * hop_ns;
  const double gather_ns = costs_.copy(input_bytes) + input.neighbours * input.pixels[0] * costs_.gap();

  const double steps = input.steps[0] * input.steps[1];
  const double at_once = std::min(real(lowering.copies), steps);
  const double feed_ns = at_once * std::max(chip_.feed_ns(step.rows / lowering.splits),
                                            chip_.stage_ns(step.products * lowering.block_filters / lowering.splits));
  const double multiply_ns = array_ns_ + feed_ns + (std::ceil(steps / at_once) - 1) * std::max(interval_ns_, feed_ns);

  const double sums_ns = costs_.transfer(outputs * bits_.sum_bytes(), flit_ns_);
  const double usual_tail_ns = chip_.has_stage(StageKind::Scale) && chip_.has_stage(StageKind::Add)
                                   ? 2 * chip_.stage_ns(outputs)
                                   : guess::kTailOps * costs_.vector(outputs, bits_.output_bytes(), 2);
  const double tail_ns = usual_tail_ns + long_tail_ns(outputs);
  const double send_ns = costs_.transfer(outputs * bits_.input_bytes(), flit_ns_) + input.neighbours * hop_ns;
  double finish_ns = real(lowering.splits - 1) * sums_ns + tail_ns + send_ns;
  double core_ns = receive_ns + gather_ns + finish_ns / real(lowering.splits);
  if (chip_.has_chaining() && chip_.has_stage(StageKind::Add)) {
    // The sums flow through all splits at once. Each of those but the first receives them, and the last finishes them.
    const double link_ns = hop_ns + real(chip_.stages.cycles) * chip_.period_ns;
    finish_ns = real(lowering.splits - 1) * link_ns + std::max(tail_ns, send_ns);
    core_ns = std::max({receive_ns + gather_ns + (lowering.splits > 1 ? sums_ns : 0), tail_ns, send_ns});
  }
  const double total_ns = std::max(multiply_ns, core_ns) + guess::kUnhiddenShare * std::min(multiply_ns, core_ns);
  return {.total_ns = total_ns,
          .finish_ns = finish_ns + receive_ns,
          .size_ns = (guess::kCyclesPerLoopTask + guess::kCyclesPerNeighbour * input.neighbours) * chip_.period_ns};
}

LayerEstimator::TaskCost LayerEstimator::task_cost(const Lowering& lowering, const StepCost& step,
                                                   const BoxInput& input) const {
  const int64_t box_pixels = lowering.box[0] * lowering.box[1];
  const double steps = input.steps[0] * input.steps[1];
  const double pack = real(lowering.form.packed_pixels());
  TaskCost cost;

  const int64_t channel_shares = std::min(lowering.splits, ceil_div(step.channels, lowering.tile_rows));
  const auto input_pixels = static_cast<int64_t>(input.pixels[0] * input.pixels[1]);
  const int64_t input_bytes = input_pixels * step.channels / channel_shares * bits_.input_bytes();
  const double input_ns = chip_.cores == 1 ? 0 : costs_.transfer(input_bytes, flit_ns_);
  const double messages = chip_.cores == 1 ? 0 : 1 + 2 * input.neighbours;
  const double receive_ns = input_ns + messages * message_ns_;

  // Products for outputs beyond the box are not added, and nor is each output's first.
  const double inside_box = std::min(1.0, real(box_pixels) / (steps * pack));
  const double not_first = 1 - real(lowering.splits) * pack / real(step.products);
  cost.added_share = inside_box * std::max(guess::kLeastAddedShare, not_first);

  const double tiles = real(step.tiles());
  const int64_t part_tiles = ceil_div(step.tiles(), lowering.splits);
  const double mvmuls = steps * real(part_tiles);
  const MvmulWork work{.groups = std::min(part_tiles * lowering.copies, static_cast<int64_t>(mvmuls)),
                       .access_ns = step.access_ns / tiles,
                       .other_ops = step.other_ops / tiles,
                       .other_ns = (step.copy_ns + cost.added_share * step.add_ns) / tiles};
  const Pace pace = best_pace(chip_.rob_size, array_ns_, work);
  const double drain_ns = chip_.rob_size > 1 ? array_ns_ * guess::kDrainShare : 0;
  const double multiply_ns = mvmuls * pace.ns_per_mvmul + drain_ns;
  cost.pacing = pace.pacing;

  const int64_t outputs = box_pixels * lowering.block_filters;
  const double add_split_ns = costs_.transfer(outputs * bits_.sum_bytes(), flit_ns_) + message_ns_ +
                              costs_.vector(outputs, bits_.sum_bytes(), 2);
  const double tail_ns = guess::kTailOps * costs_.vector(outputs, bits_.output_bytes(), 2) + long_tail_ns(outputs);
  cost.finish_ns = real(lowering.splits - 1) * add_split_ns + tail_ns;

  // The splits take turns at finishing and sending.
  const double send_ns = input_ns * guess::kSendShare;
  cost.total_ns = receive_ns + multiply_ns + (cost.finish_ns + send_ns) / real(lowering.splits);
  return cost;
}

Candidate LayerEstimator::on_crossbars(const Lowering& lowering, const StepCost& step) const {
  const int64_t blocks = ceil_div(shape_.filters, lowering.block_filters);
  Candidate candidate{.lowering = lowering,
                      .crossbars = step.layer_crossbars * lowering.replicas(),
                      .parts = blocks * lowering.splits * lowering.lane_count(),
                      .largest_part = step.largest_split(lowering.splits) * lowering.copies};
  const BoxInput input = box_input(lowering);
  const bool loops = layer_.loops_under(lowering, chip_);
  const TaskCost task = loops ? loop_cost(lowering, step, input) : task_cost(lowering, step, input);
  candidate.lowering.pacing = task.pacing;

  // One lane's boxes. With more parts than cores, several share a core.
  const Extent boxes{ceil_div(shape_.out[0], lowering.box[0]), ceil_div(shape_.out[1], lowering.box[1])};
  const double across = real(ceil_div(boxes[1], lowering.lanes[1]));
  const double down = real(ceil_div(shape_.batch * boxes[0], lowering.lanes[0]));
  const double sharing = real(ceil_div(candidate.parts, chip_.cores));
  const double span_ns = across * down * task.total_ns * sharing;
  candidate.span_ns = real(uses_) * span_ns;

  // A row of boxes waits for the input rows below it, which come at about this layer's own pace.
  const int64_t rows_below = std::max<int64_t>(0, shape_.reach(0) - shape_.window.pads_before[0]);
  const double rows_awaited = real(rows_below) / real(shape_.window.strides[0]) + real(lowering.box[0] - 1);
  const double later_rows_ns = span_ns - across * task.total_ns * sharing;
  const double waiting_ns = std::min(1.0, rows_awaited / real(shape_.out[0])) * later_rows_ns;
  candidate.delay_ns = real(uses_) * (across * sharing * task.total_ns + task.finish_ns + waiting_ns);
  // A stretch of layers that overlap takes its longest span, which is taken to be twice their mean.
  constexpr double kLongestToMean = 2;
  if (layer_.overlapping_layers > 0)
    candidate.delay_ns += kLongestToMean * candidate.span_ns / real(layer_.overlapping_layers);

  const double size_ns = loops ? guesses_.size_weight * (task.size_ns + guess::kSpanSharePerTask * span_ns) : 0;
  const double all_boxes = real(shape_.batch * boxes[0] * boxes[1] * blocks);
  candidate.work_ns = real(uses_) * (all_boxes * real(lowering.splits)) * (task.total_ns + size_ns);
  candidate.ops =
      all_boxes * input.steps[0] * input.steps[1] * (real(step.tiles()) + task.added_share * step.other_ops);
  if (loops) candidate.ops = all_boxes * real(lowering.splits) * guess::kOpsOfLoopTask;
  return candidate;
}

Candidate LayerEstimator::on_vector() const {
  const int64_t elements = shape_.pixels() * shape_.filters;
  const double taps = real(shape_.window.kernel[0] * shape_.window.kernel[1]);
  const double ops = 2 * taps + guess::kDepthwiseExtraOps;  // a product and a sum for each tap
  const double compute_ns = ops * costs_.vector(elements, bits_.output_bytes(), 2);
  const double transfer_ns = guess::kDepthwiseTransfers * costs_.transfer(elements * bits_.output_bytes(), flit_ns_);
  const double work_ns = real(uses_) * (compute_ns + transfer_ns);
  const double span_ns = work_ns / real(std::min(chip_.cores, shape_.pixels()));
  return {.lowering = {.on_vector = true},
          .span_ns = span_ns,
          .delay_ns = span_ns * guess::kDepthwiseDelayShare,
          .work_ns = work_ns};
}

Candidate LayerEstimator::estimate(const Lowering& lowering) const {
  Candidate candidate = lowering.on_vector ? on_vector() : on_crossbars(lowering, step_cost(lowering));
  candidate.lowering = lowering;
  return candidate;
}

}  // namespace pimcc
