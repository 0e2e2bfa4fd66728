#include "tools/driver/measurements.h"

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/program_file.h"

namespace pimcc::api {

Json measurement(const char* command, const Chip& chip, Json figures) {
  return Json::object().set(command, Json::object().set("figures", std::move(figures)).set("chip", chip_to_line(chip)));
}

Json measured_on(const Chip& chip, const Json& measurements) {
  Json figures = Json::object();
  for (const Json& entry : measurements.members()) {
    if (entry.at("chip").as_string() == chip_to_line(chip)) figures.merge(entry.at("figures"));
  }
  return figures;
}

Json read_measurements(const std::filesystem::path& folder) {
  return holds_measurements(folder) ? Json::read(folder / kMeasurementsFile).at(kMeasurementsKey) : Json::object();
}

void store_measurements(const std::filesystem::path& folder, const Json& measurements, Reporter& reporter) try {
  const std::filesystem::path file = folder / kMeasurementsFile;
  std::error_code ignored;
  if (std::filesystem::exists(file, ignored) && !holds_measurements(folder))
    fail("'{}' is not a file that pimcc wrote; move it", file.string());
  write_file(file, Json::object().set(kMeasurementsKey, read_measurements(folder).merge(measurements)).pretty());
} catch (const UserError& error) {
  reporter.note(fmt::format("the accuracy was not stored for the report: {}", error.what()));
}

}  // namespace pimcc::api
