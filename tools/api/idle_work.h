// What a program lacks, so that a setting has nothing to work on.
#pragma once

#include <algorithm>
#include <vector>

#include "ir/program/operands.h"
#include "tools/api/idle_settings.h"

namespace pimcc::api::idle {

/// What a program gives to the cores of one kind. Without a program, nothing is known to be lacking.
class Work {
 public:
  Work(const Situation& here, int32_t kind) : is_known_(here.program != nullptr) {
    for (const Program* program = here.program; program != nullptr; program = program->prefill.get()) {
      for (int64_t core = 0; core < std::ssize(program->cores); ++core) {
        if (here.chip == nullptr || here.chip->kind_of(core) == kind) cores_.push_back(&program->cores[core]);
      }
    }
  }

  template <typename Test>
  bool lacks_group(Test test) const {
    return is_known_ && std::ranges::none_of(
                            cores_, [&](const CoreProgram* core) { return std::ranges::any_of(core->groups, test); });
  }
  template <typename Test>
  bool lacks_instruction(Test test) const {
    return is_known_ &&
           std::ranges::none_of(cores_, [&](const CoreProgram* core) { return std::ranges::any_of(core->code, test); });
  }
  bool lacks(Opcode code) const {
    return lacks_instruction([&](const Instruction& instruction) { return instruction.code == code; });
  }
  bool lacks_code() const {
    return lacks_instruction([](const Instruction&) { return true; });
  }
  bool lacks_crossbars() const {
    return lacks_group([](const ArrayGroup&) { return true; });
  }
  bool lacks_slots() const {
    return lacks_group([](const ArrayGroup& group) { return group.is_slot(); });
  }
  bool lacks_functions() const {
    return lacks_instruction([](const Instruction& instruction) { return instruction.info().has(kFunction); });
  }
  bool lacks_pipes() const {
    return lacks_instruction([](const Instruction& instruction) {
      return instruction.info().has(kSetsRegister) && PipeAddress::is_one(instruction.a);
    });
  }
  bool lacks_narrow_elements() const {
    const auto is_narrow = [](int32_t bits) { return bits > 0 && bits < kByteBits; };
    return lacks_instruction([&](const Instruction& instruction) {
      const bool narrows = instruction.code == Opcode::Setbw && (is_narrow(instruction.b) || is_narrow(instruction.c));
      return narrows || is_narrow(instruction.element_bits);
    });
  }

 private:
  bool is_known_;
  std::vector<const CoreProgram*> cores_;
};

}  // namespace pimcc::api::idle
