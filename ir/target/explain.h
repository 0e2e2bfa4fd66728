// Where a chip's costs come from, and which of them a reviewer would doubt.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/target/description.h"

namespace pimcc {

/// The largest die that one exposure makes: 26 x 33 mm.
constexpr double kReticleMm2 = 858;

/// A cost or a time: the figure that was last stated for it, times the factor of each law since.
struct Account {
  struct Factor {
    double factor;
    std::string_view formula;
    std::string_view source;
  };

  std::string key;
  std::string_view unit;
  double value = 0;
  double stated = 0;
  std::string stated_in;
  std::string source;
  std::vector<Factor> factors;
  std::optional<double> total_mm2;  // of an area: what all such parts of the chip take

  Json to_json() const;
};

/// Of the history's last chip, without what is 0 and the areas of parts that it lacks.
std::vector<Account> explain_costs(const ChipHistory& history);

/// A sentence for each cost that the steps after the presets state, and that is far from every preset's.
std::vector<std::string> doubtful_costs(const ChipHistory& history);

}  // namespace pimcc
