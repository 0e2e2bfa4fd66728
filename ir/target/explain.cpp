#include "ir/target/explain.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "ir/base/text.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"
#include "ir/target/presets.h"

namespace pimcc {
namespace {

/// Empty for what is neither a cost nor a time.
std::string_view unit_of(const ChipKey& key) {
  switch (key.range.quantity) {
    case Quantity::Picojoules:
      return "pJ";
    case Quantity::Milliwatts:
      return "mW";
    case Quantity::Area:
      return "mm2";
    case Quantity::Nanoseconds:
    case Quantity::Period:
      return "ns";
    case Quantity::Bandwidth:
      return "GB/s";
    default:
      return matches_globs("*cycles !rules.*", std::string(key.name)) ? "cycles" : "";
  }
}

/// One kind of core, by a name that holds through all steps. The first has none.
struct KindName {
  std::string name;

  std::optional<Chip> in(const Chip& chip) const {
    for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
      if (name.empty() || (kind > 0 && chip.kind_name(kind) == name)) return chip.of_kind(kind);
    }
    return std::nullopt;
  }
  std::string label(const ChipKey& key) const {
    return name.empty() ? std::string(key.name) : kind_key(name, key.name);
  }
};

/// Calls visit(kind, key, the chip of that kind) for each cost and time that is not 0.
template <typename Visit>
void for_each_figure(const Chip& chip, const Visit& visit) {
  for (int32_t kind = 0; kind < chip.kind_count(); ++kind) {
    const Chip own = chip.of_kind(kind);
    const KindName name{kind == 0 ? "" : std::string(chip.kind_name(kind))};
    for (const ChipKey& key : chip_keys()) {
      if (!unit_of(key).empty() && (kind == 0 || key.is_by_kind()) && key.value(own).as_double() != 0)
        visit(name, key, own);
    }
  }
}

class Ledger {
 public:
  explicit Ledger(const ChipHistory& history) : history_(history) {
    for (const ChipStep& step : history) {
      chips_.push_back(step.description.chip());
      stated_.push_back(step.description.stated_keys());
    }
  }

  const Chip& last() const { return chips_.back(); }

  /// Goes back to where the key was stated. A kind of core that a step added began there as the first kind.
  Account account_of(KindName kind, const ChipKey& key) const {
    size_t step = history_.size() - 1;
    Chip chip = kind.in(last()).value_or(last());
    Account account{.key = kind.label(key), .unit = unit_of(key), .value = key.value(chip).as_double()};
    const std::vector<const law::Law*> laws = key.laws();
    for (const law::Law* obeyed : laws) account.factors.push_back({1, obeyed->formula, obeyed->source});
    while (step > 0 && !states(step, kind.label(key))) {
      std::optional<Chip> before = kind.in(chips_[step - 1]);
      if (before) {
        --step;
      } else {
        kind = {};
        before = chips_[step].of_kind(0);
      }
      for (size_t index = 0; index < laws.size() && chip.scaling.enabled; ++index)
        account.factors[index].factor *= laws[index]->factor(chip, *before);
      chip = std::move(*before);
    }
    std::erase_if(account.factors, [](const Account::Factor& by) { return std::abs(by.factor - 1) < kRounding; });
    account.stated = key.value(chip).as_double();
    account.stated_in = history_[step].name;
    account.source = source_of(history_[step], kind.label(key));
    return account;
  }

 private:
  static constexpr double kRounding = 1e-9;

  bool states(size_t step, const std::string& key) const {
    const bool is_access_time = key.ends_with("_memory.period") || key.ends_with("_cycles");
    return stated_[step].contains(key) ||
           (is_access_time && stated_[step].contains(key.substr(0, key.find('.')) + ".bandwidth"));
  }

  static std::string source_of(const ChipStep& step, const std::string& key) {
    const auto found =
        std::ranges::find_if(step.sources, [&](const ChipSetting& source) { return matches_globs(source.key, key); });
    return found != step.sources.end() ? found->value : "no source is given";
  }

  const ChipHistory& history_;
  std::vector<Chip> chips_;
  std::vector<std::set<std::string>> stated_;
};

/// The area is a sum, so a key's share is what goes when it is 0.
double area_through(const ChipKey& key, const Chip& chip) {
  Chip without = chip;
  key.assign(without, 0);
  // Each kind has a copy of what all share.
  for (CoreKind& kind : without.other_kinds) {
    Chip own = chip;
    static_cast<CoreParts&>(own) = kind.parts;
    key.assign(own, 0);
    kind.parts = static_cast<const CoreParts&>(own);
  }
  return chip.area_mm2() - without.area_mm2();
}

/// What the presets say of a cost, at the chip's sizes, speeds and technology. Empty if none has it.
std::vector<double> known_costs(const ChipKey& key, const Chip& chip) {
  std::vector<double> costs;
  for (const std::string& name : chip_preset_names()) {
    const Chip& preset = *find_preset(name);
    if (key.value(preset).as_double() == 0) continue;
    Chip probe = chip;
    probe.scaling = preset.scaling;
    key.assign(probe, key.value(preset));
    key.scale(probe, preset);
    costs.push_back(key.value(probe).as_double());
  }
  return costs;
}

/// The presets give a part's work as an energy, where a user may give its power.
std::vector<double> known_costs_in_any_form(const ChipKey& key, const Chip& chip) {
  const std::array<std::tuple<std::string_view, std::string_view, double>, 3> powers = {{
      {"crossbar.read_power", "crossbar.read_energy", chip.crossbar.read_ns},
      {"dac.dynamic_power", "dac.energy", chip.dac.cycles * chip.crossbar.period_ns},
      {"adc.dynamic_power", "adc.energy", chip.adc.cycles * chip.crossbar.period_ns},
  }};
  for (const auto& [power, energy, ns] : powers) {
    if (key.name != power || ns == 0) continue;
    std::vector<double> costs = known_costs(*find_chip_key(energy), chip);
    for (double& cost : costs) cost /= ns;
    return costs;
  }
  return known_costs(key, chip);
}

}  // namespace

Json Account::to_json() const {
  Json laws = Json::array();
  for (const Factor& by : factors)
    laws.push(Json::object().set("factor", by.factor).set("formula", by.formula).set("source", by.source));
  Json json = Json::object()
                  .set("key", key)
                  .set("value", value)
                  .set("unit", unit)
                  .set("stated", stated)
                  .set("stated_in", stated_in)
                  .set("source", source)
                  .set("factors", std::move(laws));
  if (total_mm2) json.set("total_mm2", *total_mm2);
  return json;
}

std::vector<Account> explain_costs(const ChipHistory& history) {
  const Ledger ledger(history);
  std::vector<Account> accounts;
  for_each_figure(ledger.last(), [&](const KindName& kind, const ChipKey& key, const Chip& own) {
    Account account = ledger.account_of(kind, key);
    if (key.range.quantity == Quantity::Area) {
      account.total_mm2 = key.is_by_kind() ? area_through(key, own) : area_through(key, ledger.last());
    }
    if (account.total_mm2 != 0.0) accounts.push_back(std::move(account));
  });
  return accounts;
}

std::vector<std::string> doubtful_costs(const ChipHistory& history) {
  constexpr double kFar = 10;
  std::set<std::string> stated;
  for (const ChipStep& step : history) {
    if (!step.is_preset) stated.merge(step.description.stated_keys());
  }
  std::vector<std::string> doubts;
  if (stated.empty()) return doubts;
  for_each_figure(history.back().description.chip(), [&](const KindName& kind, const ChipKey& key, const Chip& own) {
    if (!key.is_cost() || key.name == "area.other" || !stated.contains(kind.label(key))) return;
    const std::vector<double> known = known_costs_in_any_form(key, own);
    if (known.empty()) return;
    const auto [least, most] = std::ranges::minmax(known);
    const double value = key.value(own).as_double();
    if (value >= least / kFar && value <= most * kFar) return;
    doubts.push_back(fmt::format(
        "'{0}' is {1:.3g} {2}, far {3} the {4:.3g} to {5:.3g} {2} that published chips and our estimates give for such "
        "a "
        "part at {6} nm; check its unit, and what it is for",
        kind.label(key), value, unit_of(key), value < least ? "below" : "above", least, most, own.technology.node_nm));
  });
  return doubts;
}

}  // namespace pimcc
