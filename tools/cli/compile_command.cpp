// pimcc compile
#include "ir/base/error.h"
#include "tools/api/calls/compile.h"
#include "tools/cli/command.h"
#include "tools/cli/compile_report.h"

namespace pimcc::cli {
namespace {

int compile_and_print(const api::CompileRequest& request, Console& console) {
  if (request.output.empty()) fail("compile needs -o DIR, the folder for the program");
  const api::CompileResult result = console.call(api::compile, request);
  if (result.program) {
    print_compile_summary(console, result);
    if (request.detailed) print_compile_details(console, result.report);
  }
  console.print("Wrote {}", result.written);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_compile_command() { return make_command(compile_and_print); }

}  // namespace pimcc::cli
