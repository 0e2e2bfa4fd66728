// What a chip is made of, each with its size and costs. docs/chip.md explains every field.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace pimcc {

/// The process, and the supply at which the chip's costs hold.
struct Technology {
  double node_nm = 32;
  double volts = 0.9;
  bool operator==(const Technology&) const = default;
};

/// A memory, which serves one transfer at a time.
struct Memory {
  int64_t bytes = 1 << 20;  // 0: the global memory is unbounded, and a cluster's or the shared one is absent
  int64_t width = 16;       // bytes per access
  double period_ns = 1;
  int64_t read_cycles = 8;
  int64_t write_cycles = 10;
  double read_pj = 0;
  double write_pj = 0;
  double static_mw = 1;
  int64_t banks = 1;      // that a transfer spreads over, so that so many accesses take the time of one
  double latency_ns = 0;  // that a transfer takes besides, without holding the port
  double port_mm2 = 0;    // of its drivers and its bus; of the global memory, what lies on the chip

  int64_t accesses(int64_t count) const { return (count + width - 1) / width; }
  int64_t turns(int64_t count) const { return (count + width * banks - 1) / (width * banks); }
  double read_ns(int64_t count) const { return static_cast<double>(turns(count) * read_cycles) * period_ns; }
  double write_ns(int64_t count) const { return static_cast<double>(turns(count) * write_cycles) * period_ns; }
  bool operator==(const Memory&) const = default;
};

/// The memories beyond a core's own, from the nearest on. `ld` and `st` reach them all.
enum class MemoryLevel : uint8_t { Cluster, Shared, Global };
constexpr std::array<std::string_view, 3> kMemoryLevelNames = {"cluster", "shared", "global"};

/// A small store beside the arrays. A core lacks it if it has no bytes.
struct ArrayBuffer {
  int64_t bytes = 0;
  double use_pj = 0;  // for an element that passes through
  bool operator==(const ArrayBuffer&) const = default;
};

enum class StageKind : uint8_t { Scale, Add, Activate, Pool };
constexpr size_t kStageKinds = 4;

/// Units that values stream through, from one to the next, without being stored.
struct Stages {
  std::array<bool, kStageKinds> has{};
  int64_t width = 64;  // elements a cycle, also of the accumulator
  int64_t cycles = 4;  // from an element's entry to its exit
  double element_pj = 0;
  int64_t feed_width = 0;  // the inputs that a loop gives its arrays in a cycle; 0: `width`
  bool chaining = false;   // stages and sends read values in the local memory as soon as each is written

  int64_t fed_a_cycle() const { return feed_width > 0 ? feed_width : width; }
  bool operator==(const Stages&) const = default;
};

/// What a run is not charged for, as many papers count.
struct Residence {
  bool io = false;
  bool weights = false;
  bool operator==(const Residence&) const = default;
};

/// One stage of the analog pipeline around a crossbar. Cycles are those of Crossbar::period_ns.
struct Stage {
  double cycles = 1;  // scaling an ADC can leave a fraction
  double static_mw = 0;
  double dynamic_mw = 0;
  double use_pj = 0;  // for one conversion, sample or result; it adds to what the dynamic power gives
  bool operator==(const Stage&) const = default;
};

/// The DACs or the ADCs of one crossbar.
struct Converter : Stage {
  int64_t bits = 1;
  int64_t count = 1;
  double data_share = 0;  // of its energy, that follows the values which it converts
  bool operator==(const Converter&) const = default;
};

struct Dac : Converter {
  bool pulse_width = false;    // a digit of n bits is a pulse of 2^n - 1 read times, instead of a level
  bool signed_inputs = false;  // an input's sign is the polarity of its other bits, and takes no time of its own
  bool operator==(const Dac&) const = default;
};

struct Adc : Converter {
  int64_t shared_by = 1;        // crossbars that take turns at one bank of `count` ADCs
  int64_t integrated_bits = 0;  // of an input, summed as charge before one conversion; 0 converts each digit
  bool operator==(const Adc&) const = default;
};

/// What adds up a column of a digital crossbar.
struct AdderTree {
  double level_ns = 0.23;
  double adder_pj = 0.0034;  // of a one-bit adder
  bool operator==(const AdderTree&) const = default;
};

struct Crossbar {
  int64_t count = 1;  // in each core
  int64_t rows = 128;
  int64_t columns = 128;
  int64_t cell_bits = 2;
  double period_ns = 1 / 1.28;
  bool pipelined = true;
  double read_ns = 30;
  double read_mw = 0;
  double read_pj = 0;     // adds to what the read power gives
  double product_pj = 0;  // once for each mvmul, whatever its widths and its tile
  double static_mw = 0;
  bool digital = false;       // adder trees instead of converters
  bool signed_cells = false;  // a cell is a pair of devices, whose currents are subtracted before the ADC
  bool systolic = false;      // a digital array whose inputs and sums move one cell a cycle
  bool rewritable = false;
  bool second_set = false;  // of cells, which is written while the first computes
  int64_t bank_rows = 0;    // unused banks of so many rows and columns are switched off; 0: it has no banks
  int64_t bank_columns = 0;
  double write_ns = 86;    // of one row
  double write_pj = 1.3;   // of one cell
  double endurance = 1e8;  // the writes that a cell survives
  int64_t phases = 1;      // the reads that the signs of inputs and weights take
  double input_share = 0;  // of a product's energy, that follows its inputs
  double weight_share = 0;
  bool operator==(const Crossbar&) const = default;
};

/// Scales a crossbar's integer products to the format of the partial sums, as they leave it.
struct Scaler {
  double time_ns = 0;    // once for an mvmul
  double result_pj = 0;  // for each column's result
  bool operator==(const Scaler&) const = default;
};

enum class FloatFormat : uint8_t { Float32, Float16, Bfloat16 };
constexpr std::array<std::string_view, 3> kFloatFormatNames = {"float32", "float16", "bfloat16"};
constexpr int32_t kFullFloatBits = 32;
constexpr int32_t kHalfFloatBits = 16;

struct VectorUnit {
  int64_t width = 16;  // elements per step
  int64_t cycles = 8;  // per step
  double alu_pj = 0;
  double register_read_pj = 0;
  double register_write_pj = 0;
  double static_mw = 0;
  FloatFormat format = FloatFormat::Bfloat16;
  int64_t function_steps = 1;  // that an exponential, a root or a division takes, where an addition takes one

  int32_t float_bits() const { return format == FloatFormat::Float32 ? kFullFloatBits : kHalfFloatBits; }
  bool operator==(const VectorUnit&) const = default;
};

/// Per-flit costs of every pair, row-major by source, with the global memory as the last row and column.
struct NetworkTable {
  std::vector<double> latency_ns;
  std::vector<double> energy_pj;
};

struct Network {
  static constexpr int64_t kMiddleOfFirstRow = -1;

  int64_t rows = 1;  // core i sits in row i / columns, column i % columns
  int64_t columns = 1;
  int64_t bus_width = 16;  // bytes per flit
  double base_ns = 2;
  double hop_ns = 2;
  double global_ns = 15;
  double flit_pj = 46;
  double hop_pj = 0;                          // of a flit, for each link, if links are pipelined
  std::shared_ptr<const NetworkTable> table;  // where present, it replaces the five figures above
  int64_t global_core = kMiddleOfFirstRow;    // at whose router the global memory sits
  double router_static_mw = 0;
  bool multicast = false;
  double data_share = 0;  // of a message's energy, that follows its bits
  bool operator==(const Network&) const = default;
};

/// Chips stand in a line, and neighbours have a link each way.
struct ChipLink {
  double bytes_per_ns = 6.4;
  double latency_ns = 20;
  double bit_pj = 6.6;
  double mm2 = 0;  // of a chip's ends of its links
  bool operator==(const ChipLink&) const = default;
};

/// Where real hardware differs from pimsim-nn's model. All true: `strict`; all false: `pimsim`.
struct TimingRules {
  bool exact_mvmul_read = true;     // else an mvmul pays for 8 times its input bytes
  bool load_reply = true;           // else the reply to ld is free
  bool write_after_write = true;    // else two writes never conflict
  bool exact_ranges = true;         // else ranges include their end, with pimsim-nn's exceptions
  bool round_up_passes = true;      // else passes and rounds round down
  bool one_element_results = true;  // else vvdmul and vavg pay to write len elements
  bool whole_chip_static = true;    // else only the program's cores leak, without matrix unit and controller
  bool scalar_load_waits = true;    // else sld takes one cycle
  bool pipelined_links =
      true;  // else each flit takes the whole path's time, and the global memory is equally far from all
  bool link_contention = true;    // else only a message's sender is occupied
  bool packed_elements = true;    // else an element below 8 bits costs a whole byte to move
  bool skip_unused_lines = true;  // else a tile pays for the energy of all its crossbars' rows and columns
  bool fractional_cycles = true;  // else each round of conversions takes whole cycles, and not only the pass
  bool number_formats = true;     // else values have only a width, and change their format for free

  static TimingRules strict() { return {}; }
  static TimingRules pimsim() {
    return {false, false, false, false, false, false, false, false, false, false, false, false, false, false};
  }
  bool operator==(const TimingRules&) const = default;
};

/// Stored widths in bits.
struct Precision {
  int64_t activation = 8;
  int64_t weight = 8;
  int64_t partial_sum = 8;
  int64_t cache = 8;  // of a language model's keys and values
  bool operator==(const Precision&) const = default;
};

/// Where a cell's errors come from: the settings of Device, a published fit, or the chip's own measurements.
enum class CellModel : uint8_t { Generic, Pcm, PcmHermes, Reram, Table };
constexpr std::array<std::string_view, 5> kCellModelNames = {"generic", "pcm", "pcm_hermes", "reram", "table"};

struct CellTable;  // ir/target/cell_table.h

/// What `--numerics device` simulates. Noise is a standard deviation, as a fraction of a cell's full conductance.
struct Device {
  bool differential = false;    // signed weights as pairs of columns, instead of by an offset
  bool sign_in_slices = false;  // pairs have slices for the sign bit too
  bool lossless_adc = false;    // ignore adc.bits
  bool calibrate_adc = true;    // else an ADC spans the largest possible column sum
  CellModel model = CellModel::Generic;
  std::shared_ptr<const CellTable> table;
  double max_conductance_us = 25;
  double on_off_ratio = 0;  // 0: an empty cell conducts nothing
  double wire_ohms = 0;     // from one cell to the next
  double row_ohms = 0;      // in addition, along a row
  double column_ohms = 0;
  double programming_noise = 0;
  double read_noise = 0;
  double dac_noise = 0;  // fractions of a converter's full range
  double adc_noise = 0;
  double die_spread = 0;  // standard deviation of a gain that all cells of a chip share
  double stuck_off = 0;   // fractions of all cells
  double stuck_on = 0;
  double drift_exponent = 0;
  double drift_spread = 0;  // standard deviation of the exponent between cells
  double drift_seconds = 1;
  bool drift_compensation = false;  // the digital side measures how much a tile has faded, and undoes that
  int64_t seed = 1;

  bool is_random() const { return read_noise > 0 || has_noisy_converters() || cells_vary(); }
  bool has_noisy_converters() const { return dac_noise > 0 || adc_noise > 0; }
  bool has_resistive_wires() const { return wire_ohms > 0 || row_ohms > 0 || column_ohms > 0; }
  bool cells_vary() const {
    return model != CellModel::Generic || programming_noise > 0 || stuck_off > 0 || stuck_on > 0 || drift_spread > 0 ||
           die_spread > 0;
  }
  Device without_wires() const {
    Device ideal = *this;
    ideal.wire_ohms = ideal.row_ohms = ideal.column_ohms = 0;
    return ideal;
  }
  bool operator==(const Device&) const = default;
};

/// Square millimetres, each for one instance.
struct Areas {
  double crossbar = 0.000067;
  double adc = 0.0012;
  double dac = 1.66e-7;
  double sample_hold = 4e-8;     // per column
  double shift_adder = 0.00006;  // per crossbar
  double vector_lane = 0.0003;
  double memory_kib = 0.0013;
  double router = 0.0375;
  double adder = 4.8e-6;        // one bit of an adder tree
  double other = 0;             // once for the chip
  double buffer_kib = 0.00105;  // of a line buffer or an accumulator
  double stage_lane = 0.0002;
  double duplex = 0.005;     // in each core
  double multicast = 0.004;  // in each router
  double bank = 0.00002;     // of an array
  double rob_entry = 0;
  double loops = 0;  // in each core
  bool operator==(const Areas&) const = default;
};

/// How setting a part's size changes its costs.
struct Scaling {
  static constexpr double kByTable = 0;  // for one of the ADC's factors

  bool enabled = true;
  bool converters_follow_size = false;  // DACs ~ rows, and ADCs ~ columns
  double adc_time_exponent = 1;         // time ~ bits ^ exponent
  double adc_energy_per_bit = 2;        // factor for each added bit
  double adc_area_per_bit = 2;          // factor for each added bit
  double crossbar_time_exponent = 1;    // time ~ rows ^ exponent
  double crossbar_energy_exponent = 1;  // energy ~ cells ^ exponent
  double crossbar_area_exponent = 1;    // area ~ cells ^ exponent
  double dac_energy_per_bit = 1;
  double dac_area_per_bit = 1;
  double memory_energy_exponent = 0;  // a local access ~ words ^ exponent
  double memory_static_exponent = 0;  // its leakage ~ bytes ^ exponent
  double width_exponent = 0;          // an access, a flit or a vector step ~ its width ^ exponent
  double width_area_exponent = 0;     // a port or a router ~ what it carries ^ exponent
  double speed_exponent = 0;          // a circuit's area ~ (1 / its time) ^ exponent
  double cell_exponent = 0;           // a cell's costs ~ its bits ^ exponent
  double adc_rate_area_exponent = 0;
  double adc_rate_energy_exponent = 0;  // above the rate at which the energy begins to rise
  double threshold = 0.4;               // of the transistors, as a share of the node's usual supply
  bool operator==(const Scaling&) const = default;
};

}  // namespace pimcc
