// pimcc advise
#include "ir/base/text.h"
#include "tools/api/calls/advise.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

void print_suggestions(const Console& console, const std::vector<api::Suggestion>& suggestions,
                       const api::Figures& present, const std::string& before_each) {
  std::vector<Row> rows;
  rows.reserve(suggestions.size());
  const std::string between = " " + before_each;
  for (const auto& [settings, figures, gain, area_growth] : suggestions) {
    rows.push_back({fmt::format("{:.2f}x", gain), fmt::format("{:+.1f}%", 100 * (area_growth - 1)),
                    format_time(figures.interval_ns.value_or(figures.latency_ns)), format_energy(figures.energy_pj),
                    before_each + join(settings, between)});
  }
  console.table({"gain", "area", present.interval_ns ? "interval" : "latency", "energy", "with"}, rows);
}

int advise_and_print(const api::AdviseRequest& request, Console& console) {
  const api::Advice advice = console.call(api::advise, request).advice;
  const api::Figures& present = advice.present;
  console.print("On {}", api::describe_chip(advice.chip));
  console.table({}, {{present.interval_ns ? "interval" : "latency",
                      format_time(present.interval_ns.value_or(present.latency_ns))},
                     {"energy", format_energy(present.energy_pj)},
                     {"area", fmt::format("{:.4g} mm2", present.area_mm2)},
                     {"limit", advice.limit}});
  std::vector<Row> layers;
  layers.reserve(advice.layers.size());
  for (const auto& [name, share, cause] : advice.layers)
    layers.push_back({name, format_percent(share), replaced(kCauseNames[static_cast<size_t>(cause)], "_", " ")});
  console.print("\nThe layers that hold the time");
  console.table({"layer", "critical path", "mostly"}, layers);
  if (advice.changes.empty()) {
    console.print("\nNone of the changes to the chip that were tried gains 2%.");
  } else {
    console.print("\nChanges to the chip, the best for their area first");
    print_suggestions(console, advice.changes, present, "--set ");
  }
  if (advice.compiler.empty()) {
    console.print("\nNone of the compiler's settings that were tried gains 2%.");
  } else {
    console.print("\nSettings of the compiler");
    print_suggestions(console, advice.compiler, present, "");
  }
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_advise_command() { return make_command(advise_and_print); }

}  // namespace pimcc::cli
