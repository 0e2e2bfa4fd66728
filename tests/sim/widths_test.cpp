// Elements below 8 bits, worked out by hand on mesh64: a flit is 8 bytes and takes 1 ns, the path between neighbours
// takes 4 ns, and the local memory moves 64 bytes a nanosecond. An instruction after one sldi starts at 3 ns, and the
// latency is the end plus 2.
#include "ir/formats/code_file.h"
#include "sim/timing/timing.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;

constexpr int kElements = 1280;

double energy(const TimingResult& timing, Component component) {
  return timing.component_pj[static_cast<size_t>(component)];
}

Program message(uint8_t bits, int elements = kElements) {
  Assembler code(2);
  code.send(0, 1, 0, elements);
  code.recv(1, 0, 0, elements);
  for (CoreProgram& core : code.program.cores) core.code.back().element_bits = bits;
  return code.program;
}

/// The request, the grant, the read, the data and the write.
double message_ns(int accesses, int flits) { return 3 + 5 + 5 + accesses + (4 + flits) + accesses + 2; }

TEST_CASE("a message of narrow elements costs its bits") {
  const Chip chip = mesh64({{"network.flit_energy", "1"},
                            {"network.hop_energy", "0"},
                            {"local_memory.read_energy", "1"},
                            {"local_memory.write_energy", "10"}});
  const TimingResult half = run_timing(message(4), chip);
  CHECK(half.latency_ns == message_ns(10, 80));
  CHECK(half.traffic.message_bytes == 640);
  CHECK(energy(half, Component::Network) == Approx(80 + 2));
  CHECK(energy(half, Component::LocalMemory) == Approx(10 * (1 + 10)));
  CHECK(run_timing(message(3), chip).latency_ns == message_ns(8, 60));
  CHECK(run_timing(message(3, 3), chip).traffic.message_bytes == 2);
}

TEST_CASE("an element costs a byte if no width is stated, or without the rule") {
  CHECK(run_timing(message(0), mesh64()).latency_ns == message_ns(20, 160));
  CHECK(run_timing(message(4), mesh64({{"rules.packed_elements", "false"}})).latency_ns == message_ns(20, 160));
  CHECK(run_timing(message(4), mesh64({{"timing_rules", "pimsim"}})).traffic.message_bytes == kElements);
  CHECK(run_timing(message(4), parse_chip(R"({"format_version": 1, "preset": "mesh64"})")).traffic.message_bytes ==
        kElements);
}

TEST_CASE("loads, stores, fills and copies of narrow elements cost their bits") {
  Assembler code;
  code.emit(0, Opcode::Ld, {0, 0}, kElements).element_bits = 2;
  code.emit(0, Opcode::St, {0, 0}, kElements).element_bits = 4;
  code.emit(0, Opcode::Lldi, {0}, kElements).element_bits = 1;
  code.emit(0, Opcode::Lmv, {kElements, 0}, kElements).element_bits = 6;
  const Traffic traffic = run_timing(code.program, mesh64()).traffic;
  CHECK(traffic.load_bytes == 320);
  CHECK(traffic.store_bytes == 640);
  CHECK(traffic.local_bytes == 320 + 640 + 160 + 2 * 960);
}

TEST_CASE("a computation reads and writes at its two widths, and takes as many steps") {
  const auto timed = [](Opcode opcode, int32_t in_bits, int32_t out_bits) {
    Assembler code;
    code.add_group(0, 1, 1, {1});
    code.raw(0, {.code = Opcode::Setbw, .b = in_bits, .c = out_bits});
    if (opcode == Opcode::Mvmul) {
      code.mvmul(0, 0, 4096, 0);
    } else {
      code.emit(0, opcode, {4096, 0, 0}, kElements);
    }
    return run_timing(code.program, mesh64());
  };
  CHECK(timed(Opcode::Vvmul, 4, 16).traffic.local_bytes == 2 * 640 + 2560);
  CHECK(timed(Opcode::Vvmul, 8, 2).traffic.local_bytes == 2 * 1280 + 320);
  CHECK(timed(Opcode::Vvadd, 4, 16).traffic.local_bytes == 3 * 640);
  CHECK(timed(Opcode::Mvmul, 4, 8).traffic.local_bytes == 64 + 128);
  CHECK(timed(Opcode::Vvadd, 8, 8).latency_ns - timed(Opcode::Vvadd, 4, 4).latency_ns == 3 * 10);
}

TEST_CASE("only a transfer may state a width, and none over 8") {
  CHECK_THROWS_WITH_AS(run_timing(message(9), mesh64()), doctest::Contains("element_bits is 9"), UserError);
  Assembler code;
  code.emit(0, Opcode::Vrelu, {0, 0}, 1).element_bits = 4;
  CHECK_THROWS_WITH_AS(run_timing(code.program, mesh64()), doctest::Contains("only ld, st"), UserError);
  CHECK_THROWS_WITH_AS(parse_code_json(R"([{"op": "recv", "rd": 0, "core": 1, "size": 8, "element_bits": 260}])"),
                       doctest::Contains("must be from 0 to 32"), UserError);
}

}  // namespace
}  // namespace pimcc::testing
