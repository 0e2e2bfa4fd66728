// Which changes to the chip would pay, for one model.
#pragma once

#include "tools/driver/compiling.h"
#include "tools/studies/advise/advice.h"

namespace pimcc::api {

struct AdviseRequest {
  std::string model;
  ImportOptions import;
  CompilerSettings compiler;
  ChipChoice chip;
};

struct AdviseResult : Remarks {
  Advice advice;

  Json to_json() const;
};

AdviseResult advise(const AdviseRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
