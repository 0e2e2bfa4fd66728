// The options of each command. option_sections.cpp has those that several share.
#include "tools/api/option_table.h"

#include <algorithm>
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/plan_file.h"
#include "ir/target/chip_keys.h"
#include "tools/api/calls/accuracy.h"
#include "tools/api/calls/advise.h"
#include "tools/api/calls/chip.h"
#include "tools/api/calls/compile.h"
#include "tools/api/calls/disasm.h"
#include "tools/api/calls/generate.h"
#include "tools/api/calls/inspect.h"
#include "tools/api/calls/layer_models.h"
#include "tools/api/calls/opt.h"
#include "tools/api/calls/protect.h"
#include "tools/api/calls/report.h"
#include "tools/api/calls/run.h"
#include "tools/api/calls/sim.h"
#include "tools/api/calls/sweep.h"
#include "tools/api/calls/vectors.h"
#include "tools/api/option_sections.h"
#include "tools/api/sweeps/sweep_file.h"
#include "tools/driver/tensor_files.h"

namespace pimcc::api {
namespace {

using enum OptionKind;

constexpr double kMostMemoryBytes = 1e15;

void parse_passes(OptRequest& request, const std::string& text) {
  for (const std::string& name : split(text, ',')) {
    if (!trim(name).empty()) request.passes.emplace_back(trim(name));
  }
}

void parse_vary(SweepRequest& request, const std::string& text) {
  const auto [key, values] = split_assignment(option_ref("vary"), text);
  request.axes.push_back(parse_axis(key, values));
}

void parse_shard(SweepRequest& request, const std::string& text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) fail("{} takes K/N, such as 2/3, not '{}'", option_ref("shard"), text);
  request.shards = parse_integer(option_ref("shard") + "'s N", parts[1], {1, INT32_MAX});
  request.shard = parse_integer(option_ref("shard") + "'s K", parts[0], {0, request.shards});
}

void parse_minimized(SweepGoal& goal, const std::string& key) { goal.objective = {key, false}; }

void parse_maximized(SweepGoal& goal, const std::string& key) { goal.objective = {key, true}; }

void parse_required(SweepGoal& goal, const std::string& text) { goal.requirements.push_back(parse_requirement(text)); }

void parse_memory(SweepRequest& request, const std::string& text) {
  assign_field(&request.memory_bytes, {Quantity::Bytes, 1, kMostMemoryBytes}, text, option_ref("memory"));
}

Choices<std::optional<Level>> level_choices() {
  Choices<std::optional<Level>> choices;
  for (size_t level = 0; level < kLevelNames.size(); ++level)
    choices.emplace_back(kLevelNames[level], static_cast<Level>(level));
  return choices;
}

Option& add_output(OptionTable& table, FileKind kind, std::string& field, const char* help) {
  return table.output("output", kind, field, help).abbreviated('o');
}

void parse_stop_token(TokenIds& tokens, const std::string& text) {
  tokens.push_back(parse_integer(option_ref("stop-token"), text));
}

void add_text(OptionTable& table, auto& request) {
  table.input("text", "FILE", request.text, "Token ids (.npy), for a language model's perplexity");
  table.integer("context", "N", request.context, kTokens,
                "The most tokens of the text that the cache holds (default all)");
  add_roles(table, request.roles);
}

}  // namespace

void add_options(OptionTable& table, AccuracyRequest& request) {
  ScoringSettings& scoring = request.scoring;
  const auto calibration = [&request](const std::string& folder) {
    const bool is_stored = request.scoring.numerics == Numerics::Device && request.text.empty();
    return calibration_in(is_stored ? folder : "");
  };
  table.input("model", "FILE|DIR", request.model, "An ONNX model, or a program compiled from one")
      .positional()
      .required()
      .outputs = [&request, calibration] { return std::vector{calibration(request.model)}; };
  table.choice("numerics", scoring.numerics, {{"device", Numerics::Device}, {"ideal", Numerics::Ideal}},
               "ideal leaves the device out");
  add_output(table, FileKind::Program, request.output, "Keep the program, with its calibration").outputs =
      [&request, calibration] {
        return std::vector<OutputPlace>{{request.output, FileKind::Program}, calibration(request.output)};
      };
  add_data_section(table, request.data, request.scoring);
  const size_t first_compiler_row = table.rows().size() + 1;  // the text itself suits a compiled program
  add_text(table, request);
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  table.record_uses(first_compiler_row, request.named_compiler_options);
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, AdviseRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model, or graph-level IR text").positional().required();
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  table.unlist({"explain", "dump-ir", "time-passes"});
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, ChipRequest& request) {
  table.input("chip", "NAME|FILE", request.chip.target, "The same as --target").positional().inputs = nullptr;
  table.choice("format", request.format, {{"native", ChipFormat::Native}, {"pimsim", ChipFormat::Pimsim}},
               "The format to print");
  table.flag("peak", request.peak, "Print what the chip can do at most, and its area");
  table.flag("explain", request.explain, "Print each cost with its formula and its source");
  add_output(table, FileKind::Chip, request.output, "Write a file instead; pimsim-nn's network file goes beside it")
      .outputs = [&request] {
    return std::vector<OutputPlace>{{request.output, FileKind::Chip},
                                    {request.network_file(), FileKind::PimsimNetwork}};
  };
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, CompileRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model, or IR text from any stage").positional().required();
  add_output(table, FileKind::Program, request.output, "The program's directory").required().outputs = [&request] {
    return std::vector{request.stop_after ? OutputPlace{request.ir_file(), FileKind::Ir}
                                          : OutputPlace{request.output, FileKind::Program}};
  };
  add_program_format(table, request.format);
  add_calibration(table, request.calibrate);
  table.choice("stop-after", request.stop_after, level_choices(), "Write that level's IR to DIR/<level>.ir, and stop");
  table.flag("report", request.detailed, "Also print where each layer went, the schedule, memory and the lower bound");
  table.output("dot", FileKind::Drawings, request.dot_folder, "Write graph.dot and schedule.dot, for Graphviz");
  table.output("export-tasks", FileKind::Tasks, request.tasks_file, "Write the task graph and its schedule as JSON");
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, DisasmRequest& request) {
  table.input("program", "DIR", request.folder, "A program, in any form").positional().required();
  table.text("cores", "LIST", request.cores, "Only these cores, such as 0,4-7");
  table.integer("from", "INDEX", request.first, {}, "The first instruction of each core to list");
  table.integer("count", "N", request.count, {}, "The most instructions to list for each core");
  table.output("pimsim", FileKind::PimsimProgram, request.pimsim_file, "Write pimsim-nn's single gzipped file instead");
}

void add_options(OptionTable& table, GenerateRequest& request) {
  table.input("model", "FILE|DIR", request.model, "An ONNX model with a key-value cache, or a program kept by -o")
      .positional()
      .required();
  table.input("prompt", "FILE", request.prompt_file,
              "Token ids, as .npy; or a .npz file with an array for each sequence");
  table
      .add("stop-token", Integer, "ID", parsed(request.stop_tokens, parse_stop_token),
           "Ends a sequence, and is kept (default: those of genai_config.json or generation_config.json)")
      .repeated()
      .watching(request.stop_tokens);
  table.flag("no-stop", request.no_stop, "No token ends a sequence");
  table.flag("breakdown", request.breakdown,
             "Tables of the last step, with attention apart from the weights' products");
  table.output("output-dir", FileKind::Tokens, request.output_dir, "Write tokens.npy and last_logits.npy there");
  table.flag("timing-only", request.timing_only, "Time and energy only");
  table.flag("no-timing", request.no_timing, "Tokens only");
  add_numerics(table, request.numerics);
  add_calibration(table, request.calibrate);
  add_output(table, FileKind::Program, request.output, "Keep the program, which can generate again");
  add_program_format(table, request.format);
  add_generation_section(table, request.generation, request.compiler.options.cache);
  const size_t first_compiler_row = table.rows().size();
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  table.record_uses(first_compiler_row, request.named_compiler_options);
  add_chip_section(table, request.chip);
  table.unlist({"shape", "cut", "state"});
  table.reword("batch", "Sequences at once, with --timing-only; else the prompts tell");
  table.reword("objective", "The most tokens a second, which latency and throughput both give, or the least energy");
}

void add_options(OptionTable& table, InspectRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model, or graph-level IR text").positional();
  table.flag("operators", request.list_operators, "List the supported ONNX operators instead, as Markdown");
  add_model_section(table, request.import);
  add_layer_rules(table, request.layers);
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, OptRequest& request) {
  table.input("file", "FILE", request.file, "IR text, or an ONNX model").positional();
  table
      .add("passes", Text, "A,B", parsed(request, parse_passes),
           "The passes to run, in order; without any, the IR is printed as read")
      .repeated();
  table.flag("list", request.list_passes, "List the passes, in the pipeline's order");
  table.flag("dot", request.dot, "Print the graph, or the schedule, for Graphviz instead");
  add_output(table, FileKind::Ir, request.output, "Write a file instead of printing").outputs = [&request] {
    return std::vector<OutputPlace>{{request.output, request.dot ? FileKind::Drawing : FileKind::Ir}};
  };
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, ProtectRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model").positional().required();
  table.real("max-loss", request.max_loss,
             "The top-1 accuracy that may be lost, the added error against the targets' spread, or the added "
             "perplexity (a fraction; default 0.01)");
  add_output(table, FileKind::LayerSettings, request.output, "Write the settings, for --layers");
  add_data_section(table, request.data, request.scoring);
  add_text(table, request);
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  table.unlist({"plan", "export-plan", "schedule", "explain", "lowering", "replicas", "dump-ir", "time-passes"});
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, ReportRequest& request) {
  const auto add_folder = [&request](const std::string& folder) {
    (request.folder.empty() ? request.folder : request.others.emplace_back()) = folder;
  };
  Option& folders = table.add("folder", OptionKind::InputPath, "DIR", add_folder,
                              "A compiled program, several to set side by side, or a sweep's results");
  folders.positional().repeated().required().inputs = [&request] {
    std::vector<std::string> inputs = files_named_by(request.folder);
    for (const std::string& other : request.others)
      std::ranges::copy(files_named_by(other), std::back_inserter(inputs));
    return inputs;
  };
  add_output(table, FileKind::Page, request.output, "The HTML file to write");
  table.output("figures", FileKind::Figures, request.figures, "Write each chart as an SVG file, with matplotlib");
  table.text("title", "TEXT", request.title, "The page's heading (default: the model and the chip)");
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, RunRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model, or IR text").positional().required();
  add_output(table, FileKind::Program, request.output, "Keep the compiled program there");
  table.integer("seed", "N", request.seed, {}, "Of the random values for inputs that are not given (default 1)");
  table.flag("find-wrong-layer", request.find_wrong_layer,
             "Compare every layer with the evaluator, and name the first that differs");
  add_model_section(table, request.import);
  add_chip_section(table, request.chip);
  add_compiler_section(table, request.compiler);
  add_program_format(table, request.format);
  add_simulation_sections(table, request.simulation, request.output);
}

void add_options(OptionTable& table, SimRequest& request) {
  table.input("program", "DIR", request.folder, "A compiled program, or pimsim-nn's single file")
      .positional()
      .required();
  table.output("conductances", FileKind::Conductances, request.conductances,
               "Write the cells' programmed conductances, in microsiemens, as a .npz file");
  add_chip_section(table, request.chip);
  add_simulation_sections(table, request.simulation, request.folder);
}

void add_options(OptionTable& table, LayerModelsRequest& request) {
  table.input("model", "FILE", request.model, "An ONNX model").required();
  add_calibration(table, request.samples);
  add_compiler_section(table, request.compiler);
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, VectorsRequest& request) {
  table.input("program", "DIR", request.folder, "A compiled program").positional().required();
  add_output(table, FileKind::Vectors, request.output, "Gets products.json and the files that it names").required();
  add_input_files(table, request.data);
  add_calibration(table, request.data.calibrate);
  table.integer("limit", "N", request.limit, kFromOne, "Only the first N products of each array group");
  add_chip_section(table, request.chip);
}

void add_options(OptionTable& table, SweepRequest& request) {
  const auto read_file = [&table, &request](const std::string& file) { apply_sweep_file(file, table, request.axes); };
  const auto add_model = [&request](const std::string& file) { request.models.push_back(file); };
  // First, so that the command line overrides the file, or adds to its lists.
  table.read_at_once("file", read_file, "A sweep file: these options as JSON").abbreviated('f').ordered();
  table.add("models", InputPath, "FILE", add_model, "ONNX models, or with --merge the shards' folders")
      .positional()
      .repeated()
      .inputs = [&request] { return request.models; };
  table
      .add("vary", Text, "KEY=A,B,C", parsed(request, parse_vary),
           "A chip key or an option, and its values; also 4..8, 0..0.03:0.01 or 16KiB..1MiB:x2")
      .repeated();
  add_output(table, FileKind::Sweep, request.output,
             "Gets results.csv and results.json; points that it has are not run again");
  table.add("shard", Text, "K/N", parsed(request, parse_shard), "Run every Nth point, for K from 1 to N").check =
      [&request] { parse_shard(request, fmt::format("{}/{}", request.shard, request.shards)); };
  table.flag("merge", request.merge, "Gather the shards' folders into DIR");
  table.add("memory", Text, "BYTES", parsed(request, parse_memory),
            "Run fewer points at once to stay below this, such as 4GiB (default: half the memory)");
  table.integer("samples", "N", request.samples, kSamples,
                "Samples that measure the interval; 1 leaves it out (default 4)");
  table.flag("check", request.check, "Also check each point's outputs, on seeded inputs");
  table.real("rtol", request.tolerance.rtol, "The check's relative tolerance");
  table.real("atol", request.tolerance.atol, "The check's absolute tolerance");
  table.group("Search");
  table
      .add("minimize", Text, "KEY", parsed(request.goal, parse_minimized),
           "Search for the point with the least of a column, such as latency_ns")
      .ordered();
  table.add("maximize", Text, "KEY", parsed(request.goal, parse_maximized), "Or the most, as of tops_per_w").ordered();
  table
      .add("require", Text, "'KEY<=X'", parsed(request.goal, parse_required),
           "A limit on a column, such as 'area_mm2<=50'; >= too")
      .repeated();
  table.integer("budget", "N", request.goal.budget, kFromOne,
                "Measure at most N points (default: all that could be the best)");
  add_data_section(table, request.data, request.scoring);
  add_generation_section(table, request.generation, request.compiler.options.cache);
  add_model_section(table, request.import);
  add_compiler_section(table, request.compiler);
  table.unlist({"export-plan", "schedule", "explain", "dump-ir", "time-passes"});
  table.reword("batch", "The leading dimension of every input, where it is symbolic; or a generation's sequences");
  add_chip_section(table, request.chip);
}

}  // namespace pimcc::api
