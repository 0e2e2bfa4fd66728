// The compiler's clock. It takes each op through the steps of ir/target/steps.h, as the simulator does, but in one go
// and without events. That makes it quick, and these are the approximations that it pays with:
//
// - An op waits for whole buffers, not for ranges of them, and only for their writers.
// - The register loads before an op take guess::kCyclesToIssue. A sequence's least and extra cycles are left out.
// - A resource serves steps in the order in which their ops were issued, not in the order of their arrival. A late step
//   would then hold up the earlier steps of later ops, so it books its resource as of its op's start: see book_early().
// - A load whose address is loaded first books the global memory as if both loads had come together. The
//   address waits for every earlier store of its core.
// - The one-flit request of a load does not wait for the core's switch.
// - A write does not wait for the other groups that had its crossbars.
// - Where crossbars share ADCs, all groups of a core are taken to be as wide as the one at hand.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "ir/code/op.h"
#include "ir/program/core_variants.h"
#include "ir/target/link_traffic.h"
#include "ir/target/steps.h"

namespace pimcc {

/// The pipelines of all cores, in ns. Callers feed it ops roughly in the order of next_issue().
class ChipClock {
 public:
  /// Every group then converts at the chip's resolution.
  ChipClock(const Chip& chip, int64_t cores, std::span<const LoopNest> nests = {});
  /// For ops that name the image's groups.
  explicit ChipClock(const Program& image);

  double next_issue(int64_t core) const { return earliest_issue(cores_[core]); }
  double last_finish(int64_t core) const { return cores_[core].last_finish; }
  double switch_free(int64_t core) const { return cores_[core].switch_free; }
  double transfer_free(int64_t core) const { return cores_[core].transfer_free; }
  double receiver_free(int64_t core) const { return chip_.duplex ? cores_[core].receiver_free : transfer_free(core); }
  double global_port_free(int64_t core) const { return memories_[chip_.chip_of(core)].port_free; }
  /// When the last op so far that writes the buffer ends.
  double written(int64_t core, BufferId buffer) const;
  /// From when a send could take the buffer: with chaining, as its first element is written.
  double flowing(int64_t core, BufferId buffer) const;
  /// From when the op could start without holding up the front end.
  double ready(int64_t core, const Op& op) const;
  /// When the op's first request could reach the global memory, if it came next.
  double arrival(int64_t core, const Op& op) const;
  /// Nothing more issues on the core before `time`.
  void hold(int64_t core, double time);
  /// Any op but a send or a receive.
  void run(int64_t core, const Op& op);
  /// A send that `joins` the next one only asks its receiver, and that one's data serves them all.
  void exchange(int64_t from, const Op& send, int64_t to, const Op& receive);

 private:
  struct Listener {
    int64_t core;
    Op receive;
  };

  struct Core {
    double receiver_free = 0;
    std::array<double, kStageKinds> stage_units_free{};
    double chain_adder_free = 0;
    std::vector<double> crossbar_free;  // of slots: the end of the last product
    std::vector<double> set_free;       // and of the last one on the other set of cells
    std::vector<Listener> listeners;    // of the multicast that it is gathering
    double issue = 0;
    double vector_free = 0;
    double transfer_free = 0;
    double stored = 0;      // the end of the last store
    double stage_free = 0;  // where an mvmul waits for its group
    double port_free = 0;
    double switch_free = 0;
    double last_finish = 0;
    std::vector<double> retired;  // a ring of the last rob_size instructions
    size_t oldest = 0;
    std::vector<double> group_free;
    std::vector<double> bank_free;  // of shared ADCs
    // By buffer: its last element. With chaining also its first, and the end of the writers that nothing can follow.
    std::vector<double> written;
    std::vector<double> flowing;
    std::vector<double> settled;
    double flow = 0;                      // of the op at hand, from its first element to its last
    BufferId resident_input = kNoBuffer;  // that the op before it loaded
  };

  struct GlobalMemory {
    double port_free = 0;
    double switch_free = 0;
    double shared_port_free = 0;
  };

  /// An op of the transfer unit, on its way through its steps.
  struct Trip {
    Core& core;
    int64_t id = 0;
    int64_t other_end = 0;
    steps::Sizes sizes;
    double flit_out = 0;   // the time of a flit to the other end
    double flit_back = 0;  // and from the global memory
    double start = 0;
    double now = 0;
    MemoryLevel level = MemoryLevel::Global;
    double detour = 0;  // from the load of the address to that of the row
  };

  double earliest_issue(const Core& core) const {
    return std::max(core.issue, core.retired[core.oldest] + steps::kRetireCycles * chip_.period_ns);
  }
  /// A load of an address needs no transfer unit, and so overlaps the load before it.
  double address_load_start(const Core& core) const { return std::max(earliest_issue(core), core.stored); }
  double start(Core& core, const Op& op, double unit_free) const;
  /// From when the op may read that source. If it is chained to its writers, that is the buffer's entry in `chained`.
  double source_ready(const Core& core, const Op& op, OpSource which, const std::vector<double>& chained) const;
  /// When the op's last element is through, if it follows those of that source at its own pace.
  double catch_up(Core& core, Ref source, double own_flow) const;
  void finish(Core& core, const Op& op, double time) const;

  // Each returns the op's finish.
  template <Form kForm>
  double run_form(int64_t id, const Op& op);
  template <Form kForm>
  double run_matrix(int64_t id, const Op& op);
  double run_loop(int64_t id, const Op& op);
  template <Form kForm>
  double run_write(int64_t id, const Op& op);
  template <Form kForm>
  double run_stage(Core& core, const Op& op) const;
  template <Form kForm>
  double run_vector(int64_t id, const Op& op);
  template <Form kForm>
  double run_local_transfer(Core& core, const Op& op) const;
  template <Form kForm>
  double run_global_transfer(int64_t id, const Op& op);

  double multiply_on_shared_adcs(Core& core, const Op& op, const Chip& converter, double ready) const;
  /// With the parts of that core's kind.
  const Chip& chip_of(int64_t id) const { return variants_ ? variants_->of_core(id) : chip_; }
  /// And with the ADCs of the op's layer.
  const Chip& converter_of(int64_t id, const Op& op) const {
    return variants_ ? variants_->of(id, image_->cores[id].groups[op.group()]) : chip_;
  }
  bool is_free(const Core& core, const Op& op) const;
  /// The crossbars of the op's groups, if those are slots of a core with loops.
  ByteRange slots_of(int64_t id, const Op& op) const;
  double slots_free(int64_t id, const Op& op) const;
  void take_slots(int64_t id, const Op& op, double until);
  void serve_listeners(const Trip& sender, double sent);
  Trip begin_trip(int64_t id, const Op& op, int64_t other_end);
  template <Form kForm, size_t kFirst = 0, size_t kEnd = steps::kSequence<kForm>.size()>
  void follow(Trip& trip);
  void take(const steps::Step& step, Trip& trip);
  void transmit(const steps::Step& step, Trip& trip);
  double book_step(steps::Holds resource, const Trip& trip, double duration);
  double& free_time(steps::Holds resource, const Trip& trip);

  const Chip& chip_;
  const Program* image_ = nullptr;
  std::span<const LoopNest> nests_;
  std::map<int32_t, NestReads> nest_reads_;
  std::vector<double> cluster_ports_free_;
  std::optional<CoreVariants> variants_;
  std::vector<Core> cores_;
  std::optional<LinkTraffic> links_;    // if they are contended
  std::vector<GlobalMemory> memories_;  // by chip
  // The array time is costly to work out, and most mvmuls have the width of the one before.
  int32_t array_bits_ = 0;
  const Chip* array_converter_ = nullptr;
  double array_ns_ = 0;
};

}  // namespace pimcc
