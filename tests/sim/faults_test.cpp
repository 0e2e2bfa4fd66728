// Everything that docs/program.md calls an error, firing.
#include "sim/timing/timing.h"
#include "sim/values/engine.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using enum Opcode;

ValueResult run(const Assembler& code) { return run_values(code.program, mesh64(), {}); }

void check_both_engines_refuse(const Assembler& code, const std::string& text) {
  CHECK_REFUSAL(text, run(code));
  CHECK_REFUSAL(text, run_timing(code.program, mesh64()));
}

TEST_CASE("a deadlock is reported as its cycle") {
  Assembler code(4);
  code.recv(0, 1, 0, 1);  // waits on the cycle without being part of it
  code.send(1, 2, 0, 12);
  code.send(2, 3, 0, 23);
  code.recv(3, 1, 0, 31);
  check_both_engines_refuse(code,
                            "a cycle of 3 cores wait for each other\n"
                            "  core 1, instruction 1 (send) waits to send 12 bytes to core 2\n"
                            "  core 2, instruction 1 (send) waits to send 23 bytes to core 3\n"
                            "  core 3, instruction 1 (recv) waits to receive 31 bytes from core 1");
}

TEST_CASE("two sends that cross are a deadlock, although buffers would hide it") {
  Assembler code(2);
  for (const int core : {0, 1}) {
    code.send(core, 1 - core, 0, 1);
    code.recv(core, 1 - core, 0, 1);
  }
  check_both_engines_refuse(code, "a cycle of 2 cores");
}

TEST_CASE("waiting for what never comes") {
  Assembler code(2);
  SUBCASE("a message") {
    code.recv(0, 1, 0, 4);
    check_both_engines_refuse(code, "from core 1\n  core 1 has finished");
  }
  SUBCASE("an event") {
    code.sync(0, 1);
    code.wait(1, 2);
    check_both_engines_refuse(code, "core 1, instruction 0 (wait) waits for event register 1 to reach 2");
  }
}

TEST_CASE("a message's sizes must agree") {
  Assembler code(2);
  code.send(1, 0, 0, 4);
  code.recv(0, 1, 0, 5);
  check_both_engines_refuse(code,
                            "core 1, instruction 1 (send) sends 4 bytes, but core 0, instruction 1 (recv) receives 5");
}

TEST_CASE("addresses outside a memory") {
  Assembler code;
  SUBCASE("past the local memory") {
    code.fill(0, (1 << 20) - 1, 0, 2);
    check_both_engines_refuse(code, "(lldi): writes addresses 1048575 to 1048576, outside the local memory");
  }
  SUBCASE("a stride that runs below it") {
    code.emit(0, Vmv, {100, 2, -2}, 3);
    check_both_engines_refuse(code, "reads addresses -2 to 2");
  }
  SUBCASE("past the global memory") {
    code.emit(0, Ld, {0, 1 << 30}, 1);
    CHECK_REFUSAL("outside the global memory of 1073741824 bytes", run(code));
    CHECK_NOTHROW(run_values(code.program, mesh64({{"global_memory.bytes", "0"}}), {}));
  }
  SUBCASE("past what the program declares") {
    code.program.global_bytes = 8;
    code.emit(0, St, {8, 0}, 1);
    CHECK_REFUSAL("outside the global memory of 8 bytes", run(code));
  }
}

TEST_CASE("what nothing wrote may be copied, but not computed from") {
  Assembler code(2);
  code.emit(0, Ld, {0, 0}, 4);
  code.fill(0, 0, 1, 3);
  code.emit(0, Vmv, {10, 0, 1}, 4);
  code.send(0, 1, 10, 4);
  code.recv(1, 0, 20, 4);
  CHECK_NOTHROW(run(code));
  SUBCASE("vector") {
    code.emit(1, Vvadd, {0, 20, 21}, 3);
    CHECK_REFUSAL("core 1, instruction 5 (vvadd): computes from local address 23", run(code));
  }
  SUBCASE("mvmul") {
    code.add_group(1, 1, 1, {0, 0});
    code.mvmul(1, 0, 100, 20);
    code.mvmul(1, 0, 300, 22);
    CHECK_REFUSAL("core 1, instruction 7 (mvmul): computes from local address 23", run(code));
  }
  SUBCASE("sld") {
    code.emit(1, Sld, {0, 0});
    CHECK_REFUSAL("global address 0, which nothing wrote", run(code));
  }
  SUBCASE("an output") {
    code.emit(1, St, {100, 20}, 4);
    code.add_output(100, 4);
    CHECK_REFUSAL("nothing wrote element 3 of the output 'y'", run(code));
  }
}

TEST_CASE("a value from sld may not steer a local address") {
  Assembler code;
  code.raw(0, {.code = Sld, .rd = 6});
  code.raw(0, {.code = Saddi, .rd = 7, .rs1 = 6});
  code.raw(0, {.code = Lldi, .rd = 7, .d = 1});
  CHECK_REFUSAL("may only go into global addresses", run(code));
}

TEST_CASE("a ld must be ordered with another core's st") {
  for (const int writer : {0, 2}) {
    const int reader = 2 - writer;
    const auto program = [&](auto between) {
      Assembler code(3);
      code.fill(writer, 0, 7, 8);
      code.emit(writer, St, {100, 0}, 8);
      between(code);
      code.emit(reader, Ld, {0, 107}, 1);
      code.emit(reader, St, {200, 0}, 1);
      code.add_output(200, 1);
      return code;
    };
    const auto value = [&](auto between) { return run(program(between)).outputs[0].floats[0]; };
    CHECK_REFUSAL("global address 107", value([](Assembler&) {}));
    CHECK_REFUSAL("no chain of messages or syncs", value([&](Assembler& code) {
                    code.sync(reader, writer);  // the wrong way round
                    code.wait(writer, 1);
                  }));
    CHECK(value([&](Assembler& code) {
            code.sync(writer, 1);
            code.wait(1, 1);
            code.send(1, reader, 0, 1);
            code.recv(reader, 1, 0, 1);
          }) == 7);
    CHECK(value([&](Assembler& code) {  // a rendezvous orders both ways
            code.recv(writer, reader, 0, 1);
            code.send(reader, writer, 0, 1);
          }) == 7);
  }
}

TEST_CASE("the order is checked for addresses that come from the data, too") {
  Assembler code(2);
  code.program.constants = FloatBuffer({100});
  code.emit(1, St, {100, 0}, 1);
  code.raw(0, {.code = Sld, .rd = 6});
  code.raw(0, {.code = Ld, .rs1 = 6, .d = 1});
  CHECK_REFUSAL("reads global address 100", run(code));
}

}  // namespace
}  // namespace pimcc::testing
