#include "sim/values/ordering.h"

#include <deque>
#include <map>

#include "ir/program/faults.h"
#include "sim/values/stream_memory.h"

namespace pimcc::values {
namespace {

constexpr int32_t kSeveralCores = -1;

/// The stored stretches of global memory, to tell quickly which accesses can race at all.
class StoredRegions {
 public:
  struct Region {
    int64_t begin;
    int64_t end;
    int32_t core;
    bool shared = false;
  };

  explicit StoredRegions(std::vector<Region> stores) {
    std::sort(stores.begin(), stores.end(), [](const Region& a, const Region& b) { return a.begin < b.begin; });
    for (const Region& store : stores) {
      if (regions_.empty() || store.begin >= regions_.back().end) {
        regions_.push_back(store);
      } else {
        regions_.back().end = std::max(regions_.back().end, store.end);
        if (regions_.back().core != store.core) regions_.back().core = kSeveralCores;
      }
    }
  }

  std::span<Region> touched_by(const Contact& access) {
    const auto first = std::partition_point(regions_.begin(), regions_.end(),
                                            [&](const Region& r) { return r.end <= access.address; });
    const auto stop = std::partition_point(first, regions_.end(),
                                           [&](const Region& r) { return r.begin < access.address + access.bytes; });
    return {first, stop};
  }

 private:
  std::vector<Region> regions_;
};

/// For each core that shares memory, how many of its contacts are known to have happened.
using Clock = std::vector<int64_t>;

void merge(Clock& into, const Clock& other) {
  for (size_t i = 0; i < into.size(); ++i) into[i] = std::max(into[i], other[i]);
}

class OrderChecker {
 public:
  OrderChecker(const Program& program, const Chip& chip, const std::vector<const std::vector<Contact>*>& contacts,
               int64_t rounds)
      : program_(program),
        chip_(chip),
        cores_(contacts.size()),
        regions_(stores_of(program, contacts)),
        host_(program),
        samples_(rounds) {
    for (size_t id = 0; id < cores_.size(); ++id) {
      Core& core = cores_[id];
      core.contacts = *contacts[id];
      const auto starts_over = [](const Contact& a, const Contact& b) { return b.instruction <= a.instruction; };
      const auto last = std::ranges::adjacent_find(core.contacts, starts_over);
      core.in_a_round = last == core.contacts.end() ? core.contacts.size() : last - core.contacts.begin() + 1;
      core.end = core.in_a_round * program.rounds_for(rounds);
    }
    for_each_access([&](int32_t core, const Contact& access) {
      for (StoredRegions::Region& region : regions_.touched_by(access)) region.shared |= region.core != core;
    });
    int32_t sharers = 0;
    for_each_access([&](int32_t core, const Contact& access) {
      if (cores_[core].clock_index < 0 && is_shared(access)) cores_[core].clock_index = sharers++;
    });
    for (Core& core : cores_) core.clock.resize(sharers);
    result_.shares_global_memory = sharers > 0;
  }

  Ordering run() {
    for (auto id = static_cast<int32_t>(cores_.size()); id-- > 0;) ready_.push_back(id);
    while (!ready_.empty()) {
      const int32_t id = ready_.back();
      ready_.pop_back();
      Core& core = cores_[id];
      while (core.next < core.end && step(id)) ++core.next;
      core.parked = core.next < core.end;
    }
    if (std::any_of(cores_.begin(), cores_.end(), [](const Core& core) { return core.parked; })) {
      std::vector<int64_t> blocked_at;
      for (const Core& core : cores_) blocked_at.push_back(core.parked ? core.contact().instruction : kFinished);
      fail_deadlock(program_, blocked_at);
    }
    return result_;
  }

 private:
  struct Core {
    const Contact& contact() const { return contacts[next < contacts.size() ? next : next % contacts.size()]; }

    int64_t sample() const { return static_cast<int64_t>(next / in_a_round) - contact().lag; }

    std::span<const Contact> contacts;
    size_t in_a_round = 0;
    size_t next = 0;  // counts on through the rounds
    size_t end = 0;
    bool parked = false;
    int32_t clock_index = -1;
    Clock clock;
    std::map<int32_t, std::deque<Clock>> signals;  // by event register
  };
  struct Access {
    int32_t core;
    int32_t instruction;
    int64_t contact;
    int64_t round;
  };
  /// Of the addresses from its key in Histories up to the next key.
  struct History {
    std::vector<Access> stores;  // that no other store is known to follow
    std::vector<Access> loads;   // since then, the latest of each core
  };
  using Histories = std::map<int64_t, History>;

  static StoredRegions stores_of(const Program& program, const std::vector<const std::vector<Contact>*>& contacts) {
    std::vector<StoredRegions::Region> stores;
    for (int32_t core = 0; core < std::ssize(contacts); ++core) {
      for (const Contact& contact : *contacts[core]) {
        if (contact.bytes > 0 && program.cores[core].code[contact.instruction].code == Opcode::St) {
          stores.push_back({contact.address, contact.address + contact.bytes, core});
        }
      }
    }
    return StoredRegions(std::move(stores));
  }

  template <typename Visit>
  void for_each_access(Visit visit) {
    for (int32_t core = 0; core < std::ssize(cores_); ++core) {
      for (const Contact& contact : cores_[core].contacts) {
        if (contact.bytes > 0) visit(core, contact);
      }
    }
  }

  bool is_shared(const Contact& access) {
    const auto touched = regions_.touched_by(access);
    return std::any_of(touched.begin(), touched.end(), [](const auto& region) { return region.shared; });
  }

  int32_t position(int32_t id) const { return cores_[id].contact().instruction; }
  const Instruction& current(int32_t id) const { return program_.cores[id].code[position(id)]; }

  void wake(int32_t id) {
    cores_[id].parked = false;
    ready_.push_back(id);
  }

  /// False if the core must wait.
  bool step(int32_t id) {
    Core& core = cores_[id];
    if (core.sample() < 0 || core.sample() >= samples_) return true;
    const Instruction& instruction = current(id);
    switch (instruction.code) {
      case Opcode::Send:
      case Opcode::Recv:
        return meet(id, instruction);
      case Opcode::Sync:
        cores_[instruction.a].signals[instruction.b].push_back(core.clock);
        if (cores_[instruction.a].parked && current(instruction.a).code == Opcode::Wait) wake(instruction.a);
        return true;
      case Opcode::Wait: {
        std::deque<Clock>& signals = core.signals[instruction.b];
        if (std::ssize(signals) < instruction.c) return false;
        for (int32_t taken = 0; taken < instruction.c; ++taken, signals.pop_front()) merge(core.clock, signals.front());
        return true;
      }
      default:
        if (core.clock_index >= 0 && core.contact().bytes > 0 && is_shared(core.contact())) {
          access(id, core.contact(), instruction.code == Opcode::St);
        }
        return true;
    }
  }

  bool meet(int32_t id, const Instruction& own) {
    const int32_t peer = own.a;
    const bool sends = own.code == Opcode::Send;
    if (!cores_[peer].parked) return false;
    const Instruction& other = current(peer);
    if (other.code != (sends ? Opcode::Recv : Opcode::Send) || other.a != id) return false;
    if (other.d != own.d) {
      const int32_t sender = sends ? id : peer;
      const int32_t receiver = sends ? peer : id;
      fail_message_sizes(program_, sender, position(sender), receiver, position(receiver));
    }
    merge(cores_[id].clock, cores_[peer].clock);
    cores_[peer].clock = cores_[id].clock;
    ++cores_[peer].next;
    wake(peer);
    return true;
  }

  static Histories::iterator split_at(Histories& histories, int64_t address) {
    if (histories.empty()) histories[0] = {};
    const auto holder = std::prev(histories.upper_bound(address));
    return holder->first == address ? holder : histories.emplace_hint(std::next(holder), address, holder->second);
  }

  void access(int32_t id, const Contact& contact, bool stores) {
    Core& core = cores_[id];
    const Access own{id, contact.instruction, static_cast<int64_t>(core.next), core.sample()};
    core.clock[core.clock_index] = own.contact + 1;
    host_.split(contact.address, contact.bytes, [&](int64_t address, int64_t bytes, bool is_hosts) {
      access_range(own, is_hosts ? host_histories_[own.round] : histories_, address, bytes, stores);
    });
  }

  void access_range(const Access& own, Histories& histories, int64_t address, int64_t bytes, bool stores) {
    const Core& core = cores_[own.core];
    const auto precedes = [&](const Access& other) {
      return other.contact < core.clock[cores_[other.core].clock_index];
    };
    const auto stop = split_at(histories, address + bytes);
    for (auto part = split_at(histories, address); part != stop; ++part) {
      History& history = part->second;
      for (const Access& other : stores ? history.loads : history.stores) {
        if (!stores && chip_.chip_of(other.core) != chip_.chip_of(own.core)) {
          fail("{} reads global address {}, which {} wrote on another chip; each chip has its own global memory",
               program_.locate(own.core, own.instruction), part->first, program_.locate(other.core, other.instruction));
        }
        if (!precedes(other)) fail_unordered(stores ? other : own, stores ? own : other, part->first);
      }
      if (stores) {
        history.loads.clear();
        std::erase_if(history.stores, precedes);
        for (const Access& other : history.stores) {
          if (other.round != own.round) fail_hazard(own, "writes", other, part->first);
        }
        result_.has_racing_stores |= !history.stores.empty();
      } else {
        std::erase_if(history.loads, precedes);
      }
      (stores ? history.stores : history.loads).push_back(own);
    }
  }

  [[noreturn]] void fail_hazard(const Access& one, const char* verb, const Access& store, int64_t address) const {
    fail(
        "a hazard between samples: {} {} global address {} for sample {}, which {} writes for sample {}, and no chain "
        "of messages or syncs orders the two; this program can only run one sample at a time",
        program_.locate(one.core, one.instruction), verb, address, one.round,
        program_.locate(store.core, store.instruction), store.round);
  }

  [[noreturn]] void fail_unordered(const Access& load, const Access& store, int64_t address) const {
    if (load.round != store.round) fail_hazard(load, "reads", store, address);
    fail("{} reads global address {}, which {} writes, and no chain of messages or syncs orders the two",
         program_.locate(load.core, load.instruction), address, program_.locate(store.core, store.instruction));
  }

  const Program& program_;
  const Chip& chip_;
  std::vector<Core> cores_;
  StoredRegions regions_;
  std::vector<int32_t> ready_;
  HostRanges host_;
  int64_t samples_;
  Histories histories_;
  std::map<int64_t, Histories> host_histories_;  // by round
  Ordering result_;
};

}  // namespace

Ordering check_ordering(const Program& program, const Chip& chip,
                        const std::vector<const std::vector<Contact>*>& contacts, int64_t rounds) {
  return OrderChecker(program, chip, contacts, rounds).run();
}

}  // namespace pimcc::values
