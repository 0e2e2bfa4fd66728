#include "sim/device/data_energy.h"

#include <cmath>

#include "sim/device/activity.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;
using Floats = std::vector<float>;

/// Samples through one column of four weights, in cells of 2 bits.
class Column {
 public:
  Column(const std::vector<ChipSetting>& settings, const std::vector<Floats>& inputs) {
    Chip chip = mesh64({{"crossbar.cell_bits", "2"},
                        {"crossbar.input_share", "1"},
                        {"crossbar.weight_share", "1"},
                        {"dac.data_share", "1"},
                        {"adc.data_share", "0.5"},
                        {"network.data_share", "1"}});
    apply_settings(chip, settings);
    Assembler code;
    code.add_group(0, 1, 1, {127, 127, -127, 0});
    code.add_input(0, 4);
    code.emit(0, Opcode::Ld, {0, 0}, 4);
    code.mvmul(0, 0, 4096, 0);
    std::vector<std::vector<Tensor>> samples;
    samples.reserve(inputs.size());
    for (const Floats& input : inputs) samples.push_back({floats(input)});
    const std::unique_ptr<DataMeter> meter = make_data_meter(code.program, chip);
    ValueEngine(code.program, chip).run_stream(samples, {.observer = meter.get()});
    timing = run_timing(code.program, chip, {.samples = std::ssize(inputs), .lists_wire_costs = true});
    energy = meter->energy(timing);
  }

  double factor(Component component) const {
    return energy.component_pj[static_cast<size_t>(component)] / timing.component_pj[static_cast<size_t>(component)];
  }

  TimingResult timing;
  EnergyOnData energy;
};

// The inputs have 8, 0, 2 and 4 bits set, so their activities are 2, 0, 0.5 and 1.
Floats sparse() { return {255, 0, 3, 15}; }

TEST_CASE("data energy: cells, DACs and ADCs follow their levels") {
  // The cells hold 255, 255, 1 and 128. Their digits add up to 12, 12, 1 and 2, where random ones give 6.
  const double both = (2 * 2 + 0.5 / 6 + 1.0 / 3) / 4;
  const Column column({}, {sparse()});
  CHECK(column.factor(Component::Crossbar) == Approx(both));
  CHECK(column.factor(Component::Dac) == Approx(0.875));
  CHECK(column.factor(Component::Adc) == Approx(0.5 + 0.5 * std::sqrt(both)));
  CHECK(column.factor(Component::Periphery) == 1);
  CHECK(column.factor(Component::Static) == 1);
  CHECK(Column({{"crossbar.input_share", "0"}}, {sparse()}).factor(Component::Crossbar) == Approx(1.125));
  CHECK(Column({{"crossbar.input_share", "0.5"}, {"crossbar.weight_share", "0"}}, {sparse()})
            .factor(Component::Crossbar) == Approx(0.9375));
}

TEST_CASE("data energy: weights count as the array stores them") {
  // Magnitudes: 2, 2, 2 and 0. In two's complement: 1.75, 1.75, 0.5 and 0.
  CHECK(Column({{"crossbar.signed_cells", "true"}}, {sparse()}).factor(Component::Crossbar) == Approx(1.25));
  const Column digital({{"crossbar.digital", "true"},
                        {"input_buffer.energy", "0"},
                        {"shift_adder.energy", "0"},
                        {"output_buffer.energy", "0"}},
                       {sparse()});
  CHECK(digital.factor(Component::Crossbar) == Approx(0.9375));
  CHECK(digital.factor(Component::Periphery) == Approx(0.9375));
}

TEST_CASE("data energy: inputs count as the DACs drive them") {
  CHECK(Column({{"dac.bits", "8"}, {"dac.pulse_width", "true"}}, {sparse()}).factor(Component::Dac) ==
        Approx(273 / 4.0 / 127.5));
  const Floats with_signs = {-128, 127, 0, -1};
  CHECK(Column({}, {with_signs}).factor(Component::Dac) == Approx((1 + 7 + 0 + 8) / 16.0));
  CHECK(Column({{"dac.signed_inputs", "true"}}, {with_signs}).factor(Component::Dac) == Approx((7 + 7 + 0 + 1) / 14.0));
  CHECK(Column({}, {{INFINITY, 255, 0, 0}}).factor(Component::Dac) == Approx(1));
}

TEST_CASE("data energy: zeros leave what does not follow the data, and a stream gives the mean") {
  const Column zeros({}, {{0, 0, 0, 0}});
  CHECK(zeros.factor(Component::Crossbar) == 0);
  CHECK(zeros.factor(Component::Adc) == Approx(0.5));
  CHECK(zeros.factor(Component::Network) == Approx(0.5));  // the request's flit stays
  const Column stream({}, {sparse(), {0, 0, 0, 0}});
  CHECK(stream.factor(Component::Dac) == Approx(0.875 / 2));
  CHECK(stream.factor(Component::Network) == Approx(0.5 + 0.5 * 0.9375 / 2));
}

TEST_CASE("data energy: a message toggles by its set bits") {
  CHECK(activity::of_message(Floats{0.3F, -2, 7, 1e9}, 0) == 1);
  CHECK(activity::of_message(Floats{1, 0, 0, -0.0F}, 0) == Approx(4 * (1 / 8.0) * (7 / 8.0)));
  CHECK(activity::of_message(Floats{255, 1, 0, 0}, 8) == Approx(4 * (9 / 32.0) * (23 / 32.0)));
  CHECK(activity::of_message(Floats{-1, 0, 0, 0.5}, 4) == Approx(4 * (6 / 16.0) * (10 / 16.0)));
  CHECK(activity::of_message(Floats{255, 255}, 8) == 1);
}

}  // namespace
}  // namespace pimcc::testing
