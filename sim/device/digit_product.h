// The column sums of a few rows of cells, by the processor's integer dot products.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace pimcc::device {

/// The instructions that multiply. All give the same sums.
enum class DotUnit : uint8_t { Plain, Avx2, Avx512, Vnni };
/// Those that this processor has, the fastest last.
std::span<const DotUnit> dot_units();

class DigitProduct {
 public:
  /// Lines of digits are multiplied so many at a time.
  static constexpr int64_t kLines = 4;
  static constexpr int64_t kBlock = 16;  // columns

  /// Whole cells stay exact, and others keep 11 to 15 bits. Nothing if the sums are too large for that.
  static std::optional<DigitProduct> pack(std::span<const float> cells, int64_t width, int64_t largest_digit);

  /// A line is so many words, each of which has the digits of two or four rows.
  int64_t words() const { return words_; }
  bool has_bytes() const { return has_bytes_; }
  int64_t padded_width() const { return padded_width_; }
  /// What 1 in a sum stands for.
  float unit() const { return unit_; }

  /// Both hold kLines lines, one after the other.
  void multiply(const int32_t* lines, int32_t* sums, DotUnit unit = dot_units().back()) const;

 private:
  struct alignas(kBlock * sizeof(int32_t)) Block {
    int32_t words[kBlock];
  };

  int64_t words_ = 0;
  int64_t padded_width_ = 0;
  bool has_bytes_ = false;
  float unit_ = 1;
  int32_t bias_ = 0;           // by which bytes exceed their cells, so that none is negative
  std::vector<Block> blocks_;  // by block of columns, then by word
};

}  // namespace pimcc::device
