#include "tools/api/calls/report.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/text.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/compile.h"
#include "tools/driver/measurements.h"
#include "tools/driver/program_chip.h"
#include "tools/report/contents.h"
#include "tools/report/figures.h"
#include "tools/report/page.h"
#include "tools/studies/sweep/sweep_folder.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

std::string folder_name(const fs::path& folder) {
  return (fs::absolute(folder) / "").lexically_normal().parent_path().filename().string();
}

bool holds_sweep(const fs::path& folder) {
  return fs::exists(folder / kSweepResultsFile) && !fs::exists(folder / "config.json");
}

Json on_program(const Program& program, const Json& compiled, const Json& measurements, const ReportRequest& request,
                Reporter& reporter) {
  reporter.begin("timing the program");
  const Chip chip = chip_for_program(program, request.chip, reporter);
  note_idle_settings(given_settings(request), {.call = Call::Report, .chip = &chip, .program = &program}, reporter);
  const Json* model = compiled.find("model");
  const std::string title = fmt::format("{} on {}", model != nullptr ? model->as_string() : "A program", chip.name);
  return program_contents(program, chip, compiled, measurements).set("title", title);
}

Json on_program_in(const fs::path& folder, const ReportRequest& request, Reporter& reporter) {
  if (holds_sweep(folder))
    fail("'{}' is a sweep, and only programs stand side by side; report on it alone", folder.string());
  const CompiledProgram compiled = read_compiled(folder);
  return on_program(compiled.program, compiled.report, read_measurements(folder), request, reporter)
      .set("name", folder_name(folder));
}

/// A program goes by its folder, or else by its title. Equal names get their numbers.
Json side_by_side(std::vector<Json> programs) {
  std::vector<std::string> given;
  for (const Json& program : programs) {
    if (program.at("subject").as_string() != "program") fail("only programs stand side by side; leave out the others");
    given.push_back(program.at(program.find("name") != nullptr ? "name" : "title").as_string());
  }
  std::vector<std::string> names = given;
  for (size_t index = 0; index < programs.size(); ++index) {
    if (std::ranges::count(given, given[index]) > 1) names[index] += fmt::format(" ({})", index + 1);
    programs[index].set("name", names[index]);
  }
  const std::string title = names.size() == 2 ? join(names, " and ") : counted(std::ssize(names), "program");
  return comparison_contents(std::move(programs)).set("title", title);
}

Json on_sweep(const ReportRequest& request) {
  if (request.chip.given()) fail("a sweep's chips are fixed; leave out the chip options");
  if (request.sweep) return sweep_contents(*request.sweep).set("title", "Sweep");
  const fs::path folder = request.folder;
  return sweep_contents(read_sweep_file(folder / kSweepResultsFile)).set("title", folder_name(folder));
}

Json contents_for(const ReportRequest& request, Reporter& reporter) {
  if (!request.compared.empty()) return side_by_side(request.compared);
  if (request.program)
    return on_program(*request.program, request.compile_report, request.measurements, request, reporter);
  if (request.sweep) return on_sweep(request);
  if (request.folder.empty()) fail("a report needs the folder of a program or a sweep");
  if (request.others.empty())
    return holds_sweep(request.folder) ? on_sweep(request) : on_program_in(request.folder, request, reporter);
  std::vector<Json> programs;
  programs.push_back(on_program_in(request.folder, request, reporter));
  for (const std::string& folder : request.others) programs.push_back(on_program_in(folder, request, reporter));
  return side_by_side(std::move(programs));
}

}  // namespace

ReportResult report(const ReportRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  ReportResult result;
  result.contents = contents_for(request, reporter);
  if (!request.title.empty()) result.contents.set("title", request.title);
  result.html = html_page(result.contents);
  if (!request.figures.empty()) {
    reporter.begin("drawing the figures");
    const std::string python = request.python.empty() ? plotting_python() : request.python;
    result.figures = write_figures(result.contents, request.figures, python);
  }
  result.written = request.output;
  if (!request.output.empty()) write_file(request.output, result.html);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
