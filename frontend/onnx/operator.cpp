#include "frontend/onnx/operator.h"

#include <algorithm>

#include "ir/base/text.h"
#include "ir/graph/evaluate.h"

namespace pimcc {

const Value& require_constant(const Value& value, std::string_view what) {
  if (!value.is_constant()) throw NotConstant(fmt::format("the compiler must know its {}", what), value.id());
  return value;
}

Value Sequences::add(std::vector<Value> parts) {
  Value placeholder = 0.0;
  lists_[&placeholder.tensor()] = {placeholder, std::move(parts)};
  return placeholder;
}

const std::vector<Value>* Sequences::find(const Value& value) const {
  const auto found = value.is_known() ? lists_.find(&value.tensor()) : lists_.end();
  return found == lists_.end() ? nullptr : &found->second.second;
}

const Value& Op::any_input(size_t index) const {
  if (!has(index)) fail("input {} is missing", index);
  return inputs[index];
}

const Value& Op::input(size_t index) const {
  if (sequences->find(any_input(index)) != nullptr) fail("input {} is a sequence, but must be a tensor", index);
  return inputs[index];
}

Value Op::if_taken(const Value& indices) const {
  if (!is_taken || indices.is_constant()) return indices;
  return ops::select(is_taken, indices, ops::scalar(0, indices.dtype()));
}

std::vector<Value> Op::all_inputs() const {
  std::vector<Value> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) tensors.push_back(input(i));
  return tensors;
}

const std::vector<Value>& Op::sequence(size_t index) const {
  const std::vector<Value>* parts = sequences->find(any_input(index));
  if (parts == nullptr) fail("input {} is a tensor, but must be a sequence", index);
  return *parts;
}

std::vector<int64_t> Op::known_integers(size_t index, std::string_view what) const {
  return convert(require_constant(input(index), what).tensor(), DType::I64).ints;
}

int64_t Op::known_integer(size_t index, std::string_view what) const {
  if (input(index).size() != 1) fail("its {} must be one number", what);
  return known_integers(index, what)[0];
}

std::vector<float> Op::known_reals(size_t index, std::string_view what) const {
  return convert(require_constant(input(index), what).tensor(), DType::F32).floats;
}

int64_t Op::integer(std::string_view name, int64_t otherwise) { return find<int64_t>(name).value_or(otherwise); }

float Op::real(std::string_view name, float otherwise) { return find<float>(name).value_or(otherwise); }

std::vector<int64_t> Op::integers(std::string_view name, std::vector<int64_t> otherwise) {
  return find<std::vector<int64_t>>(name).value_or(std::move(otherwise));
}

std::string Op::choice(std::string_view name, std::initializer_list<std::string_view> options) {
  std::string value = find<std::string>(name).value_or("");
  if (value.empty()) return std::string(*options.begin());
  if (std::find(options.begin(), options.end(), value) == options.end()) {
    fail("{} '{}' is not supported; use one of {}", name, value, join({options.begin(), options.end()}, ", "));
  }
  return value;
}

std::optional<std::vector<int64_t>> Op::attribute_or_input(std::string_view name, size_t index) {
  if (has(index)) return known_integers(index, name);
  return find<std::vector<int64_t>>(name);
}

std::vector<std::string> Op::unconsumed_attributes() const {
  std::vector<std::string> names;
  for (const auto& [name, attribute] : attributes) {
    if (!consumed_.contains(name)) names.push_back(name);
  }
  return names;
}

const OnnxAttribute* Op::consume(std::string_view name) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) return nullptr;
  consumed_.emplace(name);
  return &found->second;
}

}  // namespace pimcc
