#include "ir/target/isa.h"

#include <fmt/core.h>
#include <unordered_map>
#include <vector>

#include "ir/target/chip.h"
#include "ir/target/fields.h"

namespace pimcc {

std::optional<Opcode> parse_opcode(std::string_view name) {
  static const std::unordered_map<std::string_view, Opcode> by_name = {
#define PIMCC_ROW(id, code, text, form, traits) {text, Opcode::id},
      PIMCC_INSTRUCTIONS(PIMCC_ROW)
#undef PIMCC_ROW
  };
  const auto found = by_name.find(name);
  return found == by_name.end() ? std::nullopt : std::optional(found->second);
}

std::optional<StageKind> stage_for(Opcode code) {
  using enum Opcode;
  switch (code) {
    case Vencode:
    case Vdecode:
    case Vvmul:
      return StageKind::Scale;
    case Vvadd:
    case Vvsub:
    case Vvsum:
      return StageKind::Add;
    case Vrelu:
    case Vrsu:
    case Vrsl:
    case Vtanh:
    case Vsigm:
      return StageKind::Activate;
    case Vvmax:
      return StageKind::Pool;
    default:
      return std::nullopt;
  }
}

std::span<const Field> fields_of(Form form) {
  using enum Word;
  constexpr bool kOptional = true;
  constexpr Field kRd{"rd", Rd};
  constexpr Field kRs1{"rs1", Rs1};
  constexpr Field kRs2{"rs2", A};
  constexpr Field kImm{"imm", A};
  constexpr Field kCore{"core", A};
  constexpr Field kLen{"len", D};
  constexpr Field kSize{"size", D};
  static const std::unordered_map<Form, std::vector<Field>> table = {
      {Form::Invalid, {}},
      {Form::Nop, {}},
      {Form::ScalarImmediate, {kRd, kImm}},
      {Form::ScalarLoad, {kRd, kRs1}},
      {Form::ScalarRegisters, {kRd, kRs1, kRs2}},
      {Form::ScalarWithConstant, {kRd, kRs1, kImm}},
      {Form::SetWidths, {{"ibiw", B}, {"obiw", C}}},
      {Form::SetLag, {kImm}},
      {Form::RingAddress, {kRd, kImm, {"stride", C}, {"slots", D}}},
      {Form::SetWindow, {{"first", A}, {"count", C}, {"rows", D}, {"sequence", B, kOptional}}},
      {Form::RowAddress, {kRd, kImm, {"stride", C}}},
      {Form::VectorRows, {kRd, kRs1, kRs2, {"rows", B}, kLen, {"code_bits", C, kOptional}}},
      {Form::Matrix, {kRd, kRs1, {"mbiw", A}, {"relu", B}, {"group", C}}},
      {Form::SetRepeat, {{"count", A}, {"rd_stride", B}, {"rs1_stride", C}, {"rs2_stride", D}}},
      {Form::SetJoin, {kImm}},
      {Form::MatrixLoop, {kRd, kRs1, {"mbiw", A}, {"nest", B}, {"group", C}}},
      {Form::MatrixWrite, {kRs1, {"mbiw", A}, {"first_row", B}, {"group", C}, {"rows", D}}},
      {Form::VectorUnary, {kRd, kRs1, kLen}},
      {Form::VectorBinary, {kRd, kRs1, kRs2, kLen}},
      {Form::VectorWithScalar, {kRd, kRs1, kRs2, kLen}},
      {Form::Load, {kRd, kRs1, kSize}},
      {Form::Store, {kRd, kRs1, kSize}},
      {Form::Fill, {kRd, kImm, kLen}},
      {Form::Move, {kRd, kRs1, kLen}},
      {Form::Send, {kRd, kRs1, kCore, kSize}},
      {Form::Receive, {kRd, kCore, kSize}},
      {Form::Wait, {{"event_register", B}, {"wait_value", C}}},
      {Form::Sync, {kCore, {"event_register", B}}},
  };
  return table.at(form);
}

int32_t read_word(const Instruction& instruction, Word word) {
  switch (word) {
    case Word::Rd:
      return instruction.rd;
    case Word::Rs1:
      return instruction.rs1;
    case Word::A:
      return instruction.a;
    case Word::B:
      return instruction.b;
    case Word::C:
      return instruction.c;
    case Word::D:
      return instruction.d;
  }
  return 0;
}

void write_word(Instruction& instruction, Word word, int32_t value) {
  switch (word) {
    case Word::Rd:
      instruction.rd = static_cast<uint8_t>(value);
      break;
    case Word::Rs1:
      instruction.rs1 = static_cast<uint8_t>(value);
      break;
    case Word::A:
      instruction.a = value;
      break;
    case Word::B:
      instruction.b = value;
      break;
    case Word::C:
      instruction.c = value;
      break;
    case Word::D:
      instruction.d = value;
      break;
  }
}

std::string disassemble(const Instruction& instruction) {
  std::string text(instruction.info().name);
  for (const Field& field : fields_of(instruction.info().form)) {
    if (field.is_optional && read_word(instruction, field.word) == 0) continue;
    text += fmt::format(" {}={}{}", field.name, field.is_register() ? "r" : "", read_word(instruction, field.word));
  }
  if (instruction.element_bits != 0) text += fmt::format(" {}={}", kElementBitsField, instruction.element_bits);
  if (has_offset(instruction.code) && instruction.c != 0) {
    text += fmt::format(" offset={}", instruction.c);
    if (instruction.code != Opcode::Sld) text += fmt::format(" select={}", instruction.b);
  }
  return text;
}

}  // namespace pimcc
