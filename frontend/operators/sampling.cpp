// Reading an image between its pixels, at places that are computed at run time.
#include <algorithm>

#include "frontend/operators/composites.h"
#include "frontend/operators/scatter.h"
#include "ir/base/limits.h"

namespace pimcc {
namespace {

using namespace ops;

/// One of the pixels that a sample reads, along one axis.
struct Tap {
  Value position, weight;
};

/// `grid` runs from -1 to 1 over the axis.
std::vector<Tap> grid_taps(Op& op, const Value& grid, int64_t extent) {
  const std::string mode = op.choice("mode", {"linear", "bilinear", "nearest"});
  const std::string padding = op.choice("padding_mode", {"zeros", "border", "reflection"});
  const auto last = static_cast<double>(extent - 1);
  const double first_edge = op.flag("align_corners") ? 0 : -0.5, span = last - 2 * first_edge;
  Value position = (grid + 1.0) * (span / 2);
  if (padding == "reflection" && span > 0) position = abs(position - round(position / (2 * span)) * (2 * span));
  position = position + first_edge;
  if (padding != "zeros") position = clip(position, 0.0, last);

  const Value below = floor(position), fraction = position - below;
  std::vector<Tap> taps{{below, 1.0 - fraction}, {below + 1.0, fraction}};
  if (mode == "nearest") taps = {{round(position), 1.0}};
  for (Tap& tap : taps) {
    const Value inside = clip(tap.position, 0.0, last);
    tap = {inside, select(inside - tap.position, 0.0, tap.weight)};
  }
  return taps;
}

/// Images of [N, H, W, C], with a row for each pixel.
Value pixel_table(const Value& x) {
  const int64_t pixels = extent_of(x.shape(), 0, 3);
  if (pixels > limits::kExactInteger) fail("it reads from {} pixels, but indices are exact only up to 2^24", pixels);
  return reshape(x, {pixels, x.dim(3)});
}

Results grid_sample(Op& op) {
  const Value &x = op.input(0), grid = op.if_taken(op.input(1));
  if (x.rank() != 4 || grid.rank() != 4 || grid.dim(3) != 2) fail("only images of two dimensions are supported");
  const int64_t height = x.dim(2), width = x.dim(3);
  const Value table = pixel_table(move_axis(x, 1, -1));
  const Value first_row = positions(grid, 0) * whole(height);
  const std::vector<Tap> columns = grid_taps(op, slice(grid, 3, 0, 1), width);
  Value sum = 0.0;
  for (const Tap& row : grid_taps(op, slice(grid, 3, 1, 1), height)) {
    for (const Tap& column : columns) {
      const Value pixel = (row.position + first_row) * whole(width) + column.position;
      sum = sum + gather(table, relabel(squeeze(pixel, 3), DType::I64)) * (row.weight * column.weight);
    }
  }
  return move_axis(relabel(sum, x.dtype()), -1, 1);
}

Results affine_grid(Op& op) {
  const Value& theta = op.input(0);
  const Shape size = op.known_integers(1, "size");
  const int64_t rank = std::ssize(size) - 2;
  if (rank < 1 || theta.shape() != Shape{size[0], rank, rank + 1})
    fail("matrices of {} do not suit an image of {}", format_shape(theta.shape()), format_shape(size));
  element_count(size);
  const bool aligns_corners = op.flag("align_corners");
  Shape column_shape{size[0], rank};
  column_shape.resize(size.size(), 1);
  const auto column = [&](int64_t index) { return reshape(slice(theta, 2, index, 1), column_shape); };
  // The matrices' columns begin with the last axis.
  Value grid = column(rank);
  for (int64_t axis = 2; axis < std::ssize(size); ++axis) {
    const auto extent = static_cast<double>(size[axis]);
    const Value steps = integers(integer_range(0, size[axis])) * 2.0;
    const Value places = aligns_corners ? steps / std::max(extent - 1, 1.0) - 1.0 : (steps + 1.0) / extent - 1.0;
    grid = grid + column(rank + 1 - axis) * along_axis(places, axis, rank + 2);
  }
  return move_axis(grid, 1, -1);
}

/// Where RoiAlign samples along one axis. Both are [regions, bins, samples].
struct Samples {
  Value places;
  Value weights;  // a sample's share of its bin, or 0 outside the image
};

/// `ratio` is the samples of a bin, or 0 for one for each pixel that it spans.
Samples bin_samples(const Value& start, const Value& size, int64_t bins, int64_t ratio, int64_t extent, bool averages) {
  const Value bin_size = size / whole(bins);
  const Value bin_start = start + along_axis(integers(integer_range(0, bins)), 1, 3) * bin_size;
  const Value wanted = ratio > 0 ? static_cast<double>(ratio) : ceil(bin_size);
  const Value count = max(wanted, 1.0), step = bin_size / count;
  // However large a bin is, few more samples than pixels meet the image. Of those outside, one on each side is kept.
  constexpr int64_t kSpareSamples = 6;
  Value turn = relabel(integers(integer_range(0, ratio > 0 ? ratio : extent + kSpareSamples)), DType::F32);
  if (ratio == 0) turn = turn + relu(floor((-1.0 - bin_start) / select(less(0.0, step), step, 1.0)) - 1.0);
  // A largest sample may be taken twice.
  if (!averages) turn = min(turn, count - 1.0);
  const Value places = bin_start + (turn + 0.5) * bin_size / count;
  const auto last = static_cast<double>(extent - 1);
  const Value is_outside = max(less(places, -1.0), less(last + 1, places));
  const Value share = averages ? less(turn, wanted) / count : less(turn, wanted);
  return {clip(places, 0.0, last), select(is_outside, 0.0, share)};
}

/// The two pixels around each sample.
std::array<Tap, 2> neighbours(const Samples& samples, int64_t extent) {
  const Value below = floor(samples.places), fraction = samples.places - below;
  return {Tap{below, (1.0 - fraction) * samples.weights},
          Tap{min(below + 1.0, static_cast<double>(extent - 1)), fraction * samples.weights}};
}

/// Loads the pixels around every sample. `x` is [N, H, W, C], and the result [regions, bins, bins, C].
Value pool_by_loading(const Value& x, const Value& images, const Samples& rows, const Samples& columns, bool averages) {
  const int64_t height = x.dim(1), width = x.dim(2);
  const Value table = pixel_table(x);
  // As [row's sample, column's sample, region, row's bin, column's bin].
  const auto of_row = [](const Value& value) { return unsqueeze(unsqueeze(move_axis(value, 2, 0), 1), 4); };
  const auto of_column = [](const Value& value) { return unsqueeze(move_axis(value, 2, 0), 2); };
  Value result;
  for (const Tap& row : neighbours(rows, height)) {
    const Value first = of_row((row.position + images * whole(height)) * whole(width));
    for (const Tap& column : neighbours(columns, width)) {
      const Value pixels = gather(table, relabel(first + of_column(column.position), DType::I64));
      const Value term = pixels * unsqueeze(of_row(row.weight) * of_column(column.weight), -1);
      // ONNX takes the largest of the four weighted pixels, and not of their sum.
      result = result ? elementwise(averages ? Prim::Add : Prim::Max, {result, term}) : term;
    }
  }
  return squeeze(squeeze(reduce_over(averages ? Prim::ReduceSum : Prim::ReduceMax, result, {0, 1}), 0), 0);
}

/// [regions, bins, pixels]: how much each of so many pixels along the axis adds to a bin's mean.
Value pixel_shares(const Samples& samples, const Value& offset, int64_t pixels) {
  const Value distance = abs(unsqueeze(samples.places + offset, -1) - integers(integer_range(0, pixels)));
  return squeeze(reduce(Prim::ReduceSum, relu(1.0 - distance) * unsqueeze(samples.weights, -1), 2), 2);
}

/// A mean is separable: two products, whose work does not depend on how many samples a region has.
Value average_by_products(const Value& x, const Value& images, const Samples& rows, const Samples& columns) {
  const int64_t height = x.dim(1), width = x.dim(2), all_rows = x.dim(0) * height;
  const Value by_row =
      matmul(pixel_shares(rows, images * whole(height), all_rows), reshape(x, {all_rows, width * x.dim(3)}));
  return matmul(unsqueeze(pixel_shares(columns, 0.0, width), 1),
                reshape(by_row, {by_row.dim(0), by_row.dim(1), width, x.dim(3)}));
}

Results roi_align(Op& op) {
  const Value &x = op.input(0), &boxes = op.input(1);
  if (x.rank() != 4 || x.size() == 0 || boxes.shape() != Shape{op.input(2).size(), 4})
    fail("it takes images of two dimensions, and four coordinates for each index of an image");
  const bool averages = op.choice("mode", {"avg", "max"}) == "avg";
  const bool is_centred =
      op.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == "half_pixel" &&
      op.opset >= 16;
  const std::array bins{op.integer("output_width", 1), op.integer("output_height", 1)};
  const int64_t ratio = op.integer("sampling_ratio", 0), regions = boxes.dim(0);
  if (ratio < 0 || bins[0] < 1 || bins[1] < 1) fail("its output's size must be positive, and its ratio not negative");
  element_count(Shape{bins[0], bins[1], std::max<int64_t>(ratio, 1)});
  const Value corners = unsqueeze(op.if_taken(boxes), 1) * op.real("spatial_scale", 1) - (is_centred ? 0.5 : 0.0);
  std::vector<Samples> samples;
  for (int64_t side = 0; side < 2; ++side) {
    const Value start = slice(corners, 2, side, 1), size = slice(corners, 2, side + 2, 1) - start;
    samples.push_back(
        bin_samples(start, is_centred ? size : max(size, 1.0), bins[side], ratio, x.dim(3 - side), averages));
  }
  const Value images = reshape(checked_positions(op.if_taken(op.input(2)), x.dim(0)), {regions, 1, 1});
  const Value pixels = move_axis(x, 1, -1);
  const Value pooled = averages && ratio == 0 ? average_by_products(pixels, images, samples[1], samples[0])
                                              : pool_by_loading(pixels, images, samples[1], samples[0], averages);
  return move_axis(relabel(pooled, x.dtype()), -1, 1);
}

constexpr auto kSamplingOperators = std::to_array<Operator>({
    {"GridSample", 2, grid_sample, "two dimensions; nearest and linear"},
    {"AffineGrid", 2, affine_grid, "the size must be known"},
    {"RoiAlign", 3, roi_align,
     "boxes may be computed at run time; a `sampling_ratio` of 0 makes every region cost as much as the whole image"},
});

}  // namespace

OperatorFamily sampling_operators() { return {"Sampling", kSamplingOperators}; }

}  // namespace pimcc
