// pimcc run: compile, simulate, and check the outputs.
#include <algorithm>
#include <map>
#include <random>

#include "ir/graph/evaluate.h"
#include "ir/support/files.h"
#include "ir/support/text.h"
#include "ir/text/syntax.h"
#include "sim/values.h"
#include "tools/api/checking.h"
#include "tools/api/model.h"
#include "tools/cli/compile_flags.h"
#include "tools/cli/model_options.h"
#include "tools/cli/simulation.h"

namespace pimcc::cli {
namespace {

template <typename Port>
std::vector<std::string> names_of(const std::vector<Port>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const Port& port : ports) names.push_back(port.name);
  return names;
}

class RunCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("model", "FILE", model_, "An ONNX model, or IR text");
    options.add("-o,--output", "DIR", folder_, "Keep the compiled program there");
    options.add("--seed", "N", seed_, "Of the random values for inputs that are not given (default 1)");
    options.flag("--find-wrong-layer", finds_layer_,
                 "Compare every layer with the evaluator, and name the first that differs");
    model_options_.declare(options);
    chip_flags_.declare(options);
    compile_flags_.declare(options);
    compile_flags_.declare_format(options);
    simulation_flags_.declare(options);
  }

  int run(Console& console) override {
    if (!folder_.empty()) check_program_folder(folder_);
    Module ir = load();
    const Chip chip = chip_for(ir, chip_flags_);
    const Graph* graph = std::get_if<Graph>(&ir);
    if (finds_layer_ && (graph == nullptr || simulation_flags_.timing_only)) {
      fail("--find-wrong-layer needs values, and a model or graph-level IR to evaluate");
    }
    // The copy shares the weights. It is only kept if it will be evaluated.
    std::optional<Graph> imported;
    if (graph != nullptr && !simulation_flags_.timing_only &&
        (finds_layer_ || data_.expected.empty() || has_gaps(*graph)))
      imported = *graph;

    const CompiledProgram compiled = compile_with_progress(std::move(ir), chip);
    if (!folder_.empty()) write_compiled(compiled, folder_, compile_flags_.format);
    print_compile_summary(console, compiled);
    print_candidates(console, compiled.report);
    console.write("\n");

    const Simulation simulation = prepare_simulation(compiled.program, imported, console);
    int status = simulate_and_report(compiled.program, chip, simulation_flags_, simulation, console);
    if (finds_layer_ && imported) {
      if (report_wrong_layer(*imported, chip, simulation.inputs, console)) status = kExitMismatch;
    } else if (status == kExitMismatch && simulation_flags_.numerics == "ideal") {
      Console::note("--find-wrong-layer names the first layer whose values go wrong");
    }
    return status;
  }

 private:
  Module load() {
    const MappedFile file = map_file(model_);
    const std::string level = text_level(file.bytes);
    ImportOptions options = model_options_.resolve();
    if (!level.empty() && level != "graph") {
      refuse_import_options(model_, options);
      return parse_module(file.bytes, model_);
    }
    options.samples = [this](const std::vector<std::string>& names) { return read_data(names).inputs; };
    std::vector<std::string> notes;
    Graph graph = load_graph(model_, options, notes);
    for (const std::string& note : notes) Console::note(note);
    read_data(names_of(graph.inputs));
    return graph;
  }

  /// The first call decides: it has all the model's inputs, before any is bound as a constant.
  const SimulationData& read_data(const std::vector<std::string>& names) {
    if (std::exchange(has_read_data_, true)) return data_;
    data_ = load_simulation_data(simulation_flags_, names);
    for (size_t i = 0; i < names.size(); ++i) positions_[names[i]] = i;
    if (!model_options_.cut.empty() && !data_.expected.empty()) {
      Console::note("the expected outputs are those of the whole model, so --cut leaves them aside");
      data_.expected.clear();
    }
    return data_;
  }

  const std::optional<Tensor>& given(const std::string& name) const { return data_.inputs[positions_.at(name)]; }

  bool has_gaps(const Graph& graph) const {
    return std::any_of(graph.inputs.begin(), graph.inputs.end(), [&](const Port& port) { return !given(port.name); });
  }

  CompiledProgram compile_with_progress(Module ir, const Chip& chip) const {
    const Progress progress("compiling");
    return compile(std::move(ir), chip, compile_flags_.options, compile_flags_.observer());
  }

  Simulation prepare_simulation(const Program& program, const std::optional<Graph>& imported, Console& console) {
    Simulation simulation{.program_folder = folder_};
    if (simulation_flags_.timing_only) return simulation;
    simulation.expected = read_data(names_of(program.inputs)).expected;
    simulation.inputs = gather_inputs(program, imported);
    const bool evaluates = simulation.expected.empty() && imported;
    if (evaluates) {
      const Progress progress("evaluating");
      for (Tensor& output : evaluate_model(*imported, simulation.inputs))
        simulation.expected.emplace_back(std::move(output));
      simulation.expected_from = "pimcc's own evaluation of the imported graph";
    }
    console.result.set("checked_against", evaluates                     ? "evaluator"
                                          : simulation.expected.empty() ? "nothing"
                                                                        : "expected outputs");
    return simulation;
  }

  std::vector<Tensor> evaluate_model(const Graph& graph, const std::vector<Tensor>& inputs) const {
    try {
      return evaluate(graph, inputs);
    } catch (const UserError& error) {
      if (!has_gaps(graph)) throw;
      fail("{}; random values do not suit this model, so give its inputs with --input or --data", error.what());
    }
  }

  std::vector<Tensor> gather_inputs(const Program& program, const std::optional<Graph>& imported) const {
    std::vector<Tensor> inputs =
        imported ? random_inputs(*imported, seed_) : std::vector<Tensor>(program.inputs.size());
    std::vector<std::string> drawn;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const TensorPlace& place = program.inputs[i];
      if (const std::optional<Tensor>& tensor = given(place.name)) {
        inputs[i] = *tensor;
        continue;
      }
      if (!data_.expected.empty()) {
        fail("'{}' holds expected outputs, but no input_{} for the input '{}'; add it, or give --input",
             simulation_flags_.data, positions_.at(place.name), place.name);
      }
      if (!imported) {
        // The seeds of random_inputs, so that a dump from any level sees the same values.
        std::mt19937_64 seeds(seed_);
        seeds.discard(i);
        inputs[i] = random_tensor({place.dtype, place.shape}, seeds());
      }
      drawn.push_back("'" + place.name + "'");
    }
    if (!drawn.empty()) Console::note(fmt::format("drew random values for {} (--seed {})", join(drawn, ", "), seed_));
    return inputs;
  }

  bool report_wrong_layer(const Graph& graph, const Chip& chip, const std::vector<Tensor>& inputs,
                          Console& console) const {
    const Progress progress("comparing the layers");
    const GraphRunner on_chip = [&](Graph probed) {
      return run_values(compile(std::move(probed), chip, compile_flags_.options).program, chip, inputs).outputs;
    };
    const std::optional<WrongLayer> wrong = find_first_wrong_layer(graph, inputs, on_chip, simulation_flags_.tolerance);
    console.result.set("first_wrong_layer", wrong ? Json(wrong->layer) : Json());
    if (wrong) {
      console.print("\nThe first wrong layer, after {} right ones: {}", wrong->layers_before,
                    wrong->comparison.message);
    } else {
      console.print("\nWith ideal numerics, every layer matches pimcc's own evaluation of the imported graph.");
    }
    return wrong.has_value();
  }

  std::string model_, folder_;
  int64_t seed_ = 1;
  bool finds_layer_ = false;
  ModelOptions model_options_;
  ChipFlags chip_flags_;
  CompileFlags compile_flags_;
  SimulationFlags simulation_flags_;

  bool has_read_data_ = false;
  SimulationData data_;
  std::map<std::string, size_t> positions_;  // of the inputs in data_
};

}  // namespace

std::unique_ptr<Command> make_run_command() { return std::make_unique<RunCommand>(); }

}  // namespace pimcc::cli
