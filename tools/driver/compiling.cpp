#include "tools/driver/compiling.h"

#include <fmt/format.h>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/syntax.h"
#include "passes/quantise/widths.h"
#include "tools/driver/model.h"

namespace pimcc::api {

namespace {

void note_quantised_layers(const Graph& graph, const Chip& chip, Reporter& reporter) {
  std::set<int32_t> widths;
  int32_t block = 0;
  for (const Node& node : graph.nodes) {
    if (node.setup.arrays.whole_weights == 0) continue;
    widths.insert(graph[node.operands[1]].type.bits);
    if (node.has_weights() && node.setup.scale_rows < chip.crossbar.rows)
      block = std::max(block, node.setup.scale_rows);
  }
  widths.erase(static_cast<int32_t>(chip.precision.weight));
  const std::string remedy = option_ref("layer", "'*' weight=N");
  if (!widths.empty()) {
    reporter.note(fmt::format("the model is quantised, so its weights take {} bits, not the chip's {}; {} changes that",
                              fmt::join(widths, " or "), chip.precision.weight, remedy));
  }
  if (block == 0) return;
  reporter.note(
      fmt::format("the model has a scale for every {} inputs, so a tile uses no more rows than that; with "
                  "another width, {} rounds the weights again and fills the crossbars",
                  block, remedy));
}

}  // namespace

Graph read_graph(const std::string& file, const ImportOptions& import, Reporter& reporter) {
  std::vector<std::string> notes;
  Graph graph = load_graph(file, import, notes);
  for (const std::string& note : notes) reporter.note(note);
  return graph;
}

Module read_module(const std::string& file, const ImportOptions& import, Reporter& reporter) {
  const MappedFile mapped = map_file(file);
  const std::string level = text_level(mapped.bytes);
  if (level.empty()) return read_graph(file, import, reporter);
  if (level != "graph" && import.changes_model()) {
    fail(
        "{} is already tiled, so its inputs and outputs are fixed; {}, {} and the other options for the model apply to "
        "ONNX models, not to IR text; "
        "leave them out",
        file, option_ref("shape"), option_ref("cut"));
  }
  refuse_import_options(file, import);
  return parse_module(mapped.bytes, file);
}

Chip chip_for(const Module& ir, const ChipChoice& choice, Reporter& reporter) {
  const Chip* own = chip_of(ir);
  if (own == nullptr) return choice.resolve(reporter);
  Chip chosen = choice.resolve(*own);
  if (chosen.chips_as_needed) chosen = chosen.with_chips(own->chips);
  if (choice.given() && chip_to_line(chosen) != chip_to_line(*own)) {
    fail("this IR is already tiled for another chip ({}); leave out the chip options, or start from the graph level",
         describe_chip(*own));
  }
  return *own;
}

void note_own_widths(const Graph& graph, const Chip& chip, Reporter& reporter) {
  const int64_t count = count_own_widths(graph, chip);
  if (count == 0) return;
  reporter.note(
      fmt::format("the IR gives {} values other widths than the chip's precision, and they are kept; remove their "
                  "`bits` to use the chip's",
                  count));
}

CompileOptions reporting_options(const CompilerSettings& settings, Reporter& reporter) {
  CompileOptions options = settings.options;
  options.search_progress = [&reporter, objective = options.objective](double fraction, double cost) {
    const std::string best = objective == Objective::Energy ? format_energy(cost) : format_time(cost);
    reporter.advance(fmt::format("compiling: the best so far takes {}", best), fraction);
  };
  options.note = [&reporter](const std::string& text) { reporter.note(text); };
  return options;
}

CompiledProgram compile_generator(const std::string& file, const LanguageModelOptions& model_options,
                                  const ChipChoice& chip, const CompilerSettings& settings,
                                  const std::function<void(const Graph&)>& check_step, Reporter& reporter) {
  const Chip target = chip.resolve(reporter);
  reporter.begin("reading the model");
  std::vector<std::string> notes;
  LanguageModel model = load_language_model(file, model_options, notes);
  check_step(model.step);
  reporter.begin("compiling");
  CompiledProgram compiled = compile_language_model(std::move(model), target, reporting_options(settings, reporter),
                                                    notes, observe_passes(settings, reporter));
  for (const std::string& note : notes) reporter.note(note);
  return compiled;
}

void refuse_compiler_options(const std::string& folder, std::set<std::string> names, const std::string& output,
                             const ImportOptions& import, const CompileOptions& options) {
  // A caller of the library sets the fields without naming them.
  const CompileOptions usual;
  const std::pair<const char*, bool> fields[] = {
      {"output", !output.empty()},
      {"shape", !import.shapes.empty()},
      {"constant", !import.constants.empty()},
      {"weights", !import.weights.empty()},
      {"batch", import.batch.has_value()},
      {"cut", !import.cut.empty()},
      {"ignore-attributes", !import.ignored_attributes.empty()},
      {"effort", options.effort != usual.effort},
      {"plan", options.plan.has_value()},
      {"export-plan", !options.export_plan.empty()},
      {"scheduler", !options.plan && options.scheduler != usual.scheduler},
      {"dcp-window", !options.plan && options.dcp_window != usual.dcp_window},
      {"disable", !options.plan && options.disabled.any()},
      {"objective", options.objective != usual.objective},
      {"layer", !options.layers.empty() && !names.contains("lowering") && !names.contains("replicas")},
      {"schedule", !options.schedule_file.empty()},
      {"cache", !options.plan && options.cache != usual.cache},
  };
  for (const auto& [name, is_given] : fields) {
    if (is_given) names.insert(name);
  }
  if (names.empty()) return;
  std::vector<std::string> references;
  references.reserve(names.size());
  for (const std::string& name : names) references.push_back(option_ref(name));
  fail("'{}' is compiled already; leave out {}, or give the model instead", folder, join(references, ", "));
}

std::string dump_name(size_t row) { return fmt::format("{:02}-{}.ir", row + 1, pass_table()[row].name); }

PassObserver observe_passes(const CompilerSettings& settings, Reporter& reporter) {
  PassObserver observer = [&, position = size_t{0}](const Pass& pass, const Compilation& compilation,
                                                    double seconds) mutable {
    if (settings.time_passes) reporter.note(fmt::format("{:<20} {:8.3f} s", pass.name, seconds));
    if (pass.name == "layer-settings")
      note_quantised_layers(std::get<Graph>(compilation.ir), compilation.chip, reporter);
    if (pass.name == "dce") note_own_widths(std::get<Graph>(compilation.ir), compilation.chip, reporter);
    // Numbered by the table's row, so that a pipeline that runs again overwrites its own dumps.
    const std::span<const Pass> table = pass_table();
    while (table[position % table.size()].name != pass.name) ++position;
    const std::string name = dump_name(position++ % table.size());
    const std::filesystem::path folder = settings.dump_folder;
    if (!folder.empty()) write_file(folder / name, print_module(compilation.ir));
  };
  observer.watches_lowering = settings.time_passes || !settings.dump_folder.empty();
  return observer;
}

}  // namespace pimcc::api
