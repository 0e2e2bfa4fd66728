#include "tools/python/binding/calls.h"

#include "tools/api/option_sections.h"
#include "tools/api/pimcc.h"
#include "tools/driver/measurements.h"

namespace pimcc::python {
namespace {

using api::Listener;

/// Moving a program between memory and a folder.
struct StorageRequest {
  std::string folder;
  ProgramFormat format = ProgramFormat::Json;
};

void add_options(api::OptionTable& table, StorageRequest& request) {
  table.output("folder", api::FileKind::Program, request.folder, "The program's directory");
  api::add_program_format(table, request.format);
}

template <typename Result>
Outcome outcome_of(const Result& result) {
  return {{result.notes, result.warnings}, result.to_json()};
}

void add_outputs(Outcome& outcome, const api::Simulation& simulation) {
  for (size_t index = 0; index < simulation.outputs.size(); ++index)
    outcome.tensors.emplace_back(simulation.program->outputs[index].name, simulation.outputs[index]);
}

Outcome accuracy(api::AccuracyRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  return outcome_of(api::accuracy(request, listener));
}

Outcome chip(api::ChipRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  const api::ChipResult result = api::chip(request, listener);
  Outcome outcome = outcome_of(result);
  outcome.text = api::describe_chip(result.chip);
  return outcome;
}

Outcome compile(api::CompileRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  const api::CompileResult result = api::compile(request, listener);
  Outcome outcome = outcome_of(result);
  outcome.program = {result.program, result.report};
  return outcome;
}

Outcome generate(api::GenerateRequest& request, const Arguments& arguments, const Listener& listener) {
  request.program = arguments.program.program;
  const api::GenerateResult result = api::generate(request, listener);
  Outcome outcome = outcome_of(result);
  outcome.program = {result.program, arguments.program.report};
  if (result.numerics) outcome.tensors = {{"tokens", result.tokens_array()}, {"last_logits", result.logits_array()}};
  return outcome;
}

Outcome inspect(api::InspectRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  return outcome_of(api::inspect(request, listener));
}

Outcome layer_models(api::LayerModelsRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  return outcome_of(api::layer_models(request, listener));
}

Outcome load(StorageRequest& request, const Arguments& /*arguments*/, const Listener& /*listener*/) {
  CompiledProgram compiled = read_compiled(request.folder);
  Outcome outcome{.json = Json::object()};
  outcome.program = {std::make_shared<const Program>(std::move(compiled.program)), std::move(compiled.report),
                     api::read_measurements(request.folder)};
  return outcome;
}

Outcome advise(api::AdviseRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  return outcome_of(api::advise(request, listener));
}

Outcome protect(api::ProtectRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  return outcome_of(api::protect(request, listener));
}

Outcome report(api::ReportRequest& request, const Arguments& arguments, const Listener& listener) {
  request.program = arguments.program.program;
  request.compile_report = arguments.program.report;
  request.measurements = arguments.program.measurements;
  request.sweep = arguments.sweep;
  request.compared = arguments.compared;
  request.python = arguments.python;
  api::ReportResult result = api::report(request, listener);
  Outcome outcome = outcome_of(result);
  outcome.json = std::move(result.contents);
  outcome.text = result.html;
  return outcome;
}

Outcome run(api::RunRequest& request, const Arguments& /*arguments*/, const Listener& listener) {
  const api::RunResult result = api::run(request, listener);
  Outcome outcome = outcome_of(result);
  outcome.program = {result.compilation.program, result.compilation.report, result.measurements()};
  add_outputs(outcome, result.simulation);
  return outcome;
}

Outcome save(StorageRequest& request, const Arguments& arguments, const Listener& /*listener*/) {
  write_compiled(*arguments.program.program, arguments.program.report, request.folder, request.format);
  return {.json = Json::object()};
}

Outcome sim(api::SimRequest& request, const Arguments& arguments, const Listener& listener) {
  request.program = arguments.program.program;
  const api::SimResult result = api::sim(request, listener);
  Outcome outcome = outcome_of(result);
  add_outputs(outcome, result);
  return outcome;
}

Outcome sweep(api::SweepRequest& request, const Arguments& arguments, const Listener& listener) {
  request.executor = arguments.executor;
  return outcome_of(api::sweep(request, listener));
}

Outcome sweep_point(api::SweepRequest& request, const Arguments& arguments, const Listener& /*listener*/) {
  return {.json = api::sweep_point(request, arguments.order)};
}

Outcome vectors(api::VectorsRequest& request, const Arguments& arguments, const Listener& listener) {
  request.program = arguments.program.program;
  return outcome_of(api::vectors(request, listener));
}

struct Command {
  std::function<Outcome(const Arguments&, const Listener&)> call;
  std::function<std::vector<api::Option>()> options;
};

template <typename Request>
Command command_of(Outcome (*function)(Request&, const Arguments&, const Listener&)) {
  const auto call = [function](const Arguments& arguments, const Listener& listener) {
    Request request;
    api::OptionTable table;
    add_options(table, request);
    for (const auto& [name, text] : arguments.options) table.set(name, text);
    return function(request, arguments, listener);
  };
  const auto options = [] {
    Request request;
    api::OptionTable table;
    add_options(table, request);
    return table.rows();
  };
  return {call, options};
}

const Command& find_command(const std::string& name) {
  static const std::map<std::string, Command> commands = {
      {"accuracy", command_of(accuracy)}, {"advise", command_of(advise)},
      {"chip", command_of(chip)},         {"compile", command_of(compile)},
      {"generate", command_of(generate)}, {"inspect", command_of(inspect)},
      {"load", command_of(load)},         {"protect", command_of(protect)},
      {"report", command_of(report)},     {"run", command_of(run)},
      {"save", command_of(save)},         {"sim", command_of(sim)},
      {"sweep", command_of(sweep)},       {"sweep_point", command_of(sweep_point)},
      {"vectors", command_of(vectors)},   {"layer_models", command_of(layer_models)}};
  return commands.at(name);
}

}  // namespace

Outcome call(const std::string& command, const Arguments& arguments, const Listener& listener) {
  return find_command(command).call(arguments, listener);
}

std::vector<api::Option> options_of(const std::string& command) { return find_command(command).options(); }

}  // namespace pimcc::python
