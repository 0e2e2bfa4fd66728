// Optional fields of IR text, each a name and a number.
#pragma once

#include "ir/formats/syntax.h"
#include "ir/target/array_setup.h"

namespace pimcc {

template <typename Struct, size_t kCount>
void print_fields(std::string& out, const Struct& owner, const std::array<NumberField<Struct>, kCount>& fields) {
  for (const NumberField<Struct>& field : fields) {
    if (field.is_set(owner)) out += fmt::format(" {} {}", field.name, owner.*field.member);
  }
}

template <typename Struct, size_t kCount>
void read_fields(TextReader& reader, Struct& owner, const std::array<NumberField<Struct>, kCount>& fields) {
  for (const NumberField<Struct>& field : fields) {
    if (reader.accept(field.name)) owner.*field.member = static_cast<int32_t>(reader.integer(field.least, field.most));
  }
}

}  // namespace pimcc
