#include "ir/formats/pimsim_chip.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <utility>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/chip_keys.h"
#include "ir/target/description.h"

namespace pimcc {
namespace {

constexpr int64_t kDefaultSwitchId = -10;
/// Their static powers add up to core.other_static_power.
constexpr std::array kOtherParts = {"inst_fetch", "inst_decode", "inst_decode_offset", "reg_file", "transfer"};

const Json* find_path(const Json& root, std::string_view path) {
  const Json* json = &root;
  for (const std::string& step : split(path, '.')) {
    if (json != nullptr) json = json->find(step);
  }
  return json;
}

void set_path(Json& root, std::string_view path, Json value) {
  const std::vector<std::string> steps = split(path, '.');
  Json* json = &root;
  for (size_t i = 0; i + 1 < steps.size(); ++i) json = &json->child(steps[i]);
  json->set(steps.back(), std::move(value));
}

void read_pair(const Json& config, const std::string& path, int64_t& first, int64_t& second, double most) {
  const Json* pair = find_path(config, path);
  if (pair == nullptr) return;
  if (pair->items().size() != 2) fail("'{}' must be [rows, columns]", path);
  assign_field(&first, {Quantity::Plain, 1, most}, pair->items()[0], path);
  assign_field(&second, {Quantity::Plain, 1, most}, pair->items()[1], path);
}

std::string static_power_path(const std::string& part) { return "core_config." + part + "_static_power"; }

void list_costs(const Json& object, const std::string& prefix, std::vector<std::string>& paths) {
  for (const Json& member : object.members()) {
    const std::string path = prefix + member.key();
    const bool is_cost = path.ends_with("_power") || path.ends_with("_energy");
    if (member.is_object()) {
      list_costs(member, path + ".", paths);
    } else if (is_cost && !(member.is_number() && member.as_double() == 0)) {
      paths.push_back(path);
    }
  }
}

void add_static_power(const Json& config, const std::string& part, double& total) {
  const std::string path = static_power_path(part);
  double power = 0;
  if (const Json* value = find_path(config, path)) assign_field(&power, {Quantity::Milliwatts}, *value, path);
  total += power;
}

std::vector<double> read_costs(const Json& table, int64_t cores, int64_t switch_id) {
  const auto id_of = [&](int64_t index) { return index == cores ? switch_id : index; };
  const auto index_of = [&](const std::string& key) {
    int64_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    if (error != std::errc() || *end != '\0') fail("'{}' has the key '{}', which is no core id", table.key(), key);
    if (id == switch_id) return cores;
    return id >= 0 && id < cores ? id : int64_t{-1};
  };
  std::vector<const Json*> rows(cores + 1);
  for (const Json& row : table.members()) {
    if (const int64_t from = index_of(row.key()); from >= 0) rows[from] = &row;
  }
  std::vector<double> costs;
  for (int64_t from = 0; from <= cores; ++from) {
    if (rows[from] == nullptr) fail("'{}' has no row for {}; add the costs from it", table.key(), id_of(from));
    std::vector<double> row(cores + 1, -1);
    for (const Json& cost : rows[from]->members()) {
      const int64_t to = index_of(cost.key());
      if (to < 0) continue;
      row[to] = cost.is_number() ? cost.as_double() : -1;
      if (row[to] < 0 || row[to] > 1e9) {
        fail("{}[{}][{}] is {}, but must be from 0 to 1e9", table.key(), id_of(from), id_of(to), cost.dump());
      }
    }
    row[from] = 0;
    if (const auto missing = std::find(row.begin(), row.end(), -1); missing != row.end()) {
      fail("{}[{}][{}] is missing; every pair needs a cost", table.key(), id_of(from), id_of(missing - row.begin()));
    }
    costs.insert(costs.end(), row.begin(), row.end());
  }
  return costs;
}

bool follows_mesh(const Chip& mesh, const Chip& tabulated) {
  for (int64_t from = kGlobalMemory; from < mesh.cores; ++from) {
    for (int64_t to = kGlobalMemory; to < mesh.cores; ++to) {
      if (from == to) continue;
      if (mesh.flit_ns(from, to) != tabulated.flit_ns(from, to)) return false;
      if (mesh.flit_pj(from, to) != tabulated.flit_pj(from, to)) return false;
    }
  }
  return true;
}

void read_network(Chip& chip, const std::filesystem::path& file, int64_t switch_id) {
  if (std::error_code ignored; !std::filesystem::exists(file, ignored)) {
    fail(
        "'network_config.net_config_file_path' names '{}', which does not exist; put the file there, or remove the "
        "key to compute the costs from the mesh",
        file.string());
  }
  const Json json = Json::read(file);
  Chip tabulated = chip;
  try {
    tabulated.network.table = std::make_shared<NetworkTable>(NetworkTable{
        read_costs(json.at("latency"), chip.cores, switch_id), read_costs(json.at("energy"), chip.cores, switch_id)});
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
  Chip mesh = chip;
  mesh.network.flit_pj = tabulated.flit_pj(0, kGlobalMemory);
  chip = follows_mesh(mesh, tabulated) ? mesh : tabulated;
}

/// That format has whole cycles, and powers where pimcc also has energies. This keeps the time and the energy.
Chip in_pimsim_terms(Chip chip) {
  const double period_ns = chip.crossbar.period_ns;
  for (Stage* per_round : {&chip.shift_adder, &chip.output_buffer}) {
    const int64_t rounds = std::max<int64_t>(chip.crossbar.columns / chip.adc.count, 1);
    per_round->use_pj *= real(chip.crossbar.columns) / real(rounds);
  }
  for (Stage* stage : std::initializer_list<Stage*>{&chip.input_buffer, &chip.dac, &chip.sample_hold, &chip.adc,
                                                    &chip.shift_adder, &chip.output_buffer}) {
    const double cycles = std::ceil(stage->cycles - 1e-9);
    if (cycles > 0 && cycles != stage->cycles) stage->dynamic_mw *= stage->cycles / cycles;
    if (cycles > 0) stage->dynamic_mw += std::exchange(stage->use_pj, 0) / (cycles * period_ns);
    stage->cycles = std::abs(cycles);
  }
  if (chip.crossbar.read_ns > 0)
    chip.crossbar.read_mw += std::exchange(chip.crossbar.read_pj, 0) / chip.crossbar.read_ns;
  return chip;
}

/// Whether the key builds a part that pimsim-nn's chips lack, or changes how their memories are timed.
bool adds_part(std::string_view key) {
  constexpr std::array kKeys = {
      "core.loops",         "core.duplex",          "core.instruction_bytes", "core.instruction_energy",
      "line_buffer.bytes",  "accumulator.bytes",    "stages.scale",           "stages.add",
      "stages.activate",    "stages.pool",          "cluster_memory.bytes",   "shared_memory.bytes",
      "local_memory.banks", "local_memory.latency", "global_memory.banks",    "global_memory.latency",
      "network.multicast",  "resident.io",          "resident.weights",       "stages.chaining"};
  return std::ranges::any_of(kKeys, [&](std::string_view name) { return name == key; });
}

/// The key that builds such a part speaks for its costs.
bool is_cost_of_added_part(std::string_view key) {
  return key == "line_buffer.energy" || key == "accumulator.energy" || key == "stages.energy";
}

}  // namespace

std::vector<std::string> keys_lost_in_pimsim(const Chip& chip) {
  const Chip written = in_pimsim_terms(chip);
  std::vector<std::string> lost;
  for (const ChipKey& key : chip_keys()) {
    const bool is_of_arrays = key.name.starts_with("crossbar.") || key.name.starts_with("dac.") ||
                              key.name.starts_with("adc.") || key.name.ends_with(".energy");
    const bool is_written = !key.pimsim.empty() || key.name == "crossbar.rows" || key.name == "crossbar.columns";
    if (key.name.starts_with("scaler.")) continue;  // the rules of such a file make every conversion free
    if (key.name.ends_with("_share")) continue;     // that simulator's energy is for any data
    if (is_cost_of_added_part(key.name)) continue;
    if (key.name.starts_with("crossbar.write_") && !chip.crossbar.rewritable) continue;
    const bool is_lost = (is_of_arrays && !is_written) || adds_part(key.name);
    if (is_lost && key.value(written) != key.value({})) lost.emplace_back(key.name);
  }
  if (chip.kind_count() > 1) lost.emplace_back("kinds");
  if (chip.rules.fractional_cycles && written.adc.cycles != chip.adc.cycles)
    lost.emplace_back("the fraction of adc.cycles");
  return lost;
}

Chip chip_from_pimsim(const Json& config, const std::string& folder) {
  Chip chip;
  chip.rules = TimingRules::pimsim();
  chip.scaling.enabled = false;
  for (const ChipKey& key : chip_keys()) {
    const Json* value = key.pimsim.empty() ? nullptr : find_path(config, key.pimsim);
    if (value != nullptr) assign_field(key.field(chip), key.range, *value, key.pimsim);
  }
  for (const char* part : kOtherParts) add_static_power(config, part, chip.other_static_mw);
  add_static_power(config, "vector_reg", chip.vector.static_mw);
  read_pair(config, "core_config.matrix_config.xbar_size", chip.crossbar.rows, chip.crossbar.columns, 65536);
  chip.build_mesh();
  read_pair(config, "network_config.layout", chip.network.rows, chip.network.columns, limits::kCores);
  // pimsim-nn takes its costs from the tables alone, so it accepts a layout that is too small.
  if (chip.network.rows * chip.network.columns < chip.cores) chip.build_mesh();
  validate(chip);

  const Json* file = find_path(config, "network_config.net_config_file_path");
  if (file != nullptr && !file->as_string().empty()) {
    const Json* switch_id = config.find("global_memory_switch_id");
    read_network(chip, std::filesystem::path(folder) / file->as_string(),
                 switch_id != nullptr ? switch_id->as_int() : kDefaultSwitchId);
  }
  return chip;
}

std::vector<std::string> unread_pimsim_costs(const Json& config) {
  std::vector<std::string> paths;
  list_costs(config, "", paths);
  for (const ChipKey& key : chip_keys()) std::erase(paths, key.pimsim);
  for (const char* part : kOtherParts) std::erase(paths, static_power_path(part));
  std::erase(paths, static_power_path("vector_reg"));
  return paths;
}

Json chip_to_pimsim(const Chip& chip, const std::string& network_file) {
  if (chip.chips > 1) fail("pimsim-nn's format describes one chip; leave out {}", option_ref("chips"));
  const Chip written = in_pimsim_terms(chip);
  Json config = Json::object();
  for (const ChipKey& key : chip_keys()) {
    const bool unbounded = key.name == "global_memory.bytes" && chip.global_memory.bytes == 0;
    if (!key.pimsim.empty() && !unbounded) set_path(config, key.pimsim, key.value(written));
  }
  set_path(config, "core_config.matrix_config.xbar_size",
           Json::array().push(chip.crossbar.rows).push(chip.crossbar.columns));
  config.set("global_memory_switch_id", kDefaultSwitchId);
  config.child("core_config").set("global_memory_switch_id", kDefaultSwitchId);
  config.child("network_config")
      .set("bus_topology", "mesh")
      .set("layout", Json::array().push(chip.network.rows).push(chip.network.columns))
      .set("net_config_file_path", network_file);
  return Json::object().set("chip_config", config).set("sim_config", Json::object().set("sim_mode", 1));
}

Json network_to_pimsim(Chip chip) {
  chip.rules = TimingRules::pimsim();
  constexpr int64_t kMostCores = 1024;
  if (chip.cores > kMostCores)
    fail("pimsim-nn's network file lists every pair, so it is written for up to {} cores; use the native format",
         kMostCores);
  const auto id = [](int64_t end) { return std::to_string(end == kGlobalMemory ? kDefaultSwitchId : end); };
  Json latency = Json::object();
  Json energy = Json::object();
  for (int64_t from = kGlobalMemory; from < chip.cores; ++from) {
    Json& latency_row = latency.child(id(from));
    Json& energy_row = energy.child(id(from));
    for (int64_t to = kGlobalMemory; to < chip.cores; ++to) {
      if (from == to) continue;
      latency_row.set(id(to), chip.flit_ns(from, to));
      energy_row.set(id(to), chip.flit_pj(from, to));
    }
  }
  return Json::object().set("latency", std::move(latency)).set("energy", std::move(energy));
}

}  // namespace pimcc
