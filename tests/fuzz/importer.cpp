#include "frontend/onnx/import.h"
#include "ir/graph/verify.h"
#include "tests/fuzz/target.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    std::vector<std::string> notes;
    const ModelSurvey survey = survey_onnx(bytes, "no_folder/model.onnx", {}, notes);
    if (survey.refusal.empty()) verify_graph(survey.graph);
  });
}
