#include "passes/lower/accumulator.h"

#include "ir/base/arithmetic.h"

namespace pimcc {

Accumulator::Accumulator(TaskBuilder& builder, Opcode code, int64_t channels, int64_t bits)
    : builder_(builder), code_(code), channels_(channels), bits_(bits), pixel_bytes_(channels * bytes_for_bits(bits)) {}

void Accumulator::append(Ref home, int64_t count) {
  for (int64_t pixel = 0; pixel < count; ++pixel) pixels_.push_back({home + pixel * pixel_bytes_, {}});
}

int64_t Accumulator::run_length(int64_t first, int64_t most) const {
  const Pixel& head = pixels_[first];
  int64_t length = 1;
  for (; length < most; ++length) {
    const Pixel& pixel = pixels_[first + length];
    const Ref expected = head.value.used() ? head.value + length * pixel_bytes_ : Ref{};
    if (pixel.home != head.home + length * pixel_bytes_ || pixel.value != expected) break;
  }
  return length;
}

bool Accumulator::untouched(int64_t first, int64_t count) const {
  return !pixels_[first].value.used() && run_length(first, count) == count;
}

void Accumulator::add(int64_t first, int64_t count, Ref source) {
  while (count > 0) {
    const int64_t length = run_length(first, count);
    const Pixel head = pixels_[first];
    if (head.value.used()) {
      builder_.emit(vector_op(code_, head.home, head.value, source, length * channels_, {bits_, bits_}));
    }
    for (int64_t pixel = 0; pixel < length; ++pixel) {
      pixels_[first + pixel].value = (head.value.used() ? head.home : source) + pixel * pixel_bytes_;
    }
    first += length;
    count -= length;
    source = source + length * pixel_bytes_;
  }
}

void Accumulator::settle(const Segment& empty) {
  for (int64_t first = 0, length = 0; first < std::ssize(pixels_); first += length) {
    length = run_length(first, std::ssize(pixels_) - first);
    const Pixel& head = pixels_[first];
    if (head.value.used()) {
      if (head.value != head.home) builder_.emit(copy_op(head.home, head.value, length * pixel_bytes_, bits_));
    } else if (empty.is_fill()) {
      builder_.emit(fill_op(head.home, empty.offset, length * pixel_bytes_, bits_));
    } else {
      builder_.gather(head.home, {empty.part(0, length * channels_, 0)});
    }
  }
}

Ref Accumulator::settled_in_place(const Segment& empty) {
  const int64_t count = std::ssize(pixels_);
  if (pixels_[0].value.used() && run_length(0, count) == count) return pixels_[0].value;
  settle(empty);
  return pixels_[0].home;
}

}  // namespace pimcc
