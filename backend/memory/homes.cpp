#include "backend/memory/homes.h"

#include <algorithm>
#include <map>
#include <utility>

namespace pimcc {
namespace {

constexpr int32_t kSeveral = -1;

/// Addresses that transfers cover, as far as those overlap.
struct Stretch {
  ByteRange range;
  int32_t cluster = kSeveral;
  int32_t chip = kSeveral;
  int64_t moved_bytes = 0;

  void join(const Stretch& other) {
    range.end = std::max(range.end, other.range.end);
    if (cluster != other.cluster) cluster = kSeveral;
    if (chip != other.chip) chip = kSeveral;
    moved_bytes += other.moved_bytes;
  }
};

/// Constants and spills.
std::vector<Stretch> movable_stretches(const CoreModule& module, int64_t first_spill) {
  const Program& image = module.image;
  const Chip& chip = module.chip();
  const int64_t constants_end = image.constants_end();
  std::vector<Stretch> transfers;
  std::vector<int64_t> tables;
  for (int32_t core = 0; core < std::ssize(module.cores); ++core) {
    const auto cluster = static_cast<int32_t>(chip.cluster_cores > 0 ? chip.cluster_of(core) : kSeveral);
    for (const Op& op : module.cores[core].ops) {
      if (op.code == Opcode::Sld)
        tables.insert(tables.end(), {op.table_row().table_address, op.table_row().index_address});
      if (op.code != Opcode::Ld && op.code != Opcode::St) continue;
      const bool is_movable = op.address() + op.len <= constants_end || op.address() >= first_spill;
      if (!is_movable || op.window != kNoWindow || image.is_resident(op.address(), chip)) continue;
      transfers.push_back(
          {{op.address(), op.address() + op.len}, cluster, static_cast<int32_t>(chip.chip_of(core)), op.len});
    }
  }
  std::ranges::sort(transfers, {}, &Stretch::range);
  std::vector<Stretch> stretches;
  for (const Stretch& transfer : transfers) {
    if (!stretches.empty() && transfer.range.begin < stretches.back().range.end) {
      stretches.back().join(transfer);
    } else {
      stretches.push_back(transfer);
    }
  }
  std::ranges::sort(tables);
  std::erase_if(stretches, [&](const Stretch& stretch) {
    const auto table = std::ranges::lower_bound(tables, stretch.range.begin);
    return table != tables.end() && *table < stretch.range.end;
  });
  return stretches;
}

/// The bytes that the memories of one level have given away.
class Room {
 public:
  Room(int64_t memories, int64_t bytes) : taken_(memories), bytes_(bytes) {}

  /// In that memory, or in all.
  bool take(int32_t owner, int64_t bytes) {
    const std::span<int64_t> own = owner == kSeveral ? std::span(taken_) : std::span(taken_).subspan(owner, 1);
    if (std::ranges::max(own) + bytes > bytes_) return false;
    for (int64_t& taken : own) taken += bytes;
    return true;
  }

 private:
  std::vector<int64_t> taken_;
  int64_t bytes_;
};

}  // namespace

void choose_homes(CoreModule& module, int64_t first_spill) {
  const Chip& chip = module.chip();
  std::vector<Home>& homes = module.image.homes;
  // A language model's prefill shares the memories with the program for one token, which keeps them.
  if ((chip.cluster_memory.bytes == 0 && chip.shared_memory.bytes == 0) || module.image.tokens_per_run > 1) return;
  std::vector<Stretch> stretches = movable_stretches(module, first_spill);
  std::ranges::stable_sort(stretches, std::greater<>(), [](const Stretch& stretch) {
    return real(stretch.moved_bytes) / real(stretch.range.size());
  });
  Room clusters(chip.chips * chip.clusters_per_chip(), chip.cluster_memory.bytes);
  Room chips(chip.chips, chip.shared_memory.bytes);
  std::map<int64_t, Home> chosen;
  for (const Home& of_state : std::exchange(homes, {})) {
    (of_state.level == MemoryLevel::Cluster ? clusters : chips).take(of_state.owner, of_state.bytes);
    chosen[of_state.address] = of_state;
  }
  for (const auto& [range, cluster, owner, moved_bytes] : stretches) {
    if (cluster != kSeveral && clusters.take(cluster, range.size())) {
      chosen[range.begin] = {range.begin, range.size(), MemoryLevel::Cluster, cluster};
    } else if (chips.take(owner, range.size())) {
      chosen[range.begin] = {range.begin, range.size(), MemoryLevel::Shared,
                             owner == kSeveral ? Home::kEveryChip : owner};
    }
  }
  for (const auto& [address, home] : chosen) {
    const bool continues = !homes.empty() && homes.back().address + homes.back().bytes == address &&
                           homes.back().level == home.level && homes.back().owner == home.owner;
    if (!continues) homes.push_back({address, 0, home.level, home.owner});
    homes.back().bytes += home.bytes;
  }
}

}  // namespace pimcc
