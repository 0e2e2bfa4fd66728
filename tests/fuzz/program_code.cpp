#include "ir/formats/code_file.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    if (bytes.starts_with('[')) {
      parse_code_json(bytes);
    } else if (bytes.starts_with('{')) {
      parse_single_file(bytes);
    } else {
      parse_code_binary(bytes);
    }
  });
}
