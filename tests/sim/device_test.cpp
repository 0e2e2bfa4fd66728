#include "sim/device/device.h"

#include <cmath>
#include <numeric>
#include <random>

#include "ir/base/parallel.h"
#include "sim/device/accuracy.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using doctest::Approx;
using Floats = std::vector<float>;

/// One matrix, in `replicas` groups on as many cores, each multiplying the same input into its own output.
class Bench {
 public:
  Bench(const std::vector<ChipSetting>& settings, int32_t cols, const Floats& matrix, int replicas = 1)
      : chip(mesh64(settings)), code_(replicas) {
    const auto rows = static_cast<int32_t>(matrix.size()) / cols;
    const auto narrow = static_cast<int32_t>((chip.precision.activation + 7) / 8);
    const auto wide = static_cast<int32_t>((chip.precision.partial_sum + 7) / 8);
    code_.program.differential = chip.device.differential;
    code_.program.inputs = {{"x", DType::F32, {rows}, 0, {narrow}}};
    code_.add_group(0, static_cast<int32_t>(chip.crossbar.count), cols, matrix);
    for (int core = 0; core < replicas; ++core) {
      code_.program.cores[core].groups = code_.program.cores[0].groups;
      code_.raw(core, {.code = Opcode::Setbw,
                       .b = static_cast<int32_t>(chip.precision.activation),
                       .c = static_cast<int32_t>(chip.precision.partial_sum)});
      code_.emit(core, Opcode::Ld, {0, 0}, rows * narrow);
      code_.mvmul(core, 0, 4096, 0, static_cast<int32_t>(chip.precision.weight));
      code_.emit(core, Opcode::St, {40000 * (core + 1), 4096}, cols * wide);
      code_.add_output(40000 * (core + 1), cols, wide);
    }
  }

  Calibration calibrated(const Floats& input) const {
    return calibrate(program(), chip, ValueEngine(program(), chip), {{floats(input)}});
  }
  std::vector<Tensor> run(const Floats& input, const Calibration& calibration, int64_t sample = 0) const {
    const std::unique_ptr<ArrayModel> arrays = make_device_arrays(program(), chip, calibration);
    return run_values(program(), chip, {floats(input)}, {.arrays = arrays.get(), .sample = sample}).outputs;
  }
  Floats run(const Floats& input) const { return run(input, calibrated(input))[0].floats; }
  const Program& program() const { return code_.program; }

  Chip chip;

 private:
  Assembler code_;
};

/// Integers that span their widths, so that quantisation changes nothing.
void check_integer_product(std::vector<ChipSetting> settings, int input_bits, int weight_bits, bool signed_inputs,
                           std::mt19937& random) {
  constexpr int kRows = 37;
  constexpr int kCols = 5;
  const int largest = (1 << (weight_bits - 1)) - 1;
  const int lowest = signed_inputs ? -(1 << (input_bits - 1)) : 0;
  Floats matrix(size_t{kRows} * kCols, static_cast<float>(largest));
  for (size_t i = kCols; i < matrix.size(); ++i)
    matrix[i] = static_cast<float>(static_cast<int>(random() % (2 * largest + 1)) - largest);
  Floats input = {static_cast<float>(lowest), static_cast<float>(lowest + (1 << input_bits) - 1)};
  while (input.size() < kRows)
    input.push_back(static_cast<float>(lowest + static_cast<int>(random() % (1 << input_bits))));
  Floats expected;
  for (int col = 0; col < kCols; ++col) {
    int64_t sum = 0;
    for (int row = 0; row < kRows; ++row) sum += std::llround(input[row]) * std::llround(matrix[row * kCols + col]);
    expected.push_back(static_cast<float>(sum));
  }
  settings.insert(settings.end(), {{"precision.activation", std::to_string(input_bits)},
                                   {"precision.weight", std::to_string(weight_bits)},
                                   {"precision.partial_sum", "32"},
                                   {"scaling.enabled", "false"}});
  const Bench bench(settings, kCols, matrix);
  INFO(chip_to_line(bench.chip));
  CHECK(bench.run(input) == expected);
}

TEST_CASE("without loss or noise an mvmul is the integer product, for every sign scheme and slicing") {
  std::mt19937 random(1);
  for (const char* differential : {"false", "true"}) {
    for (const char* cell : {"1", "2", "3", "8", "12"}) {
      for (const char* dac : {"1", "3", "8", "12"}) {
        for (const auto& [input_bits, weight_bits] : {std::pair{8, 8}, {4, 3}, {12, 12}}) {
          const ChipSetting adc =
              random() % 2 == 0 ? ChipSetting{"device.lossless_adc", "true"} : ChipSetting{"adc.bits", "32"};
          check_integer_product({{"device.differential", differential},
                                 {"crossbar.cell_bits", cell},
                                 {"dac.bits", dac},
                                 {"dac.count", random() % 2 == 0 ? "128" : "16"},
                                 adc},
                                input_bits, weight_bits, random() % 2 == 0, random);
        }
      }
    }
  }
}

TEST_CASE("an ADC rounds to its levels, and the result to the partial sum's width") {
  // Differential cells hold 127 and 32; one-bit inputs make the column sums 254 and 159.
  const Floats matrix = {127, 127, 127, 32};
  const auto result = [&](const char* adc_bits, const char* sum_bits, const char* calibrated = "true") {
    return Bench({{"device.differential", "true"},
                  {"precision.activation", "1"},
                  {"adc.bits", adc_bits},
                  {"precision.partial_sum", sum_bits},
                  {"device.calibrate_adc", calibrated}},
                 2, matrix)
        .run({1, 1});
  };
  CHECK(result("8", "16") == Floats{254, 159});
  CHECK(result("2", "16") == Floats{254, 169});           // levels are 254 / 3 apart
  CHECK(result("8", "16", "false") == Floats{255, 127});  // levels are 128 x 127 / 255 apart
  CHECK(result("8", "2") == Floats{254, 254});
}

TEST_CASE("integrating, pulsed, signed and digital arrays give the integer product") {
  std::mt19937 random(2);
  const ChipSetting wide_adc{"adc.bits", "32"};
  for (const std::vector<ChipSetting>& kind :
       std::vector<std::vector<ChipSetting>>{{{"adc.integrated_bits", "3"}, wide_adc},
                                             {{"dac.pulse_width", "true"}, {"dac.bits", "8"}, wide_adc},
                                             {{"crossbar.signed_cells", "true"}, wide_adc},
                                             {{"crossbar.signed_cells", "true"}, {"crossbar.cell_bits", "3"}, wide_adc},
                                             {{"crossbar.digital", "true"},
                                              {"adc.bits", "1"},
                                              {"device.read_noise", "0.5"},
                                              {"device.stuck_on", "0.5"}}}) {
    for (const bool signed_inputs : {false, true}) check_integer_product(kind, 8, 8, signed_inputs, random);
  }
}

TEST_CASE("an integrating array converts once") {
  // The inputs are 3 and 1, so the bits' sums are 14 and 7 in one column, and 7 and 7 in the other.
  const auto result = [&](const char* integrated_bits) {
    return Bench({{"device.differential", "true"},
                  {"precision.activation", "2"},
                  {"precision.weight", "4"},
                  {"precision.partial_sum", "16"},
                  {"adc.bits", "2"},
                  {"adc.integrated_bits", integrated_bits}},
                 2, {7, 7, 7, 0})
        .run({3, 1});
  };
  CHECK(result("2") == Floats{28, 19});  // 21 goes to the nearest of the levels, which are 28 / 3 apart
  CHECK(result("0") != result("2"));
}

struct Moments {
  double mean = 0;
  double deviation = 0;
};

constexpr int kColumns = 4096;
constexpr int kRows = 16;

/// Every cell holds 127 + 128 = 255, the full conductance, and every input is 1.
Bench noisy_bench(std::vector<ChipSetting> settings, int replicas = 1, float weight = 127) {
  settings.insert(settings.end(),
                  {{"precision.activation", "1"}, {"precision.partial_sum", "32"}, {"device.lossless_adc", "true"}});
  return {settings, kColumns, Floats(size_t{kRows} * kColumns, weight), replicas};
}

void check_error(const Bench& bench, Moments expected, double exact = 127.0 * kRows) {
  double sum = 0;
  double squares = 0;
  for (const float value : bench.run(Floats(kRows, 1))) {
    sum += value - exact;
    squares += std::pow(value - exact, 2);
  }
  const double mean = sum / kColumns;
  // Four standard errors, and the half unit to which results are rounded.
  CHECK(std::abs(mean - expected.mean) <= 4 * expected.deviation / std::sqrt(kColumns) + 0.5);
  CHECK(std::abs(std::sqrt(squares / kColumns - mean * mean) - expected.deviation) <= 0.05 * expected.deviation);
}

TEST_CASE("each noise source has its stated mean and variance") {
  const double root_rows = std::sqrt(kRows);
  check_error(noisy_bench({{"device.programming_noise", "0.05"}}), {0, 0.05 * 255 * root_rows});
  check_error(noisy_bench({{"device.read_noise", "0.03"}}), {0, 0.03 * 255 * root_rows});
  check_error(noisy_bench({{"device.read_noise", "0.03"}, {"device.differential", "true"}}),
              {0, 0.03 * 127 * std::sqrt(2 * kRows)});
  check_error(noisy_bench({{"device.stuck_off", "0.1"}}), {-0.1 * 255 * kRows, 255 * 0.3 * root_rows});
  check_error(noisy_bench({{"device.stuck_on", "0.1"}}, 1, -127), {0.1 * 254 * kRows, 254 * 0.3 * root_rows},
              -127.0 * kRows);

  // After e^10 seconds a cell's factor is log-normal, with the parameters -0.2 and 0.1.
  std::vector<ChipSetting> drift = {{"device.drift_exponent", "0.02"}, {"device.drift_time", "22026.4658"}};
  check_error(noisy_bench(drift), {(std::exp(-0.2) - 1) * 255 * kRows, 0});
  drift.push_back({"device.drift_spread", "0.01"});
  const double factor = std::exp(-0.2 + 0.005);
  const double relative = std::sqrt(std::exp(0.01) - 1);
  check_error(noisy_bench(drift), {(factor - 1) * 255 * kRows, factor * relative * 255 * root_rows});
  drift.push_back({"device.drift_compensation", "true"});
  check_error(noisy_bench(drift), {0, relative * 255 * root_rows});
}

TEST_CASE(
    "programming differs between replicas and seeds, read noise between samples, and nothing between thread counts") {
  const Floats input(kRows, 1);
  Bench programmed = noisy_bench({{"device.programming_noise", "0.05"}}, 2);
  const Calibration calibration = programmed.calibrated(input);
  const std::vector<Tensor> outputs = programmed.run(input, calibration);
  CHECK(outputs[0] != outputs[1]);
  CHECK(programmed.run(input, calibration, 1) == outputs);
  ++programmed.chip.device.seed;
  CHECK(programmed.run(input, calibration) != outputs);

  const Bench read = noisy_bench({{"device.read_noise", "0.05"}, {"device.stuck_on", "0.01"}}, 2);
  const std::vector<Tensor> first = read.run(input, calibration);
  CHECK(read.run(input, calibration, 1) != first);
  const ThreadLimit one(1);
  CHECK(read.run(input, calibration) == first);
}

TEST_CASE("a calibration survives JSON, and holds only for its own slicing") {
  Bench bench({}, 2, {1, -2, 3, 0.5});
  const Calibration calibration = bench.calibrated({-1, 2});
  CHECK(calibration.tiles[0].input_min == -1);
  CHECK(calibration.tiles[0].output_max == 5);
  CHECK(calibration_from_json(Json::parse(calibration_to_json(calibration).pretty(), "text")) == calibration);
  CHECK_REFUSAL("use a newer pimcc", calibration_from_json(calibration_to_json(calibration).set("format_version", 3)));
  bench.chip.dac.bits = 2;
  CHECK_REFUSAL("for another program or chip", bench.run({0, 0}, calibration));
  bench.chip.device.differential = true;
  CHECK_REFUSAL("changes the mapping", bench.run({0, 0}, calibration));
}

TEST_CASE("one bit holds a weight's sign, in every kind of cell") {
  for (const char* kind : {"device.differential", "crossbar.signed_cells", "device.lossless_adc"}) {
    const Bench bench(
        {{"precision.weight", "1"}, {"crossbar.cell_bits", "1"}, {"precision.partial_sum", "32"}, {kind, "true"}}, 2,
        {2, -3, -2, -3, 2, 3});
    CHECK(bench.run({255, 2, 4}) == Floats{514, -759});
  }
}

TEST_CASE("an ADC clips a sum rather than round all the others, but only a rare one") {
  // Of 4,096 columns, a few sum to 16, and the others to 3.
  const auto convert = [](int large_columns) {
    Floats matrix(size_t{kRows} * kColumns, 0);
    std::fill_n(matrix.begin(), 3 * kColumns, 1);
    for (int64_t row = 0; row < kRows; ++row) std::fill_n(matrix.begin() + row * kColumns, large_columns, 1);
    return Bench({{"device.differential", "true"},
                  {"precision.weight", "2"},
                  {"precision.activation", "1"},
                  {"precision.partial_sum", "32"},
                  {"adc.bits", "3"}},
                 kColumns, matrix)
        .run(Floats(kRows, 1));
  };
  const Floats rare = convert(1);
  CHECK(rare.front() < 12);
  CHECK(rare.back() == 3);
  CHECK(convert(32).front() == doctest::Approx(16).epsilon(0.04));
}

TEST_CASE("a finite ratio of on to off is taken off exactly, but widens the noise") {
  std::mt19937 random(3);
  for (const char* differential : {"false", "true"}) {
    check_integer_product({{"device.on_off_ratio", "2"},
                           {"device.lossless_adc", "true"},
                           {"crossbar.cell_bits", "2"},
                           {"device.differential", differential}},
                          8, 8, true, random);
  }
  check_error(noisy_bench({{"device.programming_noise", "0.05"}, {"device.on_off_ratio", "2"}}),
              {0, 0.05 * 510 * std::sqrt(kRows)});
}

TEST_CASE("accuracy counts top-1 and top-5") {
  Floats identity(36);
  for (int i = 0; i < 6; ++i) identity[i * 7] = 1;
  const Bench bench({{"device.lossless_adc", "true"}}, 6, identity);
  DataSet data{{DType::F32, {4, 6}, {}, {}}, {0, 0, 4, 5}};  // ranked first, first, fifth and sixth
  for (int image = 0; image < 4; ++image) data.images.floats.insert(data.images.floats.end(), {6, 5, 4, 3, 2, 1});
  const AccuracyResult result = measure_accuracy(bench.program(), bench.chip, data, {});
  CHECK(result.ideal.top1 == 0.5);
  CHECK(result.ideal.top5 == 0.75);
  CHECK(result.device.top5 == 0.75);
  CHECK(result.device.agreement == 1);
  CHECK(result.layers[0].signal_to_error_db > 40);
  CHECK(confidence_interval(0.5, 100)[0] == Approx(0.4038).epsilon(1e-4));
  data.labels[1] = 6;
  CHECK_REFUSAL("label 1 is 6", measure_accuracy(bench.program(), bench.chip, data, {}));
}

}  // namespace
}  // namespace pimcc::testing
