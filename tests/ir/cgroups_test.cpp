#include "ir/base/cgroups.h"

#include "tests/support/refusals.h"

namespace pimcc {
namespace {

using Files = std::vector<std::pair<std::string, std::string>>;

CgroupLimits limits_with(const std::string& groups, const std::string& mounts, const Files& files) {
  const testing::TemporaryFolder root;
  write_file(root / "proc/self/cgroup", groups);
  write_file(root / "proc/self/mountinfo", "20 1 8:1 / / rw - ext4 /dev/sda1 rw\n" + mounts);
  for (const auto& [name, content] : files) write_file(root / ("sys/fs/cgroup/" + name), content + "\n");
  return read_cgroup_limits(root.path());
}

TEST_CASE("the tightest of nested version 2 groups counts") {
  const CgroupLimits limits =
      limits_with("0::/slurm/job_7/step_0\n", "30 20 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n",
                  {{"slurm/memory.max", "9000"},
                   {"slurm/job_7/memory.max", "4000"},
                   {"slurm/job_7/cpu.max", "250000 100000"},
                   {"slurm/job_7/step_0/memory.max", "max"},
                   {"slurm/job_7/step_0/cpu.max", "max 100000"},
                   {"slurm/job_8/memory.max", "10"}});
  CHECK(limits.memory_bytes == 4000);
  CHECK(limits.processors == 3);
}

TEST_CASE("version 1 has a hierarchy for each controller") {
  const CgroupLimits limits = limits_with("5:memory:/job/step\n3:cpu,cpuacct:/other\n0::/\n",
                                          "31 20 0:27 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
                                          "32 20 0:28 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n",
                                          {{"memory/memory.limit_in_bytes", "9223372036854771712"},
                                           {"memory/job/memory.limit_in_bytes", "5000"},
                                           {"memory/other/memory.limit_in_bytes", "10"},
                                           {"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                                           {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                                           {"cpu,cpuacct/other/cpu.cfs_quota_us", "50000"},
                                           {"cpu,cpuacct/other/cpu.cfs_period_us", "100000"}});
  CHECK(limits.memory_bytes == 5000);
  CHECK(limits.processors == 1);
}

TEST_CASE("a container's own group is at the top of its mount") {
  const CgroupLimits limits = limits_with("5:memory:/docker/abc\n",
                                          "31 20 0:27 /docker/abc /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory\n",
                                          {{"memory/memory.limit_in_bytes", "7000"}});
  CHECK(limits.memory_bytes == 7000);
  CHECK(limits.processors == INT64_MAX);
  CHECK(limits_with("", "", {}).memory_bytes == INT64_MAX);
}

}  // namespace
}  // namespace pimcc
