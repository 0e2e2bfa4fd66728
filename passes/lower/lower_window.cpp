// Pools and depthwise convolutions: the vector unit combines shifted lines of the input.
#include <cmath>

#include "ir/base/arithmetic.h"
#include "passes/lower/accumulator.h"
#include "passes/lower/lowerings.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

struct WindowBox {
  int64_t image = 0;
  Extent first{};
  Extent size{};
  int64_t first_channel = 0;
  int64_t channels = 0;
};

class WindowTask {
 public:
  WindowTask(const Tiler& tiler, TaskBuilder& builder, const Node& node, const ConvShape& shape, const View& input,
             const WindowBox& box)
      : tiler_(tiler),
        arrays_(node.setup.arrays),
        code_bits_(tiler.graph()[node.operands[0]].type.bits),
        builder_(builder),
        shape_(shape),
        input_(input),
        box_(box),
        bits_(tiler.bits()),
        first_x_(std::max<int64_t>(0, shape.origin(1, box.first[1]))),
        width_(std::min(shape.in[1], shape.origin(1, box.first[1] + box.size[1] - 1) + shape.reach(1) + 1) - first_x_) {
  }

  /// Down the window first, then across it: the two passes cost KH + KW instead of KH x KW.
  Ref pool(Opcode code, Ref home, const Segment& empty) {
    Accumulator outputs(builder_, code, box_.channels, bits_);
    outputs.append(home, box_.size[0] * box_.size[1]);
    for (int64_t row = 0; row < box_.size[0]; ++row) {
      const std::vector<Tap> taps = taps_down(row);
      if (taps.empty()) continue;
      Accumulator column(builder_, code, box_.channels, bits_);
      column.append(builder_.scratch(width_ * box_.channels), width_);
      for (const Tap& tap : taps) add_line(column, tap.y);
      const Ref combined = column.settled_in_place();
      for (int64_t kx = 0; kx < shape_.window.kernel[1]; ++kx) {
        for_each_run(kx, [&](int64_t x, int64_t count, int64_t source) {
          outputs.add(row * box_.size[1] + x, count, combined + pixels(source));
        });
      }
    }
    return outputs.settled_in_place(empty);
  }

  /// `weights` is [KH, KW, C].
  Ref depthwise(const View& weights, int64_t weight_bits, Ref home) {
    Accumulator outputs(builder_, Opcode::Vvadd, box_.channels, bits_);
    outputs.append(home, box_.size[0] * box_.size[1]);
    const int64_t repeats = shape_.window.strides[1] == 1 ? box_.size[1] : 1;
    std::map<int64_t, Ref> factors;  // by tap, repeated over a run
    for (int64_t row = 0; row < box_.size[0]; ++row) {
      for (const Tap& tap : taps_down(row)) {
        for (int64_t kx = 0; kx < shape_.window.kernel[1]; ++kx) {
          const int64_t index = tap.ky * shape_.window.kernel[1] + kx;
          Ref products;
          Span made;
          for_each_run(kx, [&](int64_t x, int64_t count, int64_t source) {
            if (!factors[index].used()) {
              factors[index] = builder_.contiguous(
                  weights.select(Region(repeats, {index * shape_.channels + box_.first_channel, box_.channels})),
                  tiler_.for_weights(weight_bits).bits());
            }
            if (!products.used())
              std::tie(products, made.begin) = std::pair(builder_.scratch(box_.size[1] * box_.channels), x);
            builder_.emit(vector_op(Opcode::Vvmul, products + pixels(made.count), line(tap.y) + pixels(source),
                                    factors[index], count * box_.channels, {bits_, bits_, weight_bits}));
            made.count += count;
          });
          if (made.count > 0) outputs.add(row * box_.size[1] + made.begin, made.count, products);
        }
      }
    }
    return outputs.settled_in_place();
  }

 private:
  struct Tap {
    int64_t ky, y;
  };

  int64_t pixels(int64_t count) const { return builder_.bytes(count * box_.channels); }

  /// The input rows of one row of the box, without those in the padding.
  std::vector<Tap> taps_down(int64_t row) const {
    std::vector<Tap> taps;
    for (int64_t ky = 0; ky < shape_.window.kernel[0] && width_ > 0; ++ky) {
      const int64_t y = shape_.origin(0, box_.first[0] + row) + ky * shape_.window.dilations[0];
      if (y >= 0 && y < shape_.in[0]) taps.push_back({ky, y});
    }
    return taps;
  }

  /// Calls visit(x in the box, count, x in the line) for the outputs whose tap kx is not in the padding.
  template <typename Visit>
  void for_each_run(int64_t kx, Visit&& visit) const {
    const int64_t stride = shape_.window.strides[1];
    const int64_t origin = shape_.origin(1, box_.first[1]) + kx * shape_.window.dilations[1];
    const int64_t begin = std::max<int64_t>(0, ceil_div(-origin, stride));
    const int64_t end = std::min(box_.size[1], ceil_div(shape_.in[1] - origin, stride));
    const int64_t run = stride == 1 ? end - begin : 1;
    for (int64_t x = begin; x < end; x += run) visit(x, run, origin + x * stride - first_x_);
  }

  Segments line_segments(int64_t y) const {
    return input_.select(box_region(shape_.in[1], shape_.channels, {box_.image * shape_.in[0] + y, first_x_},
                                    {1, width_}, box_.first_channel, box_.channels));
  }

  Ref line(int64_t y) {
    if (!lines_[y].used())
      lines_[y] = arrays_.reads_codes() ? decoded(line_segments(y)) : builder_.contiguous(line_segments(y));
    return lines_[y];
  }

  Ref decoded(const Segments& segments) {
    builder_.set_width(code_bits_);
    const Ref codes = builder_.contiguous(segments);
    builder_.set_width(bits_);
    const int64_t count = width_ * box_.channels;
    const Ref floats = builder_.scratch(count);
    builder_.emit(vector_op(Opcode::Vdecode, floats, codes, {}, count, {code_bits_, bits_}, arrays_.code_format));
    return floats;
  }

  /// A line in a few stretches of whole pixels is read where it lies.
  void add_line(Accumulator& column, int64_t y) {
    const Segments segments = line_segments(y);
    const bool in_place = !arrays_.reads_codes() && segments.size() <= guess::kLineSegmentsReadInPlace &&
                          std::all_of(segments.begin(), segments.end(), [&](const Segment& segment) {
                            return segment.contiguous() && segment.count % box_.channels == 0;
                          });
    if (!in_place) return column.add(0, width_, line(y));
    int64_t x = 0;
    for (const Segment& segment : segments) {
      column.add(x, segment.count / box_.channels, builder_.at(segment));
      x += segment.count / box_.channels;
    }
  }

  const Tiler& tiler_;
  const ArraySetup& arrays_;
  int64_t code_bits_;  // of the input, if it is codes
  TaskBuilder& builder_;
  const ConvShape& shape_;
  const View& input_;
  const WindowBox& box_;
  int64_t bits_;
  int64_t first_x_;  // of the input columns that the box reads
  int64_t width_;
  std::map<int64_t, Ref> lines_;
};

/// The channels that the input's producers keep together, if they split them evenly; else all.
int64_t natural_channels(const View& input, int64_t channels) {
  const Segment& first = input.segments()[0];
  return first.contiguous() && first.count >= guess::kFewestChannels && first.count < channels ? first.count : channels;
}

/// Boxes that give every core work, are wider than tall so that rows stream, and whose lines fit a buffer.
WindowBox choose_box(const Tiler& tiler, const ConvShape& shape, const View& input) {
  WindowBox box;
  const int64_t window_width = std::min(shape.reach(1) + 1, shape.in[1]);
  const int64_t line = tiler.capacity() / std::min(guess::kWindowLinesPerBuffer, shape.window.kernel[0]);
  box.channels = std::clamp<int64_t>(line / window_width, 1, natural_channels(input, shape.channels));
  const int64_t grain = tiler.grain(
      static_cast<int64_t>(static_cast<double>(shape.pixels() * shape.channels) / tiler.plan().window_tasks_per_core),
      1);
  const int64_t pixels = std::max<int64_t>(1, grain / box.channels);
  const auto even = [](int64_t total, int64_t most) {
    return ceil_div(total, ceil_div(total, std::clamp<int64_t>(most, 1, total)));
  };
  const int64_t fitting = (line / box.channels - window_width) / shape.window.strides[1] + 1;
  const int64_t rows = even(shape.out[0], static_cast<int64_t>(std::sqrt(real(pixels) / guess::kWindowBoxAspect)));
  box.size[1] = even(shape.out[1], std::min(fitting, pixels / rows));
  box.size[0] = even(shape.out[0], box.size[1] == shape.out[1] ? pixels / box.size[1] : rows);
  return box;
}

}  // namespace

View lower_window(const Tiler& tiler, ValueId value, const Tail& tail) {
  const Node& node = tiler.graph()[value];
  const ConvShape shape = conv_shape(tiler.graph(), value);
  const Tiler reader =
      node.setup.arrays.reads_codes() ? tiler.at_width(tiler.graph()[node.operands[0]].type.bits) : tiler;
  const View& input = reader.view(node.operands[0]);
  const bool is_max = node.prim == Prim::MaxPool;
  const Segment empty = tiler.scalar(is_max ? -std::numeric_limits<float>::infinity() : 0);
  const View* weights = node.prim == Prim::Conv ? &tiler.view(node.operands[1]) : nullptr;
  const WindowBox full = choose_box(tiler, shape, input);

  std::vector<View::Piece> pieces;
  const auto compute = [&](const WindowBox& box) {
    Region region = box_region(shape.out[1], shape.channels, {box.image * shape.out[0] + box.first[0], box.first[1]},
                               box.size, box.first_channel, box.channels);
    TaskBuilder builder = tiler.begin_task();
    const int64_t elements = element_count(region);
    const Ref result =
        builder.result_bytes(elements * bytes_for_bits(tail.result_bits()), {.rest = tail.result_bits()});
    const Ref home = tail.result_bits() == tiler.bits() ? result : builder.scratch(elements);
    WindowTask task(tiler, builder, node, shape, input, box);
    const Ref values = weights != nullptr ? task.depthwise(*weights, tiler.graph()[node.operands[1]].type.bits, home)
                                          : task.pool(is_max ? Opcode::Vvmax : Opcode::Vvadd, home, empty);
    tail.apply(builder, region, values, result);
    pieces.push_back({builder.finish(), std::move(region)});
  };
  for (int64_t image = 0; image < shape.batch; ++image) {
    for (int64_t y = 0; y < shape.out[0]; y += full.size[0]) {
      for (int64_t x = 0; x < shape.out[1]; x += full.size[1]) {
        const Extent size{std::min(full.size[0], shape.out[0] - y), std::min(full.size[1], shape.out[1] - x)};
        for (int64_t channel = 0; channel < shape.channels; channel += full.channels) {
          compute({image, {y, x}, size, channel, std::min(full.channels, shape.channels - channel)});
        }
      }
    }
  }
  return View(pieces);
}

}  // namespace pimcc
