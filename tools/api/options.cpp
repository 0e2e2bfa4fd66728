#include "tools/api/options.h"

#include <algorithm>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"

namespace pimcc::api {
namespace {

Option::Setter assign_to(std::string& field) {
  return [&field](const std::string& text) { field = text; };
}

}  // namespace

std::string Option::reference() const { return is_positional ? "the " + name : option_ref(name); }

Option& Option::sweepable_as(const std::string& key) {
  sweep_key = key;
  return *this;
}

Option& Option::repeated() {
  repeats = true;
  return *this;
}

Option& Option::given_if(std::function<bool()> test) {
  is_given = std::move(test);
  return *this;
}

Option& Option::abbreviated(char short_name) {
  letter = short_name;
  return *this;
}

Option& Option::paired() {
  takes_pair = true;
  return *this;
}

Option& Option::ordered() {
  is_ordered = true;
  return *this;
}

Option& Option::positional() {
  is_positional = true;
  return *this;
}

Option& Option::required() {
  is_required = true;
  return *this;
}

Option& OptionTable::add(const char* name, OptionKind kind, const char* placeholder, Option::Setter set,
                         const std::string& help) {
  return rows_.emplace_back(Option{name, kind, placeholder, help, group_, std::move(set)});
}

void OptionTable::unlist(std::initializer_list<const char*> names) {
  for (const char* name : names) std::ranges::find(rows_, name, &Option::name)->is_listed = false;
}

void OptionTable::reword(const char* name, const char* help) {
  std::ranges::find(rows_, name, &Option::name)->help = help;
}

Option& OptionTable::flag(const char* name, bool& field, const char* help) {
  const auto set = [&field, name](const std::string& text) {
    if (text != "true" && text != "false") fail("{} takes true or false, not '{}'", option_ref(name), text);
    field = text == "true";
  };
  return add(name, OptionKind::Flag, "", set, help).watching(field);
}

Option& OptionTable::integer(const char* name, const char* placeholder, int64_t& field, IntegerRange range,
                             const char* help) {
  const auto set = [&field, name, range](const std::string& text) {
    field = parse_integer(option_ref(name), text, range);
  };
  Option& row = add(name, OptionKind::Integer, placeholder, set, help);
  row.check = [&field, set] { set(std::to_string(field)); };
  return row.watching(field);
}

Option& OptionTable::integer(const char* name, const char* placeholder, std::optional<int64_t>& field,
                             IntegerRange range, const char* help) {
  const auto set = [&field, name, range](const std::string& text) {
    field = parse_integer(option_ref(name), text, range);
  };
  Option& row = add(name, OptionKind::Integer, placeholder, set, help);
  row.check = [&field, set] {
    if (field) set(std::to_string(*field));
  };
  return row.watching(field);
}

Option& OptionTable::real(const char* name, double& field, const char* help) {
  const auto set = [&field, name](const std::string& text) { field = parse_real(option_ref(name), text); };
  Option& row = add(name, OptionKind::Real, "X", set, help);
  row.check = [&field, set] { set(fmt::format("{}", field)); };
  return row.watching(field);
}

Option& OptionTable::text(const char* name, const char* placeholder, std::string& field, const char* help) {
  return add(name, OptionKind::Text, placeholder, assign_to(field), help).watching(field);
}

Option& OptionTable::list(const char* name, const char* placeholder, std::vector<std::string>& field,
                          const char* help) {
  const auto append = [&field](const std::string& text) { field.push_back(text); };
  return add(name, OptionKind::Text, placeholder, append, help).repeated().watching(field);
}

Option& OptionTable::input(const char* name, const char* placeholder, std::string& field, const std::string& help) {
  Option& row = add(name, OptionKind::InputPath, placeholder, assign_to(field), help);
  row.inputs = [&field] { return files_named_by(field); };
  return row.watching(field);
}

Option& OptionTable::output(const char* name, FileKind kind, std::string& field, const char* help) {
  Option& row = add(name, OptionKind::OutputPath, is_folder(kind) ? "DIR" : "FILE", assign_to(field), help);
  row.outputs = [&field, kind] { return std::vector<OutputPlace>{{field, kind}}; };
  return row.watching(field);
}

Option& OptionTable::read_at_once(const char* name, Option::Setter set, const char* help) {
  const auto read = [this, name, set = std::move(set)](const std::string& file) {
    set(file);
    note_read(name, file);
  };
  return add(name, OptionKind::InputPath, "FILE", read, help);
}

void OptionTable::note_read(const std::string& option, const std::string& file) const {
  if (files_read_ == nullptr) return;
  for (const std::string& named : files_named_by(file)) (*files_read_)[option].push_back(named);
}

std::vector<std::string> OptionTable::inputs_of(const Option& row) const {
  if (files_read_ != nullptr && files_read_->contains(row.name)) return files_read_->at(row.name);
  return row.inputs ? row.inputs() : std::vector<std::string>();
}

Option& OptionTable::choice_by_index(const char* name, const std::vector<std::string>& words,
                                     const std::function<void(size_t)>& set, const std::string& help) {
  const auto set_by_word = [name, words, set](const std::string& text) {
    const auto found = std::find(words.begin(), words.end(), text);
    if (found == words.end())
      fail("{} takes {}, not '{}'{}", option_ref(name), join(words, " or "), text, did_you_mean(text, words));
    set(found - words.begin());
  };
  return add(name, OptionKind::Choice, join(words, "|").c_str(), set_by_word, help);
}

void OptionTable::record_uses(size_t first, std::set<std::string>& names) {
  for (size_t i = first; i < rows_.size(); ++i) {
    rows_[i].set = [&names, name = rows_[i].name, set = rows_[i].set](const std::string& text) {
      names.insert(name);
      set(text);
    };
  }
}

const Option* OptionTable::find(const std::string& name) const {
  const auto found = std::find_if(rows_.begin(), rows_.end(), [&](const Option& row) { return row.name == name; });
  return found == rows_.end() ? nullptr : &*found;
}

std::vector<std::string> OptionTable::names() const {
  std::vector<std::string> all;
  all.reserve(rows_.size());
  for (const Option& row : rows_) all.push_back(row.name);
  return all;
}

std::set<std::string> OptionTable::given() const {
  std::set<std::string> found;
  for (const Option& row : rows_) {
    if (!row.is_positional && row.is_given && row.is_given()) found.insert("--" + row.name);
  }
  return found;
}

void OptionTable::set(const std::string& name, const std::string& text) const {
  const Option* row = find(name);
  if (row == nullptr) fail("unknown option '{}'{}", name, did_you_mean(name, names()));
  row->set(text);
}

void OptionTable::check() const {
  for (const Option& row : rows_) {
    if (row.check) row.check();
  }
}

}  // namespace pimcc::api
