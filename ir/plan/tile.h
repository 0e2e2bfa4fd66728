// The general tile: a map from input elements to crossbar rows, and from columns to the outputs that they add into.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph/graph.h"

namespace pimcc {

/// Height first, then width.
using Extent = std::array<int64_t, 2>;

/// A convolution or a pool. A matrix product is a 1x1 convolution over one column of pixels.
struct ConvShape {
  int64_t batch = 1;
  Extent in{1, 1};
  Extent out{1, 1};
  int64_t channels = 1;
  int64_t filters = 1;
  Window window;

  int64_t group_channels() const { return channels / window.groups; }
  int64_t group_filters() const { return filters / window.groups; }
  bool depthwise() const { return window.groups == channels && filters == channels && channels > 1; }
  /// From the first input of one output to its last.
  int64_t reach(int axis) const { return (window.kernel[axis] - 1) * window.dilations[axis]; }
  /// The first input of an output; negative in the padding.
  int64_t origin(int axis, int64_t output) const { return output * window.strides[axis] - window.pads_before[axis]; }
  int64_t pixels() const { return batch * out[0] * out[1]; }
  int64_t weights() const { return window.kernel[0] * window.kernel[1] * group_channels() * filters; }
};

/// Of a Conv, Dense, MaxPool or SumPool node.
ConvShape conv_shape(const Graph& graph, ValueId value);

/// A range of filters, and the input channels that they read.
struct Block {
  int64_t first_filter = 0;
  int64_t filters = 0;
  int64_t first_channel = 0;
  int64_t channels = 0;
};
Block filter_block(const ConvShape& shape, int64_t block_filters, int64_t index);
/// Rounds down to a size whose blocks hold whole groups, or equal parts of one.
int64_t legal_block_size(const ConvShape& shape, int64_t filters);

/// How a patch of the input slides over it. Each step advances by `pack` outputs.
///
/// Along a gathering axis the patch holds every input of those outputs, so neighbouring patches overlap.
/// Along a scattering axis patches do not overlap, and the columns hold every output that the patch touches.
/// im2col gathers along both axes, and kn2row scatters along both.
struct TileForm {
  std::array<bool, 2> scatter{false, false};
  Extent pack{1, 1};
  bool in_place = false;  // no tile spans two rows of the patch, so its input is read where it lies

  /// "im2col", "rows", "kn2row", "kn2row-x" or "kn2row-y".
  std::string kind() const;
  /// The kind and the pack, such as "kn2row:1x2".
  std::string name() const;
  /// The outputs before the step's own that a patch touches.
  int64_t halo(const ConvShape& shape, int axis) const {
    return scatter[axis] ? shape.reach(axis) / shape.window.strides[axis] : 0;
  }
  /// Whether each step gives whole sums, for outputs that follow each other.
  bool suits_loop() const { return !scatter[0] && !scatter[1] && pack[0] == 1; }
  int64_t packed_pixels() const { return pack[0] * pack[1]; }
  bool operator==(const TileForm&) const = default;
};

/// The most outputs that one step may pack.
constexpr int64_t kMostPackedPixels = 4096;

/// Reads a name, or a kind alone, which packs nothing.
std::optional<TileForm> parse_form(std::string_view name);

/// Consecutive channels of one pixel of the patch. Channels count from the block's first.
struct PatchRun {
  Extent pixel;
  int64_t channel = 0;
  int64_t count = 0;
};

/// Its columns are a block's filters for each output in [first, first + size), row by row, relative to the step.
struct Tile {
  std::vector<PatchRun> runs;
  int64_t rows = 0;
  Extent first{0, 0};
  Extent size{0, 0};

  int64_t pixels() const { return size[0] * size[1]; }
};

/// Cuts the patch into tiles of at most `max_rows` rows. Pixels that no weight meets are left out.
std::vector<Tile> cut_tiles(const ConvShape& shape, const TileForm& form, int64_t channels, int64_t max_rows);

/// Writes the tile's row-major matrix into zeroed memory. `weights` is [KH, KW, C/groups, M].
void fill_matrix(const ConvShape& shape, const Tile& tile, const Block& block, const float* weights, float* matrix);

}  // namespace pimcc
