#include "tests/random/random_case.h"

#include "ir/base/arithmetic.h"
#include "ir/base/files.h"
#include "ir/base/npy.h"
#include "ir/formats/chip_file.h"
#include "ir/formats/graph_text.h"
#include "ir/target/kind_keys.h"
#include "tests/random/dice.h"
#include "tools/driver/compile.h"

namespace pimcc::testing {
namespace {

std::vector<ChipSetting> random_kind_of_array(Dice& dice) {
  if (dice.one_in(8)) return {{"crossbar.digital", "true"}};
  std::vector<ChipSetting> settings;
  for (const char* key : {"dac.pulse_width", "dac.signed_inputs", "crossbar.signed_cells", "core.power_gating"})
    settings.push_back({key, dice.one_in(4) ? "true" : "false"});
  if (dice.one_in(4)) settings.push_back({"dac.bits", dice.pick({"2", "3"})});
  if (dice.one_in(4)) settings.push_back({"adc.integrated_bits", dice.pick({"3", "4", "8"})});
  if (dice.one_in(4)) settings.push_back({"adc.shared_by", dice.pick({"2", "3", "8", "1000"})});
  if (dice.one_in(4)) settings.push_back({"adc.cycles", dice.pick({"0.3", "1.125", "2.5"})});
  if (dice.one_in(8)) settings.push_back({"crossbar.product_energy", "1nJ"});
  if (dice.one_in(8)) settings.push_back({"crossbar.phases", "4"});
  if (dice.one_in(4)) {
    settings.push_back({"technology.node", dice.pick({"14", "22", "45"})});
    settings.push_back({"technology.voltage", dice.pick({"0.7", "0.9", "1.15"})});
  }
  return settings;
}

/// Each part is there or not, whatever the preset has.
void draw_streams(Chip& chip, Dice& dice) {
  std::vector<ChipSetting> settings;
  for (const char* key : {"core.loops", "core.duplex", "stages.scale", "stages.add", "stages.activate", "stages.pool",
                          "stages.chaining", "network.multicast"})
    settings.push_back({key, dice.one_in(4) ? "false" : "true"});
  for (const char* key : {"resident.io", "resident.weights"})
    settings.push_back({key, dice.one_in(8) ? "true" : "false"});
  const int64_t window_bytes = chip.crossbar.rows * bytes_for_bits(chip.precision.activation);
  const int64_t sum_bytes = chip.weights_per_row() * bytes_for_bits(chip.precision.partial_sum);
  const int64_t cluster_cores = dice.pick({0, 1, 3, 16});
  for (const auto& [key, number] : std::initializer_list<std::pair<const char*, int64_t>>{
           {"line_buffer.bytes", window_bytes * dice.pick({0, 1, 4, 100})},
           {"accumulator.bytes", sum_bytes * dice.pick({0, 1, 4, 100, 100})},
           {"stages.width", dice.pick({1, 16, 64})},
           {"stages.feed_width", dice.pick({0, 0, 3, 256})},
           {"core.instruction_bytes", dice.pick({0, 256, 1 << 17})},
           {"cluster.cores", cluster_cores},
           {"cluster_memory.bytes", cluster_cores == 0 ? 0 : dice.pick({0, 300, 1 << 20})},
           {"shared_memory.bytes", dice.pick({0, 1000, 1 << 20})},
           {"local_memory.banks", dice.pick({1, 1, 4})},
           {"crossbar.bank_rows", dice.pick({0, 0, 4, 32})},
           {"crossbar.bank_columns", dice.pick({0, 0, 4, 32})}})
    settings.push_back({key, std::to_string(number)});
  if (chip.crossbar.digital && dice.one_in(2)) settings.push_back({"crossbar.systolic", "true"});
  apply_settings(chip, settings);
}

/// It has the first kind's widths and cells, so the same buffers do for it.
void add_kind_of_core(Chip& chip, const std::string& name, Dice& dice) {
  std::vector<ChipSetting> settings = {
      {"core.count", dice.pick({"1", "1", "2", "5"})},
      {"crossbar.count", dice.pick({"0", "1", "3", "50"})},
      {"crossbar.rows", std::to_string(dice.between(1, chip.crossbar.rows))},
      {"crossbar.columns", std::to_string(chip.crossbar.columns)},
      {"crossbar.read_time", dice.pick({"1", "30", "1000"})},
      {"crossbar.rewritable", chip.crossbar.second_set || dice.one_in(2) ? "true" : "false"},
      {"vector.width", dice.pick({"1", "16", "256"})}};
  if (dice.one_in(2)) settings.push_back({"accumulator.bytes", "0"});
  if (dice.one_in(2))
    settings.push_back({"precision.partial_sum", std::to_string(dice.between(1, chip.precision.partial_sum))});
  if (dice.one_in(2)) {
    settings.insert(settings.end(), {{"crossbar.digital", "true"},
                                     {"dac.pulse_width", "false"},
                                     {"crossbar.phases", "1"},
                                     {"adc.integrated_bits", "0"},
                                     {"adc.shared_by", "1"}});
  }
  for (ChipSetting& setting : settings) setting.key = kind_key(name, setting.key);
  apply_settings(chip, settings);
}

Chip random_chip(Dice& dice) {
  const int64_t rows = dice.pick<int64_t>({4, 5, 8, 8, 16, 16, 32, 64, 128, 128, 1024, dice.between(4, 300)});
  const int64_t columns = dice.pick<int64_t>({4, 7, 8, 8, 16, 16, 32, 64, 128, 128, 512, dice.between(4, 300)});
  const int64_t weight_bits = dice.pick({4, 8, 8, 8, 16});
  const bool is_differential = dice.one_in(8);
  // A row holds at least one weight.
  const int64_t narrowest_cell = ceil_div(weight_bits, is_differential ? columns / 2 : columns);
  const auto width = [&] { return dice.one_in(4) ? dice.between(1, 32) : dice.pick({4, 8, 8, 16}); };
  std::vector<std::pair<std::string, int64_t>> numbers = {
      {"core.count", dice.one_in(2) ? dice.between(1, 6) : dice.between(1, 64)},
      {"core.rob_size", dice.pick<int64_t>({1, 1, 2, 3, 8, 16, dice.between(1, 2000)})},
      {"crossbar.rows", rows},
      {"crossbar.columns", columns},
      {"crossbar.cell_bits", std::max<int64_t>(dice.pick({1, 2, 3, 4, 5, 8, 8}), narrowest_cell)},
      {"precision.weight", weight_bits},
      {"precision.activation", width()},
      {"precision.partial_sum", width()},
      {"local_memory.bytes", dice.one_in(2) ? dice.between(256, 8192) : dice.pick({16384, 65536, 1 << 20})}};
  // Other costs steer the compiler to other mappings and orders of messages.
  for (const char* key : {"local_memory.width", "network.bus_width", "network.hop_time", "vector.width", "adc.count"}) {
    if (dice.one_in(4)) numbers.emplace_back(key, dice.pick({1, 3, 16, 1000}));
  }
  std::vector<ChipSetting> settings{{"device.differential", is_differential ? "true" : "false"}};
  for (const auto& [key, number] : numbers) settings.push_back({key, std::to_string(number)});
  Chip chip = load_chip(dice.pick({"mesh64", "isaac168", "mesh256", "reference"}));
  settings.push_back({"vector.format", dice.pick({"bfloat16", "float16", "float32"})});
  for (const char* key : {"device.programming_noise", "device.dac_noise", "device.adc_noise", "device.die_spread"}) {
    if (dice.one_in(16)) settings.push_back({key, "0.01"});
  }
  apply_settings(chip, settings);
  if (dice.one_in(2)) apply_settings(chip, random_kind_of_array(dice));
  const bool has_streams = dice.one_in(2);
  if (has_streams) draw_streams(chip, dice);
  // A crossbar's product cannot be cut, and it is added to sums of the same size.
  const int64_t product_bytes = chip.weights_per_row() * bytes_for_bits(chip.precision.partial_sum);
  if (chip.local_memory.bytes < 3 * product_bytes)
    set_chip_key(chip, "local_memory.bytes", std::to_string(3 * product_bytes));
  chip.rules = has_streams || dice.one_in(2) ? TimingRules::strict() : TimingRules::pimsim();
  if (dice.one_in(4)) chip.rules.pipelined_links = dice.one_in(2);
  if (dice.one_in(4)) chip.rules.link_contention = dice.one_in(2);
  if (dice.one_in(4)) chip.rules.packed_elements = dice.one_in(2);
  if (dice.one_in(4)) chip.rules.skip_unused_lines = dice.one_in(2);
  if (dice.one_in(4)) chip.rules.fractional_cycles = dice.one_in(2);
  if (dice.one_in(4)) chip.rules.number_formats = dice.one_in(2);
  if (dice.one_in(2)) chip.network.global_core = dice.index(chip.cores);
  return chip;
}

void give_enough_crossbars(Chip& chip, const Graph& graph, Dice& dice) {
  const int64_t share = ceil_div(std::max<int64_t>(smallest_chip(graph, chip).crossbars, 1), chip.cores);
  int64_t count = share * dice.pick({1, 1, 2, 3, 10}) + dice.pick({0, 0, 1, 7});
  do {
    set_chip_key(chip, "crossbar.count", std::to_string(count));
    count += 1 + count / 8;
  } while (smallest_chip(graph, chip).cores > chip.cores);
}

void use_several_chips(Chip& chip, Dice& dice) {
  apply_settings(chip, {{"chips", dice.pick({"2", "2", "3", "5"})},
                        {"link.bandwidth", dice.pick({"0.1", "6.4", "1000"})},
                        {"link.latency", dice.pick({"0", "20", "1000"})}});
}

void make_too_small(Chip& chip, const Graph& graph, Dice& dice) {
  const int64_t share = dice.between(1, std::max<int64_t>(smallest_chip(graph, chip).crossbars, 1));
  if (chip.cores > share) {
    const int64_t cores = std::max<int64_t>(share / chip.chips / dice.between(1, 3), 1);
    apply_settings(chip, {{"core.count", std::to_string(cores)}, {"network.global_core", "-1"}});
  }
  apply_settings(chip, {{"crossbar.count", std::to_string(std::max<int64_t>(share / chip.cores, 1))},
                        {"crossbar.rewritable", "true"},
                        {"crossbar.second_set", dice.one_in(3) ? "true" : "false"},
                        {"crossbar.write_time", dice.pick({"0", "2", "86", "10000"})}});
}

constexpr int64_t kCasesPerSearch = 25;  // a search compiles a case a hundred times

CompileOptions random_options(Dice& dice) {
  CompileOptions options;
  options.scheduler = dice.pick({SchedulerKind::Peft, SchedulerKind::Dcp});
  options.objective = dice.pick({Objective::Latency, Objective::Latency, Objective::Throughput, Objective::Energy});
  options.dcp_window = dice.pick({0, 7, 4000});
  while (dice.one_in(4)) options.disabled.set(dice.index(options.disabled.size()));
  options.effort = dice.one_in(kCasesPerSearch) ? 1 : 0;
  // Without a window, DCP's time grows with the square of the tasks, which a search cannot afford.
  if (options.scheduler == SchedulerKind::Dcp && options.dcp_window == 0) options.effort = 0;
  return options;
}

/// None needs more crossbars, or a larger product, than the chip's own widths.
LayerSettings random_settings(Dice& dice, const Chip& chip) {
  const auto width = [&](int64_t most) { return static_cast<int32_t>(dice.one_in(2) ? 0 : dice.between(1, most)); };
  const int32_t weight = width(chip.precision.weight);
  const bool keeps_row = weight > 1 && chip.weights_per_row(weight, chip.device.differential) <= chip.weights_per_row();
  const char* own_device = dice.pick({"device.read_noise=0.02", "device.model=pcm,device.on_off_ratio=30",
                                      "device.adc_noise=0.01,device.lossless_adc=true"});
  return {.weight = keeps_row ? weight : 0,
          .activation = width(8 * bytes_for_bits(chip.precision.activation)),
          .partial_sum = width(chip.precision.partial_sum),
          .adc_bits = width(12),
          .unit = dice.one_in(3) ? LayerUnit::Digital : LayerUnit::Any,
          .device = dice.one_in(3) ? LayerDevice::parse(own_device) : LayerDevice{}};
}

/// Small graphs leave the cost model few reasons to choose the rarer mappings.
void override_some_layers(CompileOptions& options, const Graph& graph, const Chip& chip, Dice& dice) {
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Conv && node.prim != Prim::Dense) continue;
    const std::string& layer = graph.layers[node.layer];
    if (dice.one_in(4)) options.layers.push_back({pattern_for(layer), random_settings(dice, chip)});
    if (dice.one_in(4)) options.layers.push_back({layer, {.replicas = static_cast<int32_t>(dice.between(1, 4))}, true});
    const auto kind = static_cast<int32_t>(dice.index(chip.kind_count()));
    if (const Crossbar& array = chip.parts_of_kind(kind).crossbar; kind > 0 && array.count > 0 && array.rewritable)
      options.layers.push_back({pattern_for(layer), {.core = std::string(chip.kind_name(kind))}});
    if (node.prim == Prim::Dense || dice.one_in(2)) continue;
    std::string lowering = dice.pick({"im2col", "rows", "kn2row", "kn2row-x", "kn2row-y"});
    if (dice.one_in(2)) lowering += dice.pick({":1x2", ":2x1", ":2x2", ":1x4"});
    options.layers.push_back({layer, {.lowering = lowering}, true});
  }
}

}  // namespace

Case random_case(uint64_t seed, bool beyond_one_chip) {
  Dice dice(seed);
  Case subject{random_graph(dice.seed()), random_chip(dice), random_options(dice)};
  const int64_t kind = dice.between(beyond_one_chip ? 1 : -3, 4);
  if (kind >= 3) use_several_chips(subject.chip, dice);
  give_enough_crossbars(subject.chip, subject.model.graph, dice);
  if (kind >= 1 && kind <= 3) make_too_small(subject.chip, subject.model.graph, dice);
  for (const char* name : {"second", "third"}) {
    if (dice.one_in(6)) add_kind_of_core(subject.chip, name, dice);
  }
  if (dice.one_in(2)) override_some_layers(subject.options, subject.model.graph, subject.chip, dice);
  subject.model.graph.batch = dice.pick({1, 1, 3});
  for (const char* key :
       {"crossbar.input_share", "crossbar.weight_share", "dac.data_share", "adc.data_share", "network.data_share"})
    set_chip_key(subject.chip, key, dice.pick({"0", "0.3", "1"}));
  return subject;
}

std::string save_case(const Case& subject, const std::filesystem::path& folder) {
  std::filesystem::remove_all(folder);
  write_file(folder / "graph.ir", print_graph(subject.model.graph));
  write_file(folder / "chip.json", chip_to_line(subject.chip) + "\n");
  for (size_t i = 0; i < subject.model.inputs.size(); ++i)
    write_npy(folder / fmt::format("input_{}.npy", i), subject.model.inputs[i]);
  const CompileOptions& options = subject.options;
  std::string command = fmt::format("pimcc run {0}/graph.ir --data {0} --target {0}/chip.json", folder.string());
  if (options.scheduler == SchedulerKind::Dcp)
    command += fmt::format(" --scheduler dcp --dcp-window {}", options.dcp_window);
  if (options.objective == Objective::Throughput) command += " --objective throughput";
  if (options.objective == Objective::Energy) command += " --objective energy";
  command += fmt::format(" --effort {}", options.effort);
  for (size_t i = 0; i < options.disabled.size(); ++i) {
    if (options.disabled[i]) command += fmt::format(" --disable {}", kOptimizationNames[i]);
  }
  for (const auto& [pattern, settings, is_exact] : options.layers) {
    if (settings != LayerSettings{}) command += fmt::format(" --layer '{}' {}", pattern, settings.text());
  }
  return command;
}

}  // namespace pimcc::testing
