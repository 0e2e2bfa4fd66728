// How near the chip's arithmetic comes to the ideal one, and what to do if it is useless.
#pragma once

#include <functional>

#include "sim/device/device.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

struct ChipCheck {
  double signal_to_error_db = 0;  // of the worst output
  std::string worst_output;
  int64_t saturated = 0;  // values that lay beyond their format's range

  bool is_useless() const;
};

/// Both are the program's outputs.
ChipCheck compare_with_ideal(const Program& program, const std::vector<Tensor>& on_chip,
                             const std::vector<Tensor>& ideal, int64_t saturated);

/// Measures each layer's error during `run`, which repeats the computation with the arrays that it is given. The
/// warning begins with `finding`, and names the worst layer and a remedy.
void warn_of_useless_arithmetic(const Program& program, const Chip& chip, ArrayModel& device,
                                const std::function<void(ArrayModel&)>& run, const std::string& finding,
                                Reporter& reporter);

}  // namespace pimcc::api
