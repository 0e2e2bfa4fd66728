#include "backend/link/emit.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "ir/formats/chip_file.h"

using namespace pimcc;

namespace {

/// One core with buffers at 0 and 100.
std::vector<Instruction> emit(const std::vector<Op>& ops, bool reuse_registers = true) {
  CoreModule module{{.cores = {{}}, .chip = load_chip("mesh64")}, {{{{100, 0}, {100, 100}}, ops}}, true};
  return emit_program(module, reuse_registers).cores[0].code;
}

int64_t count(const std::vector<Instruction>& code, Opcode opcode) {
  return std::count_if(code.begin(), code.end(),
                       [&](const Instruction& instruction) { return instruction.code == opcode; });
}

Op add(uint8_t bits) { return vector_op(Opcode::Vvadd, {1, 0}, {1, 0}, {1, 8}, 4, {bits, bits}); }

}  // namespace

TEST_CASE("an address is loaded once while a register holds it") {
  CHECK(count(emit({add(8), add(8), add(8)}), Opcode::Sldi) == 2);
  CHECK(count(emit({add(8), add(8), add(8)}, false), Opcode::Sldi) == 9);
}

TEST_CASE("a core begins with setbw, and repeats it only when the widths change") {
  const std::vector<Instruction> code = emit({add(8), add(16), copy_op({0, 0}, {1, 0}, 4), add(16), add(8)});
  CHECK(code.front().code == Opcode::Setbw);
  CHECK(count(code, Opcode::Setbw) == 3);
  CHECK(emit({}).empty());
}

TEST_CASE("a global address above 32 bits fills both registers of its pair") {
  const std::vector<Instruction> code = emit({load_op({0, 0}, (int64_t{5} << 32) + 0x80000007, 4)});
  std::array<int32_t, kRegisters> registers{};
  for (const Instruction& instruction : code) {
    if (instruction.code == Opcode::Sldi) registers[instruction.rd] = instruction.a;
  }
  REQUIRE(code.back().rs1 % 2 == 0);
  CHECK(static_cast<uint32_t>(registers[code.back().rs1]) == 0x80000007);
  CHECK(registers[code.back().rs1 + 1] == 5);
}
