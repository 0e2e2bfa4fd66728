// A chip, and what follows from its parts. description.h makes one, and docs/chip.md explains every field.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/target/components.h"
#include "ir/target/packed_address.h"

namespace pimcc {

/// Stands for the global memory wherever a core id names the end of a message.
constexpr int64_t kGlobalMemory = -1;

class ChipDescription;

/// What one kind of core has of its own.
struct CoreParts {
  double controller_static_mw = 0;
  double other_static_mw = 0;  // of a core's scalar and transfer units
  Crossbar crossbar;
  ArrayBuffer line_buffer;
  ArrayBuffer accumulator;
  Stage input_buffer{0};
  Dac dac{{{}, 1, 128, 0}};
  Stage sample_hold;
  Adc adc;
  AdderTree adder_tree;
  Stage shift_adder;
  Stage output_buffer;
  Scaler scaler;
  VectorUnit vector;
  Precision precision;
  Areas area;

  /// "analog", "digital", "systolic" or, without arrays, "vector".
  std::string_view engine_name() const;
  bool operator==(const CoreParts&) const = default;
};

struct CoreKind {
  std::string name;
  int64_t count = 1;  // in each chip
  CoreParts parts;
  bool operator==(const CoreKind&) const = default;
};

/// Its own CoreParts are those of its first kind of core. The defaults are those of pimsim-nn's chip file.
struct Chip : CoreParts {
  std::string name = "chip";
  Technology technology;
  int64_t cores = 1;  // of all chips together, numbered chip by chip
  int64_t chips = 1;
  bool chips_as_needed = false;  // the compiler is to set `chips` to the fewest that hold the weights
  double period_ns = 1;
  int64_t rob_size = 1;
  bool power_gating = false;  // a core without instructions is switched off
  bool loops = false;
  bool duplex = false;            // a core sends and receives at once
  int64_t instruction_bytes = 0;  // of a core's instruction memory; 0: it is not modelled
  double instruction_pj = 0;
  Stages stages;
  Memory local_memory;
  int64_t cluster_cores = 0;  // consecutive cores that share a cluster's memory; 0: there are no clusters
  Memory cluster_memory{0};
  Memory shared_memory{0};  // of each chip
  Memory global_memory{0};
  Residence resident;
  Network network;  // of one chip
  ChipLink link;
  TimingRules rules;
  TimingRules strict_rules;  // what the name `strict` stands for
  Device device;
  Scaling scaling;
  std::string first_kind;                              // empty: it goes by its engine
  std::vector<CoreKind> other_kinds;                   // by name; in each chip their cores follow those of the first
  std::shared_ptr<const ChipDescription> description;  // that apply_settings() made it from, and goes on with

  bool operator==(const Chip&) const = default;

  /// Gives it the mesh closest to a square that holds its cores.
  void build_mesh();

  int64_t cores_per_chip() const { return cores / chips; }
  int64_t chip_of(int64_t core) const { return chips == 1 ? 0 : core / cores_per_chip(); }

  // Kinds are numbered from 0, the first.
  int32_t kind_count() const { return static_cast<int32_t>(other_kinds.size()) + 1; }
  std::string_view kind_name(int32_t kind) const;
  /// In each chip.
  int64_t cores_of_kind(int32_t kind) const;
  int32_t kind_of(int64_t core) const;
  /// A chip of one kind stands for any, so a layer finds its kind in what of_kind() gives too.
  const CoreParts& parts_of_kind(int32_t kind) const {
    return kind == 0 || other_kinds.empty() ? *this : other_kinds[kind - 1].parts;
  }
  const CoreParts& parts_of_core(int64_t core) const { return parts_of_kind(kind_of(core)); }
  /// The same chips with only the cores of that kind.
  Chip of_kind(int32_t kind) const;
  /// of_kind() for each.
  std::vector<Chip> by_kind() const;
  /// Of all chips and kinds.
  int64_t crossbar_total() const;
  bool has_rewritable_kind() const;

  /// The last cluster of a chip may be partial.
  int64_t clusters_per_chip() const {
    return cluster_cores == 0 ? 0 : (cores_per_chip() + cluster_cores - 1) / cluster_cores;
  }
  int64_t cluster_of(int64_t core) const {
    return chip_of(core) * clusters_per_chip() + core % cores_per_chip() / cluster_cores;
  }
  const Memory& memory(MemoryLevel level) const {
    if (level == MemoryLevel::Global) return global_memory;
    return level == MemoryLevel::Cluster ? cluster_memory : shared_memory;
  }

  // The instructions of these parts belong to the extensions that pimsim-nn's rules go without.
  bool has_loops() const { return loops && rules.number_formats; }
  bool has_product_loops(int32_t kind = 0) const { return has_loops() && parts_of_kind(kind).accumulator.bytes > 0; }
  bool has_stage(StageKind kind) const { return has_loops() && stages.has[static_cast<size_t>(kind)]; }
  bool has_chaining() const { return has_loops() && stages.chaining && rules.pipelined_links; }
  bool has_multicast() const {
    return network.multicast && rules.pipelined_links && rules.number_formats && !network.table;
  }

  /// So many chips of this kind.
  Chip with_chips(int64_t count) const;

  /// The same chip for a layer that converts at another resolution.
  Chip with_adc_bits(int64_t bits) const;

  /// "strict", "pimsim" or "custom".
  std::string_view rules_name() const;

  /// W: the weights in one crossbar row, for precision.weight and device.differential.
  int64_t weights_per_row() const { return weights_per_row(precision.weight, device.differential); }
  int64_t weights_per_row(int64_t weight_bits, bool differential, int32_t kind = 0) const;

  /// The bits of a weight that its cells hold. In a pair, the sign only chooses the column.
  int64_t stored_bits(int64_t weight_bits, bool differential) const {
    return differential && !device.sign_in_slices && weight_bits > 1 ? weight_bits - 1 : weight_bits;
  }
  /// Whether a weight's sign comes from an offset in its cells.
  bool has_offset(int32_t kind = 0) const { return !device.differential && !parts_of_kind(kind).crossbar.signed_cells; }
  bool has_noisy_cells() const { return !crossbar.digital && device.is_random(); }
  /// Whether elements below 8 bits lie side by side there.
  bool packs_local_memory() const {
    return rules.number_formats && rules.packed_elements && local_memory.bytes <= PackedAddress::kLargestMemory;
  }
  /// Whether two copies of a tile may hold different conductances, on any kind of core.
  bool cells_vary() const;
  /// The cells that hold so many weights.
  int64_t cells_for(int64_t weights, int64_t weight_bits, bool differential) const;
  /// The lines of a crossbar that a tile uses. The columns are a mean over its group.
  struct ArrayUse {
    int64_t rows;
    double columns;
  };
  ArrayUse whole_array() const { return {crossbar.rows, static_cast<double>(crossbar.columns)}; }
  /// The array time of one mvmul, without its memory accesses, if `sharers` of its crossbars take turns at one bank of
  /// ADCs.
  double array_ns(int64_t input_bits, int64_t sharers, const ArrayUse& use) const;
  double array_ns(int64_t input_bits, int64_t sharers = 1) const {
    return array_ns(input_bits, sharers, whole_array());
  }
  /// From one product of a loop to the next, whose first pass overlaps the last of the one before.
  double array_interval_ns(int64_t input_bits, int64_t sharers, const ArrayUse& use) const;
  /// The least that a product can take of an array's time, among many.
  double least_array_ns(int64_t input_bits) const;
  /// For how much of that one crossbar needs its ADCs.
  double conversion_ns(int64_t input_bits) const;
  /// In each core.
  int64_t adc_banks() const;
  /// One-bit adders, in a digital crossbar.
  double adders_per_cell() const;

  ArrayUse array_use(int64_t rows, int64_t weights, int64_t crossbars, int64_t weight_bits, bool differential) const;
  /// The energy of one mvmul in each crossbar of its group.
  struct ArrayEnergy {
    double crossbar, dac, adc, periphery;

    double total() const { return crossbar + dac + adc + periphery; }
  };
  ArrayEnergy array_pj(int64_t input_bits, const ArrayUse& use) const;
  ArrayEnergy array_pj(int64_t input_bits) const { return array_pj(input_bits, whole_array()); }
  /// The bytes that an mvmul pays to read under the chip's rules.
  int64_t mvmul_read_bytes(int64_t input_bits) const;

  int64_t vector_steps(int64_t elements) const { return (elements + vector.width - 1) / vector.width; }
  /// For a loop to give its arrays so many inputs.
  double feed_ns(int64_t inputs) const {
    const int64_t cycles = (inputs + stages.fed_a_cycle() - 1) / stages.fed_a_cycle();
    return static_cast<double>(cycles) * period_ns;
  }
  /// For which so many elements keep a stage or the accumulator busy.
  double stage_ns(int64_t elements) const {
    const int64_t cycles = (elements + stages.width - 1) / stages.width;
    return static_cast<double>(cycles) * period_ns;
  }
  /// The arithmetic of a vector instruction, without its memory accesses.
  double vector_ns(int64_t elements) const;

  // Counted within a chip: the routers of its global memory, and of the links to the chips before and after it.
  int64_t global_router() const;
  int64_t entry_router() const;
  int64_t exit_router() const;
  // Either end may be kGlobalMemory, which is that of the other end's chip.
  /// The links between chips on the way.
  int64_t crossings(int64_t from, int64_t to) const {
    return chips == 1 || from == kGlobalMemory || to == kGlobalMemory ? 0 : std::abs(chip_of(from) - chip_of(to));
  }
  /// What each of them adds to a message's time.
  double crossing_ns(int64_t bytes) const { return link.latency_ns + static_cast<double>(bytes) / link.bytes_per_ns; }
  /// The links between routers on the way, on one chip.
  int64_t hops(int64_t from, int64_t to) const;
  int64_t flits(int64_t bytes) const { return (bytes + network.bus_width - 1) / network.bus_width; }
  /// The latency of the path, without its crossings.
  double flit_ns(int64_t from, int64_t to) const;
  double flit_pj(int64_t from, int64_t to) const;
  /// On a path of that latency: for how long each flit holds its switch and each link, and how long after its last
  /// flit has left a message arrives.
  double flit_hold_ns(double path_ns) const { return rules.pipelined_links ? period_ns : path_ns; }
  double flight_ns(double path_ns) const { return rules.pipelined_links ? path_ns : 0; }
  /// If it never waits.
  double message_ns(int64_t from, int64_t to, int64_t bytes) const;

  /// How many cores of one kind a program has, and how many of them have instructions.
  struct CoreUse {
    int64_t listed = 0;
    int64_t working = 0;
  };
  // ir/target/parts.h splits these two.
  /// Of the whole chip under its rules.
  double static_mw(const std::vector<CoreUse>& by_kind) const;
  /// The global memory is off the chip.
  double area_mm2() const;
};

}  // namespace pimcc
