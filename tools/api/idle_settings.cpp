// tests/cli/test_effects.py fails if a setting does nothing and has no row here, or if a row is false.
#include "tools/api/idle_settings.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <algorithm>
#include <cmath>
#include <map>

#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/cell_table.h"

namespace pimcc::api {
namespace {

using Names = std::set<std::string>;

/// What is said of a setting.
struct Verdict {
  const char* words;
  bool is_warning = false;    // these also look at what a chip's file says of its cells
  bool at_any_point = false;  // of a sweep; otherwise the cause must hold at all
};

constexpr Verdict kNoEffect{"can have no effect here"};
constexpr Verdict kNoCost{"can have no effect on this program's figures"};
constexpr Verdict kMaybeNoEffect{"may have no effect here"};
constexpr Verdict kIgnored{"can have no effect here", true};
constexpr Verdict kBeyondModel{"is beyond what the cells' model knows", true, true};
constexpr Verdict kKeptCellsOnly{"holds only for the layers that stay in place"};
constexpr Verdict kRepeats{"can only repeat one result"};
constexpr Verdict kSavesNoCell{"can save no cell", false, true};

struct Row {
  std::string_view names;  // globs; one that begins with `!` takes names out again
  bool holds;
  std::string reason;  // the cause, and the remedy
  Verdict verdict = kNoEffect;
};

bool matches(std::string_view globs, const std::string& name) {
  bool is_match = false;
  for (const std::string& glob : split(globs, ' ')) {
    const bool excludes = glob.starts_with('!');
    if (::fnmatch(glob.c_str() + (excludes ? 1 : 0), name.c_str(), 0) == 0) is_match = !excludes;
  }
  return is_match;
}

template <typename Test>
bool any_group(const Program& program, Test test) {
  return std::ranges::any_of(program.cores,
                             [&](const CoreProgram& core) { return std::ranges::any_of(core.groups, test); });
}

template <typename Test>
bool any_instruction(const Program& program, Test test) {
  return std::ranges::any_of(program.cores,
                             [&](const CoreProgram& core) { return std::ranges::any_of(core.code, test); });
}

bool has_narrow_elements(const Program& program) {
  constexpr int32_t kBitsOfByte = 8;
  const auto is_narrow = [](int32_t bits) { return bits > 0 && bits < kBitsOfByte; };
  return any_instruction(program, [&](const Instruction& instruction) {
    const bool narrows = instruction.code == Opcode::Setbw && (is_narrow(instruction.b) || is_narrow(instruction.c));
    return narrows || is_narrow(instruction.element_bits);
  });
}

bool has_functions(const Program& program) {
  return any_instruction(program, [](const Instruction& instruction) { return instruction.info().has(kFunction); });
}

bool has_scalar_loads(const Program& program) {
  return any_instruction(program, [](const Instruction& instruction) { return instruction.code == Opcode::Sld; });
}

bool keeps_to_first_chip(const Program& program, const Chip& chip) {
  for (int64_t core = chip.cores_per_chip(); core < std::ssize(program.cores); ++core) {
    if (!program.cores[core].code.empty()) return false;
  }
  return true;
}

/// The causes, in sections. Of the rows that hold for a setting, the first is told.
class Table {
 public:
  Table(const Names& given, const Situation& situation) : given_(given), here_(situation) {
    add_calls();
    if (here_.compiler != nullptr) add_compiler(*here_.compiler);
    if (here_.chip == nullptr) return;
    // A chip that is only printed or stored may yet be used in any way.
    if (!is(Call::Chip) || shows_peak_only()) add_chip(*here_.chip);
    add_cells(here_.chip->device);
  }

  const std::vector<Row>& rows() const { return rows_; }

 private:
  bool gives(std::string_view globs) const {
    return std::ranges::any_of(given_, [&](const std::string& name) { return matches(globs, name); });
  }
  bool is(Call call) const { return here_.call == call; }
  bool shows_peak_only() const { return gives("--peak") && !gives("--output"); }
  bool keeps_program() const { return !is(Call::Sweep) && (is(Call::Sim) || gives("--output")); }
  bool rewrites() const { return here_.program != nullptr && here_.program->has_slots(); }
  void add(std::initializer_list<Row> rows) { rows_.insert(rows_.end(), rows); }

  static std::string needs(const std::string& cause, const std::string& remedy) { return cause + "; add " + remedy; }
  static std::string excluded_by(const char* option, const char* doing) {
    return fmt::format("{} {}; leave out one or the other", option_ref(option), doing);
  }

  void add_calls() {
    const bool has_samples = gives("--images --input");
    add({
        {"* !--operators", gives("--operators"), excluded_by("operators", "only lists the operators")},
        {"* !--list", gives("--list"), excluded_by("list", "only lists the passes")},
        {"* !--merge !--output", gives("--merge"), excluded_by("merge", "only gathers rows")},
        {"--cores --from --count", gives("--pimsim"), excluded_by("pimsim", "writes the whole program")},
        {"--format", gives("--stop-after"), excluded_by("stop-after", "writes no program")},
        {"--calibrate", gives("--stop-after"), excluded_by("stop-after", "writes no program")},
        {"--calibration-samples", gives("--calibrate"), excluded_by("calibrate", "gives the samples")},
        {"--calibrate", !here_.has_device_numerics && !is(Call::Compile) && !keeps_program(),
         "the numerics are not the device's, and no program is kept; " + way_to_device_numerics()},
        {"--report --explain", gives("--stop-after"), excluded_by("stop-after", "makes no report")},
        {"--format", (is(Call::Run) || is(Call::Generate)) && !gives("--output"),
         needs("no program is kept", option_ref("output", "DIR"))},
        {"--format device.* !device.differential !device.sign_in_slices link.* network.* core.* !core.count "
         "*static_power "
         "*_memory.* !local_memory.bytes vector.* !vector.width precision.partial_sum scaler.*",
         shows_peak_only(), excluded_by("peak", "prints only the arrays' peak and the area")},
        {"*.* !core.count !crossbar.* !precision.* !device.differential !device.sign_in_slices !local_memory.bytes "
         "crossbar.*_power crossbar.*_energy crossbar.*_time crossbar.period crossbar.pipelined timing_rules",
         is(Call::Inspect), fmt::format("only the room for weights is counted; use {}", command_ref("run"))},
        {"core.* chips timing_rules rules.* network.* link.* scaler.* area.* *_power *energy *cycles *period "
         "*_memory.* vector.width vector.function_steps",
         is(Call::Vectors), fmt::format("the vectors hold only values; {} gives time and energy", command_ref("sim"))},
        {"--trace-cores", !gives("--trace --text-trace"), needs("nothing is traced", option_ref("trace", "FILE"))},
        {"--trace-window", !gives("--trace"), needs("no times are traced", option_ref("trace", "FILE"))},
        {"--numerics --rtol --atol --seed", gives("--timing-only"), excluded_by("timing-only", "computes no values")},
        {"--data --input", is(Call::Sim) && gives("--timing-only"), excluded_by("timing-only", "computes no values")},
        {"--rtol --atol", !here_.checks_outputs,
         needs("no output is checked",
               is(Call::Sweep) ? option_ref("check") : option_ref("data") + " with expected outputs")},
        {"--seed", !here_.draws_inputs, "no input is drawn, since all are given; leave it out"},
        {"--limit --seeds --calibration-samples --threshold", is(Call::Sweep) && !has_samples,
         needs("no accuracy is measured", option_ref("images", "FILE"))},
        {"--seeds --calibration-samples", is(Call::Accuracy) && !here_.has_device_numerics,
         excluded_by("numerics", "leaves the device out")},
        {"--role", is(Call::Sweep) && !here_.generates, needs("nothing is generated", option_ref("context", "N"))},
        {"--samples", is(Call::Sweep) && here_.generates, "a token waits for the one before; leave it out"},
        {"--dump-ir --time-passes", is(Call::Protect),
         fmt::format("the search compiles many times; use {}", command_ref("compile"))},
        {"--explain", is(Call::Opt) || ((is(Call::Accuracy) || is(Call::Generate)) && !gives("--output")),
         fmt::format("no report is shown; use {}", command_ref("compile"))},
    });
  }

  void add_compiler(const CompileOptions& options) {
    const bool has_plan = options.plan.has_value();
    const bool tries_dcp = !options.fixes_scheduler() && options.effort > 0 && !here_.skips_search;
    const bool lacks_dcp = options.scheduler != SchedulerKind::Dcp && !here_.begins_tiled;
    add({
        {"--objective --effort --lowering --replicas --scheduler --dcp-window --schedule --export-tasks",
         here_.ends_untiled, "the graph level comes before the mapping; go further"},
        {"--objective --effort --lowering --replicas", here_.begins_tiled,
         "this IR is mapped already; start from the model or its graph"},
        {"--objective --effort", here_.skips_search, "no search is made; add the pass 'search' before 'tile'"},
        {"--effort", has_plan, excluded_by("plan", "takes the place of the search")},
        // A sweep's energy is that of a stream if the objective is throughput.
        {"--objective", has_plan && !(is(Call::Sweep) && options.objective == Objective::Throughput),
         excluded_by("plan", "takes the place of the search")},
        {"--dcp-window", lacks_dcp && !tries_dcp, needs("DCP is not the scheduler", option_ref("scheduler", "dcp"))},
        {"--dcp-window", lacks_dcp, needs("the search need not choose DCP", option_ref("scheduler", "dcp")),
         kMaybeNoEffect},
    });
  }

  void add_chip(const Chip& chip) {
    add_parts(chip);
    add_rules(chip);
    add_scaling(chip);
    if (here_.compiler != nullptr) add_weights(chip, here_.compiler->layers);
  }

  std::string way_to_device_numerics() const {
    if (is(Call::Sweep)) return "measure accuracy, with " + option_ref("images", "FILE");
    if (is(Call::Report)) return "use " + command_ref("accuracy");
    const std::string remedy = "give " + option_ref("numerics", "device");
    return gives("--timing-only") ? remedy + " in place of " + option_ref("timing-only") : remedy;
  }

  void add_parts(const Chip& chip) {
    const Program* program = here_.program;
    const bool is_digital = chip.crossbar.digital;
    const bool lacks_device = !here_.has_device_numerics && !is(Call::Compile) && !is(Call::Opt);
    const std::string ideal_numerics = "the numerics are not the device's; " + way_to_device_numerics();
    // Stating a power also clears the part's energy, and that may show.
    const auto instant = [](std::string_view power, const Stage& stage) {
      return Row{power, stage.cycles == 0, "the part takes no time; give its 'cycles', or its 'energy' instead",
                 kMaybeNoEffect};
    };
    // Signed cells hold other integers, so a quantised or 1-bit layer may be cut otherwise.
    const bool has_plain_weights =
        program != nullptr && !has_narrow_elements(*program) &&
        !any_group(*program, [](const ArrayGroup& group) { return group.setup.whole_weights != 0; });
    add({
        {"adc.* dac.cycles dac.*_power dac.energy sample_hold.* area.adc area.dac area.sample_hold scaling.adc_* "
         "scaling.dac_* device.* !device.differential !device.sign_in_slices",
         is_digital,
         "a digital array has no converters, and its cells are perfect; drop " +
             setting_ref("crossbar.digital", "true")},
        {"adder_tree.* area.adder", !is_digital,
         needs("only digital arrays have adder trees", setting_ref("crossbar.digital", "true"))},
        // Whether cells are noisy at all decides whether the mapper packs.
        {"device.model device.*_noise device.stuck_* device.drift_spread", lacks_device && here_.compiler != nullptr,
         ideal_numerics, kMaybeNoEffect},
        {"device.* !device.differential !device.sign_in_slices", lacks_device, ideal_numerics},
        {"crossbar.signed_cells", lacks_device && has_plain_weights, ideal_numerics},
        {"crossbar.signed_cells", chip.device.differential,
         "pairs of columns hold the signs; drop " + setting_ref("device.differential", "true")},
        {"device.sign_in_slices", !chip.device.differential,
         needs("there are no pairs of columns", setting_ref("device.differential", "true"))},
        {"precision.partial_sum scaler.*", program != nullptr && program->crossbars_used() == 0,
         "it uses no crossbar, and so has no partial sums; leave it out", kNoCost},
        {"dac.pulse_width", chip.dac.bits == 1, "a digit of one bit is one pulse anyway; raise 'dac.bits'"},
        instant("input_buffer.dynamic_power", chip.input_buffer),
        instant("dac.dynamic_power", chip.dac),
        instant("sample_hold.dynamic_power", chip.sample_hold),
        instant("adc.dynamic_power", chip.adc),
        instant("shift_adder.dynamic_power", chip.shift_adder),
        instant("output_buffer.dynamic_power", chip.output_buffer),
        {"link.*", chip.chips == 1 && !chip.chips_as_needed, needs("there is one chip", option_ref("chips", "N"))},
        {"link.*", program != nullptr && keeps_to_first_chip(*program, chip),
         "it keeps to one chip; a model that needs several uses the links", kNoCost},
        {"crossbar.write_* crossbar.endurance", !chip.crossbar.rewritable,
         needs("no crossbar is written during a run", setting_ref("crossbar.rewritable", "true"))},
        {"crossbar.write_* crossbar.endurance crossbar.rewritable",
         chip.crossbar.rewritable && program != nullptr && !rewrites(),
         "all its weights stay in place; a model larger than the chip rewrites them", kNoCost},
    });
  }

  void add_rules(const Chip& chip) {
    const bool divides_evenly = chip.dac.bits == 1 && chip.dac.count >= chip.crossbar.rows &&
                                (chip.crossbar.digital || chip.crossbar.columns % chip.adc.count == 0);
    const auto is_whole = [](const Stage& stage) { return stage.cycles == std::floor(stage.cycles); };
    const bool has_whole_cycles = is_whole(chip.adc) && is_whole(chip.shift_adder) && is_whole(chip.output_buffer);
    add({
        {"rules.round_up_passes", divides_evenly,
         "the converters divide the array evenly, so nothing is rounded; leave it out"},
        {"rules.fractional_cycles", has_whole_cycles && !has_adc_bits_by_layer(),
         "a conversion takes whole cycles anyway; leave it out"},
        {"rules.packed_elements", here_.program != nullptr && !has_narrow_elements(*here_.program),
         "it has no element below 8 bits; lower 'precision.activation'", kNoCost},
        {"scaler.* vector.format vector.function_steps", !chip.rules.number_formats,
         needs("these timing rules know no number formats", setting_ref("rules.number_formats", "true"))},
        {"vector.function_steps", here_.program != nullptr && !has_functions(*here_.program),
         "it has no exponential, root or division; leave it out", kNoCost},
        {"rules.scalar_load_waits", here_.program != nullptr && !has_scalar_loads(*here_.program),
         "it has no `sld`, which only a look-up by a computed index needs; leave it out", kNoCost},
        {"network.hop_energy network.hop_bit_energy", !chip.rules.pipelined_links,
         needs("these timing rules charge a flit once", setting_ref("rules.pipelined_links", "true"))},
        {"*static_power !core.other_* !vector.* !*_memory.* core.power_gating", !chip.rules.whole_chip_static,
         needs("under these timing rules only the cores' digital parts leak",
               setting_ref("rules.whole_chip_static", "true"))},
    });
  }

  bool has_adc_bits_by_layer() const {
    if (here_.program != nullptr)
      return any_group(*here_.program, [](const ArrayGroup& group) { return group.setup.adc_bits != 0; });
    if (here_.compiler == nullptr || is(Call::Protect) || here_.begins_tiled) return true;
    return std::ranges::any_of(here_.compiler->layers,
                               [](const LayerRule& rule) { return rule.settings.adc_bits != 0; });
  }

  void add_scaling(const Chip& chip) {
    const auto unless_sized = [&](std::string_view rules, std::string_view sizes, const char* example) {
      return Row{rules, !gives(sizes), fmt::format("no size that it scales is changed; set '{}' beside it", example)};
    };
    add({{"scaling.* !scaling.enabled", !chip.scaling.enabled,
          needs("scaling is off", setting_ref("scaling.enabled", "true"))},
         unless_sized("scaling.dac_*", "dac.bits dac.pulse_width", "dac.bits"),
         unless_sized("scaling.crossbar_* scaling.converters_*", "crossbar.size crossbar.rows crossbar.columns",
                      "crossbar.size"),
         unless_sized("scaling.memory_*", "local_memory.bytes local_memory.width", "local_memory.bytes"),
         unless_sized("scaling.width_*", "*width !dac.* !link.*", "vector.width")});
    if (has_adc_bits_by_layer()) return;
    add({unless_sized("scaling.adc_*", "adc.bits", "adc.bits"),
         unless_sized("scaling.enabled",
                      "*.bits *width crossbar.size crossbar.rows crossbar.columns local_memory.bytes", "adc.bits")});
  }

  void add_weights(const Chip& chip, const LayerRules& rules) {
    const auto narrowed = [&](std::string_view names, int64_t bits, int64_t usual) {
      const auto cells = [&](int64_t width) { return chip.cells_for(1, width, chip.device.differential); };
      return Row{names, bits > 0 && bits < usual && cells(bits) == cells(usual),
                 fmt::format("weight={} takes as many {}-bit cells as weight={}; lower 'crossbar.cell_bits' too", bits,
                             chip.crossbar.cell_bits, usual),
                 kSavesNoCell};
    };
    add({narrowed("precision.weight", chip.precision.weight, Precision{}.weight)});
    const auto is_digital = [](const LayerRule& rule) { return rule.settings.unit == LayerUnit::Digital; };
    int64_t narrowest = chip.precision.weight;
    for (const LayerRule& rule : rules) {
      if (rule.settings.weight > 0 && !is_digital(rule)) narrowest = std::min<int64_t>(narrowest, rule.settings.weight);
    }
    add({narrowed("--layer", narrowest, chip.precision.weight)});
  }

  void add_cells(const Device& device) {
    constexpr double kLastReramSeconds = 2 * 86400;
    const bool is_generic = device.model == CellModel::Generic;
    const std::string_view model = kCellModelNames[static_cast<size_t>(device.model)];
    add({{"device.*_noise device.drift_exponent device.drift_spread", !is_generic,
          fmt::format("the cells of 'device.model' {} have their own noise and drift; {} uses these settings", model,
                      setting_ref("device.model", "generic")),
          kIgnored}});
    if (!here_.has_device_numerics || here_.chip->crossbar.digital) return;
    const bool never_drifts = is_generic && device.drift_exponent == 0 && device.drift_spread == 0;
    const std::string drift_remedy =
        fmt::format("give 'device.drift_exponent', or a model such as {}", setting_ref("device.model", "pcm"));
    const char* nothing_random = "nothing about these cells is random; give them noise, such as 'device.read_noise'";
    const bool is_plain = never_drifts && !device.is_random() && device.wire_ohms == 0;
    const bool is_table = device.model == CellModel::Table;
    const double last_reading = is_table ? device.table->readings.back().seconds : 0;
    const double seconds = device.drift_seconds;
    add({
        {"device.drift_time", never_drifts, "these generic cells do not drift; " + drift_remedy, kIgnored},
        {"device.drift_compensation", never_drifts, "these generic cells do not drift; " + drift_remedy},
        {"device.drift_spread", is_generic && seconds == 1 && !rewrites() && here_.compiler != nullptr,
         "the cells are read before they drift, and only the mapper heeds it; give 'device.drift_time'",
         kMaybeNoEffect},
        {"device.drift_* !device.drift_time", is_generic && seconds == 1 && !rewrites(),
         "the cells are read before they drift; give 'device.drift_time'"},
        {"device.drift_time", device.model == CellModel::Reram && seconds > kLastReramSeconds,
         "reram was measured for two days, so the figures are those of two days; give a 'cell_table' that goes further",
         kBeyondModel},
        {"device.drift_time", is_table && seconds > last_reading,
         fmt::format("the 'cell_table' ends at {} s, so the figures are those of that time; add a later reading",
                     last_reading),
         kBeyondModel},
        {"device.drift_time", rewrites() && seconds > 1,
         "a rewritten layer drifts from its last write; more crossbars keep more layers in place", kKeptCellsOnly},
        {"device.on_off_ratio", here_.chip->crossbar.signed_cells && !device.differential && is_plain,
         "what a signed cell's two devices conduct when off cancels out; it matters beside noise, drift or wires"},
        {"device.max_conductance", device.wire_ohms == 0,
         "it only matters beside the wires; give 'device.wire_resistance'"},
        {"device.calibrate_adc", device.lossless_adc,
         "the ADCs do not round; drop " + setting_ref("device.lossless_adc", "true")},
        {"device.seed", !device.is_random(), nothing_random},
        {"--seeds", !device.is_random(), nothing_random, kRepeats},
    });
  }

  const Names& given_;
  const Situation& here_;
  std::vector<Row> rows_;
};

/// Those that are not at their defaults, whoever set them, and that a warning may be about.
Names cell_keys_in_use(const Device& device) {
  Names keys;
  for (const auto& [key, field] : {std::pair{"device.programming_noise", &Device::programming_noise},
                                   {"device.read_noise", &Device::read_noise},
                                   {"device.drift_exponent", &Device::drift_exponent},
                                   {"device.drift_spread", &Device::drift_spread},
                                   {"device.drift_time", &Device::drift_seconds}}) {
    if (device.*field != Device{}.*field) keys.insert(key);
  }
  return keys;
}

/// The first row that holds for each setting at one point.
std::map<std::string, Row> causes_at(const Names& given, const Situation& point) {
  Names in_use = given;
  if (point.chip != nullptr) in_use.merge(cell_keys_in_use(point.chip->device));
  if (in_use.empty()) return {};
  const Table table(given, point);
  std::map<std::string, Row> causes;
  for (const Row& row : table.rows()) {
    if (!row.holds) continue;
    for (const std::string& name : row.verdict.is_warning ? in_use : given) {
      if (matches(row.names, name)) causes.emplace(name, row);
    }
  }
  return causes;
}

std::string reference_to(const std::string& name) {
  return name.starts_with("--") ? option_ref(name.substr(2)) : "'" + name + "'";
}

}  // namespace

void note_idle_settings(const Names& given, std::span<const Situation> points, Reporter& reporter) {
  std::map<std::string, Row> causes;
  std::map<std::string, size_t> idle_points;
  for (const Situation& point : points) {
    for (const auto& [name, row] : causes_at(given, point)) {
      causes.emplace(name, row);
      ++idle_points[name];
    }
  }
  std::map<std::pair<bool, std::string>, std::vector<std::string>> names_by_message;
  for (const auto& [name, row] : causes) {
    if (idle_points[name] < points.size() && !row.verdict.at_any_point) continue;
    const std::string message = fmt::format("{}: {}", row.verdict.words, row.reason);
    names_by_message[{row.verdict.is_warning, message}].push_back(reference_to(name));
  }
  for (const auto& [remark, names] : names_by_message) {
    const auto& [is_warning, message] = remark;
    const std::string text = join(names, ", ") + " " + message;
    is_warning ? reporter.warn(text) : reporter.note(text);
  }
}

}  // namespace pimcc::api
