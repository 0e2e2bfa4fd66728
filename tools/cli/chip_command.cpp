// pimcc chip
#include "ir/base/text.h"
#include "tools/api/calls/chip.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

std::string format_peak(std::optional<double> figure, std::string_view unit) {
  return figure ? fmt::format("{:.4g} {}", *figure, unit) : fmt::format("unbounded {}", unit);
}

int chip_and_print(const api::ChipRequest& request, Console& console) {
  const api::ChipResult result = console.call(api::chip, request);
  if (request.output.empty() && !result.peak) {
    console.write(result.file.pretty());
    return kExitSuccess;
  }
  const Chip& chip = result.chip;
  if (request.output.empty()) {
    console.print("{}", api::describe_chip(chip));
  } else {
    console.print("Wrote {} ({})", request.output, api::describe_chip(chip));
  }
  std::vector<Row> rows = {{"weights", format_count(result.weights)},
                           {"one mvmul", format_time(chip.array_ns(chip.precision.activation))},
                           {"area", fmt::format("{:.4g} mm2", chip.area_mm2())}};
  if (result.peak) {
    const std::string widths =
        fmt::format("with {}-bit inputs and {}-bit weights", chip.precision.activation, chip.precision.weight);
    rows.push_back({"peak", fmt::format("{}, {}", format_peak(result.peak->tops, "TOPS"),
                                        chip.kind_count() > 1 ? "of all kinds, each at its own widths" : widths)});
    rows.push_back(
        {"peak efficiency", format_peak(result.peak->tops_per_w, "TOPS/W") + ", of arrays and converters only"});
  }
  console.table({}, rows);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_chip_command() { return make_command(chip_and_print); }

}  // namespace pimcc::cli
