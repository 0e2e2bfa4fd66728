#include "tools/api/calls/disasm.h"

#include <fmt/core.h>
#include <algorithm>
#include <numeric>

#include "ir/base/error.h"
#include "ir/base/wording.h"
#include "ir/formats/program_file.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"

namespace pimcc::api {
namespace {

std::vector<CoreListing> choose_listings(const Program& program, const DisasmRequest& request) {
  std::vector<int64_t> cores(program.cores.size());
  std::iota(cores.begin(), cores.end(), 0);
  if (!request.cores.empty()) cores = parse_core_list(option_ref("cores"), request.cores, std::ssize(program.cores));
  std::vector<CoreListing> listings;
  for (const int64_t core : cores) {
    const int64_t length = std::ssize(program.cores[core].code);
    const int64_t first = std::min(request.first, length);
    listings.push_back({core, first, first + std::min(request.count, length - first)});
  }
  return listings;
}

/// The file would lack their nests, and with those the program's meaning.
void refuse_loops(const Program& program) {
  const auto is_loop = [](const Instruction& i) { return i.code == Opcode::Mloop || i.code == Opcode::Srepeat; };
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    const std::vector<Instruction>& code = program.cores[core].code;
    const auto loop = std::ranges::find_if(code, is_loop);
    if (loop == code.end()) continue;
    fail("pimsim-nn's format has no loops, and {} is one; compile the model again with {}",
         program.locate(core, loop - code.begin()), option_ref("timing-rules", "pimsim"));
  }
}

void warn_if_pimsim_cannot_run(const Program& program, Reporter& reporter) {
  for (size_t core = 0; core < program.cores.size(); ++core) {
    const std::vector<Instruction>& code = program.cores[core].code;
    const auto odd =
        std::find_if(code.begin(), code.end(), [](const Instruction& i) { return i.info().has(kNotInPimsim); });
    if (odd == code.end()) continue;
    return reporter.warn("pimsim-nn cannot run " + program.locate(static_cast<int64_t>(core), odd - code.begin()));
  }
}

}  // namespace

DisasmResult disasm(const DisasmRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  DisasmResult result;
  result.program = read_program(request.folder);
  note_idle_settings(given_settings(request), {.call = Call::Disasm}, reporter);
  if (request.pimsim_file.empty()) {
    result.listings = choose_listings(result.program, request);
  } else {
    refuse_loops(result.program);
    warn_if_pimsim_cannot_run(result.program, reporter);
    write_pimsim_program(result.program, request.pimsim_file);
    result.written = request.pimsim_file;
  }
  return reporter.finish(std::move(result));
}

Json DisasmResult::to_json() const {
  if (!written.empty()) return Json::object().set("instructions", program.instruction_count());
  Json json = Json::object();
  for (const CoreListing& listing : listings) {
    const std::vector<Instruction>& code = program.cores[listing.core].code;
    Json lines = Json::array();
    for (int64_t index = listing.first; index < listing.end; ++index) lines.push(disassemble(code[index]));
    json.set(fmt::format("core{}", listing.core), std::move(lines));
  }
  return json;
}

}  // namespace pimcc::api
