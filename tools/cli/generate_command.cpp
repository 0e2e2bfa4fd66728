// pimcc generate
#include <fmt/ranges.h>

#include "ir/base/text.h"
#include "tools/api/calls/generate.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

std::vector<Row> timing_rows(const GenerationTiming& timing, const GenerationLengths& lengths) {
  std::vector<Row> rows = {
      {"first token", fmt::format("{}, {}, after a prompt of {}{}", format_time(timing.first_token_ns),
                                  format_energy(timing.first_token_pj), lengths.prompt,
                                  lengths.prefills ? "" : " that was in the cache")},
      {"a token",
       fmt::format("{} ({:.5g} tokens/s), {}, {} through the global memory", format_time(timing.mean_token_ns),
                   1e9 / timing.mean_token_ns, format_energy(timing.mean_token_pj),
                   format_bytes(static_cast<int64_t>(timing.mean_global_bytes)))}};
  if (timing.token_ns.size() > 1)
    rows.push_back({"", fmt::format("from {} for the second to {} for the last", format_time(timing.token_ns.front()),
                                    format_time(timing.token_ns.back()))});
  if (timing.lifetime_runs) {
    rows.push_back({"writes", fmt::format("{} cells a token; the first wears out after {:.3g} tokens",
                                          format_count(timing.cell_writes), *timing.lifetime_runs)});
  }
  return rows;
}

int generate_and_print(const api::GenerateRequest& request, Console& console) {
  const api::GenerateResult result = console.call(api::generate, request);
  const Program& program = *result.program;
  std::vector<Row> rows = {
      {"chip", api::describe_chip(result.chip)},
      {"program", fmt::format("{} instructions a token, on {} cores", format_count(program.instruction_count()),
                              program.cores_used())},
      {"cache", fmt::format("{} tokens: {} in local memories, {} in the global memory", format_count(program.context),
                            format_bytes(result.local_cache_bytes()), format_bytes(program.global_state.bytes))}};
  if (result.timing) std::ranges::copy(timing_rows(*result.timing, result.lengths), std::back_inserter(rows));
  if (result.numerics) rows.push_back({"tokens", fmt::format("{}", fmt::join(result.tokens, " "))});
  if (result.chip_agreement) {
    rows.push_back(
        {"on the chip", fmt::format("{} of float32's tokens are picked too; saturated values: {}",
                                    format_percent(*result.chip_agreement), format_count(result.saturated))});
  }
  console.table({}, rows);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_generate_command() { return make_command(generate_and_print); }

}  // namespace pimcc::cli
