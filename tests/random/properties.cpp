#include <algorithm>
#include <cstring>

#include "ir/base/compare.h"
#include "ir/base/error.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"
#include "ir/formats/graph_text.h"
#include "ir/formats/plan_file.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/macs.h"
#include "ir/graph/missing.h"
#include "passes/quantise/formats.h"
#include "passes/quantise/widths.h"
#include "scheduler/bounds/graph_bound.h"
#include "sim/device/device.h"
#include "sim/timing/timing.h"
#include "sim/values/engine.h"
#include "tests/random/figure_checks.h"
#include "tests/random/plan_checks.h"
#include "tests/random/random_case.h"
#include "tests/random/recurrence.h"
#include "tools/driver/compile.h"
#include "tools/studies/check/checking.h"

namespace pimcc::testing {
namespace {

bool same_bits(std::span<const float> a, std::span<const float> b) {
  return a.size() == b.size() && (a.empty() || std::memcmp(a.data(), b.data(), a.size_bytes()) == 0);
}

void require(bool holds, std::string_view otherwise) {
  if (!holds) bug("{}", otherwise);
}

void require_same_program(const Program& a, const Program& b) {
  require(a.cores == b.cores, "the instructions, groups or layers differ");
  require(a.inputs == b.inputs && a.outputs == b.outputs, "the places of the tensors differ");
  require(a.macs == b.macs && a.batch == b.batch, "the counts of multiply-adds or of inputs differ");
  require(a.formats == b.formats, "the number formats differ");
  require(a.vector_weights == b.vector_weights, "the vector unit's weights differ");
  require(same_bits(a.weights.values(), b.weights.values()), "the weights differ");
  require(same_bits(a.constants.values(), b.constants.values()), "the constants differ");
}

class Checker {
 public:
  Checker(Case& subject, std::filesystem::path scratch, RefusalsByRequest& refusals)
      : subject_(subject),
        scratch_(std::move(scratch)),
        refusals_(refusals),
        dice_(print_graph(subject.model.graph).size()) {}

  std::optional<Failure> check() {
    using Property = void (Checker::*)();
    const std::initializer_list<std::pair<const char*, Property>> properties = {
        {"it compiles, and every verifier passes", &Checker::compiles},
        {"the outputs match the evaluator", &Checker::matches},
        {"the chip's arithmetic runs, and does not depend on the threads", &Checker::computes_on_chip},
        {"repeated samples do not deadlock, and each has the values that it has alone", &Checker::streams},
        {"the program has the model's multiply-adds, and its figures agree with each other", &Checker::adds_up},
        {"no run beats the bound that needs no mapping", &Checker::respects_bound},
        {"packing saves no more than the widths allow", &Checker::packs},
        {"the IR text round-trips, and compiles to the same program", &Checker::resumes},
        {"the plan's text gives the same program, which the report and evaluate() describe", &Checker::replans},
        {"an edited plan is refused, or computes the same", &Checker::follows_edits},
        {"a state goes from each sample to the next, under an edited plan", &Checker::keeps_state},
        {"widths set on values are kept", &Checker::keeps_widths},
        {"without its weights it is timed, and has no values", &Checker::times_without_weights},
        {"both program forms round-trip", &Checker::reloads},
        {"the thread count changes nothing", &Checker::repeats}};
    for (const auto& [name, property] : properties) {
      try {
        (this->*property)();
      } catch (const std::exception& error) {
        return Failure{name, error.what()};
      }
    }
    return std::nullopt;
  }

 private:
  void compiles() {
    const PassObserver keep_text = [&](const Pass& pass, const Compilation& compilation, double) {
      if (pass.leaves != Level::Graph || pass.name == "fuse-tails") dumps_.push_back(print_module(compilation.ir));
    };
    Refusals& count = refusals_["options"];
    for (;;) {
      ++count.requests;
      try {
        dumps_.clear();
        CompiledProgram compiled = compile(subject_.model.graph, subject_.chip, subject_.options, keep_text);
        program_ = std::move(compiled.program);
        plan_ = std::move(*compiled.plan);
        report_ = std::move(compiled.report);
        return;
      } catch (const UserError& error) {
        if (!give_way(error.what())) throw;
        ++count.refused;
      }
    }
  }

  /// Drops an option that the refusal blames. False if there is none: the chip alone is always large enough.
  bool give_way(std::string_view refusal) {
    const auto says = [&](std::string_view text) { return refusal.find(text) != std::string_view::npos; };
    CompileOptions& options = subject_.options;
    if (says(option_ref("dcp-window")) && options.dcp_window == 0) {
      options.dcp_window = kDefaultDcpWindow;
      return true;
    }
    // Layers that shared their crossbars need more if their settings differ.
    if ((says("matches no layer") || says("its weights need") || says("cores need")) && drop_rule(false)) return true;
    if (!says(option_ref("lowering")) && !says("no layer with weights")) return false;
    if (drop_rule(true)) return true;
    if (says(option_ref("disable")) && options.disabled.any()) {
      options.disabled.reset();
      return true;
    }
    return false;
  }

  bool drop_rule(bool is_exact) {
    LayerRules& rules = subject_.options.layers;
    const auto found = std::ranges::find(rules, is_exact, &LayerRule::is_exact);
    if (found == rules.end()) return false;
    rules.erase(found);
    return true;
  }

  void matches() { outputs_ = checked_outputs(program_); }

  std::vector<Tensor> checked_outputs(const Program& program) const {
    const std::vector<Tensor> expected = evaluate(subject_.model.graph, subject_.model.inputs);
    std::vector<Tensor> outputs = run_values(program, subject_.chip, subject_.model.inputs).outputs;
    for (size_t i = 0; i < expected.size(); ++i) {
      const Comparison comparison = compare_tensors(subject_.model.graph.outputs[i].name, outputs.at(i), expected[i]);
      require(comparison.match, comparison.message);
    }
    return outputs;
  }

  void computes_on_chip() {
    const ValueEngine engine(program_, subject_.chip);
    const Calibration calibration = calibrate(program_, subject_.chip, engine, {subject_.model.inputs});
    require(calibration_from_json(calibration_to_json(calibration)) == calibration, "the scales do not round-trip");
    const std::unique_ptr<DataMeter> meter = make_data_meter(program_, subject_.chip, &calibration);
    const TimingResult timing = time_wires(program_, 1);
    std::vector<double> energies;
    const auto outputs = [&](bool one_thread) {
      const std::unique_ptr<ArrayModel> device = make_device_arrays(program_, subject_.chip, calibration);
      const ValueOptions options{.arrays = device.get(), .one_thread = one_thread, .observer = meter.get()};
      ValueResult result = engine.run(subject_.model.inputs, options);
      energies.push_back(check_energy_on_data(*meter, timing, program_, subject_.chip));
      return std::move(result.outputs);
    };
    Refusals& count = refusals_["runs in the chip's arithmetic"];
    ++count.requests;
    try {
      const std::vector<Tensor> alone = outputs(true);
      const std::vector<Tensor> together = outputs(false);
      require(energies[0] == energies[1], "the energy on data depends on the threads");
      for (size_t i = 0; i < alone.size(); ++i)
        require(same_bits(alone[i].floats, together[i].floats) && alone[i].ints == together[i].ints, "they differ");
    } catch (const UserError& error) {
      // Coarse values may make a computed index leave its table.
      if (std::string_view(error.what()).find("out of range") == std::string_view::npos) throw;
      ++count.refused;
    }
  }

  void streams() {
    two_samples_ns_ = time(program_);
    check_stream(program_);
  }

  void check_stream(const Program& program) const {
    const ValueEngine engine(program, subject_.chip);
    std::vector<std::vector<Tensor>> samples(3, subject_.model.inputs);
    try {
      const std::vector<Tensor> drawn = random_inputs(subject_.model.graph, 1);
      engine.run(drawn);
      samples[1] = drawn;
    } catch (const UserError&) {
      samples.pop_back();  // random values do not suit it, as where it computes indices from them
    }
    const std::unique_ptr<DataMeter> meter = make_data_meter(program, subject_.chip);
    const std::vector<ValueResult> streamed = engine.run_stream(samples, {.observer = meter.get()});
    check_energy_on_data(*meter, time_wires(program, std::ssize(samples)), program, subject_.chip);
    for (size_t sample = 0; sample < samples.size(); ++sample) {
      const std::vector<Tensor> alone = engine.run(samples[sample]).outputs;
      for (size_t i = 0; i < alone.size(); ++i) {
        const Tensor& output = streamed[sample].outputs.at(i);
        require(same_bits(output.floats, alone[i].floats) && output.ints == alone[i].ints, "a sample's output differs");
      }
    }
  }

  TimingResult time_wires(const Program& program, int64_t samples) const {
    return run_timing(program, subject_.chip, {.samples = samples, .critical_path = false, .lists_wire_costs = true});
  }

  double time(const Program& program) const {
    return run_timing(program, subject_.chip, {.samples = 2, .critical_path = false}).total_ns;
  }

  void adds_up() {
    const int64_t all_macs = total_macs(count_macs(subject_.model.graph));
    const bool has_experts = dumps_.front().find(" choices ") != std::string::npos;
    require(has_experts ? program_.macs < all_macs : program_.macs == all_macs, "the count differs from the graph's");
    for (const int64_t samples : {1, 3})
      check_figures(run_timing(program_, subject_.chip, {.samples = samples}), program_, subject_.chip);
    check_report(program_, subject_.chip, report_);
  }

  void packs() {
    const auto traffic = [&](bool packed) {
      Chip chip = subject_.chip;
      chip.rules.packed_elements = packed;
      return run_timing(program_, chip, {.critical_path = false}).traffic;
    };
    const Precision& precision = subject_.chip.precision;
    const bool moves_weights = plan_.rewrites() || !program_.vector_weights.empty();
    int64_t narrowest = std::min<int64_t>(
        {precision.activation, precision.partial_sum, moves_weights ? precision.weight : kByteBits, kByteBits});
    for (const CoreKind& kind : subject_.chip.other_kinds)
      narrowest = std::min(narrowest, kind.parts.precision.partial_sum);
    for (const LayerRule& rule : subject_.options.layers) {
      for (const int64_t bits : {rule.settings.weight, rule.settings.activation, rule.settings.partial_sum})
        narrowest = bits > 0 ? std::min(narrowest, bits) : narrowest;
    }
    const Traffic packed = traffic(true);
    const Traffic whole = traffic(false);
    for (const auto count :
         {&Traffic::message_bytes, &Traffic::load_bytes, &Traffic::store_bytes, &Traffic::local_bytes}) {
      require(packed.*count <= whole.*count, "packing adds traffic");
      require(packed.*count * kByteBits >= whole.*count * narrowest,
              "elements are narrower than any width of the chip or a layer");
    }
  }

  void resumes() {
    const std::string source = print_graph(subject_.model.graph);
    require(print_graph(parse_graph(source, "graph")) == source, "the graph prints differently once parsed");
    for (const std::string& dump : dumps_) {
      require(print_module(parse_module(dump, "dump")) == dump, "a dump prints differently once parsed");
    }
    // The seeds take turns at the dumps below the graph level, since each costs a compilation.
    const std::string& chosen = dumps_.at(dumps_.size() - 1 - source.size() % 5);
    Module dump = parse_module(chosen, "dump");
    CompileOptions options = subject_.options;
    options.layers.clear();  // the dump has their effect
    const Program resumed = compile(std::move(dump), subject_.chip, options).program;
    require_same_program(resumed, program_);
  }

  CompileOptions following(const Plan& plan) const {
    CompileOptions options{.layers = subject_.options.layers};
    options.follow(plan_from_json(Json::parse(plan_to_json(plan).pretty(), "plan")));
    return options;
  }

  void replans() {
    require_same_program(compile(subject_.model.graph, subject_.chip, following(plan_)).program, program_);
    require(cores_by_layer(report_) == cores_by_layer(program_), "the report names other cores or crossbars");
    mapped_ = map_model(subject_.model.graph, subject_.chip, following(plan_));
    const TimingResult timing = evaluate(mapped_, plan_, {.samples = 2, .critical_path = false});
    require(timing.total_ns == two_samples_ns_, "evaluate() gives another time");
  }

  /// A user may ask for more than fits, and nothing else may go wrong.
  std::optional<CompiledProgram> compile_if_it_fits(const std::string& request, const Graph& graph,
                                                    const CompileOptions& options) {
    Refusals& count = refusals_[request];
    ++count.requests;
    try {
      return compile(graph, subject_.chip, options);
    } catch (const DoesNotFit&) {
      ++count.refused;
    } catch (const UserError& error) {
      const std::string_view message = error.what();
      if (!message.starts_with("the plan is refused: layer '") && !message.starts_with("the plan is refused: node '"))
        throw;
      ++count.refused;
    }
    return std::nullopt;
  }

  void follows_edits() {
    const CompileOptions options = following(randomly_edited(plan_, mapped_.graph, subject_.chip, dice_));
    const auto compiled = compile_if_it_fits("edited plans", subject_.model.graph, options);
    if (!compiled) return;
    const Program& program = compiled->program;
    checked_outputs(program);
    if (program.overlaps_samples()) check_stream(program);
    check_figures(run_timing(program, subject_.chip, {.samples = 2}), program, subject_.chip);
  }

  void keeps_state() {
    const std::optional<Recurrence> recurrence = with_feedback(subject_.model, dice_);
    if (!recurrence || dice_.one_in(2)) return;
    const Graph& graph = recurrence->model.graph;
    const CompileOptions options{.layers = subject_.options.layers, .effort = 0, .states = recurrence->ports()};
    const auto plain = compile_if_it_fits("states", graph, options);
    if (!plain) return;
    check_recurrence(*recurrence, plain->program);
    const MappedModel mapped = map_model(graph, subject_.chip, following(*plain->plan));
    const Plan plan = randomly_edited(*plain->plan, mapped.graph, subject_.chip, dice_);
    const auto edited = compile_if_it_fits("edited plans with states", graph, following(plan));
    if (!edited) return;
    check_recurrence(*recurrence, edited->program);
    time(edited->program);
  }

  void keeps_widths() {
    Graph plain = mapped_.graph;
    for (Node& node : plain.nodes) node.fused_into = kNoValue;
    strip_formats(plain, subject_.chip);
    assign_widths(plain, subject_.chip);
    const Graph graph = with_random_widths(plain, subject_.chip, dice_);
    const auto compiled = compile_if_it_fits("widths", graph, {.effort = 0});
    if (!compiled) return;
    checked_outputs(compiled->program);
    require(multiplies_at_widths_of(compiled->program, graph), "an mvmul has other widths than its layer's values");
  }

  void respects_bound() {
    const TimingResult alone = run_timing(program_, subject_.chip, {.critical_path = false});
    const TimingResult stream = run_timing(program_, subject_.chip, {.samples = 2, .critical_path = false});
    const auto require_above = [&](double figure, const char* bound, const char* limit) {
      constexpr double kRounding = 1 + 1e-4;  // the simulator rounds each step's time
      if (report_.at(bound).as_double() <= figure * kRounding) return;
      bug("{} is {} ({}), above {}", bound, report_.at(bound).as_double(), report_.at(limit).dump(), figure);
    };
    require_above(alone.latency_ns, "lower_bound_ns", "lower_bound_limit");
    require_above(stream.interval_ns, "interval_bound_ns", "interval_bound_limit");
    require_above(std::min(alone.energy_pj, stream.energy_pj), "energy_bound_pj", "interval_bound_limit");

    CompileOptions plain{.layers = subject_.options.layers, .states = subject_.options.states};
    const auto graph = std::get<Graph>(compile_to_level(subject_.model.graph, Level::Graph, subject_.chip, plain));
    require(
        model_bounds(graph, *program_.chip, plain).of(Objective::Latency) == report_.at("lower_bound_ns").as_double(),
        "it moves with the compiler's switches");
  }

  void times_without_weights() {
    Graph graph = subject_.model.graph;
    for (ValueId value = 0; value < graph.size(); ++value) {
      Node& node = graph.nodes[value];
      if (!node.data || node.data->size() == 0 || dice_.one_in(3)) continue;
      node.data = std::make_shared<const Tensor>(missing_input(node.type, std::to_string(value)));
    }
    const auto compiled =
        compile_if_it_fits("missing weights", parse_graph(print_graph(graph), "graph"), {.effort = 0});
    if (!compiled) return;
    const Program& program = compiled->program;
    time(program);
    if (program.weights_missing) {
      require(program.weights.size() == 0, "it has weights all the same");
    } else {
      checked_outputs(program);  // no output needed what is missing
    }
  }

  void reloads() {
    for (const ProgramFormat format : {ProgramFormat::Json, ProgramFormat::Binary}) {
      write_program(program_, scratch_ / "program", format);
      require_same_program(read_program(scratch_ / "program"), program_);
    }
  }

  void repeats() {
    const ThreadLimit one_thread(1);
    const Program again = compile(subject_.model.graph, subject_.chip, subject_.options).program;
    require_same_program(again, program_);
    require(run_values(again, subject_.chip, subject_.model.inputs).outputs == outputs_, "the outputs differ");
    require(time(again) == two_samples_ns_, "the times differ");
  }

  Case& subject_;
  std::filesystem::path scratch_;
  RefusalsByRequest& refusals_;
  Dice dice_;
  Program program_;
  Plan plan_;
  Json report_;
  MappedModel mapped_;
  std::vector<std::string> dumps_;
  std::vector<Tensor> outputs_;
  double two_samples_ns_ = 0;
};

}  // namespace

std::optional<Failure> check_case(Case& subject, const std::filesystem::path& scratch, RefusalsByRequest* refusals) {
  RefusalsByRequest uncounted;
  return Checker(subject, scratch, refusals != nullptr ? *refusals : uncounted).check();
}

}  // namespace pimcc::testing
