#include "ir/formats/plan_file.h"

#include <algorithm>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/versions.h"

namespace pimcc {
namespace {

constexpr std::string_view kFormat = "pimcc-plan";

Json extent_to_json(const Extent& extent) { return std::vector{extent[0], extent[1]}; }

Json layer_to_json(const LayerPlan& layer) {
  const Lowering& lowering = layer.lowering;
  Json json = Json::object().set("layer", layer.name).set("lowering", lowering.name());
  if (lowering.on_vector) return json;
  json.set("in_place", lowering.form.in_place)
      .set("tile_rows", lowering.tile_rows)
      .set("block_filters", lowering.block_filters)
      .set("splits", lowering.splits)
      .set("copies", lowering.copies)
      .set("lanes", extent_to_json(lowering.lanes))
      .set("box", extent_to_json(lowering.box))
      .set("batch", lowering.pacing.batch)
      .set("lag", lowering.pacing.lag)
      .set("cores", layer.cores);
  if (!layer.phases.empty()) json.set("phases", layer.phases);
  return json;
}

Json node_to_json(const NodePlan& node) {
  return Json::object().set("node", node.name).set("cores", node.cores).set("lag", node.lag ? Json(*node.lag) : Json());
}

/// A misspelt key must not pass for one that was left out. `example` has every key that is known.
void refuse_unknown_keys(const Json& json, const Json& example) {
  std::vector<std::string> keys;
  for (const Json& member : example.members()) keys.push_back(member.key());
  for (const Json& member : json.members()) {
    if (example.find(member.key()) == nullptr)
      fail("there is no key '{}'{}", member.key(), did_you_mean(member.key(), keys));
  }
}

size_t index_of(const Json& name, std::string_view key, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), name.as_string());
  if (found == names.end()) {
    fail("'{}' has '{}', which is none of {}", key, name.as_string(), join({names.begin(), names.end()}, ", "));
  }
  return found - names.begin();
}

Extent read_extent(const Json& json) {
  const std::vector<int64_t> sides = json.as_ints();
  if (sides.size() != 2) fail("'{}' must be two numbers, for the height and the width", json.key());
  return {sides[0], sides[1]};
}

/// None if the key is absent.
std::vector<int32_t> read_cores(const Json& json, std::string_view key) {
  std::vector<int32_t> cores;
  if (json.find(key) == nullptr) return cores;
  for (const int64_t core : json.at(key).as_ints()) {
    if (core < 0 || core >= limits::kCores) fail("'{}' names core {}, which no chip has", key, core);
    cores.push_back(static_cast<int32_t>(core));
  }
  return cores;
}

/// None if all parts stay for good.
std::vector<int32_t> read_phases(const Json& json) {
  constexpr int64_t kMostPhases = 1 << 30;
  std::vector<int32_t> phases;
  if (json.find("phases") == nullptr) return phases;
  for (const int64_t phase : json.at("phases").as_ints()) {
    if (phase < 0 || phase > kMostPhases) fail("'phases' has {}, but a phase is from 0 to {}", phase, kMostPhases);
    phases.push_back(static_cast<int32_t>(phase));
  }
  if (std::ranges::count(phases, kForGood) == std::ssize(phases)) phases.clear();
  return phases;
}

TileForm read_form(const Json& json) {
  const std::string& name = json.at("lowering").as_string();
  std::optional<TileForm> form = parse_form(name);
  if (!form)
    fail("'{}' is no lowering; use vector, or im2col, rows, kn2row, kn2row-x or kn2row-y with a pack such as :1x2",
         name);
  const std::string kind = form->kind();
  if (const Json* in_place = json.find("in_place")) form->in_place = in_place->as_bool();
  if (form->kind() != kind) fail("'in_place' contradicts the lowering '{}'; leave it out", name);
  return *form;
}

Lowering read_lowering(const Json& json) {
  if (json.at("lowering").as_string() == "vector") return {.on_vector = true};
  return {.form = read_form(json),
          .tile_rows = json.at("tile_rows").as_int(),
          .block_filters = json.at("block_filters").as_int(),
          .splits = json.at("splits").as_int(),
          .copies = json.at("copies").as_int(),
          .lanes = read_extent(json.at("lanes")),
          .box = read_extent(json.at("box")),
          .pacing = {json.at("batch").as_int(), json.at("lag").as_int()}};
}

LayerPlan read_layer(const Json& json) {
  const std::string& name = json.at("layer").as_string();
  try {
    refuse_unknown_keys(json, layer_to_json({.phases = {kForGood}}));
    return {name, read_lowering(json), read_cores(json, "cores"), read_phases(json)};
  } catch (const UserError& error) {
    fail("layer '{}': {}", name, error.what());
  }
}

NodePlan read_node(const Json& json) {
  const std::string& name = json.at("node").as_string();
  try {
    refuse_unknown_keys(json, node_to_json({}));
    NodePlan node{name, read_cores(json, "cores")};
    if (const Json* lag = json.find("lag"); lag != nullptr && !lag->is_null())
      node.lag = static_cast<int32_t>(std::clamp<int64_t>(lag->as_int(), INT32_MIN, INT32_MAX));
    return node;
  } catch (const UserError& error) {
    fail("node '{}': {}", name, error.what());
  }
}

}  // namespace

Json plan_to_json(const Plan& plan) {
  Json disabled = Json::array();
  for (size_t index = 0; index < kOptimizationNames.size(); ++index) {
    if (plan.disabled[index]) disabled.push(kOptimizationNames[index]);
  }
  Json layers = Json::array();
  for (const LayerPlan& layer : plan.layers) layers.push(layer_to_json(layer));
  Json nodes = Json::array();
  for (const NodePlan& node : plan.nodes) nodes.push(node_to_json(node));
  Json states = Json::object();
  for (const auto& [input, output] : plan.states) states.set(input, output);
  return Json::object()
      .set("format", kFormat)
      .merge(begin_file(Format::Plan))
      .set("region_cores", plan.region_cores)
      .set("buffer_bytes", plan.buffer_bytes)
      .set("task_elements", plan.task_elements)
      .set("window_tasks_per_core", plan.window_tasks_per_core)
      .set("samples_in_flight", plan.samples_in_flight)
      .set("staged", plan.staged)
      .set("refine_placement", plan.refine_placement)
      .set("scheduler", kSchedulerNames[static_cast<size_t>(plan.scheduler)])
      .set("dcp_window", plan.dcp_window)
      .set("disable", std::move(disabled))
      .set("attends_on_crossbars", plan.attends_on_crossbars)
      .set("states", std::move(states))
      .set("state_cores", plan.state_cores)
      .set("cache", kCachePlaceNames[static_cast<size_t>(plan.cache)])
      .set("loaders", plan.loaders)
      .set("layers", std::move(layers))
      .set("nodes", std::move(nodes));
}

Plan plan_from_json(const Json& stored) {
  const Json* format = stored.is_object() ? stored.find("format") : nullptr;
  if (format == nullptr || *format != Json(kFormat)) fail("this is no plan; {} writes one", option_ref("export-plan"));
  const Json json = upgraded(stored, Format::Plan);
  refuse_unknown_keys(json, plan_to_json({}));
  Plan plan{.loaders = read_cores(json, "loaders"),
            .region_cores = json.at("region_cores").as_int(),
            .buffer_bytes = json.at("buffer_bytes").as_int(),
            .task_elements = json.at("task_elements").as_int(),
            .window_tasks_per_core = json.at("window_tasks_per_core").as_double(),
            .staged = json.at("staged").as_bool(),
            .refine_placement = json.at("refine_placement").as_bool(),
            .scheduler = static_cast<SchedulerKind>(index_of(json.at("scheduler"), "scheduler", kSchedulerNames)),
            .dcp_window = json.at("dcp_window").as_int()};
  if (const Json* flying = json.find("samples_in_flight")) plan.samples_in_flight = flying->as_int();
  if (const Json* attends = json.find("attends_on_crossbars")) plan.attends_on_crossbars = attends->as_bool();
  if (const Json* states = json.find("states")) {
    for (const Json& state : states->members()) plan.states[state.key()] = state.as_string();
  }
  plan.state_cores = read_cores(json, "state_cores");
  if (const Json* place = json.find("cache"))
    plan.cache = static_cast<CachePlace>(index_of(*place, "cache", kCachePlaceNames));
  for (const Json& name : json.at("disable").items()) plan.disabled.set(index_of(name, "disable", kOptimizationNames));
  for (const Json& layer : json.at("layers").items()) plan.layers.push_back(read_layer(layer));
  if (const Json* nodes = json.find("nodes")) {
    for (const Json& node : nodes->items()) plan.nodes.push_back(read_node(node));
  }
  return plan;
}

Plan read_plan(const std::filesystem::path& file) {
  const Json json = Json::read(file);
  try {
    return plan_from_json(json);
  } catch (const UserError& error) {
    fail("{}: {}", file.string(), error.what());
  }
}

void write_plan(const Plan& plan, const std::filesystem::path& file) { write_file(file, plan_to_json(plan).pretty()); }

}  // namespace pimcc
