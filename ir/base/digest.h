// A hash that is the same on every run, for ids that are stored.
#pragma once

#include <fmt/core.h>

#include <array>
#include <span>

#include "ir/base/tensor.h"

namespace pimcc {

/// 64-bit FNV-1a.
class Digest {
 public:
  template <typename Container>
  Digest& add(const Container& values) {
    for (const std::byte byte : std::as_bytes(std::span(values))) mix(static_cast<uint64_t>(byte));
    mix(values.size());
    return *this;
  }
  Digest& add(const Tensor& tensor) {
    if (tensor.is_missing()) add(std::array{tensor.missing_id});
    return add(tensor.shape).add(tensor.floats).add(tensor.ints);
  }

  uint64_t value() const { return state_; }
  std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  void mix(uint64_t value) { state_ = (state_ ^ value) * 0x100'0000'01B3; }
  uint64_t state_ = 0xCBF2'9CE4'8422'2325;
};

}  // namespace pimcc
