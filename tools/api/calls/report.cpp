#include "tools/api/calls/report.h"

#include "ir/support/error.h"
#include "ir/support/files.h"
#include "tools/api/compile.h"
#include "tools/api/program_chip.h"
#include "tools/api/sweep/sweep_folder.h"
#include "tools/report/report.h"

namespace pimcc::api {
namespace {

namespace fs = std::filesystem;

std::string page_on_program(const std::string& title, const fs::path& folder, const ChipChoice& choice,
                            Reporter& reporter) {
  reporter.begin("timing the program");
  const Program program = read_program(folder);
  const Chip chip = chip_for_program(program, choice, reporter);
  const Json compiled =
      fs::exists(folder / kCompileReportFile) ? Json::read(folder / kCompileReportFile) : Json::object();
  // The compiler's bounds hold for the chip that it compiled for.
  const bool same_chip = program.chip && chip_to_line(*program.chip) == chip_to_line(chip);
  Json applicable = Json::object();
  for (const Json& member : compiled.members()) {
    if (same_chip || !member.key().starts_with("lower_bound")) applicable.set(member.key(), member);
  }
  return program_page(title, program, chip, applicable);
}

}  // namespace

ReportResult report(const ReportRequest& request, const Listener& listener) {
  if (request.folder.empty()) fail("a report needs the folder of a program or a sweep");
  Reporter reporter(listener);
  const fs::path folder = request.folder;
  std::string title = request.title;
  if (title.empty()) title = (fs::absolute(folder) / "").lexically_normal().parent_path().filename().string();
  const bool is_sweep = fs::exists(folder / kSweepResultsFile) && !fs::exists(folder / "config.json");
  if (is_sweep && request.chip.given()) fail("a sweep's chips are fixed; leave out the chip options");
  ReportResult result;
  result.html = is_sweep ? sweep_page(title, read_sweep_file(folder / kSweepResultsFile))
                         : page_on_program(title, folder, request.chip, reporter);
  result.written = request.output;
  if (!request.output.empty()) write_file(request.output, result.html);
  return reporter.finish(std::move(result));
}

}  // namespace pimcc::api
