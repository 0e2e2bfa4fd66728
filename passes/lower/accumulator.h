// Combines runs of pixels into a box of outputs, without ever clearing it or copying into it first.
#pragma once

#include "passes/lower/task_builder.h"

namespace pimcc {

/// A pixel's first contribution is only noted; the second combines with it straight into the pixel's home.
class Accumulator {
 public:
  /// `code` is Vvadd or Vvmax. A pixel is `channels` elements of `bits` bits.
  Accumulator(TaskBuilder& builder, Opcode code, int64_t channels, int64_t bits);

  /// Adds `count` pixels, whose results will lie back to back at `home`.
  void append(Ref home, int64_t count);
  Ref home(int64_t pixel) const { return pixels_[pixel].home; }
  /// Whether the pixels have no contribution yet and their homes are back to back.
  bool untouched(int64_t first, int64_t count) const;

  void add(int64_t first, int64_t count, Ref source);
  /// Brings every pixel home. One without a contribution becomes `empty`, which is one element.
  void settle(const Segment& empty = Segment::filled(0, 1));
  /// Where the pixels are if they lie back to back; else settles them.
  Ref settled_in_place(const Segment& empty = Segment::filled(0, 1));

 private:
  struct Pixel {
    Ref home;
    Ref value;  // where its running result is; unused until the first contribution
  };

  /// The pixels from `first`, at most `most`, that one instruction can treat together.
  int64_t run_length(int64_t first, int64_t most) const;

  TaskBuilder& builder_;
  Opcode code_;
  int64_t channels_;
  int64_t bits_;
  int64_t pixel_bytes_;
  std::vector<Pixel> pixels_;
};

}  // namespace pimcc
