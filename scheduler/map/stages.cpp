#include "scheduler/map/stages.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/graph/macs.h"
#include "scheduler/cost/guesses.h"

namespace pimcc {
namespace {

constexpr double kLongestStageNs = 1e15;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// The cores, or the share of one, that a candidate takes when none may be busy for longer than `stage_ns`.
double cores_for_stage(const Candidate& candidate, double vector_ns, double stage_ns, const Chip& chip) {
  if (candidate.parts == 0) return (candidate.work_ns + vector_ns) / stage_ns;
  const double part_ns = candidate.span_ns + vector_ns / real(candidate.parts);
  const double parts_by_time = std::floor((stage_ns - candidate.delay_ns) / part_ns);
  if (parts_by_time < 1) return kInfinity;
  const int64_t parts_by_crossbars = chip.crossbar.count / candidate.largest_part;
  return real(candidate.parts) / std::min(parts_by_time, real(parts_by_crossbars));
}

/// Of the candidates that lag by no more than is allowed, or else least, the one that takes the fewest cores.
const Candidate& choose_for_stage(const Family& family, double vector_ns, double stage_ns, double allowed_lag_ns,
                                  const Chip& chip) {
  const auto rank = [&](const Candidate& candidate) {
    const double cores = cores_for_stage(candidate, vector_ns, stage_ns, chip);
    const double lag_ns = std::isinf(cores) ? kInfinity : std::max(candidate.delay_ns, allowed_lag_ns);
    return std::tuple(lag_ns, cores, candidate.span_ns + candidate.delay_ns);
  };
  return *std::min_element(family.candidates.begin(), family.candidates.end(),
                           [&](const Candidate& a, const Candidate& b) { return rank(a) < rank(b); });
}

/// The cores along a snake through the mesh, which is so many rows thick.
std::vector<int32_t> snake_of(const Chip& chip, int64_t band_rows) {
  const int64_t columns = chip.network.columns;
  std::vector<int32_t> cores;
  for (int64_t top = 0; top * columns < chip.cores; top += band_rows) {
    const bool backwards = top / band_rows % 2 == 1 && (top + 1) * columns <= chip.cores;
    for (int64_t step = 0; step < columns; ++step) {
      for (int64_t row = top; row < top + band_rows; ++row) {
        const int64_t core = row * columns + (backwards ? columns - 1 - step : step);
        if (core < chip.cores) cores.push_back(static_cast<int32_t>(core));
      }
    }
  }
  return cores;
}

/// The loaders come first. Then each core takes parts until its stage or its crossbars are full.
bool place_along_snake(Draft& draft, const std::vector<double>& vector_ns, const Chip& chip, double stage_ns,
                       const std::vector<int32_t>& snake) {
  int64_t step = std::min(guess::kMostLoaders, chip.cores / guess::kCoresPerStageLoader);
  for (int64_t loader = 0; loader < std::max<int64_t>(step, 1); ++loader) draft.loaders.push_back(snake[loader]);
  double busy_ns = 0;
  int64_t used = 0;
  for (size_t index = 0; index < draft.layers.size(); ++index) {
    DraftLayer& layer = draft.layers[index];
    const Candidate& choice = layer.choice;
    for (int64_t part = 0; part < choice.parts; ++part) {
      const int64_t crossbars = layer.crossbars_of(part);
      const double part_ns = choice.span_ns + vector_ns[index] / real(choice.parts);
      const bool full = busy_ns + part_ns + choice.delay_ns > stage_ns || used + crossbars > chip.crossbar.count;
      if (used > 0 && full) {
        if (++step == chip.cores) return false;
        busy_ns = 0;
        used = 0;
      }
      layer.cores.push_back(snake[step]);
      used += crossbars;
      busy_ns += part_ns;
    }
  }
  return true;
}

}  // namespace

std::vector<double> following_vector_ns(const Graph& graph, const WeightLayers& layers, const Chip& chip,
                                        double weight) {
  const Costs costs(chip);
  std::vector<double> vector_ns(layers.list.size());
  std::vector<int32_t> owner = layers.index_of;  // by node: the latest layer that it depends on
  for (ValueId value = 0; value < graph.size(); ++value) {
    const Node& node = graph[value];
    if (layers.index_of[value] != kNoWeights) continue;
    for (const ValueId operand : node.operands) owner[value] = std::max(owner[value], owner[operand]);
    const bool has_own_tasks = node.fused_into == kNoValue && !is_movement(node.prim) && !is_quantization(node.prim);
    if (owner[value] == kNoWeights || !has_own_tasks) continue;
    const int64_t element_bytes = bytes_for_bits(node.type.bits);
    const int64_t macs = count_macs(graph, node);
    const int64_t read = std::max(element_count(graph.shape(node.operands[0])), macs);
    const bool stays_with_data = is_elementwise(node.prim) || macs > 0;
    const double move_ns = stays_with_data ? 0 : costs.transfer(read * element_bytes, costs.mean_flit());
    vector_ns[owner[value]] += weight * (guess::kOpsPerVectorNode * costs.vector(read, element_bytes, 2) + move_ns);
  }
  return vector_ns;
}

std::optional<Draft> map_in_stages(const WeightLayers& layers, const std::vector<Family>& families,
                                   const std::vector<double>& vector_ns, const Chip& chip,
                                   const guess::StageGuesses& guesses) {
  // A band that reached into the next chip would cross the link between them again and again.
  const std::vector<int32_t> snake = snake_of(chip, chip.chips == 1 ? guesses.band_rows : 1);
  double stage_ns = chip.array_ns(chip.precision.activation) + 1;
  while (stage_ns < kLongestStageNs) {
    Choices choices;
    double cores = 0;
    for (const Family& family : families) {
      const double following_ns = vector_ns[family.members[0]];
      choices.push_back(&choose_for_stage(family, following_ns, stage_ns, guesses.delay_share * stage_ns, chip));
      cores += cores_for_stage(*choices.back(), following_ns, stage_ns, chip) * real(std::ssize(family.members));
    }
    if (cores <= real(chip.cores)) {
      Draft draft = make_draft(layers, families, choices, chip);
      if (place_along_snake(draft, vector_ns, chip, stage_ns, snake)) return draft;
      stage_ns *= guess::kStageGrowthAfterMisfit;
    }
    stage_ns *= guess::kStageGrowth;
  }
  return std::nullopt;
}

}  // namespace pimcc
