// A sweep on disk: plan.json holds the *roster* of its points, rows/ has a file for each finished one, and the results
// follow from those.
//
// A row is written whole or not at all, under a digest of all that it depends on. So a sweep can be killed at any
// moment, shards can share a folder, and a row is never reused for a model or a chip that has changed.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "ir/base/aside.h"
#include "ir/base/json.h"
#include "tools/studies/sweep/sweep.h"

namespace pimcc {

constexpr const char* kSweepResultsFile = "results.json";

/// Reads plan.json or results.json, and refuses a newer version.
Json read_sweep_file(const std::filesystem::path& file);

/// The content of results.json.
Json sweep_results(const Json& keys, int64_t points, const std::vector<Json>& rows);

class SweepFolder {
 public:
  /// Writes the roster. Refuses a folder whose results some other program wrote, or in which another sweep is running.
  /// An earlier sweep with rows that this roster lacks is first copied into a subfolder, of which `note` hears.
  SweepFolder(std::filesystem::path folder, const Json& roster, const NoteTaker& note);

  static std::optional<Json> roster_in(const std::filesystem::path& folder);

  bool has(size_t point) const { return rows_[point].has_value(); }
  const std::optional<Json>& row(size_t point) const { return rows_[point]; }
  const std::string& id(size_t point) const { return roster_.at("points").items()[point].at("id").as_string(); }
  void add(size_t point, Json row);
  /// Takes the rows that this roster lacks from a folder, which may be this one. Returns whether there were any.
  bool gather(const std::filesystem::path& source);
  /// With their keys, in the grid's order.
  std::vector<Json> finished_rows() const;
  /// Returns the content of results.json, which also gets the members of `more`.
  Json write_results(const Json& more = Json::object()) const;

 private:
  void keep_earlier(const Json& earlier, const NoteTaker& note) const;
  [[noreturn]] void refuse_rival() const;

  std::filesystem::path folder_;
  Json roster_;
  std::vector<std::optional<Json>> rows_;
  std::optional<PathLock> running_;  // shared by the shards of one roster
};

}  // namespace pimcc
