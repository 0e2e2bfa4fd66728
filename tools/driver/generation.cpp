#include "tools/driver/generation.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <numeric>

#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "sim/energy/merit.h"

namespace pimcc {
namespace {

struct Run {
  const Program* program;
  int64_t position;
};

/// The runs that add `count` tokens from `position` on. The last token has a run of its own, since only that gives
/// scores.
std::vector<Run> runs_for(const Program& program, int64_t position, int64_t count) {
  std::vector<Run> runs;
  const int64_t last = position + count - 1;
  if (const Program* prefill = program.prefill.get(); prefill != nullptr && count > prefill->tokens_per_run) {
    // The last of these may begin early, and write some entries a second time.
    for (; position < last; position += prefill->tokens_per_run)
      runs.push_back({prefill, std::min(position, last - prefill->tokens_per_run)});
    position = last;
  }
  for (; position <= last; ++position) runs.push_back({&program, position});
  return runs;
}

void require_room(const Program& program, int64_t tokens) {
  if (tokens <= program.context) return;
  fail("{} tokens do not fit the program's context of {}; compile the model with {}, or take fewer", tokens,
       program.context, option_ref("context", tokens));
}

bool takes_tokens(const Program& program) {
  return program.tokens_per_run > 0 && program.inputs.size() == 2 &&
         std::ranges::all_of(program.inputs, [&](const TensorPlace& input) {
           return element_count(input.shape) == program.tokens_per_run;
         });
}

}  // namespace

int64_t vocabulary_of(const Program& program) {
  const bool has_scores =
      program.outputs.size() == 1 && !program.outputs[0].shape.empty() && is_float(program.outputs[0].dtype) &&
      element_count(program.outputs[0].shape) == program.outputs[0].shape.back() && program.outputs[0].shape.back() > 0;
  if (!takes_tokens(program) || program.tokens_per_run != 1 || !has_scores ||
      (program.prefill && !takes_tokens(*program.prefill)))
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
  position_ = 0;
}

std::vector<float> Conversation::feed(std::span<const int64_t> tokens) {
  if (tokens.empty()) fail("a prompt needs at least one token");
  require_room(program_, position_ + std::ssize(tokens));
  ValueResult result;
  for (const auto [program, position] : runs_for(program_, position_, std::ssize(tokens))) {
    const std::span<const int64_t> own = tokens.subspan(position - position_, program->tokens_per_run);
    std::vector<Tensor> inputs{{DType::I64, program->inputs[0].shape, {}, {own.begin(), own.end()}},
                               Tensor::zeros(DType::I64, program->inputs[1].shape)};
    std::iota(inputs[1].ints.begin(), inputs[1].ints.end(), position);
    const ValueEngine& engine = program == &program_ ? decoder_ : *prefiller_;
    result = engine.run(inputs, {.arrays = arrays_, .sample = position, .state = &state_, .position = position});
  }
  position_ += std::ssize(tokens);
  return std::move(result.outputs[0].floats);
}

Calibration Conversation::calibrate(std::span<const int64_t> tokens) {
  Calibration calibration = pimcc::calibrate(program_, chip_, std::ssize(tokens), [&](ArrayModel& arrays) {
    // One by one: a prefill leaves out the last layers.
    for (int64_t at = 0; at < std::ssize(tokens); ++at) {
      if (at % program_.context == 0) restart(&arrays);
      feed(tokens.subspan(at, 1));
    }
  });
  restart();
  return calibration;
}

int64_t best_token(std::span<const float> scores) {
  return std::ranges::max_element(scores, {}, [](float score) { return std::isnan(score) ? -HUGE_VALF : score; }) -
         scores.begin();
}

double perplexity(const Program& program, const Chip& chip, std::span<const int64_t> text, ArrayModel* arrays) {
  Conversation conversation(program, chip);
  double surprise = 0;
  for (int64_t at = 0; at + 1 < std::ssize(text); ++at) {
    if (at % program.context == 0) conversation.restart(arrays);
    const std::vector<float> scores = conversation.feed(text.subspan(at, 1));
    const double best = scores[best_token(scores)];
    double total = 0;
    for (const float score : scores) total += std::exp(score - best);
    surprise += std::log(total) + best - scores.at(text[at + 1]);
  }
  return std::exp(surprise / static_cast<double>(text.size() - 1));
}

GenerationTiming time_generation(const Program& program, const Chip& chip, const GenerationLengths& lengths,
                                 const std::function<void(double)>& progress) {
  require_room(program, lengths.cached());
  std::vector<Run> runs =
      lengths.prefills ? runs_for(program, 0, lengths.prompt) : runs_for(program, lengths.prompt - 1, 1);
  const size_t until_first = runs.size();
  for (int64_t position = lengths.prompt; position < lengths.cached(); ++position) runs.push_back({&program, position});

  struct Cost {
    double ns, pj, global_bytes;
    decltype(TimingResult::component_pj) component_pj;
  };
  GenerationTiming timing;
  std::vector<Cost> costs(runs.size());
  std::atomic<int64_t> done = 0;
  parallel_for(std::ssize(runs), [&](int64_t index) {
    const TimingResult run =
        run_timing(*runs[index].program, chip, {.critical_path = false, .position = runs[index].position});
    costs[index] = {run.latency_ns, run.energy_pj,
                    static_cast<double>(run.traffic.load_bytes + run.traffic.store_bytes), run.component_pj};
    if (index + 1 == std::ssize(runs)) {  // every token writes the same cells
      const Merit merit = merit_of(run, program, chip);
      timing.cell_writes = merit.cell_writes;
      timing.lifetime_runs = merit.lifetime_runs;
    }
    if (progress) progress(static_cast<double>(++done) / static_cast<double>(runs.size()));
  });

  for (const Cost& cost : std::span(costs).first(until_first)) {
    timing.first_token_ns += cost.ns;
    timing.first_token_pj += cost.pj;
  }
  for (const Cost& cost : std::span(costs).subspan(until_first)) timing.token_ns.push_back(cost.ns);
  const std::span<const Cost> averaged = std::span(costs).last(std::max<size_t>(timing.token_ns.size(), 1));
  const auto count = static_cast<double>(averaged.size());
  for (const Cost& cost : averaged) {
    timing.mean_token_ns += cost.ns / count;
    timing.mean_token_pj += cost.pj / count;
    timing.mean_global_bytes += cost.global_bytes / count;
    for (size_t i = 0; i < kComponentNames.size(); ++i) timing.mean_component_pj[i] += cost.component_pj[i] / count;
  }
  return timing;
}

Json GenerationTiming::to_json() const {
  constexpr double kNsPerSecond = 1e9;
  return Json::object()
      .set("first_token_ns", first_token_ns)
      .set("first_token_energy_pj", first_token_pj)
      .set("tokens_per_s", kNsPerSecond / mean_token_ns)
      .set("energy_pj_per_token", mean_token_pj)
      .set("global_bytes_per_token", mean_global_bytes)
      .set("cell_writes", cell_writes)
      .set("lifetime_runs", lifetime_runs ? Json(*lifetime_runs) : Json());
}

}  // namespace pimcc
