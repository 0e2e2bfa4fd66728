#include "tools/driver/calibration_store.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/formats/program_file.h"

namespace pimcc::api {

std::optional<Calibration> stored_calibration(const std::filesystem::path& folder, const Program& program,
                                              const Chip& chip, Reporter& reporter) {
  const std::filesystem::path file = folder / kCalibrationFile;
  const bool has_file = !folder.empty() && std::filesystem::exists(file);
  if (!has_file && program.calibration.empty()) return std::nullopt;
  const Json json = has_file ? Json::read(file) : Json::parse(program.calibration, file.string());
  try {
    Calibration calibration = calibration_from_json(json);
    if (calibration_applies(calibration, program, chip)) return calibration;
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
  reporter.note(fmt::format("{} is for other DACs or cells, and is not used", file.string()));
  return std::nullopt;
}

void store_calibration(const std::filesystem::path& folder, const Calibration& calibration, Reporter& reporter) {
  try {
    write_file(folder / kCalibrationFile, calibration_to_json(calibration).pretty());
    reporter.note(fmt::format("the calibration is stored in {}", (folder / kCalibrationFile).string()));
  } catch (const UserError& error) {
    reporter.warn(fmt::format("the calibration was not stored: {}", error.what()));
  }
}

}  // namespace pimcc::api
