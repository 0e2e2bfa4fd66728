// Runs the cores as tasks that park when they need another core.
#include <atomic>
#include <cmath>
#include <deque>
#include <map>

#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "sim/values/core_run.h"
#include "sim/values/engine.h"
#include "sim/values/ideal_arrays.h"
#include "sim/values/ordering.h"
#include "sim/values/vector_unit.h"

namespace pimcc {
namespace values {
namespace {

/// How far a sender may run ahead of a receiver, in values. The program is known to be free of deadlock, and the
/// values are the same as with a rendezvous, but a core keeps its weights in the cache for longer.
constexpr int64_t kRunAhead = 1 << 16;

class ChipRun : public Neighbours {
 public:
  ChipRun(const Program& program, const Chip& chip, const std::vector<CoreSurvey>& surveys, ArrayModel& arrays,
          std::deque<StreamMemory>& globals, const ValueOptions& options, int64_t run_ahead)
      : around_{program, chip, globals, arrays, *this, options.sample, options.position, options.observer},
        options_(options),
        run_ahead_(run_ahead),
        mailboxes_(surveys.size()) {
    cores.reserve(surveys.size());
    for (size_t core = 0; core < surveys.size(); ++core) cores.emplace_back(around_, surveys[core], core);
    for (const int64_t core : options.traced_cores) cores.at(core).traced = true;
    for (const MemoryRange& range : options.dumps) {
      if (range.core != kGlobalMemory) cores.at(range.core).keeps_memory = true;
    }
  }

  void run(bool one_thread) {
    if (!one_thread) tasks_.emplace();
    for (int64_t core = 0; core < std::ssize(cores); ++core) {
      if (!around_.program.cores[core].code.empty()) wake(core);
    }
    if (tasks_) tasks_->wait();
    for (; !turns_.empty(); turns_.pop_front()) run_core(turns_.front());
  }

  bool send(int64_t core, int64_t peer, Planes message) override {
    std::vector<float> copy;
    copy.reserve(around_.globals.size() * message.length);
    for (int64_t sample = 0; sample < std::ssize(around_.globals); ++sample)
      copy.insert(copy.end(), message[sample], message[sample] + message.length);
    Mailbox& mailbox = mailboxes_[peer];
    const std::lock_guard lock(mailbox.mutex);
    Channel& channel = mailbox.channels[core];
    channel.queued += std::ssize(copy);
    channel.messages.push_back(std::move(copy));
    if (std::exchange(channel.receiver_parked, false)) wake(peer);
    channel.sender_parked = channel.queued > run_ahead_;
    return !channel.sender_parked;
  }

  bool receive(int64_t core, int64_t peer, Planes message) override {
    Mailbox& mailbox = mailboxes_[core];
    std::unique_lock lock(mailbox.mutex);
    Channel& channel = mailbox.channels[peer];
    channel.receiver_parked = channel.messages.empty();
    if (channel.receiver_parked) return false;
    const std::vector<float> oldest = std::move(channel.messages.front());
    channel.messages.pop_front();
    channel.queued -= std::ssize(oldest);
    if (channel.queued == 0 && std::exchange(channel.sender_parked, false)) wake(peer);
    lock.unlock();
    for (int64_t sample = 0; sample < std::ssize(around_.globals); ++sample)
      std::copy_n(&oldest[sample * message.length], message.length, message[sample]);
    return true;
  }

  void signal(int64_t peer, int32_t event) override {
    Mailbox& mailbox = mailboxes_[peer];
    const std::lock_guard lock(mailbox.mutex);
    ++mailbox.events[event];
    if (std::exchange(mailbox.awaits_event, false)) wake(peer);
  }

  bool wait(int64_t core, int32_t event, int64_t count) override {
    Mailbox& mailbox = mailboxes_[core];
    const std::lock_guard lock(mailbox.mutex);
    mailbox.awaits_event = mailbox.events[event] < count;
    if (!mailbox.awaits_event) mailbox.events[event] -= count;
    return !mailbox.awaits_event;
  }

  std::vector<CoreRun> cores;

 private:
  struct Channel {
    std::deque<std::vector<float>> messages;
    int64_t queued = 0;
    bool sender_parked = false;
    bool receiver_parked = false;
  };
  struct Mailbox {
    std::mutex mutex;
    std::map<int64_t, Channel> channels;  // by sender
    std::array<int64_t, kRegisters> events{};
    bool awaits_event = false;
  };

  void wake(int64_t core) {
    if (tasks_) {
      tasks_->run([this, core] { run_core(core); });
    } else {
      turns_.push_back(core);
    }
  }

  void run_core(int64_t core) {
    if (!cores[core].run() || !options_.progress) return;
    const int64_t done = instructions_done_ += std::ssize(around_.program.cores[core].code);
    options_.progress(static_cast<double>(done) / static_cast<double>(around_.program.instruction_count()));
  }

  const Surroundings around_;
  const ValueOptions& options_;
  const int64_t run_ahead_;
  std::vector<Mailbox> mailboxes_;
  std::deque<int64_t> turns_;
  std::atomic<int64_t> instructions_done_ = 0;
  std::optional<TaskGroup> tasks_;
};

/// Of all cores, with what is known of how they meet.
struct ChipSurvey {
  ChipSurvey(const Program& program, const Chip& chip, const Positions& position) : cores(program.cores.size()) {
    parallel_for(std::ssize(cores), [&](int64_t core) {
      cores[core] = survey_core(program, chip, core, Round::of_full_pipeline(program, 0, position));
    });
    for (const CoreSurvey& survey : cores) {
      contacts.push_back(&survey.contacts);
      has_computed_addresses |= survey.has_computed_addresses;
      has_windows |= survey.has_windows;
    }
    ordering = check_ordering(program, chip, contacts);
  }
  ChipSurvey(const ChipSurvey&) = delete;
  ChipSurvey& operator=(const ChipSurvey&) = delete;

  std::vector<CoreSurvey> cores;
  std::vector<const std::vector<Contact>*> contacts;
  Ordering ordering;
  bool has_computed_addresses = false;
  bool has_windows = false;
};

const Program& with_values(const Program& program, const Chip& chip) {
  if (program.weights_missing) refuse_values_without_weights();
  if (program.timing_only)
    fail("the program has no weights, so it can only be timed; use {}", option_ref("timing-only"));
  validate(program, chip);
  return program;
}

void load_state(ChipRun& run, std::deque<StreamMemory>& globals, const Program& program, const ChipState* given) {
  const auto [address, bytes] = program.global_state;
  if (given == nullptr || given->local.empty()) {
    for (CoreRun& core : run.cores) core.load_state({});
    for (StreamMemory& global : globals) global.write(0, address, bytes, std::vector<float>(bytes).data());
    return;
  }
  bool suits = std::ssize(given->global) == bytes && given->local.size() == program.cores.size();
  for (int64_t core = 0; suits && core < std::ssize(program.cores); ++core) {
    const auto [whole, packed] = views_of_state(program, core);
    suits = std::ssize(given->local[core]) == whole.count + packed.count;
  }
  if (!suits) fail("the state is another program's; begin with an empty one");
  for (size_t core = 0; core < run.cores.size(); ++core) run.cores[core].load_state(given->local[core]);
  for (StreamMemory& global : globals) global.write(0, address, bytes, given->global.data());
}

void save_state(ChipRun& run, StreamMemory& global, const Program& program, ChipState& state) {
  state.local.resize(run.cores.size());
  for (size_t core = 0; core < run.cores.size(); ++core) state.local[core] = run.cores[core].saved_state();
  state.global = global.dump(program.global_state.address, program.global_state.bytes);
}

void check_dump(const Program& program, const Chip& chip, const MemoryRange& range) {
  const int64_t limit = range.core == kGlobalMemory ? program.global_limit(chip) : chip.local_memory.bytes;
  if (range.address < 0 || range.bytes < 0 || range.address > limit || range.bytes > limit - range.address) {
    fail("cannot dump {} bytes at {}: that memory has {} bytes", range.bytes, range.address, limit);
  }
}

void deliver_trace(const ChipRun& run, const ValueOptions& options) {
  for (const int64_t core : options.traced_cores) options.trace(run.cores[core].trace());
}

std::vector<ValueResult> collect(ChipRun& run, std::deque<StreamMemory>& globals, const Program& program,
                                 const ValueOptions& options) {
  std::vector<ValueResult> results;
  for (StreamMemory& global : globals) {
    for (int64_t round = 0; round < global.rounds(); ++round) {
      GlobalMemory& buffers = global.buffers(round);
      ValueResult& result = results.emplace_back();
      for (const TensorPlace& place : program.outputs) result.outputs.push_back(buffers.collect(place));
      for (const TensorPlace& place : options.probes) result.probes.push_back(buffers.probe(place));
    }
  }
  for (const MemoryRange& range : options.dumps) {
    results.front().dumps.push_back(range.core == kGlobalMemory
                                        ? globals.front().dump(range.address, range.bytes)
                                        : run.cores[range.core].dump(range.address, range.bytes));
  }
  return results;
}

}  // namespace
}  // namespace values

struct ValueEngine::Prepared {
  Prepared(const Program& compiled, const Chip& target)
      : program(values::with_values(compiled, target)),
        chip(target),
        first_survey(compiled, target, 0),
        ideal(compiled) {}

  /// Each `rounds` of the samples are a stream, and the streams run in lockstep.
  std::vector<ValueResult> run(std::span<const std::vector<Tensor>> samples, int64_t rounds,
                               const ValueOptions& options) {
    for (const MemoryRange& range : options.dumps) values::check_dump(program, chip, range);
    if (options.position.has_negative()) fail("a position cannot be negative");
    std::optional<values::ChipSurvey> own_survey;
    const bool needs_own = first_survey.has_windows && options.position.sum() > 0;
    const values::ChipSurvey& survey = needs_own ? own_survey.emplace(program, chip, options.position) : first_survey;
    if (rounds > 1) values::check_ordering(program, chip, survey.contacts, rounds);
    std::vector<ValueResult> results;
    if (!options.one_thread && !survey.ordering.has_racing_stores)
      results = attempt(survey, samples, rounds, options, false);
    return results.empty() ? attempt(survey, samples, rounds, options, true) : std::move(results);
  }

  /// Empty if the run must be repeated on one thread, where it goes the same way every time.
  std::vector<ValueResult> attempt(const values::ChipSurvey& survey, std::span<const std::vector<Tensor>> samples,
                                   int64_t rounds, const ValueOptions& options, bool one_thread) {
    ArrayModel& arrays = options.arrays != nullptr ? *options.arrays : ideal;
    const std::span<const float> constants =
        arrays.constants().empty() ? program.constants.values() : arrays.constants();
    std::deque<values::StreamMemory> globals;
    for (size_t first = 0; first < samples.size(); first += rounds)
      globals.emplace_back(program, constants, samples.subspan(first, rounds));
    // A receiver's stores are visible to the sender after the rendezvous, so it must be a true one where that matters.
    const bool may_run_ahead = !survey.ordering.shares_global_memory && !survey.has_computed_addresses;
    values::ChipRun run(program, chip, survey.cores, arrays, globals, options, may_run_ahead ? values::kRunAhead : 0);
    values::load_state(run, globals, program, options.state);
    if (options.observer != nullptr) options.observer->begin(std::ssize(samples));
    try {
      run.run(one_thread);
      if (survey.has_computed_addresses) {
        std::vector<const std::vector<values::Contact>*> contacts;
        for (const values::CoreRun& core : run.cores) contacts.push_back(&core.contacts());
        if (values::check_ordering(program, chip, contacts, rounds).has_racing_stores && !one_thread) return {};
      }
    } catch (const UserError&) {
      if (!one_thread) return {};
      values::deliver_trace(run, options);
      throw;
    }
    values::deliver_trace(run, options);
    std::vector<ValueResult> results = values::collect(run, globals, program, options);
    if (options.state != nullptr) values::save_state(run, globals.front(), program, *options.state);
    return results;
  }

  const Program& program;
  const Chip& chip;
  const values::ChipSurvey first_survey;  // for position 0
  values::IdealArrays ideal;
};

ValueEngine::ValueEngine(const Program& program, const Chip& chip)
    : prepared_(std::make_unique<Prepared>(program, chip)) {}

ValueEngine::~ValueEngine() = default;

ValueResult ValueEngine::run(const std::vector<Tensor>& inputs, const ValueOptions& options) const {
  return std::move(run_batch({&inputs, 1}, options).front());
}

std::vector<ValueResult> ValueEngine::run_batch(std::span<const std::vector<Tensor>> samples,
                                                const ValueOptions& options) const {
  if (samples.size() > 1 && options.state != nullptr) fail("separate runs cannot share a state; run them as a stream");
  if (samples.size() > 1 && options.observer != nullptr) bug("an observer sees one run or one stream");
  if (!samples.empty() && !prepared_->first_survey.has_computed_addresses && !prepared_->program.has_slots())
    return prepared_->run(samples, 1, options);
  // Samples whose addresses, or matrices, depend on their data cannot keep in step.
  std::vector<ValueResult> results;
  for (ValueOptions own = options; results.size() < samples.size(); ++own.sample) {
    results.push_back(std::move(prepared_->run(samples.subspan(results.size(), 1), 1, own).front()));
    own.traced_cores.clear();
    own.dumps.clear();
  }
  return results;
}

std::vector<ValueResult> ValueEngine::run_stream(std::span<const std::vector<Tensor>> samples,
                                                 const ValueOptions& options) const {
  if (samples.empty()) return {};
  return prepared_->run(samples, std::ssize(samples), options);
}

}  // namespace pimcc
