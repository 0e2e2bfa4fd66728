// Lists a program's instructions, or exports them for pimsim-nn.
#pragma once

#include "ir/base/json.h"
#include "ir/program/program.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

struct DisasmRequest {
  std::string folder;  // a program, in any form
  std::string cores;   // such as "0,4-7"; empty is all
  int64_t first = 0;
  int64_t count = INT64_MAX;
  std::string pimsim_file;  // is written instead of a listing
};

/// The instructions of one core from `first` to before `end`. disassemble() gives the text of each.
struct CoreListing {
  int64_t core = 0;
  int64_t first = 0;
  int64_t end = 0;
};

struct DisasmResult : Remarks {
  Program program;
  std::vector<CoreListing> listings;
  std::string written;  // pimsim-nn's file, if any

  Json to_json() const;
};

DisasmResult disasm(const DisasmRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
