// The discrete-event loop. front_end.cpp issues instructions; units.cpp takes them through their steps.
//
// An event exists only where the order of requests matters: at a memory's port, at an event register and, if
// links are contended, wherever an instruction transmits.
// A core's front end runs ahead of the clock until it needs a finish that is not known yet. Its own events run
// ahead too, unless another core could still put an earlier one among them.
#pragma once

#include <bit>
#include <deque>
#include <optional>
#include <queue>
#include <vector>

#include "ir/program/core_variants.h"
#include "ir/target/adc_banks.h"
#include "ir/target/link_traffic.h"
#include "ir/target/steps.h"
#include "sim/timing/conflicts.h"
#include "sim/timing/pace.h"
#include "sim/timing/path_log.h"
#include "sim/timing/timing.h"

namespace pimcc::timing {

/// An instruction is due to take a step of its sequence.
struct Event {
  static constexpr uint8_t kSignalArrives = UINT8_MAX;  // for a step: a sync is over, and its signal lands

  Time time;
  int32_t entry;
  Form form;
  uint8_t step;
  uint8_t rank;  // at the same time: steps, then starts, then starting mvmuls; each in the order of their making
  bool shared;   // it uses what cores share, and so waits its turn in the whole chip's order
};

/// Rounds a quotient up. A processor's 64-bit division would take a third of the engine's time.
class Divider {
 public:
  explicit Divider(int64_t divisor)
      : divisor_(divisor), shift_(std::has_single_bit<uint64_t>(divisor) ? std::countr_zero<uint64_t>(divisor) : -1) {}
  double operator()(int64_t count) const {
    return static_cast<double>(shift_ >= 0 ? (count + divisor_ - 1) >> shift_ : ceil_div(count, divisor_));
  }

 private:
  int64_t divisor_;
  int shift_;
};

/// An instruction between issue and retirement.
struct Flight {
  Footprint footprint;
  Moment now;  // its next step's earliest start; once it is finished, its finish
  bool finished = false;
  const Instruction* instruction = nullptr;
  Time start = 0;
  Time busy = 0;
  Time at_port = 0;
  Time at_switch = 0;
  double pj = 0;
  steps::Sizes sizes;
  int32_t layer = kNoLayer;
  int32_t sample = 0;
  MemoryLevel level = MemoryLevel::Global;  // of a ld or a st
  bool joins = false;                       // a send whose data travels with that of the next

  // An instruction that reads a pipe, or is chained to the writer of its source, ends just after those that feed it.
  Range pipe;                      // that it writes
  std::vector<int32_t> followers;  // the entries of those that read it
  int32_t feeders = 0;             // that have not finished
  Moment fed;                      // the last finish of the others
  bool awaits_feeders = false;     // with all its own steps done
  Time flow = 0;                   // from its first element to its last
  Time first_fed = 0;              // when the first element of each finished feeder had come
  bool holds_data = false;         // a send whose data lands only once its feeders have finished
  Moment arrival;                  // of that data, if it had not waited for them

  /// With chaining, whether others may read what it writes before it has finished.
  bool leads() const {
    return is_on_stage() || instruction->code == Opcode::Mloop || instruction->code == Opcode::Recv;
  }
  void take_feed_of(const Flight& feeder) {
    fed = later(fed, feeder.now);
    first_fed = std::max(first_fed, feeder.now.time - feeder.flow);
  }

  bool is_on_stage() const { return sizes.pipes.any() && instruction->code != Opcode::Mloop; }
};

/// Takes one transfer at a time. A duplex core has a second for its recvs.
struct TransferUnit {
  Moment free;
  bool taken = false;  // by an instruction whose finish is unknown
  int32_t entry = -1;
  bool awaits_peer = false;  // in the send, recv or wait at that entry
  bool awaits_data = false;  // in a recv that has granted
};

/// Serves one request at a time, first come, first served.
struct Resource {
  Moment free;
  Time busy = 0;
};

/// The length of the union of intervals that arrive in order.
struct Coverage {
  Time until = 0;
  Time length = 0;

  void add(Time start, Time end) {
    length += std::max<Time>(end - std::max(start, until), 0);
    until = std::max(until, end);
  }
};

/// A unit or an array group: when it can take the next instruction.
struct Occupancy {
  Moment free;
  bool taken = false;  // by an instruction whose finish is unknown
};

/// Where an array group lies, and what its last mvmul cost. Most have the widths of the one before.
struct GroupCosts {
  int64_t first_crossbar = 0;
  int32_t input_bits = 0;
  int32_t weight_bits = 0;
  Time time = 0;
  Chip::ArrayEnergy energy{};  // of each crossbar
  bool in_second_set = false;  // of a slot, since its last write
};

/// Control flits have a virtual channel of their own, so they neither take a link nor wait for one.
enum class Channel : uint8_t { Control, Data };

constexpr int32_t kNone = -1;

struct Core {
  Core(const Program& program, const Chip& chip, const Chip& of_kind, int32_t core_id);

  Flight& flight(int64_t serial) { return flights[serial & (flights.size() - 2)]; }
  int32_t entry_of(int64_t serial) const { return static_cast<int32_t>(serial & (flights.size() - 2)); }
  TransferUnit& receiver() { return transfers[is_duplex ? 1 : 0]; }
  TransferUnit& unit_for(const Instruction& transfer) {
    return transfer.code == Opcode::Recv ? receiver() : transfers[0];
  }
  bool awaits_others() const {
    return transfers[0].awaits_peer || transfers[0].awaits_data || transfers[1].awaits_peer || transfers[1].awaits_data;
  }
  int32_t scalar_load_entry() const { return static_cast<int32_t>(flights.size() - 1); }

  int32_t id;
  int32_t chip_index;
  const CoreProgram* program;
  ScalarState state;
  size_t next = 0;
  size_t next_layer_run = 0;
  int32_t layer = kNoLayer;
  int32_t round = 0;
  Moment clock;  // the earliest issue of the next instruction

  std::vector<Flight> flights;  // a ring of a power of two, and one more for sld
  int64_t retired = 0;
  int64_t issued = 0;
  bool in_scalar_load = false;
  int32_t blocker = kNone;  // an unfinished instruction with which the next one conflicts

  Occupancy vector;
  std::array<TransferUnit, 2> transfers;
  bool is_duplex;
  const Chip* kind;  // for its arrays and its vector unit
  Divider vector_steps;
  std::array<Resource, kStageKinds> stages;
  Resource chain_adder;
  std::vector<int32_t> listeners;  // the cores that have granted the multicast that it is gathering
  /// By crossbar, where slots may overlap in time: the end of its last product, and the set that it took last.
  std::vector<Moment> crossbar_free;
  std::vector<bool> in_second_set;
  std::vector<Occupancy> groups;
  std::vector<GroupCosts> group_costs;
  std::vector<Moment> bank_free;  // when an mvmul can next start on each bank of ADCs, if they are shared
  int32_t staged = kNone;         // an mvmul whose group is taken
  Moment stage_free;
  Moment last_store;
  Range resident_input;  // that was loaded since the last instruction that took time

  std::vector<Event> agenda;  // the earliest last
  uint64_t turn = 0;          // its valid entry in Engine::turns_

  Resource port;
  Resource link;
  std::array<int64_t, kRegisters> events{};
  struct Signal {
    Moment arrival;
    const Instruction* sync;
  };
  std::deque<Signal> signals;

  Coverage matrix_busy;
  Coverage matrix_held;
  std::vector<std::pair<int32_t, Time>> layer_busy;  // sorted by layer
};

class Engine {
 public:
  Engine(const Program& program, const Chip& chip, const TimingOptions& options);
  TimingResult run();

 private:
  /// A core that waits for the chip's clock to reach its next event.
  struct Turn {
    Time time;
    uint64_t order;
    int32_t core;

    bool operator<(const Turn& other) const { return time != other.time ? time > other.time : order > other.order; }
  };

  struct GlobalMemory {
    Resource port;
    Resource link;
    Resource shared_port;
  };
  /// A memory's costs for one access.
  struct Port {
    Port(const Memory& memory, bool writes);

    Time time;
    double pj;
    Divider accesses;
    Divider turns;
    Time latency;
  };

  void begin_round(Core& core) const;
  int64_t rounds() const { return options_.full_pipeline ? options_.samples : program_.rounds_for(options_.samples); }
  int32_t sample_of(const Core& core) const {
    return options_.full_pipeline ? core.round : static_cast<int32_t>(core.state.sample());
  }
  void advance(Core& core);
  bool make_room(Core& core) const;
  bool issue(Core& core, const Instruction& instruction);
  bool passes_for_free(Core& core, const Instruction& instruction) const;
  void add_slots(Core& core, const Instruction& instruction, Footprint& footprint) const;
  void take_other_set(Core& core, const Instruction& mwrite) const;
  void follow_pipes(Core& core, Flight& flight, const Operands& operands) const;
  void follow_writers(Core& core, Flight& flight, const Footprint& chained) const;
  Moment catch_up(const Core& core, Flight& flight, Cause cause);
  MemoryLevel level_for(const Core& core, const Instruction& transfer) const;
  std::span<Occupancy> groups_of(Core& core, const Instruction& instruction) const;
  bool issue_scalar_load(Core& core, const Instruction& instruction);
  void leave_stage(Core& core, int32_t entry);
  void finish(Core& core, Flight& flight, Moment moment);
  void retire(Core& core, Flight& flight, Moment moment);

  void record_end(const Core& core, int32_t sample, Moment moment);

  void take_next_turn();
  void take_turn(Core& core);
  void queue_turn(Core& core);
  void schedule(Core& core, Event event);
  void schedule_start(Core& core, int32_t entry, Moment moment);
  void handle_next_event(Core& core);

  // An instruction's way through the steps of its form. units.cpp explains each.
  template <Form kForm, size_t kStep>
  void reach(Core& core, int32_t entry, Moment now);
  template <Form kForm, size_t kStep>
  void pause(Core& core, int32_t entry, Moment now);
  template <Form kForm, size_t kStep>
  static void resume(Engine& engine, Core& core, int32_t entry);
  template <Form kForm, size_t kStep>
  void take(Core& core, int32_t entry, Moment now);
  template <Form kForm>
  void conclude(Core& core, Flight& flight, Moment now);

  template <steps::Action kAction>
  Moment perform(Core& core, Flight& flight, Moment now, int64_t count, Channel channel);
  void charge_arrays(Core& core, Flight& flight);
  const GroupCosts& charge_group(Core& core, Flight& flight, int32_t index, double products);
  LoopWork work_of(const Core& core, const Instruction& mloop, int32_t input_bits, int32_t sum_bits);
  Moment run_loop(Core& core, Flight& flight, Moment from);
  Moment await_crossbars(Core& core, const Instruction& instruction, Moment from) const;
  void hold_crossbars(Core& core, const Instruction& instruction, Moment until) const;
  Moment multiply(Core& core, Flight& flight, Moment from);
  Moment multiply_on_shared_adcs(Core& core, Flight& flight, Moment from);
  Moment write_rows(Core& core, Flight& flight, Moment from, int64_t rows);
  Moment compute(Core& core, Flight& flight, Moment from, int64_t elements);
  Moment access_global(const Core& core, Flight& flight, Moment from, bool writes, int64_t bytes);
  void meet(Core& core, TransferUnit& unit);
  Moment grant(Core& receiver, Flight& flight, Moment from, int64_t bytes);
  void send_data(Core& sender, Flight& flight, Moment from, int64_t bytes);
  void multicast(Core& sender, Flight& flight, Moment from, int64_t bytes);
  void land_data(int64_t receiver, Moment arrival, int64_t bytes, Time flow);
  Moment end_chained_send(Core& sender, Flight& flight);
  void signal(Core& core, Flight& flight, Moment from, int64_t bytes);
  void land_signal(Core& core);
  void try_to_end_wait(Core& core, Moment now);

  Moment work(const Core& core, Flight& flight, Moment from, Time duration, Cause cause);
  Moment use(const Core& core, Flight& flight, Resource& resource, Moment from, Time duration, Cause cause);
  Moment access_local(Core& core, Flight& flight, Moment from, const Port& port, int64_t bytes);
  Moment transmit(Core& core, Flight& flight, Moment from, int64_t source, int64_t target, int64_t bytes,
                  Channel channel);
  Moment cross_chips(const Core& core, Flight& flight, Moment from, int64_t crossings, int64_t bytes, Channel channel);
  void spend(Flight& flight, Component component, double pj);
  void spend_on_wires(const Core& core, Flight& flight, Component component, Channel channel, double pj);

  int64_t samples_ended() const;
  void measure_interval();
  Time run_until_settled();
  Time interval_after(int64_t samples) const;

  void compact_path_log();
  void check_all_finished() const;
  void charge_instructions();
  Time busiest_shared_time() const;
  void summarise_links();
  void summarise_parts();
  void summarise();

  const Program& program_;
  const Chip& chip_;
  TimingOptions options_;
  const Positions position_;
  const Time cycle_;
  const bool chains_ = chip_.has_chaining();
  const Port local_read_, local_write_;
  std::vector<Port> far_ports_;  // by level, to read and to write
  /// The instructions that a core's memory holds. Each later one takes so much longer, as it comes from the global one.
  const size_t held_instructions_;
  const Time fetch_;
  std::vector<std::optional<NestReads>> nest_reads_;
  std::vector<Resource> cluster_ports_;
  const Divider flits_;
  const CoreVariants variants_{program_, chip_};

  std::vector<Core> cores_;
  std::vector<GlobalMemory> memories_;  // by chip
  std::optional<LinkTraffic> links_;    // if they are contended
  Time turn_time_ = 0;                  // no event is earlier
  std::priority_queue<Turn> turns_;
  uint64_t turns_made_ = 0;
  const Core* running_ = nullptr;
  PathLog path_;
  Pace pace_;
  bool interval_is_due_ = false;  // this run is about to part from the stream that gives the interval
  std::optional<Time> interval_;
  Time first_sample_finish_ = 0;
  Moment last_finish_;
  TimingResult result_;  // the times of units and layers are in picoseconds until summarise()
};

inline Time to_time(double ns) {
  return static_cast<double>(static_cast<int64_t>(std::min(ns * kPerNs * 16 + 0.5, 0x1p62))) / 16;
}

}  // namespace pimcc::timing
