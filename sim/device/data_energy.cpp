#include "sim/device/data_energy.h"

#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>

#include "ir/base/arithmetic.h"
#include "ir/program/core_variants.h"
#include "sim/device/activity.h"
#include "sim/device/analog_array.h"

namespace pimcc {
namespace {

/// By how much uses of a part cost more than is stated, together, in stated costs.
class Excess {
 public:
  void add(double factor) { units_ += std::llrint((factor - 1) / kUnit); }
  double sum() const { return real(units_) * kUnit; }

 private:
  static constexpr double kUnit = 0x1p-24;
  int64_t units_ = 0;
};

double following(double share, double activity) { return 1 - share + share * activity; }

/// The mean over the rows of following() for the input times following() for the weights.
double cell_factor(const Crossbar& array, const activity::Product& product) {
  return (1 - array.input_share) * following(array.weight_share, product.weights) +
         array.input_share * ((1 - array.weight_share) * product.inputs + array.weight_share * product.both);
}

bool arrays_follow_data(const Chip& chip) {
  return chip.crossbar.input_share > 0 || chip.crossbar.weight_share > 0 || chip.dac.data_share > 0 ||
         chip.adc.data_share > 0;
}

/// Products that are stated to cost the same, and that one layer pays for.
struct ProductKind {
  int64_t group;
  int32_t layer;
  int32_t input_bits;
  int32_t weight_bits;
  auto operator<=>(const ProductKind&) const = default;
};

struct ProductExcess {
  Excess cells, dacs, adcs, periphery;
};

struct MessageExcess {
  Excess wires;
  int64_t count = 0;
};

struct WrittenRows {
  std::array<int64_t, 2> write{};  // its sample and instruction
  std::optional<activity::Rows> rows;
};

struct CoreCounts {
  std::map<ProductKind, ProductExcess> products;
  std::unordered_map<int64_t, MessageExcess> messages;  // by instruction
  std::map<int64_t, WrittenRows> slots;                 // by group
};

void book(EnergyOnData& energy, int32_t layer, Component component, double pj) {
  energy.component_pj[static_cast<size_t>(component)] += pj;
  (layer == kNoLayer ? energy.layer_pj.back() : energy.layer_pj[layer]) += pj;
}

class Meter : public DataMeter {
 public:
  Meter(const Program& program, const Chip& chip, const Calibration* calibration)
      : program_(program), chip_(chip), variants_(program, chip) {
    if (calibration == nullptr) return;
    calibration_ = *calibration;
    tiles_.emplace(program);
  }

  void begin(int64_t samples) override {
    samples_ = samples;
    cores_.assign(program_.cores.size(), {});
  }

  void multiplies(const MvmulBatch& batch) override {
    const Chip& chip = variants_.of_core(batch.core);
    const ArrayGroup& group = group_of(batch);
    if (!arrays_follow_data(chip) && !group.setup.is_expert()) return;
    const activity::Rows& rows = batch.written != nullptr ? written_rows(batch) : kept_rows(batch);
    const int64_t bits = std::min<int64_t>(batch.input_bits, kFloatBits);
    for (size_t member = 0; member < batch.inputs.size(); ++member) {
      const float* const input = batch.inputs[member];
      const activity::Product product = activity::of_product(input, codes_for(batch, input, bits), bits, rows, chip);
      const int32_t layer = program_.cores[batch.core].layer_of(batch.ids[member].instruction);
      ProductExcess& excess = cores_[batch.core].products[{batch.group, layer, batch.input_bits, batch.weight_bits}];
      // An expert's stated cost is that of its share of the products.
      const bool is_skipped = group.setup.is_expert() && std::count(input, input + group.rows, 0.0F) == group.rows;
      const auto spent = [&](double factor) { return (is_skipped ? 0 : factor) + (1 - group.setup.chosen_share()); };
      excess.cells.add(spent(cell_factor(chip.crossbar, product)));
      excess.dacs.add(spent(following(chip.dac.data_share, product.inputs)));
      excess.adcs.add(spent(following(chip.adc.data_share, std::sqrt(product.both))));
      excess.periphery.add(spent(1));
    }
  }

  void moves(int64_t core, int64_t instruction, std::span<const float> values) override {
    if (chip_.network.data_share == 0) return;
    const int32_t element_bits = program_.cores[core].code[instruction].element_bits;
    const int32_t bits = element_bits > 0 && element_bits < kByteBits ? element_bits : kByteBits;
    const bool has_codes = calibration_ && program_.has_formats();
    MessageExcess& excess = cores_[core].messages[instruction];
    excess.wires.add(following(chip_.network.data_share, activity::of_message(values, has_codes ? bits : 0)));
    ++excess.count;
  }

  EnergyOnData energy(const TimingResult& timing) const override {
    EnergyOnData energy{.component_pj = timing.component_pj};
    for (const LayerTiming& layer : timing.layers) energy.layer_pj.push_back(timing.per_sample(layer.energy_pj));
    for (int64_t core = 0; core < std::ssize(cores_); ++core) correct_arrays(core, energy);
    for (const WireCost& cost : timing.wire_costs) {
      const auto found = cores_[cost.core].messages.find(cost.instruction);
      if (found == cores_[cost.core].messages.end()) continue;
      book(energy, cost.layer, cost.component, cost.pj * found->second.wires.sum() / real(found->second.count));
    }
    // Where all of a cost is saved, rounding may leave less than nothing.
    for (double& pj : energy.component_pj) pj = std::max(pj, 0.0);
    for (double& pj : energy.layer_pj) pj = std::max(pj, 0.0);
    energy.total_pj = std::accumulate(energy.component_pj.begin(), energy.component_pj.end(), 0.0);
    return energy;
  }

 private:
  const ArrayGroup& group_of(const MvmulBatch& batch) const { return program_.cores[batch.core].groups[batch.group]; }

  activity::Rows rows_of(const MvmulBatch& batch, const float* weights) const {
    const ArrayGroup& group = group_of(batch);
    return {{weights, group.rows, group.cols, group.setup, group.layer, chip_.kind_of(batch.core), batch.weight_bits},
            variants_.of_core(batch.core)};
  }

  const activity::Rows& written_rows(const MvmulBatch& batch) {
    WrittenRows& known = cores_[batch.core].slots[batch.group];
    const std::array<int64_t, 2> write = {batch.written->last_write.sample, batch.written->last_write.instruction};
    if (!known.rows || known.write != write) known = {write, rows_of(batch, batch.written->values.data())};
    return *known.rows;
  }

  const activity::Rows& kept_rows(const MvmulBatch& batch) {
    const ArrayGroup& group = group_of(batch);
    std::unique_lock lock(kept_mutex_);
    KeptRows& kept = kept_[{group.offset, group.rows, group.cols, group.setup.whole_weights, batch.weight_bits,
                            chip_.kind_of(batch.core)}];
    lock.unlock();
    std::call_once(kept.found, [&] { kept.rows = rows_of(batch, &program_.weights.values()[group.offset / 4]); });
    return *kept.rows;
  }

  device::InputCodes codes_for(const MvmulBatch& batch, const float* input, int64_t bits) const {
    const ArrayGroup& group = group_of(batch);
    if (!calibration_)
      return device::input_codes(activity::range_of({input, static_cast<size_t>(group.rows)}), bits, group.setup);
    if (!group.setup.reads_codes())
      return device::input_codes(calibration_->tiles[tiles_->of_group[batch.core][batch.group]], bits, group.setup);
    const Scale& scale = calibration_->scales[group.setup.code_format];
    return {.top = scale.highest - scale.lowest, .step = 1, .zero = -scale.lowest};
  }

  void correct_arrays(int64_t core, EnergyOnData& energy) const {
    Chip without_adders = variants_.of_core(core);
    without_adders.adder_tree.adder_pj = 0;
    for (const auto& [kind, excess] : cores_[core].products) {
      const ArrayGroup& group = program_.cores[core].groups[kind.group];
      const Chip& chip = variants_.of(core, group);
      const Chip::ArrayUse use =
          chip.array_use(group.rows, group.cols, group.crossbars, kind.weight_bits, program_.differential);
      const Chip::ArrayEnergy stated = chip.array_pj(kind.input_bits, use);
      const double crossbars = group.crossbars / real(samples_);
      book(energy, kind.layer, Component::Crossbar, crossbars * stated.crossbar * excess.cells.sum());
      book(energy, kind.layer, Component::Dac, crossbars * stated.dac * excess.dacs.sum());
      book(energy, kind.layer, Component::Adc, crossbars * stated.adc * excess.adcs.sum());
      const double others_pj =
          chip.crossbar.digital ? without_adders.array_pj(kind.input_bits, use).periphery : stated.periphery;
      const double adders_pj = stated.periphery - others_pj;
      book(energy, kind.layer, Component::Periphery,
           crossbars * (adders_pj * excess.cells.sum() + others_pj * excess.periphery.sum()));
    }
  }

  struct KeptRows {
    std::once_flag found;
    std::optional<activity::Rows> rows;
  };

  const Program& program_;
  const Chip& chip_;
  const CoreVariants variants_;
  std::optional<Calibration> calibration_;
  std::optional<device::Tiles> tiles_;  // as the calibration numbers them
  int64_t samples_ = 1;
  std::vector<CoreCounts> cores_;
  std::mutex kept_mutex_;
  std::map<std::array<int64_t, 6>, KeptRows> kept_;  // replicas share theirs
};

}  // namespace

std::unique_ptr<DataMeter> make_data_meter(const Program& program, const Chip& chip, const Calibration* calibration) {
  return std::make_unique<Meter>(program, chip, calibration);
}

}  // namespace pimcc
