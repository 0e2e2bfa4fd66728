// pimcc chip
#include "ir/support/text.h"
#include "tools/api/calls/chip.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

int call_and_print(const api::ChipRequest& request, Console& console) {
  const api::ChipResult result = console.call(api::chip, request);
  if (request.output.empty()) {
    console.write(result.file.pretty());
    return kExitSuccess;
  }
  const Chip& chip = result.chip;
  console.print("Wrote {} ({})", request.output, api::describe_chip(chip));
  console.table({}, {{"weights", format_count(result.weights)},
                     {"one mvmul", format_time(chip.array_ns(chip.precision.activation))},
                     {"area", fmt::format("{:.4g} mm2", chip.area_mm2())}});
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_chip_command() { return make_command(call_and_print); }

}  // namespace pimcc::cli
