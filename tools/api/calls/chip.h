// A chip in full, in either format.
#pragma once

#include "tools/api/chip_choice.h"
#include "tools/api/reporter.h"

namespace pimcc::api {

enum class ChipFormat : uint8_t { Native, Pimsim };

struct ChipRequest {
  ChipChoice chip;
  ChipFormat format = ChipFormat::Native;
  std::string output;  // pimsim-nn's network file goes beside it
};

struct ChipResult : Remarks {
  Chip chip;
  Json file;            // the content of its file, in the format asked for
  int64_t weights = 0;  // that its crossbars hold

  Json to_json() const { return file; }
};

ChipResult chip(const ChipRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
