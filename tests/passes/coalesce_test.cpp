#include <doctest/doctest.h>

#include "backend/memory/coalesce_memory.h"
#include "ir/base/error.h"
#include "ir/formats/chip_file.h"

using namespace pimcc;

namespace {

Op fill(BufferId buffer) { return fill_op({buffer, 0}, 0, 16); }
Op keep(BufferId buffer) { return store_op(0, {buffer, 0}, 16); }

/// Buffers of 16 bytes, on a core that does not overlap instructions.
CoreModule coalesced(int64_t memory_bytes, const std::vector<Op>& ops) {
  Chip chip = load_chip("mesh64");
  apply_settings(chip, {{"core.count", "1"}, {"local_memory.bytes", std::to_string(memory_bytes)}});
  CoreModule module{{.cores = {{}}, .global_bytes = 16, .chip = chip}, {{std::vector<Buffer>(3, {16}), ops}}};
  coalesce_memory(module, {});
  verify_core(module);
  return module;
}

}  // namespace

TEST_CASE("buffers whose lives do not overlap share an address") {
  const CoreCode code = coalesced(1024, {fill(0), fill(1), keep(0), fill(2), keep(1), keep(2)}).cores[0];
  CHECK(code.buffers[0].address == 0);
  CHECK(code.buffers[1].address == 16);
  CHECK(code.buffers[2].address == 0);
}

TEST_CASE("the buffer that is needed last is spilled, once") {
  const CoreModule module = coalesced(32, {fill(0), fill(1), fill(2), keep(0), keep(2), keep(1)});
  const std::vector<Op>& ops = module.cores[0].ops;
  REQUIRE(ops.size() == 8);
  CHECK(ops[2] == store_op(16, {1, 0}, 16));
  CHECK(ops[6] == load_op({3, 0}, 16, 16));
  CHECK(module.image.global_bytes == 32);
}

TEST_CASE("an op whose own buffers do not fit is refused with a size that would do") {
  CHECK_THROWS_WITH_AS(coalesced(24, {fill(0), copy_op({1, 0}, {0, 0}, 16)}),
                       doctest::Contains("local_memory.bytes=128"), UserError);
}
