// pimcc chip
#include "ir/base/text.h"
#include "tools/api/calls/chip.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

std::string format_peak(std::optional<double> figure, std::string_view unit) {
  return figure ? fmt::format("{:.4g} {}", *figure, unit) : fmt::format("unbounded {}", unit);
}

void print_account(const Account& account, const Console& console) {
  const std::string total = account.total_mm2 ? fmt::format(", {:.4g} mm2 in all", *account.total_mm2) : "";
  console.print("\n{} = {:.4g} {}{}", account.key, account.value, account.unit, total);
  console.print("    {:<10.4g} in {}; source: {}", account.stated, account.stated_in, account.source);
  for (const Account::Factor& by : account.factors)
    console.print("  x {:<10.4g} by {}; source: {}", by.factor, by.formula, by.source);
}

int chip_and_print(const api::ChipRequest& request, Console& console) {
  const api::ChipResult result = console.call(api::chip, request);
  if (request.output.empty() && !result.peak && !request.explain) {
    console.write(result.file.pretty());
    return kExitSuccess;
  }
  const Chip& chip = result.chip;
  if (request.output.empty()) {
    console.print("{}", api::describe_chip(chip));
  } else {
    console.print("Wrote {} ({})", request.output, api::describe_chip(chip));
  }
  const Technology& technology = chip.technology;
  std::vector<Row> rows = {{"technology", fmt::format("{} nm at {:.3g} V", technology.node_nm, technology.volts)},
                           {"weights", format_count(result.weights)},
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
  for (const Account& account : result.costs) print_account(account, console);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_chip_command() { return make_command(chip_and_print); }

}  // namespace pimcc::cli
