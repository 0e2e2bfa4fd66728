#include "sim/values/stream_memory.h"

#include <cmath>

#include "ir/base/error.h"
#include "ir/graph/shapes.h"
#include "sim/values/vector_unit.h"

namespace pimcc::values {
namespace {

std::pair<int64_t, int64_t> extent_of(const TensorPlace& place) {
  int64_t begin = place.address;
  int64_t end = place.address + 1;
  for (size_t axis = 0; axis < place.shape.size(); ++axis) {
    const int64_t reach = place.strides[axis] * (place.shape[axis] - 1);
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

}  // namespace

HostRanges::HostRanges(const Program& program) {
  std::vector<std::pair<int64_t, int64_t>> extents;
  for (const auto* places : {&program.inputs, &program.outputs}) {
    for (const TensorPlace& place : *places) {
      if (element_count(place.shape) > 0) extents.push_back(extent_of(place));
    }
  }
  std::ranges::sort(extents);
  for (const auto& [begin, end] : extents) {
    if (edges_.empty() || begin > edges_.back()) {
      edges_.insert(edges_.end(), {begin, end});
    } else {
      edges_.back() = std::max(edges_.back(), end);
    }
  }
}

StreamMemory::StreamMemory(const Program& program, std::span<const float> constants,
                           std::span<const std::vector<Tensor>> samples)
    : host_(program) {
  for (const std::vector<Tensor>& inputs : samples) {
    if (inputs.size() != program.inputs.size())
      fail("the program has {} inputs, but {} were given", program.inputs.size(), inputs.size());
    GlobalMemory& buffers = buffers_.emplace_back(constants);
    for (size_t i = 0; i < inputs.size(); ++i) buffers.place(program.inputs[i], inputs[i]);
  }
}

void StreamMemory::read(int64_t round, int64_t address, int64_t count, float* target) {
  host_.split(address, count, [&](int64_t first, int64_t part, bool is_hosts) {
    buffers_[is_hosts ? round : 0].read(first, part, target + (first - address));
  });
}

void StreamMemory::write(int64_t round, int64_t address, int64_t count, const float* source) {
  host_.split(address, count, [&](int64_t first, int64_t part, bool is_hosts) {
    buffers_[is_hosts ? round : 0].write(first, part, source + (first - address));
  });
}

std::vector<float> StreamMemory::dump(int64_t address, int64_t count) {
  std::vector<float> values(count);
  read(rounds() - 1, address, count, values.data());
  std::ranges::replace_if(values, is_unwritten, NAN);
  return values;
}

}  // namespace pimcc::values
