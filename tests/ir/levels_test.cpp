// Each rule of the spatial and core verifiers, fired by one edit to valid text.
#include <string>

#include "ir/formats/chip_file.h"
#include "ir/formats/module.h"
#include "ir/formats/syntax.h"
#include "tests/support/refusals.h"

using namespace pimcc;

namespace {

std::string with_image(const std::string& level, const std::string& rest) {
  Chip chip = load_chip("mesh64");
  apply_settings(
      chip, {{"core.count", "2"}, {"crossbar.rows", "4"}, {"crossbar.columns", "4"}, {"local_memory.bytes", "64"}});
  return fmt::format("pimcc {} 3\nchip {}\nglobal_bytes 8\n{}{}", level, quote(chip_to_line(chip)),
                     R"(layer "a" "dense"
group core 1 crossbars 1 rows 2 cols 1 offset 0 layer 0 tile 0 replica 0
constants []
weights [1, 2]
)",
                     rest);
}

std::string spatial_text() {
  return with_image("spatial", R"(part 0 core 1 groups 0:1
body 0 operands 0 {
  %0 bytes 6
  ld dst=%0[0] len=6
}
body 1 operands 1 {
  %0 bytes 2
  %1 bytes 4
  mvmul dst=%1[0] a=%0[0] len=2 wide=4 bits=8:8
}
task 0 body 0 layer 0
task 1 body 1 layer 0 part 0 reads 0[0:1][3:4]
task 2 body 1 layer 0 part 0 reads 0[4:6] after [1]
schedule 0 [0]
schedule 1 [1, 2]
)");
}

std::string core_text() {
  return with_image("core", R"(coalesced
core 0 {
  %0 bytes 3 at 0
  ld dst=%0[0] len=2 layer=0
  send a=%0[0] len=2 imm=1 wide=1 layer=0
  recv dst=%0[2] len=1 imm=1 wide=2 layer=0
}
core 1 {
  %0 bytes 2 at 8
  %1 bytes 4 at 10
  recv dst=%0[0] len=2 wide=1 layer=0
  mvmul dst=%1[0] a=%0[0] len=2 wide=4 bits=8:8 layer=0
  send a=%1[0] len=1 wide=2 layer=0
}
)");
}

void refused(std::string text, const std::string& from, const std::string& to, const char* words) {
  CAPTURE(to);
  REQUIRE(text.find(from) != std::string::npos);
  text.replace(text.find(from), from.size(), to);
  CHECK_THROWS_WITH_AS(parse_module(text, "edited.ir"), doctest::Contains(words), UserError);
}

}  // namespace

TEST_CASE("spatial and core text prints as it was read") {
  for (const std::string& text : {spatial_text(), core_text()})
    CHECK(print_module(parse_module(text, "valid.ir")) == text);
}

TEST_CASE("each rule on ops fires") {
  const std::string text = spatial_text();
  refused(text, "ld dst=%0[0]", "sldi dst=%0[0]", "the back end alone");
  refused(text, "ld dst=%0[0]", "lmv dst=%0[0]", "wrong operands");
  refused(text, "len=6", "len=0", "not positive");
  refused(text, "len=6", "len=6 layer=1", "layer does not exist");
  refused(text, " bits=8:8", "", "widths");
  refused(text, "bits=8:8", "bits=8:16", "writes outside");
  refused(text, "a=%0[0]", "a=%0[1]", "reads outside");
  refused(text, "len=6", "len=6 wide=3", "outside the global memory");
  refused(text, "len=6", "len=6 imm=3", "'ld' cannot take imm=3");
  refused(text, "ld dst=%0[0] len=6", "vmv dst=%0[0] a=%0[0] len=2000000 imm=2000000 bits=8:8", "stride");
}

TEST_CASE("each rule of the spatial verifier fires") {
  const std::string text = spatial_text();
  refused(text, "part 0 core 1", "part 0 core 2", "no core 2");
  refused(text, "groups 0:1", "groups 1:2", "do not follow");
  refused(text, "groups 0:1", "groups 0:0", "do not add up");
  refused(text, "body 0 operands 0", "body 0 operands 1", "no result buffer");
  refused(text, "ld dst=%0[0]", "recv dst=%0[0]", "belong to the core level");
  refused(text, "mvmul dst=%1[0] a=%0[0] len=2 wide=4", "vrelu dst=%0[0] a=%0[0] len=2", "writes to an operand");
  refused(text, "dst=%1[0] a=%0[0]", "dst=%1[0] a=%1[0]", "nothing wrote");
  refused(text, "  ld dst=%0[0] len=6\n", "", "does not write its result");
  refused(text, "0[0:1][3:4]", "0[3:4][0:1]", "do not ascend");
  refused(text, "0[0:1][3:4]", "0", "is empty");
  refused(text, "task 0 body 0", "task 0 body 2", "body does not exist");
  refused(text, "task 0 body 0 layer 0", "task 0 body 0 layer 1", "layer does not exist");
  refused(text, "part 0 reads", "part 1 reads", "part does not exist");
  refused(text, " reads 0[0:1][3:4]", "", "takes 1 operands");
  refused(text, "reads 0[4:6]", "reads 2[0:2]", "not an earlier task");
  refused(text, "0[4:6]", "0[5:7]", "does not fit");
  refused(text, "schedule 1 [1, 2]", "schedule 1 [1, 3]", "task 3, which does not exist");
  refused(text, "after [1]", "after [0]", "same part");
  refused(text, "part 0 reads 0[0:1]", "reads 0[0:1]", "does not hold the array groups");
}

TEST_CASE("each rule of the core verifier fires") {
  const std::string text = core_text();
  refused(text, "len=2 wide=4", "len=1 wide=4", "does not match its array group");
  refused(text, "  ld dst=%0[0] len=2 layer=0\n", "", "nothing wrote");
  refused(text, "len=1 imm=1 wide=2", "len=1 imm=1 wide=0", "can deadlock");
  refused(text, "recv dst=%0[0] len=2", "recv dst=%0[0] len=1", "disagree");
  refused(text, "  send a=%1[0] len=1 wide=2 layer=0\n", "", "only one end");
  refused(text, "at 10", "at 61", "outside the local memory");
  refused(text, "at 10", "at 9", "overlap");
}

TEST_CASE("the rules that no text can break fire too") {
  const auto spatial = std::get<SpatialModule>(parse_module(spatial_text(), "valid.ir"));
  const auto verify_after = [&](void (*edit)(SpatialModule&)) {
    SpatialModule edited = spatial;
    edit(edited);
    verify_spatial(edited);
  };
  CHECK_REFUSAL("outside the global memory", verify_after([](auto& ir) { ir.bodies[0].ops[0].args = GlobalArgs(-1); }));
  CHECK_REFUSAL("of another instruction", verify_after([](auto& ir) { ir.bodies[0].ops[0].args = MatrixArgs{}; }));
  CHECK_REFUSAL("operand 0 does not exist", verify_after([](auto& ir) { ir.tasks[1].operands[0].selection = 9; }));
  CHECK_REFUSAL("names no chip", verify_after([](auto& ir) { ir.image.chip.reset(); }));
  CHECK_REFUSAL("has 3 cores, but its chip has 2", verify_after([](auto& ir) { ir.image.cores.resize(3); }));
  CHECK_REFUSAL("code for each of its cores", verify_core(CoreModule{spatial.image}));
}
