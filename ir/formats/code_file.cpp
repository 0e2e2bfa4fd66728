#include "ir/formats/code_file.h"

#include <bit>
#include <charconv>
#include <cstring>
#include <nlohmann/json.hpp>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/formats/versions.h"
#include "ir/target/fields.h"

namespace pimcc {
namespace {

static_assert(std::endian::native == std::endian::little, "program files are copied to memory as they are");

struct BinaryHeader {
  std::array<char, 4> magic = {'P', 'I', 'M', 'B'};
  uint32_t version = static_cast<uint32_t>(newest_version(Format::BinaryCode));
  uint32_t count = 0;
};

char* put(char* out, std::string_view text) { return std::copy(text.begin(), text.end(), out); }
char* put(char* out, int32_t number) { return std::to_chars(out, out + 11, number).ptr; }

/// Collects the fields of one instruction, which come in any order.
class InstructionFields {
 public:
  void start() {
    code_.reset();
    count_ = 0;
  }

  void name(const std::string& op) {
    code_ = parse_opcode(op);
    if (!code_) fail("unknown op '{}'", op.substr(0, 40));
  }

  void number(const std::string& key, int64_t value) {
    if (count_ == numbers_.size()) numbers_.emplace_back();
    numbers_[count_].first = key;
    numbers_[count_++].second = value;
  }

  Instruction finish() const {
    if (!code_) fail("'op' is missing");
    Instruction instruction{*code_};
    for (const Field& field : fields_of(opcode_info(*code_).form)) {
      // PIMCOMP gives send only one of its two equal registers.
      const bool optional = field.is_optional || (*code_ == Opcode::Send && field.is_register());
      const std::optional<int32_t> value = find(field.name);
      if (!value && !optional && field.name != "relu") fail("'{}' is missing", field.name);
      if (field.is_register() && (value.value_or(0) < 0 || value.value_or(0) >= kRegisters)) {
        fail("'{}' is {}, but registers are numbered from 0 to {}", field.name, value.value_or(0), kRegisters - 1);
      }
      write_word(instruction, field.word, value.value_or(0));
    }
    if (has_offset(*code_)) {
      instruction.b = *code_ == Opcode::Sld ? 0 : find("offset_select").value_or(0);
      instruction.c = find("offset_value").value_or(0);
    }
    const int32_t bits = find(kElementBitsField).value_or(0);
    if (bits < 0 || bits > kWidestWeight)
      fail("'{}' is {}, but must be from 0 to {}", kElementBitsField, bits, kWidestWeight);
    instruction.element_bits = static_cast<uint8_t>(bits);
    return instruction;
  }

 private:
  std::optional<int32_t> find(std::string_view key) const {
    for (size_t i = 0; i < count_; ++i) {
      const int64_t value = numbers_[i].second;
      if (numbers_[i].first != key) continue;
      // An immediate may be the unsigned low word of an address.
      if (value < INT32_MIN || value > (key == "imm" ? int64_t{UINT32_MAX} : INT32_MAX)) {
        fail("'{}' must be a whole number that fits 32 bits", key);
      }
      return static_cast<int32_t>(value);
    }
    return std::nullopt;
  }

  std::optional<Opcode> code_;
  std::vector<std::pair<std::string, int64_t>> numbers_;
  size_t count_ = 0;
};

/// Receives parse events, so that millions of instructions never exist as a JSON tree.
class CodeReader {
 public:
  explicit CodeReader(bool single_file) : list_depth_(single_file ? 2 : 1) {}

  bool null() { return number_integer(INT64_MAX); }
  bool boolean(bool value) { return number_integer(value ? 1 : 0); }
  bool number_unsigned(uint64_t value) {
    return number_integer(static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX)));
  }
  bool number_float(double value, const std::string& /*text*/) {
    return number_integer(value == std::floor(value) && std::abs(value) < 1e18 ? static_cast<int64_t>(value)
                                                                               : INT64_MAX);
  }
  bool number_integer(int64_t value) {
    if (code_ != nullptr && depth_ > list_depth_) {
      fields_.number(key_, value);
    } else if (code_ != nullptr || depth_ == 0) {
      wrong_layout();
    } else if (section_ == "config") {
      config_number(value);
    }
    return true;
  }
  bool string(std::string& value) {
    if (code_ == nullptr || depth_ != list_depth_ + 1 || key_ != "op") return null();
    fields_.name(value);
    return true;
  }
  static bool binary(nlohmann::json::binary_t& /*value*/) { return false; }
  bool key(std::string& name) {
    key_ = name;
    if (code_ == nullptr && depth_ == 1) section_ = name;
    if (code_ == nullptr && depth_ == 2) config_key_ = name;
    return true;
  }
  bool start_object(size_t /*size*/) {
    if (depth_ == 0 && list_depth_ == 1) wrong_layout();
    if (code_ != nullptr && depth_ == list_depth_) fields_.start();
    return descend();
  }
  bool end_object() {
    if (--depth_ == list_depth_ && code_ != nullptr) code_->push_back(fields_.finish());
    return true;
  }
  bool start_array(size_t /*size*/) {
    if (code_ != nullptr ? depth_ == list_depth_ : depth_ == 0 && list_depth_ == 2) wrong_layout();
    if (depth_ + 1 == list_depth_) {
      core_ = list_depth_ == 1 ? 0 : core_id(section_);
      if (core_ >= 0) code_ = &core(core_).code;
    }
    return descend();
  }
  bool end_array() {
    if (--depth_ < list_depth_) code_ = nullptr;
    return true;
  }
  static bool parse_error(size_t /*position*/, const std::string& /*token*/, const nlohmann::json::exception& error) {
    const std::string_view what = error.what();
    fail("not valid JSON: {}", what.substr(what.find("] ") + 2, 200));
  }

  Program read(std::string_view text) {
    try {
      nlohmann::json::sax_parse(text, this, nlohmann::json::input_format_t::json, true, /*ignore_comments=*/true);
    } catch (const UserError& error) {
      if (code_ == nullptr) throw;
      fail("{}instruction {}: {}", list_depth_ == 1 ? "" : fmt::format("core {}, ", core_), code_->size(),
           error.what());
    }
    if (list_depth_ == 2) {
      if (core_count_ < 1 || core_count_ > limits::kCores) {
        fail("'config.core_cnt' must be from 1 to {}; is this a program?", limits::kCores);
      }
      program_.cores.resize(core_count_);
    }
    program_.timing_only = true;
    return std::move(program_);
  }

 private:
  [[noreturn]] void wrong_layout() const {
    fail("expected {}", list_depth_ == 1 || code_ != nullptr ? "an array of instruction objects"
                                                             : "an object with 'config', 'core0' and so on");
  }

  bool descend() {
    if (++depth_ > limits::kNesting) fail("JSON nested over {} deep", limits::kNesting);
    return true;
  }

  static int64_t core_id(const std::string& key) {
    int64_t id = -1;
    if (key.starts_with("core")) std::from_chars(key.data() + 4, key.data() + key.size(), id);
    return id;
  }

  CoreProgram& core(int64_t id) {
    if (id >= limits::kCores) fail("core {} is over the limit of {} cores", id, limits::kCores);
    if (id >= std::ssize(program_.cores)) program_.cores.resize(id + 1);
    return program_.cores[id];
  }

  void config_number(int64_t value) {
    if (depth_ == 2 && key_ == "core_cnt") core_count_ = value;
    if (depth_ == 4 && config_key_ == "array_group_map" && core_id(key_) >= 0) {
      core(core_id(key_)).groups.push_back({static_cast<int32_t>(std::clamp<int64_t>(value, 0, INT32_MAX))});
    }
  }

  const int64_t list_depth_;
  int64_t depth_ = 0;
  std::string key_;
  std::string section_;
  std::string config_key_;
  int64_t core_count_ = 0;
  int64_t core_ = 0;
  std::vector<Instruction>* code_ = nullptr;
  InstructionFields fields_;
  Program program_;
};

}  // namespace

void append_code_json(std::span<const Instruction> code, std::string& out) {
  std::array<char, 256> line{};
  for (const Instruction& instruction : code) {
    char* end = put(line.data(), &instruction == code.data() ? "\n{\"op\":\"" : ",\n{\"op\":\"");
    end = put(put(end, instruction.info().name), "\"");
    for (const Field& field : fields_of(instruction.info().form)) {
      if (field.is_optional && read_word(instruction, field.word) == 0) continue;
      end = put(put(put(put(end, ",\""), field.name), "\":"), read_word(instruction, field.word));
    }
    if (instruction.element_bits != 0)
      end = put(put(put(put(end, ",\""), kElementBitsField), "\":"), instruction.element_bits);
    if (has_offset(instruction.code)) {
      end = put(put(end, ",\"offset\":{\"offset_select\":"), instruction.b);
      end = put(put(put(end, ",\"offset_value\":"), instruction.c), "}");
    }
    out.append(line.data(), put(end, "}"));
  }
}

std::vector<Instruction> parse_code_json(std::string_view text) {
  return std::move(CodeReader(false).read(text).cores.at(0).code);
}

Program parse_single_file(std::string_view text) { return CodeReader(true).read(text); }

std::string binary_code_header(int64_t instructions) {
  const BinaryHeader header{.count = static_cast<uint32_t>(instructions)};
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

std::vector<Instruction> parse_code_binary(std::string_view bytes) {
  BinaryHeader header;
  if (bytes.size() < sizeof header || !bytes.starts_with("PIMB"))
    fail("not a binary program: it lacks the PIMB header");
  std::memcpy(&header, bytes.data(), sizeof header);
  refuse_newer(Format::BinaryCode, header.version);
  bytes.remove_prefix(sizeof header);
  if (bytes.size() != size_t{header.count} * sizeof(Instruction)) {
    fail("the header announces {} instructions, but {} bytes follow; the file is damaged", header.count, bytes.size());
  }
  std::vector<Instruction> code(header.count);
  if (!code.empty()) std::memcpy(code.data(), bytes.data(), bytes.size());
  return code;
}

}  // namespace pimcc
