#include "sim/device/digit_product.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "ir/base/arithmetic.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace pimcc::device {
namespace {

constexpr int64_t kLines = DigitProduct::kLines;
constexpr int64_t kBlock = DigitProduct::kBlock;

/// The work on some blocks of columns.
struct Panel {
  const int32_t* cells;
  const int32_t* lines;
  int32_t* sums;
  int64_t words;
  int64_t width;
  std::span<const int32_t> driven;  // the words in which any line has a digit
};

template <typename Digit, typename Cell>
void multiply_plainly(const Panel& panel) {
  constexpr int64_t kRows = sizeof(int32_t) / sizeof(Cell);
  for (int64_t line = 0; line < kLines; ++line) {
    int32_t sums[kBlock] = {};
    for (const int32_t word : panel.driven) {
      Digit digits[kRows];
      Cell cells[kBlock * kRows];
      std::memcpy(digits, &panel.lines[line * panel.words + word], sizeof(digits));
      std::memcpy(cells, &panel.cells[word * kBlock], sizeof(cells));
      for (int64_t column = 0; column < kBlock; ++column) {
        for (int64_t row = 0; row < kRows; ++row) sums[column] += digits[row] * cells[column * kRows + row];
      }
    }
    std::copy_n(sums, kBlock, panel.sums + line * panel.width);
  }
}

#ifdef __x86_64__
// Sums have the instructions' own type: with __m256i or __m512i, GCC copies each to another register and back.
using EightSums = int32_t __attribute__((vector_size(sizeof(__m256i))));
using SixteenSums = int32_t __attribute__((vector_size(sizeof(__m512i))));

template <bool kBytes>
__attribute__((target("avx2"))) void multiply_by_avx2(const Panel& panel) {
  EightSums sums[kLines][2] = {};
  for (const int32_t word : panel.driven) {
    const auto* cells = reinterpret_cast<const __m256i*>(&panel.cells[word * kBlock]);
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLines; ++line) {
      const __m256i digits = _mm256_set1_epi32(panel.lines[line * panel.words + word]);
      for (int half = 0; half < 2; ++half) {
        const __m256i dots = kBytes ? _mm256_madd_epi16(_mm256_maddubs_epi16(cells[half], digits), _mm256_set1_epi16(1))
                                    : _mm256_madd_epi16(cells[half], digits);
        sums[line][half] += reinterpret_cast<EightSums>(dots);
      }
    }
  }
#pragma GCC unroll 4
  for (int64_t line = 0; line < kLines; ++line) {
    for (int half = 0; half < 2; ++half)
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(panel.sums + line * panel.width) + half,
                          reinterpret_cast<__m256i>(sums[line][half]));
  }
}

/// VNNI's instructions are spelled out, since their intrinsics would tie the whole loop to processors that have them.
template <bool kBytes, DotUnit kUnit>
__attribute__((target("avx512bw"), always_inline)) inline SixteenSums add_dots(SixteenSums sums, __m512i cells,
                                                                               __m512i digits) {
  if constexpr (kUnit == DotUnit::Vnni && kBytes)
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(cells), "v"(digits));
  else if constexpr (kUnit == DotUnit::Vnni)
    asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(cells), "v"(digits));
  else if constexpr (kBytes)
    sums += reinterpret_cast<SixteenSums>(_mm512_madd_epi16(_mm512_maddubs_epi16(cells, digits), _mm512_set1_epi16(1)));
  else
    sums += reinterpret_cast<SixteenSums>(_mm512_madd_epi16(cells, digits));
  return sums;
}

template <bool kBytes, DotUnit kUnit, int kBlocks>
__attribute__((target("avx512bw"))) int64_t multiply_by_avx512(const Panel& panel, int64_t blocks) {
  if constexpr (kBlocks > 1) {
    if (blocks < kBlocks) return multiply_by_avx512<kBytes, kUnit, kBlocks / 2>(panel, blocks);
  }
  SixteenSums sums[kLines][kBlocks] = {};
  for (const int32_t word : panel.driven) {
    __m512i cells[kBlocks];
    for (int block = 0; block < kBlocks; ++block)
      cells[block] = _mm512_load_si512(&panel.cells[(block * panel.words + word) * kBlock]);
#pragma GCC unroll 4
    for (int64_t line = 0; line < kLines; ++line) {
      const __m512i digits = _mm512_set1_epi32(panel.lines[line * panel.words + word]);
      for (int block = 0; block < kBlocks; ++block)
        sums[line][block] = add_dots<kBytes, kUnit>(sums[line][block], cells[block], digits);
    }
  }
#pragma GCC unroll 4
  for (int64_t line = 0; line < kLines; ++line) {
    for (int block = 0; block < kBlocks; ++block)
      _mm512_storeu_si512(panel.sums + line * panel.width + block * kBlock,
                          reinterpret_cast<__m512i>(sums[line][block]));
  }
  return kBlocks;
}
#endif

/// Returns how many of the blocks it has done.
template <bool kBytes>
int64_t multiply_some([[maybe_unused]] DotUnit unit, const Panel& panel, [[maybe_unused]] int64_t blocks) {
#ifdef __x86_64__
  constexpr int kBlocksInRegisters = 4;
  if (unit == DotUnit::Vnni) return multiply_by_avx512<kBytes, DotUnit::Vnni, kBlocksInRegisters>(panel, blocks);
  if (unit == DotUnit::Avx512) return multiply_by_avx512<kBytes, DotUnit::Avx512, kBlocksInRegisters>(panel, blocks);
  if (unit == DotUnit::Avx2) {
    multiply_by_avx2<kBytes>(panel);
    return 1;
  }
#endif
  (kBytes ? multiply_plainly<int8_t, uint8_t> : multiply_plainly<int16_t, int16_t>)(panel);
  return 1;
}

template <typename Cell>
void pack_cells(std::span<const float> cells, int64_t width, float scale, float bias, int64_t words,
                std::byte* packed) {
  constexpr int64_t kRows = sizeof(int32_t) / sizeof(Cell);
  for (int64_t row = 0; row < std::ssize(cells) / width; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      const float scaled = cells[row * width + column] * scale + bias;
      const auto cell = static_cast<Cell>(scaled + std::copysign(0.5F, scaled));
      const int64_t word = (column / kBlock * words + row / kRows) * kBlock + column % kBlock;
      std::memcpy(packed + (word * kRows + row % kRows) * sizeof(Cell), &cell, sizeof(Cell));
    }
  }
}

}  // namespace

std::span<const DotUnit> dot_units() {
  static const std::vector<DotUnit> units = [] {
    std::vector<DotUnit> found{DotUnit::Plain};
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) found.push_back(DotUnit::Avx2);
    if (__builtin_cpu_supports("avx512bw")) found.push_back(DotUnit::Avx512);
    if (__builtin_cpu_supports("avx512vnni")) found.push_back(DotUnit::Vnni);
#endif
    return found;
  }();
  return units;
}

std::optional<DigitProduct> DigitProduct::pack(std::span<const float> cells, int64_t width, int64_t largest_digit) {
  constexpr int64_t kLargestByteDigit = 63;  // without VNNI, two products are added in 16 bits
  constexpr double kExactInFloat = 1 << 24;
  constexpr double kFewestSteps = 1 << 11;
  float least = 0;
  float most = 1;
  for (const float cell : cells) {
    least = std::min(least, cell);
    most = std::max(most, cell);
  }
  const int64_t rows = std::ssize(cells) / width;
  const double largest = std::max(most, -least);
  const double room = std::min<double>(INT16_MAX, INT32_MAX / real(rows * largest_digit) - 1);
  if (largest_digit > INT16_MAX || largest > room) return std::nullopt;
  const auto is_fraction = [](float cell) { return cell != static_cast<float>(static_cast<int32_t>(cell)); };
  const bool is_whole = std::ranges::count_if(cells, is_fraction) == 0;  // counting is vectorised, and searching is not
  if (is_whole ? real(rows * largest_digit) * largest >= kExactInFloat : room < 2 * kFewestSteps) return std::nullopt;

  DigitProduct product;
  product.has_bytes_ = is_whole && most - least <= UINT8_MAX && largest_digit <= kLargestByteDigit;
  product.bias_ = product.has_bytes_ ? static_cast<int32_t>(-least) : 0;
  product.unit_ = is_whole ? 1 : static_cast<float>(std::exp2(std::ceil(std::log2(largest / room))));
  product.words_ = ceil_div(rows, product.has_bytes_ ? 4 : 2);
  product.padded_width_ = round_up(width, kBlock);
  product.blocks_.resize(product.padded_width_ / kBlock * product.words_);
  (product.has_bytes_ ? pack_cells<uint8_t>
                      : pack_cells<int16_t>)(cells, width, 1 / product.unit_, static_cast<float>(product.bias_),
                                             product.words_, reinterpret_cast<std::byte*>(product.blocks_.data()));
  return product;
}

void DigitProduct::multiply(const int32_t* lines, int32_t* sums, DotUnit unit) const {
  thread_local std::vector<int32_t> buffer;
  buffer.resize(std::max<size_t>(buffer.size(), words_));
  int32_t* const driven = buffer.data();
  size_t count = 0;
  for (int32_t word = 0, words = static_cast<int32_t>(words_); word < words; ++word) {
    int32_t digits = 0;
    for (int64_t line = 0; line < kLines; ++line) digits |= lines[line * words + word];
    driven[count] = word;
    count += digits != 0 ? 1 : 0;
  }
  for (int64_t block = 0, blocks = padded_width_ / kBlock; block < blocks;) {
    const Panel panel{reinterpret_cast<const int32_t*>(&blocks_[block * words_]),
                      lines,
                      sums + block * kBlock,
                      words_,
                      padded_width_,
                      {driven, count}};
    block += (has_bytes_ ? multiply_some<true> : multiply_some<false>)(unit, panel, blocks - block);
  }
  for (int64_t line = 0; line < kLines && bias_ != 0; ++line) {
    const auto* const digits = reinterpret_cast<const uint8_t*>(lines + line * words_);
    const int32_t excess = bias_ * std::accumulate(digits, digits + words_ * sizeof(int32_t), 0);
    for (int32_t& sum : std::span(sums + line * padded_width_, padded_width_)) sum -= excess;
  }
}

}  // namespace pimcc::device
