#include "tools/studies/sweep/sweep_folder.h"

#include <algorithm>
#include <set>

#include "ir/base/digest.h"
#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/wording.h"
#include "ir/formats/versions.h"
#include "tools/studies/sweep/sweep_table.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

constexpr const char* kRosterFile = "plan.json";
constexpr const char* kTableFile = "results.csv";
constexpr const char* kRowsFolder = "rows";

fs::path row_file(const std::string& id) {
  if (id.find_first_not_of("0123456789abcdef") != std::string::npos)
    fail("{} is damaged: '{}' is no point's id", kRosterFile, id);
  return fs::path(kRowsFolder) / (id + ".json");
}

}  // namespace

Json read_sweep_file(const fs::path& file) {
  Json json = Json::read(file);
  if (!json.is_object() || json.find(version_key(Format::SweepFolder)) == nullptr)
    fail("'{}' was not written by {}; choose another folder", file.string(), command_ref("sweep"));
  try {
    return begin_file(Format::SweepFolder).merge(upgraded(std::move(json), Format::SweepFolder));
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

Json sweep_results(const Json& keys, int64_t points, const std::vector<Json>& rows) {
  return begin_file(Format::SweepFolder).set("keys", keys).set("points", points).set("rows", rows);
}

std::optional<Json> SweepFolder::roster_in(const fs::path& folder) {
  if (!fs::exists(folder / kRosterFile)) return std::nullopt;
  return read_sweep_file(folder / kRosterFile);
}

SweepFolder::SweepFolder(fs::path folder, const Json& roster, const NoteTaker& note)
    : folder_(std::move(folder)),
      roster_(begin_file(Format::SweepFolder).merge(roster)),
      rows_(roster_.at("points").items().size()) {
  make_folder(folder_);
  const PathLock beginning(folder_, PathLock::Mode::Exclusive);
  const std::optional<Json> earlier = roster_in(folder_);
  for (const char* name : {kTableFile, kSweepResultsFile}) {
    if (fs::exists(folder_ / name) && !earlier) {
      fail("'{}' was not written by pimcc, which will not replace it; choose another folder",
           (folder_ / name).string());
    }
  }
  make_folder(folder_ / kRowsFolder);
  if (earlier && *earlier != roster_) {
    const PathLock alone(folder_ / kRowsFolder, PathLock::Mode::ExclusiveIfFree);
    const bool has_locks = beginning.held();
    if (has_locks && !alone.held()) refuse_rival();
    keep_earlier(*earlier, note);
  }
  running_.emplace(folder_ / kRowsFolder, PathLock::Mode::Shared);
  write_file(folder_ / kRosterFile, roster_.pretty());
  gather(folder_);
}

void SweepFolder::refuse_rival() const {
  fail("another sweep is running in '{}', with other models, chips or options; wait for it, or choose another folder",
       folder_.string());
}

void SweepFolder::keep_earlier(const Json& earlier, const NoteTaker& note) const {
  std::set<std::string> ids;
  for (size_t point = 0; point < rows_.size(); ++point) ids.insert(id(point));
  std::vector<fs::path> files;
  int64_t lacking = 0;
  for (const Json& point : earlier.at("points").items()) {
    const std::string& earlier_id = point.at("id").as_string();
    if (!fs::exists(folder_ / row_file(earlier_id))) continue;
    files.push_back(row_file(earlier_id));
    if (!ids.contains(earlier_id)) ++lacking;
  }
  if (lacking == 0) return;

  const fs::path kept = folder_ / ("earlier_" + Digest().add(earlier.dump()).text());
  files.insert(files.end(), {kSweepResultsFile, kTableFile, kRosterFile});
  for (const fs::path& file : files) {
    if (fs::exists(folder_ / file)) write_file(kept / file, read_file(folder_ / file));
  }
  if (note) {
    note(
        fmt::format("the folder's sweep had other models, chips or options, or another build of pimcc, so {} of its "
                    "rows are not this one's; its results are kept in '{}'",
                    lacking, kept.string()));
  }
}

void SweepFolder::add(size_t point, Json row) {
  // A bug in pimcc is shown, but not kept: the point is tried again next time.
  if (row.at("status").as_string() != "bug") write_file(folder_ / row_file(id(point)), row.pretty());
  rows_[point] = std::move(row);
}

bool SweepFolder::gather(const fs::path& source) {
  bool found = false;
  for (size_t point = 0; point < rows_.size(); ++point) {
    if (has(point) || !fs::exists(source / row_file(id(point)))) continue;
    try {
      Json row = Json::read(source / row_file(id(point)));
      row.at("status").as_string();
      rows_[point] = std::move(row);
    } catch (const UserError&) {
      continue;  // damaged, by a power cut for instance: the point counts as not done
    }
    found = true;
    if (source != folder_) write_file(folder_ / row_file(id(point)), read_file(source / row_file(id(point))));
  }
  return found;
}

std::vector<Json> SweepFolder::finished_rows() const {
  std::vector<Json> rows;
  for (size_t point = 0; point < rows_.size(); ++point) {
    const std::optional<Json>& row = rows_[point];
    if (row) rows.push_back(Json(roster_.at("points").items()[point].at("values")).merge(*row));
  }
  mark_pareto_front(rows);
  return rows;
}

Json SweepFolder::write_results(const Json& more) const {
  // A file system may not show one machine's locks to another.
  if (read_file(folder_ / kRosterFile) != roster_.pretty()) refuse_rival();
  Json results = sweep_results(roster_.at("keys"), std::ssize(rows_), finished_rows()).merge(more);
  write_file(folder_ / kSweepResultsFile, results.pretty());
  write_file(folder_ / kTableFile, results_to_csv(results));
  return results;
}

Json merge_sweeps(const std::vector<std::string>& shard_folders, const fs::path& folder, const NoteTaker& note) {
  std::optional<Json> roster;
  for (const std::string& shard : shard_folders) {
    const std::optional<Json> own = SweepFolder::roster_in(shard);
    if (!own) fail("'{}' holds no sweep: it has no {}", shard, kRosterFile);
    if (roster && *roster != *own) {
      fail("'{}' and '{}' are not shards of one sweep: their models, chips, options or builds of pimcc differ",
           shard_folders.front(), shard);
    }
    roster = own;
  }
  if (!roster) fail("there is nothing to merge");
  SweepFolder merged(folder, *roster, note);
  for (const std::string& shard : shard_folders) merged.gather(shard);
  return merged.write_results();
}

}  // namespace pimcc
