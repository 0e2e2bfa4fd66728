// All of a chip's array groups, each programmed when it is first used.
#include <deque>
#include <mutex>
#include <optional>

#include "ir/support/error.h"
#include "sim/device/analog_array.h"
#include "sim/device/tiles.h"

namespace pimcc {
namespace {

class DeviceArrays : public ArrayModel {
 public:
  DeviceArrays(const Program& program, Chip chip, Calibration calibration)
      : chip_(std::move(chip)), calibration_(std::move(calibration)), tiles_(program) {
    // Replicas can share their cells only if nothing random happens to them.
    if (!chip_.device.cells_vary()) arrays_.resize(tiles_.list.size());
    for (const std::vector<size_t>& tiles : tiles_.of_group) {
      std::vector<Lazy*>& groups = by_group_.emplace_back();
      for (const size_t tile : tiles)
        groups.push_back(chip_.device.cells_vary() ? &arrays_.emplace_back() : &arrays_[tile]);
    }
  }

  void multiply(const MvmulBatch& batch) override {
    const size_t index = tiles_.of_group[batch.core][batch.group];
    const device::AnalogArray& array =
        batch.written != nullptr ? written_array(batch, index) : kept_array(batch, index);
    array.multiply(batch);
  }

 private:
  std::shared_ptr<device::AnalogArray> program(size_t index, const float* weights, device::NoiseSource noise) const {
    device::Tile tile = tiles_.list[index];
    tile.weights = weights;
    auto array = std::make_shared<device::AnalogArray>(tile, chip_, &noise);
    if (std::ssize(calibration_.tiles[index].column_max) != array->weight_slices())
      fail("the calibration of tile {} is damaged; calibrate again", index);
    array->set_ranges(calibration_.tiles[index]);
    return array;
  }

  const device::AnalogArray& kept_array(const MvmulBatch& batch, size_t index) {
    Lazy& lazy = *by_group_[batch.core][batch.group];
    std::call_once(lazy.programmed, [&] {
      lazy.array =
          program(index, tiles_.list[index].weights, device::NoiseSource{chip_.device.seed, batch.core, batch.group});
    });
    return *lazy.array;
  }

  /// Each write draws its cells' errors anew.
  const device::AnalogArray& written_array(const MvmulBatch& batch, size_t index) const {
    const WrittenMatrix& matrix = *batch.written;
    if (!matrix.programmed) {
      const auto [sample, instruction] = matrix.last_write;
      matrix.programmed =
          program(index, matrix.values.data(),
                  device::NoiseSource{chip_.device.seed, batch.core, batch.group, sample, instruction, 2});
    }
    return *static_cast<const device::AnalogArray*>(matrix.programmed.get());
  }

  struct Lazy {
    std::once_flag programmed;
    std::shared_ptr<device::AnalogArray> array;
  };

  const Chip chip_;
  const Calibration calibration_;
  const device::Tiles tiles_;
  std::deque<Lazy> arrays_;
  std::vector<std::vector<Lazy*>> by_group_;
};

}  // namespace

std::unique_ptr<ArrayModel> make_device_arrays(const Program& program, const Chip& chip,
                                               const Calibration& calibration) {
  if (chip.device.differential != program.differential) {
    fail("'device.differential' changes the mapping, and the program was compiled with it {}; compile again",
         program.differential ? "on" : "off");
  }
  if (!calibration_applies(calibration, program, chip))
    fail("the calibration is for another program or chip; calibrate again");
  return std::make_unique<DeviceArrays>(program, chip, calibration);
}

}  // namespace pimcc
