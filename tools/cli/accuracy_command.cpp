// pimcc accuracy
#include <algorithm>

#include "ir/base/text.h"
#include "tools/api/calls/accuracy.h"
#include "tools/cli/command.h"

namespace pimcc::cli {
namespace {

std::string with_interval(double fraction, int64_t samples) {
  const auto [low, high] = confidence_interval(fraction, samples);
  return fmt::format("{:.2f}% ({:.2f} to {:.2f})", 100 * fraction, 100 * low, 100 * high);
}

Row score_row(const std::string& name, const Score& score, const AccuracyResult& scores) {
  Row row = {name, with_interval(score.top1, scores.samples)};
  if (!scores.threshold) row.push_back(with_interval(score.top5, scores.samples));
  row.push_back(format_percent(score.agreement));
  return row;
}

void print_spread(const Console& console, const AccuracyResult& scores) {
  const auto [least, most] = std::minmax_element(scores.seeds.begin(), scores.seeds.end(),
                                                 [](const Score& a, const Score& b) { return a.top1 < b.top1; });
  console.print("Over {} seeds, top-1 runs from {:.2f}% to {:.2f}%, with a standard deviation of {:.2f} points.",
                scores.seeds.size(), 100 * least->top1, 100 * most->top1, 100 * scores.top1_spread);
}

void print_accuracies(const Console& console, const AccuracyResult& scores) {
  if (!scores.labelled) console.print("Without labels, the ideal outputs' classes count as right.");
  Row header = {"numerics", "top-1 (95% interval)", "top-5 (95% interval)", "agrees with ideal"};
  if (scores.threshold) {
    console.print("A score above {:g} counts as class 1; --threshold changes that.", *scores.threshold);
    header = {"numerics", "accuracy (95% interval)", "agrees with ideal"};
  }
  std::vector<Row> rows = {score_row("ideal", scores.ideal, scores)};
  if (!scores.seeds.empty()) rows.push_back(score_row("device", scores.device, scores));
  console.table(header, rows);
  if (scores.seeds.size() > 1) print_spread(console, scores);
}

void print_errors(const Console& console, const AccuracyResult& scores, double target_spread) {
  const auto row = [](const std::string& name, const Score& score) {
    return Row{name, fmt::format("{:.4g}", score.error), fmt::format("{:.4g}", score.deviation)};
  };
  console.print("Errors are root mean squares; always answering with the targets' mean would give {:.4g}.",
                target_spread);
  std::vector<Row> rows = {row("ideal", scores.ideal)};
  if (!scores.seeds.empty()) rows.push_back(row("device", scores.device));
  console.table({"numerics", "error", "difference from ideal"}, rows);
  if (scores.seeds.size() > 1)
    console.print("Over {} seeds, the error has a standard deviation of {:.2g}.", scores.seeds.size(),
                  scores.error_spread);
}

void print_cost(const Console& console, const api::AccuracyResult& result) {
  console.print("A run takes {} and {}.", format_time(result.latency_ns), format_energy(result.energy_pj));
}

void print_layers(const Console& console, const std::vector<LayerNoise>& layers, const Program& program) {
  const auto worst = std::min_element(layers.begin(), layers.end(), [](const LayerNoise& a, const LayerNoise& b) {
    return a.signal_to_error_db < b.signal_to_error_db;
  });
  std::vector<Row> rows;
  rows.reserve(layers.size());
  for (const LayerNoise& layer : layers) {
    rows.push_back({program.layer_name(layer.layer), fmt::format("{:.1f} dB", layer.signal_to_error_db),
                    format_percent(layer.empty_share), &layer == &*worst ? "lowest" : ""});
  }
  console.print("");
  console.table({"layer", "signal to error", "empty cells"}, rows);
}

int accuracy_and_print(const api::AccuracyRequest& request, Console& console) {
  const api::AccuracyResult result = console.call(api::accuracy, request);
  if (const std::optional<api::Perplexities>& text = result.perplexities) {
    console.print("{} on {}", counted(text->tokens, "token"), api::describe_chip(result.chip));
    std::vector<Row> rows = {{"ideal", fmt::format("{:.3f}", text->ideal)}};
    if (!text->by_seed.empty()) rows.push_back({"device", fmt::format("{:.3f}", text->device)});
    console.table({"numerics", "perplexity"}, rows);
    print_cost(console, result);
    return kExitSuccess;
  }
  const AccuracyResult& scores = result.scores;
  console.print("{} on {}", counted(scores.samples, "sample"), api::describe_chip(result.chip));
  if (scores.target_spread) {
    print_errors(console, scores, *scores.target_spread);
  } else {
    print_accuracies(console, scores);
  }
  print_cost(console, result);
  if (!scores.layers.empty()) print_layers(console, scores.layers, *result.program);
  return kExitSuccess;
}

}  // namespace

std::unique_ptr<Command> make_accuracy_command() { return make_command(accuracy_and_print); }

}  // namespace pimcc::cli
