// pimcc generate
#include <fmt/ranges.h>

#include <cmath>

#include "ir/base/text.h"
#include "tools/api/calls/generate.h"
#include "tools/cli/command.h"
#include "tools/cli/simulation_report.h"

namespace pimcc::cli {
namespace {

std::vector<Row> timing_rows(const GenerationTiming& timing, const GenerationLengths& lengths) {
  std::vector<Row> rows = {
      {"first token", fmt::format("{}, {}, after a prompt of {}{}", format_time(timing.first_token_ns),
                                  format_energy(timing.first_token_pj), lengths.prompt,
                                  lengths.prefills ? "" : " that was in the cache")},
      {timing.sequences > 1 ? "a step" : "a token",
       fmt::format("{} ({:.5g} tokens/s), {}, {} through the global memory{}", format_time(timing.mean_step_ns),
                   timing.tokens_per_s(), format_energy(timing.mean_token_pj()),
                   format_bytes(static_cast<int64_t>(timing.mean_global_bytes)),
                   timing.sequences > 1 ? " for each token" : "")}};
  if (timing.token_ns.size() > 1)
    rows.push_back({"", fmt::format("from {} for the second to {} for the last", format_time(timing.token_ns.front()),
                                    format_time(timing.token_ns.back()))});
  if (timing.lifetime_runs) {
    rows.push_back({"writes", fmt::format("{} cells a token; the first wears out after {:.3g} tokens",
                                          format_count(std::llround(timing.cell_writes)), *timing.lifetime_runs)});
  }
  return rows;
}

std::string describe_cache(const api::GenerateResult& result) {
  const Program& program = *result.program;
  const int64_t shared = program.shared_state_bytes();
  return fmt::format("{}{}: {} in local memories, {}{} in the global memory",
                     program.sequences > 1 ? fmt::format("{} sequences of ", format_count(program.sequences)) : "",
                     counted(program.context, "token"), format_bytes(program.local_state_bytes()),
                     shared > 0 ? format_bytes(shared) + " in shared ones, " : "",
                     format_bytes(program.global_state.bytes - shared));
}

int generate_and_print(const api::GenerateRequest& request, Console& console) {
  const api::GenerateResult result = console.call(api::generate, request);
  const Program& program = *result.program;
  std::vector<Row> rows = {
      {"chip", api::describe_chip(result.chip)},
      {"program", fmt::format("{} a {}, on {}", counted(program.instruction_count(), "instruction"),
                              program.sequences > 1 ? "step" : "token", counted(program.cores_used(), "core"))},
      {"cache", describe_cache(result)}};
  if (result.timing) std::ranges::copy(timing_rows(*result.timing, result.lengths), std::back_inserter(rows));
  for (const TokenIds& tokens : result.all_tokens)
    rows.push_back({"tokens", fmt::format("{}", fmt::join(tokens, " "))});
  if (result.chip_agreement) {
    rows.push_back(
        {"on the chip", fmt::format("{} of float32's tokens are picked too; saturated values: {}",
                                    format_percent(*result.chip_agreement), format_count(result.saturated))});
  }
  console.table({}, rows);
  if (result.last_step) {
    console.print("\nOf the last step:");
    print_breakdown(*result.last_step, program, console);
  }
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_generate_command() { return make_command(generate_and_print); }

}  // namespace pimcc::cli
