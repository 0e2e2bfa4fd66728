#include "tools/driver/generation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "sim/energy/merit.h"

namespace pimcc {
namespace {

struct Run {
  const Program* program;
  Positions positions;
};

/// The tokens from `first` to `last` are added to a sequence. If there are none, it takes its last once more.
struct Stretch {
  int64_t first;
  int64_t last;
};

/// The last tokens have a run of their own, since only that gives scores. A sequence that is ahead writes some entries
/// a second time. One that is shorter than a prefill is padded with entries that later tokens overwrite before any sees
/// them.
std::vector<Run> runs_for(const Program& program, const std::vector<Stretch>& stretches) {
  int64_t longest = 0;
  for (const auto [first, last] : stretches) longest = std::max(longest, last - first);
  std::vector<Run> runs;
  const auto add_run = [&](const Program& code, int64_t done, int64_t before_last) {
    std::vector<int64_t> positions;
    for (int64_t sequence = 0; sequence < program.sequences; ++sequence) {
      const auto [first, last] = stretches[sequence % stretches.size()];
      positions.push_back(std::max<int64_t>(std::min(first + done, last - before_last), 0));
    }
    runs.push_back({&code, Positions(std::move(positions))});
  };
  const bool prefills = program.prefill && longest >= program.prefill->tokens_per_run;
  const Program& early = prefills ? *program.prefill : program;
  for (int64_t done = 0; done < longest; done += early.tokens_per_run)
    add_run(early, done, prefills ? early.tokens_per_run : 0);
  add_run(program, longest, 0);
  return runs;
}

/// The step that gives each sequence its token of that number, counted from 0.
Run step_for(const Program& program, std::span<const GenerationLengths> sequences, int64_t token) {
  std::vector<Stretch> stretches;
  for (const GenerationLengths& lengths : sequences) {
    const int64_t position = lengths.prompt - 1 + std::min(token, lengths.tokens - 1);
    stretches.push_back({position, position});
  }
  return runs_for(program, stretches).front();
}

int64_t most_tokens(std::span<const GenerationLengths> sequences) {
  return std::ranges::max(sequences, {}, &GenerationLengths::tokens).tokens;
}

void require_room(const Program& program, int64_t tokens) {
  if (tokens <= program.context) return;
  fail("{} tokens do not fit the program's context of {}; compile the model with {}, or take fewer", tokens,
       program.context, option_ref("context", tokens));
}

bool takes_tokens(const Program& program) {
  return program.tokens_per_run > 0 && program.inputs.size() == 2 &&
         std::ranges::all_of(program.inputs, [&](const TensorPlace& input) {
           return element_count(input.shape) == program.sequences * program.tokens_per_run;
         });
}

}  // namespace

int64_t vocabulary_of(const Program& program) {
  const bool has_scores =
      program.outputs.size() == 1 && !program.outputs[0].shape.empty() && is_float(program.outputs[0].dtype) &&
      element_count(program.outputs[0].shape) == program.sequences * program.outputs[0].shape.back() &&
      program.outputs[0].shape.back() > 0;
  if (!takes_tokens(program) || program.tokens_per_run != 1 || !has_scores ||
      (program.prefill && (!takes_tokens(*program.prefill) || program.prefill->sequences != program.sequences)))
    fail("the program has no key-value cache, or gives no scores; make one with {}", command_ref("generate", "output"));
  return program.outputs[0].shape.back();
}

Conversation::Conversation(const Program& program, const Chip& chip)
    : program_(program), chip_(chip), decoder_(program, chip) {
  vocabulary_of(program);
  if (program.prefill) prefiller_.emplace(*program.prefill, chip);
}

void Conversation::restart(ArrayModel* arrays) {
  arrays_ = arrays;
  state_ = {};
  histories_.clear();
}

std::vector<TokenScores> Conversation::feed(std::span<const TokenIds> added) {
  histories_.resize(added.size());
  std::vector<Stretch> stretches;
  for (size_t sequence = 0; sequence < added.size(); ++sequence) {
    TokenIds& history = histories_[sequence];
    const int64_t first = std::ssize(history);
    history.insert(history.end(), added[sequence].begin(), added[sequence].end());
    if (history.empty()) fail("a prompt needs at least one token");
    require_room(program_, std::ssize(history));
    stretches.push_back({first, std::ssize(history) - 1});
  }
  ValueResult result;
  for (const auto& [program, positions] : runs_for(program_, stretches)) {
    std::vector<Tensor> inputs{{DType::I64, program->inputs[0].shape}, {DType::I64, program->inputs[1].shape}};
    for (int64_t sequence = 0; sequence < program_.sequences; ++sequence) {
      const TokenIds& history = histories_[sequence % histories_.size()];
      for (int64_t at = positions.of(sequence); at < positions.of(sequence) + program->tokens_per_run; ++at) {
        inputs[0].ints.push_back(history[std::min(at, std::ssize(history) - 1)]);
        inputs[1].ints.push_back(at);
      }
    }
    const ValueEngine& engine = program == &program_ ? decoder_ : *prefiller_;
    result =
        engine.run(inputs, {.arrays = arrays_, .sample = positions.sum(), .state = &state_, .position = positions});
  }
  const int64_t vocabulary = vocabulary_of(program_);
  std::vector<TokenScores> logits;
  for (auto own = result.outputs[0].floats.begin(); logits.size() < added.size(); own += vocabulary)
    logits.emplace_back(own, own + vocabulary);
  return logits;
}

TokenScores Conversation::feed(int64_t token) { return std::move(feed(std::array{TokenIds{token}}).front()); }

Calibration Conversation::calibrate(std::span<const TokenIds> texts) {
  const int64_t longest = std::ssize(std::ranges::max(texts, {}, &TokenIds::size));
  Calibration calibration = pimcc::calibrate(program_, chip_, longest, [&](ArrayModel& arrays) {
    // One by one: a prefill leaves out the last layers.
    for (int64_t at = 0; at < longest; ++at) {
      if (at % program_.context == 0) restart(&arrays);
      std::vector<TokenIds> next;
      for (const TokenIds& text : texts) next.push_back(at < std::ssize(text) ? TokenIds{text[at]} : TokenIds{});
      feed(next);
    }
  });
  restart();
  return calibration;
}

int64_t best_token(std::span<const float> scores) {
  return std::ranges::max_element(scores, {}, [](float score) { return std::isnan(score) ? -HUGE_VALF : score; }) -
         scores.begin();
}

GenerationTiming time_generation(const Program& program, const Chip& chip, std::span<const GenerationLengths> sequences,
                                 const std::function<void(double)>& progress) {
  std::vector<Stretch> prompts;
  int64_t later_tokens = 0;
  for (const GenerationLengths& lengths : sequences) {
    require_room(program, lengths.cached());
    prompts.push_back({lengths.prefills ? 0 : lengths.prompt - 1, lengths.prompt - 1});
    later_tokens += lengths.tokens - 1;
  }
  std::vector<Run> runs = runs_for(program, prompts);
  const size_t until_first = runs.size();
  for (int64_t token = 1; token < most_tokens(sequences); ++token) runs.push_back(step_for(program, sequences, token));

  struct Cost {
    double ns, pj, global_bytes;
    decltype(TimingResult::component_pj) component_pj;
  };
  std::vector<Cost> costs(runs.size());
  Merit wear;
  std::atomic<int64_t> done = 0;
  parallel_for(std::ssize(runs), [&](int64_t index) {
    const TimingResult run =
        run_timing(*runs[index].program, chip, {.critical_path = false, .position = runs[index].positions});
    costs[index] = {run.latency_ns, run.energy_pj, real(run.traffic.load_bytes + run.traffic.store_bytes),
                    run.component_pj};
    if (index + 1 == std::ssize(runs)) wear = merit_of(run, program, chip);  // every step writes the same cells
    if (progress) progress(static_cast<double>(++done) / static_cast<double>(runs.size()));
  });

  GenerationTiming timing{.sequences = std::ssize(sequences)};
  for (const Cost& cost : std::span(costs).first(until_first)) {
    timing.first_token_ns += cost.ns;
    timing.first_token_pj += cost.pj;
  }
  for (const Cost& cost : std::span(costs).subspan(until_first)) timing.token_ns.push_back(cost.ns);
  const std::span<const Cost> averaged = std::span(costs).last(std::max<size_t>(timing.token_ns.size(), 1));
  const double steps = real(std::ssize(averaged));
  const double tokens = real(later_tokens > 0 ? later_tokens : timing.sequences);
  timing.tokens_per_step = tokens / steps;
  for (const Cost& cost : averaged) {
    timing.mean_step_ns += cost.ns / steps;
    timing.mean_step_pj += cost.pj / steps;
    timing.mean_global_bytes += cost.global_bytes / tokens;
    for (size_t i = 0; i < kComponentNames.size(); ++i) timing.mean_component_pj[i] += cost.component_pj[i] / tokens;
  }
  timing.cell_writes = real(wear.cell_writes) / timing.tokens_per_step;
  if (wear.lifetime_runs) timing.lifetime_runs = *wear.lifetime_runs * timing.tokens_per_step;
  return timing;
}

TimingResult time_last_step(const Program& program, const Chip& chip, std::span<const GenerationLengths> sequences) {
  return run_timing(program, chip, {.position = step_for(program, sequences, most_tokens(sequences) - 1).positions});
}

double GenerationTiming::tokens_per_s() const {
  constexpr double kNsPerSecond = 1e9;
  return tokens_per_step * kNsPerSecond / mean_step_ns;
}

Json GenerationTiming::to_json() const {
  return Json::object()
      .set("batch", sequences)
      .set("first_token_ns", first_token_ns)
      .set("first_token_energy_pj", first_token_pj)
      .set("tokens_per_s", tokens_per_s())
      .set("energy_pj_per_token", mean_token_pj())
      .set("global_bytes_per_token", mean_global_bytes)
      .set("cell_writes", int64_t{std::llround(cell_writes)})
      .set("lifetime_runs", lifetime_runs ? Json(*lifetime_runs) : Json());
}

}  // namespace pimcc
