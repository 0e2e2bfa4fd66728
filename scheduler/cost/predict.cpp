#include "scheduler/cost/predict.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "scheduler/cost/clock.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

bool uses_global_memory(const Op& op) {
  return op.code == Opcode::Ld || op.code == Opcode::St || op.code == Opcode::Sld;
}

/// Lets each core run until it needs another: for a message, or for its turn at the global memory.
class Player {
 public:
  explicit Player(const CoreModule& module)
      : module_(module),
        clock_(module.image),
        next_(module.cores.size()),
        parked_(module.cores.size()),
        is_listening_(module.cores.size()),
        listeners_(module.cores.size()) {}

  /// Returns the last finish.
  double play() {
    double end = 0;
    for (lag_ = 0; lag_ < module_.image.samples_in_flight; ++lag_) end = std::max(end, play_round());
    return end;
  }

 private:
  /// A lone sample has one lag's ops in each round.
  double play_round() {
    std::ranges::fill(next_, 0);
    for (int64_t core = 0; core < std::ssize(module_.cores); ++core) turns_.emplace(0, core);
    double end = 0;
    while (!turns_.empty()) {
      const int64_t core = turns_.top().second;
      turns_.pop();
      take_turn(core);
      end = std::max(end, clock_.last_finish(core));
    }
    return end;
  }

  void take_turn(int64_t core) {
    const std::vector<Op>& ops = module_.cores[core].ops;
    for (; next_[core] < ops.size(); ++next_[core]) {
      const Op& op = ops[next_[core]];
      if (op.lag != lag_) {
        clock_.hold(core, clock_.next_issue(core) + guess::kCyclesToIssue * module_.chip().period_ns);
      } else if (op.is_message()) {
        parked_[core] = is_listening_[core] || !meet_peer(core, op);
        if (parked_[core]) return;
      } else if (uses_global_memory(op) && !is_earliest(clock_.arrival(core, op))) {
        turns_.emplace(clock_.arrival(core, op), core);
        return;
      } else {
        clock_.run(core, op);
      }
    }
  }

  /// Exchanges the message if the peer is already waiting at its other end.
  bool meet_peer(int64_t core, const Op& op) {
    const int64_t peer = op.message().peer;
    if (!parked_[peer] || is_listening_[peer]) return false;
    const Op& other = module_.cores[peer].ops[next_[peer]];
    if (other.message().order != op.message().order) return false;
    if (op.code == Opcode::Send) {
      clock_.exchange(core, op, peer, other);
    } else {
      clock_.exchange(peer, other, core, op);
    }
    const bool joins = op.joins || other.joins;
    const int64_t sender = op.code == Opcode::Send ? core : peer;
    const int64_t receiver = op.code == Opcode::Send ? peer : core;
    if (joins) {
      // Its recv is not over until the data of the multicast has come.
      is_listening_[receiver] = true;
      listeners_[sender].push_back(receiver);
    } else {
      for (const int64_t listener : std::exchange(listeners_[sender], {})) release(listener);
    }
    if (!is_listening_[peer]) release(peer);
    return !is_listening_[core];
  }

  /// The core goes on after its message.
  void release(int64_t core) {
    ++next_[core];
    parked_[core] = is_listening_[core] = false;
    turns_.emplace(clock_.next_issue(core), core);
  }

  bool is_earliest(double time) const { return turns_.empty() || time <= turns_.top().first; }

  const CoreModule& module_;
  ChipClock clock_;
  int64_t lag_ = 0;
  std::vector<size_t> next_;  // by core: its next op
  std::vector<bool> parked_;  // by core: whether it waits at a message
  std::vector<bool> is_listening_;
  std::vector<std::vector<int64_t>> listeners_;  // by the sender of a multicast
  using Turn = std::pair<double, int64_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns_;
};

}  // namespace

double body_ns(const Body& body, const Program& image, const Chip& chip) {
  ChipClock clock(chip, 1, image.nests);
  for (const Op& op : body.ops) clock.run(0, op);
  return std::max(clock.last_finish(0), chip.period_ns);
}

double predict_latency(const CoreModule& module) {
  return Player(module).play() + steps::kRetireCycles * module.chip().period_ns;
}

}  // namespace pimcc
