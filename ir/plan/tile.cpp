#include "ir/plan/tile.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ir/base/arithmetic.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

/// The kernel position that joins a patch position to an output, or -1.
int64_t tap(const ConvShape& shape, int axis, int64_t position, int64_t output) {
  const int64_t distance = position - output * shape.window.strides[axis];
  const int64_t dilation = shape.window.dilations[axis];
  return distance >= 0 && distance <= shape.reach(axis) && distance % dilation == 0 ? distance / dilation : -1;
}

/// A patch position, with the first and last output that it touches.
struct Touch {
  int64_t position, first, last;
};

std::vector<Touch> touches(const ConvShape& shape, const TileForm& form, int axis) {
  const int64_t stride = shape.window.strides[axis];
  std::vector<Touch> found;
  for (int64_t output = -form.halo(shape, axis); output < form.pack[axis]; ++output) {
    for (int64_t k = 0; k < shape.window.kernel[axis]; ++k) {
      const int64_t position = output * stride + k * shape.window.dilations[axis];
      if (position < 0 || (form.scatter[axis] && position >= form.pack[axis] * stride)) continue;
      found.push_back({position, output, output});
    }
  }
  std::stable_sort(found.begin(), found.end(), [](const Touch& a, const Touch& b) { return a.position < b.position; });
  std::vector<Touch> merged;
  for (const Touch& touch : found) {
    if (merged.empty() || merged.back().position != touch.position) merged.push_back(touch);
    merged.back().last = touch.last;
  }
  return merged;
}

void cover(Tile& tile, int axis, const Touch& touch) {
  const bool empty = tile.size[axis] == 0;
  const int64_t end = empty ? touch.last + 1 : std::max(tile.first[axis] + tile.size[axis], touch.last + 1);
  tile.first[axis] = empty ? touch.first : std::min(tile.first[axis], touch.first);
  tile.size[axis] = end - tile.first[axis];
}

/// Reads "2x4".
std::optional<Extent> parse_pack(std::string_view text) {
  const std::vector<std::string> sides = split(text, 'x');
  if (sides.size() != 2) return std::nullopt;
  Extent pack{};
  for (int axis = 0; axis < 2; ++axis) {
    const char* end = sides[axis].data() + sides[axis].size();
    const bool whole = std::from_chars(sides[axis].data(), end, pack[axis]).ptr == end;
    if (!whole || pack[axis] < 1 || pack[axis] > kMostPackedPixels) return std::nullopt;
  }
  if (pack[0] * pack[1] > kMostPackedPixels) return std::nullopt;
  return pack;
}

}  // namespace

ConvShape conv_shape(const Graph& graph, ValueId value) {
  const Node& node = graph[value];
  const Shape& in = graph.shape(node.operands[0]);
  const Shape& out = node.type.shape;
  ConvShape shape{.channels = in.back(), .filters = out.back()};
  if (node.prim == Prim::Dense) {
    shape.in[0] = shape.out[0] = element_count(out) / shape.filters;
    return shape;
  }
  shape.batch = in[0];
  shape.in = {in[1], in[2]};
  shape.out = {out[1], out[2]};
  shape.window = std::get<Window>(node.attributes);
  return shape;
}

Block filter_block(const ConvShape& shape, int64_t block_filters, int64_t index) {
  const int64_t first = index * block_filters;
  const int64_t end = std::min(first + block_filters, shape.filters);
  const int64_t first_group = first / shape.group_filters();
  const int64_t groups = ceil_div(end, shape.group_filters()) - first_group;
  return {first, end - first, first_group * shape.group_channels(), groups * shape.group_channels()};
}

int64_t legal_block_size(const ConvShape& shape, int64_t filters) {
  filters = std::clamp<int64_t>(filters, 1, shape.filters);
  if (shape.window.groups == 1) return filters;
  if (filters >= shape.group_filters()) return filters - filters % shape.group_filters();
  while (shape.group_filters() % filters != 0) --filters;
  return filters;
}

std::string TileForm::kind() const {
  if (scatter[0]) return scatter[1] ? "kn2row" : "kn2row-y";
  if (scatter[1]) return "kn2row-x";
  return in_place ? "rows" : "im2col";
}

std::string TileForm::name() const { return fmt::format("{}:{}x{}", kind(), pack[0], pack[1]); }

std::optional<TileForm> parse_form(std::string_view name) {
  const size_t colon = name.find(':');
  const std::optional<Extent> pack =
      colon == std::string_view::npos ? Extent{1, 1} : parse_pack(name.substr(colon + 1));
  if (!pack) return std::nullopt;
  for (const TileForm& form :
       {TileForm{.pack = *pack}, TileForm{.pack = *pack, .in_place = true}, TileForm{{false, true}, *pack},
        TileForm{{true, false}, *pack}, TileForm{{true, true}, *pack}}) {
    if (form.kind() == name.substr(0, colon)) return form;
  }
  return std::nullopt;
}

std::vector<Tile> cut_tiles(const ConvShape& shape, const TileForm& form, int64_t channels, int64_t max_rows) {
  std::vector<Tile> tiles;
  const std::vector<Touch> across = touches(shape, form, 1);
  for (const Touch& y : touches(shape, form, 0)) {
    bool fresh = form.in_place || tiles.empty();
    for (const Touch& x : across) {
      for (int64_t channel = 0; channel < channels;) {
        if (std::exchange(fresh, false) || tiles.back().rows == max_rows) tiles.emplace_back();
        Tile& tile = tiles.back();
        const int64_t count = std::min(channels - channel, max_rows - tile.rows);
        tile.runs.push_back({{y.position, x.position}, channel, count});
        tile.rows += count;
        cover(tile, 0, y);
        cover(tile, 1, x);
        channel += count;
      }
    }
  }
  return tiles;
}

void fill_matrix(const ConvShape& shape, const Tile& tile, const Block& block, const float* weights, float* matrix) {
  const int64_t columns = tile.pixels() * block.filters;
  for (const PatchRun& run : tile.runs) {
    for (int64_t pixel = 0; pixel < tile.pixels(); ++pixel) {
      const int64_t ky = tap(shape, 0, run.pixel[0], tile.first[0] + pixel / tile.size[1]);
      const int64_t kx = tap(shape, 1, run.pixel[1], tile.first[1] + pixel % tile.size[1]);
      if (ky < 0 || kx < 0) continue;
      const float* plane = weights + (ky * shape.window.kernel[1] + kx) * shape.group_channels() * shape.filters;
      for (int64_t row = 0; row < run.count; ++row) {
        const int64_t channel = block.first_channel + run.channel + row;
        const int64_t group = channel / shape.group_channels();
        const int64_t first = std::max(block.first_filter, group * shape.group_filters());
        const int64_t end = std::min(block.first_filter + block.filters, (group + 1) * shape.group_filters());
        std::copy_n(plane + channel % shape.group_channels() * shape.filters + first, end - first,
                    matrix + row * columns + pixel * block.filters + first - block.first_filter);
      }
    }
    matrix += run.count * columns;
  }
}

}  // namespace pimcc
