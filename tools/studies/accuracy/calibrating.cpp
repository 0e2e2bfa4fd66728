#include "tools/studies/accuracy/calibrating.h"

#include "ir/base/wording.h"
#include "ir/graph/missing.h"
#include "tools/driver/generation.h"
#include "tools/driver/language_model.h"
#include "tools/studies/accuracy/scoring.h"

namespace pimcc::api {

Calibration calibrate_on_file(const Program& program, const Chip& chip, const std::string& file, Reporter& reporter) {
  if (program.weights_missing || program.timing_only) refuse_values_without_weights();
  reporter.begin("calibrating");
  Calibration calibration;
  if (program.context > 0) {
    const std::vector<int64_t> text = read_tokens(file);
    check_tokens(text, vocabulary_of(program), file);
    calibration = Conversation(program, chip).calibrate(std::array{text});
  } else {
    std::vector<std::string> names;
    for (const TensorPlace& input : program.inputs) names.push_back(input.name);
    const DataSet samples = read_calibration_samples(file, names);
    check_images(program, samples, reporter);
    calibration = calibrate(program, chip, ValueEngine(program, chip), samples, INT64_MAX);
  }
  calibration.is_fixed = true;
  return calibration;
}

void fix_scales(Program& program, const std::string& file, Reporter& reporter) {
  if (file.empty()) return;
  program.calibration = calibration_to_json(calibrate_on_file(program, *program.chip, file, reporter)).pretty();
}

Calibration stored_or_own(const std::filesystem::path& folder, const Program& program, const Chip& chip,
                          std::string_view own_input, const std::function<Calibration()>& on_own_input,
                          Reporter& reporter) {
  if (std::optional<Calibration> stored = stored_calibration(folder, program, chip, reporter)) return *stored;
  const bool has_ranges = !program.formats.empty() || program.crossbars_used() > 0 || !program.vector_weights.empty();
  if (has_ranges) {
    reporter.note(fmt::format("the ranges are calibrated on {}, which flatters it; {} takes them from other samples",
                              own_input, option_ref("calibrate", "FILE")));
  }
  return on_own_input();
}

}  // namespace pimcc::api
