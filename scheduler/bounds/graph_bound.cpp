#include "scheduler/bounds/graph_bound.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "ir/base/text.h"
#include "ir/graph/shapes.h"
#include "ir/target/isa.h"
#include "scheduler/bounds/dependences.h"
#include "scheduler/bounds/node_demand.h"

namespace pimcc {
namespace {

/// Work that cannot begin before `after_ns`, and is followed by `before_ns` of other work.
struct Job {
  double ns = 0;  // if it had all of the resource
  double after_ns = 0;
  double before_ns = 0;
};

double total_ns(const std::vector<Job>& jobs) {
  return std::transform_reduce(jobs.begin(), jobs.end(), 0.0, std::plus(), std::mem_fn(&Job::ns));
}

/// Of a resource that serves any job at any time: those that begin late, or must end early, have less of the run.
double shared_span_ns(std::vector<Job> jobs) {
  double longest = 0;
  for (double Job::*margin : {&Job::after_ns, &Job::before_ns}) {
    std::ranges::stable_sort(jobs, std::greater(), margin);
    double work_ns = 0;
    for (const Job& job : jobs) {
      work_ns += job.ns;
      if (job.ns > 0) longest = std::max(longest, job.*margin + work_ns);
    }
  }
  return longest;
}

/// A layer whose weights stay in their crossbars.
struct Holder {
  Job job;  // with one crossbar
  double least_crossbars = 0;
};

/// The shortest time for which the replicas that each layer then needs fit the crossbars.
double replicated_span_ns(const std::vector<Holder>& holders, double crossbars) {
  constexpr int kHalvings = 50;
  const auto fits = [&](double span_ns) {
    double taken = 0;
    for (const auto& [job, least] : holders) {
      const double window_ns = span_ns - job.after_ns - job.before_ns;
      if (window_ns <= 0) return false;
      taken += std::max(least, job.ns / window_ns);
    }
    return taken <= crossbars;
  };
  double too_short = 0;
  double enough = 0;
  for (const Holder& holder : holders)
    enough = std::max(enough, holder.job.after_ns + holder.job.ns + holder.job.before_ns);
  for (int halving = 0; halving < kHalvings; ++halving) {
    const double middle = (too_short + enough) / 2;
    (fits(middle) ? enough : too_short) = middle;
  }
  return too_short;
}

std::vector<ValueId> results_of(const Graph& graph, const CompileOptions& options) {
  std::vector<ValueId> results;
  for (const Port& output : graph.outputs) {
    if (options.stores_outputs) results.push_back(output.value);
  }
  return results;
}

class Bounder {
 public:
  Bounder(const Graph& graph, const Chip& chip, const CompileOptions& options)
      : graph_(graph),
        chip_(chip),
        states_(options.states),
        layers_(find_weight_layers(graph, chip)),
        values_(find_dependences(graph, results_of(graph, options), node_steps(graph, layers_, chip))),
        demands_(node_demands(graph, layers_, chip, values_)) {}

  ModelBounds run() {
    add_chain();
    for (int32_t kind = 0; kind < chip_.kind_count(); ++kind) add_arrays(kind);
    add_vector_units();
    add_shared("local memories", fmt::format("of reads and writes on each of {} ports", chip_.cores),
               [&](ValueId value) { return demands_[value].port_ns / real(chip_.cores); });
    add_global_memory();
    add_energy();
    return std::move(bounds_);
  }

 private:
  Job job_of(ValueId value, double ns) const {
    const bool begins_at_once = graph_[value].operands.empty() || graph_[value].prim == Prim::Attention;
    // Its first element may be under way before the last operand of that element has come.
    const auto first_of = [&](ValueId operand) {
      return graph_[operand].prim == Prim::Constant ? HUGE_VAL : values_[operand].first_ns;
    };
    const double after_ns = begins_at_once ? 0 : first_of(std::ranges::min(graph_[value].operands, {}, first_of));
    return {ns, std::min(after_ns, values_[value].first_ns), values_[value].rest_ns};
  }

  void add(const std::string& name, double latency_ns, double interval_ns, const std::string& work) {
    const std::string waiting =
        fmt::format("; the chain before and after adds {}", format_time(latency_ns - interval_ns));
    constexpr double kWorthTelling = 1.005;
    bounds_.latency.push_back({name, latency_ns, work + (latency_ns > kWorthTelling * interval_ns ? waiting : "")});
    bounds_.interval.push_back({name, interval_ns, work});
  }

  void add_shared(const std::string& name, const std::string& work, const std::function<double(ValueId)>& ns_of) {
    std::vector<Job> jobs;
    jobs.reserve(demands_.size());
    for (ValueId value = 0; value < graph_.size(); ++value) jobs.push_back(job_of(value, ns_of(value)));
    const double busy_ns = total_ns(jobs);
    if (busy_ns > 0) add(name, shared_span_ns(std::move(jobs)), busy_ns, format_time(busy_ns) + " " + work);
  }

  void add_chain() {
    ValueId longest = kNoValue;
    double longest_ns = 0;
    for (ValueId value = 0; value < graph_.size(); ++value) {
      const double ns = values_[value].first_ns + values_[value].rest_ns;
      if (values_[value].needed && ns > longest_ns) std::tie(longest, longest_ns) = std::pair(value, ns);
    }
    const std::string start =
        longest == kNoValue ? "" : fmt::format(", through '{}'", graph_.layers[graph_[longest].layer]);
    bounds_.latency.push_back({"the chain of layers", longest_ns, "one product or operation of each in turn" + start});
  }

  void add_arrays(int32_t kind) {
    const Chip own = chip_.of_kind(kind);
    if (own.crossbar.count == 0) return;
    const std::string of_kind = chip_.kind_count() > 1 ? fmt::format(" ({})", chip_.kind_name(kind)) : "";
    const auto is_own = [&](ValueId value) { return graph_[value].setup.core_kind == kind; };
    const int64_t in_flight = own.cores * std::min(own.crossbar.count, own.rob_size);
    add_shared("mvmuls in flight" + of_kind, fmt::format("of mvmuls, {} at a time", format_count(in_flight)),
               [&](ValueId value) { return is_own(value) ? demands_[value].mvmul_ns / real(in_flight) : 0; });

    const double crossbars = real(own.crossbar_total());
    const std::string work = "of products on " + counted(own.crossbar_total(), "crossbar");
    std::vector<Holder> holders = holders_of(kind, own);
    if (own.crossbar.rewritable) {
      return add_shared("crossbars" + of_kind, work,
                        [&](ValueId value) { return is_own(value) ? demands_[value].crossbar_ns / crossbars : 0; });
    }
    if (holders.empty()) return;
    const double latency_ns = replicated_span_ns(holders, crossbars);
    for (Holder& holder : holders) holder.job.after_ns = holder.job.before_ns = 0;
    const double interval_ns = replicated_span_ns(holders, crossbars);
    add("crossbars" + of_kind, latency_ns, interval_ns,
        fmt::format("{} {}, with the best replicas that fit", format_time(interval_ns), work));
  }

  /// Also counts the weights that the kind cannot keep, and the cores that those which it keeps need.
  std::vector<Holder> holders_of(int32_t kind, const Chip& own) {
    std::vector<Holder> holders;
    double all_crossbars = 0;
    double all_bytes = 0;
    for (const WeightLayer& layer : layers_.list) {
      Holder holder{{0, HUGE_VAL, HUGE_VAL}};
      double bytes = 0;
      for (const ValueId node : layer.nodes) {
        const NodeDemand& demand = demands_[node];
        if (layer.setup.core_kind != kind || demand.crossbar_ns == 0) continue;
        const Job use = job_of(node, demand.crossbar_ns);
        holder.least_crossbars = std::max(holder.least_crossbars, demand.crossbars);
        bytes = std::max(bytes, demand.weight_bytes);
        holder.job = {holder.job.ns + use.ns, std::min(holder.job.after_ns, use.after_ns),
                      std::min(holder.job.before_ns, use.before_ns)};
      }
      if (holder.job.ns == 0) continue;
      all_crossbars += holder.least_crossbars;
      all_bytes += bytes;
      holders.push_back(holder);
    }
    const Crossbar& array = own.crossbar;
    const double kept_bytes =
        real(own.crossbar_total()) * real(array.rows * array.columns * array.cell_bits) / kByteBits;
    if (array.rewritable) written_bytes_ += std::max(all_bytes - kept_bytes, 0.0);
    const int64_t cores = ceil_div(static_cast<int64_t>(all_crossbars), array.count);
    const int64_t working = array.rewritable ? std::min<int64_t>(cores, 1) : std::min(cores, own.cores);
    working_[kind] = {working, working};
    return holders;
  }

  void add_vector_units() {
    double vector_rate = 0;  // in operations a ns
    for (const Chip& kind : chip_.by_kind()) vector_rate += real(kind.cores * kind.vector.width) / kind.vector_ns(1);
    add_shared("vector units", "of their operations, spread over all cores",
               [&](ValueId value) { return demands_[value].vector_operations / vector_rate; });
    if (std::ranges::none_of(demands_, [](const NodeDemand& demand) { return demand.stage_operations > 0; })) return;
    const int64_t stages = std::ranges::count(chip_.stages.has, true) + (chip_.has_chaining() ? 1 : 0);
    const double stage_rate = real(chip_.cores * stages * chip_.stages.width) / chip_.period_ns;
    add_shared("stages and vector units", "of their operations, spread over all cores", [&](ValueId value) {
      return (demands_[value].vector_operations + demands_[value].stage_operations) / (vector_rate + stage_rate);
    });
  }

  /// Of inputs or outputs that are no state.
  struct Traffic {
    double bytes = 0;
    double margin_ns = HUGE_VAL;
  };
  Traffic traffic_of(const std::vector<Port>& ports, double Dependence::*margin) const {
    Traffic traffic;
    std::vector<bool> is_counted(graph_.size());
    for (const Port& port : ports) {
      const auto names_it = [&](const auto& state) { return state.first == port.name || state.second == port.name; };
      if (chip_.resident.io || is_counted[port.value] || std::ranges::any_of(states_, names_it)) continue;
      is_counted[port.value] = true;
      const double bytes = values_[port.value].elements() * real(graph_[port.value].type.bits) / kByteBits;
      if (bytes > 0) traffic = {traffic.bytes + bytes, std::min(traffic.margin_ns, values_[port.value].*margin)};
    }
    return traffic.bytes > 0 ? traffic : Traffic{0, 0};
  }

  void add_global_memory() {
    const Memory& memory = chip_.global_memory;
    const Traffic inputs = traffic_of(graph_.inputs, &Dependence::rest_ns);
    const Traffic outputs = traffic_of(graph_.outputs, &Dependence::first_ns);
    const double near_bytes =
        real(chip_.chips) * real(chip_.shared_memory.bytes + chip_.clusters_per_chip() * chip_.cluster_memory.bytes);
    const double weight_bytes = chip_.resident.weights ? 0 : std::max(written_bytes_ - near_bytes, 0.0);
    const double turn_bytes = real(chip_.chips * memory.width * memory.banks);
    const std::vector<Job> port = {{inputs.bytes * memory.read_ns(1) / turn_bytes, 0, inputs.margin_ns},
                                   {weight_bytes * memory.read_ns(1) / turn_bytes},
                                   {outputs.bytes * memory.write_ns(1) / turn_bytes, outputs.margin_ns}};
    const auto size = [](double bytes) { return format_bytes(static_cast<int64_t>(bytes)); };
    const std::string loaded = weight_bytes > 0 ? "inputs and weights" : "inputs";
    add("the global memory", shared_span_ns(port), total_ns(port),
        fmt::format("{} for {} of {} and {} of outputs", format_time(total_ns(port)), size(inputs.bytes + weight_bytes),
                    loaded, size(outputs.bytes)));
    global_pj_ =
        ((inputs.bytes + weight_bytes) * memory.read_pj + outputs.bytes * memory.write_pj) / real(memory.width);
    if (!chip_.rules.load_reply || chip_.network.table) return;
    // This is the one cut of the network that every mapping has. Weights from the shared memory cross it too.
    const double byte_ns = chip_.flit_hold_ns(chip_.network.global_ns) / real(chip_.chips * chip_.network.bus_width);
    const double cluster_bytes = real(chip_.chips * chip_.clusters_per_chip()) * real(chip_.cluster_memory.bytes);
    const double sent_bytes = chip_.resident.weights ? 0 : std::max(written_bytes_ - cluster_bytes, 0.0);
    const std::vector<Job> link = {{inputs.bytes * byte_ns, 0, inputs.margin_ns}, {sent_bytes * byte_ns}};
    add("the global memory's link", shared_span_ns(link), total_ns(link),
        fmt::format("{} for {}, in flits of {}", format_time(total_ns(link)), size(inputs.bytes + sent_bytes),
                    size(real(chip_.network.bus_width))));
  }

  /// A sample has the chip for at least the interval.
  void add_energy() {
    bounds_.energy_pj = global_pj_ + chip_.static_mw(working_) * binding_term(bounds_.interval).ns;
    for (const NodeDemand& demand : demands_) bounds_.energy_pj += demand.energy_pj;
  }

  const Graph& graph_;
  const Chip& chip_;
  const StatePorts& states_;
  const WeightLayers layers_;
  const std::vector<Dependence> values_;
  const std::vector<NodeDemand> demands_;
  std::vector<Chip::CoreUse> working_ = std::vector<Chip::CoreUse>(chip_.kind_count());
  double written_bytes_ = 0;
  double global_pj_ = 0;
  ModelBounds bounds_;
};

}  // namespace

const BoundTerm& binding_term(const std::vector<BoundTerm>& terms) {
  return *std::ranges::max_element(terms, {}, &BoundTerm::ns);
}

double ModelBounds::of(Objective objective) const {
  if (objective == Objective::Energy) return energy_pj;
  return binding_term(objective == Objective::Throughput ? interval : latency).ns;
}

ModelBounds model_bounds(const Graph& graph, const Chip& chip, const CompileOptions& options) {
  return Bounder(graph, chip, options).run();
}

}  // namespace pimcc
