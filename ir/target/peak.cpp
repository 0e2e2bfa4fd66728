#include "ir/target/peak.h"

#include <algorithm>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

double operations(const Chip& chip, int64_t rows) { return 2 * real(rows * chip.weights_per_row()); }

/// Of one bank of ADCs and its crossbars. Either can be the limit.
double products_per_ns(const Chip& chip, int64_t crossbars) {
  const int64_t bits = chip.precision.activation;
  const double product_ns =
      chip.has_product_loops() ? chip.array_interval_ns(bits, 1, chip.whole_array()) : chip.array_ns(bits);
  return real(crossbars) / std::max(product_ns, real(crossbars) * chip.conversion_ns(bits));
}

double pj_per_operation(const Chip& chip, int64_t rows) {
  const Chip::ArrayUse use =
      chip.array_use(rows, chip.weights_per_row(), 1, chip.precision.weight, chip.device.differential);
  return chip.array_pj(chip.precision.activation, use).total() / operations(chip, rows);
}

Peak peak_of_kind(const Chip& chip) {
  constexpr double kTopsPerOperationPerNs = 1e-3;
  const int64_t rows = chip.crossbar.rows;
  Peak peak;
  if (chip.array_ns(chip.precision.activation) > 0) {
    const int64_t bank = chip.adc.shared_by;
    const int64_t full_banks = chip.crossbar.count / bank;
    const double core =
        real(full_banks) * products_per_ns(chip, bank) + products_per_ns(chip, chip.crossbar.count % bank);
    peak.tops = real(chip.cores) * core * operations(chip, rows) * kTopsPerOperationPerNs;
  }
  // A tile can do better than a full crossbar by leaving out a last, short band of rows.
  const int64_t whole_bands = rows > chip.dac.count ? rows - rows % chip.dac.count : rows;
  const double pj = std::min(pj_per_operation(chip, rows), pj_per_operation(chip, whole_bands));
  if (pj > 0) peak.tops_per_w = 1 / pj;
  return peak;
}

}  // namespace

Peak peak_of(const Chip& chip) {
  Peak peak = peak_of_kind(chip.of_kind(0));
  for (int32_t kind = 1; kind < chip.kind_count(); ++kind) {
    if (chip.parts_of_kind(kind).crossbar.count == 0) continue;
    const Peak other = peak_of_kind(chip.of_kind(kind));
    // A figure that is missing has no limit.
    peak.tops = peak.tops && other.tops ? std::optional(*peak.tops + *other.tops) : std::nullopt;
    peak.tops_per_w = peak.tops_per_w && other.tops_per_w ? std::max(peak.tops_per_w, other.tops_per_w) : std::nullopt;
  }
  return peak;
}

}  // namespace pimcc
