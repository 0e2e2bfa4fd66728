// All of a chip's array groups, each programmed when it is first used.
#include <atomic>
#include <cmath>
#include <deque>
#include <mutex>
#include <optional>
#include <set>

#include "ir/base/error.h"
#include "sim/device/analog_array.h"
#include "sim/device/tiles.h"
#include "sim/device/vector_arithmetic.h"
#include "sim/timing/timing.h"

namespace pimcc {
namespace {

/// The longest that each slot is used after a write, in seconds, by core and group.
std::vector<std::vector<double>> ages_of_slots(const Program& program, const Chip& chip) {
  constexpr double kSecondsPerNs = 1e-9;
  std::vector<std::vector<double>> written_ns;
  for (const CoreProgram& core : program.cores) written_ns.emplace_back(core.groups.size());
  std::vector<std::vector<double>> ages = written_ns;
  const auto observe = [&](const TimedInstruction& timed) {
    const Instruction& instruction = program.cores[timed.core].code[timed.index];
    if (instruction.info().unit() != Unit::Matrix) return;
    if (instruction.code == Opcode::Mwrite) written_ns[timed.core][instruction.c] = timed.finish_ns;
    for (int64_t group = instruction.c; group < instruction.c + program.groups_multiplied(instruction); ++group) {
      double& age = ages[timed.core][group];
      age = std::max(age, (timed.finish_ns - written_ns[timed.core][group]) * kSecondsPerNs);
    }
  };
  run_timing(program, chip, {.critical_path = false, .observer = observe});
  return ages;
}

std::vector<float> rounded_constants(const Program& program) {
  if (program.vector_weights.empty()) return {};
  std::vector<float> constants(program.constants.values().begin(), program.constants.values().end());
  std::set<int64_t> rounded;
  for (const VectorWeights& weights : program.vector_weights) {
    if (weights.rows > 0 && rounded.insert(weights.address).second) device::round_weights(weights, constants);
  }
  return constants;
}

class DeviceArrays : public ArrayModel {
 public:
  DeviceArrays(const Program& program, Chip chip, Calibration calibration)
      : program_(program),
        chip_(std::move(chip)),
        calibration_(std::move(calibration)),
        tiles_(program),
        constants_(rounded_constants(program)) {
    choose_chips();
    // Replicas can share their cells only if nothing random happens to them.
    if (!cells_vary_) arrays_.resize(tiles_.list.size());
    for (const std::vector<size_t>& tiles : tiles_.of_group) {
      std::vector<Lazy*>& groups = by_group_.emplace_back();
      for (const size_t tile : tiles) groups.push_back(cells_vary_ ? &arrays_.emplace_back() : &arrays_[tile]);
    }
  }

  void multiply(const MvmulBatch& batch) override {
    const size_t index = tiles_.of_group[batch.core][batch.group];
    const device::AnalogArray& array =
        batch.written != nullptr ? written_array(batch, index) : kept_array(batch, index);
    count_saturated(array.multiply(batch));
  }

  bool tells_copies_apart() const override { return cells_vary_; }
  std::span<const float> constants() const override { return constants_; }

  void compute(const values::VectorWork& work) override {
    if (program_.has_formats())
      return count_saturated(device::compute_on_chip(work, program_.chip->vector.format, calibration_.scales));
    const auto found = tiles_.vector_layers.find(work.weights_of);
    if (found == tiles_.vector_layers.end()) return values::compute_ideally(work);
    // Without conversions in the code, a layer's inputs are rounded as they meet its weights.
    const auto [index, weights] = found->second;
    const auto [top, step, zero] = device::input_codes(calibration_.tiles[index], weights->input_bits, weights->setup);
    std::vector<float> inputs(work.first, work.first + work.first_count());
    for (float& value : inputs)
      value = static_cast<float>((std::clamp(std::nearbyint(value / step) + zero, 0.0, top) - zero) * step);
    values::VectorWork rounded = work;
    rounded.first = inputs.data();
    values::compute_ideally(rounded);
  }

  double step_of(int32_t format) const override { return calibration_.scales[format].step; }
  int64_t saturated() const override { return saturated_; }

 private:
  void count_saturated(int64_t count) {
    if (count > 0) saturated_ += count;
  }

  /// A slot's cells drift from their last write. The cells' models begin a second after it.
  void choose_chips() {
    const auto ages = program_.has_slots() ? ages_of_slots(program_, chip_) : std::vector<std::vector<double>>();
    for (size_t core = 0; core < program_.cores.size(); ++core) {
      std::vector<const Chip*>& chips = chip_of_group_.emplace_back();
      for (size_t group = 0; group < tiles_.of_group[core].size(); ++group) {
        const device::Tile& tile = tiles_.list[tiles_.of_group[core][group]];
        const bool is_slot = program_.cores[core].groups[group].is_slot();
        const double seconds = is_slot ? std::max(std::ceil(ages[core][group]), 1.0) : 0;
        const auto [entry, is_new] = chips_.try_emplace({tile.core_kind, tile.setup.device, seconds});
        Chip& own = entry->second;
        if (is_new) own = tile.chip_within(chip_);
        if (is_slot) own.device.drift_seconds = seconds;
        cells_vary_ = cells_vary_ || own.cells_vary();
        chips.push_back(&own);
      }
    }
  }

  std::shared_ptr<device::AnalogArray> program(const MvmulBatch& batch, device::Tile tile,
                                               device::NoiseSource noise) const {
    const size_t index = tiles_.of_group[batch.core][batch.group];
    tile.die = chip_.chip_of(batch.core);
    auto array = std::make_shared<device::AnalogArray>(tile, *chip_of_group_[batch.core][batch.group], &noise);
    if (std::ssize(calibration_.tiles[index].column_max) != array->weight_slices())
      fail("the calibration of tile {} is damaged; calibrate again", index);
    array->set_ranges(calibration_.tiles[index], calibration_.scales);
    return array;
  }

  const device::AnalogArray& kept_array(const MvmulBatch& batch, size_t index) {
    Lazy& lazy = *by_group_[batch.core][batch.group];
    std::call_once(lazy.programmed, [&] {
      lazy.array = program(batch, tiles_.list[index], device::programming_noise(chip_, batch.core, batch.group));
    });
    return *lazy.array;
  }

  /// Each write draws its cells' errors anew.
  const device::AnalogArray& written_array(const MvmulBatch& batch, size_t index) const {
    const WrittenMatrix& matrix = *batch.written;
    if (!matrix.programmed) {
      const auto [sample, instruction, product] = matrix.last_write;
      device::Tile tile = tiles_.list[index];
      tile.weights = matrix.values.data();
      tile.site = {batch.core, program_.cores[batch.core].groups[batch.group].slot};
      matrix.programmed =
          program(batch, std::move(tile),
                  device::NoiseSource{chip_.device.seed, batch.core, batch.group, sample, instruction, 2});
    }
    return *static_cast<const device::AnalogArray*>(matrix.programmed.get());
  }

  struct Lazy {
    std::once_flag programmed;
    std::shared_ptr<device::AnalogArray> array;
  };

  const Program& program_;
  const Chip chip_;
  const Calibration calibration_;
  const device::Tiles tiles_;
  const std::vector<float> constants_;
  std::map<std::tuple<int32_t, LayerDevice, double>, Chip> chips_;  // by kind of core, a layer's keys and a slot's age
  std::vector<std::vector<const Chip*>> chip_of_group_;             // by core
  bool cells_vary_ = false;
  std::atomic<int64_t> saturated_ = 0;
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
