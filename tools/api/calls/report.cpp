#include "tools/api/calls/report.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/compile.h"
#include "tools/driver/program_chip.h"
#include "tools/report/report.h"
#include "tools/studies/sweep/sweep_folder.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

std::string page_on_program(const std::string& title, const Program& program, const Json& compiled,
                            const ReportRequest& request, Reporter& reporter) {
  reporter.begin("timing the program");
  const Chip chip = chip_for_program(program, request.chip, reporter);
  note_idle_settings(given_settings(request), {.call = Call::Report, .chip = &chip, .program = &program}, reporter);
  // The compiler's bounds hold for the chip that it compiled for.
  const bool same_chip = program.chip && chip_to_line(*program.chip) == chip_to_line(chip);
  Json applicable = Json::object();
  for (const Json& member : compiled.members()) {
    if (same_chip || !member.key().starts_with("lower_bound")) applicable.set(member.key(), member);
  }
  return program_page(title, program, chip, applicable);
}

std::string title_of(const ReportRequest& request) {
  if (!request.title.empty()) return request.title;
  if (request.folder.empty()) return request.sweep ? "Sweep" : "Program";
  return (fs::absolute(request.folder) / "").lexically_normal().parent_path().filename().string();
}

std::string page_of(const ReportRequest& request, Reporter& reporter) {
  const std::string title = title_of(request);
  if (request.program) return page_on_program(title, *request.program, request.compile_report, request, reporter);
  const fs::path folder = request.folder;
  const bool is_sweep =
      request.sweep || (fs::exists(folder / kSweepResultsFile) && !fs::exists(folder / "config.json"));
  if (!is_sweep) {
    const CompiledProgram compiled = read_compiled(folder);
    return page_on_program(title, compiled.program, compiled.report, request, reporter);
  }
  if (request.chip.given()) fail("a sweep's chips are fixed; leave out the chip options");
  return sweep_page(title, request.sweep ? *request.sweep : read_sweep_file(folder / kSweepResultsFile));
}

}  // namespace

ReportResult report(const ReportRequest& request, const Listener& listener) {
  check_request(request);
  if (request.folder.empty() && !request.program && !request.sweep)
    fail("a report needs the folder of a program or a sweep");
  Reporter reporter(listener);
  ReportResult result;
  result.html = page_of(request, reporter);
  result.written = request.output;
  if (!request.output.empty()) write_file(request.output, result.html);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
