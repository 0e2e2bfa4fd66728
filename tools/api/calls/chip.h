// A chip in full, in either format.
#pragma once

#include "ir/target/explain.h"
#include "ir/target/peak.h"
#include "tools/driver/chip_choice.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

enum class ChipFormat : uint8_t { Native, Pimsim };

struct ChipRequest {
  ChipChoice chip;
  ChipFormat format = ChipFormat::Native;
  std::string output;  // pimsim-nn's network file goes beside it
  bool peak = false;
  bool explain = false;

  /// Empty if none is written.
  std::filesystem::path network_file() const;
};

struct ChipResult : Remarks {
  Chip chip;
  Json file;                 // the content of its file, in the format asked for
  int64_t weights = 0;       // that its crossbars hold
  std::optional<Peak> peak;  // if it was asked for

  std::vector<Account> costs;  // likewise

  /// The peak and the costs if there are any, else the file.
  Json to_json() const;
};

ChipResult chip(const ChipRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
