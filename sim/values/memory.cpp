#include "sim/values/memory.h"

#include <cmath>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/graph/shapes.h"
#include "sim/values/vector_unit.h"

namespace pimcc::values {
namespace {

/// Calls `visit` with each element's row-major index and address.
template <typename Visit>
void for_each_element(const TensorPlace& place, Visit visit) {
  Shape index(place.shape.size());
  int64_t address = place.address;
  for (int64_t flat = 0, count = element_count(place.shape); flat < count; ++flat) {
    visit(flat, address);
    for (size_t axis = index.size(); axis-- > 0;) {
      if (++index[axis] < place.shape[axis]) {
        address += place.strides[axis];
        break;
      }
      address -= place.strides[axis] * (place.shape[axis] - 1);
      index[axis] = 0;
    }
  }
}

float input_value(const TensorPlace& place, const Tensor& tensor, int64_t index) {
  const double value = tensor.at(index);
  if (is_float(place.dtype)) return std::isnan(value) ? NAN : static_cast<float>(value);
  if (!dtype_holds(place.dtype, value)) {
    fail("the input '{}' is {}, but its element {} is {}; give values of that type", place.name,
         dtype_name(place.dtype), index, value);
  }
  if (std::abs(value) > limits::kExactInteger) {
    fail("element {} of the input '{}' is {}; the chip's integers are exact only up to 2^24", index, place.name, value);
  }
  return static_cast<float>(value);
}

}  // namespace

LocalMemory::LocalMemory(int64_t bytes, int64_t planes)
    : bytes_(bytes),
      planes_(planes),
      plane_stride_(round_up(bytes, 16)),
      floats_(new float[planes * plane_stride_]),
      is_marked_(ceil_div(bytes, kPage)) {}

void LocalMemory::grow(int64_t bytes, int64_t planes) {
  if (bytes <= bytes_) return;
  LocalMemory larger(bytes, planes);
  for (int64_t page = 0; page < std::ssize(is_marked_); ++page) {
    if (is_marked_[page] == 0) continue;
    larger.mark(page);
    for (int64_t plane = 0; plane < planes_; ++plane) {
      std::copy_n(&floats_[plane * plane_stride_ + page * kPage], std::min(kPage, bytes_ - page * kPage),
                  &larger.floats_[plane * larger.plane_stride_ + page * kPage]);
    }
  }
  *this = std::move(larger);
}

void LocalMemory::mark(int64_t page) {
  for (int64_t plane = 0; plane < planes_; ++plane) {
    mark_unwritten(floats_.get() + plane * plane_stride_ + page * kPage, std::min(kPage, bytes_ - page * kPage));
  }
  is_marked_[page] = 1;
}

void CoreMemory::grow(int64_t bytes, int64_t pipe_addresses, int64_t planes) {
  pipes_.grow(pipe_addresses, planes);
  planes_ = planes;
  views_[0].grow(bytes, planes);
}

Planes CoreMemory::packed(const Elements& elements) {
  const auto [bits, index] = PackedAddress::decoded(elements.address);
  LocalMemory& view = views_[bits];
  view.grow(bytes() * kByteBits / bits, planes_);
  is_packed_ = true;
  return {view.at({index, elements.count, elements.step, elements.width}), elements.count, view.plane_stride()};
}

void CoreMemory::forget_others(const Elements& written) {
  const int32_t own = written.is_packed() ? PackedAddress::decoded(written.address).bits : 0;
  for (int32_t other = 0; other < kByteBits; ++other) {
    LocalMemory& view = views_[other];
    const int64_t bits = other == 0 ? kByteBits : other;
    const int64_t first = written.begin() * kByteBits / bits;
    const int64_t count = std::min(ceil_div(written.end() * kByteBits, bits), view.bytes()) - first;
    if (other == own || written.count == 0 || count <= 0) continue;
    float* const floats = view.at({first, count});
    for (int64_t plane = 0; plane < planes_; ++plane) mark_unwritten(floats + plane * view.plane_stride(), count);
  }
}

void GlobalMemory::read_initial(int64_t address, int64_t count, float* target) const {
  const int64_t constant = std::clamp<int64_t>(std::ssize(constants_) - address, 0, count);
  if (constant > 0) std::copy_n(&constants_[address], constant, target);
  mark_unwritten(target + constant, count - constant);
}

float* GlobalMemory::find_page(int64_t page, bool create) {
  const std::lock_guard lock(mutex_);
  if (const auto found = pages_.find(page); found != pages_.end()) return found->second.get();
  if (!create) return nullptr;
  std::unique_ptr<float[]> floats(new float[kPage]);
  read_initial(page * kPage, kPage, floats.get());
  return (pages_[page] = std::move(floats)).get();
}

void GlobalMemory::read(int64_t address, int64_t count, float* target) {
  for (int64_t part = 0; count > 0; address += part, target += part, count -= part) {
    part = std::min(count, kPage - address % kPage);
    if (const float* page = find_page(address / kPage, false)) {
      std::copy_n(page + address % kPage, part, target);
    } else {
      read_initial(address, part, target);
    }
  }
}

void GlobalMemory::write(int64_t address, int64_t count, const float* source) {
  for (int64_t part = 0; count > 0; address += part, source += part, count -= part) {
    part = std::min(count, kPage - address % kPage);
    std::copy_n(source, part, find_page(address / kPage, true) + address % kPage);
  }
}

void GlobalMemory::place(const TensorPlace& place, const Tensor& tensor) {
  if (tensor.shape != place.shape) {
    fail("the input '{}' has the shape {}, but the program was compiled for {}", place.name, format_shape(tensor.shape),
         format_shape(place.shape));
  }
  int64_t page = -1;
  float* floats = nullptr;
  for_each_element(place, [&](int64_t index, int64_t address) {
    if (address / kPage != page) floats = find_page(page = address / kPage, true);
    floats[address % kPage] = input_value(place, tensor, index);
  });
}

std::vector<float> GlobalMemory::gather(const TensorPlace& place, bool must_be_written) {
  std::vector<float> values;
  int64_t page = -1;
  const float* floats = nullptr;
  for_each_element(place, [&](int64_t index, int64_t address) {
    if (address / kPage != page) floats = find_page(page = address / kPage, false);
    float& value = values.emplace_back(floats != nullptr ? floats[address % kPage] : 0);
    if (floats == nullptr) read_initial(address, 1, &value);
    if (!is_unwritten(value)) return;
    if (must_be_written) {
      fail("nothing wrote element {} of the output '{}', at global address {}", index, place.name, address);
    }
    value = NAN;
  });
  return values;
}

Tensor GlobalMemory::collect(const TensorPlace& place) {
  Tensor tensor{place.dtype, place.shape, gather(place, true), {}};
  if (is_float(place.dtype)) return tensor;
  for (const float value : std::exchange(tensor.floats, {})) {
    if (!(std::abs(value) < 0x1p63F)) {
      fail("the {} output '{}' holds {}, which is no integer", dtype_name(place.dtype), place.name, value);
    }
    tensor.ints.push_back(place.dtype == DType::Bool ? int64_t{value != 0} : std::llrint(value));
  }
  return tensor;
}

Tensor GlobalMemory::probe(const TensorPlace& place) { return {DType::F32, place.shape, gather(place, false), {}}; }

}  // namespace pimcc::values
