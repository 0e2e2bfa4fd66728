#include "tools/api/sweep/sweep_folder.h"

#include <algorithm>

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/wording.h"
#include "tools/api/sweep/sweep.h"
#include "tools/api/sweep/sweep_table.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPlanFile = "plan.json";
constexpr const char* kTableFile = "results.csv";
constexpr const char* kVersionKey = "sweep_format_version";

int64_t chip_version(const Json& plan) {
  const Json* stated = plan.find(kChipVersionKey);
  return stated != nullptr ? stated->as_int() : 1;
}

}  // namespace

Json read_sweep_file(const fs::path& file) {
  Json json = Json::read(file);
  const Json* version = json.is_object() ? json.find(kVersionKey) : nullptr;
  if (version == nullptr)
    fail("'{}' was not written by {}; choose another folder", file.string(), command_ref("sweep"));
  if (version->as_int() > kSweepFormatVersion) {
    fail("{}: '{}' is {}, but this pimcc reads up to {}; use a newer pimcc", file.string(), kVersionKey,
         version->as_int(), kSweepFormatVersion);
  }
  return json;
}

Json sweep_results(const Json& keys, int64_t points, const std::vector<Json>& rows) {
  return Json::object().set(kVersionKey, kSweepFormatVersion).set("keys", keys).set("points", points).set("rows", rows);
}

std::optional<Json> SweepFolder::plan_in(const fs::path& folder) {
  if (!fs::exists(folder / kPlanFile)) return std::nullopt;
  return read_sweep_file(folder / kPlanFile);
}

SweepFolder::SweepFolder(fs::path folder, Json plan)
    : folder_(std::move(folder)),
      plan_(std::move(plan.set(kVersionKey, kSweepFormatVersion))),
      rows_(plan_.at("points").items().size()) {
  for (const char* name : {kTableFile, kSweepResultsFile, kPlanFile}) {
    if (fs::exists(folder_ / name) && !plan_in(folder_)) {
      fail("'{}' was not written by pimcc, which will not replace it; choose another folder",
           (folder_ / name).string());
    }
  }
  write_file(folder_ / kPlanFile, plan_.pretty());
  gather(folder_);
}

fs::path SweepFolder::row_file(const fs::path& folder, size_t point) const {
  if (id(point).find_first_not_of("0123456789abcdef") != std::string::npos)
    fail("{} is damaged: '{}' is no point's id", kPlanFile, id(point));
  return folder / "rows" / (id(point) + ".json");
}

void SweepFolder::add(size_t point, Json row) {
  // A bug in pimcc is shown, but not kept: the point is tried again next time.
  if (row.at("status").as_string() != "bug") write_file(row_file(folder_, point), row.pretty());
  rows_[point] = std::move(row);
}

bool SweepFolder::gather(const fs::path& source) {
  bool found = false;
  for (size_t point = 0; point < rows_.size(); ++point) {
    if (has(point) || !fs::exists(row_file(source, point))) continue;
    try {
      Json row = Json::read(row_file(source, point));
      row.at("status").as_string();
      rows_[point] = std::move(row);
    } catch (const UserError&) {
      continue;  // damaged, by a power cut for instance: the point counts as not done
    }
    found = true;
    if (source != folder_) write_file(row_file(folder_, point), read_file(row_file(source, point)));
  }
  return found;
}

std::vector<Json> SweepFolder::finished_rows() const {
  std::vector<Json> rows;
  for (size_t point = 0; point < rows_.size(); ++point) {
    const std::optional<Json>& row = rows_[point];
    if (row) rows.push_back(Json(plan_.at("points").items()[point].at("values")).merge(*row));
  }
  mark_pareto_front(rows);
  return rows;
}

Json SweepFolder::write_results(const Json& more) const {
  Json results = sweep_results(plan_.at("keys"), std::ssize(rows_), finished_rows()).merge(more);
  write_file(folder_ / kSweepResultsFile, results.pretty());
  write_file(folder_ / kTableFile, results_to_csv(results));
  return results;
}

std::optional<fs::path> keep_outdated_sweep(const fs::path& folder, const Json& plan) {
  const std::optional<Json> earlier = SweepFolder::plan_in(folder);
  if (!earlier || chip_version(*earlier) == chip_version(plan)) return std::nullopt;
  const fs::path aside = folder / fmt::format("chip_format_{}", chip_version(*earlier));
  SweepFolder kept(aside, *earlier);
  kept.gather(folder);
  kept.write_results();
  return aside;
}

Json merge_sweeps(const std::vector<std::string>& shard_folders, const fs::path& folder) {
  std::optional<Json> plan;
  for (const std::string& shard : shard_folders) {
    const std::optional<Json> own = SweepFolder::plan_in(shard);
    if (!own) fail("'{}' holds no sweep: it has no {}", shard, kPlanFile);
    if (plan && *plan != *own) {
      fail("'{}' and '{}' are not shards of one sweep: their models, chips or options differ", shard_folders.front(),
           shard);
    }
    plan = own;
  }
  if (!plan) fail("there is nothing to merge");
  if (const std::optional<Json> earlier = SweepFolder::plan_in(folder);
      earlier && chip_version(*earlier) != chip_version(*plan)) {
    fail(
        "'{}' holds a sweep made under version {} of the chip format, and these shards are of version {}; choose "
        "another folder",
        folder.string(), chip_version(*earlier), chip_version(*plan));
  }
  SweepFolder merged(folder, *plan);
  for (const std::string& shard : shard_folders) merged.gather(shard);
  return merged.write_results();
}

}  // namespace pimcc
