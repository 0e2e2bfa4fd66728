// Memories of one float for each address, which take space only where a program touches them.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "ir/program/operands.h"

namespace pimcc::values {

/// The same local range in every sample.
struct Planes {
  float* first = nullptr;
  int64_t length = 0;
  int64_t stride = 0;

  float* operator[](int64_t sample) const { return first + sample * stride; }
};

/// One plane of floats for each sample.
class LocalMemory {
 public:
  LocalMemory() = default;
  LocalMemory(int64_t bytes, int64_t planes);

  int64_t bytes() const { return bytes_; }
  /// To at least that size, with what it holds.
  void grow(int64_t bytes, int64_t planes);
  /// From a float to the next sample's.
  int64_t plane_stride() const { return plane_stride_; }

  /// The first element's float in the first plane. The elements are within the memory.
  float* at(const Elements& elements) {
    for (int64_t page = elements.begin() / kPage, last = (elements.end() - 1) / kPage; page <= last; ++page) {
      if (is_marked_[page] == 0) mark(page);
    }
    return floats_.get() + elements.address;
  }

 private:
  static constexpr int64_t kPage = 1024;
  void mark(int64_t page);

  int64_t bytes_ = 0;
  int64_t planes_ = 0;
  int64_t plane_stride_ = 0;
  std::unique_ptr<float[]> floats_;
  std::vector<uint8_t> is_marked_;
};

/// A core's local memory, seen as bytes or as packed elements of any width. Each view has floats of its own.
class CoreMemory {
 public:
  void grow(int64_t bytes, int64_t pipe_addresses, int64_t planes);
  int64_t bytes() const { return views_[0].bytes(); }
  /// The elements are within the memory.
  Planes at(const Elements& elements) {
    if (elements.count == 0) return {nullptr, 0, 0};
    if (elements.is_packed()) return packed(elements);
    if (elements.is_piped())
      return {pipes_.at(elements.moved(-PipeAddress::kFirst)), elements.count, pipes_.plane_stride()};
    return {views_[0].at(elements), elements.count, views_[0].plane_stride()};
  }
  /// What the other views had in the same bits is lost.
  void note_written(const Elements& elements) {
    if (is_packed_ && !elements.is_piped()) forget_others(elements);
  }

 private:
  Planes packed(const Elements& elements);
  void forget_others(const Elements& written);

  std::array<LocalMemory, kByteBits> views_;  // by width; the first is that of bytes
  LocalMemory pipes_;
  int64_t planes_ = 0;
  bool is_packed_ = false;  // anything so far
};

/// Threads may use it at once, for different addresses.
class GlobalMemory {
 public:
  explicit GlobalMemory(std::span<const float> constants) : constants_(constants) {}

  void read(int64_t address, int64_t count, float* target);
  void write(int64_t address, int64_t count, const float* source);

  /// Refuses a tensor of another shape, and integers that a float32 cannot hold.
  void place(const TensorPlace& place, const Tensor& tensor);
  /// With the place's type. Refuses an element that nothing wrote.
  Tensor collect(const TensorPlace& place);
  /// As float32, with NaN where nothing was written.
  Tensor probe(const TensorPlace& place);

 private:
  static constexpr int64_t kPage = 4096;
  float* find_page(int64_t page, bool create);
  void read_initial(int64_t address, int64_t count, float* target) const;
  std::vector<float> gather(const TensorPlace& place, bool must_be_written);

  std::span<const float> constants_;
  std::mutex mutex_;
  std::unordered_map<int64_t, std::unique_ptr<float[]>> pages_;
};

}  // namespace pimcc::values
