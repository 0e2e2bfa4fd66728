#include "sim/timing/pace.h"

#include <algorithm>
#include <numeric>

namespace pimcc::timing {
namespace {

/// By how much the cores' paces may differ, from each other and from one window to the next.
constexpr double kSettledSpread = 0.01;
/// A party that takes less than this share of the slowest one's time runs away.
constexpr double kRunawayShare = 0.9;
/// Two windows of one interval.
constexpr int64_t kFewestSamples = 3;

/// In intervals. The pace is measured over the last two windows; what comes before them lets the pipeline fill.
int64_t window_of(int64_t samples) { return samples / 3; }

std::vector<std::vector<int32_t>> find_parties(const Program& program) {
  std::vector<int32_t> leader(program.cores.size());
  std::iota(leader.begin(), leader.end(), 0);
  const auto find = [&](int32_t core) {
    while (leader[core] != core) core = leader[core] = leader[leader[core]];
    return core;
  };
  for (int32_t core = 0; core < std::ssize(leader); ++core) {
    for (const Instruction& instruction : program.cores[core].code) {
      if (instruction.code == Opcode::Send) leader[find(instruction.a)] = find(core);
    }
  }
  std::vector<std::vector<int32_t>> parties(leader.size());
  for (int32_t core = 0; core < std::ssize(leader); ++core) {
    if (!program.cores[core].code.empty()) parties[find(core)].push_back(core);
  }
  std::erase_if(parties, [](const std::vector<int32_t>& party) { return party.empty(); });
  return parties;
}

}  // namespace

Pace::Pace(const Program& program, bool is_stream) : kept_samples_(is_stream ? kMostSamples : 0) {
  if (!is_stream) return;
  ends_.resize(program.cores.size());
  parties_ = find_parties(program);
}

bool Pace::is_settled(int64_t samples) const {
  if (samples < kFewestSamples) return false;
  const int64_t window = window_of(samples);
  // The stream's pace is that of the slowest party, which lies between those of its cores.
  Time at_least = 0;
  Time at_most = 0;
  for (const std::vector<int32_t>& party : parties_) {
    Time shortest = std::numeric_limits<Time>::max();
    for (const int32_t core : party) {
      for (const int64_t last : {samples - 1, samples - 1 - window}) {
        const Time taken = ends_[core][last] - ends_[core][last - window];
        shortest = std::min(shortest, taken);
        at_most = std::max(at_most, taken);
      }
    }
    at_least = std::max(at_least, shortest);
  }
  return at_most <= (1 + kSettledSpread) * at_least;
}

Time Pace::interval_of(const std::vector<int32_t>& party, int64_t samples) const {
  const int64_t intervals = 2 * window_of(samples);
  Time longest = 0;
  for (const int32_t core : party)
    longest = std::max(longest, ends_[core][samples - 1] - ends_[core][samples - 1 - intervals]);
  return longest / static_cast<double>(intervals);
}

Time Pace::interval(int64_t samples) const {
  Time longest = 0;
  for (const std::vector<int32_t>& party : parties_) longest = std::max(longest, interval_of(party, samples));
  return longest;
}

bool Pace::is_common(int64_t samples) const {
  const Time least = kRunawayShare * interval(samples);
  return std::ranges::all_of(parties_, [&](const auto& party) { return interval_of(party, samples) >= least; });
}

}  // namespace pimcc::timing
