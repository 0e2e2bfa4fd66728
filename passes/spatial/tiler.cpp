#include "passes/spatial/tiler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "ir/support/arithmetic.h"
#include "ir/support/limits.h"

namespace pimcc {
namespace {

/// Whether lldi can make the value, so that it needs no load.
bool is_immediate(double value) {
  return std::abs(value) <= limits::kExactInteger && value == std::trunc(value) && !(value == 0 && std::signbit(value));
}

bool is_one_immediate(const Tensor& tensor) {
  for (int64_t index = 0; index < tensor.size(); ++index) {
    if (!is_immediate(tensor.at(index)) || tensor.at(index) != tensor.at(0)) return false;
  }
  return true;
}

}  // namespace

Tiler::Tiler(const Graph& source, const Chip& chip, const CompileOptions& options)
    : graph(source),
      store(chip, options),
      element_bytes_(bytes_for_bits(chip.precision.activation)),
      capacity_(buffer_elements(chip)),
      views_(source.nodes.size()) {
  place_constants();
}

void Tiler::place_constants() {
  std::vector<float> memory;
  std::map<std::vector<float>, int64_t, decltype([](const auto& a, const auto& b) {
             return a.size() != b.size() ? a.size() < b.size()
                                         : memcmp(a.data(), b.data(), a.size() * sizeof(float)) < 0;
           })>
      known;
  const auto place = [&](std::vector<float> values) {
    const auto [entry, is_new] = known.try_emplace(std::move(values), memory.size());
    if (is_new) {
      memory.resize(memory.size() + entry->first.size() * element_bytes_);
      for (size_t index = 0; index < entry->first.size(); ++index)
        memory[entry->second + index * element_bytes_] = entry->first[index];
    }
    return entry->second;
  };
  const auto place_scalar = [&](float value) {
    if (!is_immediate(value)) scalar_addresses_[std::bit_cast<uint32_t>(value)] = place({value});
  };
  const auto place_tensor = [&](ValueId value, bool even_if_uniform) {
    const Tensor* tensor = graph[value].data.get();
    if (tensor == nullptr || constant_addresses_.contains(value) || (!even_if_uniform && is_one_immediate(*tensor)))
      return;
    constant_addresses_[value] =
        place(is_float(tensor->dtype) ? tensor->floats : std::vector<float>(tensor->ints.begin(), tensor->ints.end()));
  };

  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    // A depthwise layer may run on the vector unit; other weights live in crossbars.
    const bool has_weights =
        node.prim == Prim::Dense || (node.prim == Prim::Conv && !conv_shape(graph, value).depthwise());
    for (size_t index = 0; index < (has_weights ? 1 : node.operands.size()); ++index) {
      place_tensor(node.operands[index], node.prim == Prim::Gather && index == 0);
    }
    if (node.prim == Prim::Pad) place_scalar(std::get<Padding>(node.attributes).value);
    if (node.prim == Prim::MaxPool) place_scalar(-std::numeric_limits<float>::infinity());
    if (node.prim == Prim::ReduceMean) place_scalar(mean_scale(graph, value));
  }
  for (const Port& output : graph.outputs) place_tensor(output.value, false);
  store.module().image.global_bytes = std::ssize(memory);
  store.module().image.constants = FloatBuffer(std::move(memory));
}

int64_t Tiler::grain(int64_t total, int64_t unit) const {
  // Below this, a task's messages cost more than sharing the work saves.
  constexpr int64_t kSmallest = 512;
  const int64_t wanted = std::max(kSmallest, total / chip().cores);
  if (unit > capacity_) return std::min(wanted, capacity_);
  return std::min(round_up(wanted, unit), capacity_ / unit * unit);
}

const View& Tiler::view(ValueId value) {
  if (views_[value]) return *views_[value];
  const Node& node = graph[value];
  if (node.prim != Prim::Constant) bug("%{} is read before it is tiled", value);
  const int64_t size = node.data->size();
  if (is_one_immediate(*node.data)) {
    define(value, size == 0 ? View() : View(Segments{Segment::filled(static_cast<int32_t>(node.data->at(0)), size)}));
  } else {
    define(value, load(constant_address(value), size, std::min<int64_t>(capacity_, 4096), node.layer));
  }
  return *views_[value];
}

Segment Tiler::scalar(float value, int32_t layer) {
  if (is_immediate(value)) return Segment::filled(static_cast<int32_t>(value), 1);
  return load(scalar_addresses_.at(std::bit_cast<uint32_t>(value)), 1, 1, layer).segments()[0];
}

int64_t Tiler::reserve_global(int64_t elements) {
  Program& image = store.module().image;
  const int64_t address = *image.global_bytes;
  set_global_bytes(image, checked_add(address, checked_mul(elements, element_bytes_)));
  return address;
}

View Tiler::load(int64_t address, int64_t elements, int64_t piece, int32_t layer, const std::vector<PartId>& parts) {
  std::vector<View::Piece> pieces;
  for (int64_t begin = 0; begin < elements; begin += piece) {
    const int64_t count = std::min(piece, elements - begin);
    TaskBuilder builder(store, layer);
    builder.emit(load_op(builder.result(count), address + builder.bytes(begin), builder.bytes(count)));
    Task task;
    if (!parts.empty()) task.part = parts[pieces.size() % parts.size()];
    if (!parts.empty() && pieces.size() >= parts.size()) task.after = {pieces[pieces.size() - parts.size()].task};
    pieces.push_back({builder.finish(std::move(task)), {{begin, count}}});
  }
  return View(pieces);
}

std::vector<TaskId> Tiler::store_at(int64_t address, const View& view, int32_t layer) {
  std::vector<TaskId> tasks;
  const int64_t piece = std::min<int64_t>(capacity_, 4096);
  for (int64_t begin = 0; begin < view.size(); begin += piece) {
    const int64_t count = std::min(piece, view.size() - begin);
    TaskBuilder builder(store, layer);
    builder.emit(store_op(address + builder.bytes(begin), builder.contiguous(view.select({{begin, count}})),
                          builder.bytes(count)));
    builder.fill_bytes(builder.result_bytes(1), 0, 1);
    tasks.push_back(builder.finish());
  }
  return tasks;
}

View Tiler::produce(int64_t total, int64_t piece, int32_t layer,
                    const std::function<void(TaskBuilder&, Span, Ref)>& write) {
  std::vector<View::Piece> pieces;
  for (int64_t begin = 0; begin < total; begin += piece) {
    const Span span{begin, std::min(piece, total - begin)};
    TaskBuilder builder(store, layer);
    write(builder, span, builder.result(span.count));
    pieces.push_back({builder.finish(), {span}});
  }
  return View(pieces);
}

View Tiler::consolidate(const View& view, int64_t piece, int32_t layer) {
  return produce(view.size(), piece, layer,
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
