// tests/cli/test_effects.py fails if a setting does nothing and has no row here, or if a row is false.
#include "tools/api/idle_causes.h"

#include <fmt/core.h>
#include <algorithm>
#include <cmath>

#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/target/cell_table.h"
#include "ir/target/chip_keys.h"
#include "ir/target/kind_keys.h"
#include "tools/api/idle_work.h"

namespace pimcc::api::idle {
namespace {

constexpr Verdict kNoCost{"can have no effect on this program's figures"};
constexpr Verdict kMaybeNoEffect{.words = "may have no effect here", .is_certain = false};
constexpr Verdict kIgnored{"can have no effect here", true};
constexpr Verdict kBeyondModel{"is beyond what the cells' model knows", true, true};
constexpr Verdict kKeptCellsOnly{"holds only for the layers that stay in place"};
constexpr Verdict kRepeats{"can only repeat one result"};
constexpr Verdict kSavesNoCell{"can save no cell", false, true};

/// Whether no home at that level reaches past the address.
bool lacks_home(const Program* program, MemoryLevel level, int64_t address) {
  return program != nullptr && std::ranges::none_of(program->homes, [&](const Home& home) {
           return home.level == level && home.address + home.bytes > address;
         });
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
  Table(const Names& given, const Situation& situation, int32_t kind)
      : given_(given), here_(situation), kind_(kind), work_(situation, kind) {
    add_calls();
    if (here_.compiler != nullptr) add_compiler(*here_.compiler);
    if (here_.chip == nullptr) return;
    const Chip chip = here_.chip->of_kind(kind);
    // A chip that is only printed or stored may yet be used in any way.
    if (!is(Call::Chip) || shows_peak_only()) add_chip(chip);
    add_cells(chip);
  }

  const std::vector<Row>& rows() const { return rows_; }

 private:
  bool gives(std::string_view globs) const {
    return std::ranges::any_of(given_, [&](const std::string& name) { return matches_globs(globs, name); });
  }
  bool is(Call call) const { return here_.call == call; }
  bool shows_peak_only() const { return gives("--peak") && !gives("--output"); }
  bool keeps_program() const { return !is(Call::Sweep) && (is(Call::Sim) || gives("--output")); }
  bool rewrites() const { return here_.program != nullptr && !work_.lacks_slots(); }
  void add(std::initializer_list<Row> rows) { rows_.insert(rows_.end(), rows); }

  std::string setting(const std::string& key, const std::string& value) const {
    const bool is_own = kind_ > 0 && find_chip_key(key)->is_by_kind();
    return setting_ref(is_own ? kind_key(here_.chip->kind_name(kind_), key) : key, value);
  }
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
        {"--format device.* !device.differential !device.sign_in_slices link.* network.* !network.multicast core.* "
         "!core.count !core.loops !core.duplex !core.instruction_bytes *static_power *_memory.* !*_memory.bytes "
         "global_memory.bytes vector.* !vector.width precision.partial_sum precision.cache scaler.* line_buffer.energy "
         "accumulator.energy stages.cycles stages.energy stages.feed_width resident.* *_share !*_area !link.area",
         shows_peak_only(), excluded_by("peak", "prints only the arrays' peak and the area")},
        {"*.* !core.count !crossbar.* !precision.* !device.differential !device.sign_in_slices !local_memory.bytes "
         "crossbar.*_power crossbar.*_energy crossbar.*_time crossbar.period crossbar.pipelined timing_rules "
         "precision.cache",
         is(Call::Inspect), fmt::format("only the room for weights is counted; use {}", command_ref("run"))},
        {"core.* chips timing_rules rules.* network.* link.* scaler.* area.* *_power *energy *cycles *period "
         "technology.* *_memory.* cluster.cores line_buffer.bytes stages.width crossbar.second_set vector.width "
         "vector.function_steps",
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
        {"--stop-token --no-stop", gives("--timing-only"), excluded_by("timing-only", "picks no tokens")},
        {"--no-stop", here_.program != nullptr && here_.program->stop_tokens.empty(),
         "no configuration beside the model names a stop token; leave it out"},
        {"--objective", is(Call::Generate) && here_.compiler->objective == Objective::Throughput,
         "the quickest step gives the most tokens a second, and is the default; leave it out"},
        {"--role --cache", is(Call::Sweep) && !here_.generates,
         needs("nothing is generated", option_ref("context", "N"))},
        {"--samples", is(Call::Sweep) && here_.generates, "a token waits for the one before; leave it out"},
        {"--dump-ir --time-passes", is(Call::Protect) || is(Call::Advise),
         fmt::format("the search compiles many times; use {}", command_ref("compile"))},
        {"--explain",
         is(Call::Opt) || is(Call::Advise) || ((is(Call::Accuracy) || is(Call::Generate)) && !gives("--output")),
         fmt::format("no report is shown; use {}", command_ref("compile"))},
    });
  }

  void add_compiler(const CompileOptions& options) {
    const bool has_plan = options.plan.has_value();
    const bool searches = options.effort > 0 && !here_.skips_search;
    const bool tries_dcp = is(Call::Advise) || (searches && !options.fixes_scheduler());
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
    add_streams(chip);
    add_memory("cluster_memory", MemoryLevel::Cluster);
    add_memory("shared_memory", MemoryLevel::Shared);
    add_rules(chip);
    add_scaling(chip);
    if (here_.compiler != nullptr) add_weights(chip, here_.compiler->layers);
    if (here_.chip->kind_count() > 1) add_unused_kind(chip);
  }

  std::string way_to_device_numerics() const {
    if (is(Call::Sweep)) return "measure accuracy, with " + option_ref("images", "FILE");
    if (is(Call::Report) || is(Call::Advise)) return "use " + command_ref("accuracy");
    const std::string remedy = "give " + option_ref("numerics", "device");
    return gives("--timing-only") ? remedy + " in place of " + option_ref("timing-only") : remedy;
  }

  void add_parts(const Chip& chip) {
    const Program* program = here_.program;
    const bool is_digital = chip.crossbar.digital;
    const bool follows_data = (is(Call::Run) || is(Call::Sim)) && !gives("--timing-only --no-timing");
    const bool lacks_device = !here_.has_device_numerics && !is(Call::Compile) && !is(Call::Opt);
    const std::string ideal_numerics = "the numerics are not the device's; " + way_to_device_numerics();
    // Stating a power also clears the part's energy, and that may show.
    const auto instant = [](std::string_view power, const Stage& stage) {
      return Row{std::string(power), stage.cycles == 0,
                 "the part takes no time; give its 'cycles', or its 'energy' instead", kMaybeNoEffect};
    };
    const auto is_banked = [](int64_t lines, int64_t bank) { return bank > 0 && bank < lines; };
    // Signed cells hold other integers, so a quantised or 1-bit layer may be cut otherwise.
    const bool has_plain_weights = work_.lacks_narrow_elements() && work_.lacks_group([](const ArrayGroup& group) {
      return group.setup.whole_weights != 0;
    });
    add({
        {"crossbar.* !crossbar.count *_buffer.* accumulator.* dac.* sample_hold.* adc.* adder_tree.* shift_adder.* "
         "scaler.* device.* area.crossbar area.adc area.dac area.sample_hold area.*adder area.buffer_kib area.bank",
         chip.crossbar.count == 0, needs("these cores have no crossbars", setting("crossbar.count", "N"))},
        {"adc.* dac.cycles dac.*_power dac.energy dac.data_share sample_hold.* area.adc area.dac area.sample_hold "
         "scaling.adc_* "
         "scaling.dac_* device.* !device.differential !device.sign_in_slices",
         is_digital,
         "a digital array has no converters, and its cells are perfect; drop " + setting("crossbar.digital", "true")},
        {"precision.cache", !chip.rules.number_formats,
         needs("these rules know no formats", setting("rules.number_formats", "true"))},
        {"precision.cache", program != nullptr && program->context == 0,
         fmt::format("the model keeps no cache; use {}", command_ref("generate"))},
        {"adder_tree.* area.adder", !is_digital,
         needs("only digital arrays have adder trees", setting("crossbar.digital", "true"))},
        {"*_share", !follows_data && !is(Call::Compile) && !is(Call::Opt),
         fmt::format("only the energy on data follows it; use {} with values and timing", command_ref("run"))},
        {"dac.data_share", chip.dac.use_pj == 0 && chip.dac.dynamic_mw == 0,
         needs("the DACs cost no energy", setting("dac.energy", "N"))},
        {"adc.data_share", chip.adc.use_pj == 0 && chip.adc.dynamic_mw == 0,
         needs("the ADCs cost no energy", setting("adc.energy", "N"))},
        {"area.loops", !chip.loops, needs("the cores have no loops", setting("core.loops", "true"))},
        {"adc.shared_by", chip.crossbar.count == 1, "a core has only one crossbar; raise 'crossbar.count'"},
        {"adder_tree.level_time", chip.crossbar.systolic,
         "a systolic array has no tree; drop " + setting("crossbar.systolic", "true")},
        {"area.bank",
         !is_banked(chip.crossbar.rows, chip.crossbar.bank_rows) &&
             !is_banked(chip.crossbar.columns, chip.crossbar.bank_columns),
         needs("an array is one bank", setting("crossbar.bank_rows", "N"))},
        {"crossbar.bank_rows", chip.crossbar.bank_rows >= chip.crossbar.rows, "one bank holds all the rows; lower it",
         kMaybeNoEffect},
        {"crossbar.bank_columns", chip.crossbar.bank_columns >= chip.crossbar.columns,
         "one bank holds all the columns; lower it", kMaybeNoEffect},
        // Whether cells are noisy at all decides whether the mapper packs.
        {"device.model device.*_noise device.stuck_* device.*_spread", lacks_device && here_.compiler != nullptr,
         ideal_numerics, kMaybeNoEffect},
        {"device.* !device.differential !device.sign_in_slices", lacks_device, ideal_numerics},
        {"crossbar.signed_cells", lacks_device && has_plain_weights, ideal_numerics},
        {"crossbar.signed_cells", chip.device.differential,
         "pairs of columns hold the signs; drop " + setting("device.differential", "true")},
        {"device.sign_in_slices", !chip.device.differential,
         needs("there are no pairs of columns", setting("device.differential", "true"))},
        {"crossbar.*_share dac.data_share adc.data_share", work_.lacks_crossbars(), "it uses no crossbar; leave it out",
         kNoCost},
        {"precision.partial_sum scaler.*", program != nullptr && program->crossbars_used() == 0,
         "it uses no crossbar, and so has no partial sums; leave it out", kNoCost},
        {"dac.pulse_width", chip.dac.bits == 1, "a digit of one bit is one pulse anyway; raise 'dac.bits'"},
        instant("input_buffer.dynamic_power", chip.input_buffer),
        instant("dac.dynamic_power", chip.dac),
        instant("sample_hold.dynamic_power", chip.sample_hold),
        instant("adc.dynamic_power", chip.adc),
        instant("shift_adder.dynamic_power", chip.shift_adder),
        instant("output_buffer.dynamic_power", chip.output_buffer),
        {"link.* !link.area", chip.chips == 1 && !here_.chip->chips_as_needed,
         needs("there is one chip", option_ref("chips", "N"))},
        {"link.* !link.area", program != nullptr && keeps_to_first_chip(*program, *here_.chip),
         "it keeps to one chip; a model that needs several uses the links", kNoCost},
        {"crossbar.write_* crossbar.endurance", !chip.crossbar.rewritable,
         needs("no crossbar is written during a run", setting("crossbar.rewritable", "true"))},
        {"crossbar.write_* crossbar.endurance crossbar.rewritable", chip.crossbar.rewritable && work_.lacks_slots(),
         "all its weights stay in place; a model larger than the chip rewrites them", kNoCost},
        {"crossbar.second_set", work_.lacks_slots() && chip.crossbar.second_set,
         "all the weights stay in place; a model larger than the chip rewrites them", kOnlyArea},
        {"crossbar.write_time crossbar.write_energy", chip.resident.weights,
         excluded_by("resident-weights", "makes writing free")},
        {"resident.weights", program == nullptr && !chip.crossbar.rewritable,
         needs("no crossbar is written during a run, so it spares only the constants that a model may have",
               setting("crossbar.rewritable", "true")),
         kMaybeNoEffect},
        {"resident.weights", work_.lacks_slots() && program->constants_end() == 0,
         "the program loads no constants and writes no crossbar; leave it out", kMaybeNoEffect},
    });
  }

  void add_streams(const Chip& chip) {
    // A program that was compiled with the extensions keeps them under any rules.
    const bool has_extensions = chip.rules.number_formats || (here_.program != nullptr && here_.program->has_formats());
    const bool has_loops = chip.loops && has_extensions;
    const bool has_accumulator = chip.accumulator.bytes > 0;
    const bool has_stage = std::ranges::count(chip.stages.has, true) > 0;
    const std::string no_extensions =
        needs("these timing rules know no loops, stages or multicasts", setting("rules.number_formats", "true"));
    const std::string no_loops =
        has_extensions ? needs("the cores have no loops", setting("core.loops", "true")) : no_extensions;
    const std::string no_accumulator =
        needs("without an accumulator no product is a loop", setting("accumulator.bytes", "N"));
    const std::string no_stage = needs("the cores have no stage", setting("stages.scale", "true"));
    add({
        {"core.loops", !has_extensions, no_extensions},
        {"core.loops", shows_peak_only() && !has_accumulator, no_accumulator},
        {"stages.cycles stages.energy area.stage_lane", !has_stage, no_stage},
        {"stages.chaining", !chip.rules.pipelined_links,
         needs("these timing rules move a message whole", setting("rules.pipelined_links", "true"))},
        {"stages.feed_width", !has_accumulator, no_accumulator},
        {"stages.width", !has_stage && !(has_loops && has_accumulator), no_stage},
        {"line_buffer.energy", chip.line_buffer.bytes == 0,
         needs("there is no line buffer", setting("line_buffer.bytes", "N"))},
        {"line_buffer.energy accumulator.energy", !has_accumulator, no_accumulator},
        {"line_buffer.energy accumulator.energy stages.cycles stages.energy", !has_loops, no_loops},
        {"line_buffer.bytes accumulator.bytes stages.*", !has_loops, no_loops, kOnlyArea},
        {"line_buffer.bytes", !has_accumulator, no_accumulator, kOnlyArea},
        {"line_buffer.energy accumulator.energy", work_.lacks(Opcode::Mloop),
         "none of its products is a loop; leave it out", kNoCost},
        {"stages.cycles stages.energy", work_.lacks_pipes(), "it passes nothing through a stage; leave it out",
         kNoCost},
        {"network.multicast", !has_extensions, no_extensions, kOnlyArea},
        {"network.multicast", !chip.rules.pipelined_links && here_.compiler != nullptr,
         needs("these timing rules know no multicasts", setting("rules.pipelined_links", "true")), kOnlyArea},
        {"area.buffer_kib", chip.line_buffer.bytes == 0 && !has_accumulator,
         needs("there is no line buffer or accumulator", setting("accumulator.bytes", "N"))},
        {"area.duplex", !chip.duplex, needs("a core has one transfer unit", setting("core.duplex", "true"))},
        {"area.multicast", !chip.network.multicast,
         needs("the routers copy nothing", setting("network.multicast", "true"))},
    });
  }

  void add_memory(const std::string& name, MemoryLevel level) {
    const Chip& chip = *here_.chip;
    const Program* program = here_.program;
    const bool is_absent = chip.memory(level).bytes == 0;
    const std::string absent = needs("the chip has no such memory", setting(name + ".bytes", "N"));
    const std::string costs = fmt::format("{0}.* !{0}.bytes", name);
    add({
        {costs, is_absent, absent},
        {fmt::format("{0} !{1}.static_power !{1}.port_area", costs, name), lacks_home(program, level, 0),
         "it keeps nothing there, since no constant or spill needs it, or none fits; leave it out", kNoCost},
        {name + ".write_*", program != nullptr && lacks_home(program, level, program->constants_end()),
         "it only reads constants there, and spills nothing; leave it out", kNoCost},
    });
    if (level != MemoryLevel::Cluster) return;
    add({{"cluster.cores", is_absent, needs("clusters share only a memory", setting(name + ".bytes", "N"))},
         {"cluster.cores", chip.clusters_per_chip() == 1, "one cluster holds all of a chip's cores; lower it",
          kMaybeNoEffect}});
  }

  /// The costs of a kind also decide whether it gets a layer. Those that set its area or its leakage count anyway.
  void add_unused_kind(const Chip& chip) {
    const std::string_view name = chip.kind_name(0);
    const std::string remedy =
        fmt::format("give it one with {}", option_ref("layer", fmt::format("NAME core={}", name)));
    add({{"crossbar.* *_buffer.* accumulator.* dac.* sample_hold.* adc.* adder_tree.* shift_adder.* scaler.* "
          "precision.* device.* !*.count !*.bytes !*.bits !*static_power !crossbar.size !crossbar.rows "
          "!crossbar.columns !crossbar.bank_* !crossbar.digital !crossbar.second_set !adc.shared_by",
          work_.lacks_crossbars(), fmt::format("no layer is on the crossbars of the kind '{}'; {}", name, remedy),
          kMaybeNoEffect},
         {"*static_power !*_memory.* !network.*",
          work_.lacks_code() && chip.power_gating && chip.rules.whole_chip_static,
          fmt::format("no layer is on the kind '{}', so its cores are switched off; {}", name, remedy), kMaybeNoEffect},
         {"vector.* !vector.width !vector.static_power", work_.lacks_code(),
          fmt::format("no layer is on the kind '{}'; {}", name, remedy), kMaybeNoEffect}});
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
        {"rules.packed_elements", work_.lacks_narrow_elements(),
         "it has no element below 8 bits; lower 'precision.activation'", kNoCost},
        {"scaler.* vector.format vector.function_steps", !chip.rules.number_formats,
         needs("these timing rules know no number formats", setting("rules.number_formats", "true"))},
        {"vector.function_steps", work_.lacks_functions(), "it has no exponential, root or division; leave it out",
         kNoCost},
        {"rules.exact_ranges", chip.has_loops(),
         "a core with loops always heeds the true ranges; add " + setting("core.loops", "false")},
        {"rules.exact_mvmul_read", work_.lacks(Opcode::Mvmul), "it has no `mvmul` outside a loop; leave it out",
         kNoCost},
        {"rules.scalar_load_waits", work_.lacks(Opcode::Sld),
         "it has no `sld`, which only a look-up by a computed index needs; leave it out", kNoCost},
        {"network.hop_energy network.hop_bit_energy", !chip.rules.pipelined_links,
         needs("these timing rules charge a flit once", setting("rules.pipelined_links", "true"))},
        {"*static_power !core.other_* !vector.* !*_memory.* core.power_gating", !chip.rules.whole_chip_static,
         needs("under these timing rules only the cores' digital parts leak",
               setting("rules.whole_chip_static", "true"))},
    });
  }

  bool has_adc_bits_by_layer() const {
    if (here_.program != nullptr)
      return !work_.lacks_group([](const ArrayGroup& group) { return group.setup.adc_bits != 0; });
    if (here_.compiler == nullptr || is(Call::Protect) || here_.begins_tiled) return true;
    return std::ranges::any_of(here_.compiler->layers,
                               [](const LayerRule& rule) { return rule.settings.adc_bits != 0; });
  }

  void add_scaling(const Chip& chip) {
    static const std::string kSpeeds = "*period *cycles *time *latency *bandwidth vector.function_steps";
    const auto unless_sized = [&](std::string_view rules, std::string_view sizes, const char* example) {
      return Row{std::string(rules), !gives(sizes),
                 fmt::format("no size that it scales is changed; set '{}' beside it", example)};
    };
    add({{"scaling.* !scaling.enabled technology.*", !chip.scaling.enabled,
          needs("scaling is off", setting("scaling.enabled", "true"))},
         unless_sized("scaling.dac_*", "dac.bits dac.pulse_width", "dac.bits"),
         unless_sized("scaling.crossbar_* scaling.converters_*", "crossbar.size crossbar.rows crossbar.columns",
                      "crossbar.size"),
         unless_sized("scaling.memory_*", "*_memory.bytes *_memory.width", "local_memory.bytes"),
         unless_sized("scaling.width_exponent", "*width !dac.* !link.*", "vector.width"),
         unless_sized("scaling.width_area_*", kSpeeds + " *width *.banks adc.* crossbar.* dac.signed_inputs",
                      "network.bus_width"),
         unless_sized("scaling.speed_*", kSpeeds, "core.period"),
         unless_sized("scaling.cell_*", "crossbar.cell_bits crossbar.signed_cells crossbar.rewritable",
                      "crossbar.cell_bits"),
         unless_sized("scaling.adc_rate_*", "adc.cycles crossbar.period", "adc.cycles"),
         unless_sized("scaling.threshold", "technology.voltage", "technology.voltage")});
    if (has_adc_bits_by_layer()) return;
    add({unless_sized("scaling.adc_* !scaling.adc_rate_*", "adc.bits", "adc.bits"),
         unless_sized("scaling.enabled", kSpeeds + " *bits *width *.banks crossbar.* *_memory.bytes technology.*",
                      "adc.bits")});
  }

  void add_weights(const Chip& chip, const LayerRules& rules) {
    const auto narrowed = [&](std::string_view names, int64_t bits, int64_t usual) {
      const auto cells = [&](int64_t width) { return chip.cells_for(1, width, chip.device.differential); };
      return Row{std::string(names), bits > 0 && bits < usual && cells(bits) == cells(usual),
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

  bool has_layer_devices() const {
    if (here_.program != nullptr) return here_.program->has_layer_devices();
    return here_.compiler != nullptr && sets_devices(here_.compiler->layers);
  }

  void add_cells(const Chip& chip) {
    if (has_layer_devices()) return;  // any key may matter beside a layer's own
    const Device& device = chip.device;
    constexpr double kLastReramSeconds = 2 * 86400;
    const bool is_generic = device.model == CellModel::Generic;
    const std::string_view model = kCellModelNames[static_cast<size_t>(device.model)];
    add({{"device.programming_noise device.read_noise device.drift_exponent device.drift_spread", !is_generic,
          fmt::format("the cells of 'device.model' {} have their own noise and drift; {} uses these settings", model,
                      setting("device.model", "generic")),
          kIgnored}});
    if (!here_.has_device_numerics || chip.crossbar.digital || chip.crossbar.count == 0) return;
    const bool never_drifts = is_generic && device.drift_exponent == 0 && device.drift_spread == 0;
    const std::string drift_remedy =
        fmt::format("give 'device.drift_exponent', or a model such as {}", setting("device.model", "pcm"));
    const char* nothing_random = "nothing about these cells is random; give them noise, such as 'device.read_noise'";
    const bool is_plain = never_drifts && !device.is_random() && !device.has_resistive_wires();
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
        {"device.on_off_ratio", chip.crossbar.signed_cells && !device.differential && is_plain,
         "what a signed cell's two devices conduct when off cancels out; it matters beside noise, drift or wires"},
        {"device.max_conductance", !device.has_resistive_wires(),
         "it only matters beside the wires; give 'device.wire_resistance'"},
        {"device.calibrate_adc", device.lossless_adc && device.adc_noise == 0,
         "the ADCs do not round; drop " + setting("device.lossless_adc", "true")},
        {"device.seed", !device.is_random(), nothing_random},
        {"--seeds", !device.is_random(), nothing_random, kRepeats},
    });
  }

  const Names& given_;
  const Situation& here_;
  int32_t kind_;
  Work work_;
  std::vector<Row> rows_;
};

}  // namespace

std::vector<Row> rows_for(const Names& given, const Situation& situation, int32_t kind) {
  return Table(given, situation, kind).rows();
}

}  // namespace pimcc::api::idle
