// Random bytes seldom get past a parser, so half of the changes keep a model, or a text, well-formed.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "frontend/onnx/registry.h"
#include "ir/base/text.h"
#include "tests/random/dice.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace pimcc::testing {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

int64_t awkward_integer(Dice& dice) {
  if (!dice.one_in(4)) return dice.between(-3, 24);
  const int64_t power = int64_t{1} << dice.pick({8, 15, 16, 24, 30, 31, 32, 62});
  return dice.pick({power, power - 1, -power, INT64_MAX, INT64_MIN});
}

float awkward_real(Dice& dice) { return dice.pick({0.0F, -1.0F, 0.5F, 2.0F, 1e-30F, 1e9F, 3e38F, INFINITY, NAN}); }

std::string operator_name(Dice& dice) {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> words = split(operator_tables(), '`');
    std::erase_if(words, [](const std::string& word) { return find_operator(word) == nullptr; });
    return words;
  }();
  return names[dice.index(names.size())];
}

/// One value of a field that is set. The index is -1 unless the field repeats.
struct Leaf {
  Message* owner;
  const FieldDescriptor* field;
  int index;

  std::string text() const {
    const auto* access = owner->GetReflection();
    return index < 0 ? access->GetString(*owner, field) : access->GetRepeatedString(*owner, field, index);
  }
};

void collect_leaves(Message& message, std::vector<Leaf>& leaves) {
  constexpr int kMostOfAField = 12;  // weights would crowd out everything else
  const auto* access = message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  access->ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool nests = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE, repeats = field->is_repeated();
    for (int i = 0; i < (repeats ? access->FieldSize(message, field) : 1) && (nests || i < kMostOfAField); ++i) {
      leaves.push_back({&message, field, repeats ? i : -1});
      if (!nests) continue;
      collect_leaves(
          *(repeats ? access->MutableRepeatedMessage(&message, field, i) : access->MutableMessage(&message, field)),
          leaves);
    }
  }
}

std::string changed_text(const Leaf& leaf, const std::vector<Leaf>& leaves, Dice& dice) {
  if (leaf.field->name() == "op_type") return operator_name(dice);
  if (std::string bytes = leaf.text(); leaf.field->name() == "raw_data" && bytes.size() >= sizeof(int64_t)) {
    const int64_t number = awkward_integer(dice);
    std::memcpy(&bytes[dice.index(bytes.size() / sizeof number) * sizeof number], &number, sizeof number);
    return bytes;
  }
  const Leaf& other = leaves[dice.index(leaves.size())];
  return other.field->type() == FieldDescriptor::TYPE_STRING ? other.text() : "";
}

void change_field(onnx::ModelProto& model, Dice& dice) {
  std::vector<Leaf> leaves;
  collect_leaves(model, leaves);
  const Leaf leaf = leaves[dice.index(leaves.size())];
  const auto [owner, field, index] = leaf;
  const auto* access = owner->GetReflection();
  if (index >= 0 && dice.one_in(6)) return access->RemoveLast(owner, field);
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_INT32:
      if (index < 0) access->SetInt32(owner, field, static_cast<int32_t>(dice.between(0, 23)));
      return;
    case FieldDescriptor::CPPTYPE_INT64:
      if (index < 0) return access->SetInt64(owner, field, awkward_integer(dice));
      if (dice.one_in(6)) return access->AddInt64(owner, field, awkward_integer(dice));
      return access->SetRepeatedInt64(owner, field, index, awkward_integer(dice));
    case FieldDescriptor::CPPTYPE_FLOAT:
      if (index < 0) return access->SetFloat(owner, field, awkward_real(dice));
      return access->SetRepeatedFloat(owner, field, index, awkward_real(dice));
    case FieldDescriptor::CPPTYPE_STRING:
      if (index < 0) return access->SetString(owner, field, changed_text(leaf, leaves, dice));
      return access->SetRepeatedString(owner, field, index, changed_text(leaf, leaves, dice));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      if (index >= 0) access->AddMessage(owner, field)->CopyFrom(access->GetRepeatedMessage(*owner, field, index));
      return;
    default:
      return;
  }
}

void change_number(std::string& text, Dice& dice) {
  constexpr std::string_view kDigits = "-0123456789";
  const size_t digit = text.find_first_of(kDigits, dice.index(text.size()));
  if (digit == std::string::npos) return;
  const size_t first = text.find_last_not_of(kDigits, digit) + 1;
  text.replace(first, text.find_first_not_of(kDigits, first) - first, std::to_string(awkward_integer(dice)));
}

}  // namespace
}  // namespace pimcc::testing

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  using namespace pimcc::testing;
  Dice dice(seed);
  if (size == 0 || dice.one_in(2)) return LLVMFuzzerMutate(data, size, most);
  std::string bytes(data, data + size);
  const google::protobuf::LogSilencer silencer;
  if (onnx::ModelProto model; model.ParseFromString(bytes) && model.has_graph()) {
    change_field(model, dice);
    bytes = model.SerializeAsString();
  } else {
    change_number(bytes, dice);
  }
  return std::copy_n(bytes.begin(), std::min(bytes.size(), most), data) - data;
}
