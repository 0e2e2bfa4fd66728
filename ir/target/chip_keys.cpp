#include "ir/target/chip_keys.h"

#include <cmath>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"

namespace pimcc {
namespace {

void check_range(const ChipKey& key, double number, const std::string& label) {
  if (!(number >= key.least && number <= key.most)) {
    fail("'{}' is {}, but must be from {} to {}", label, number, key.least, key.most);
  }
}

Json to_json(CellModel model) { return kCellModelNames[static_cast<size_t>(model)]; }
Json to_json(const Json& number) { return number; }

CellModel parse_cell_model(const std::string& text, const std::string& label) {
  const std::vector<std::string> names(kCellModelNames.begin(), kCellModelNames.end());
  const auto found = std::ranges::find(names, lower_case(trim(text)));
  if (found == names.end())
    fail("'{}' is '{}', but must be one of {}{}", label, text, join(names, ", "), did_you_mean(text, names));
  return static_cast<CellModel>(found - names.begin());
}

constexpr double kShortestPeriod = 1e-3;
constexpr double kMostCycles = 1e6;
constexpr double kWidest = 1 << 20;

void add_memory(std::vector<ChipKey>& keys, const std::string& name, Memory& memory, const std::string& pimsim,
                double least_bytes, double most_bytes) {
  using enum Quantity;
  keys.insert(keys.end(),
              {{name + ".bytes", &memory.bytes, Bytes, least_bytes, most_bytes, pimsim + "memory_size"},
               {name + ".width", &memory.width, Bytes, 1, kWidest, pimsim + "data_width"},
               {name + ".period", &memory.period_ns, Period, kShortestPeriod, 1e6, pimsim + "period"},
               {name + ".read_cycles", &memory.read_cycles, Plain, 0, kMostCycles, pimsim + "read_latency_cycle"},
               {name + ".write_cycles", &memory.write_cycles, Plain, 0, kMostCycles, pimsim + "write_latency_cycle"},
               {name + ".read_energy", &memory.read_pj, Picojoules, 0, 1e9, pimsim + "read_dynamic_energy"},
               {name + ".write_energy", &memory.write_pj, Picojoules, 0, 1e9, pimsim + "write_dynamic_energy"},
               {name + ".static_power", &memory.static_mw, Milliwatts, 0, 1e9, pimsim + "static_power"}});
}

void add_stage(std::vector<ChipKey>& keys, const std::string& name, Stage& stage) {
  using enum Quantity;
  const std::string pimsim = "core_config.matrix_config." + name;
  keys.insert(keys.end(), {{name + ".cycles", &stage.cycles, Plain, 0, kMostCycles, pimsim + "_latency_cycle"},
                           {name + ".static_power", &stage.static_mw, Milliwatts, 0, 1e15, pimsim + "_static_power"},
                           {name + ".dynamic_power", &stage.dynamic_mw, Milliwatts, 0, 1e15, pimsim + "_dynamic_power"},
                           {name + ".energy", &stage.use_pj, Picojoules, 0, 1e15}});
}

void add_converter(std::vector<ChipKey>& keys, const std::string& name, Converter& converter) {
  const std::string pimsim = "core_config.matrix_config." + name;
  keys.push_back({name + ".bits", &converter.bits, Quantity::Bits, 1, 32, pimsim + "_resolution"});
  keys.push_back({name + ".count", &converter.count, Quantity::Plain, 1, kWidest, pimsim + "_count"});
  add_stage(keys, name, converter);
}

}  // namespace

Json ChipKey::value() const {
  return std::visit([](const auto* stored) { return to_json(*stored); }, field);
}

void ChipKey::assign(const Json& value, const std::string& label) const {
  const std::string text = value.is_string() ? value.as_string() : value.dump().substr(0, 60);
  if (bool* const* flag = std::get_if<bool*>(&field)) {
    const std::string word = lower_case(trim(text));
    **flag = word == "true" || word == "1" || word == "on" || word == "yes";
    if (**flag || word == "false" || word == "0" || word == "off" || word == "no") return;
    fail("'{}' must be true or false, not '{}'", label, text);
  }
  if (CellModel* const* model = std::get_if<CellModel*>(&field)) {
    **model = parse_cell_model(text, label);
    return;
  }
  const double number = parse_amount(text, quantity, label).value();
  check_range(*this, number, label);
  if (double* const* real = std::get_if<double*>(&field)) {
    **real = number;
  } else if (number == std::floor(number)) {
    *std::get<int64_t*>(field) = static_cast<int64_t>(number);
  } else {
    fail("'{}' must be a whole number, not '{}'", label, text);
  }
}

void ChipKey::check(const std::string& label) const {
  if (const Json number = value(); number.is_number()) check_range(*this, number.as_double(), label);
}

std::vector<ChipKey> chip_keys(Chip& chip) {
  using enum Quantity;
  const std::string core = "core_config.";
  const std::string matrix = core + "matrix_config.";
  std::vector<ChipKey> keys = {
      {"core.count", &chip.cores, Plain, 1, limits::kCores, "core_cnt"},
      {"core.period", &chip.period_ns, Period, kShortestPeriod, 1e6, core + "period"},
      {"core.rob_size", &chip.rob_size, Plain, 1, 65536, core + "rob_size"},
      {"core.controller_static_power", &chip.controller_static_mw, Milliwatts, 0, 1e9,
       core + "controller_static_power"},
      {"core.other_static_power", &chip.other_static_mw, Milliwatts, 0, 1e9, core + "scalar_static_power"},
      {"core.power_gating", &chip.power_gating},
      {"crossbar.count", &chip.crossbar.count, Plain, 1, 1 << 24, matrix + "xbar_array_count"},
      {"crossbar.rows", &chip.crossbar.rows, Plain, 1, 65536},
      {"crossbar.columns", &chip.crossbar.columns, Plain, 1, 65536},
      {"crossbar.cell_bits", &chip.crossbar.cell_bits, Bits, 1, 32, matrix + "cell_precision"},
      {"crossbar.period", &chip.crossbar.period_ns, Period, kShortestPeriod, 1e6, matrix + "period"},
      {"crossbar.pipelined", &chip.crossbar.pipelined, Plain, 0, 1, matrix + "pipeline_mode"},
      {"crossbar.read_time", &chip.crossbar.read_ns, Nanoseconds, 0, 1e9, matrix + "xbar_latency"},
      {"crossbar.read_power", &chip.crossbar.read_mw, Milliwatts, 0, 1e9, matrix + "xbar_read_power"},
      {"crossbar.read_energy", &chip.crossbar.read_pj, Picojoules},
      {"crossbar.product_energy", &chip.crossbar.product_pj, Picojoules},
      {"crossbar.static_power", &chip.crossbar.static_mw, Milliwatts},
      {"crossbar.digital", &chip.crossbar.digital},
      {"crossbar.signed_cells", &chip.crossbar.signed_cells},
      {"crossbar.rewritable", &chip.crossbar.rewritable},
      {"crossbar.write_time", &chip.crossbar.write_ns, Nanoseconds},
      {"crossbar.write_energy", &chip.crossbar.write_pj, Picojoules},
      {"crossbar.endurance", &chip.crossbar.endurance, Plain, 1, 1e30},
  };
  add_stage(keys, "input_buffer", chip.input_buffer);
  add_converter(keys, "dac", chip.dac);
  keys.push_back({"dac.pulse_width", &chip.dac.pulse_width});
  keys.push_back({"dac.signed_inputs", &chip.dac.signed_inputs});
  add_stage(keys, "sample_hold", chip.sample_hold);
  add_converter(keys, "adc", chip.adc);
  keys.push_back({"adc.shared_by", &chip.adc.shared_by, Plain, 1, 65536});
  keys.push_back({"adc.integrated_bits", &chip.adc.integrated_bits, Bits, 0, 16});
  keys.push_back({"adder_tree.level_time", &chip.adder_tree.level_ns, Nanoseconds});
  keys.push_back({"adder_tree.energy", &chip.adder_tree.adder_pj, Picojoules});
  add_stage(keys, "shift_adder", chip.shift_adder);
  add_stage(keys, "output_buffer", chip.output_buffer);
  add_memory(keys, "local_memory", chip.local_memory, core + "local_memory_config.", 1, 0x1p31);
  add_memory(keys, "global_memory", chip.global_memory, "global_memory_config.", 0, 0x1p50);
  VectorUnit& vector = chip.vector;
  keys.insert(
      keys.end(),
      {{"vector.width", &vector.width, Plain, 1, kWidest, core + "vector_width"},
       {"vector.cycles", &vector.cycles, Plain, 0, kMostCycles, core + "vector_latency_cycle"},
       {"vector.alu_energy", &vector.alu_pj, Picojoules, 0, 1e9, core + "vector_alu_dynamic_energy"},
       {"vector.read_energy", &vector.register_read_pj, Picojoules, 0, 1e9, core + "vector_reg_read_dynamic_energy"},
       {"vector.write_energy", &vector.register_write_pj, Picojoules, 0, 1e9, core + "vector_reg_write_dynamic_energy"},
       {"vector.static_power", &vector.static_mw, Milliwatts, 0, 1e9, core + "vector_alu_static_power"},
       {"network.rows", &chip.network.rows, Plain, 1, limits::kCores},
       {"network.columns", &chip.network.columns, Plain, 1, limits::kCores},
       {"network.bus_width", &chip.network.bus_width, Bytes, 1, kWidest, "network_config.bus_width"},
       {"network.base_time", &chip.network.base_ns, Nanoseconds},
       {"network.hop_time", &chip.network.hop_ns, Nanoseconds},
       {"network.global_time", &chip.network.global_ns, Nanoseconds},
       {"network.flit_energy", &chip.network.flit_pj, Picojoules},
       {"network.hop_energy", &chip.network.hop_pj, Picojoules},
       {"network.global_core", &chip.network.global_core, Plain, Network::kMiddleOfFirstRow, limits::kCores - 1},
       {"network.router_static_power", &chip.network.router_static_mw, Milliwatts},
       {"link.bandwidth", &chip.link.bytes_per_ns, Bandwidth, 1e-3, 1e9},
       {"link.latency", &chip.link.latency_ns, Nanoseconds},
       {"link.energy", &chip.link.bit_pj, Picojoules},
       {"rules.exact_mvmul_read", &chip.rules.exact_mvmul_read},
       {"rules.load_reply", &chip.rules.load_reply},
       {"rules.write_after_write", &chip.rules.write_after_write},
       {"rules.exact_ranges", &chip.rules.exact_ranges},
       {"rules.round_up_passes", &chip.rules.round_up_passes},
       {"rules.one_element_results", &chip.rules.one_element_results},
       {"rules.whole_chip_static", &chip.rules.whole_chip_static},
       {"rules.scalar_load_waits", &chip.rules.scalar_load_waits},
       {"rules.pipelined_links", &chip.rules.pipelined_links},
       {"rules.link_contention", &chip.rules.link_contention},
       {"rules.packed_elements", &chip.rules.packed_elements},
       {"rules.skip_unused_lines", &chip.rules.skip_unused_lines},
       {"rules.fractional_cycles", &chip.rules.fractional_cycles},
       {"precision.activation", &chip.precision.activation, Bits, 1, 32},
       {"precision.weight", &chip.precision.weight, Bits, 1, 32},
       {"precision.partial_sum", &chip.precision.partial_sum, Bits, 1, 32},
       {"device.differential", &chip.device.differential},
       {"device.sign_in_slices", &chip.device.sign_in_slices},
       {"device.lossless_adc", &chip.device.lossless_adc},
       {"device.calibrate_adc", &chip.device.calibrate_adc},
       {"device.model", &chip.device.model},
       {"device.max_conductance", &chip.device.max_conductance_us, Microsiemens, 1e-6, 1e6},
       {"device.on_off_ratio", &chip.device.on_off_ratio, Plain, 0, 1e15},
       {"device.wire_resistance", &chip.device.wire_ohms, Ohms, 0, 1e4},
       {"device.programming_noise", &chip.device.programming_noise, Plain, 0, 10},
       {"device.read_noise", &chip.device.read_noise, Plain, 0, 10},
       {"device.stuck_off", &chip.device.stuck_off, Plain, 0, 1},
       {"device.stuck_on", &chip.device.stuck_on, Plain, 0, 1},
       {"device.drift_exponent", &chip.device.drift_exponent, Plain, 0, 1},
       {"device.drift_spread", &chip.device.drift_spread, Plain, 0, 1},
       {"device.drift_time", &chip.device.drift_seconds, Seconds, 1, 1e12},
       {"device.drift_compensation", &chip.device.drift_compensation},
       {"device.seed", &chip.device.seed, Plain, 0, 1e15},
       {"area.crossbar", &chip.area.crossbar, Area},
       {"area.adc", &chip.area.adc, Area},
       {"area.dac", &chip.area.dac, Area},
       {"area.sample_hold", &chip.area.sample_hold, Area},
       {"area.shift_adder", &chip.area.shift_adder, Area},
       {"area.vector_lane", &chip.area.vector_lane, Area},
       {"area.memory_kib", &chip.area.memory_kib, Area},
       {"area.router", &chip.area.router, Area},
       {"area.adder", &chip.area.adder, Area},
       {"area.other", &chip.area.other, Area},
       {"scaling.enabled", &chip.scaling.enabled},
       {"scaling.converters_follow_size", &chip.scaling.converters_follow_size},
       {"scaling.adc_time_exponent", &chip.scaling.adc_time_exponent, Plain, 0, 4},
       {"scaling.adc_energy_per_bit", &chip.scaling.adc_energy_per_bit, Plain, 0, 8},
       {"scaling.adc_area_per_bit", &chip.scaling.adc_area_per_bit, Plain, 0, 8},
       {"scaling.dac_energy_per_bit", &chip.scaling.dac_energy_per_bit, Plain, 1, 8},
       {"scaling.dac_area_per_bit", &chip.scaling.dac_area_per_bit, Plain, 1, 8},
       {"scaling.memory_energy_exponent", &chip.scaling.memory_energy_exponent, Plain, 0, 4},
       {"scaling.memory_static_exponent", &chip.scaling.memory_static_exponent, Plain, 0, 4},
       {"scaling.width_exponent", &chip.scaling.width_exponent, Plain, 0, 4},
       {"scaling.crossbar_time_exponent", &chip.scaling.crossbar_time_exponent, Plain, 0, 4},
       {"scaling.crossbar_energy_exponent", &chip.scaling.crossbar_energy_exponent, Plain, 0, 4},
       {"scaling.crossbar_area_exponent", &chip.scaling.crossbar_area_exponent, Plain, 0, 4}});
  return keys;
}

std::vector<std::pair<std::string, Stage*>> stages_of(Chip& chip) {
  return {{"input_buffer", &chip.input_buffer}, {"dac", &chip.dac},
          {"sample_hold", &chip.sample_hold},   {"adc", &chip.adc},
          {"shift_adder", &chip.shift_adder},   {"output_buffer", &chip.output_buffer}};
}

void build_mesh(Chip& chip) {
  // A full rectangle if one is no more than twice as wide as high; otherwise a square with its last row partly empty.
  const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(chip.cores)));
  int64_t rows = side;
  while (chip.cores % rows != 0) --rows;
  chip.network.columns = chip.cores / rows <= 2 * rows ? chip.cores / rows : side + 1;
  chip.network.rows = (chip.cores + chip.network.columns - 1) / chip.network.columns;
  chip.network.table.reset();
}

}  // namespace pimcc
