// Streams of samples: their steady interval, their long critical paths, and hazards between their values.
#include <numeric>

#include "sim/timing/timing.h"
#include "sim/values/engine.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

constexpr int32_t kInput = 0;
constexpr int32_t kOutput = 8;
constexpr int32_t kScratch = 16;

void idle(Assembler& code, int core, int cycles) {
  for (int cycle = 0; cycle < cycles; ++cycle) code.raw(core, {.code = Opcode::Sldi});
}

/// For programs from kInput to kOutput, of one element.
std::vector<float> stream(Assembler code, const std::vector<float>& inputs) {
  code.add_input(kInput, 1);
  code.add_output(kOutput, 1);
  std::vector<std::vector<Tensor>> samples;
  samples.reserve(inputs.size());
  for (const float input : inputs) samples.push_back({floats({input})});
  const Chip chip = mesh64();
  std::vector<float> outputs;
  for (const ValueResult& result : ValueEngine(code.program, chip).run_stream(samples))
    outputs.push_back(result.outputs.at(0).floats.at(0));
  return outputs;
}

void load(Assembler& code, int core, int32_t global, int32_t local = 0) {
  code.emit(core, Opcode::Ld, {local, global}, 1);
}
void store(Assembler& code, int core, int32_t global, int32_t local = 0) {
  code.emit(core, Opcode::St, {global, local}, 1);
}

/// Core 0 hands the input to core 1 through the global memory.
Assembler hand_over(int32_t through) {
  Assembler code(2);
  load(code, 0, kInput);
  store(code, 0, through);
  code.sync(0, 1);
  code.wait(1, 1);
  load(code, 1, through);
  store(code, 1, kOutput);
  return code;
}

TEST_CASE("the interval is that of a long stream, however few samples are asked for") {
  // Core 0 sets the pace. Core 1 works after its signal, so it ends the first sample late, and then catches up slowly.
  Assembler code(2);
  code.sync(0, 1);
  idle(code, 0, 1000);
  code.wait(1, 1);
  idle(code, 1, 900);
  const auto total_ns = [&](int64_t samples) {
    return run_timing(code.program, mesh64(), {.samples = samples}).total_ns;
  };
  const double pace = total_ns(101) - total_ns(100);
  for (const int64_t samples : {2, 4, 300}) {
    const TimingResult timing = run_timing(code.program, mesh64(), {.samples = samples});
    CHECK(timing.interval_ns == pace);
    CHECK(timing.layers.back().instructions == 2 * samples);
  }
}

TEST_CASE("the interval counts the traffic of a core that runs away from the others once for each sample") {
  // The two take turns at the port, so core 0 ends several samples for each of core 1's.
  constexpr int32_t kLarge = 4096;
  for (const int stores : {4, 300}) {
    Assembler code(2);
    code.emit(0, Opcode::St, {kScratch, 0}, kLarge);
    for (int count = 0; count < stores; ++count) store(code, 1, kOutput);
    code.program.global_bytes = kScratch + kLarge;
    const auto timed = [&](int64_t samples) { return run_timing(code.program, mesh64(), {.samples = samples}); };
    const double pace = (timed(600).total_ns - timed(300).total_ns) / 300;
    CHECK(timed(4).interval_ns == doctest::Approx(pace).epsilon(0.01));
  }
}

TEST_CASE("a long critical path is coarsened, and keeps its sums") {
  Assembler code(2);
  for (int core : {0, 1}) {
    code.send(core, 1 - core, 0, 64);
    code.recv(1 - core, core, 0, 64);
  }
  const auto causes = [&](int64_t samples) {
    return run_timing(code.program, mesh64(), {.samples = samples}).critical_ns;
  };
  constexpr int64_t kSamples = 50'000;
  const TimingResult timing = run_timing(code.program, mesh64(), {.samples = kSamples});
  CHECK(std::ssize(timing.critical_path) < kSamples);
  CHECK(timing.critical_path.front().start_ns == 0);
  CHECK(timing.critical_path.back().end_ns == timing.total_ns);
  CHECK(std::accumulate(timing.critical_ns.begin(), timing.critical_ns.end(), 0.0) == timing.total_ns);
  for (size_t cause = 0; cause < timing.critical_ns.size(); ++cause) {
    const double each = causes(11)[cause] - causes(10)[cause];
    CHECK(timing.critical_ns[cause] == causes(10)[cause] + (kSamples - 10) * each);
  }
}

TEST_CASE("a store that can overtake the load of the sample before is a hazard") {
  Assembler code = hand_over(kScratch);
  CHECK(stream(code, {5}) == std::vector<float>{5});
  CHECK_REFUSAL("a hazard between samples", stream(code, {5, 6}));
  code.sync(1, 0);
  code.wait(0, 1);
  CHECK(stream(code, {5, 6, 7}) == std::vector<float>{5, 6, 7});
}

TEST_CASE("the host buffers the inputs and outputs of each sample") {
  CHECK(stream(hand_over(kOutput), {5, 6, 7}) == std::vector<float>{5, 6, 7});
}

TEST_CASE("a sample sees what the one before left in the memories") {
  // Each copies an address before it writes it. The first sample finds nothing there.
  for (const bool is_local : {true, false}) {
    Assembler code;
    if (!is_local) load(code, 0, kScratch, 1);
    store(code, 0, kScratch + 1, 1);
    load(code, 0, kInput, is_local ? 1 : 0);
    if (!is_local) store(code, 0, kScratch);
    code.add_input(kInput, 1);
    const Chip chip = mesh64();
    const std::vector<std::vector<Tensor>> samples = {{floats({5})}, {floats({6})}, {floats({7})}};
    const auto results =
        ValueEngine(code.program, chip).run_stream(samples, {.dumps = {{kGlobalMemory, kScratch + 1, 1}}});
    CHECK(results.front().dumps.at(0) == std::vector<float>{6});
  }
}

}  // namespace
}  // namespace pimcc::testing
