#include "tools/api/option_sections.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/layer_file.h"
#include "ir/formats/plan_file.h"
#include "tools/driver/tensor_files.h"
#include "tools/studies/check/simulation_data.h"

namespace pimcc::api {
namespace {

using enum OptionKind;

constexpr IntegerRange kSeeds{1, 10'000};
constexpr IntegerRange kReplicas{1, 1 << 20};

size_t index_of(const char* option, const std::string& word, const std::vector<std::string>& words) {
  const auto found = std::find(words.begin(), words.end(), word);
  if (found == words.end())
    fail("{} is '{}', but must be one of {}{}", option_ref(option), word, join(words, ", "), did_you_mean(word, words));
  return found - words.begin();
}

template <typename Value>
Option::Setter one_of(const char* option, Value& field, const Choices<Value>& choices) {
  return [option, &field, choices](const std::string& text) {
    std::vector<std::string> words;
    for (const auto& choice : choices) words.push_back(choice.first);
    field = choices[index_of(option, text, words)].second;
  };
}

/// Layer names may hold `=`, and values do not.
std::pair<std::string, std::string> layer_and_value(const char* option, const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) fail("{} takes LAYER=VALUE, not '{}'", option_ref(option), text);
  return {text.substr(0, equals), text.substr(equals + 1)};
}

void parse_lowering(CompileOptions& options, const std::string& text) {
  const auto [layer, lowering] = layer_and_value("lowering", text);
  const std::string kind = lowering.substr(0, lowering.find(':'));
  index_of("lowering", kind, {"im2col", "rows", "kn2row", "kn2row-x", "kn2row-y", "vector"});
  options.layers.push_back({layer, {.lowering = lowering}, true});
}

void parse_replicas(CompileOptions& options, const std::string& text) {
  const auto [layer, count] = layer_and_value("replicas", text);
  const auto replicas = static_cast<int32_t>(parse_integer(option_ref("replicas"), count, kReplicas));
  options.layers.push_back({layer, {.replicas = replicas}, true});
}

void parse_layer(LayerRules& rules, const std::string& text) { rules.push_back(parse_layer_rule(text)); }

void parse_layers(LayerRules& rules, const std::string& file) {
  for (LayerRule& rule : read_layer_rules(file)) rules.push_back(std::move(rule));
}

std::vector<std::string> optimization_names() { return {kOptimizationNames.begin(), kOptimizationNames.end()}; }

void parse_disabled(CompileOptions& options, const std::string& text) {
  for (const std::string& name : split(text, ',')) {
    if (name != "none") options.disabled.set(index_of("disable", name, optimization_names()));
  }
}

void parse_state(CompileOptions& options, const std::string& text) {
  const auto [input, output] = split_assignment(option_ref("state"), text);
  options.states[input] = output;
}

void parse_role(Roles& roles, const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) fail("{} takes NAME=ROLE, not '{}'", option_ref("role"), text);
  roles[text.substr(0, equals)] =
      static_cast<Role>(index_of("role", text.substr(equals + 1), {kRoleNames.begin(), kRoleNames.end()}));
}

void parse_plan(CompileOptions& options, const std::string& file) { options.follow(read_plan(file)); }

void parse_shape(ImportOptions& import, const std::string& text) {
  // A name may hold `=`, and a shape does not.
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos)
    fail("{} takes NAME=1x3x224x224, not '{}'; {} lists the names", option_ref("shape"), text, command_ref("inspect"));
  std::string extents = text.substr(equals + 1);
  Shape shape;
  if (extents != "scalar") {
    std::replace(extents.begin(), extents.end(), ',', 'x');
    for (const std::string& extent : split_extents(extents))
      shape.push_back(parse_integer(option_ref("shape"), extent));
  }
  import.shapes[text.substr(0, equals)] = shape;
}

void parse_ignored_attributes(ImportOptions& options, const std::string& text) {
  for (const std::string& name : split(text, ',')) options.ignored_attributes.emplace_back(trim(name));
}

void parse_setting(ChipChoice& choice, const std::string& text) {
  const auto [key, value] = split_assignment(option_ref("set"), text);
  choice.settings.push_back({key, value});
}

/// Unlike other real options, it may be negative.
double parse_threshold(const std::string& text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || *end != '\0' || !std::isfinite(value))
    fail("{} takes a number, not '{}'", option_ref("threshold"), text);
  return value;
}

/// A name may hold `=`, and a lone input needs none, so every ending counts.
void add_named_inputs(OptionTable& table, std::vector<std::string>& field, const char* help) {
  table.list("input", "NAME=FILE", field, help).inputs = [&field] {
    std::vector<std::string> files;
    for (const std::string& text : field) {
      for (size_t start = 0; start < text.size(); ++start) {
        if (start > 0 && text[start - 1] != '=') continue;
        for (const std::string& file : files_named_by(text.substr(start))) files.push_back(file);
      }
    }
    return files;
  };
}

}  // namespace

OutputPlace calibration_in(const std::filesystem::path& folder) {
  std::error_code ignored;
  return {std::filesystem::is_directory(folder, ignored) ? folder / kCalibrationFile : "", FileKind::Calibration};
}

void add_model_section(OptionTable& table, ImportOptions& import) {
  const auto set_constant = [&table, &import](const std::string& text) {
    const auto [name, file] = split_assignment(option_ref("constant"), text);
    import.constants[name] = read_constant(file, name);
    table.note_read("constant", file);
  };
  table.group("Model");
  table.add("shape", Text, "NAME=1x3x224x224", parsed(import, parse_shape), "Fix or override an input's shape")
      .repeated();
  table
      .add("constant", Text, "NAME=FILE|NUMBER", set_constant,
           "Bind an input to a constant (.npy, .npz, .pb or a number)")
      .repeated();
  table.integer("batch", "N", import.batch, kFromOne, "The leading dimension of every input, where it is symbolic")
      .sweepable();
  table.list("cut", "TENSOR", import.cut, "End the model at these tensors, which become its outputs");
  table.list("weights", "INPUT", import.weights,
             "Make an input a layer's weights; without a file it can only be timed");
  table
      .add("ignore-attributes", Text, "A,B", parsed(import, parse_ignored_attributes),
           "Attributes that another tool left on standard nodes")
      .repeated();
}

void add_chip_section(OptionTable& table, ChipChoice& choice) {
  const auto shorthand = [&](const char* name, const char* placeholder, const char* key, const char* help) {
    const auto set = [&choice, key](const std::string& text) { choice.settings.push_back({key, text}); };
    table.add(name, Text, placeholder, set, help).sweepable_as(key);
  };
  const std::string target_help = fmt::format("A preset ({}) or a chip file; default {}, or a program's own chip",
                                              join(chip_preset_names(), ", "), kDefaultChip);
  table.group("Chip");
  table.input("target", "NAME|FILE", choice.target, target_help).sweepable().inputs = [&choice] {
    return choice.files();
  };
  shorthand("core-count", "N", "core.count", "Cores, on the most nearly square mesh");
  shorthand("chips", "N|auto", "chips", "That many chips, or the fewest that hold the weights");
  shorthand("crossbar-count", "N", "crossbar.count", "Crossbars in each core");
  shorthand("crossbar-size", "R[xC]", "crossbar.size", "Rows and columns of a crossbar");
  shorthand("timing-rules", "pimsim|strict", "timing_rules", "Default pimsim for a pimsim-nn chip file, else strict");
  const auto switch_on = [&](const char* name, const char* key, const char* help) {
    table
        .add(
            name, Flag, "",
            [&choice, key](const std::string& text) {
              choice.settings.push_back({key, text});
            },
            help)
        .sweepable_as(key);
  };
  switch_on("resident-io", "resident.io",
            "Inputs begin in the cores that read them, and outputs stay where they are made");
  switch_on("resident-weights", "resident.weights", "Loading and writing weights takes no time or energy");
  table
      .add("set", Text, "KEY=VALUE", parsed(choice, parse_setting),
           "Any key that `pimcc chip` prints, such as adc.bits=6")
      .repeated();
}

void add_layer_rules(OptionTable& table, LayerRules& rules) {
  table
      .add("layer", Text, "PATTERN KEY=VALUE,...", parsed(rules, parse_layer),
           "For the layers that match a glob: weight, activation, partial_sum, adc.bits, group, unit (crossbar or "
           "digital), core, lowering, replicas. Later ones win")
      .repeated()
      .paired()
      .given_if([&rules] { return !std::ranges::all_of(rules, &LayerRule::is_exact); })
      .ordered()
      .sweepable();
  table.read_at_once("layers", parsed(rules, parse_layers), "The same from a file, such as `pimcc protect` writes")
      .repeated()
      .ordered()
      .sweepable();
}

void add_compiler_section(OptionTable& table, CompilerSettings& compiler) {
  CompileOptions& options = compiler.options;
  const Choices<SchedulerKind> schedulers = {{"peft", SchedulerKind::Peft}, {"dcp", SchedulerKind::Dcp}};
  const Choices<Objective> objectives = {
      {"latency", Objective::Latency}, {"throughput", Objective::Throughput}, {"energy", Objective::Energy}};
  const auto set_scheduler = [&options,
                              set = one_of("scheduler", options.scheduler, schedulers)](const std::string& text) {
    set(text);
    options.keeps_peft = true;
  };
  table.keep_reads_in(compiler.files_read);
  table.group("Compiler");
  // First, so that the rows below can change the plan's scheduler.
  table.read_at_once("plan", parsed(options, parse_plan), "Verify this mapping and use it; see --export-plan");
  table.output("export-plan", FileKind::Plan, options.export_plan, "Write the mapping that was used, as JSON");
  table
      .add("scheduler", Choice, "peft|dcp", set_scheduler,
           "How tasks are merged onto cores (default peft, or what the search prefers)")
      .given_if([&options] {
        return options.plan ? options.scheduler != options.plan->scheduler : options.fixes_scheduler();
      })
      .sweepable();
  table
      .integer("dcp-window", "N", options.dcp_window, {}, "Tasks that DCP considers at a time; 0 is all (default 4000)")
      .given_if(
          [&options] { return options.dcp_window != (options.plan ? options.plan->dcp_window : kDefaultDcpWindow); })
      .sweepable();
  table
      .add("objective", Choice, "latency|throughput|energy", one_of("objective", options.objective, objectives),
           "The time of one sample, the time between samples, or the energy of one (default latency)")
      .watching(options.objective)
      .sweepable();
  table
      .integer("effort", "0|1|2", options.effort, {0, 2},
               "No search over mappings, a short one (the default), or a long one")
      .sweepable();
  const auto has_exact_rule = [&options](bool (*sets)(const LayerSettings&)) {
    return [&options, sets] {
      return std::ranges::any_of(options.layers,
                                 [&](const LayerRule& rule) { return rule.is_exact && sets(rule.settings); });
    };
  };
  table
      .add("lowering", Text, "LAYER=KIND[:YxX]", parsed(options, parse_lowering),
           "Fix a layer's lowering: im2col, rows, kn2row, kn2row-x, kn2row-y or vector, and its packed pixels")
      .given_if(has_exact_rule([](const LayerSettings& settings) { return !settings.lowering.empty(); }))
      .repeated()
      .sweepable();
  table
      .add("replicas", Text, "LAYER=N", parsed(options, parse_replicas),
           "Fix the number of copies of a layer's weights")
      .given_if(has_exact_rule([](const LayerSettings& settings) { return settings.replicas != 0; }))
      .repeated()
      .sweepable();
  add_layer_rules(table, options.layers);
  table
      .add("disable", Text, "A,B", parsed(options, parse_disabled),
           "Switch off optimisations: " + join(optimization_names(), ", "))
      .repeated()
      .sweepable();
  table
      .add("state", Text, "INPUT=OUTPUT", parsed(options, parse_state),
           "Keep that output on the chip, as the input of the next run")
      .repeated();
  table.text("explain", "LAYER", options.explain, "List a layer's candidate mappings with their costs");
  table.input("schedule", "FILE", options.schedule_file, "Verify this schedule and use it; see --export-tasks");
  table.output("dump-ir", FileKind::IrDumps, compiler.dump_folder, "Write the IR after every pass");
  table.flag("time-passes", compiler.time_passes, "Print each pass's time on standard error");
}

void add_program_format(OptionTable& table, ProgramFormat& format) {
  const Choices<ProgramFormat> formats = {
      {"json", ProgramFormat::Json}, {"binary", ProgramFormat::Binary}, {"both", ProgramFormat::Both}};
  table
      .add("format", Choice, "json|binary|both", one_of("format", format, formats),
           "The form of the instruction files (default json)")
      .watching(format);
}

void add_numerics(OptionTable& table, Numerics& numerics) {
  table.choice("numerics", numerics,
               {{"ideal", Numerics::Ideal}, {"device", Numerics::Device}, {"both", Numerics::Both}},
               "float32; the chip's arithmetic, with its noise; or the first, compared with the second");
}

Option& add_calibration(OptionTable& table, std::string& file) {
  return table.input(
      "calibrate", "FILE", file,
      "Samples that fix the program's scales, stacked in a .npy or .npz file; or a language model's tokens");
}

void add_input_files(OptionTable& table, SimulationSettings& settings) {
  add_named_inputs(table, settings.input_files, "An input, as .npy, .npz or ONNX's .pb");
  table.input("data", "DIR", settings.data, "A folder of input_<i> and expected output_<i> files").inputs =
      [&settings] { return data_files(settings.data); };
}

void add_simulation_sections(OptionTable& table, SimulationSettings& settings, const std::string& program_folder) {
  table.group("Simulation");
  add_input_files(table, settings);
  table.output("output-dir", FileKind::Outputs, settings.output_dir, "Write output_<i>.npy there");
  table.real("rtol", settings.tolerance.rtol, "Relative tolerance (default 1e-3)");
  table.real("atol", settings.tolerance.atol, "Absolute tolerance (default 1e-4)");
  table.flag("no-timing", settings.no_timing, "Values only");
  table.flag("timing-only", settings.timing_only, "Time and energy only");
  table.integer("samples", "N", settings.samples, kSamples,
                "Stream N samples, to measure the interval between results");
  add_numerics(table, settings.numerics);
  add_calibration(table, settings.calibrate).outputs = [&settings, &program_folder] {
    return std::vector{calibration_in(settings.calibrate.empty() ? "" : program_folder)};
  };
  table.flag("breakdown", settings.breakdown, "Tables by component, layer and core");
  table.group("Debugging");
  table.output("trace", FileKind::Trace, settings.trace, "Chrome trace events, for Perfetto");
  table.output("text-trace", FileKind::TextTrace, settings.text_trace,
               "Each instruction with its registers, addresses and values");
  table.text("trace-cores", "LIST", settings.trace_cores, "Limit both traces to these cores, such as 0,4-7");
  table.text("trace-window", "FROM:TO", settings.trace_window, "Limit --trace to these times, such as 10us:25us");
  table.list("dump", "WHERE:ADDRESS:BYTES", settings.dumps, "Print memory after the run; WHERE is a core, or global");
}

void add_roles(OptionTable& table, Roles& roles) {
  table
      .add("role", Text, "NAME=ROLE", parsed(roles, parse_role),
           "What a language model's input or output is for: " + join({kRoleNames.begin(), kRoleNames.end()}, ", "))
      .repeated()
      .watching(roles);
}

void add_generation_section(OptionTable& table, GenerationSettings& settings, CachePlace& cache) {
  table.group("Generation");
  table.integer("tokens", "N", settings.tokens, kTokens, "How many to add, greedily (default 16)").sweepable();
  table
      .integer("context", "N", settings.context, kTokens,
               "The most tokens that the cache holds (default prompt + tokens)")
      .sweepable();
  table
      .integer("prompt-length", "N", settings.prompt_length, kTokens,
               "For timing, instead of a prompt (default context - tokens)")
      .sweepable();
  table.flag("no-prefill", settings.no_prefill, "For timing: the prompt is in the cache already");
  Choices<CachePlace> places;
  for (const std::string_view name : kCachePlaceNames)
    places.emplace_back(name, static_cast<CachePlace>(places.size()));
  table.choice("cache", cache, places, "The memories that hold the cache; auto takes the nearest with room")
      .sweepable();
  add_roles(table, settings.roles);
}

void add_data_section(OptionTable& table, DataFiles& data, ScoringSettings& scoring) {
  table.group("Data");
  table.input("images", "FILE", data.images, "The samples, stacked along the first dimension of a .npy or .npz file");
  table.input("labels", "FILE", data.labels,
              "Their classes, also by token or pixel; without, the ideal outputs stand in");
  table.input("targets", "FILE", data.targets, "Or the real values that the first output should have");
  const auto set_threshold = [&scoring](const std::string& text) { scoring.threshold = parse_threshold(text); };
  table
      .add("threshold", Real, "X", set_threshold,
           "Each score is a decision, which is 1 above X (for a single score, default 0.5 or, for a logit, 0)")
      .watching(scoring.threshold);
  add_named_inputs(table, data.inputs, "The samples of one input, for a model with several");
  table.integer("limit", "N", data.limit, kFromOne, "Take only the first N samples");
  table.integer("seeds", "N", scoring.seeds, kSeeds, "Chips to simulate (default 3 if the device is noisy, else 1)");
  add_calibration(table, data.calibrate);
  table.integer("calibration-samples", "N", scoring.calibration_samples, kFromOne,
                "Or the first N images do (default 32)");
}

}  // namespace pimcc::api
