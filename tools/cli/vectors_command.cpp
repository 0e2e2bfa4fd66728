// pimcc vectors
#include "ir/base/text.h"
#include "tools/api/calls/vectors.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

int write_and_print(const api::VectorsRequest& request, Console& console) {
  const api::VectorsResult result = console.call(api::vectors, request);
  console.table({}, {{"array groups", format_count(result.counts.groups)},
                     {"products", format_count(result.counts.products)},
                     {"written to", result.written}});
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_vectors_command() { return make_command(write_and_print); }

}  // namespace pimcc::cli
