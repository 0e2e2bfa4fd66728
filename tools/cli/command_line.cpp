#include "tools/cli/command_line.h"

#include <CLI/CLI.hpp>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/version.h"

namespace pimcc::cli {
namespace {

constexpr int64_t kMostThreads = 4096;

void print_overview(const Console& console) {
  console.print("pimcc compiles ONNX models for processing-in-memory chips, and simulates them.\n");
  console.print("Usage: pimcc COMMAND [OPTIONS]\n\nCommands:");
  std::vector<Row> rows;
  for (const CommandRow& row : command_table()) rows.push_back({row.name, row.summary});
  console.table({}, rows);
  console.print("\nExamples:");
  for (const CommandRow& row : command_table()) console.print("  {}", split(row.examples, '\n').front());
  console.print("\n`pimcc COMMAND --help` lists a command's options; `pimcc --version` prints the version.");
}

const CommandRow& find_command(const std::string& name) {
  std::vector<std::string> names;
  for (const CommandRow& row : command_table()) {
    if (name == row.name) return row;
    names.emplace_back(row.name);
  }
  fail("unknown command '{}'{}\nThe commands are {}.", name, did_you_mean(name, names), join(names, ", "));
}

std::string long_name(const api::Option& row) { return row.is_positional ? row.name : "--" + row.name; }

void add_row(CLI::App& app, const api::Option& row) {
  const std::string names = row.letter == 0 ? long_name(row) : fmt::format("-{},{}", row.letter, long_name(row));
  const auto set_flag = [&row] { row.set("true"); };
  const auto set_each = [&row](const CLI::results_t& values) {
    for (size_t at = 0; at < values.size(); at += row.takes_pair ? 2 : 1)
      row.set(row.takes_pair && at + 1 < values.size() ? values[at] + " " + replaced(values[at + 1], " ", "")
                                                       : values[at]);
    return true;
  };
  CLI::Option* option = row.kind == api::OptionKind::Flag
                            ? app.add_flag_callback(names, set_flag, row.help)
                            : app.add_option(names, CLI::callback_t(set_each), row.help)->type_name(row.placeholder);
  if (row.repeats && row.is_positional) option->expected(1, -1)->allow_extra_args();
  if (row.takes_pair) option->type_size(2);
  if (row.is_ordered) option->trigger_on_parse();
  option->multi_option_policy(row.repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::TakeLast);
  option->required(row.is_required)->group(row.is_listed ? row.group : "");
}

[[noreturn]] void refuse_extras(const CLI::App& app, const api::OptionTable& options) {
  std::vector<std::string> known;
  for (const api::Option& row : options.rows()) known.push_back(long_name(row));
  const std::string extra = app.remaining().front();
  fail("unexpected argument '{}'{}\n`{} --help` lists the options.", extra,
       extra.starts_with('-') ? did_you_mean(split(extra, '=').front(), known) : "", app.get_name());
}

}  // namespace

Invocation parse_command_line(int argc, char** argv, Console& console) {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto mentions = [&](const char* word) { return std::count(arguments.begin(), arguments.end(), word) > 0; };
  // The options that all commands share may come before the command's name.
  size_t at = 0;
  while (at < arguments.size() && (arguments[at] == "--json" || arguments[at].starts_with("--threads"))) {
    at += arguments[at] == "--threads" ? 2 : 1;
  }
  const std::string name = at < arguments.size() ? arguments[at] : "";
  if (name == "--version" || name == "--help" || name == "-h" || name == "help") {
    name == "--version" ? console.print("pimcc {}", version()) : print_overview(console);
    return {};
  }
  console.json = mentions("--json");
  if (name.empty()) {
    print_overview(console);
    fail("no command was given");
  }
  const CommandRow& row = find_command(name);
  arguments.erase(arguments.begin() + static_cast<std::ptrdiff_t>(at));

  Invocation invocation{row.make()};
  api::OptionTable options;
  options.flag("json", console.json, "Print one JSON object, and nothing else, on standard output");
  options.integer("threads", "N", invocation.threads, {1, kMostThreads}, "Threads to use; results never depend on it");
  invocation.command->declare(options);

  CLI::App app(row.summary, "pimcc " + name);
  app.allow_extras();
  app.footer("Examples:\n  " + join(split(row.examples, '\n'), "\n  "));
  app.get_formatter()->column_width(36);
  for (const api::Option& option : options.rows()) add_row(app, option);
  try {
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
  } catch (const CLI::CallForHelp&) {
    console.json = false;
    console.write(app.help());
    return {};
  } catch (const CLI::ParseError& error) {
    fail("{}\n`pimcc {} --help` lists the options.", error.what(), name);
  }
  if (app.remaining_size() > 0) refuse_extras(app, options);
  return invocation;
}

}  // namespace pimcc::cli
