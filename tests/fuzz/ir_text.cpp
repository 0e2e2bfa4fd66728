#include "ir/formats/module.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    const std::string text = print_module(parse_module(bytes, "input"));
    try {
      if (print_module(parse_module(text, "printed")) != text) bug("the text changes when it is read back");
    } catch (const UserError& error) {
      bug("printed text is refused: {}", error.what());
    }
  });
}
