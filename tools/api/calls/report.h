// One HTML page, and figures, on a program, on several side by side, or on a sweep.
#pragma once

#include "ir/program/program.h"
#include "tools/driver/chip_choice.h"
#include "tools/driver/reporter.h"

namespace pimcc::api {

struct ReportRequest {
  std::string folder;               // a program, or a sweep's results
  std::vector<std::string> others;  // programs to set beside it
  std::string output;               // without one, the page is only returned
  std::string figures;              // a folder for an SVG file of each chart
  std::string python;               // that draws those; by default PIMCC_PYTHON, or the system's
  std::string title;
  ChipChoice chip;
  std::shared_ptr<const Program> program;  // is used instead of the folder,
  Json compile_report = Json::object();    // with the compiler's report on it,
  Json measurements = Json::object();      // and with RunResult::measurements()
  std::optional<Json> sweep;               // or SweepResult::to_json()
  std::vector<Json> compared;              // or the contents of reports on programs, side by side
};

struct ReportResult : Remarks {
  Json contents;  // what the page and the figures show; its keys may change with any release
  std::string html;
  std::string written;  // the file that has it, if any
  std::vector<std::string> figures;

  Json to_json() const { return Json::object().set("file", written).set("bytes", html.size()).set("figures", figures); }
};

ReportResult report(const ReportRequest& request, const Listener& listener = {});

}  // namespace pimcc::api
