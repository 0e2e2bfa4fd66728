// pimcc report
#include "ir/base/error.h"
#include "ir/base/text.h"
#include "tools/api/calls/report.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

int report_and_print(const api::ReportRequest& request, Console& console) {
  if (request.output.empty()) fail("report needs -o FILE, the page to write");
  const api::ReportResult result = console.call(api::report, request);
  console.print("Wrote {} ({})", result.written, format_bytes(std::ssize(result.html)));
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_report_command() { return make_command(report_and_print); }

}  // namespace pimcc::cli
