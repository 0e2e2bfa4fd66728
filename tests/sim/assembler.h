// Small programs for the simulator's tests.
#pragma once

#include <vector>

#include "ir/formats/chip_file.h"
#include "ir/program/program.h"
#include "tests/support/refusals.h"

namespace pimcc::testing {

inline Chip mesh64(const std::vector<ChipSetting>& settings = {}) {
  Chip chip = load_chip("mesh64");
  apply_settings(chip, settings);
  return chip;
}

class Assembler {
 public:
  explicit Assembler(size_t cores = 1) { program.cores.resize(cores); }

  /// Loads the values into r0, r2 and r4, one sldi each, and gives those to the instruction as rd, rs1 and rs2.
  Instruction& emit(int core, Opcode code, const std::vector<int32_t>& values, int32_t length = 0) {
    std::vector<Instruction>& list = program.cores[core].code;
    for (size_t i = 0; i < values.size(); ++i)
      list.push_back({.code = Opcode::Sldi, .rd = static_cast<uint8_t>(2 * i), .a = values[i]});
    list.push_back({.code = code,
                    .rs1 = static_cast<uint8_t>(values.size() > 1 ? 2 : 0),
                    .a = values.size() > 2 ? 4 : 0,
                    .d = length});
    return list.back();
  }
  void raw(int core, Instruction instruction) { program.cores[core].code.push_back(instruction); }

  void send(int core, int peer, int32_t address, int32_t bytes) { emit(core, Opcode::Send, {address}, bytes).a = peer; }
  void recv(int core, int peer, int32_t address, int32_t bytes) { emit(core, Opcode::Recv, {address}, bytes).a = peer; }
  void fill(int core, int32_t address, int32_t value, int32_t bytes) {
    emit(core, Opcode::Lldi, {address}, bytes).a = value;
  }
  void sync(int core, int peer) { raw(core, {.code = Opcode::Sync, .a = peer, .b = 1}); }
  void wait(int core, int32_t count) { raw(core, {.code = Opcode::Wait, .b = 1, .c = count}); }
  void mvmul(int core, int32_t group, int32_t target, int32_t source, int32_t bits = 8) {
    Instruction& instruction = emit(core, Opcode::Mvmul, {target, source});
    instruction.a = bits;
    instruction.c = group;
  }

  void add_group(int core, int32_t crossbars, int32_t cols, const std::vector<float>& matrix) {
    program.cores[core].groups.push_back(
        {crossbars, static_cast<int32_t>(matrix.size()) / cols, cols, 4 * std::ssize(weights_)});
    weights_.insert(weights_.end(), matrix.begin(), matrix.end());
    program.weights = FloatBuffer(weights_);
  }
  void add_input(int64_t address, int64_t count) { program.inputs.push_back({"x", DType::F32, {count}, address, {1}}); }
  void add_output(int64_t address, int64_t count, int64_t stride = 1) {
    program.outputs.push_back({"y", DType::F32, {count}, address, {stride}});
  }

  Program program;

 private:
  std::vector<float> weights_;
};

inline Tensor floats(const std::vector<float>& values) { return {DType::F32, {std::ssize(values)}, values, {}}; }

}  // namespace pimcc::testing
