#include "sim/values/engine.h"

#include <cmath>
#include <random>

#include "ir/base/compare.h"
#include "ir/base/parallel.h"
#include "sim/values/survey.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

using enum Opcode;
using Floats = std::vector<float>;

Floats output_of(const Assembler& code, const Floats& input) {
  return run_values(code.program, mesh64(), {floats(input)}).outputs.front().floats;
}

/// `body` finds the input at local address 0, and leaves the result at 100.
template <typename Body>
Floats through_one_core(const Floats& input, int32_t results, Body body, int32_t stride = 1) {
  Assembler code;
  code.add_input(0, std::ssize(input));
  code.add_output(1000, results, stride);
  code.emit(0, Ld, {0, 0}, static_cast<int32_t>(input.size()));
  body(code);
  code.emit(0, St, {1000, 100}, results * stride);
  return output_of(code, input);
}

TEST_CASE("the arithmetic of each vector instruction") {
  const Floats input = {0.5, -1.5, 2.5, /* second operand: */ 2, 0, -1};
  const std::vector<std::tuple<Opcode, int32_t, Floats>> rows = {{Vvadd, 3, {2.5, -1.5, 1.5}},
                                                                 {Vvsub, 3, {-1.5, -1.5, 3.5}},
                                                                 {Vvmul, 3, {1, 0, -2.5}},
                                                                 {Vvdiv, 3, {0.25, -INFINITY, -2.5}},
                                                                 {Vvmax, 3, {2, 0, 2.5}},
                                                                 {Vvlt, 3, {1, 1, 0}},
                                                                 {Vvsll, 3, {2, -1.5, 1.25}},
                                                                 {Vvsra, 3, {0.125, -1.5, 5}},
                                                                 {Vvdmul, 3, {-1.5}},
                                                                 {Vavg, 2, {1}},
                                                                 {Vmv, 2, {0.5, 2.5, 0}},
                                                                 {Vmv, 0, {0.5, 0.5, 0.5}},
                                                                 {Vrsu, 1, {0.5, -1.5, 1}},
                                                                 {Vrsl, 1, {1, 1, 2.5}},
                                                                 {Vrelu, 0, {0.5, 0, 2.5}},
                                                                 {Vround, 0, {0, -2, 2}},
                                                                 {Vtanh, 0, {0.4621172F, -0.9051483F, 0.9866143F}},
                                                                 {Vsigm, 0, {0.6224593F, 0.1824255F, 0.9241418F}},
                                                                 {Vsoftmax, 0, {0.1173104F, 0.0158762F, 0.8668133F}},
                                                                 {Vexp, 0, {1.6487213F, 0.2231302F, 12.182494F}},
                                                                 {Vlog, 0, {-0.6931472F, NAN, 0.9162907F}},
                                                                 {Vsqrt, 0, {0.7071068F, NAN, 1.5811388F}},
                                                                 {Vrecip, 0, {2, -0.6666667F, 0.4F}},
                                                                 {Verf, 0, {0.5204999F, -0.9661051F, 0.999593F}}};
  for (const auto& row : rows) {
    const Floats& expected = std::get<2>(row);
    const Floats got = through_one_core(input, static_cast<int32_t>(expected.size()), [&](Assembler& code) {
      code.emit(0, std::get<0>(row), {100, 0, std::get<1>(row)}, 3);
    });
    const Comparison comparison =
        compare_tensors(opcode_info(std::get<0>(row)).name, floats(got), floats(expected), {1e-6, 1e-6});
    CHECK_MESSAGE(comparison.match, comparison.message);
  }
}

TEST_CASE("vvsel keeps what the result held") {
  CHECK(through_one_core({1, 0, 7, 8}, 2, [](Assembler& code) {
          code.fill(0, 100, -3, 2);
          code.emit(0, Vvsel, {100, 0, 2}, 2);
        }) == Floats{7, -3});
}

TEST_CASE("an instruction reads all its sources before it writes") {
  for (const Opcode copy : {Vrelu, Lmv}) {
    CHECK(through_one_core({1, 2, 3, 4}, 4, [&](Assembler& code) {
            code.emit(0, Lmv, {100, 0}, 4);
            code.emit(0, copy, {101, 100}, 3);
          }) == Floats{1, 1, 2, 3});
  }
}

TEST_CASE("wide elements lie apart, and offsets count elements") {
  const auto body = [](Assembler& code) {
    code.raw(0, {.code = Setbw, .b = 16, .c = 24});
    Instruction& product = code.emit(0, Vvmul, {97, 0, 0}, 2);
    product.b = kOffsetRd | kOffsetRs2;
    product.c = 1;
  };
  CHECK(through_one_core({2, 0, 3, 0, 5}, 2, body, 3) == Floats{6, 15});
}

TEST_CASE("registers wrap, and a value from sld may index global memory") {
  const auto gather = [](Assembler& code) {
    code.raw(0, {.code = Sld, .rd = 6, .rs1 = 8, .c = 0});
    code.raw(0, {.code = Smuli, .rd = 6, .rs1 = 6, .a = 2});
    code.raw(0, {.code = Sldi, .rd = 10, .a = INT32_MIN});
    code.raw(0, {.code = Sadd, .rd = 10, .rs1 = 10, .a = 10});
    code.raw(0, {.code = Ssub, .rd = 6, .rs1 = 6, .a = 10});
    code.emit(0, Ld, {100}, 2).rs1 = 6;
  };
  CHECK(through_one_core({2.9F, 0, 10, 11, 20, 21}, 2, gather) == Floats{20, 21});
  CHECK_REFUSAL("an index is out of range", through_one_core({-1}, 2, gather));
  CHECK_REFUSAL("which no register holds", through_one_core({NAN}, 2, gather));
}

TEST_CASE("each sample of a batch follows its own indices") {
  Assembler code;
  code.program.constants = FloatBuffer({10, 20});
  code.add_input(2, 1);
  code.add_output(3, 1);
  code.raw(0, {.code = Sld, .rd = 6, .c = 2});
  code.emit(0, Ld, {0}, 1).rs1 = 6;
  code.emit(0, St, {3, 0}, 1);
  const std::vector<std::vector<Tensor>> samples = {{floats({1})}, {floats({0})}};
  const Chip chip = mesh64();
  const std::vector<ValueResult> batch = ValueEngine(code.program, chip).run_batch(samples);
  CHECK(batch[0].outputs[0].floats == Floats{20});
  CHECK(batch[1].outputs[0].floats == Floats{10});
}

TEST_CASE("mvmul pads with zeros and can clamp") {
  const Floats got = through_one_core({1, 2}, 256, [](Assembler& code) {
    code.add_group(0, 2, 2, {1, -1, 3, -2});
    code.mvmul(0, 0, 100, 0);
    code.program.cores[0].code.back().b = 1;
  });
  Floats expected(256);
  expected[0] = 7;
  CHECK(got == expected);
}

TEST_CASE("mvmuls are batched only while their inputs are final") {
  Assembler code;
  code.add_group(0, 1, 1, {2});
  code.fill(0, 0, 1, 2);
  code.mvmul(0, 0, 200, 0);
  code.fill(0, 2, 5, 1);  // beside the next input, but not on it
  code.mvmul(0, 0, 400, 1);
  code.mvmul(0, 0, 600, 400);
  const std::vector<values::BatchedMvmul> mvmuls = values::survey_core(code.program, mesh64(), 0).mvmuls;
  CHECK(mvmuls[0].next == 1);
  CHECK(mvmuls[2].leads);
  CHECK(run_values(code.program, mesh64(), {}, {.dumps = {{0, 600, 1}}}).dumps[0] == Floats{4});
}

TEST_CASE("random programs of mvmuls and copies equal a plain execution, alone or batched, at any thread count") {
  for (int seed = 0; seed < 12; ++seed) {
    constexpr int32_t kSize = 1500;
    constexpr int kCores = 3;
    std::mt19937 random(seed);
    const auto below = [&](int32_t limit) { return static_cast<int32_t>(random() % limit); };
    Assembler code(kCores);
    Floats input(kSize);
    for (float& value : input) value = static_cast<float>(below(200) - 100) / 64;
    code.add_input(0, kSize);
    code.add_output(kSize, kCores * kSize);
    const int32_t rows = 1 + below(40);
    const int32_t cols = 1 + below(128);
    Floats matrix(rows * cols);
    for (int32_t i = 0; i < rows * cols; ++i)
      matrix[i] = (i / cols / 3 + i % cols / 64) % 2 == 0 ? input[below(kSize)] / 8 : 0;
    std::vector<Floats> local(kCores, input);
    for (int core = 0; core < kCores; ++core) {
      code.add_group(core, 1, cols, matrix);
      code.emit(core, Ld, {0, 0}, kSize);
    }
    for (int step = 0; step < 150; ++step) {
      const int core = below(kCores);
      const int32_t source = below(seed % 2 == 0 ? 300 : kSize - 128);
      const int32_t target = 300 + below(kSize - 428);
      if (below(8) == 0) {
        const int peer = (core + 1) % kCores;
        code.send(core, peer, source, 100);
        code.recv(peer, core, target, 100);
        std::copy_n(&local[core][source], 100, &local[peer][target]);
        continue;
      }
      code.mvmul(core, 0, target, source);
      Floats product(128);
      for (int32_t i = 0; i < rows * cols; ++i) product[i % cols] += local[core][source + i / cols] * matrix[i];
      std::copy(product.begin(), product.end(), &local[core][target]);
    }
    Floats expected;
    for (int core = 0; core < kCores; ++core) {
      code.emit(core, St, {kSize * (core + 1), 0}, kSize);
      expected.insert(expected.end(), local[core].begin(), local[core].end());
    }
    const Floats got = output_of(code, input);
    CHECK(compare_tensors("y", floats(got), floats(expected), {1e-5, 1e-5}).match);
    const std::vector<std::vector<Tensor>> samples = {{floats(Floats(input.rbegin(), input.rend()))}, {floats(input)}};
    const Chip chip = mesh64();
    const std::vector<ValueResult> batch = ValueEngine(code.program, chip).run_batch(samples);
    CHECK(batch[0].outputs[0].floats == output_of(code, samples[0][0].floats));
    CHECK(batch[1].outputs[0].floats == got);
    const ThreadLimit one(1);
    CHECK(output_of(code, input) == got);
  }
}

TEST_CASE("inputs and outputs follow their strides and types") {
  Program program;
  program.inputs = {{"x", DType::I64, {2, 3}, 0, {1, 2}}};
  program.outputs = {{"y", DType::I32, {6}, 5, {-1}}};
  const auto run = [&](const Tensor& input) { return run_values(program, mesh64(), {input}).outputs[0]; };
  CHECK(run({DType::U8, {2, 3}, {}, {1, 2, 3, 4, 5, 6}}) == Tensor{DType::I32, {6}, {}, {6, 3, 5, 2, 4, 1}});
  CHECK_REFUSAL("compiled for 2x3", run(floats({1})));
  CHECK_REFUSAL("exact only up to 2^24", run({DType::I64, {2, 3}, {}, {0, 0, 0, 0, 0, (1 << 24) + 1}}));
  CHECK_REFUSAL("its element 1 is 0.5", run({DType::F32, {2, 3}, {0, 0.5, 0, 0, 0, 0}, {}}));
  CHECK_REFUSAL("but 0 were given", run_values(program, mesh64(), {}));
  const std::vector<float> probed =
      run_values(program, mesh64(), {Tensor::zeros(DType::I64, {2, 3})}, {.probes = {{"", DType::F32, {2}, 5, {1}}}})
          .probes[0]
          .floats;
  CHECK(probed[0] == 0);
  CHECK(std::isnan(probed[1]));
}

}  // namespace
}  // namespace pimcc::testing
