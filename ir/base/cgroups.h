// The limits that Linux's control groups put on this process, as containers and Slurm set them.
#pragma once

#include <cstdint>
#include <filesystem>

namespace pimcc {

struct CgroupLimits {
  int64_t memory_bytes = INT64_MAX;
  int64_t processors = INT64_MAX;  // the CPU quota, rounded up
};

/// The tightest of the process's own groups and their ancestors, in versions 1 and 2. /proc and the mounts that it
/// lists are looked for below `root`.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace pimcc
