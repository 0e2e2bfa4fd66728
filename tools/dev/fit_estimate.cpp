// Fits guess::Estimate: fit_estimate [CASES [ROUNDS]]
//
// A case is a random network on a random chip. The score of a set of figures is the geometric mean of the simulated
// latencies of the mapper's own plans. Each figure is raised and lowered in turn, and kept where that gains enough. As
// many other cases then show whether the gain holds. No model or chip that the benchmarks report takes part.
#include <cmath>
#include <numeric>
#include <random>

#include "ir/base/parallel.h"
#include "ir/graph/missing.h"
#include "ir/graph/ops.h"
#include "scheduler/map/mapping.h"
#include "tools/api/pimcc.h"

namespace pimcc {
namespace {

constexpr double kLeastGain = 0.005;  // less is the noise of the scheduler
constexpr std::array kFactors = {2.5, 0.4};
constexpr std::array<std::pair<const char*, double guess::Estimate::*>, 8> kFigures = {{
    {"message_weight", &guess::Estimate::message_weight},
    {"work_weight", &guess::Estimate::work_weight},
    {"span_weight", &guess::Estimate::span_weight},
    {"task_elements", &guess::Estimate::task_elements},
    {"serial_wait", &guess::Estimate::serial_wait},
    {"overlapped_wait", &guess::Estimate::overlapped_wait},
    {"misalignment", &guess::Estimate::misalignment},
    {"far_share", &guess::Estimate::far_share},
}};

class CaseMaker {
 public:
  explicit CaseMaker(uint64_t seed) : random_(seed) {}

  MappedModel make() {
    const Graph graph = network();
    Chip chip = load_chip(pick({"mesh64", "isaac168", "mesh256"}));
    const auto text = [&](std::initializer_list<int> values) { return std::to_string(pick(values)); };
    apply_settings(chip, {{"core.count", text({20, 36, 72, 100})},
                          {"core.rob_size", text({1, 1, 4, 8, 16})},
                          {"adc.count", text({2, 4, 16, 32})},
                          {"crossbar.count", text({32, 64, 128})},
                          {"timing_rules", pick({"strict", "pimsim"})}});
    return map_model(graph, chip, {.effort = 0});
  }

 private:
  template <typename T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[random_() % values.size()];
  }

  Value weights(Shape shape) { return Value(missing_input({DType::F32, std::move(shape)}, std::to_string(random_()))); }

  Value convolve(Builder& builder, const Value& x, int64_t kernel, int64_t stride, int64_t filters,
                 int64_t groups = 1) {
    builder.begin_layer("conv");
    const Window window{{kernel, kernel}, {stride, stride}, {1, 1}, {kernel / 2, kernel / 2}, groups};
    const int64_t side = ceil_div(x.dim(1), stride);
    const Value matrix = weights({kernel, kernel, x.dim(3) / groups, filters});
    return ops::relu(ops::windowed(Prim::Conv, x, matrix, window, {side, side}) + weights({filters}));
  }

  /// Stages of plain, residual or separable blocks, each on half the side and twice the channels.
  Graph network() {
    Builder builder;
    builder.begin_layer("x");
    const int64_t side = pick({16, 24, 40, 56});
    Value x =
        convolve(builder, builder.input("x", {DType::F32, {1, side, side, 3}}), pick({3, 5}), 1, pick({8, 16, 24, 48}));
    for (int stages = pick({2, 3}); stages > 0; --stages) {
      const int64_t channels = x.dim(3);
      for (int blocks = pick({1, 2}); blocks > 0; --blocks) {
        const Value inner = convolve(builder, x, 3, 1, channels, pick<int64_t>({1, 1, channels}));
        const Value outer = convolve(builder, inner, pick({1, 3}), 1, channels);
        x = pick({true, false}) ? outer + x : outer;
      }
      x = convolve(builder, x, pick({1, 3}), 2, 2 * channels);
    }
    builder.begin_layer("classes");
    const Value pooled = ops::reduce(Prim::ReduceMean, ops::reshape(x, {1, x.dim(1) * x.dim(2), x.dim(3)}), 1);
    builder.output("y", ops::dense(pooled, weights({x.dim(3), 10})));
    return builder.finish();
  }

  std::mt19937_64 random_;
};

std::vector<MappedModel> make_cases(int64_t first_seed, int64_t count) {
  std::vector<MappedModel> cases(count);
  parallel_for(count, [&](int64_t index) { cases[index] = CaseMaker(first_seed + index).make(); });
  return cases;
}

double score(const std::vector<MappedModel>& cases, const guess::Estimate& figures) {
  std::vector<double> logs(cases.size());
  parallel_for(std::ssize(cases), [&](int64_t index) {
    const MappedModel& model = cases[index];
    const Plan plan = map_layers(model.graph, model.chip, {}, {.estimate = figures}).plan;
    logs[index] = std::log(evaluate(model, plan, {.critical_path = false}).latency_ns);
  });
  return std::exp(std::accumulate(logs.begin(), logs.end(), 0.0) / real(std::ssize(logs)));
}

void fit(int64_t count, int64_t rounds) {
  const std::vector<MappedModel> cases = make_cases(0, count);
  guess::Estimate best;
  const double first_score = score(cases, best);
  double best_score = first_score;
  for (int64_t round = 0; round < rounds; ++round) {
    for (const auto& [name, figure] : kFigures) {
      for (const double factor : kFactors) {
        guess::Estimate tried = best;
        tried.*figure *= factor;
        const double tried_score = score(cases, tried);
        fmt::print(stderr, "{} {:.3g}: {:.3f}\n", name, tried.*figure, tried_score / first_score);
        if (tried_score > (1 - kLeastGain) * best_score) continue;
        best = tried;
        best_score = tried_score;
        break;
      }
    }
  }
  for (const auto& [name, figure] : kFigures) fmt::print("{} = {:.3g}\n", name, best.*figure);
  const std::vector<MappedModel> others = make_cases(count, count);
  fmt::print("latency against the present figures: {:.3f} on these cases, {:.3f} on others\n", best_score / first_score,
             score(others, best) / score(others, {}));
}

}  // namespace
}  // namespace pimcc

int main(int argc, char** argv) try {
  pimcc::fit(argc > 1 ? std::stoll(argv[1]) : 40, argc > 2 ? std::stoll(argv[2]) : 2);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 2;
}
