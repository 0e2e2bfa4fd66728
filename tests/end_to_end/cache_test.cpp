// Random caches on random chips: token by token, in runs of several and in batches, they give what the evaluator gives
// for all at once.
#include <doctest/doctest.h>

#include "ir/base/arithmetic.h"
#include "ir/base/compare.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/ops.h"
#include "passes/graph/batch_sequences.h"
#include "tests/random/dice.h"
#include "tests/random/random_case.h"
#include "tools/api/pimcc.h"
#include "tools/studies/check/checking.h"

namespace pimcc::testing {
namespace {

struct Cache {
  explicit Cache(Dice& dice)
      : heads(dice.between(1, 3)),
        sharers(dice.between(1, 3)),
        size(dice.between(1, 6)),
        context(dice.between(4, 40)),
        how{context, dice.one_in(2) ? context : dice.between(1, context), dice.pick({0.0F, 1.5F})},
        bias(dice.one_in(2) ? Value(random_tensor({DType::F32, {heads, sharers, 1, context}}, dice.seed()))
                            : ops::floats({0}, {1, 1, 1, 1})) {}

  /// A token is a query for each sharer, a key and a value.
  Shape tokens(int64_t count) const { return {count, heads, sharers + 2, size}; }

  Graph graph(int64_t count) const {
    Builder builder;
    builder.begin_layer("attention");
    const Value x = ops::transpose(builder.input("x", {DType::F32, tokens(count)}), {1, 2, 0, 3});
    const auto part = [&](int64_t index) { return ops::reshape(ops::slice(x, 1, index, 1), {heads, count, size}); };
    builder.output(
        "y", ops::transpose(ops::attention(ops::slice(x, 1, 2, sharers), part(0), part(1), bias, how), {2, 0, 1, 3}));
    return builder.finish();
  }

  int64_t heads, sharers, size, context;
  Attending how;
  Value bias;
};

TEST_CASE("a cache gives the same at every position, wherever its blocks lie") {
  int spilled = 0;
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const Cache cache(dice);
    Chip chip = random_case(seed, false).chip;
    const int64_t elements = dice.pick({768, 1024, 65536});
    const int64_t element_bytes =
        bytes_for_bits(chip.rules.number_formats ? chip.vector.float_bits() : chip.precision.activation);
    set_chip_key(chip, "local_memory.bytes", std::to_string(elements * element_bytes));
    set_chip_key(chip, "precision.cache", std::to_string(dice.pick({2, 3, 4, 8, 16})));
    const int64_t step = dice.between(1, 4);
    const int64_t sequences = dice.pick({1, 1, 2, 3});
    std::vector<Value> texts;
    std::vector<Value> expected;
    for (int64_t sequence = 0; sequence < sequences; ++sequence) {
      texts.emplace_back(random_tensor({DType::F32, cache.tokens(cache.context)}, dice.seed()));
      expected.emplace_back(evaluate(cache.graph(cache.context), {texts.back().tensor()})[0]);
    }

    const CompileOptions options{.scheduler = dice.pick({SchedulerKind::Peft, SchedulerKind::Dcp}),
                                 .effort = 0,
                                 .cache = dice.pick({CachePlace::Auto, CachePlace::Auto, CachePlace::Global})};
    const Graph graph = batch_sequences(cache.graph(step), sequences);
    const Module text = parse_module(
        print_module(compile_to_level(graph, dice.pick({Level::Spatial, Level::Core}), chip, options)), "dump");
    const Program program = compile(text, chip, options).program;
    spilled += program.global_state.bytes > 0 ? 1 : 0;
    const ValueEngine engine(program, chip);
    ChipState state;
    for (int64_t position = 0; position + step <= cache.context; position += step) {
      // Each sequence is a run behind the one before, and repeats its first until then.
      std::vector<int64_t> positions;
      for (int64_t behind = 0; behind < sequences; ++behind)
        positions.push_back(std::max<int64_t>(position - behind * step, 0));
      const auto of_run = [&](const std::vector<Value>& wholes, const TensorPlace& place) {
        std::vector<Value> parts;
        for (size_t own = 0; own < wholes.size(); ++own)
          parts.push_back(ops::slice(wholes[own], 0, positions[own], step));
        return ops::reshape(ops::concat(parts, 0), place.shape).tensor();
      };
      const Tensor got =
          engine.run({of_run(texts, program.inputs[0])}, {.state = &state, .position = Positions(positions)})
              .outputs[0];
      const Comparison comparison = compare_tensors("y", got, of_run(expected, program.outputs[0]));
      REQUIRE_MESSAGE(comparison.match, comparison.message);
    }
    CHECK(run_timing(program, chip, {.position = 0}).traffic.local_bytes <=
          run_timing(program, chip).traffic.local_bytes);
  }
  CHECK(spilled > 0);
}

}  // namespace
}  // namespace pimcc::testing
