#include "tools/api/idle_settings.h"

#include <fmt/core.h>
#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"
#include "tools/api/idle_causes.h"

namespace pimcc::api {
namespace idle {
namespace {

/// Those that are not at their defaults, whoever set them, and that a warning may be about.
Names cell_keys_in_use(const Device& device) {
  Names keys;
  for (const auto& [key, field] : {std::pair{"device.programming_noise", &Device::programming_noise},
                                   {"device.read_noise", &Device::read_noise},
                                   {"device.drift_exponent", &Device::drift_exponent},
                                   {"device.drift_spread", &Device::drift_spread},
                                   {"device.drift_time", &Device::drift_seconds}}) {
    if (device.*field != Device{}.*field) keys.insert(key);
  }
  return keys;
}

/// What a setting is called on that kind of core, if it reaches it.
std::optional<std::string> name_on_kind(const std::string& name, const Names& given, const Chip* chip, int32_t kind) {
  if (chip == nullptr) return name;
  const std::string prefix = kind_key(chip->kind_name(kind), "");
  if (name.starts_with(prefix)) return name.substr(prefix.size());
  if (matches_globs("kinds.*", name)) return std::nullopt;
  const ChipKey* key = find_chip_key(name == "crossbar.size" ? "crossbar.rows" : name);
  if (kind == 0 || key == nullptr || !key->is_by_kind()) return name;
  // A kind that these settings add begins as a copy of the first.
  const bool is_named = std::ranges::any_of(given, [&](const std::string& other) { return other.starts_with(prefix); });
  if (is_named && key->value(chip->of_kind(kind)) == key->value(chip->of_kind(0))) return name;
  return std::nullopt;
}

/// The first row that holds for a setting on one kind of core.
struct Cause {
  Row row;
  int64_t place = 0;

  /// Of the kinds' causes, the one to tell is that of the kind on which the setting comes nearest to an effect.
  auto rank() const { return std::tuple(row.verdict.is_warning, !row.verdict.is_certain, place); }
};

std::optional<Cause> first_cause(const std::vector<Row>& rows, const std::string& name, bool is_given) {
  const auto found = std::ranges::find_if(rows, [&](const Row& row) {
    return row.holds && (is_given || row.verdict.is_warning) && matches_globs(row.names, name);
  });
  if (found == rows.end()) return std::nullopt;
  return Cause{*found, found - rows.begin()};
}

/// What makes a part quicker costs area, even where the part does no work.
bool changes_area(const std::string& name, const Situation& point, int32_t kind) {
  if (point.chip == nullptr || point.call == Call::Inspect || point.call == Call::Vectors) return false;
  const ChipKey* key = find_chip_key(replaced(name, "_memory.bandwidth", "_memory.period"));
  return key != nullptr && costs_area(*key, point.chip->of_kind(kind));
}

/// For each setting that is idle on all the kinds of cores that it reaches, or that earns a warning on any.
std::map<std::string, Row> causes_at(const Names& given, const Situation& point) {
  Names in_use = given;
  if (point.chip != nullptr) in_use.merge(cell_keys_in_use(point.chip->device));
  if (in_use.empty()) return {};
  std::map<std::string, std::vector<Cause>> found;
  Names effective;
  for (int32_t kind = 0; kind < (point.chip != nullptr ? point.chip->kind_count() : 1); ++kind) {
    Names given_here;
    for (const std::string& name : given) {
      if (const auto own = name_on_kind(name, given, point.chip, kind)) given_here.insert(*own);
    }
    const std::vector<Row> rows = rows_for(given_here, point, kind);
    for (const std::string& name : in_use) {
      const auto own = name_on_kind(name, given, point.chip, kind);
      if (!own) continue;
      std::optional<Cause> cause = first_cause(rows, *own, given.contains(name));
      if (cause && cause->row.verdict.is_certain && changes_area(*own, point, kind)) {
        cause->row.verdict = kOnlyArea;
        if (point.call == Call::Chip) cause.reset();  // the area is what it prints
      }
      if (cause) {
        found[name].push_back(*cause);
      } else {
        effective.insert(name);
      }
    }
  }
  std::map<std::string, Row> causes;
  for (const auto& [name, by_kind] : found) {
    const Row& row = std::ranges::max_element(by_kind, {}, &Cause::rank)->row;
    if (row.verdict.is_warning || !effective.contains(name)) causes.emplace(name, row);
  }
  return causes;
}

std::string reference_to(const std::string& name) {
  return name.starts_with("--") ? option_ref(name.substr(2)) : "'" + name + "'";
}

}  // namespace
}  // namespace idle

void note_idle_settings(const std::set<std::string>& given, std::span<const Situation> points, Reporter& reporter) {
  std::map<std::string, idle::Row> causes;
  std::map<std::string, size_t> idle_points;
  for (const Situation& point : points) {
    for (const auto& [name, row] : idle::causes_at(given, point)) {
      causes.emplace(name, row);
      ++idle_points[name];
    }
  }
  std::map<std::pair<bool, std::string>, std::vector<std::string>> names_by_message;
  for (const auto& [name, row] : causes) {
    if (idle_points[name] < points.size() && !row.verdict.at_any_point) continue;
    const std::string message = fmt::format("{}: {}", row.verdict.words, row.reason);
    names_by_message[{row.verdict.is_warning, message}].push_back(idle::reference_to(name));
  }
  for (const auto& [remark, names] : names_by_message) {
    const auto& [is_warning, message] = remark;
    const std::string text = join(names, ", ") + " " + message;
    is_warning ? reporter.warn(text) : reporter.note(text);
  }
}

}  // namespace pimcc::api
