#include "tools/studies/advise/limits.h"

#include <fmt/core.h>
#include <algorithm>
#include <numeric>

#include "ir/base/text.h"

namespace pimcc::api {

std::vector<CriticalLayer> critical_layers(const TimingResult& timing, const Program& program, size_t most) {
  std::vector<CriticalLayer> layers;
  for (int32_t id = 0; id < std::ssize(program.layers); ++id) {
    const auto& by_cause = timing.layers[id].critical_ns;
    const double ns = std::accumulate(by_cause.begin(), by_cause.end(), 0.0);
    const auto cause = static_cast<Cause>(std::ranges::max_element(by_cause) - by_cause.begin());
    if (ns > 0) layers.push_back({program.layer_name(id), ns / timing.total_ns, cause});
  }
  std::ranges::stable_sort(layers, std::greater(), &CriticalLayer::share);
  layers.resize(std::min(layers.size(), most));
  return layers;
}

std::vector<Cause> critical_causes(const TimingResult& timing) {
  std::vector<Cause> causes;
  for (size_t cause = 0; cause < kCauseNames.size(); ++cause) {
    if (timing.critical_ns[cause] > 0) causes.push_back(static_cast<Cause>(cause));
  }
  std::ranges::stable_sort(causes, std::greater(),
                           [&](Cause cause) { return timing.critical_ns[static_cast<size_t>(cause)]; });
  return causes;
}

std::string describe_limit(const TimingResult& timing, const Program& program, const Json& report) {
  const bool is_stream = timing.samples > 1;
  const double bound_ns = report.at(is_stream ? "interval_bound_ns" : "lower_bound_ns").as_double();
  const std::vector<Cause> causes = critical_causes(timing);
  if (bound_ns == 0 || causes.empty()) return "the model has no work that takes time";
  const auto cause = static_cast<size_t>(causes.front());
  std::string text =
      fmt::format("the {} is {:.1f} times the bound of {}, set by {}; {} of the critical path is {}",
                  is_stream ? "interval" : "latency", timing.sample_ns() / bound_ns, format_time(bound_ns),
                  report.at(is_stream ? "interval_bound_limit" : "lower_bound_limit").as_string(),
                  format_percent(timing.critical_ns[cause] / timing.total_ns), replaced(kCauseNames[cause], "_", " "));
  for (const CriticalLayer& layer : critical_layers(timing, program, 1))
    text += fmt::format(", and {} is in '{}'", format_percent(layer.share), layer.name);
  return text;
}

}  // namespace pimcc::api
