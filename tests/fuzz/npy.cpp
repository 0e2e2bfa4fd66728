#include "ir/base/npy.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    const Tensor tensor = parse_npy(bytes, "input");
    if (tensor.size() != element_count(tensor.shape)) bug("the elements do not fill the shape");
  });
}
