#include <set>

#include "ir/formats/chip_file.h"
#include "ir/formats/code_file.h"
#include "ir/formats/program_file.h"
#include "ir/target/fields.h"
#include "tests/support/refusals.h"

namespace pimcc {
namespace {

namespace fs = std::filesystem;

/// Every instruction, with a different value in each of its fields.
std::vector<Instruction> every_instruction() {
  std::vector<Instruction> code;
  for (size_t number = 0; number < kOpcodes.size(); ++number) {
    if (kOpcodes[number].form == Form::Invalid) continue;
    const auto opcode = static_cast<Opcode>(number);
    Instruction instruction{opcode};
    for (const Field& field : fields_of(kOpcodes[number].form)) {
      write_word(instruction, field.word, field.name == "imm" ? INT32_MIN : 2 + static_cast<int32_t>(field.word));
    }
    if (has_offset(opcode)) instruction.c = -8;
    if (has_offset(opcode) && opcode != Opcode::Sld) instruction.b = kOffsetRd;
    code.push_back(instruction);
  }
  return code;
}

Program small_program(size_t cores) {
  Program program;
  program.cores.resize(cores);
  program.cores[0].groups = {{1, 2, 2, 0, 0, 3, 4}};
  program.weights = FloatBuffer({1, 2, 3, 4});
  program.constants = FloatBuffer({5});
  program.inputs = {{"x/é \"1\"", DType::U8, {1, 2}, 1, {2, 1}}};
  program.outputs = {{"y", DType::F32, {}, 3, {}}};
  program.layers = {{"conv", "Conv"}};
  program.global_bytes = 4;
  program.chip = load_chip("isaac168");
  return program;
}

std::set<std::string> names_in(const fs::path& folder) {
  std::set<std::string> names;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder))
    names.insert(entry.path().filename().string());
  return names;
}

TEST_CASE("a program survives each of its forms") {
  Program program = small_program(2);
  program.cores[0].begin_layer(0);
  const std::vector<Instruction> code = every_instruction();
  for (int copy = 0; copy < 250; ++copy)
    program.cores[0].code.insert(program.cores[0].code.end(), code.begin(), code.end());
  const testing::TemporaryFolder folder;
  for (const ProgramFormat format : {ProgramFormat::Json, ProgramFormat::Binary}) {
    write_program(program, folder / "program", format);
    const Program read = read_program(folder / "program");
    CHECK(read.cores == program.cores);
    CHECK(read.inputs == program.inputs);
    CHECK(read.outputs == program.outputs);
    CHECK(read.layers == program.layers);
    CHECK(read.global_bytes == program.global_bytes);
    CHECK(read.weights.values()[3] == 4);
    CHECK(read.constants.size() == 1);
    CHECK(read.chip.value_or(Chip{}).cores == 168);
  }
  write_pimsim_program(program, folder / "single.gz");
  const Program single = read_program(folder / "single.gz");
  CHECK(single.timing_only);
  CHECK(single.cores.size() == 2);
  CHECK(single.cores[0].code == program.cores[0].code);
  CHECK(single.cores[0].groups.size() == 1);
}

TEST_CASE("writing again removes the earlier program's files, and no others") {
  const testing::TemporaryFolder folder;
  write_file(folder / "notes.txt", "mine");
  write_program(small_program(3), folder.path(), ProgramFormat::Both, {{"report.json", "{}"}});
  write_file(folder / kCalibrationFile, R"({"conditions": ""})");
  write_program(small_program(1), folder.path(), ProgramFormat::Json);
  CHECK(names_in(folder.path()) ==
        std::set<std::string>{"config.json", "core_0.json", "layers.json", "memory.bin", "notes.txt", "weights.bin"});
}

TEST_CASE("someone else's file is never replaced") {
  for (const char* name : {"config.json", "core_7.json", "report.json"}) {
    const testing::TemporaryFolder folder;
    write_file(folder / name, "{}");
    CHECK_REFUSAL("was not written by pimcc",
                  write_program(small_program(1), folder.path(), ProgramFormat::Json, {{"report.json", ""}}));
    CHECK(names_in(folder.path()) == std::set<std::string>{name});
    CHECK_REFUSAL("cannot write a program into", check_program_folder(folder / name));
  }
  CHECK_REFUSAL("empty name", check_program_folder(""));
}

TEST_CASE("a core's file that the earlier program did not have is someone else's") {
  const testing::TemporaryFolder folder;
  write_program(small_program(3), folder.path(), ProgramFormat::Json);
  write_file(folder / "core_3.json", "mine");
  CHECK_REFUSAL("core_3.json' was not written", write_program(small_program(1), folder.path(), ProgramFormat::Json));
  CHECK(read_file(folder / "core_3.json") == "mine");
  CHECK(read_program(folder.path()).cores.size() == 3);
}

TEST_CASE("damaged code is refused with its place") {
  CHECK_REFUSAL("instruction 1: unknown op 'jump'", parse_code_json(R"([{"op": "nop"}, {"op": "jump"}])"));
  CHECK_REFUSAL("instruction 0: 'imm' is missing", parse_code_json(R"([{"op": "sldi", "rd": 0}])"));
  CHECK_REFUSAL("'op' is missing", parse_code_json("[{}]"));
  CHECK_REFUSAL("'rd' is 256", parse_code_json(R"([{"op": "sldi", "rd": 256, "imm": 0}])"));
  CHECK_REFUSAL("fits 32 bits", parse_code_json(R"([{"op": "sldi", "rd": 0, "imm": "1"}])"));
  CHECK_REFUSAL("an array of instruction objects", parse_code_json("{}"));
  CHECK_REFUSAL("not valid JSON", parse_code_json("[{"));
  CHECK_REFUSAL("core_cnt", parse_single_file("{}"));
  CHECK_REFUSAL("PIMB", parse_code_binary("[]"));
  CHECK_REFUSAL("announces 2 instructions", parse_code_binary(binary_code_header(2) + std::string(20, '\0')));
  CHECK_REFUSAL("version 2 of the binary code", parse_code_binary(binary_code_header(0).replace(4, 1, "\2")));
}

TEST_CASE("a damaged manifest is refused by key") {
  const testing::TemporaryFolder folder;
  const auto read = [&](const char* manifest) {
    write_file(folder / "config.json", manifest);
    read_program(folder.path());
  };
  CHECK_REFUSAL("it has no config.json", read_program(folder.path()));
  CHECK_REFUSAL("use a newer pimcc", read(R"({"format_version": 99})"));
  CHECK_REFUSAL("'core_cnt' is 1000000000", read(R"({"core_cnt": 1000000000})"));
  CHECK_REFUSAL("'array_group_map' is missing", read(R"({"core_cnt": 1})"));
  CHECK_REFUSAL("core_0.json", read(R"({"core_cnt": 1, "array_group_map": {}})"));
  CHECK_REFUSAL("0 entries in 'array_groups'",
                read(R"({"core_cnt": 1, "array_group_map": {"core0": [1]}, "array_groups": {"core0": []}})"));
}

TEST_CASE("validation names the core and the instruction") {
  const Chip chip = load_chip("mesh64");
  const auto with = [&](Instruction instruction) {
    Program program = small_program(2);
    program.cores[0].code = {{}, instruction};
    validate(program, chip);
  };
  CHECK_REFUSAL("core 0, instruction 1 (mvmul): there is no group 1", with({.code = Opcode::Mvmul, .a = 8, .c = 1}));
  CHECK_REFUSAL("mbiw is 0", with({.code = Opcode::Mvmul}));
  CHECK_REFUSAL("there is no core 2", with({.code = Opcode::Send, .a = 2, .d = 1}));
  CHECK_REFUSAL("with itself", with({.code = Opcode::Recv, .d = 1}));
  CHECK_REFUSAL("the length is 0", with({.code = Opcode::Vrelu}));
  CHECK_REFUSAL("registers are numbered", with({.code = Opcode::Vvadd, .a = 32, .d = 1}));
  CHECK_REFUSAL("registers are numbered", with({.code = Opcode::Sldi, .rd = 32}));
  CHECK_REFUSAL("event registers", with({.code = Opcode::Sync, .b = 32}));
  CHECK_REFUSAL("cannot be negative", with({.code = Opcode::Wait, .c = -1}));
  CHECK_REFUSAL("even register", with({.code = Opcode::Ld, .rs1 = 3, .d = 1}));
  CHECK_REFUSAL("the widths are 0 and 8", with({.code = Opcode::Setbw, .c = 8}));
  CHECK_REFUSAL("the code 50", with({.code = static_cast<Opcode>(50)}));
}

TEST_CASE("a program must fit its chip") {
  Program program = small_program(2);
  program.cores[0].code = {{.code = Opcode::Mvmul, .a = 8}};
  const auto on = [&](const char* key, const char* value) {
    Chip chip = load_chip("mesh64");
    set_chip_key(chip, key, value);
    validate(program, chip);
  };
  CHECK_NOTHROW(on("crossbar.size", "2"));
  CHECK_REFUSAL("the program has 2 cores", on("core.count", "1"));
  CHECK_REFUSAL("does not fit its 1 crossbars", on("crossbar.rows", "1"));
  CHECK_REFUSAL("does not fit its 1 crossbars", on("crossbar.columns", "1"));
  CHECK_REFUSAL("'y' lies at addresses 3 to 3", on("global_memory.bytes", "3"));
  program.cores[0].groups[0].crossbars = 3;
  CHECK_REFUSAL("take 3 crossbars, but a core has 2", on("crossbar.count", "2"));
  program.cores[0].groups[0].offset = 4;
  CHECK_REFUSAL("weights.bin", on("crossbar.count", "3"));
}

}  // namespace
}  // namespace pimcc
