#include "tools/cli/simulation_report.h"

#include <algorithm>
#include <numeric>

#include "ir/base/text.h"
#include "sim/energy/layer_kinds.h"
#include "sim/energy/merit.h"
#include "tools/driver/chip_choice.h"

namespace pimcc::cli {
namespace {

std::string spaced(std::string_view name) {
  std::string text(name);
  std::replace(text.begin(), text.end(), '_', ' ');
  return text;
}

std::string share(double part, double whole) { return format_percent(whole > 0 ? part / whole : 0); }

template <size_t Count>
double sum(const std::array<double, Count>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0);
}

/// Such as "61.0% array, 20.3% network".
template <size_t Count>
std::string largest_shares(const std::array<std::string_view, Count>& names, const std::array<double, Count>& values) {
  std::array<size_t, Count> order{};
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return values[a] > values[b]; });
  std::vector<std::string> parts;
  for (const size_t i : order) {
    if (values[i] > 0.02 * sum(values) && parts.size() < 4)
      parts.push_back(share(values[i], sum(values)) + " " + spaced(names[i]));
  }
  return join(parts, ", ");
}

void print_layers(const TimingResult& timing, const Program& program, const Console& console) {
  std::vector<Row> rows;
  for (int32_t id = 0; id < std::ssize(timing.layers); ++id) {
    const LayerTiming& layer = timing.layers[id];
    if (layer.instructions == 0) continue;
    rows.push_back({program.layer_name(id), format_count(layer.mvmuls), format_time(layer.busy_ns),
                    format_time(layer.first_ns), format_time(layer.last_ns),
                    format_energy(timing.per_sample(layer.energy_pj)), share(sum(layer.critical_ns), timing.total_ns),
                    largest_shares(kCauseNames, layer.critical_ns)});
    if (timing.on_data) rows.back().insert(rows.back().end() - 2, format_energy(timing.on_data->layer_pj[id]));
  }
  console.print("\nLayers{}", timing.samples > 1
                                  ? fmt::format(": energy for one sample; counts and times for all {}", timing.samples)
                                  : "");
  Row header = {"layer", "mvmuls", "busy", "first", "last", "energy", "critical path", "causes"};
  if (timing.on_data) header.insert(header.end() - 2, "on this data");
  console.table(header, rows);
}

void print_cores(const TimingResult& timing, const Program& program, const Console& console) {
  const auto unit = [&](const UnitTime& time) {
    return fmt::format("{} /{:>6}", share(time.busy_ns, timing.total_ns), share(time.stalled_ns, timing.total_ns));
  };
  std::vector<Row> rows;
  for (size_t id = 0; id < timing.cores.size(); ++id) {
    const CoreTiming& core = timing.cores[id];
    if (core.instructions == 0) continue;
    rows.push_back({std::to_string(id), unit(core.matrix), unit(core.vector), unit(core.transfer),
                    share(core.port_busy_ns, timing.total_ns), share(core.switch_busy_ns, timing.total_ns),
                    format_time(core.finish_ns), program.layer_name(core.main_layer)});
  }
  console.print("\nCores: busy / stalled, as shares of the run; the rest is idle");
  console.table({"core", "matrix", "vector", "transfer", "port", "switch", "finish", "main layer"}, rows);
}

std::string link_name(const LinkTiming& link) {
  const auto end = [](int64_t router) {
    return router == kGlobalMemory ? "global memory" : fmt::format("core {}", router);
  };
  return end(link.from) + " to " + end(link.to) + (link.joins_chips ? ", between chips" : "");
}

void print_links(const TimingResult& timing, const Console& console) {
  if (timing.links.empty()) return;
  std::vector<Row> rows;
  for (const LinkTiming& link : notable_links(timing)) {
    rows.push_back({link_name(link), format_count(link.messages), share(link.busy_ns, timing.total_ns),
                    format_time(link.queue_ns), share(link.critical_ns, timing.total_ns)});
  }
  console.print("\nThe busiest links, and those at which the critical path queues longest");
  console.table({"link", "messages", "busy", "queueing", "critical path"}, rows);
}

/// Latency, energy, and where most of each went.
std::vector<Row> timing_summary(const TimingResult& timing, const Program& program) {
  const auto batch = static_cast<double>(program.batch.value_or(1));
  std::vector<Row> rows = {{"latency", format_time(timing.latency_ns)}};
  if (timing.samples > 1) {
    rows.push_back({"interval", fmt::format("{} ({:.5g} {}/s, over {} {})", format_time(timing.interval_ns),
                                            batch * 1e9 / timing.interval_ns, batch > 1 ? "inputs" : "samples",
                                            timing.samples, batch > 1 ? "batches" : "samples")});
  }
  const std::string_view of_what = batch > 1 ? " a batch" : timing.samples > 1 ? " a sample" : "";
  rows.push_back({"energy", fmt::format("{}{} ({})", format_energy(timing.energy_pj), of_what,
                                        largest_shares(kComponentNames, timing.component_pj))});
  if (timing.on_data) {
    rows.push_back({"on this data", fmt::format("{}{}, {} of that", format_energy(timing.on_data->total_pj), of_what,
                                                share(timing.on_data->total_pj, timing.energy_pj))});
  }
  if (batch > 1) {
    rows.push_back({"one input", fmt::format("{} and {}, in a batch of {}", format_time(timing.sample_ns() / batch),
                                             format_energy(timing.energy_pj / batch), batch)});
  }
  rows.push_back({"critical path", largest_shares(kCauseNames, timing.critical_ns)});
  rows.push_back(
      {"crossbars", fmt::format("{} mapped, computing {} of the time", format_count(program.crossbars_used()),
                                format_percent(timing.crossbar_utilisation))});
  const Traffic& traffic = timing.traffic;
  rows.push_back({"traffic", fmt::format("{} in {}, {} loaded, {} stored", format_bytes(traffic.message_bytes),
                                         counted(traffic.messages, "message"), format_bytes(traffic.load_bytes),
                                         format_bytes(traffic.store_bytes))});
  if (traffic.link_bytes > 0) rows.push_back({"", format_bytes(traffic.link_bytes) + " between chips"});
  if (!timing.links.empty()) {
    const LinkTiming& busiest = timing.links.front();
    rows.push_back({"busiest link",
                    fmt::format("{}, {} of the time", link_name(busiest), share(busiest.busy_ns, timing.total_ns))});
  }
  return rows;
}

/// A row for each of the figures that the program allows.
std::vector<Row> merit_summary(const Merit& merit) {
  const auto with_unit = [](std::optional<double> figure, std::string_view before, std::string_view unit) {
    return figure ? fmt::format("{}{:.4g} {}", before, *figure, unit) : "";
  };
  std::vector<Row> rows;
  if (merit.macs)
    rows.push_back({"work", format_count(*merit.macs) + " MACs" + with_unit(merit.tops, ", at ", "TOPS")});
  if (merit.power_w)
    rows.push_back({"power", with_unit(merit.power_w, "", "W") + with_unit(merit.tops_per_w, ", ", "TOPS/W")});
  rows.push_back({"area", with_unit(merit.area_mm2, "", "mm2") + with_unit(merit.tops_per_mm2, ", ", "TOPS/mm2")});
  if (merit.cell_occupancy)
    rows.push_back({"cells", format_percent(*merit.cell_occupancy) + " filled, in the mapped crossbars"});
  if (merit.lifetime_runs) {
    rows.push_back({"writes", fmt::format("{} cells a run; the first wears out after {:.3g} runs",
                                          format_count(merit.cell_writes), *merit.lifetime_runs)});
  }
  return rows;
}

void print_parts(const TimingResult& timing, const Console& console) {
  std::vector<Row> rows;
  for (size_t i = 0; i < kChipPartNames.size(); ++i) {
    const double area = timing.area_mm2_by_part[i];
    rows.push_back({spaced(kChipPartNames[i]), format_energy(timing.static_pj[i]),
                    share(timing.static_pj[i], sum(timing.static_pj)), fmt::format("{:.4g} mm2", area),
                    share(area, sum(timing.area_mm2_by_part))});
  }
  console.print("\nStatic energy and area");
  console.table({"component", "static", "share", "area", "share"}, rows);
}

void print_largest_layers(const TimingResult& timing, const Program& program, const Console& console) {
  constexpr size_t kLargest = 10;
  std::vector<int32_t> ids;
  for (int32_t id = 0; id < std::ssize(timing.layers); ++id) {
    if (timing.layers[id].instructions > 0) ids.push_back(id);
  }
  std::ranges::stable_sort(ids, std::greater(), [&](int32_t id) {
    return std::pair(sum(timing.layers[id].critical_ns), timing.layers[id].energy_pj);
  });
  ids.resize(std::min(ids.size(), kLargest));
  std::vector<Row> rows;
  for (const int32_t id : ids) {
    const LayerTiming& layer = timing.layers[id];
    rows.push_back({program.layer_name(id), share(sum(layer.critical_ns), timing.total_ns),
                    share(timing.per_sample(layer.energy_pj), timing.energy_pj),
                    largest_shares(kCauseNames, layer.critical_ns)});
  }
  console.print("\nThe layers that hold most of the time");
  console.table({"layer", "critical path", "energy", "causes"}, rows);
}

void print_kinds(const TimingResult& timing, const Program& program, const Console& console) {
  std::vector<Row> rows;
  for (const auto& [kind, layers, critical_ns, energy_pj] : totals_by_kind(timing, program)) {
    rows.push_back({std::string(kind), format_count(layers), format_time(critical_ns),
                    share(critical_ns, timing.total_ns), format_energy(energy_pj)});
  }
  console.print("\nKinds of layers");
  console.table({"kind", "layers", "critical path", "share", "dynamic energy"}, rows);
}

void print_energy(const TimingResult& timing, const Console& console) {
  std::vector<Row> energy;
  for (size_t i = 0; i < kComponentNames.size(); ++i) {
    energy.push_back({spaced(kComponentNames[i]), format_energy(timing.component_pj[i]),
                      share(timing.component_pj[i], timing.energy_pj)});
    if (timing.on_data) energy.back().push_back(format_energy(timing.on_data->component_pj[i]));
  }
  console.print("\nEnergy{}", timing.samples > 1 ? " for one sample" : "");
  Row header = {"component", "energy", "share"};
  if (timing.on_data) header.emplace_back("on this data");
  console.table(header, energy);
}

std::string describe_check(const api::OutputCheck& check, size_t outputs, std::string_view expected_from) {
  if (check.checked == 0) return "computed, but not checked: no expected outputs were given";
  const std::string part = check.checked < outputs ? fmt::format("{} of {} ", check.checked, outputs) : "";
  return fmt::format("{}{} {}{}; largest error {:.3g}", part, check.match() ? "match" : "DIFFER from", expected_from,
                     check.match() && !check.rounding.empty() ? ", but for rounding" : "", check.max_abs_error);
}

void print_dump(const api::MemoryDump& dump, const Console& console) {
  constexpr size_t kPerLine = 8;
  console.write(fmt::format("\nMemory {} (nan: unwritten)", dump.range));
  for (size_t at = 0; at < dump.values.size(); ++at) {
    if (at % kPerLine == 0) console.write(fmt::format("\n{:10}:", dump.address + at));
    console.write(fmt::format(" {:12.6g}", dump.values[at]));
  }
  console.write("\n");
}

}  // namespace

void print_breakdown(const TimingResult& timing, const Program& program, const Console& console) {
  print_largest_layers(timing, program, console);
  print_kinds(timing, program, console);
  print_energy(timing, console);
  print_parts(timing, console);
  print_layers(timing, program, console);
  print_cores(timing, program, console);
  print_links(timing, console);
}

void print_simulation(const Console& console, const api::Simulation& simulation, bool with_breakdown,
                      std::string_view expected_from) {
  const Program& program = *simulation.program;
  std::vector<Row> rows = {{"chip", api::describe_chip(simulation.chip)},
                           {"program", fmt::format("{} on {}", counted(program.instruction_count(), "instruction"),
                                                   counted(program.cores_used(), "core"))}};
  if (simulation.timing) {
    const std::vector<Row> summary = timing_summary(*simulation.timing, program);
    rows.insert(rows.end(), summary.begin(), summary.end());
    const std::vector<Row> merit = merit_summary(merit_of(*simulation.timing, program, simulation.chip));
    rows.insert(rows.end(), merit.begin(), merit.end());
  }
  if (simulation.numerics)
    rows.push_back({"outputs", describe_check(simulation.check, program.outputs.size(), expected_from)});
  if (simulation.numerics == api::Numerics::Ideal && simulation.check.checked > 0)
    rows.push_back({"", "compared as float32 values, which checks the compiler"});
  if (const std::optional<api::ChipCheck>& check = simulation.chip_check) {
    rows.push_back({"on the chip", fmt::format("{:.1f} dB of signal to error against float32; saturated values: {}",
                                               check->signal_to_error_db, format_count(check->saturated))});
  }
  for (const std::string& message : simulation.check.mismatches) Console::error("the output " + message);
  console.table({}, rows);
  if (with_breakdown && simulation.timing) print_breakdown(*simulation.timing, program, console);
  for (const api::MemoryDump& dump : simulation.dumps) print_dump(dump, console);
}

}  // namespace pimcc::cli
