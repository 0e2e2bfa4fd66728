#include "tools/api/calls/run.h"

#include <algorithm>
#include <map>
#include <random>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/graph/evaluate.h"
#include "ir/graph/missing.h"
#include "sim/values/engine.h"
#include "tools/api/idle_settings.h"
#include "tools/api/option_table.h"
#include "tools/driver/measurements.h"
#include "tools/studies/accuracy/calibrating.h"
#include "tools/studies/advise/limits.h"
#include "tools/studies/check/reference_model.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {
namespace {

const char* name_of(CheckedAgainst reference) {
  if (reference == CheckedAgainst::Evaluator) return "evaluator";
  return reference == CheckedAgainst::ExpectedOutputs ? "expected outputs" : "nothing";
}

class Runner {
 public:
  Runner(const RunRequest& request, Reporter& reporter)
      : request_(request), settings_(request.simulation), reporter_(reporter) {}

  RunResult run() {
    Module ir = load(reporter_);
    if (const Graph* graph = std::get_if<Graph>(&ir); graph != nullptr && !settings_.timing_only)
      require_weights(*graph);
    const Chip chip = chip_for(ir, request_.chip, reporter_);
    const std::optional<Graph> imported = graph_to_evaluate(ir);
    const bool begins_tiled = level_of(ir) != Level::Graph;

    if (imported) reference_.emplace(*imported, states());

    RunResult result;
    reporter_.begin("compiling");
    const PassObserver observer = observe_passes(request_.compiler, reporter_);
    CompiledProgram compiled =
        pimcc::compile(std::move(ir), chip, reporting_options(request_.compiler, reporter_), observer);
    fix_scales(compiled.program, settings_.calibrate, reporter_);
    result.compilation = keep_compiled(std::move(compiled), request_.model, request_.output, request_.format);
    if (request_.on_compiled) request_.on_compiled(result.compilation);

    const Program& program = *result.compilation.program;
    SimulationInputs given{.program_folder = request_.output};
    if (!settings_.timing_only) {
      given.expected = read_data(names_of(program.inputs)).expected;
      given.inputs = gather_inputs(program, imported);
      if (!given.expected.empty()) {
        result.checked_against = CheckedAgainst::ExpectedOutputs;
      } else if (imported) {
        result.checked_against = CheckedAgainst::Evaluator;
        for (Tensor& output : evaluate_model(*imported, given.inputs)) given.expected.emplace_back(std::move(output));
        given.is_evaluated = true;
      }
      given.later = later_samples(program, given);
    }
    const bool has_device_numerics = !settings_.timing_only && settings_.numerics != Numerics::Ideal;
    note_idle_settings(given_settings(request_),
                       {.call = Call::Run,
                        .chip = &*program.chip,
                        .program = &program,
                        .compiler = &request_.compiler.options,
                        .has_device_numerics = has_device_numerics,
                        .checks_outputs = result.checked_against != CheckedAgainst::Nothing,
                        .draws_inputs = !settings_.timing_only && draws_inputs(program),
                        .begins_tiled = begins_tiled},
                       reporter_);
    SimulationSettings calibrated = settings_;
    calibrated.calibrate.clear();
    result.simulation = simulate(result.compilation.program, *program.chip, calibrated, given, reporter_);
    if (!result.simulation.check.match() && settings_.numerics != Numerics::Device && states().empty())
      look_into_rounding(imported, given, result);
    if (result.simulation.chip_check && !request_.output.empty())
      store_measurements(request_.output, result.measurements(), reporter_);
    if (request_.find_wrong_layer && imported) {
      result.compared_layers = true;
      result.first_wrong_layer = compare_layers(*imported, chip, given.inputs);
    }
    return result;
  }

 private:
  const StatePorts& states() const { return request_.compiler.options.states; }

  /// Files are numbered as the program's inputs are, so a state has none.
  std::vector<std::optional<Tensor>> samples_for(const std::vector<std::string>& names) {
    std::vector<std::string> fed = names;
    std::erase_if(fed, [&](const std::string& name) { return states().contains(name); });
    read_data(fed);
    std::vector<std::optional<Tensor>> samples;
    samples.reserve(names.size());
    for (const std::string& name : names) samples.push_back(states().contains(name) ? std::nullopt : given_input(name));
    return samples;
  }

  Module load(Reporter& reporter) {
    ImportOptions sampled = request_.import;
    sampled.samples = [this](const std::vector<std::string>& names) { return samples_for(names); };
    Module ir = read_module(request_.model, sampled, reporter);
    if (const Graph* graph = std::get_if<Graph>(&ir); graph != nullptr && !has_read_data_)
      samples_for(names_of(graph->inputs));
    return ir;
  }

  /// A copy, which shares the weights, if it will be needed.
  std::optional<Graph> graph_to_evaluate(const Module& ir) const {
    const Graph* graph = std::get_if<Graph>(&ir);
    const bool can_evaluate = graph != nullptr && !settings_.timing_only;
    if (request_.find_wrong_layer && !can_evaluate)
      fail("{} needs values, and a model or graph-level IR to evaluate", option_ref("find-wrong-layer"));
    if (request_.find_wrong_layer && !states().empty())
      fail("{} compares one run; leave out {}", option_ref("find-wrong-layer"), option_ref("state"));
    if (!can_evaluate) return std::nullopt;
    if (request_.find_wrong_layer || settings_.samples > 1 || data_.expected.empty() || has_gaps(*graph)) return *graph;
    return std::nullopt;
  }

  /// The first call decides: it has all the model's inputs, before any is bound as a constant.
  const SimulationData& read_data(const std::vector<std::string>& names) {
    if (std::exchange(has_read_data_, true)) return data_;
    data_ = load_simulation_data(settings_, names);
    for (size_t i = 0; i < names.size(); ++i) positions_[names[i]] = i;
    if (!request_.import.cut.empty() && !data_.expected.empty()) {
      reporter_.note(
          fmt::format("the expected outputs are those of the whole model, so {} leaves them aside", option_ref("cut")));
      data_.expected.clear();
    }
    return data_;
  }

  const std::optional<Tensor>& given_input(const std::string& name) const { return data_.inputs[positions_.at(name)]; }

  bool has_gaps(const Graph& graph) const {
    return std::any_of(graph.inputs.begin(), graph.inputs.end(),
                       [&](const Port& port) { return !states().contains(port.name) && !given_input(port.name); });
  }

  bool draws_inputs(const Program& program) const {
    return settings_.samples > 1 ||
           std::ranges::any_of(program.inputs, [&](const TensorPlace& place) { return !given_input(place.name); });
  }

  std::vector<Tensor> evaluate_model(const Graph& graph, const std::vector<Tensor>& inputs) {
    reporter_.begin("evaluating");
    try {
      return reference_->run(inputs);
    } catch (const UserError& error) {
      if (!has_gaps(graph)) throw;
      fail("{}; random values do not suit this model, so give its inputs with {} or {}", error.what(),
           option_ref("input"), option_ref("data"));
    }
  }

  std::vector<Tensor> gather_inputs(const Program& program, const std::optional<Graph>& imported) const {
    std::vector<Tensor> inputs =
        imported ? reference_->random_inputs(request_.seed) : std::vector<Tensor>(program.inputs.size());
    std::vector<std::string> drawn;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorPlace& place = program.inputs[i];
      if (const std::optional<Tensor>& tensor = given_input(place.name)) {
        inputs[i] = *tensor;
        continue;
      }
      if (!data_.expected.empty()) {
        fail("'{}' holds expected outputs, but no input_{} for the input '{}'; add it, or give {}", settings_.data,
             positions_.at(place.name), place.name, option_ref("input"));
      }
      if (!imported) {
        // The seeds of random_inputs, so that a dump from any level sees the same values.
        std::mt19937_64 seeds(request_.seed);
        seeds.discard(i);
        inputs[i] = random_tensor({place.dtype, place.shape}, seeds());
      }
      drawn.push_back("'" + place.name + "'");
    }
    if (!drawn.empty())
      reporter_.note(
          fmt::format("drew random values for {} ({})", join(drawn, ", "), option_ref("seed", request_.seed)));
    return inputs;
  }

  /// Each is drawn and evaluated. Where that cannot be, it repeats the first: without a model, for a model that random
  /// values do not suit, and for device numerics, whose ranges are calibrated for the user's data.
  std::vector<SimulationInputs> later_samples(const Program& program, const SimulationInputs& first) {
    check_stream_size(program, settings_.samples);
    std::vector<SimulationInputs> later(settings_.samples - 1, first);
    if (program.has_state()) {
      for (SimulationInputs& sample : later) sample.expected.clear();  // the same input gives other outputs now
    }
    if (later.empty() || !reference_ || settings_.numerics == Numerics::Device) return later;
    if (program.has_state() && !first.is_evaluated) reference_->run(first.inputs);
    reporter_.begin("evaluating the stream");
    for (size_t i = 0; i < later.size(); ++i) {
      try {
        std::vector<Tensor> inputs = reference_->random_inputs(request_.seed + i + 1);
        const std::vector<Tensor> outputs = reference_->run(inputs);
        later[i] = {.inputs = std::move(inputs), .expected = {outputs.begin(), outputs.end()}, .is_evaluated = true};
      } catch (const UserError&) {
        reporter_.note(fmt::format(
            "random values do not suit this model, so from sample {} on the stream repeats the first", i + 1));
        break;
      }
    }
    return later;
  }

  void look_into_rounding(const std::optional<Graph>& imported, const SimulationInputs& given, RunResult& result) {
    reporter_.begin("looking into the difference");
    // Reading the model again is rare, and keeping it would add to every run's memory.
    Reporter silent({});
    const Module ir = imported ? Module(*imported) : load(silent);
    Simulation& simulation = result.simulation;
    simulation.check = check_samples(simulation, given, settings_.tolerance, std::get_if<Graph>(&ir));
    for (const std::string& message : simulation.check.rounding) reporter_.note("the output " + message);
  }

  std::optional<WrongLayer> compare_layers(const Graph& graph, const Chip& chip,
                                           const std::vector<Tensor>& inputs) const {
    reporter_.begin("comparing the layers");
    CompileOptions options = request_.compiler.options;
    options.effort = 0;
    options.export_plan.clear();  // it has the plan of the model itself already
    const GraphRunner on_chip = [&](Graph probed) {
      const Program program = pimcc::compile(std::move(probed), chip, options).program;
      return run_values(program, *program.chip, inputs).outputs;
    };
    return find_first_wrong_layer(graph, inputs, on_chip, settings_.tolerance);
  }

  const RunRequest& request_;
  const SimulationSettings& settings_;
  Reporter& reporter_;
  std::optional<ReferenceModel> reference_;  // if the model is evaluated
  bool has_read_data_ = false;
  SimulationData data_;
  std::map<std::string, size_t> positions_;  // of the inputs in data_
};

}  // namespace

RunResult run(const RunRequest& request, const Listener& listener) {
  check_request(request);
  Reporter reporter(listener);
  return reporter.finish(Runner(request, reporter).run());
}

std::string RunResult::limit() const {
  return simulation.timing ? describe_limit(*simulation.timing, *compilation.program, compilation.report) : "";
}

Json RunResult::measurements() const {
  if (!simulation.chip_check) return Json::object();
  return measurement("run", simulation.chip,
                     Json::object().set("chip_signal_to_error_db", simulation.chip_check->signal_to_error_db));
}

Json RunResult::to_json() const {
  Json json = compilation.to_json();
  if (simulation.numerics) json.set("checked_against", name_of(checked_against));
  json.merge(simulation.to_json());
  if (simulation.timing) json.set("limit", limit());
  if (compared_layers) json.set("first_wrong_layer", first_wrong_layer ? Json(first_wrong_layer->layer) : Json());
  return json;
}

}  // namespace pimcc::api
