#include "scheduler/map/forms.h"

#include <set>

#include "scheduler/cost/guesses.h"
#include "scheduler/map/ladder.h"

namespace pimcc {
namespace {

/// A cut with what it is compared by. Less is better in each.
struct RatedCut {
  WeightCut cut;
  double crossbars = 0;
  double crossbars_per_output = 0;
  double ns_per_output = 0;
  double packed_rows = 0;  // which a box has at least

  std::array<double, 4> costs() const { return {crossbars, crossbars_per_output, ns_per_output, packed_rows}; }
  /// Scattering makes a box compute a halo, which the costs leave out, so a form that gathers yields to none that
  /// scatters.
  bool at_least_as_good_as(const RatedCut& other) const {
    for (int axis = 0; axis < 2; ++axis) {
      if (cut.lowering.form.scatter[axis] && !other.cut.lowering.form.scatter[axis]) return false;
    }
    return std::ranges::equal(costs(), other.costs(), std::less_equal<>());
  }
};

/// Of equals, the first stays.
bool is_beaten(const std::vector<RatedCut>& cuts, size_t index) {
  for (size_t rival = 0; rival < cuts.size(); ++rival) {
    if (!cuts[rival].at_least_as_good_as(cuts[index])) continue;
    if (rival < index || cuts[rival].costs() != cuts[index].costs()) return true;
  }
  return false;
}

int64_t tile_rows(const WeightLayer& layer, const Chip& chip) {
  const int64_t affordable = chip.local_memory.bytes / guess::kTileInputsPerMemory / layer.bits.input_bytes();
  int64_t rows = std::clamp<int64_t>(affordable, 1, chip.crossbar.rows);
  while (layer.setup.scale_rows % rows != 0) --rows;  // a tile's column has one scale
  return rows;
}

bool has_noisy_cells(const WeightLayer& layer, const Chip& chip) {
  if (layer.setup.arrays.device.empty()) return chip.has_noisy_cells();
  Chip own = chip;
  layer.setup.arrays.device.apply(own);
  return own.has_noisy_cells();
}

class CutFinder {
 public:
  CutFinder(const WeightLayer& layer, const Chip& chip, const CompileOptions& options, const CandidateLimits& limits)
      : shape_(layer.shape),
        bits_(layer.bits),
        chip_(chip),
        options_(options),
        limits_(limits),
        estimator_(layer, chip),
        holds_zeros_(layer.holds_zeros(chip)),
        has_noisy_cells_(has_noisy_cells(layer, chip)),
        weights_per_row_(layer.weights_per_row(chip)),
        tile_rows_(tile_rows(layer, chip)),
        budget_(buffer_budget(chip, limits.recipe)) {}

  std::vector<WeightCut> run() const {
    if (!wants_scales_by_tap()) return unbeaten_cuts(false);
    const std::vector<WeightCut> by_tap = unbeaten_cuts(true);
    return by_tap.empty() ? unbeaten_cuts(false) : by_tap;
  }

 private:
  /// A short filter has too few weights for their cells' errors to even out. With a column for each tap of the kernel,
  /// each has a scale of its own, and so uses the cells' whole range.
  bool wants_scales_by_tap() const {
    const bool is_short = shape_.weights() <= guess::kShortFilter * shape_.filters && shape_.window.groups == 1;
    // Each tap is also converted and rounded by itself, which coarse sums would pay for.
    const bool has_fine_sums =
        bits_.sum >= guess::kFineSumBits && chip_.dac.bits == 1 && chip_.adc.integrated_bits == 0;
    return has_noisy_cells_ && is_short && has_fine_sums && limits_.lowering.empty();
  }

  bool has_column_for_each_tap(const TileForm& form) const {
    const TileForm scattering{{true, true}};
    const auto is_apart = [&](int axis) { return form.scatter[axis] || scattering.halo(shape_, axis) == 0; };
    return is_apart(0) && is_apart(1);
  }

  std::vector<WeightCut> unbeaten_cuts(bool by_tap) const {
    std::vector<WeightCut> kept;
    for (const int64_t block_filters : block_sizes()) {
      std::vector<RatedCut> rated = rate_forms(block_filters);
      if (by_tap)
        std::erase_if(rated, [&](const RatedCut& one) { return !has_column_for_each_tap(one.cut.lowering.form); });
      for (size_t index = 0; index < rated.size(); ++index) {
        if (!is_beaten(rated, index)) kept.push_back(rated[index].cut);
      }
    }
    return kept;
  }

  std::set<int64_t> block_sizes() const {
    std::vector<int64_t> wanted{weights_per_row_, weights_per_row_ * limits_.part_crossbars};
    // Narrow blocks shorten a chain's flow by spreading its inputs over more cores, which resident ones do for free.
    const bool keeps_whole_rows = chip_.has_chaining() && chip_.resident.io;
    const int64_t smallest = keeps_whole_rows ? weights_per_row_ : std::min(weights_per_row_, guess::kSmallestBlock);
    for (const int64_t blocks : ladder(std::min(guess::kMostBlocks, ceil_div(shape_.filters, smallest)))) {
      const int64_t filters = ceil_div(shape_.filters, blocks);
      wanted.push_back(filters > weights_per_row_ ? round_up(filters, weights_per_row_) : filters);
    }
    // Of a grouped layer: as many groups as fill the rows.
    if (shape_.window.groups > 1) wanted.push_back(tile_rows_ / shape_.group_channels() * shape_.group_filters());

    const int64_t room = chip_.has_product_loops() ? std::min(budget_, chip_.accumulator.bytes) : budget_;
    const int64_t largest =
        std::clamp<int64_t>(room / bits_.box_bytes(), 1, holds_zeros_ ? shape_.filters : shape_.group_filters());
    std::set<int64_t> sizes;
    for (const int64_t filters : wanted) sizes.insert(legal_block_size(shape_, std::min(filters, largest)));
    return sizes;
  }

  /// Packing pays only while channels leave rows free, or filters leave columns free. It drives cells that hold no
  /// weight, and if cells are noisy, those add error without any signal.
  std::vector<int64_t> packs_along(int axis, int64_t channels) const {
    if (!options_.uses(Optimization::Packing) || !holds_zeros_ || has_noisy_cells_) return {1};
    const int64_t useful = guess::kPackedTiles * tile_rows_ / (channels * shape_.window.strides[axis]);
    return ladder(std::min({shape_.out[axis], std::max(useful, guess::kPackAlwaysTried), guess::kLargestPack[axis]}));
  }

  std::vector<Extent> packs(int64_t channels) const {
    const std::optional<TileForm> demanded = parse_form(limits_.lowering);
    if (demanded && demanded->name() == limits_.lowering) return {demanded->pack};
    std::vector<Extent> all;
    for (const int64_t rows : packs_along(0, channels)) {
      for (const int64_t columns : packs_along(1, channels)) all.push_back({rows, columns});
    }
    return all;
  }

  bool is_allowed(const TileForm& form) const {
    if (!limits_.lowering.empty()) return limits_.lowering == form.kind() || limits_.lowering == form.name();
    if (chip_.has_product_loops() && limits_.recipe.keeps_to_loops && !wants_scales_by_tap())
      return form.suits_loop() && !form.in_place;
    for (int axis = 0; axis < 2; ++axis) {
      if (form.scatter[axis] && !holds_zeros_) return false;
      // Without a halo, scattering is the same as gathering.
      if (form.scatter[axis] && (form.halo(shape_, axis) == 0 || !options_.uses(Optimization::Kn2row))) return false;
    }
    return true;
  }

  std::vector<TileForm> allowed_forms(int64_t channels) const {
    constexpr std::array<std::array<bool, 2>, 4> kScatters = {
        {{false, false}, {true, false}, {false, true}, {true, true}}};
    std::vector<TileForm> forms;
    for (const Extent pack : packs(channels)) {
      for (const bool in_place : {false, true}) {
        for (const std::array<bool, 2> scatter : kScatters) {
          const TileForm form{scatter, pack, in_place};
          if (is_allowed(form)) forms.push_back(form);
        }
      }
    }
    return forms;
  }

  /// A form whose smallest box is too large must not push out the plain one, which always works.
  bool smallest_box_fits(const TileForm& form, int64_t block_filters) const {
    const int64_t rows = form.pack[0] + (form.scatter[0] ? carried_rows(shape_, form) : 0);
    const int64_t pixels = rows * form.pack[1];
    return pixels == 1 || pixels * block_filters * bits_.box_bytes() <= budget_;
  }

  bool widest_tile_fits(int64_t crossbars) const {
    const int64_t product_bytes = crossbars * weights_per_row_ * bits_.sum_bytes();
    return crossbars <= limits_.part_crossbars && (crossbars == 1 || product_bytes <= budget_);
  }

  std::vector<RatedCut> rate_forms(int64_t block_filters) const {
    const double in_flight = real(std::min(chip_.rob_size, guess::kMostMvmulsInFlight));
    std::vector<RatedCut> rated;
    for (const TileForm& form : allowed_forms(filter_block(shape_, block_filters, 0).channels)) {
      if (!smallest_box_fits(form, block_filters)) continue;
      const Lowering lowering{.form = form, .tile_rows = tile_rows_, .block_filters = block_filters};
      StepCost step = estimator_.step_cost(lowering);
      if (!widest_tile_fits(step.widest_tile)) continue;
      const double array_ns = real(step.tiles()) * estimator_.array_ns() / in_flight;
      const double step_ns =
          chip_.has_product_loops() ? estimator_.array_ns() : array_ns + step.access_ns + step.copy_ns + step.add_ns;
      const double crossbars = real(step.layer_crossbars);
      const double outputs = real(form.packed_pixels());
      rated.push_back(
          {{lowering, std::move(step)}, crossbars, crossbars / outputs, step_ns / outputs, real(form.pack[0])});
    }
    return rated;
  }

  const ConvShape& shape_;
  const Widths& bits_;
  const Chip& chip_;
  const CompileOptions& options_;
  const CandidateLimits& limits_;
  LayerEstimator estimator_;
  bool holds_zeros_;
  const bool has_noisy_cells_;
  int64_t weights_per_row_;
  int64_t tile_rows_;
  int64_t budget_;
};

}  // namespace

std::vector<WeightCut> promising_cuts(const WeightLayer& layer, const Chip& chip, const CompileOptions& options,
                                      const CandidateLimits& limits) {
  return CutFinder(layer, chip, options, limits).run();
}

}  // namespace pimcc
