#include "tools/report/bar_charts.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <span>

#include "ir/base/text.h"
#include "sim/energy/layer_kinds.h"
#include "tools/report/colours.h"
#include "tools/studies/sweep/sweep_table.h"

namespace pimcc {
namespace {

using Names = std::span<const std::string_view>;

constexpr size_t kMostLayerBars = 12;

struct Heading {
  const char* name;  // of its file
  const char* title;
  const char* category;  // what a bar stands for
  const char* quantity;  // "time", "energy" or "area"
  std::string remark;
};

struct Bar {
  std::string label;
  Json parts;  // by name
};

Json begin_chart(const Heading& heading) {
  return Json::object()
      .set("name", heading.name)
      .set("title", heading.title)
      .set("category", heading.category)
      .set("quantity", heading.quantity)
      .set("remark", heading.remark);
}

/// A part has its colour in every chart.
Json begin_series(Names parts, size_t index) {
  return Json::object().set("name", replaced(parts[index], "_", " ")).set("colour", kPalette[index]);
}

double part_of(const Json& parts, std::string_view name) {
  const Json* value = parts.find(name);
  return value != nullptr ? value->as_double() : 0;
}

Json stacked(const Heading& heading, const std::vector<Bar>& bars, Names parts) {
  Json labels = Json::array();
  for (const Bar& bar : bars) labels.push(bar.label);
  std::multimap<double, Json, std::greater<>> by_total;
  for (size_t index = 0; index < parts.size(); ++index) {
    std::vector<double> values;
    values.reserve(bars.size());
    for (const Bar& bar : bars) values.push_back(part_of(bar.parts, parts[index]));
    const double total = std::accumulate(values.begin(), values.end(), 0.0);
    if (total > 0) by_total.emplace(total, begin_series(parts, index).set("values", values));
  }
  Json series = Json::array();
  for (auto& [total, part] : by_total) series.push(std::move(part));
  return begin_chart(heading).set("is_stacked", true).set("labels", std::move(labels)).set("series", std::move(series));
}

/// A bar for each part, the largest first.
Json plain(const Heading& heading, const Json& parts) {
  std::vector<Json> sorted = parts.members();
  std::erase_if(sorted, [](const Json& part) { return part.as_double() <= 0; });
  std::ranges::stable_sort(sorted, std::greater(), &Json::as_double);
  Json labels = Json::array();
  for (const Json& part : sorted) labels.push(replaced(part.key(), "_", " "));
  Json series = Json::array();
  if (!sorted.empty())
    series.push(Json::object().set("name", heading.quantity).set("colour", kPalette[0]).set("values", sorted));
  return begin_chart(heading).set("labels", std::move(labels)).set("series", std::move(series));
}

std::vector<Bar> largest_layers(const Json& timing, const char* total, const char* parts) {
  std::vector<const Json*> layers;
  for (const Json& layer : timing.at("layers").items()) {
    if (layer.at(total).as_double() > 0) layers.push_back(&layer);
  }
  std::ranges::stable_sort(layers, std::greater(), [&](const Json* layer) { return layer->at(total).as_double(); });
  layers.resize(std::min(layers.size(), kMostLayerBars));
  std::vector<Bar> bars;
  bars.reserve(layers.size());
  for (const Json* layer : layers) bars.push_back({layer->at("name").as_string(), layer->at(parts)});
  return bars;
}

Json figure_by_kind(const Json& by_kind, const char* figure) {
  Json parts = Json::object();
  for (const Json& kind : by_kind.members()) parts.set(kind.key(), kind.at(figure));
  return parts;
}

Json generation_chart(const Json& runs) {
  std::vector<Bar> bars;
  for (const Json& run : runs.at("by_kind").members()) bars.push_back({run.key(), figure_by_kind(run, "critical_ns")});
  return stacked({"generation", "Prefill and a token", "run", "time",
                  "The critical path of one run of each, by kind of layer. Attention includes its reads of the cache."},
                 bars, kLayerKindNames);
}

Json without_empty(const Json& charts) {
  Json kept = Json::array();
  for (const Json& chart : charts.items()) {
    if (!chart.at("series").items().empty()) kept.push(chart);
  }
  return kept;
}

Heading time_by_cause(const char* category, std::string remark) {
  return {"critical_path", "Critical path", category, "time", std::move(remark)};
}

Heading energy_by_component(const char* category) {
  return {"energy_by_component", "Energy by component", category, "energy",
          "Static energy is the chip's static power times the time of a run."};
}

Heading area_by_component(const char* category) {
  return {"area_by_component", "Area by component", category, "area", "Of the whole chip, used or not; an estimate."};
}

Heading time_by_kind(const char* category) {
  return {"time_by_kind", "Time by kind of layer", category, "time", "Their parts of the critical path."};
}

Json of_columns(const Heading& heading, const PartColumns& columns) {
  Json series = Json::array();
  for (size_t index = 0; index < columns.parts.size(); ++index)
    series.push(begin_series(columns.parts, index).set("column", columns.name(index)));
  return begin_chart(heading).set("is_stacked", true).set("series", std::move(series));
}

}  // namespace

Json program_bars(const Json& contents) {
  const Json& timing = contents.at("timing");
  const Json& by_kind = contents.at("by_kind");
  Json charts = Json::array();
  if (contents.at("runs").find("by_kind") != nullptr) charts.push(generation_chart(contents.at("runs")));
  charts
      .push(stacked(time_by_cause("layer", "The layers with most of it, by cause."),
                    largest_layers(timing, "critical_ns", "critical_by_cause_ns"), kCauseNames))
      .push(stacked({"energy_by_layer", "Energy by layer", "layer", "energy",
                     "The layers that spend most, by component, without the static part."},
                    largest_layers(timing, "energy_pj", "energy_by_component_pj"), kComponentNames))
      .push(plain({"time_by_cause", "Time by cause", "cause", "time", "Of the whole critical path."},
                  timing.at("critical_by_cause_ns")))
      .push(plain(energy_by_component("component"), timing.at("energy_by_component_pj")))
      .push(plain(time_by_kind("kind"), figure_by_kind(by_kind, "critical_ns")))
      .push(plain({"energy_by_kind", "Energy by kind of layer", "kind", "energy", "Without the static part."},
                  figure_by_kind(by_kind, "energy_pj")))
      .push(plain(area_by_component("component"), timing.at("area_by_component_mm2")));
  return without_empty(charts);
}

Json comparison_bars(const std::vector<Json>& programs) {
  const auto bars_of = [&](const char* parts) {
    std::vector<Bar> bars;
    bars.reserve(programs.size());
    for (const Json& program : programs)
      bars.push_back({program.at("name").as_string(), program.at("timing").at(parts)});
    return bars;
  };
  std::vector<Bar> by_kind;
  by_kind.reserve(programs.size());
  for (const Json& program : programs)
    by_kind.push_back({program.at("name").as_string(), figure_by_kind(program.at("by_kind"), "critical_ns")});
  return without_empty(
      Json::array()
          .push(
              stacked(time_by_cause("program", "The latency, by cause."), bars_of("critical_by_cause_ns"), kCauseNames))
          .push(stacked(energy_by_component("program"), bars_of("energy_by_component_pj"), kComponentNames))
          .push(stacked(time_by_kind("program"), by_kind, kLayerKindNames))
          .push(stacked(area_by_component("program"), bars_of("area_by_component_mm2"), kChipPartNames)));
}

Json sweep_bars() {
  return Json::array()
      .push(of_columns(energy_by_component("point"), kEnergyColumns))
      .push(of_columns(area_by_component("point"), kAreaColumns))
      .push(of_columns(time_by_cause("point", "The latency, by cause."), kCriticalColumns));
}

}  // namespace pimcc
