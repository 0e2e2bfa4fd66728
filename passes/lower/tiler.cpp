#include "passes/lower/tiler.h"

#include <algorithm>
#include <map>

#include "ir/graph/missing.h"
#include "ir/graph/tokens.h"
#include "ir/target/region.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {

namespace {

/// A language model's tokens follow each other through the layers, in groups as small as its smallest box.
int64_t count_token_groups(const Graph& graph, const Plan& plan) {
  const int64_t tokens = std::max<int64_t>(tokens_in_run(graph), 1);
  int64_t together = tokens;
  for (const LayerPlan& layer : plan.layers) together = std::min(together, layer.lowering.box[0]);
  return ceil_div(tokens, together);
}

}  // namespace

Tiling::Tiling(const Graph& source, const Chip& chip, const Plan& followed)
    : graph(source),
      plan(followed),
      region(CoreRegion(chip, followed.region_cores).chip().with_chips(1)),
      store(chip, followed),
      constants(source),
      views(source.nodes.size()),
      token_groups(count_token_groups(source, followed)) {
  store.module().image.constants = constants.memory();
  store.module().image.global_bytes = constants.bytes();
  store.module().image.weights_missing = lacks_weights(source);
}

Tiler::Tiler(Tiling& tiling, ValueId value)
    : tiling_(&tiling), layer_(tiling.graph[value].layer), bits_(tiling.graph[value].type.bits) {}

Tiler Tiler::at_width(int64_t bits) const {
  Tiler other = *this;
  other.bits_ = bits;
  return other;
}

Tiler Tiler::for_weights(int64_t bits) const {
  return bytes_for_bits(bits) == element_bytes() ? at_width(bits) : *this;
}

int64_t Tiler::grain(int64_t total, int64_t unit) const {
  const int64_t workers =
      chip().has_product_loops() ? ceil_div(chip().cores, guess::kCoresPerVectorTask) : chip().cores;
  int64_t wanted = std::max(plan().task_elements, total / workers);
  if (const int64_t groups = tiling_->token_groups; groups > 1)
    wanted = std::clamp<int64_t>(ceil_div(total, groups), 1, wanted);
  if (unit > capacity()) return std::min(wanted, capacity());
  return std::min(round_up(wanted, unit), capacity() / unit * unit);
}

const View& Tiler::view(ValueId value) const {
  const Tiler own(*tiling_, value);
  std::optional<View>& stored = tiling_->views[value];
  if (!stored) stored = own.load_constant(value);
  if (own.element_bytes() == element_bytes()) return *stored;
  const auto [entry, is_new] = tiling_->other_views.try_emplace({value, element_bytes()});
  if (is_new) entry->second = own.convert(*stored, *this);
  return entry->second;
}

View Tiler::load_constant(ValueId value) const {
  const Tensor* tensor = graph()[value].data.get();
  if (tensor == nullptr) bug("%{} is read before it is tiled", value);
  const int64_t size = element_count(tensor->shape);
  if (size == 0) return {};
  if (const std::optional<int32_t> immediate = as_immediate(*tensor)) {
    return View(Segments{Segment::filled(*immediate, size)});
  }
  return load(tiling_->constants.address(value), size, std::min(capacity(), guess::kGlobalPieceElements));
}

View Tiler::convert(const View& view, const Tiler& to) const {
  const int64_t piece = std::min(grain(view.size(), 1), to.capacity());
  return to.produce(view.size(), piece, [&](TaskBuilder& builder, Span span, Ref result) {
    builder.set_width(bits_);
    builder.convert(result, builder.contiguous(view.select({span})), span.count, {bits_, to.bits_});
  });
}

Segment Tiler::scalar(float value) const {
  if (const std::optional<int32_t> immediate = as_immediate(value)) return Segment::filled(*immediate, 1);
  return load(tiling_->constants.scalar_address(value, bits_), 1, 1).segments()[0];
}

std::optional<int64_t> Tiler::table_address(ValueId table) const {
  if (graph()[table].prim != Prim::Constant || Tiler(*tiling_, table).element_bytes() != element_bytes())
    return std::nullopt;
  return tiling_->constants.address(table);
}

int64_t Tiler::reserve_global(int64_t elements) const {
  Program& image = tiling_->store.module().image;
  const int64_t address = *image.global_bytes;
  set_global_bytes(image, checked_add(address, checked_mul(elements, element_bytes())));
  return address;
}

int64_t Tiler::reserve_indices(ValueId gather) const {
  const Type& indices = graph()[graph()[gather].operands[1]].type;
  const auto [entry, is_new] = tiling_->index_addresses.try_emplace(gather);
  if (is_new)
    entry->second = at_width(std::max<int64_t>(bits_, indices.bits)).reserve_global(element_count(indices.shape));
  return entry->second;
}

bool Tiler::has_values_beyond(int64_t address) const {
  const Program& image = tiling_->store.module().image;
  return !image.weights_missing && *image.global_bytes > address;
}

int64_t Tiler::reserve_table(int64_t elements) const {
  tiling_->table_layers.insert(layer_);
  return reserve_global(elements);
}

bool Tiler::may_leave_first_chip() const {
  const auto leaves = [&](const std::vector<int32_t>& cores) {
    return std::ranges::any_of(cores, [&](int32_t core) { return tiling_->store.chip().chip_of(core) > 0; });
  };
  return spans_chips() || leaves(plan().loaders) || leaves(plan().state_cores) ||
         std::ranges::any_of(plan().layers, leaves, &LayerPlan::cores) ||
         std::ranges::any_of(plan().nodes, leaves, &NodePlan::cores);
}

PartId Tiler::even_part(int64_t index, int64_t count) const {
  const bool shares_time = plan().staged || plan().samples_in_flight > 1;
  if (shares_time || spans_chips() || count * guess::kCoresPerEvenTask < chip().cores) return kNoPart;
  const auto node = std::ranges::lower_bound(plan().nodes, layer_, {}, &NodePlan::layer);
  if (node != plan().nodes.end() && node->layer == layer_ && !node->cores.empty()) return kNoPart;
  std::vector<PartId>& parts = tiling_->even_parts;
  if (parts.empty()) {
    SpatialModule& module = tiling_->store.module();
    const CoreRegion region(module.chip(), plan().region_cores);
    for (const int32_t core : region.cores()) {
      parts.push_back(static_cast<PartId>(module.parts.size()));
      module.parts.push_back({core, static_cast<int32_t>(module.image.cores[core].groups.size()), 0, true});
    }
  }
  return parts[index * std::ssize(parts) / count];
}

View Tiler::load(int64_t address, int64_t elements, int64_t piece, const std::vector<PartId>& parts) const {
  std::vector<View::Piece> pieces;
  for (int64_t begin = 0; begin < elements; begin += piece) {
    const int64_t count = std::min(piece, elements - begin);
    TaskBuilder builder = begin_task();
    builder.emit(load_op(builder.result(count), address + builder.bytes(begin), builder.bytes(count), bits_));
    Task task;
    if (!parts.empty()) task.part = parts[pieces.size() % parts.size()];
    if (!parts.empty() && pieces.size() >= parts.size()) task.after = {pieces[pieces.size() - parts.size()].task};
    pieces.push_back({builder.finish(std::move(task)), {{begin, count}}});
  }
  return View(pieces);
}

View Tiler::load_codes(int64_t address, int64_t piece, ValueId encode) const {
  const Node& node = graph()[encode];
  const Tiler codes(*tiling_, encode);
  return codes.produce(element_count(node.type.shape), piece, [&](TaskBuilder& builder, Span span, Ref result) {
    const int64_t bytes = span.count * element_bytes();
    const Ref loaded = builder.scratch_bytes(bytes);
    builder.emit(load_op(loaded, address + span.begin * element_bytes(), bytes, bits_));
    builder.emit(vector_op(Opcode::Vencode, result, loaded, {}, span.count, {bits_, node.type.bits},
                           node.setup.arrays.code_format));
  });
}

void Tiler::store_in_place(int64_t address, const View& view) const {
  const Segments& segments = view.segments();
  std::map<TaskId, std::vector<size_t>> by_maker;
  for (size_t index = 0; index < segments.size(); ++index) by_maker[segments[index].task].push_back(index);
  if (segments.size() > guess::kSegmentsReadInPlace * by_maker.size()) {
    store_at(address, view);  // repeated copies gather them with far fewer instructions than a store for each
    return;
  }
  for (const auto& [maker, indices] : by_maker) {
    TaskBuilder builder = begin_task();
    for (const size_t index : indices) {
      for (int64_t done = 0; done < segments[index].count; done += capacity()) {
        const Segment piece = segments[index].part(done, std::min(capacity(), segments[index].count - done));
        const int64_t place = address + builder.bytes(view.start(index) + done);
        builder.emit(store_op(place, builder.contiguous({piece}), builder.bytes(piece.count), bits_));
      }
    }
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    builder.finish({.part = maker == kNoTask ? kNoPart : tiling_->store.module().tasks[maker].part});
  }
}

std::vector<TaskId> Tiler::store_at(int64_t address, const View& view, PartId part) const {
  std::vector<TaskId> tasks;
  const int64_t piece = std::min(capacity(), guess::kGlobalPieceElements);
  for (int64_t begin = 0; begin < view.size(); begin += piece) {
    const int64_t count = std::min(piece, view.size() - begin);
    TaskBuilder builder = begin_task();
    const Ref source = builder.contiguous(view.select({{begin, count}}));
    builder.emit(store_op(address + builder.bytes(begin), source, builder.bytes(count), bits_));
    builder.emit(fill_op(builder.result_bytes(1), 0, 1));
    tasks.push_back(builder.finish({.part = part}));
  }
  return tasks;
}

View Tiler::produce(int64_t total, int64_t piece, const std::function<void(TaskBuilder&, Span, Ref)>& write,
                    PartId part) const {
  std::vector<View::Piece> pieces;
  for (int64_t begin = 0; begin < total; begin += piece) {
    const Span span{begin, std::min(piece, total - begin)};
    TaskBuilder builder = begin_task();
    write(builder, span, builder.result(span.count));
    pieces.push_back({builder.finish({.part = part}), {span}});
  }
  return View(pieces);
}

View Tiler::consolidate(const View& view, int64_t piece) const {
  return produce(view.size(), piece,
                 [&](TaskBuilder& builder, Span span, Ref result) { builder.gather(result, view.select({span})); });
}

Region box_region(int64_t width, int64_t channels, Extent first, Extent size, int64_t first_channel, int64_t count) {
  Region region;
  for (int64_t y = first[0]; y < first[0] + size[0]; ++y) {
    const int64_t row = (y * width + first[1]) * channels + first_channel;
    if (count == channels) {
      extend(region, {row, size[1] * channels});
    } else {
      for (int64_t x = 0; x < size[1]; ++x) extend(region, {row + x * channels, count});
    }
  }
  return region;
}

}  // namespace pimcc
