#include "ir/base/cgroups.h"

#include <algorithm>
#include <fstream>

#include "ir/base/text.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> lines_of(const fs::path& file) {
  std::ifstream stream(file);
  std::vector<std::string> lines;
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// No limit is written as "max" or -1, and gives 0, as a missing file does.
int64_t number_in(const fs::path& file, int position = 0) {
  std::ifstream stream(file);
  int64_t number = 0;
  for (int i = 0; i <= position; ++i) stream >> number;
  return stream ? std::max<int64_t>(number, 0) : 0;
}

void tighten(CgroupLimits& limits, const fs::path& group) {
  for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (const int64_t bytes = number_in(group / file); bytes > 0)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
  const auto apply_quota = [&](int64_t quota, int64_t period) {
    if (quota > 0 && period > 0) limits.processors = std::min(limits.processors, (quota - 1) / period + 1);
  };
  apply_quota(number_in(group / "cpu.max"), number_in(group / "cpu.max", 1));
  apply_quota(number_in(group / "cpu.cfs_quota_us"), number_in(group / "cpu.cfs_period_us"));
}

struct Mount {
  fs::path top_group;  // a container sees only its own part of the hierarchy
  fs::path folder;
  std::vector<std::string> controllers;  // one empty name in version 2, as in /proc/self/cgroup
};

/// The format is that of proc_pid_mountinfo(5).
std::vector<Mount> cgroup_mounts(const fs::path& root) {
  std::vector<Mount> mounts;
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    const std::vector<std::string> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 4 || !dash[1].starts_with("cgroup")) continue;
    mounts.push_back(
        {fields[3], root / fs::path(fields[4]).relative_path(), split(dash[1] == "cgroup2" ? "" : dash[3], ',')});
  }
  return mounts;
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  CgroupLimits limits;
  const std::vector<Mount> mounts = cgroup_mounts(root);
  for (const std::string& line : lines_of(root / "proc/self/cgroup")) {
    const std::vector<std::string> fields = split(line, ':');  // number, controllers, group
    if (fields.size() < 3) continue;
    const fs::path group = line.substr(fields[0].size() + fields[1].size() + 2);
    for (const Mount& mount : mounts) {
      if (std::ranges::count(mount.controllers, split(fields[1], ',').front()) == 0) continue;
      const fs::path below = group.lexically_relative(mount.top_group);
      if (below.empty() || *below.begin() == "..") continue;
      fs::path folder = mount.folder;
      tighten(limits, folder);
      for (const fs::path& step : below) tighten(limits, folder /= step);
    }
  }
  return limits;
}

}  // namespace pimcc
