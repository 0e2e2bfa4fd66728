// Products by rows, and windows.
#include "sim/timing/timing.h"
#include "tests/sim/assembler.h"

namespace pimcc::testing {
namespace {

constexpr int32_t kMatrixRows = 5;
constexpr int32_t kLength = 40;

TimingResult time_rows(Opcode code, int64_t position) {
  Assembler rows;
  rows.raw(0, {.code = Opcode::Swin, .a = 1 - kMatrixRows, .c = kMatrixRows, .d = kMatrixRows});
  rows.emit(0, code, {1000, 0, 100}, kLength).b = 1;
  return run_timing(rows.program, mesh64(), {.position = position});
}

TEST_CASE("a row costs what its dot product and both its reads cost, and only rows in the window count") {
  Assembler one;
  one.emit(0, Opcode::Vvdmul, {1000, 0, 100}, kLength);
  const TimingResult dot = run_timing(one.program, mesh64());
  const auto vector_pj = [](const TimingResult& timing) {
    return timing.component_pj[static_cast<size_t>(Component::Vector)];
  };
  for (const Opcode code : {Opcode::Vdots, Opcode::Vmix}) {
    // Two reads of one access each, and three steps of four cycles.
    CHECK(time_rows(code, 4).latency_ns - time_rows(code, 0).latency_ns == 4 * (2 + 3 * 4));
    CHECK(vector_pj(time_rows(code, 4)) == doctest::Approx(kMatrixRows * vector_pj(dot)));
    CHECK(vector_pj(time_rows(code, 6)) == doctest::Approx(3 * vector_pj(dot)));
    CHECK(vector_pj(time_rows(code, 9)) == 0);
  }
}

}  // namespace
}  // namespace pimcc::testing
