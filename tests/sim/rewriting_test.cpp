// Slots and links between chips, with times worked out by hand from docs/chip.md.
#include "sim/timing/timing.h"
#include "sim/values/engine.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Contains;

Chip rewritable() {
  return mesh64({{"crossbar.rewritable", "true"}, {"crossbar.write_time", "100"}, {"core.rob_size", "8"}});
}

/// Slots 0 and 1 share a crossbar, and slot 2 has its own. The local memory begins with 2, 2, 2, 2, 3, 3, 3, 3.
Assembler three_slots() {
  Assembler code;
  for (const int32_t first : {0, 0, 1}) code.program.cores[0].groups.push_back({.rows = 2, .cols = 2, .slot = first});
  code.fill(0, 0, 2, 4);
  code.fill(0, 4, 3, 4);
  return code;
}

void write(Assembler& code, int32_t group, int32_t source, int32_t first_row = 0, int32_t rows = 2) {
  Instruction& mwrite = code.emit(0, Opcode::Mwrite, {0, source}, rows);
  mwrite.a = 8;
  mwrite.b = first_row;
  mwrite.c = group;
}

float first_product(Assembler code, int32_t group) {
  code.mvmul(0, group, 1000, 0);
  return run_values(code.program, rewritable(), {}, {.dumps = {{0, 1000, 1}}}).dumps[0][0];
}

TEST_CASE("a slot multiplies with what was written last") {
  Assembler code = three_slots();
  write(code, 0, 0);
  code.mvmul(0, 0, 500, 0);
  CHECK(first_product(code, 0) == 2 * 2 + 2 * 2);
  write(code, 0, 4, 1, 1);
  write(code, 2, 4);
  CHECK(first_product(code, 0) == 2 * 2 + 2 * 3);
}

TEST_CASE("a product from an unwritten, half-written or overwritten slot is a fault") {
  Assembler code = three_slots();
  CHECK_THROWS_WITH_AS(first_product(code, 0), Contains("is unwritten"), UserError);
  write(code, 0, 0, 0, 1);
  CHECK_THROWS_WITH_AS(first_product(code, 0), Contains("row 1 is unwritten"), UserError);
  write(code, 0, 0);
  write(code, 1, 0, 0, 1);
  CHECK_THROWS_WITH_AS(first_product(code, 0), Contains("another has taken"), UserError);
}

TEST_CASE("a write waits for the products on its crossbars, and for no others") {
  const auto latency_ns = [](int32_t written) {
    Assembler code = three_slots();
    code.mvmul(0, 0, 1000, 0);
    write(code, written, 0);
    return run_timing(code.program, rewritable()).latency_ns;
  };
  // It retires, issues, leaves the stage, reads, and writes two rows.
  CHECK(latency_ns(1) - latency_ns(2) == 2 + 1 + 1 + 2 * 100);
}

Chip three_chips() {
  return mesh64(
      {{"core.count", "1"}, {"chips", "3"}, {"link.bandwidth", "2"}, {"link.latency", "49.5"}, {"link.energy", "3"}});
}

TEST_CASE("each link between chips adds its latency and the time of the bytes") {
  const auto timing = [](int to) {
    Assembler code(3);
    code.send(0, to, 0, 640);
    code.recv(to, 0, 0, 640);
    return run_timing(code.program, three_chips());
  };
  // The request, the grant and the data each take the path on both chips, their flits, and the link.
  CHECK(timing(1).latency_ns == 3 + 2 * (4 + 1 + 50) + 10 + (4 + 80 + 370) + 10 + 2);
  CHECK(timing(2).traffic.link_bytes == 2 * 640);
  CHECK(timing(2).component_pj[static_cast<size_t>(Component::ChipLink)] == 2 * (640 + 2) * 8 * 3);
}

TEST_CASE("messages queue at a link between chips, under any rules") {
  Assembler code(4);
  for (const int from : {0, 1}) {
    code.send(from, from + 2, 0, 6400);
    code.recv(from + 2, from, 0, 6400);
  }
  const Chip chip =
      mesh64({{"core.count", "2"}, {"chips", "2"}, {"link.bandwidth", "1"}, {"rules.link_contention", "false"}});
  CHECK(run_timing(code.program, chip).critical_ns[static_cast<size_t>(Cause::LinkQueue)] ==
        doctest::Approx(6400).epsilon(0.01));
}

TEST_CASE("a core cannot load what another chip stored") {
  Assembler code(2);
  code.fill(0, 0, 1, 1);
  code.emit(0, Opcode::St, {0, 0}, 1);
  code.sync(0, 1);
  code.wait(1, 1);
  code.emit(1, Opcode::Ld, {0, 0}, 1);
  CHECK_THROWS_WITH_AS(run_values(code.program, three_chips(), {}), Contains("on another chip"), UserError);
}

}  // namespace
}  // namespace pimcc::testing
