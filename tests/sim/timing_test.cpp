// Figures worked out by hand from docs/chip.md, on mesh64: the first instruction issues at 2 ns, each sldi takes 1,
// the local memory moves 64 bytes a nanosecond, and the latency is the last finish plus 2.
#include "sim/timing/timing.h"

#include <numeric>

#include "sim/trace/perfetto.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;
using enum Opcode;
using Pair = std::array<double, 2>;

constexpr int kToGlobal = 15 + 4 * 2;  // from core 0, whose router is four hops from the global memory's

/// With every switch strict, and with only this one off.
Pair latencies(const Assembler& code, const std::string& rule, std::vector<ChipSetting> settings = {}) {
  const double strict = run_timing(code.program, mesh64(settings)).latency_ns;
  settings.push_back({"rules." + rule, "false"});
  return {strict, run_timing(code.program, mesh64(settings)).latency_ns};
}

Assembler one_mvmul() {
  Assembler code;
  code.add_group(0, 1, 1, {1});
  code.mvmul(0, 0, 1024, 0);
  return code;
}

TEST_CASE("exact_mvmul_read") {
  // It issues at 4 and starts at 5, reads 128 or 1,024 bytes, computes for 5,168 and writes 128 bytes.
  CHECK(latencies(one_mvmul(), "exact_mvmul_read") == Pair{5 + 2 + 5168 + 2 + 2, 5 + 16 + 5168 + 2 + 2});
}

TEST_CASE("round_up_passes") {
  // Three ADCs take 43 or 42 rounds of 10 for 128 columns.
  CHECK(latencies(one_mvmul(), "round_up_passes", {{"adc.count", "3"}}) == Pair{11 + 32 + 8 * 432, 11 + 32 + 8 * 422});
}

TEST_CASE("load_reply") {
  Assembler code;
  code.emit(0, Ld, {0, 0}, 64);
  // The request is one flit, the read four accesses, the reply eight flits; the write counts as 2.
  CHECK(latencies(code, "load_reply") ==
        Pair{4 + (kToGlobal + 1) + 4 + (kToGlobal + 8) + 2 + 2, 4 + (kToGlobal + 1) + 4 + 2 + 2});
}

TEST_CASE("write_after_write and exact_ranges") {
  Assembler code;
  code.emit(0, Vrelu, {0, 4096}, 64);  // finishes at 4 + 1 + 16 + 1 = 22, so what conflicts with it issues at 24
  SUBCASE("a write to the same place") {
    code.fill(0, 0, 0, 64);
    CHECK(latencies(code, "write_after_write", {{"core.rob_size", "8"}}) == Pair{24 + 2 + 2, 22 + 2});
  }
  SUBCASE("a read of the neighbouring buffer") {
    code.emit(0, Lmv, {8192, 64}, 64);
    CHECK(latencies(code, "exact_ranges", {{"core.rob_size", "8"}}) == Pair{22 + 2, 24 + 2 + 2});
  }
  SUBCASE("a true conflict that pimsim-nn misses") {
    code.emit(0, Lmv, {4000, 8192}, 128);
    CHECK(latencies(code, "exact_ranges", {{"core.rob_size", "8"}}) == Pair{24 + 4 + 2, 22 + 2});
  }
}

TEST_CASE("one_element_results") {
  Assembler code;
  code.emit(0, Vvdmul, {0, 1024, 2048}, 256);
  CHECK(latencies(code, "one_element_results") == Pair{5 + 8 + 64 + 1 + 2, 5 + 8 + 64 + 4 + 2});
}

TEST_CASE("scalar_load_waits") {
  Assembler code;
  code.emit(0, St, {0, 0}, 8);  // finishes at 4 + 1 + (kToGlobal + 1) + 1 + 1 = 31
  code.emit(0, Sld, {0, 0});
  CHECK(latencies(code, "scalar_load_waits", {{"core.rob_size", "8"}}) ==
        Pair{31 + (kToGlobal + 1) + 1 + (kToGlobal + 1) + 2 + 2, 31 + 2});
}

TEST_CASE("whole_chip_static") {
  Assembler code;
  code.fill(0, 0, 0, 64);  // 7 ns, and one write of 12 pJ
  Chip lenient = parse_chip(R"({"format_version": 1, "preset": "mesh64"})");
  CHECK(run_timing(code.program, lenient).energy_pj == Approx(12 + 7 * (64 * (1 + 64 * 2 * 0.322) + 1)));
  lenient.rules.whole_chip_static = false;
  CHECK(run_timing(code.program, lenient).energy_pj == Approx(12 + 7 * 2));
  CHECK(lenient.rules_name() == "custom");
}

TEST_CASE("a finish rounds up to the core's cycle") {
  // The write starts at 30 ns and takes 64.
  Assembler code;
  code.fill(0, 0, 0, 4096);
  CHECK(run_timing(code.program, mesh64({{"core.period", "10"}})).latency_ns == 100 + 20);
}

/// Layer 0 on core 0 feeds layer 1 on core 1, `count` times. Core 2 is off the critical path.
Assembler pipeline(int count) {
  Assembler code(3);
  code.program.layers = {{"first", "Conv"}, {"second", "Relu"}, {"aside", "Add"}};
  code.add_group(0, 2, 1, {1});
  for (int core = 0; core < 3; ++core) code.program.cores[core].begin_layer(core);
  code.fill(2, 0, 0, 64);
  for (int i = 0; i < count; ++i) {
    code.mvmul(0, 0, 1024, 0);
    code.send(0, 1, 1024, 64);
    code.recv(1, 0, 0, 64);
    code.emit(1, Vrelu, {0, 0}, 1600);
  }
  return code;
}

TEST_CASE("a long critical path within one core keeps its causes and its layers") {
  constexpr int kCount = 9000;  // enough for the path's log to be folded several times
  Assembler code;
  code.program.layers = {{"first", "Conv"}, {"second", "Conv"}};
  code.add_group(0, 2, 1, {1});
  for (int layer = 0; layer < 2; ++layer) {
    code.program.cores[0].begin_layer(layer);
    for (int i = 0; i < kCount; ++i) {
      code.mvmul(0, 0, 1024, 0);
      code.emit(0, Vrelu, {0, 0}, 1600);
    }
  }
  const TimingResult result = run_timing(code.program, mesh64());
  for (int layer = 0; layer < 2; ++layer) {
    CHECK(result.layers[layer].critical_ns[static_cast<size_t>(Cause::Array)] == kCount * 5168.0);
    CHECK(result.layers[layer].critical_ns[static_cast<size_t>(Cause::Vector)] == kCount * 400.0);
  }
  CHECK(std::accumulate(result.critical_ns.begin(), result.critical_ns.end(), 0.0) == result.latency_ns);
  REQUIRE(result.critical_path.size() == 2);
  CHECK(result.critical_path[0].end_ns == Approx(result.layers[0].last_ns));
  CHECK(result.critical_path[1].start_ns == result.critical_path[0].end_ns);
}

TEST_CASE("the breakdown adds up, and the critical path runs through the right layers") {
  constexpr int kCount = 9000;  // enough for the path's log to be compacted
  const TimingResult result = run_timing(pipeline(kCount).program, mesh64());
  const auto critical = [&](int layer, Cause cause) {
    return result.layers[layer].critical_ns[static_cast<size_t>(cause)];
  };
  CHECK(critical(0, Cause::Array) == kCount * 5168.0);
  CHECK(critical(1, Cause::Vector) == 400);
  CHECK(result.layers[2].critical_ns == decltype(result.critical_ns){});
  CHECK(std::accumulate(result.critical_ns.begin(), result.critical_ns.end(), 0.0) == result.latency_ns);
  CHECK(result.critical_path.front().start_ns == 0);
  CHECK(result.critical_path.back().end_ns == result.latency_ns);

  CHECK(result.cores[0].matrix.busy_ns == kCount * 5168.0);
  CHECK(result.cores[1].vector.busy_ns == kCount * (25 + 400 + 25.0));
  CHECK(result.cores[1].transfer.stalled_ns > 0.8 * result.latency_ns);
  CHECK(result.cores[1].main_layer == 1);
  CHECK(result.layers[0].mvmuls == kCount);
  CHECK(result.traffic.message_bytes == kCount * 64);
  CHECK(result.crossbar_utilisation == Approx(kCount * 5168.0 / result.latency_ns));
  double dynamic = 0;
  for (const LayerTiming& layer : result.layers) dynamic += layer.energy_pj;
  CHECK(dynamic == Approx(result.energy_pj - result.component_pj.back()));
}

TEST_CASE("samples follow each other at the pace of the slowest core") {
  const Program program = pipeline(1).program;
  std::array<double, 5> finish{};
  const auto record = [&](const TimedInstruction& timed) {
    finish[timed.sample] = std::max(finish[timed.sample], timed.finish_ns);
  };
  const TimingResult streamed = run_timing(program, mesh64(), {.samples = 5, .observer = record});
  CHECK(streamed.latency_ns == run_timing(program, mesh64()).latency_ns);
  // Core 0: two sldi, the stage, read, array, write, 2; one sldi, request, grant, read, 2.
  constexpr double kPace = 2 + 1 + 2 + 5168 + 4 + 2 + 1 + (4 + 1) + (4 + 1) + 2 + 2;
  CHECK(streamed.interval_ns == kPace);
  for (size_t sample = 1; sample < finish.size(); ++sample) CHECK(finish[sample] - finish[sample - 1] == kPace);
  CHECK(streamed.total_ns == finish.back() + 2);
}

TEST_CASE("a trace keeps to its cores, its window and its size") {
  const Program program = pipeline(10).program;
  const auto events = [&](const TraceLimits& limits, const std::string& phase) {
    PerfettoTrace trace(program, limits);
    run_timing(program, mesh64(), {.observer = [&](const TimedInstruction& timed) { trace.record(timed); }});
    std::string text;
    trace.write([&](std::string_view piece) { text += piece; });
    const std::vector<Json> all = Json::parse(text, "trace").at("traceEvents").items();
    return std::count_if(all.begin(), all.end(),
                         [&](const Json& event) { return event.at("ph").as_string() == phase; });
  };
  CHECK(events({}, "X") == 41);
  CHECK(events({}, "s") == 10);
  CHECK(events({}, "f") == 10);
  CHECK(events({.cores = {1}}, "X") == 20);
  CHECK(events({.cores = {1}}, "f") == 0);
  CHECK(events({.from_ns = 1000, .to_ns = 2000}, "X") == 2);
  CHECK(events({.most_slices = 7}, "X") == 7);
}

}  // namespace
}  // namespace pimcc::testing
