#include "tools/api/sweeps/sweep_grid.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"
#include "tools/api/option_table.h"
#include "tools/api/sweeps/sweep_range.h"

namespace pimcc::api {
namespace {

constexpr int64_t kMostSettings = 100'000;

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

/// A shorthand has several.
std::vector<const ChipKey*> rows_of(const std::string& key) {
  if (key == "crossbar.size") return {find_chip_key("crossbar.rows"), find_chip_key("crossbar.columns")};
  const ChipKey* row = find_chip_key(key);
  return row != nullptr ? std::vector{row} : std::vector<const ChipKey*>{};
}

/// Whether a better value of the chip key costs time, energy or area, as it would on a real chip.
bool has_modelled_cost(const std::string& key, const Chip& chip) {
  if (key == "timing_rules" || key == "chips") return true;
  return std::ranges::any_of(rows_of(key), [&](const ChipKey* row) {
    return row->has(kCharged) || (chip.scaling.enabled && !costs_scaled_by(*row, chip).empty());
  });
}

class Grid {
 public:
  Grid(const SweepRequest& request, Reporter& reporter) : request_(request), axes_(request.axes), reporter_(reporter) {
    add_options(options_, point_);
    for (const SweepAxis& axis : axes_) {
      const std::string key = canonical_key(axis.key);
      if (contains(keys_, key))
        fail("'{}' is varied twice; give all its values in one {}", axis.key, option_ref("vary"));
      if (axis.values.empty()) fail("'{}' is varied over no value; give at least one", axis.key);
      keys_.push_back(key);
      count_ *= std::ssize(axis.values);
      if (count_ > kMostSettings) fail("the grid has more than {} points a model; split the sweep", kMostSettings);
    }
  }

  std::vector<SweepSetting> expand() {
    std::vector<SweepSetting> settings;
    for (int64_t index = 0; index < count_; ++index) settings.push_back(setting_at(index));
    for (size_t axis = 0; axis < axes_.size(); ++axis) refuse_useless_values(settings, axis);
    if (axes_.empty() && !settings.front().problem.empty()) throw UserError(settings.front().problem);
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      warn_if_free(settings, axis);
      warn_if_pinned(settings.front().chip, axis);
    }
    return settings;
  }

 private:
  /// The chip key that an option stands for, else the key itself.
  std::string canonical_key(const std::string& key) const {
    std::vector<std::string> known = chip_key_names();
    if (contains(known, key) || split_kind_key(key)) return key;
    for (const Option& option : options_.rows()) {
      if (option.sweep_key.empty()) continue;
      if (option.name == key) return option.sweep_key;
      known.push_back(option.name);
    }
    fail("cannot vary '{}', which is neither a chip key nor an option{}", key, did_you_mean(key, known));
  }

  SweepSetting setting_at(int64_t index) {
    SweepSetting setting{.values = std::vector<std::string>(axes_.size())};
    for (size_t axis = axes_.size(); axis-- > 0; index /= std::ssize(axes_[axis].values)) {
      setting.values[axis] = axes_[axis].values[index % std::ssize(axes_[axis].values)];
    }
    point_.compiler = request_.compiler;
    point_.chip = request_.chip;
    point_.import.batch = request_.import.batch;
    point_.generation = request_.generation;
    ChipChoice& chip = point_.chip;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (const Option* option = options_.find(keys_[axis])) {
        option->set(setting.values[axis]);
      } else {
        chip.settings.push_back({keys_[axis], setting.values[axis]});
      }
    }
    setting.options = point_.compiler.options;
    setting.variant.batch = point_.import.batch;
    if (!targets_.contains(chip.target)) targets_[chip.target] = ChipChoice{chip.target}.resolve(reporter_);
    setting.chip = targets_[chip.target];
    try {
      setting.chip = ChipDescription(setting.chip, chip.settings).chip();
      if (point_.generation.given()) {
        setting.generation = point_.generation;
        const LanguageModelOptions model = point_.generation.model_options({});
        setting.variant.context = model.context;
        setting.variant.prefilled_tokens = model.prefilled_tokens;
      }
    } catch (const UserError& error) {
      setting.problem = error.what();
    }
    return setting;
  }

  static void refuse_useless_values(const std::vector<SweepSetting>& settings, size_t axis) {
    std::set<std::string> useful;
    for (const SweepSetting& setting : settings) {
      if (setting.problem.empty()) useful.insert(setting.values[axis]);
    }
    for (const SweepSetting& setting : settings) {
      if (!useful.contains(setting.values[axis])) throw UserError(setting.problem);
    }
  }

  void warn_if_free(const std::vector<SweepSetting>& settings, size_t axis) const {
    const std::string& key = keys_[axis];
    if (axes_[axis].values.size() < 2 || options_.find(key) != nullptr) return;
    const auto is_modelled = [&](const SweepSetting& setting) { return has_modelled_cost(key, setting.chip); };
    if (std::all_of(settings.begin(), settings.end(), is_modelled)) return;
    const std::string remedy = has_modelled_cost(key, Chip{}) ? setting_ref("scaling.enabled", "true") + " models it"
                                                              : "compare chip files with their own costs through " +
                                                                    option_ref("vary", "target=A,B");
    reporter_.warn(
        fmt::format("the cost of '{}' is not modelled, so its better values come free; {}", axes_[axis].key, remedy));
  }

  void warn_if_pinned(const Chip& chip, size_t axis) const {
    const std::vector<const ChipKey*> rows = rows_of(keys_[axis]);
    if (rows.empty() || axes_[axis].values.size() < 2) return;
    std::vector<std::string> pinned = costs_scaled_by(*rows.front(), chip);
    const std::set<std::string> given = request_.chip.stated_keys();
    std::erase_if(pinned, [&](const std::string& cost) { return !given.contains(cost) && !contains(keys_, cost); });
    if (pinned.empty()) return;
    reporter_.warn(fmt::format(
        "what is given for {} holds at every '{}' and is not scaled, so its better values come free; to scale these "
        "costs, state them in a chip file for {}",
        join(pinned, ", "), axes_[axis].key, option_ref("target")));
  }

  const SweepRequest& request_;
  const std::vector<SweepAxis>& axes_;
  Reporter& reporter_;
  SweepRequest point_;   // the chip and the compiler's options of the setting being made
  OptionTable options_;  // these set point_
  std::vector<std::string> keys_;
  int64_t count_ = 1;
  std::map<std::string, Chip> targets_;
};

/// Whether the key's values are paths or hold layers' names, in which dots and commas mean nothing to a sweep.
bool takes_text(const std::string& key) {
  SweepRequest request;
  OptionTable table;
  add_options(table, request);
  const Option* option = table.find(key);
  return option != nullptr && (option->kind == OptionKind::InputPath || option->repeats);
}

}  // namespace

SweepAxis parse_axis(const std::string& key, const std::string& list) { return parse_axis(key, split(list, ',')); }

SweepAxis parse_axis(const std::string& key, const std::vector<std::string>& items) {
  SweepAxis axis{std::string(trim(key)), {}};
  const bool is_text = takes_text(axis.key);
  for (const std::string& part : is_text ? items : split(join(items, ","), ',')) {
    const std::string value(trim(part));
    if (value.empty()) fail("'{}' is varied over an empty value or range; write {}=A,B,C", key, key);
    if (!is_text && value.find("..") != std::string::npos) {
      for (const std::string& step : expand_range(axis.key, value, kMostSettings)) axis.values.push_back(step);
    } else {
      axis.values.push_back(value);
    }
  }
  if (std::set(axis.values.begin(), axis.values.end()).size() < axis.values.size()) {
    fail("'{}' is varied over the same value twice: {}", key, join(items, ","));
  }
  return axis;
}

std::vector<SweepSetting> expand_grid(const SweepRequest& request, Reporter& reporter) {
  return Grid(request, reporter).expand();
}

}  // namespace pimcc::api
