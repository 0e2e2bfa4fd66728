// pimcc opt
#include "ir/base/error.h"
#include "tools/api/calls/opt.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

int opt_and_print(const api::OptRequest& request, Console& console) {
  if (request.file.empty() && !request.list_passes) fail("opt needs a file: pimcc opt FILE --passes A,B");
  const api::OptResult result = console.call(api::opt, request);
  if (request.list_passes) {
    std::vector<Row> rows;
    for (const Pass& pass : result.passes) {
      const std::string_view level = level_name(pass.reads);
      rows.push_back({std::string(pass.name), std::string(level), std::string(pass.summary)});
    }
    console.table({"pass", "reads", "what it does"}, rows);
  } else if (result.written.empty()) {
    console.write(result.text);
  }
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_opt_command() { return make_command(opt_and_print); }

}  // namespace pimcc::cli
