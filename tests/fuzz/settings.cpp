// Settings: a chip's file with its table of cells, those by layer, a calibration, measurements, and a search's limits.
#include "ir/formats/chip_file.h"
#include "ir/formats/layer_file.h"
#include "ir/formats/program_file.h"
#include "sim/device/cell_models.h"
#include "sim/device/device.h"
#include "tests/fuzz/target.h"
#include "tools/driver/measurements.h"
#include "tools/studies/sweep/sweep_goal.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace pimcc;
  return testing::fuzz(data, size, [](std::string_view bytes) {
    if (bytes.find("<=") != std::string_view::npos) {
      parse_requirement(std::string(bytes)).text();
    } else if (!bytes.starts_with('{')) {
      parse_layer_rule(std::string(bytes)).matches("conv");
    } else if (const Json json = Json::parse(bytes, "input"); json.find("layers") != nullptr) {
      settings_for(layer_rules_from_json(layer_rules_to_json(layer_rules_from_json(json))), "conv");
    } else if (json.find("conditions") != nullptr) {
      calibration_to_json(calibration_from_json(json));
    } else if (const Json* measurements = json.find(kMeasurementsKey)) {
      api::measured_on(Chip(), *measurements);
    } else if (json.find("chip_config") == nullptr) {  // that format names other files
      const Chip chip = chip_from_json(json);
      device::NoiseSource noise{1};
      device::CellSampler(chip.device).draw(0.5, noise);
    }
  });
}
