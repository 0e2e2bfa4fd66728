// One HTML page on a program or a sweep.
#pragma once

#include "ir/program/program.h"
#include "tools/driver/chip_choice.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

struct ReportRequest {
  std::string folder;  // a program, or a sweep's results
  std::string output;  // without one, the page is only returned
  std::string title;   // by default the folder's name
  ChipChoice chip;
  std::shared_ptr<const Program> program;  // is used instead of the folder,
  Json compile_report = Json::object();    // with the compiler's report on it
  std::optional<Json> sweep;               // or SweepResult::to_json()
};

struct ReportResult : Remarks {
  std::string html;
  std::string written;  // the file that has it, if any

  Json to_json() const { return Json::object().set("file", written).set("bytes", html.size()); }
};

ReportResult report(const ReportRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
