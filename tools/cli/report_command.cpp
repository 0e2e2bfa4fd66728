// pimcc report
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "tools/api/calls/report.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

int report_and_print(const api::ReportRequest& request, Console& console) {
  if (request.output.empty() && request.figures.empty()) fail("report needs -o FILE for the page, or --figures DIR");
  const api::ReportResult result = console.call(api::report, request);
  if (!result.written.empty()) console.print("Wrote {} ({})", result.written, format_bytes(std::ssize(result.html)));
  if (!request.figures.empty())
    console.print("Wrote {} to {}", counted(std::ssize(result.figures), "figure"), request.figures);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_report_command() { return make_command(report_and_print); }

}  // namespace pimcc::cli
