// pimcc protect
#include "ir/base/text.h"
#include "tools/api/calls/protect.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

const char* figure_name(const api::Standing& standing) {
  constexpr std::array kNames = {"top-1", "error", "perplexity"};
  return kNames.at(static_cast<size_t>(standing.figure));
}

void print_steps(const Console& console, const api::Protection& search) {
  std::vector<Row> rows = {
      {"(start)", "", search.start.format(search.start.device), "", format_energy(search.start.energy_pj)}};
  const api::Standing* before = &search.start;
  for (const auto& [layer, change, after] : search.steps) {
    rows.push_back({layer, change, after.format(after.device),
                    fmt::format("{:+.1f}", 100 * (before->loss - after.loss)), format_energy(after.energy_pj),
                    fmt::format("{:+.1f}%", 100 * (after.energy_pj / before->energy_pj - 1))});
    before = &after;
  }
  console.table({"layer", "setting", figure_name(search.start), "points", "energy", "change"}, rows);
}

Row standing_row(const std::string& name, const api::Standing& standing) {
  return {name,
          standing.format(standing.device),
          fmt::format("{:.1f}", 100 * standing.loss),
          format_energy(standing.energy_pj),
          format_time(standing.latency_ns),
          format_count(standing.crossbars)};
}

int protect_and_print(const api::ProtectRequest& request, Console& console) {
  const api::ProtectResult result = console.call(api::protect, request);
  console.print("On {}", api::describe_chip(result.chip));
  const char* unit = result.outcome.figure == api::Figure::Perplexity ? "tokens" : "samples";
  console.print("\nThe search, on {} {}, with {} under ideal numerics:", format_count(result.search_samples), unit,
                result.search.start.format(result.search.start.ideal));
  print_steps(console, result.search);
  console.print("\nThe result, on {} other {}:", format_count(result.held_out_samples), unit);
  std::vector<Row> rows = {standing_row("unprotected", result.unprotected), standing_row("protected", result.outcome)};
  if (result.all_digital) rows.push_back(standing_row("all digital", *result.all_digital));
  console.table({"", figure_name(result.outcome), "points lost", "energy", "latency", "crossbars"}, rows);
  console.print("\nThe settings:");
  rows.clear();
  for (const LayerRule& rule : result.search.rules) rows.push_back({rule.pattern, rule.settings.text()});
  console.table({}, rows);
  if (!request.output.empty()) console.print("Wrote {}, for --layers", request.output);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_protect_command() { return make_command(protect_and_print); }

}  // namespace pimcc::cli
