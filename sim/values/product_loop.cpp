// The values of an mloop. The steps are taken tile by tile, so that the arrays get batches; each sum still meets its
// tiles in their order.
#include <algorithm>

#include "sim/values/core_run.h"

namespace pimcc::values {

/// `sums` has a step's results for each step, and within it for each sample.
void CoreRun::add_products(const Instruction& mloop, const Elements& source, int64_t tile, int64_t copy, int64_t copies,
                           float* sums) {
  thread_local std::vector<float> windows;
  thread_local std::vector<float> products;
  thread_local std::vector<const float*> inputs;
  thread_local std::vector<MvmulId> ids;
  const LoopNest& nest = around_.program.nests[mloop.b];
  const NestTile& own = nest.tiles[tile];
  const int64_t rows = own.rows();
  const Planes sheets = planes(source);
  Instruction mvmul = mloop;
  mvmul.c += static_cast<int32_t>(tile * nest.copies + copy);
  const WrittenMatrix* const written = written_matrix(mvmul);
  windows.resize(std::max<size_t>(windows.size(), kLargestBatch * samples_ * rows));
  products.resize(std::max<size_t>(products.size(), kLargestBatch * samples_ * own.results));
  for (int64_t first = copy; first < nest.step_count(); first += kLargestBatch * copies) {
    const int64_t end = std::min(nest.step_count(), first + kLargestBatch * copies);
    inputs.clear();
    ids.clear();
    for (int64_t step = first; step < end; step += copies) {
      const int64_t origin = step / nest.steps[1] * nest.strides[0] + step % nest.steps[1] * nest.strides[1];
      for (int64_t sample = 0; sample < samples_; ++sample) {
        float* window = &windows[inputs.size() * rows];
        inputs.push_back(window);
        for (const auto [offset, count] : own.runs) {
          const float* const elements = sheets[sample] + (origin + offset) * source.step;
          for (int64_t at = 0; at < count; ++at) window[at] = elements[at * source.step];
          require_written(window, {source.address + (origin + offset) * source.step, count, source.step}, next_);
          window += count;
        }
        ids.push_back({around_.first_sample + state_.sample() + sample, static_cast<int32_t>(next_),
                       static_cast<int32_t>(1 + step * std::ssize(nest.tiles) + tile)});
      }
    }
    hand_over({core_, mvmul.c, state_.input_bits, mloop.a, state_.output_bits, ids, inputs, products.data(), written});
    const float* product = products.data();
    for (int64_t step = first; step < end; step += copies) {
      for (int64_t sample = 0; sample < samples_; ++sample, product += own.results) {
        float* const home = sums + (step * samples_ + sample) * nest.step_results + own.first_result;
        around_.arrays.compute({.code = Opcode::Vvsum,
                                .first = home,
                                .second = product,
                                .result = home,
                                .count = own.results,
                                .input_bits = state_.output_bits,
                                .output_bits = state_.output_bits});
      }
    }
  }
}

void CoreRun::run_loop(const Instruction& mloop, const Operands& operands) {
  const LoopNest& nest = around_.program.nests[mloop.b];
  const std::vector<ArrayGroup>& groups = around_.program.cores[core_].groups;
  std::vector<float> sums(nest.step_count() * samples_ * nest.step_results);
  for (int64_t tile = 0; tile < std::ssize(nest.tiles); ++tile) {
    const auto own = std::span(groups).subspan(mloop.c + tile * nest.copies, nest.copies);
    const auto is_twin = [&](const ArrayGroup& group) {
      return !group.is_slot() && group.offset == own[0].offset && group.setup == own[0].setup &&
             group.layer == own[0].layer;
    };
    const int64_t copies = around_.arrays.tells_copies_apart() || !std::ranges::all_of(own, is_twin) ? nest.copies : 1;
    for (int64_t copy = 0; copy < std::min(copies, nest.step_count()); ++copy)
      add_products(mloop, operands.first, tile, copy, copies, sums.data());
  }
  const Planes targets = planes(operands.result);
  for (int64_t step = 0; step < nest.step_count(); ++step) {
    const int64_t along = step % nest.steps[1] * nest.step_results;
    const int64_t kept = std::min<int64_t>(nest.step_results, nest.row_results - along);
    for (int64_t sample = 0; sample < samples_; ++sample) {
      const float* const own = &sums[(step * samples_ + sample) * nest.step_results];
      float* const target = targets[sample] + (step / nest.steps[1] * nest.row_results + along) * operands.result.step;
      for (int64_t at = 0; at < kept; ++at) target[at * operands.result.step] = own[at];
    }
  }
}

}  // namespace pimcc::values
