// pimcc sweep
#include <algorithm>

#include "ir/base/text.h"
#include "tools/api/calls/sweep.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

Row table_row(const Json& row, const std::vector<std::string>& keys) {
  Row cells = {row.at("model").as_string()};
  for (const std::string& key : keys) {
    const Json& value = row.at(key);  // a varied 'chips' gives way to the count that was used
    cells.push_back(value.is_string() ? value.as_string() : value.dump());
  }
  const auto cell = [&](const char* key, auto format) {
    cells.push_back(row.find(key) != nullptr ? format(row.at(key).as_double()) : "");
  };
  cell("latency_ns", format_time);
  cell("interval_ns", format_time);
  cell("energy_pj", format_energy);
  cell("area_mm2", [](double area) { return fmt::format("{:.4g} mm2", area); });
  if (row.find("device_error") != nullptr) {
    cell("device_error", [](double error) { return fmt::format("{:.4g}", error); });
  } else {
    cell("device_accuracy", format_percent);
  }
  const Json* reason = row.find("reason");
  if (reason != nullptr) cells.push_back(split(split(reason->as_string(), '\n').front(), ';').front());
  if (row.at("pareto").as_bool()) cells.emplace_back("Pareto");
  return cells;
}

void print_table(const Console& console, const api::SweepResult& result, const std::filesystem::path& folder) {
  constexpr size_t kMostShown = 64;
  const std::vector<Json>& rows = result.rows;
  const bool shows_all = rows.size() <= kMostShown;
  const auto has = [&](const char* key) {
    return std::ranges::any_of(rows, [&](const Json& row) { return row.find(key) != nullptr; });
  };
  const char* const score_name = has("device_error") ? "error" : "accuracy";
  Row header = {"model"};
  header.insert(header.end(), result.keys.begin(), result.keys.end());
  header.insert(header.end(), {"latency", "interval", "energy", "area", has("samples") ? score_name : ""});
  std::vector<Row> table;
  for (const Json& row : rows) {
    if (shows_all || row.at("pareto").as_bool()) table.push_back(table_row(row, result.keys));
  }
  console.table(header, table);
  console.print("{} of {} {} in {} ({} refused){}", rows.size(), counted(result.points, "point"),
                rows.size() == 1 ? "is" : "are", (folder / "results.csv").string(), result.count("refused"),
                shows_all ? "" : "; above is the Pareto front");
}

void print_findings(const Console& console, const api::SweepResult& result, const Criterion& objective) {
  const Json& findings = result.findings;
  console.print("the search measured {}, and ruled out {} without compiling",
                counted(findings.at("points_measured").as_int(), "point"), findings.at("points_ruled_out").as_int());
  for (const Json& best : findings.at("best_by_model").members()) {
    if (best.is_null()) continue;
    const Row cells = table_row(best, result.keys);
    std::vector<std::string> point;
    for (size_t key = 0; key < result.keys.size(); ++key) point.push_back(result.keys[key] + "=" + cells[key + 1]);
    console.print("best for {}: {}, with {} {}", best.key(), join(point, " "), objective.key,
                  best.at(objective.key).dump());
  }
}

int sweep_and_print(const api::SweepRequest& request, Console& console) {
  const api::SweepResult result = console.call(api::sweep, request);
  print_table(console, result, request.output);
  if (request.goal.given()) print_findings(console, result, request.goal.objective);
  const int64_t bugs = result.count("bug");
  const int64_t mismatches = result.count("mismatch");
  if (bugs > 0) Console::error(fmt::format("{} met a bug in pimcc; please report the reasons", counted(bugs, "point")));
  if (mismatches > 0)
    Console::error(fmt::format("the outputs of {} differ from the model's", counted(mismatches, "point")));
  if (bugs > 0) return kExitBug;
  return mismatches > 0 ? kExitMismatch : kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_sweep_command() { return make_command(sweep_and_print); }

}  // namespace pimcc::cli
