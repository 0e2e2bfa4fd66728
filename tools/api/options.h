// Options by name: how text from a command line, a sweep or another language sets a field of a request.
// option_table.cpp has the rows.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tools/api/file_kinds.h"
#include "tools/driver/parsing.h"

namespace pimcc::api {

enum class OptionKind : uint8_t { Flag, Integer, Real, Choice, Text, InputPath, OutputPath };

struct OutputPlace {
  std::filesystem::path path;  // empty if nothing is written
  FileKind kind;
};

/// One option of one request, which must outlive it.
struct Option {
  using Setter = std::function<void(const std::string&)>;

  std::string name;
  OptionKind kind = OptionKind::Text;
  std::string placeholder;  // for the value in the help, such as "FILE"
  std::string help;
  std::string group;               // its heading in the help
  Setter set;                      // may fail(); a flag takes "true" or "false"
  std::function<void()> check;     // refuses a value that was put into the field, and that `set` would refuse
  std::function<bool()> is_given;  // whether the field has changed since the row was made; null if nobody asks
  std::string sweep_key;           // what a sweep varies through it: its name or a chip key; empty if it cannot
  bool repeats = false;            // each value adds to the earlier ones
  // For guard_files(), by the request's present fields.
  std::function<std::vector<std::string>()> inputs;
  std::function<std::vector<OutputPlace>()> outputs;
  // Of the command line only.
  char letter = 0;
  bool takes_pair = false;  // of words, which `set` gets with a space between them
  bool is_ordered = false;  // it is set where it stands among others of its kind, not in the table's order
  bool is_positional = false;
  bool is_required = false;
  bool is_listed = true;  // in the help

  /// As messages name it.
  std::string reference() const;

  Option& sweepable() { return sweepable_as(name); }
  Option& sweepable_as(const std::string& key);
  Option& repeated();
  Option& given_if(std::function<bool()> test);
  template <typename Field>
  Option& watching(const Field& field) {
    return given_if([&field, initial = field] { return field != initial; });
  }
  Option& abbreviated(char short_name);
  Option& paired();
  Option& ordered();
  Option& positional();
  Option& required();
};

/// The words of a choice, with what each stands for.
template <typename Value>
using Choices = std::vector<std::pair<std::string, Value>>;

/// The options of one command, in the order of its help. A row that a function returns is valid until the next is
/// added.
class OptionTable {
 public:
  OptionTable() = default;
  OptionTable(const OptionTable&) = delete;
  OptionTable& operator=(const OptionTable&) = delete;

  /// The heading of the options that follow.
  void group(const std::string& title) { group_ = title; }

  Option& add(const char* name, OptionKind kind, const char* placeholder, Option::Setter set, const std::string& help);
  Option& flag(const char* name, bool& field, const char* help);
  Option& integer(const char* name, const char* placeholder, int64_t& field, IntegerRange range, const char* help);
  Option& integer(const char* name, const char* placeholder, std::optional<int64_t>& field, IntegerRange range,
                  const char* help);
  /// A finite number that is not negative.
  Option& real(const char* name, double& field, const char* help);
  Option& text(const char* name, const char* placeholder, std::string& field, const char* help);
  Option& list(const char* name, const char* placeholder, std::vector<std::string>& field, const char* help);
  Option& input(const char* name, const char* placeholder, std::string& field, const std::string& help);
  Option& output(const char* name, FileKind kind, std::string& field, const char* help);
  /// A row whose `set` reads the file at once.
  Option& read_at_once(const char* name, Option::Setter set, const char* help);

  /// The help gains the field's present value as the default.
  template <typename Value>
  Option& choice(const char* name, Value& field, const Choices<Value>& choices, std::string help) {
    std::vector<std::string> words;
    for (const auto& [word, value] : choices) {
      words.push_back(word);
      if (value == field) help += " (default " + word + ")";
    }
    const auto set = [&field, choices](size_t index) { field = choices[index].second; };
    return choice_by_index(name, words, set, help).watching(field);
  }

  /// Keeps options that the call refuses out of its help. They stay, so that the refusal can say why.
  void unlist(std::initializer_list<const char*> names);
  /// For an option of a shared section that means something else here.
  void reword(const char* name, const char* help);

  /// From now on, setting one of the rows from `first` on adds its name to `names`.
  void record_uses(size_t first, std::set<std::string>& names);

  /// Where note_read() keeps its files from now on: in the request, since that outlives the table.
  void keep_reads_in(FilesRead& files) { files_read_ = &files; }
  void note_read(const std::string& option, const std::string& file) const;
  /// The files that the row makes a call read.
  std::vector<std::string> inputs_of(const Option& row) const;

  const std::vector<Option>& rows() const { return rows_; }
  /// Null if there is none.
  const Option* find(const std::string& name) const;
  std::vector<std::string> names() const;
  /// The rows that are given, as "--effort".
  std::set<std::string> given() const;
  /// An unknown name fails with a suggestion.
  void set(const std::string& name, const std::string& text) const;
  /// Refuses the first field whose value is out of range.
  void check() const;

 private:
  Option& choice_by_index(const char* name, const std::vector<std::string>& words,
                          const std::function<void(size_t)>& set, const std::string& help);

  std::string group_ = "Options";
  std::vector<Option> rows_;
  FilesRead* files_read_ = nullptr;
};

}  // namespace pimcc::api
