#include "tools/driver/compile_report.h"

#include <algorithm>
#include <map>
#include <set>

#include "ir/plan/cut.h"
#include "ir/plan/weights.h"
#include "scheduler/bounds/program_loads.h"
#include "scheduler/cost/predict.h"
#include "scheduler/map/mapping.h"

namespace pimcc {
namespace {

Json candidate_to_json(const Candidate& candidate) {
  const Lowering& lowering = candidate.lowering;
  return Json::object()
      .set("lowering", lowering.name())
      .set("replicas", lowering.on_vector ? 0 : lowering.replicas())
      .set("crossbars", candidate.crossbars)
      .set("parts", candidate.parts)
      .set("box", std::vector{lowering.box[0], lowering.box[1]})
      .set("span_ns", candidate.span_ns)
      .set("delay_ns", candidate.delay_ns)
      .set("work_ns", candidate.work_ns);
}

/// With the crossbars that its parts really take.
Candidate planned_candidate(const WeightLayer& layer, const Lowering& lowering, const Chip& chip) {
  Candidate candidate = LayerEstimator(layer, chip).estimate(lowering);
  candidate.crossbars = 0;
  for (const int64_t crossbars : part_crossbars(layer, lowering, chip))
    candidate.crossbars += lowering.lane_count() * crossbars;
  return candidate;
}

Json explain(const Compilation& compilation, size_t index) {
  const WeightLayer& layer = compilation.layers.list[index];
  const Lowering& chosen = compilation.plan->layers[index].lowering;
  const Chip chip = compilation.chip.of_kind(layer.setup.core_kind);
  const CompileOptions& options = compilation.options;
  CandidateLimits limits = layer_limits(std::get<Graph>(compilation.ir), layer, chip, options);
  limits.recipe.staged = compilation.plan->staged;
  std::vector<Candidate> candidates = layer_candidates(layer, chip, options, limits);
  // A user's lowering, one that the search found, or one with the smaller parts that a full chip needs, is not among
  // them.
  if (std::ranges::find(candidates, chosen, &Candidate::lowering) == candidates.end()) {
    candidates.push_back(planned_candidate(layer, chosen, chip));
  }
  std::ranges::stable_sort(candidates, {}, &Candidate::crossbars);
  Json list = Json::array();
  for (const Candidate& candidate : candidates)
    list.push(candidate_to_json(candidate).set("chosen", candidate.lowering == chosen));
  return list;
}

/// What a layer takes of the chip, once its idle groups are gone.
struct Holding {
  int64_t crossbars = 0;
  std::set<int32_t> cores;
};

/// For each layer that has crossbars, in order.
std::vector<Holding> holdings_of(const Program& program) {
  const UnpackedWeights& unpacked = *program.unpacked;
  std::vector<Holding> holdings(unpacked.layers.size());
  for (int32_t core = 0; core < std::ssize(program.cores); ++core) {
    for (const ArrayGroup& group : program.cores[core].groups) {
      if (group.offset == UnpackedWeights::kNoMatrix) continue;
      Holding& holding = holdings[unpacked.matrices[group.offset].layer];
      holding.crossbars += group.crossbars;
      holding.cores.insert(core);
    }
  }
  return holdings;
}

Json mapping_to_json(const Plan& plan, const WeightLayers& layers, const Program& program) {
  const std::vector<Holding> holdings = holdings_of(program);
  auto next_holding = holdings.begin();
  Json list = Json::array();
  for (size_t index = 0; index < plan.layers.size(); ++index) {
    const WeightLayer& layer = layers.list[index];
    Json entry = Json::object().set("layer", layer.name).set("weights", layer.shape.weights());
    const Chip chip = program.chip->of_kind(layer.setup.core_kind);
    entry.set("kind", chip.kind_name(0));
    entry.merge(candidate_to_json(planned_candidate(layer, plan.layers[index].lowering, chip)));
    const int64_t adc_bits = layer.setup.arrays.adc_bits;
    entry.set("input_bits", layer.bits.driven).set("weight_bits", layer.bits.weight).set("sum_bits", layer.bits.sum);
    entry.set("adc_bits", adc_bits != 0 ? adc_bits : chip.adc.bits);
    const std::vector<int32_t>& phases = plan.layers[index].phases;
    const std::set<int32_t> distinct(phases.begin(), phases.end());
    if (!phases.empty()) entry.set("phases", std::vector(distinct.begin(), distinct.end()));
    const Holding holding = plan.layers[index].lowering.on_vector ? Holding{} : *next_holding++;
    entry.set("crossbars", holding.crossbars);
    list.push(entry.set("cores", std::vector(holding.cores.begin(), holding.cores.end())));
  }
  return list;
}

int64_t peak_live_bytes(const CoreCode& code) {
  std::vector<int32_t> last = last_uses(code);
  std::vector<bool> seen(code.buffers.size());
  int64_t live = 0;
  for (size_t id = 0; id < seen.size(); ++id) {
    if (!code.buffers[id].is_ring()) continue;
    live += code.buffers[id].total_bytes();
    seen[id] = true;
    last[id] = -1;
  }
  int64_t peak = 0;
  for (int32_t index = 0; index < std::ssize(code.ops); ++index) {
    for_each_ref(code.ops[index], [&](Ref ref) {
      if (!seen[ref.buffer]) live += code.buffers[ref.buffer].bytes;
      seen[ref.buffer] = true;
    });
    peak = std::max(peak, live);
    for_each_ref(code.ops[index], [&](Ref ref) {
      if (last[ref.buffer] != index) return;
      live -= code.buffers[ref.buffer].bytes;
      last[ref.buffer] = -1;
    });
  }
  return peak;
}

Json terms_to_json(const std::vector<BoundTerm>& terms) {
  Json list = Json::array();
  for (const BoundTerm& term : terms)
    list.push(Json::object().set("name", term.name).set("ns", term.ns).set("derivation", term.derivation));
  return list;
}

/// IR that was read below the graph level has no model, so its own loads are all that bounds it.
void report_bounds(Compilation& compilation) {
  const std::vector<BoundTerm> loads = program_loads(std::get<CoreModule>(compilation.ir));
  const ModelBounds bounds = compilation.bounds.value_or(ModelBounds{loads, loads});
  compilation.report.set("lower_bound_ns", binding_term(bounds.latency).ns)
      .set("lower_bound_limit", binding_term(bounds.latency).name)
      .set("lower_bounds", terms_to_json(bounds.latency))
      .set("interval_bound_ns", binding_term(bounds.interval).ns)
      .set("interval_bound_limit", binding_term(bounds.interval).name)
      .set("energy_bound_pj", bounds.energy_pj)
      .set("program_loads", terms_to_json(loads));
}

}  // namespace

void report_candidates(Compilation& compilation) {
  const auto& graph = std::get<Graph>(compilation.ir);
  const std::string& wanted = compilation.options.explain;
  if (wanted.empty()) return;
  for (ValueId value = 0; value < graph.size(); ++value) {
    const int32_t index = compilation.layers.index_of[value];
    if (index == kNoWeights || graph.layers[graph[value].layer] != wanted) continue;
    compilation.report.set("candidates", explain(compilation, index));
    return;
  }
}

void report_schedule(Compilation& compilation) {
  const auto& module = std::get<SpatialModule>(compilation.ir);
  Json& report = compilation.report;
  Json cores = Json::array();
  for (const std::vector<TaskId>& order : module.schedule) {
    std::map<int32_t, size_t> positions;
    std::vector<std::pair<int32_t, int64_t>> layers;  // in the order in which they begin
    for (const TaskId task : order) {
      const auto [entry, is_new] = positions.try_emplace(module.tasks[task].layer, layers.size());
      if (is_new) layers.emplace_back(entry->first, 0);
      ++layers[entry->second].second;
    }
    Json list = Json::array();
    for (const auto& [layer, tasks] : layers)
      list.push(Json::object().set("layer", module.image.layer_name(layer)).set("tasks", tasks));
    cores.push(std::move(list));
  }
  report.set("tasks", module.tasks.size()).set("task_bodies", module.bodies.size()).set("schedule", std::move(cores));
}

void report_memory_demand(Compilation& compilation) {
  const auto& module = std::get<CoreModule>(compilation.ir);
  std::vector<int64_t> before;
  std::vector<int64_t> live;
  for (const CoreCode& code : module.cores) {
    before.push_back(0);
    for (const Buffer& buffer : code.buffers) before.back() += buffer.total_bytes();
    live.push_back(peak_live_bytes(code));
  }
  compilation.report.child("local_memory").set("before_coalescing", before).set("peak_live", live);
}

void report_program(Compilation& compilation, const Program& program) {
  const auto& module = std::get<CoreModule>(compilation.ir);
  Json& report = compilation.report;
  if (compilation.plan) report.set("mapping", mapping_to_json(*compilation.plan, compilation.layers, program));
  std::vector<int64_t> after;
  for (const CoreCode& code : module.cores) {
    after.push_back(0);
    for (const Buffer& buffer : code.buffers) {
      if (!buffer.is_pipe) after.back() = std::max(after.back(), buffer.address + buffer.total_bytes());
    }
  }
  report.child("local_memory").set("after_coalescing", after).set("capacity", module.chip().local_memory.bytes);

  report.set("cores_used", program.cores_used())
      .set("crossbars_used", program.crossbars_used())
      .set("instructions", program.instruction_count())
      .set("peak_local_bytes", *std::max_element(after.begin(), after.end()))
      .set("chips", module.chip().chips)
      .set("samples_in_flight", program.samples_in_flight)
      .set("global_bytes", program.global_bytes.value_or(0))
      .set("predicted_latency_ns", predict_latency(module))
      .set("timing_rules", module.chip().rules_name());
  report_bounds(compilation);
}

}  // namespace pimcc
