#include "tools/studies/sweep/sweep_goal.h"

#include <algorithm>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "tools/driver/parsing.h"
#include "tools/studies/sweep/sweep_table.h"

namespace pimcc {
namespace {

std::vector<std::string> keys_of(const SweepGoal& goal) {
  std::vector<std::string> keys = {goal.objective.key};
  for (const Requirement& requirement : goal.requirements) keys.push_back(requirement.key);
  return keys;
}

}  // namespace

std::optional<double> Criterion::cost(const Json& row) const {
  const Json* value = row.find(key);
  if (value == nullptr) return std::nullopt;
  const double number = value->is_null() ? HUGE_VAL : value->as_double();  // the lifetime of cells that never wear
  return higher_is_better ? -number : number;
}

bool Requirement::is_violated_by(const Json& row) const { return cost(row) > (higher_is_better ? -limit : limit); }

std::string Requirement::text() const { return fmt::format("{}{}{}", key, higher_is_better ? ">=" : "<=", limit); }

Requirement parse_requirement(const std::string& text) {
  const size_t sign = std::min(text.find("<="), text.find(">="));
  if (sign == std::string::npos)
    fail("{} takes KEY<=X or KEY>=X, such as 'area_mm2<=50' with its quotes, not '{}'", option_ref("require"), text);
  const std::string key(trim(text.substr(0, sign)));
  const std::string label = fmt::format("the limit on '{}', which is in the unit of that name,", key);
  return {{key, text[sign] == '>'}, api::parse_real(label, std::string(trim(text.substr(sign + 2))))};
}

void SweepGoal::check() const {
  if (!given()) {
    if (requirements.empty() && !budget) return;
    fail("{} and {} belong to a search; add {} or {}", option_ref("require"), option_ref("budget"),
         option_ref("minimize", "KEY"), option_ref("maximize", "KEY"));
  }
  const std::vector<std::string> known = numeric_columns();
  for (const std::string& key : keys_of(*this)) {
    if (std::ranges::count(known, key) == 0)
      fail("a sweep measures no number '{}'{}\nIt has {}.", key, did_you_mean(key, known), join(known, ", "));
  }
}

void SweepGoal::check_measured(const Json& row) const {
  if (row.at("status").as_string() != "ok") return;
  for (const std::string& key : keys_of(*this)) {
    if (row.find(key) != nullptr) continue;
    fail("this sweep does not measure '{}'; accuracies need {}, errors {}, the interval {} above 1, and tokens {}", key,
         option_ref("images"), option_ref("check"), option_ref("samples"), option_ref("context"));
  }
}

bool SweepGoal::admits(const Json& row) const {
  const auto is_met = [&](const Requirement& limit) { return limit.cost(row) && !limit.is_violated_by(row); };
  return row.at("status").as_string() == "ok" && objective.cost(row) && std::ranges::all_of(requirements, is_met);
}

const Json* SweepGoal::best_of(const std::vector<Json>& rows) const {
  const Json* best = nullptr;
  for (const Json& row : rows) {
    if (admits(row) && (best == nullptr || objective.cost(row) < objective.cost(*best))) best = &row;
  }
  return best;
}

Json SweepGoal::to_json() const {
  Json limits = Json::array();
  for (const Requirement& requirement : requirements) limits.push(requirement.text());
  return Json::object()
      .set(objective.higher_is_better ? "maximize" : "minimize", objective.key)
      .set("require", std::move(limits))
      .set("budget", budget ? Json(*budget) : Json());
}

}  // namespace pimcc
