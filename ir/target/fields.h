// The named fields of each form of instruction, shared by the JSON form and the disassembler.
#pragma once

#include <span>
#include <string_view>

#include "ir/target/isa.h"

namespace pimcc {

enum class Word : uint8_t { Rd, Rs1, A, B, C, D };

struct Field {
  std::string_view name;
  Word word;
  bool is_optional = false;  // it is written only if it is not 0

  bool is_register() const { return word == Word::Rd || word == Word::Rs1 || name == "rs2"; }
};

/// An optional field, which is written only if it is not 0.
constexpr std::string_view kElementBitsField = "element_bits";

/// Without the offset and that field.
std::span<const Field> fields_of(Form form);
int32_t read_word(const Instruction& instruction, Word word);
void write_word(Instruction& instruction, Word word, int32_t value);

constexpr bool has_offset(Opcode code) {
  const OpcodeInfo& info = opcode_info(code);
  return code == Opcode::Sld || (info.has(kHasLength) && code != Opcode::Vmv && info.form != Form::VectorRows);
}

}  // namespace pimcc
