// The compiler's clock and closed forms against the simulator. All follow ir/target/steps.h, each in its own way.
#include <doctest/doctest.h>

#include "backend/link/emit.h"
#include "ir/formats/chip_file.h"
#include "scheduler/cost/costs.h"
#include "scheduler/cost/predict.h"
#include "sim/timing/timing.h"

using namespace pimcc;

namespace {

constexpr int32_t kBytes = 1 << 15;
constexpr Ref kA{0, 0};
constexpr Ref kB{1, 0};
constexpr Ref kC{2, 0};
constexpr OpWidths kEightBits{8, 8};
/// The clock guesses what the front end takes, where the simulator counts it.
constexpr double kCyclesOfDoubt = 12;

/// Two cores, each with three buffers and one array group.
CoreModule module_of(const Chip& chip, const std::vector<Op>& first, const std::vector<Op>& second = {}) {
  const std::vector<Buffer> buffers = {{kBytes, 0}, {kBytes, kBytes}, {kBytes, int64_t{2} * kBytes}};
  CoreModule module{.cores = {{buffers, first}, {buffers, second}}, .coalesced = true};
  module.image.chip = chip;
  module.image.global_bytes = kBytes;
  module.image.weights = FloatBuffer(std::vector<float>{1});
  module.image.cores.resize(2);
  for (CoreProgram& core : module.image.cores) core.groups.push_back({.crossbars = 1, .rows = 1, .cols = 1});
  return module;
}

double simulated(const CoreModule& module) { return run_timing(emit_program(module, true), module.chip()).latency_ns; }

void check_near(double estimate_ns, const CoreModule& module) {
  const double simulated_ns = simulated(module);
  CAPTURE(estimate_ns);
  CAPTURE(simulated_ns);
  CHECK(std::abs(estimate_ns - simulated_ns) <= kCyclesOfDoubt * module.chip().period_ns);
}

void check_clock(const CoreModule& module) { check_near(predict_latency(module), module); }

std::vector<Chip> chips() {
  std::vector<Chip> both(2, load_chip("mesh64"));
  both[0].rules = TimingRules::strict();
  both[1].rules = TimingRules::pimsim();
  return both;
}

}  // namespace

TEST_CASE("the clock gives a lone op the simulator's time, under either rules") {
  for (const Chip& chip : chips()) {
    CAPTURE(chip.rules_name());
    const MatrixArgs matrix{.group = 0, .results = static_cast<int32_t>(chip.weights_per_row())};
    for (const Op& op : {
             mvmul_op(kA, kB, 1, matrix, {8, 8, 8}),
             mvmul_op(kA, kB, 1, matrix, {4, 8, 8}),  // not the chip's width
             vector_op(Opcode::Vrelu, kA, kB, {}, kBytes, kEightBits),
             vector_op(Opcode::Vvadd, kA, kB, kC, kBytes, kEightBits),
             vector_op(Opcode::Vvdmul, kA, kB, kC, kBytes, kEightBits),
             vector_op(Opcode::Vmv, kA, kB, {}, kBytes / 2, kEightBits, 2),
             fill_op(kA, 0, kBytes),
             copy_op(kA, kB, kBytes),
             load_op(kA, 0, kBytes),
             store_op(0, kA, kBytes),
             table_row_op(kA, {}, kBytes),
             vector_op(Opcode::Vvmul, kA, kB, kC, kBytes, {2, 5}),
             fill_op(kA, 0, kBytes, 3),
             copy_op(kA, kB, kBytes, 3),
             load_op(kA, 0, kBytes, 3),
             store_op(0, kA, kBytes, 3),
             table_row_op(kA, {}, kBytes, 3),
         }) {
      CAPTURE(opcode_info(op.code).name);
      check_clock(module_of(chip, {op}));
    }
  }
}

TEST_CASE("the clock and the closed forms give a message, a copy and a sum the simulator's time") {
  for (const Chip& chip : chips()) {
    const Costs costs(chip);
    const CoreModule message =
        module_of(chip, {send_op(kA, kBytes, {.peer = 1})}, {receive_op(kA, kBytes, {.peer = 0})});
    check_clock(message);
    check_clock(module_of(chip, {send_op(kA, kBytes, {.peer = 1}, 4)}, {receive_op(kA, kBytes, {.peer = 0}, 4)}));
    check_near(costs.transfer(kBytes, chip.flit_ns(0, 1)), message);
    check_near(costs.copy(kBytes), module_of(chip, {copy_op(kA, kB, kBytes)}));
    check_near(costs.vector(kBytes, 1, 2), module_of(chip, {vector_op(Opcode::Vvadd, kA, kB, kC, kBytes, kEightBits)}));
  }
}

TEST_CASE("the clock gives every kind of array the simulator's time") {
  for (const ChipSetting& kind : std::vector<ChipSetting>{{"adc.shared_by", "2"},
                                                          {"adc.integrated_bits", "4"},
                                                          {"dac.pulse_width", "true"},
                                                          {"crossbar.digital", "true"}}) {
    CAPTURE(kind.key);
    Chip chip = load_chip("mesh256");
    apply_settings(chip, {kind, {"dac.bits", "2"}});
    const auto on = [](Ref result, int32_t group) {
      return mvmul_op(result, kB, 1, {.group = group, .results = 128}, {8, 8, 8});
    };
    CoreModule module = module_of(chip, {on(kA, 0), on(kC, 1)});
    module.image.cores[0].groups.push_back({.crossbars = 1, .rows = 1, .cols = 1});
    check_clock(module);
  }
}

TEST_CASE("on the clock too, a load waits for the local port") {
  const Op holds_port = vector_op(Opcode::Vvdmul, kA, kB, kB, kBytes, kEightBits);
  check_clock(module_of(load_chip("mesh64"), {holds_port, load_op(kC, 0, 1), load_op(kC, 0, kBytes)}));
}
