#include "ir/base/files.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/program_file.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    // The manifest stands in a copy of the program that make_seeds.py compiled.
    static const std::filesystem::path folder =
        std::filesystem::canonical("/proc/self/exe").parent_path() / "corpus/program";
    static const Chip fallback = load_chip("mesh64");
    write_file(folder / "config.json", bytes);
    const Program program = read_program(folder);
    validate(program, program.chip.value_or(fallback));
  });
}
