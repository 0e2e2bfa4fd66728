#include "passes/lower/crossbar_attention.h"

#include <algorithm>
#include <numeric>

#include "ir/plan/weights.h"

#include "ir/base/arithmetic.h"
#include "passes/lower/attention_task.h"

namespace pimcc {
namespace {

/// A matrix in a stack of groups, each with as many rows as a crossbar has.
struct Stack {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t first_group = 0;
  int64_t groups = 0;
  ArraySetup setup;
};

class HeadArrays {
 public:
  /// The formats, if the chip has any, get the numbers from `first_format` on.
  HeadArrays(const AttentionWork& work, const Chip& chip, int64_t weight_bits, int32_t layer, int32_t first_format)
      : chip_(chip),
        tile_rows_(std::min(chip.crossbar.rows, WriteArgs::kMostRows)),
        weight_bits_(weight_bits),
        weights_per_row_(chip.weights_per_row(weight_bits, chip.device.differential)),
        sum_bits_(chip.precision.partial_sum),
        first_format_(first_format) {
    keys = add_stack(work.key_size, work.keys, layer);
    values = add_stack(work.keys, work.value_size, layer);
  }

  Stack keys;  // a key is a column
  Stack values;

  const std::vector<ArrayGroup>& groups() const { return groups_; }
  const std::vector<NumberFormat>& formats() const { return formats_; }

  void write(TaskBuilder& builder, const Stack& stack, int64_t copy, Ref matrix) const {
    for (int64_t tile = 0; tile < stack.groups; ++tile) {
      const WriteArgs place{group_of(stack, tile, copy), 0, static_cast<uint16_t>(rows_of(stack, tile))};
      Op write =
          mwrite_op(matrix + builder.bytes(tile * tile_rows_ * stack.columns), place, stack.columns, builder.bits());
      write.weight_bits = static_cast<uint8_t>(weight_bits_);
      builder.emit(write);
    }
  }

  /// Returns the partial sums of each tile.
  std::vector<Ref> multiply(TaskBuilder& builder, const Stack& stack, int64_t copy, Ref input) const {
    const int64_t written = round_up(stack.columns, weights_per_row_);
    const int64_t input_bits = stack.setup.reads_codes() ? chip_.precision.activation : builder.bits();
    if (stack.setup.reads_codes()) {
      const Ref floats = std::exchange(input, builder.scratch_bytes(stack.rows * bytes_for_bits(input_bits)));
      builder.emit(vector_op(Opcode::Vencode, input, floats, {}, stack.rows, {builder.bits(), input_bits},
                             stack.setup.code_format));
    }
    std::vector<Ref> products;
    for (int64_t tile = 0; tile < stack.groups; ++tile) {
      products.push_back(builder.scratch_bytes(written * bytes_for_bits(sum_bits_)));
      builder.emit(mvmul_op(products.back(), input + tile * tile_rows_ * bytes_for_bits(input_bits),
                            rows_of(stack, tile), {group_of(stack, tile, copy), static_cast<int32_t>(written)},
                            {input_bits, sum_bits_, weight_bits_}));
    }
    return products;
  }

  void add_up(TaskBuilder& builder, const Stack& stack, const std::vector<Ref>& products, Ref dst) const {
    const Opcode addition = stack.setup.reads_codes() ? Opcode::Vvsum : Opcode::Vvadd;
    for (size_t tile = 1; tile < products.size(); ++tile)
      builder.emit(
          vector_op(addition, products[0], products[0], products[tile], stack.columns, {sum_bits_, sum_bits_}));
    if (stack.setup.reads_codes()) {
      return builder.emit(vector_op(Opcode::Vdecode, dst, products[0], {}, stack.columns, {sum_bits_, builder.bits()},
                                    stack.setup.sum_format));
    }
    if (bytes_for_bits(sum_bits_) == builder.bytes(1)) return builder.copy(dst, products[0], stack.columns);
    builder.convert(dst, products[0], stack.columns, {sum_bits_, builder.bits()});
  }

 private:
  int64_t rows_of(const Stack& stack, int64_t tile) const {
    return std::min(tile_rows_, stack.rows - tile * tile_rows_);
  }
  int32_t group_of(const Stack& stack, int64_t tile, int64_t copy) const {
    return static_cast<int32_t>(copy * std::ssize(groups_) + stack.first_group + tile);
  }

  Stack add_stack(int64_t rows, int64_t columns, int32_t layer) {
    Stack stack{rows, columns, std::ssize(groups_), ceil_div(rows, tile_rows_)};
    if (chip_.rules.number_formats) {
      stack.setup.code_format = first_format_ + static_cast<int32_t>(formats_.size());
      stack.setup.sum_format = stack.setup.code_format + 1;
      formats_.push_back({layer, static_cast<int32_t>(chip_.precision.activation)});
      formats_.push_back({layer, static_cast<int32_t>(sum_bits_), 1});
    }
    for (int64_t tile = 0; tile < stack.groups; ++tile) {
      groups_.push_back({.crossbars = static_cast<int32_t>(ceil_div(columns, weights_per_row_)),
                         .rows = static_cast<int32_t>(rows_of(stack, tile)),
                         .cols = static_cast<int32_t>(columns),
                         .layer = layer,
                         .tile = static_cast<int32_t>(groups_.size()),
                         .setup = stack.setup});
    }
    return stack;
  }

  const Chip& chip_;
  int64_t tile_rows_;
  int64_t weight_bits_;
  int64_t weights_per_row_;
  int64_t sum_bits_;
  int32_t first_format_;
  std::vector<NumberFormat> formats_;
  std::vector<ArrayGroup> groups_;
};

/// As many queries as there are copies go through each step together, so that their mvmuls overlap.
void attend(TaskBuilder& builder, const AttentionWork& work, const HeadArrays& arrays, Span queries, int64_t copies) {
  AttentionTask task(builder, work, queries, {0, work.keys}, false);
  for (int64_t first = 0; first < queries.count; first += copies) {
    std::vector<std::vector<Ref>> products(std::min(copies, queries.count - first));
    for (int64_t copy = 0; copy < std::ssize(products); ++copy)
      products[copy] = arrays.multiply(builder, arrays.keys, copy, task.query(first + copy));
    for (int64_t copy = 0; copy < std::ssize(products); ++copy) {
      const Ref scores = builder.scratch(work.keys);
      arrays.add_up(builder, arrays.keys, products[copy], scores);
      task.weigh(first + copy, scores);
      products[copy] = arrays.multiply(builder, arrays.values, copy, scores);
    }
    for (int64_t copy = 0; copy < std::ssize(products); ++copy)
      arrays.add_up(builder, arrays.values, products[copy], task.output(first + copy));
  }
}

/// One head's rows in one piece, or their transpose.
Ref gather_head(const Tiler& tiler, const View& all, int64_t head, Extent size, bool transposes) {
  const int64_t elements = size[0] * size[1];
  TaskBuilder builder = tiler.begin_task();
  const Ref result = builder.result(elements);
  const Ref rows = transposes ? builder.scratch(elements) : result;
  builder.gather(rows, all.select({{head * elements, elements}}));
  for (int64_t column = 0; column < size[1] && transposes; ++column)
    builder.vector(Opcode::Vmv, result + builder.bytes(column * size[0]), rows + builder.bytes(column), {}, size[0],
                   size[1]);
  return TaskBuilder::result_of(builder.finish());
}

}  // namespace

CrossbarAttention::CrossbarAttention(SpatialModule& module) : module_(module) {
  for (const CoreProgram& core : module.image.cores) first_spare_.push_back(core.crossbars_used());
}

std::vector<PartId> CrossbarAttention::add_parts(const std::vector<ArrayGroup>& groups, int64_t most_parts,
                                                 int64_t most_copies) {
  int64_t needed = 0;
  for (const ArrayGroup& group : groups) needed += group.crossbars;
  std::vector<int32_t> cores(first_spare_.size());
  std::iota(cores.begin(), cores.end(), 0);
  std::erase_if(cores, [&](int32_t core) { return module_.chip().kind_of(core) != 0; });
  std::ranges::stable_sort(cores, {}, [&](int32_t core) { return first_spare_[core]; });
  std::vector<PartId> parts;
  for (const int32_t core : cores) {
    const int64_t copies = std::min(most_copies, (module_.chip().crossbar.count - first_spare_[core]) / needed);
    if (copies < 1 || std::ssize(parts) == most_parts) break;
    std::vector<ArrayGroup>& own = module_.image.cores[core].groups;
    parts.push_back(static_cast<PartId>(module_.parts.size()));
    module_.parts.push_back(
        {core, static_cast<int32_t>(own.size()), static_cast<int32_t>(copies * std::ssize(groups))});
    auto slot = static_cast<int32_t>(first_spare_[core]);
    for (int32_t copy = 0; copy < copies; ++copy) {
      for (ArrayGroup group : groups) {
        group.offset = UnpackedWeights::kNoMatrix;
        group.replica = copy;
        group.slot = slot;
        slot += group.crossbars;
        own.push_back(group);
      }
    }
  }
  return parts;
}

std::optional<View> CrossbarAttention::lower(const Tiler& tiler, ValueId value) {
  const Chip& chip = module_.chip();
  const Node& node = tiler.graph()[value];
  const AttentionWork work(tiler, value);
  const int64_t widest = std::max(work.key_size, work.value_size);
  const int64_t weight_bits = chip.rules.number_formats ? chip.precision.weight : tiler.bits();
  if (chip.resident.weights) return std::nullopt;  // its writes would be free too
  if (work.keys * widest > tiler.capacity() || chip.weights_per_row(weight_bits, chip.device.differential) == 0)
    return std::nullopt;
  std::vector<NumberFormat>& formats = module_.image.formats;
  const HeadArrays arrays(work, chip, weight_bits, node.layer, static_cast<int32_t>(formats.size()));
  const int64_t fair_share = ceil_div(work.heads * work.head_queries, chip.cores);
  const int64_t in_flight = ceil_div(chip.rob_size, std::ssize(arrays.groups()));
  const std::vector<PartId> parts =
      add_parts(arrays.groups(), work.heads * ceil_div(work.head_queries, fair_share), std::min(fair_share, in_flight));
  if (parts.empty()) return std::nullopt;
  formats.insert(formats.end(), arrays.formats().begin(), arrays.formats().end());
  const int64_t parts_per_head = std::max<int64_t>(1, std::ssize(parts) / work.heads);
  const int64_t group = std::min(ceil_div(work.head_queries, parts_per_head), tiler.capacity() / widest);
  std::vector<View::Piece> pieces;
  for (int64_t head = 0; head < work.heads; ++head) {
    const Ref keys = gather_head(tiler, tiler.view(node.operands[1]), head, {work.keys, work.key_size}, true);
    const Ref values = gather_head(tiler, tiler.view(node.operands[2]), head, {work.keys, work.value_size}, false);
    for (int64_t first = 0; first < work.head_queries; first += group) {
      const Span queries{head * work.head_queries + first, std::min(group, work.head_queries - first)};
      const PartId part = parts[pieces.size() % parts.size()];
      const int64_t copies = std::min(queries.count, module_.parts[part].groups / std::ssize(arrays.groups()));
      TaskBuilder builder = tiler.begin_task();
      for (int64_t copy = 0; copy < copies; ++copy) arrays.write(builder, arrays.keys, copy, keys);
      for (int64_t copy = 0; copy < copies; ++copy) arrays.write(builder, arrays.values, copy, values);
      attend(builder, work, arrays, queries, copies);
      pieces.push_back(
          {builder.finish({.part = part}), {{queries.begin * work.value_size, queries.count * work.value_size}}});
    }
  }
  return View(pieces);
}

}  // namespace pimcc
