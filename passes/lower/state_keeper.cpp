#include "passes/lower/state_keeper.h"

#include <algorithm>

namespace pimcc {

StateKeeper::StateKeeper(const Graph& graph, const Plan& plan, SpatialModule& module) {
  Program& image = module.image;
  const int64_t global_start = *image.global_bytes;
  int64_t global_bytes = 0;
  for (const StateBlock& block : lay_out_state(graph, plan, module.chip())) {
    CoreProgram& core = image.cores[block.core];
    int64_t& end = block.is_spilled ? global_bytes : core.state_bytes;
    end = std::max(end, block.address + block.bytes);
    KeptBlock& kept = blocks_[block.owner].emplace_back(KeptBlock{block, static_cast<PartId>(module.parts.size())});
    if (block.is_spilled) kept.address += global_start;
    module.parts.push_back({block.core, static_cast<int32_t>(core.groups.size()), 0, true});
  }
  if (global_bytes == 0) return;
  image.global_state = {global_start, global_bytes};
  set_global_bytes(image, global_start + global_bytes);
  // An address that follows the position is worked out in one register.
  if (*image.global_bytes > UINT32_MAX)
    does_not_fit(
        "the spilled state must lie in the first 4 GiB of the global memory; use a shorter context, or more cores or "
        "chips");
}

View StateKeeper::recall(const Tiler& tiler, ValueId input) {
  std::vector<View::Piece> pieces;
  for (const KeptBlock& block : blocks_of(input)) {
    TaskBuilder builder = tiler.begin_task();
    const Ref result = builder.result(block.count);
    if (block.is_spilled) {
      builder.emit(load_op(result, block.address, block.bytes, builder.bits()));
    } else {
      builder.copy(result, builder.state_bytes(block.address, block.bytes), block.count);
    }
    recalls_[block.part] = builder.finish({.part = block.part});
    pieces.push_back({recalls_[block.part], {{block.first, block.count}}});
  }
  return View(pieces);
}

void StateKeeper::remember(const Tiler& tiler, ValueId input, const View& next) const {
  for (const KeptBlock& block : blocks_of(input)) {
    TaskBuilder builder = tiler.begin_task();
    const Segments values = next.select({{block.first, block.count}});
    if (block.is_spilled) {
      builder.emit(store_op(block.address, builder.contiguous(values), block.bytes, builder.bits()));
    } else {
      builder.gather(builder.state_bytes(block.address, block.bytes), values);
    }
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    builder.finish({.part = block.part, .after = {recalls_.at(block.part)}});
  }
}

}  // namespace pimcc
