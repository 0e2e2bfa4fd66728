#include "tools/studies/sweep/sweep_table.h"

#include <fmt/core.h>
#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "ir/base/text.h"

namespace pimcc {
namespace {

constexpr std::array kMeasuredColumns = {"status",
                                         "pareto",
                                         "latency_ns",
                                         "interval_ns",
                                         "energy_pj",
                                         "area_mm2",
                                         "crossbar_utilisation",
                                         "cores_used",
                                         "crossbars_used",
                                         "instructions",
                                         "peak_local_bytes",
                                         "predicted_latency_ns",
                                         "lower_bound_ns",
                                         "match",
                                         "max_abs_error",
                                         "samples",
                                         "ideal_accuracy",
                                         "device_accuracy",
                                         "chip",
                                         "timing_rules",
                                         "version",
                                         "reason",
                                         "weights_missing",
                                         "macs",
                                         "tops",
                                         "power_w",
                                         "tops_per_w",
                                         "tops_per_mm2",
                                         "cell_occupancy",
                                         "chips",
                                         "cell_writes",
                                         "lifetime_runs",
                                         "first_token_ns",
                                         "tokens_per_s",
                                         "energy_pj_per_token",
                                         "global_bytes_per_token",
                                         "seeds",
                                         "device_accuracy_spread",
                                         "batch",
                                         "inputs_per_s",
                                         "energy_pj_per_input",
                                         "ideal_error",
                                         "device_error",
                                         "device_error_spread"};

constexpr std::array<std::string_view, 8> kColumnsOfWords = {"status",       "pareto",  "match",  "chip",
                                                             "timing_rules", "version", "reason", "weights_missing"};

std::vector<std::string> measured_columns() {
  std::vector<std::string> columns(kMeasuredColumns.begin(), kMeasuredColumns.end());
  for (const PartColumns& of_parts : {kEnergyColumns, kAreaColumns, kCriticalColumns}) {
    for (size_t part = 0; part < of_parts.parts.size(); ++part) columns.push_back(of_parts.name(part));
  }
  return columns;
}

using Drawbacks = std::array<double, 4>;

/// Less is better.
double inaccuracy_of(const Json& row) {
  if (const Json* error = row.find("device_error")) return error->as_double();
  const Json* accuracy = row.find("device_accuracy");
  return accuracy != nullptr ? -accuracy->as_double() : 0;
}

/// Time and energy are those of one input, so that batches compete fairly.
Drawbacks drawbacks_of(const Json& row) {
  const double batch = row.find("batch") != nullptr ? row.at("batch").as_double() : 1;
  return {row.at("latency_ns").as_double() / batch, row.at("energy_pj").as_double() / batch,
          row.at("area_mm2").as_double(), inaccuracy_of(row)};
}

bool dominates(const Drawbacks& a, const Drawbacks& b) {
  return a != b && std::equal(a.begin(), a.end(), b.begin(), std::less_equal<>());
}

bool is_number(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && *end == '\0';
}

/// A spreadsheet would run text that begins like a formula, unless an apostrophe comes first.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@\t\r") == 0 && !is_number(text)) text.insert(text.begin(), '\'');
  if (text.find_first_of(",;\"\r\n\t") == std::string::npos) return text;
  return '"' + join(split(text, '"'), "\"\"") + '"';
}

}  // namespace

void mark_pareto_front(std::vector<Json>& rows) {
  std::map<std::pair<std::string, std::string>, std::vector<std::pair<Drawbacks, Json*>>> contests;
  for (Json& row : rows) {
    row.set("pareto", false);
    if (row.at("status").as_string() != "ok") continue;
    contests[{row.at("model").as_string(), row.at("timing_rules").as_string()}].emplace_back(drawbacks_of(row), &row);
  }
  for (auto& [name, entries] : contests) {
    std::sort(entries.begin(), entries.end());  // whatever dominates an entry now comes before it
    std::vector<Drawbacks> front;
    for (const auto& entry : entries) {
      if (std::any_of(front.begin(), front.end(), [&](const Drawbacks& best) { return dominates(best, entry.first); }))
        continue;
      front.push_back(entry.first);
      entry.second->set("pareto", true);
    }
  }
}

std::string PartColumns::name(size_t part) const { return fmt::format("{}_{}_{}", prefix, parts[part], unit); }

void PartColumns::fill(Json& row, std::span<const double> values, double factor) const {
  for (size_t part = 0; part < parts.size(); ++part) row.set(name(part), values[part] * factor);
}

std::vector<std::string> numeric_columns() {
  std::vector<std::string> columns = measured_columns();
  std::erase_if(columns, [](const std::string& column) { return std::ranges::count(kColumnsOfWords, column) > 0; });
  return columns;
}

std::string results_to_csv(const Json& results) {
  std::vector<std::string> columns = {"model"};
  for (const Json& key : results.at("keys").items()) columns.push_back(key.as_string());
  for (const std::string& column : measured_columns()) {
    if (std::find(columns.begin(), columns.end(), column) == columns.end()) columns.emplace_back(column);
  }
  std::string text = join(columns, ",") + '\n';
  for (const Json& row : results.at("rows").items()) {
    std::vector<std::string> cells;
    for (const std::string& column : columns) {
      const Json* value = row.find(column);
      if (value == nullptr || value->dump() == "null") {
        cells.emplace_back();
      } else {
        cells.push_back(csv_cell(value->is_string() ? value->as_string() : value->dump()));
      }
    }
    text += join(cells, ",") + '\n';
  }
  return text;
}

}  // namespace pimcc
