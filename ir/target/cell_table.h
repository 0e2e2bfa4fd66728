// A user's own measurements of a memory cell. docs/device.md has the format.
#pragma once

#include <vector>

#include "ir/base/json.h"

namespace pimcc {

/// Conductances are fractions of a full cell's.
struct CellTable {
  struct Level {
    double target = 0;
    double mean = 0;
    double deviation = 0;
  };
  struct Reading {
    double seconds = 1;         // after programming
    std::vector<Level> levels;  // by rising target
  };
  std::vector<Reading> readings;  // by rising time
};

CellTable cell_table_from_json(const Json& json);
Json cell_table_to_json(const CellTable& table);

}  // namespace pimcc
