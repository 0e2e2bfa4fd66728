// Figures worked out by hand from docs/chip.md, on mesh64: a flit is 8 bytes and takes 1 ns, a path takes 2 ns and 2
// for each hop, and the local memory moves 64 bytes a nanosecond. A send starts at 3 ns, and the latency is the end
// plus 2.
#include "ir/target/link_traffic.h"
#include "sim/timing/timing.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;

constexpr int kBytes = 640;
constexpr int kFlits = 80;
constexpr int kAccess = 10;

Assembler messages(const std::vector<std::pair<int, int>>& pairs) {
  Assembler code(64);
  for (const auto& [from, to] : pairs) {
    code.send(from, to, 0, kBytes);
    code.recv(to, from, 0, kBytes);
  }
  return code;
}

/// The request, the grant, the read, the data and the write.
double alone_ns(int hops) {
  const int path = 2 + 2 * hops;
  return 3 + (path + 1) + (path + 1) + kAccess + (path + kFlits) + kAccess + 2;
}

double link_queue_ns(const TimingResult& timing) { return timing.critical_ns[static_cast<size_t>(Cause::LinkQueue)]; }

TEST_CASE("a lone message takes its path once, and a cycle for each flit") {
  const Program program = messages({{0, 3}}).program;
  CHECK(run_timing(program, mesh64()).latency_ns == alone_ns(3));
  CHECK(run_timing(messages({{0, 63}}).program, mesh64()).latency_ns == alone_ns(14));
  CHECK(run_timing(program, mesh64({{"rules.link_contention", "false"}})).latency_ns == alone_ns(3));
  CHECK(run_timing(program, mesh64({{"rules.pipelined_links", "false"}})).latency_ns ==
        3 + 8 + 8 + kAccess + 8 * kFlits + kAccess + 2);
}

TEST_CASE("a flit pays for each hop") {
  const Chip chip = mesh64({{"network.flit_energy", "1"}, {"network.hop_energy", "10"}});
  const TimingResult timing = run_timing(messages({{0, 3}}).program, chip);
  CHECK(timing.component_pj[static_cast<size_t>(Component::Network)] == Approx((kFlits + 2) * (1 + 3 * 10)));
}

TEST_CASE("eight messages through one link queue") {
  // In one row of cores, 8 to 15 each send eight hops to the west, all through the link from 8 to 7.
  std::vector<std::pair<int, int>> pairs;
  for (int from = 8; from < 16; ++from) pairs.emplace_back(from, from - 8);
  const Program program = messages(pairs).program;
  const TimingResult timing = run_timing(program, mesh64({{"network.rows", "1"}}));
  // The last waits for seven others, of which it spends 7 hops on its way to that link.
  const int wait = 7 * kFlits - 7 * 2;
  CHECK(timing.latency_ns == alone_ns(8) + wait);
  CHECK(link_queue_ns(timing) == wait);
  const LinkTiming& busiest = timing.links.front();
  CHECK(std::pair(busiest.from, busiest.to) == std::pair<int64_t, int64_t>(8, 7));
  CHECK(busiest.messages == 8);
  CHECK(busiest.busy_ns == 8 * kFlits);

  const Chip uncontended = mesh64({{"network.rows", "1"}, {"rules.link_contention", "false"}});
  CHECK(run_timing(program, uncontended).latency_ns == alone_ns(8));
}

TEST_CASE("eight messages on separate links do not") {
  std::vector<std::pair<int, int>> pairs;
  pairs.reserve(8);
  for (int row = 0; row < 8; ++row) pairs.emplace_back(8 * row, 8 * row + 7);
  const TimingResult timing = run_timing(messages(pairs).program, mesh64());
  CHECK(timing.latency_ns == alone_ns(7));
  CHECK(link_queue_ns(timing) == 0);
}

TEST_CASE("a route goes along the row first") {
  // From 0 to 9 by way of 1, whose link down core 1 takes first. By way of 8 it would have met no one.
  const TimingResult timing = run_timing(messages({{0, 9}, {1, 17}}).program, mesh64());
  CHECK(timing.latency_ns > alone_ns(2) + kFlits / 2.0);
  CHECK(std::pair(timing.links.front().from, timing.links.front().to) == std::pair<int64_t, int64_t>(1, 9));
  CHECK(run_timing(messages({{0, 9}, {8, 10}}).program, mesh64()).latency_ns == alone_ns(2));
}

TEST_CASE("the global memory sits at its router, and its one link is shared") {
  Assembler code(64);
  code.emit(63, Opcode::St, {0, 0}, kBytes);
  const auto latency = [&](const char* place) {
    return run_timing(code.program, mesh64({{"network.global_core", place}})).latency_ns;
  };
  CHECK(latency("63") == 4 + kAccess + (15 + kFlits) + kBytes / 16 + 1 + 2);
  CHECK(latency("0") == latency("63") + 14 * 2);
  const double alone = latency("62");
  code.emit(61, Opcode::St, {0, 0}, kBytes);
  CHECK(latency("62") == alone + kFlits);
  CHECK_REFUSAL("'network.global_core' is 64", latency("64"));
}

TEST_CASE("a signal to a near core overtakes one to a far core") {
  Assembler code(64);
  code.sync(0, 63);
  code.sync(0, 1);
  code.wait(63, 1);
  code.wait(1, 1);
  const TimingResult timing = run_timing(code.program, mesh64());
  CHECK(timing.cores[63].finish_ns == 2 + (30 + 1) + 1);
  CHECK(timing.cores[1].finish_ns == 6 + (4 + 1) + 1);
}

TEST_CASE("a control flit passes the data on its link") {
  // Core 1 syncs with core 2 while the data from 0 to 3 holds the link between them.
  const auto signalled_ns = [](Assembler code) {
    for (int delay = 0; delay < kFlits / 2; ++delay) code.raw(1, {.code = Opcode::Sldi});
    code.sync(1, 2);
    code.wait(2, 1);
    return run_timing(code.program, mesh64()).cores[2].finish_ns;
  };
  CHECK(signalled_ns(messages({})) == 2 + kFlits / 2 + (4 + 1) + 1);
  CHECK(signalled_ns(messages({{0, 3}})) == signalled_ns(messages({})));
}

TEST_CASE("a message takes a gap before a later booking only if it fits") {
  LinkTraffic traffic(mesh64(), 1);
  CHECK(traffic.send({.from = 0, .to = 1, .start = 100, .hold = 50}, 0).total == 0);
  CHECK(traffic.send({.from = 0, .to = 1, .start = 10, .hold = 90}, 0).total == 0);
  CHECK(traffic.send({.from = 0, .to = 1, .start = 0, .hold = 11}, 0).total == 150);
  CHECK(traffic.send({.from = 1, .to = 0, .start = 0, .hold = 11}, 0).total == 0);
}

}  // namespace
}  // namespace pimcc::testing
