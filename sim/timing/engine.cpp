#include "sim/timing/engine.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

#include "ir/program/faults.h"

namespace pimcc {
namespace timing {

Core::Core(const Program& whole, const Chip& chip, const Chip& of_kind, int32_t core_id)
    : id(core_id),
      chip_index(static_cast<int32_t>(chip.chip_of(core_id))),
      program(&whole.cores[core_id]),
      state(whole, chip, core_id),
      is_duplex(chip.duplex),
      kind(&of_kind),
      vector_steps(of_kind.vector.width),
      groups(program->groups.size()) {
  flights.resize(std::bit_ceil(program->code.empty() ? 1 : static_cast<size_t>(chip.rob_size)) + 1);
  for (const int64_t first : program->first_crossbars()) group_costs.push_back({.first_crossbar = first});
  if (of_kind.crossbar.second_set || chip.resident.weights) {
    crossbar_free.resize(program->crossbars_used());
    in_second_set.resize(crossbar_free.size());
  }
  if (of_kind.adc.shared_by == 1) return;
  const int64_t crossbars = program->crossbars_used();
  // Otherwise other compilers' programs may count crossbars in their own way.
  if (crossbars > of_kind.crossbar.count) {
    fail(
        "the groups of core {} take {} crossbars, but a core has {}, which 'adc.shared_by' needs to place them; raise "
        "'crossbar.count'",
        id, crossbars, of_kind.crossbar.count);
  }
  bank_free.resize(ceil_div(crossbars, of_kind.adc.shared_by));
}

Engine::Port::Port(const Memory& memory, bool writes)
    : time(to_time(writes ? memory.write_ns(1) : memory.read_ns(1))),
      pj(writes ? memory.write_pj : memory.read_pj),
      accesses(memory.width),
      turns(memory.width * memory.banks),
      latency(to_time(memory.latency_ns)) {}

Engine::Engine(const Program& program, const Chip& chip, const TimingOptions& options)
    : program_(program),
      chip_(chip),
      options_(options),
      position_(options.position.value_or(program.last_position())),
      cycle_(to_time(chip.period_ns)),
      local_read_(chip.local_memory, false),
      local_write_(chip.local_memory, true),
      held_instructions_(chip.instruction_bytes > 0 ? chip.instruction_bytes / sizeof(Instruction) : SIZE_MAX),
      fetch_(to_time(chip.global_memory.read_ns(1) * sizeof(Instruction) /
                     real(chip.global_memory.width * chip.global_memory.banks))),
      nest_reads_(program.nests.size()),
      cluster_ports_(chip.chips * chip.clusters_per_chip()),
      flits_(chip.network.bus_width),
      memories_(chip.chips),
      path_(options.critical_path),
      pace_(program, options.samples > 1) {
  for (const MemoryLevel level : {MemoryLevel::Cluster, MemoryLevel::Shared, MemoryLevel::Global}) {
    for (const bool writes : {false, true}) far_ports_.emplace_back(chip.memory(level), writes);
  }
  if (LinkTraffic::is_needed(chip)) links_.emplace(chip, kPerNs);
  cores_.reserve(program.cores.size());
  for (int32_t id = 0; id < std::ssize(program.cores); ++id) {
    cores_.emplace_back(program, chip, variants_.of_core(id), id).clock.time = 2 * cycle_;
    begin_round(cores_.back());
  }
  if (options.samples == 1) {
    interval_ = 0;
  } else if (program.overlaps_samples() && !options.full_pipeline) {
    const TimingOptions middle{.samples = 2, .full_pipeline = true, .critical_path = false, .position = position_};
    interval_ = Engine(program, chip, middle).run().interval_ns * kPerNs;
  }
  result_.samples = options.samples;
  result_.cores.resize(cores_.size());
  result_.layers.resize(program.layers.size() + 1);
}

TimingResult Engine::run() {
  constexpr uint64_t kTurnsBetweenReports = 1 << 16;
  for (Core& core : cores_) advance(core);
  if (interval_is_due_) measure_interval();
  for (uint64_t taken = 1; !turns_.empty(); ++taken) {
    take_next_turn();
    if (options_.progress && taken % kTurnsBetweenReports == 0) {
      double done = 0;
      for (const Core& core : cores_) done += static_cast<double>(core.round * core.program->code.size() + core.next);
      options_.progress(done / static_cast<double>(program_.instruction_count() * rounds()));
    }
  }
  check_all_finished();
  summarise();
  return std::move(result_);
}

void Engine::take_next_turn() {
  const Turn turn = turns_.top();
  turns_.pop();
  turn_time_ = turn.time;
  if (turn.order == cores_[turn.core].turn) take_turn(cores_[turn.core]);
}

void Engine::take_turn(Core& core) {
  const auto may_run_ahead = [&] {
    return !core.agenda.back().shared &&
           (!core.awaits_others() || turns_.empty() || core.agenda.back().time < turns_.top().time);
  };
  running_ = &core;
  do {
    handle_next_event(core);
    if (path_.is_crowded()) compact_path_log();
    if (interval_is_due_) measure_interval();
  } while (!core.agenda.empty() && may_run_ahead());
  running_ = nullptr;
  if (!core.agenda.empty()) queue_turn(core);
}

void Engine::queue_turn(Core& core) {
  core.turn = uint64_t{core.agenda.back().rank} << 62 | ++turns_made_;
  turns_.push({core.agenda.back().time, core.turn, core.id});
}

/// By every core, and as far as the pace is recorded.
int64_t Engine::samples_ended() const {
  int64_t ended = Pace::kMostSamples;
  for (const Core& core : cores_) {
    if (core.program->code.empty()) continue;
    ended = std::min<int64_t>(ended, core.round);
    for (int64_t serial = core.retired; serial < core.issued; ++serial) {
      const Flight& flight = core.flights[core.entry_of(serial)];
      if (!flight.finished) ended = std::min<int64_t>(ended, flight.sample);
    }
  }
  return ended;
}

/// Up to now the run is that of a stream of Pace::kMostSamples. If the pace has not settled yet, a copy of the engine
/// goes on with that stream until it has.
void Engine::measure_interval() {
  interval_is_due_ = false;
  if (const int64_t ended = samples_ended(); pace_.is_settled(ended)) {
    interval_ = interval_after(ended);
    return;
  }
  PathLog path = std::exchange(path_, PathLog(false));
  Engine ahead = *this;
  path_ = std::move(path);
  if (running_ != nullptr) ahead.running_ = &ahead.cores_[running_->id];
  interval_ = ahead.run_until_settled();
}

Time Engine::run_until_settled() {
  // A stream whose pace keeps changing is averaged over so many samples.
  constexpr int64_t kLongestSettling = 96;
  options_ = {.samples = Pace::kMostSamples, .full_pipeline = true, .critical_path = false};
  interval_ = 0;  // so that this copy makes no copy
  for (Core& core : cores_) advance(core);
  const Core* interrupted = std::exchange(running_, nullptr);
  if (interrupted != nullptr && !interrupted->agenda.empty()) queue_turn(cores_[interrupted->id]);
  const int64_t turns_between_looks = std::ssize(cores_) * chip_.rob_size;
  int64_t ended = 0;
  do {
    for (int64_t turn = 0; turn < turns_between_looks && !turns_.empty(); ++turn) take_next_turn();
    const int64_t before = std::exchange(ended, samples_ended());
    if (ended > before && pace_.is_settled(ended)) break;
  } while (ended < kLongestSettling && !turns_.empty());
  if (turns_.empty() && ended < kLongestSettling) check_all_finished();
  return interval_after(ended);
}

/// Cores that run away burden the others with many samples' traffic at first, and with none once they have ended. No
/// pace is then the stream's, so two whole streams are timed, and their difference counts.
Time Engine::interval_after(int64_t samples) const {
  if (pace_.is_common(samples)) return pace_.interval(samples);
  constexpr int64_t kShortStream = 4;
  constexpr int64_t kLongStream = 20;
  const auto length_of = [&](int64_t count) {
    Engine whole(program_, chip_,
                 {.samples = count, .full_pipeline = true, .critical_path = false, .position = position_});
    whole.interval_ = 0;  // so that it measures none
    return whole.run().total_ns * kPerNs;
  };
  return (length_of(kLongStream) - length_of(kShortStream)) / real(kLongStream - kShortStream);
}

void Engine::compact_path_log() {
  std::vector<Moment*> live = {&last_finish_};
  for (GlobalMemory& memory : memories_)
    live.insert(live.end(), {&memory.port.free, &memory.link.free, &memory.shared_port.free});
  for (Resource& port : cluster_ports_) live.push_back(&port.free);
  for (Core& core : cores_) {
    live.insert(live.end(),
                {&core.clock, &core.vector.free, &core.transfers[0].free, &core.transfers[1].free, &core.stage_free,
                 &core.last_store, &core.port.free, &core.link.free, &core.chain_adder.free});
    for (Flight& flight : core.flights) live.insert(live.end(), {&flight.now, &flight.fed, &flight.arrival});
    for (Resource& stage : core.stages) live.push_back(&stage.free);
    for (Moment& free : core.crossbar_free) live.push_back(&free);
    for (Occupancy& group : core.groups) live.push_back(&group.free);
    for (Moment& free : core.bank_free) live.push_back(&free);
    for (Core::Signal& signal : core.signals) live.push_back(&signal.arrival);
  }
  path_.keep_only(live);
}

void Engine::check_all_finished() const {
  std::vector<int64_t> blocked_at(cores_.size(), kFinished);
  bool blocked = false;
  for (const Core& core : cores_) {
    for (const TransferUnit& unit : core.transfers) {
      if (!unit.awaits_peer && !unit.awaits_data) continue;
      blocked = true;
      blocked_at[core.id] = core.flights[unit.entry].instruction - core.program->code.data();
    }
  }
  if (blocked) fail_deadlock(program_, blocked_at);
}

void Engine::charge_instructions() {
  if (chip_.instruction_pj == 0 && chip_.instruction_bytes == 0) return;
  const double fetch_pj = chip_.global_memory.read_pj * sizeof(Instruction) / real(chip_.global_memory.width);
  for (const Core& core : cores_) {
    // Each instruction runs once for each sample, whatever rounds fill and drain the pipeline.
    const auto charge = [&](int32_t layer, size_t first, size_t end) {
      const auto fetched = static_cast<double>(end - std::clamp(held_instructions_, first, end));
      const double pj =
          real(options_.samples) * (static_cast<double>(end - first) * chip_.instruction_pj + fetched * fetch_pj);
      result_.component_pj[static_cast<size_t>(Component::Instructions)] += pj;
      result_.cores[core.id].energy_pj += pj;
      layer_entry(result_, layer).energy_pj += pj;
      layer_entry(result_, layer).component_pj[static_cast<size_t>(Component::Instructions)] += pj;
    };
    const std::vector<LayerRun>& runs = core.program->layer_runs;
    size_t end = core.program->code.size();
    // What comes before the first layer's instructions prepares them.
    for (auto run = std::ssize(runs) - 1; run > (runs.empty() || runs[0].layer != kNoLayer ? 0 : 1); --run) {
      charge(runs[run].layer, runs[run].first, end);
      end = runs[run].first;
    }
    charge(end > 0 ? core.program->layer_of(static_cast<int64_t>(end) - 1) : kNoLayer, 0, end);
  }
}

/// Over the whole run, of the ports and links that cores share.
Time Engine::busiest_shared_time() const {
  Time busiest = 0;
  for (const GlobalMemory& memory : memories_)
    busiest = std::max({busiest, memory.port.busy, memory.link.busy, memory.shared_port.busy});
  for (const Resource& port : cluster_ports_) busiest = std::max(busiest, port.busy);
  for (LinkId link = 0; links_ && link < links_->mesh().link_count(); ++link)
    busiest = std::max(busiest, links_->use(link).busy);
  return busiest;
}

void Engine::summarise_links() {
  if (!links_) return;
  for (LinkId link = 0; link < links_->mesh().link_count(); ++link) {
    const LinkTraffic::Use& use = links_->use(link);
    const Mesh::Ends ends = links_->mesh().ends(link);
    result_.links.push_back({ends.from, ends.to, use.messages, use.busy / kPerNs, use.waited / kPerNs});
    result_.links.back().joins_chips = links_->mesh().joins_chips(link);
  }
}

void Engine::summarise_parts() {
  std::vector<Chip::CoreUse> use(chip_.kind_count());
  for (const Core& core : cores_) {
    Chip::CoreUse& own = use[chip_.kind_of(core.id)];
    ++own.listed;
    own.working += core.program->code.empty() ? 0 : 1;
  }
  const Chip built = variants_.as_built();
  const double static_mw = built.static_mw(use);
  const double dynamic_pj = std::accumulate(result_.component_pj.begin(), result_.component_pj.end(), 0.0);
  result_.total_energy_pj = dynamic_pj + static_mw * result_.total_ns;
  for (double& pj : result_.component_pj) pj = result_.per_sample(pj);
  result_.component_pj[static_cast<size_t>(Component::Static)] = static_mw * result_.sample_ns();
  result_.energy_pj = std::accumulate(result_.component_pj.begin(), result_.component_pj.end(), 0.0);
  result_.static_pj = static_mw_by_part(built, use);
  for (double& part : result_.static_pj) part *= result_.sample_ns();
  result_.area_mm2_by_part = area_mm2_by_part(built);
}

void Engine::summarise() {
  const Time wind_down = program_.instruction_count() > 0 ? 2 * cycle_ : 0;
  result_.total_ns = (last_finish_.time + wind_down) / kPerNs;
  result_.latency_ns = (first_sample_finish_ + wind_down) / kPerNs;
  // A measured pace can be that of a stretch in which queues still fill.
  if (options_.samples > 1)
    result_.interval_ns = std::max(interval_.value_or(0), busiest_shared_time() / real(options_.samples)) / kPerNs;

  charge_instructions();
  summarise_parts();

  for (Core& core : cores_) {
    CoreTiming& timing = result_.cores[core.id];
    timing.instructions = std::ssize(core.program->code);
    for (double* time : {&timing.finish_ns, &timing.vector.busy_ns, &timing.vector.stalled_ns, &timing.transfer.busy_ns,
                         &timing.transfer.stalled_ns, &timing.receiver.busy_ns, &timing.receiver.stalled_ns})
      *time /= kPerNs;
    if (timing.instructions > 0) {
      timing.front_end.busy_ns = real(timing.instructions * rounds()) * cycle_ / kPerNs;
      timing.front_end.stalled_ns = (core.clock.time - 2 * cycle_) / kPerNs - timing.front_end.busy_ns;
      // As a pipeline drains, a core may still be skipping instructions when the last result is there.
      timing.front_end.busy_ns -= std::max(0.0, (core.clock.time - 2 * cycle_) / kPerNs - result_.total_ns);
    }
    timing.crossbars = core.program->crossbars_used();
    timing.matrix = {core.matrix_busy.length / kPerNs, (core.matrix_held.length - core.matrix_busy.length) / kPerNs};
    timing.port_busy_ns = core.port.busy / kPerNs;
    timing.switch_busy_ns = core.link.busy / kPerNs;
    const auto longest = std::max_element(core.layer_busy.begin(), core.layer_busy.end(),
                                          [](const auto& a, const auto& b) { return a.second < b.second; });
    if (longest != core.layer_busy.end()) timing.main_layer = longest->first;
  }
  Time crossbar_time = 0;
  for (LayerTiming& layer : result_.layers) {
    crossbar_time += layer.crossbar_ns;
    for (double* time : {&layer.busy_ns, &layer.first_ns, &layer.last_ns, &layer.crossbar_ns}) *time /= kPerNs;
  }
  for (const GlobalMemory& memory : memories_)
    result_.global_port_busy_ns = std::max(result_.global_port_busy_ns, memory.port.busy / kPerNs);
  if (crossbar_time > 0) {
    result_.crossbar_utilisation =
        crossbar_time / kPerNs / result_.total_ns / static_cast<double>(program_.crossbars_used());
  }
  summarise_links();
  path_.explain(last_finish_ + wind_down, result_);
  std::erase_if(result_.links, [](const LinkTiming& link) { return link.messages == 0; });
  std::ranges::stable_sort(result_.links, std::greater<>(), &LinkTiming::busy_ns);
}

}  // namespace timing

TimingResult run_timing(const Program& program, const Chip& chip, const TimingOptions& options) {
  constexpr int64_t kMostSamples = 1'000'000;
  if (options.samples < 1 || options.samples > kMostSamples) fail("the samples must number from 1 to {}", kMostSamples);
  if (options.position && options.position->has_negative()) fail("a position cannot be negative");
  validate(program, chip);
  return timing::Engine(program, chip, options).run();
}

}  // namespace pimcc
