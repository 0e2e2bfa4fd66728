// The timing engine: time and energy of a program by the rules of docs/chip.md, and where they went.
#pragma once

#include <array>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "ir/base/enum_table.h"
#include "ir/base/json.h"
#include "ir/program/program.h"
#include "ir/target/parts.h"

namespace pimcc {

/// What time is spent on: the steps of instructions.
enum class Cause : uint8_t { Issue, Array, Vector, LocalMemory, Network, GlobalMemory, LinkQueue, Write, ChipLink };
constexpr auto kCauseNames = enum_table<Cause, std::string_view>({
    {Cause::Issue, "issue"},
    {Cause::Array, "array"},
    {Cause::Vector, "vector"},
    {Cause::LocalMemory, "local_memory"},
    {Cause::Network, "network"},
    {Cause::GlobalMemory, "global_memory"},
    {Cause::LinkQueue, "link_queue"},
    {Cause::Write, "crossbar_write"},
    {Cause::ChipLink, "chip_link"},
});

enum class Component : uint8_t {
  Crossbar,
  Dac,
  Adc,
  Periphery,
  Vector,
  LocalMemory,
  GlobalMemory,
  Network,
  Write,
  ChipLink,
  SharedMemory,
  Instructions,
  Static
};
constexpr auto kComponentNames = enum_table<Component, std::string_view>({
    {Component::Crossbar, "crossbar"},
    {Component::Dac, "dac"},
    {Component::Adc, "adc"},
    {Component::Periphery, "array_periphery"},
    {Component::Vector, "vector"},
    {Component::LocalMemory, "local_memory"},
    {Component::GlobalMemory, "global_memory"},
    {Component::Network, "network"},
    {Component::Write, "crossbar_write"},
    {Component::ChipLink, "chip_link"},
    {Component::SharedMemory, "shared_memory"},
    {Component::Instructions, "instructions"},
    {Component::Static, "static"},
});

/// Idle is the rest of the run.
struct UnitTime {
  double busy_ns = 0;     // at least one instruction is in a step of its own
  double stalled_ns = 0;  // it holds an instruction, which waits for a port, a switch or another core
};

struct CoreTiming {
  int64_t instructions = 0;
  int64_t crossbars = 0;
  double finish_ns = 0;
  UnitTime front_end, matrix, vector, transfer;
  UnitTime receiver;  // of a duplex core
  double port_busy_ns = 0;
  double switch_busy_ns = 0;
  double energy_pj = 0;  // dynamic
  int64_t sent_bytes = 0;
  int32_t main_layer = kNoLayer;  // the one that keeps it busy longest
};

struct LayerTiming {
  int64_t instructions = 0;  // not counting scalar ones
  int64_t computations = 0;  // matrix and vector instructions
  int64_t mvmuls = 0;
  double busy_ns = 0;   // summed over its instructions, without their waits
  double first_ns = 0;  // the start of its first computation, if it has any
  double last_ns = 0;
  double energy_pj = 0;    // dynamic
  double crossbar_ns = 0;  // summed over the crossbars that compute for it
  std::array<double, kComponentNames.size()> component_pj{};
  std::array<double, kCauseNames.size()> critical_ns{};
};

struct Traffic {
  int64_t messages = 0;
  int64_t message_bytes = 0;
  int64_t load_bytes = 0;
  int64_t store_bytes = 0;
  int64_t local_bytes = 0;
  int64_t shared_bytes = 0;  // to and from the memories of clusters and chips
  int64_t link_bytes = 0;    // of messages, for each link between chips that they cross
};

/// One way between two routers, or between one and kGlobalMemory. A router has the number of its core.
struct LinkTiming {
  int64_t from = 0;
  int64_t to = 0;
  int64_t messages = 0;  // of data: control flits take no link
  double busy_ns = 0;
  double queue_ns = 0;     // for which its messages waited, together
  double critical_ns = 0;  // of the critical path's `link_queue`, for messages that waited longest here
  bool joins_chips = false;
};

/// A stretch of the critical path within one core and layer. A very long path is coarsened: within each slice of time,
/// a layer's stretches are joined.
struct CriticalStretch {
  int32_t core = 0;
  int32_t layer = kNoLayer;
  double start_ns = 0;
  double end_ns = 0;
};

/// One non-scalar instruction, as it ran.
struct TimedInstruction {
  int32_t core = 0;
  int32_t index = 0;
  int32_t layer = kNoLayer;
  int32_t sample = 0;
  double start_ns = 0;
  double finish_ns = 0;
  bool is_on_stage = false;
  bool is_on_receiver = false;  // of a duplex core
  double busy_ns = 0;           // without its waits
  double port_ns = 0;           // of that, at its core's memory port
  double switch_ns = 0;         // and at its core's switch
};

struct TimingOptions {
  int64_t samples = 1;
  /// Of a program that overlaps samples: times `samples` rounds from the middle of a long stream, so that the pipeline
  /// neither fills nor drains. The result's latency is then that of a round.
  bool full_pipeline = false;
  /// Costs some time.
  bool critical_path = true;
  /// Sees every non-scalar instruction once. Each unit's come in order, and a send comes before its recv.
  std::function<void(const TimedInstruction&)> observer;
  std::function<void(double)> progress;
  /// Of a language model: the tokens before the run's. By default, the run fills the cache.
  std::optional<Positions> position;
  bool lists_wire_costs = false;
};

/// What the data of one send, ld or st costs on its way, in one sample.
struct WireCost {
  int32_t core = 0;
  int32_t instruction = 0;
  int32_t layer = kNoLayer;
  Component component = Component::Network;
  double pj = 0;
};

/// The energy of one sample on the values that ran: see sim/device/data_energy.h.
struct EnergyOnData {
  double total_pj = 0;
  std::array<double, kComponentNames.size()> component_pj{};
  std::vector<double> layer_pj;  // as TimingResult::layers
};

/// With several samples, latency_ns is the first one's, and energy_pj is that of one in the steady state. The rest
/// covers the whole run.
struct TimingResult {
  double latency_ns = 0;
  double interval_ns = 0;  // with several samples: that of a long stream, once its pace has settled
  double total_ns = 0;
  double energy_pj = 0;
  double total_energy_pj = 0;
  int64_t samples = 1;
  std::array<double, kComponentNames.size()> component_pj{};  // per sample
  ByChipPart static_pj{};                                     // per sample; adds up to Component::Static
  ByChipPart area_mm2_by_part{};
  std::vector<CoreTiming> cores;
  std::vector<LayerTiming> layers;  // one for each of the program's, then one for instructions without a layer
  std::vector<LinkTiming> links;    // that were used, the busiest first; none unless links are contended
  Traffic traffic;
  double global_port_busy_ns = 0;   // of the chip on which it is busiest
  double crossbar_utilisation = 0;  // the share of the run in which the average mapped crossbar computes
  std::array<double, kCauseNames.size()> critical_ns{};  // adds up to total_ns
  std::vector<CriticalStretch> critical_path;
  std::vector<WireCost> wire_costs;     // if they were asked for
  std::optional<EnergyOnData> on_data;  // for a caller that ran values to fill in

  /// The time that a sample has the chip for.
  double sample_ns() const { return samples > 1 ? interval_ns : latency_ns; }
  double per_sample(double of_run) const { return of_run / static_cast<double>(samples); }
};

/// Validates the program first. A deadlock, or a message whose ends disagree, is a UserError.
TimingResult run_timing(const Program& program, const Chip& chip, const TimingOptions& options = {});

/// The few that are worth showing: the busiest, and those at which the critical path waits longest.
std::vector<LinkTiming> notable_links(const TimingResult& timing);

/// The keys of `pimcc sim --json`.
Json timing_to_json(const TimingResult& timing, const Program& program, const Chip& chip);

}  // namespace pimcc
