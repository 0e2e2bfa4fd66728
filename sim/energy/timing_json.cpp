// A timing result as JSON.
#include <algorithm>
#include <numeric>

#include "sim/energy/layer_places.h"
#include "sim/energy/merit.h"
#include "sim/timing/timing.h"

namespace pimcc {
namespace {

template <size_t Count>
Json by_name(const std::array<std::string_view, Count>& names, const std::array<double, Count>& values) {
  Json json = Json::object();
  for (size_t i = 0; i < Count; ++i) json.set(names[i], values[i]);
  return json;
}

Json core_to_json(const TimingResult& timing, const Program& program, const Chip& chip, size_t id) {
  const CoreTiming& core = timing.cores[id];
  const auto unit = [&](const UnitTime& time) {
    return Json::object()
        .set("busy_ns", time.busy_ns)
        .set("stalled_ns", time.stalled_ns)
        .set("idle_ns", timing.total_ns - time.busy_ns - time.stalled_ns);
  };
  return Json::object()
      .set("core", id)
      .set("kind", chip.kind_name(chip.kind_of(static_cast<int64_t>(id))))
      .set("main_layer", program.layer_name(core.main_layer))
      .set("instructions", core.instructions)
      .set("crossbars", core.crossbars)
      .set("finish_ns", core.finish_ns)
      .set("energy_pj", timing.per_sample(core.energy_pj))
      .set("sent_bytes", core.sent_bytes)
      .set("port_busy_ns", core.port_busy_ns)
      .set("switch_busy_ns", core.switch_busy_ns)
      .set("front_end", unit(core.front_end))
      .set("matrix", unit(core.matrix))
      .set("vector", unit(core.vector))
      .set("transfer", unit(core.transfer));
}

/// Earlier programs have only the sum.
bool counts_macs_by_layer(const Program& program) {
  return program.macs == 0 ||
         std::ranges::any_of(program.layers, [](const ProgramLayer& layer) { return layer.macs > 0; });
}

Json layer_to_json(const TimingResult& timing, const Program& program, int32_t id, const LayerPlace& place) {
  const LayerTiming& layer = timing.layers[id];
  auto component_pj = layer.component_pj;
  for (double& pj : component_pj) pj = timing.per_sample(pj);
  Json json = Json::object()
                  .set("name", program.layer_name(id))
                  .set("op", id < std::ssize(program.layers) ? program.layers[id].op : "")
                  .set("instructions", layer.instructions)
                  .set("mvmuls", layer.mvmuls)
                  .set("busy_ns", layer.busy_ns)
                  .set("first_ns", layer.first_ns)
                  .set("last_ns", layer.last_ns)
                  .set("energy_pj", timing.per_sample(layer.energy_pj))
                  .set("energy_by_component_pj", by_name(kComponentNames, component_pj))
                  .set("utilisation", place.utilisation(layer, timing))
                  .set("chips", std::vector(place.chips.begin(), place.chips.end()))
                  .set("critical_ns", std::accumulate(layer.critical_ns.begin(), layer.critical_ns.end(), 0.0))
                  .set("critical_by_cause_ns", by_name(kCauseNames, layer.critical_ns));
  if (timing.on_data) json.set("energy_on_data_pj", timing.on_data->layer_pj[id]);
  return json;
}

Json links_to_json(const TimingResult& timing) {
  const auto end = [](int64_t router) { return router == kGlobalMemory ? Json("global") : Json(router); };
  Json links = Json::array();
  for (const LinkTiming& link : notable_links(timing)) {
    links.push(Json::object()
                   .set("from", end(link.from))
                   .set("to", end(link.to))
                   .set("between_chips", link.joins_chips)
                   .set("messages", link.messages)
                   .set("busy_ns", link.busy_ns)
                   .set("queue_ns", link.queue_ns)
                   .set("critical_ns", link.critical_ns));
  }
  return links;
}

}  // namespace

std::vector<LinkTiming> notable_links(const TimingResult& timing) {
  constexpr int64_t kBusiest = 8;
  constexpr int64_t kMostCritical = 4;
  const auto rest = timing.links.begin() + std::min(kBusiest, std::ssize(timing.links));
  std::vector<LinkTiming> notable(timing.links.begin(), rest);
  std::vector<LinkTiming> critical;
  std::copy_if(rest, timing.links.end(), std::back_inserter(critical),
               [](const LinkTiming& link) { return link.critical_ns > 0; });
  std::ranges::stable_sort(critical, std::greater<>(), &LinkTiming::critical_ns);
  notable.insert(notable.end(), critical.begin(), critical.begin() + std::min(kMostCritical, std::ssize(critical)));
  return notable;
}

Json timing_to_json(const TimingResult& timing, const Program& program, const Chip& chip) {
  Json json = Json::object()
                  .set("latency_ns", timing.latency_ns)
                  .set("energy_pj", timing.energy_pj)
                  .set("instructions", program.instruction_count())
                  .set("stored_instructions", program.instruction_count())
                  .set("timing_rules", chip.rules_name());
  if (timing.samples > 1) {
    json.set("samples", timing.samples)
        .set("interval_ns", timing.interval_ns)
        .set("throughput_per_s", 1e9 / timing.interval_ns)
        .set("total_ns", timing.total_ns)
        .set("total_energy_pj", timing.total_energy_pj);
  }
  if (timing.on_data) {
    json.set("energy_on_data_pj", timing.on_data->total_pj)
        .set("energy_on_data_by_component_pj", by_name(kComponentNames, timing.on_data->component_pj));
  }
  json.merge(merit_of(timing, program, chip).to_json());
  Json cores = Json::array();
  for (size_t id = 0; id < timing.cores.size(); ++id) {
    if (timing.cores[id].instructions > 0) cores.push(core_to_json(timing, program, chip, id));
  }
  Json layers = Json::array();
  const std::vector<LayerPlace> places = layer_places(program, chip);
  const bool has_macs = counts_macs_by_layer(program);
  for (int32_t id = 0; id < std::ssize(timing.layers); ++id) {
    if (timing.layers[id].instructions == 0) continue;
    Json layer = layer_to_json(timing, program, id, places[id]);
    if (has_macs) layer.set("macs", id < std::ssize(program.layers) ? program.layers[id].macs : 0);
    layers.push(std::move(layer));
  }
  const Traffic& traffic = timing.traffic;
  json.set("crossbar_utilisation", timing.crossbar_utilisation)
      .set("global_port_busy_ns", timing.global_port_busy_ns)
      .set("energy_by_component_pj", by_name(kComponentNames, timing.component_pj))
      .set("static_by_component_pj", by_name(kChipPartNames, timing.static_pj))
      .set("area_by_component_mm2", by_name(kChipPartNames, timing.area_mm2_by_part))
      .set("critical_by_cause_ns", by_name(kCauseNames, timing.critical_ns))
      .set("traffic", Json::object()
                          .set("messages", traffic.messages)
                          .set("message_bytes", traffic.message_bytes)
                          .set("load_bytes", traffic.load_bytes)
                          .set("store_bytes", traffic.store_bytes)
                          .set("local_bytes", traffic.local_bytes)
                          .set("shared_bytes", traffic.shared_bytes)
                          .set("link_bytes", traffic.link_bytes))
      .set("busiest_links", links_to_json(timing))
      .set("layers", std::move(layers))
      .set("cores", std::move(cores));
  return json;
}

}  // namespace pimcc
