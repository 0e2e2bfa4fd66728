#include "tools/studies/check/simulation.h"

#include <cmath>
#include <numeric>

#include "ir/base/error.h"
#include "ir/base/files.h"
#include "ir/base/limits.h"
#include "ir/base/npy.h"
#include "ir/base/parallel.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"
#include "ir/formats/program_file.h"
#include "ir/graph/shapes.h"
#include "ir/target/chip_keys.h"
#include "sim/device/data_energy.h"
#include "sim/trace/perfetto.h"
#include "sim/values/engine.h"
#include "tools/driver/parsing.h"
#include "tools/studies/accuracy/calibrating.h"
#include "tools/studies/check/checking.h"
#include "tools/studies/check/rounding.h"

namespace pimcc::api {
namespace {

TraceLimits trace_limits(const SimulationSettings& settings, const Program& program) {
  TraceLimits limits;
  if (!settings.trace_cores.empty())
    limits.cores = parse_core_list(option_ref("trace-cores"), settings.trace_cores, std::ssize(program.cores));
  if (settings.trace_window.empty()) return limits;
  const std::vector<std::string> ends = split(settings.trace_window, ':');
  if (ends.size() != 2)
    fail("{} takes FROM:TO, such as 10us:25us, not '{}'", option_ref("trace-window"), settings.trace_window);
  const auto read = [](const std::string& text, double& ns) {
    if (!text.empty()) assign_field(&ns, {Quantity::Nanoseconds, 0, 1e15}, text, option_ref("trace-window"));
  };
  read(ends[0], limits.from_ns);
  read(ends[1], limits.to_ns);
  if (limits.to_ns < limits.from_ns)
    fail("{} ends before it begins", option_ref("trace-window", settings.trace_window));
  return limits;
}

MemoryRange parse_dump(const std::string& text, const Program& program) {
  constexpr int64_t kMostBytes = 1 << 26;
  const std::string option = option_ref("dump");
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() != 3) fail("{} takes WHERE:ADDRESS:BYTES, such as 3:4096:64 or global:0:16, not '{}'", option, text);
  MemoryRange range;
  if (parts[0] != "global")
    range.core = parse_integer(option + "'s core", parts[0], {0, std::ssize(program.cores) - 1});
  range.address = parse_integer(option + "'s address", parts[1]);
  range.bytes = parse_integer(option + "'s size", parts[2], {1, kMostBytes});
  return range;
}

void check_settings(const SimulationSettings& settings, bool with_values) {
  if (settings.no_timing && !with_values)
    fail("with {} and no values to compute, there is nothing to simulate", option_ref("no-timing"));
  if (settings.no_timing && (!settings.trace.empty() || settings.samples > 1 || settings.breakdown)) {
    fail("{}, {} and {} need timing; leave out {}", option_ref("trace"), option_ref("samples"), option_ref("breakdown"),
         option_ref("no-timing"));
  }
  if (!with_values && (!settings.text_trace.empty() || !settings.dumps.empty() || !settings.output_dir.empty())) {
    fail("{}, {} and {} need values, which a timing-only simulation does not compute", option_ref("text-trace"),
         option_ref("dump"), option_ref("output-dir"));
  }
}

/// The chip neither wraps integers nor keeps large ones exact, so such an output may differ from the framework's.
void note_doubtful_integers(const std::string& name, const Tensor& output, Reporter& reporter) {
  for (const int64_t number : output.ints) {
    const auto value = static_cast<double>(number);
    const bool overflows = !dtype_holds(output.dtype, value);
    if (!overflows && std::abs(value) <= limits::kExactInteger) continue;
    return reporter.note(fmt::format("the {} output '{}' holds {}, but the chip's integers {}",
                                     dtype_name(output.dtype), name, number,
                                     overflows ? "do not wrap" : "are exact only up to 2^24"));
  }
}

/// Whether there are real inputs, and all of them are 0.
bool is_blank(const std::vector<Tensor>& inputs) {
  const auto is_zero = [](float value) { return value == 0; };
  return std::ranges::any_of(inputs, [](const Tensor& input) { return !input.floats.empty(); }) &&
         std::ranges::all_of(inputs, [&](const Tensor& input) { return std::ranges::all_of(input.floats, is_zero); });
}

class Simulator {
 public:
  Simulator(const Program& program, const Chip& chip, const SimulationSettings& settings, const SimulationInputs& given,
            Reporter& reporter)
      : program_(program),
        chip_(chip),
        settings_(settings),
        given_(given),
        reporter_(reporter),
        limits_(trace_limits(settings, program)) {
    for (const std::string& text : settings.dumps) dumps_.push_back(parse_dump(text, program));
  }

  void run(Simulation& outcome) {
    const bool with_values = !settings_.timing_only && !program_.timing_only;
    check_settings(settings_, with_values);
    if (program_.weights_missing)
      reporter_.warn("the program has no weights, so no value has been computed or checked");
    if (with_values && given_.expected.size() > program_.outputs.size()) {
      fail("there is an expected output_{}, but only {} outputs", given_.expected.size() - 1, program_.outputs.size());
    }
    if (!settings_.calibrate.empty()) calibrate_as_asked();
    reporter_.begin("simulating");
    std::vector<ValueResult> values;
    parallel_for(2, [&](int64_t engine) {
      if (engine == 0 && with_values) values = compute_values(outcome.chip_check);
      if (engine == 1 && !settings_.no_timing) outcome.timing = compute_timing(with_values);
    });
    if (meter_ && outcome.timing) {
      outcome.timing->on_data = meter_->energy(*outcome.timing);
      outcome.timing->wire_costs = std::vector<WireCost>();
    }
    if (with_values) keep_values(std::move(values), outcome);
  }

 private:
  std::vector<ValueResult> compute_values(std::optional<ChipCheck>& chip_check) {
    ValueOptions options;
    options.dumps = dumps_;
    options.progress = reporter_.progress();
    std::string trace;
    if (!settings_.text_trace.empty()) {
      options.traced_cores = limits_.cores;
      if (limits_.cores.empty()) {
        options.traced_cores.resize(program_.cores.size());
        std::iota(options.traced_cores.begin(), options.traced_cores.end(), 0);
      }
      options.trace = [&](std::string_view lines) { trace += lines; };
    }
    const ValueEngine engine(program_, chip_);
    const bool is_on_chip = settings_.numerics == Numerics::Device;
    const std::unique_ptr<ArrayModel> arrays = is_on_chip ? make_device(engine) : nullptr;
    options.arrays = arrays.get();
    if (settings_.numerics == Numerics::Ideal) start_meter(nullptr);
    options.observer = meter_.get();
    std::vector<ValueResult> values;
    std::vector<std::vector<Tensor>> samples = {given_.inputs};
    for (const SimulationInputs& sample : given_.later) samples.push_back(sample.inputs);
    try {
      values = engine.run_stream(samples, options);
    } catch (const UserError&) {
      if (!trace.empty()) write_file(settings_.text_trace, trace + '\n');
      throw;
    }
    if (options.trace) write_file(settings_.text_trace, trace);
    const std::vector<Tensor>& first = values.front().outputs;
    if (settings_.numerics == Numerics::Both) {
      chip_check = check_chip_beside(engine, first);
      if (!chip_check) first_outputs(engine, nullptr, start_meter(nullptr));
    } else if (is_on_chip) {
      chip_check = compare_with_ideal(program_, first, first_outputs(engine, nullptr), arrays->saturated());
      warn_if_useless(*chip_check, engine, *arrays);
    }
    const bool has_own_ranges = settings_.numerics == Numerics::Ideal ? given_.later.empty() : is_self_calibrated_;
    if (meter_ && has_own_ranges && is_blank(given_.inputs)) meter_blank_input(engine);
    return values;
  }

  std::vector<Tensor> first_outputs(const ValueEngine& engine, ArrayModel* arrays,
                                    DataObserver* observer = nullptr) const {
    return engine.run_stream({&given_.inputs, 1}, {.arrays = arrays, .observer = observer}).front().outputs;
  }

  /// Its own ranges would stretch what the biases leave to the largest codes, so a random input sets them too.
  void meter_blank_input(const ValueEngine& engine) try {
    std::vector<Tensor> drawn = given_.inputs;
    for (Tensor& input : drawn) {
      if (!input.floats.empty()) input = random_tensor({input.dtype, input.shape}, 1);
    }
    const Calibration calibration = calibrate(program_, chip_, engine, {given_.inputs, drawn});
    first_outputs(engine, make_device_arrays(program_, chip_, calibration).get(), start_meter(&calibration));
  } catch (const UserError&) {
    first_outputs(engine, nullptr, start_meter(nullptr));  // random values do not suit the program
  }

  /// Null if there is no energy to correct.
  DataMeter* start_meter(const Calibration* calibration) {
    if (!settings_.no_timing) meter_ = make_data_meter(program_, chip_, calibration);
    return meter_.get();
  }

  /// What only the chip's arithmetic gets wrong, such as an index, must not take the ideal results with it.
  std::optional<ChipCheck> check_chip_beside(const ValueEngine& engine, const std::vector<Tensor>& ideal) try {
    const std::unique_ptr<ArrayModel> arrays = make_device(engine);
    const std::vector<Tensor> outputs = first_outputs(engine, arrays.get(), meter_.get());
    const ChipCheck check = compare_with_ideal(program_, outputs, ideal, arrays->saturated());
    warn_if_useless(check, engine, *arrays);
    return check;
  } catch (const UserError& error) {
    reporter_.warn(fmt::format("in the chip's arithmetic the program fails: {}", error.what()));
    return std::nullopt;
  }

  void warn_if_useless(const ChipCheck& check, const ValueEngine& engine, ArrayModel& device) const {
    if (!check.is_useless()) return;
    const std::string finding = fmt::format("the output '{}' has a signal-to-error ratio of {:.1f} dB",
                                            check.worst_output, check.signal_to_error_db);
    const auto run = [&](ArrayModel& arrays) { first_outputs(engine, &arrays); };
    warn_of_useless_arithmetic(program_, chip_, device, run, finding, reporter_);
  }

  void calibrate_as_asked() {
    asked_ = calibrate_on_file(program_, chip_, settings_.calibrate, reporter_);
    if (!given_.program_folder.empty() && program_.chip) store_calibration(given_.program_folder, *asked_, reporter_);
  }

  /// With a meter for its codes.
  std::unique_ptr<ArrayModel> make_device(const ValueEngine& engine) {
    const auto on_own_input = [&] {
      is_self_calibrated_ = true;
      return calibrate(program_, chip_, engine, {given_.inputs});
    };
    const Calibration calibration =
        asked_ ? *asked_
               : stored_or_own(given_.program_folder, program_, chip_, "this input alone", on_own_input, reporter_);
    std::unique_ptr<ArrayModel> arrays = make_device_arrays(program_, chip_, calibration);
    start_meter(&calibration);
    return arrays;
  }

  TimingResult compute_timing(bool with_values) const {
    TimingOptions options;
    options.samples = settings_.samples;
    options.lists_wire_costs = with_values && chip_.network.data_share > 0;
    if (!with_values) options.progress = reporter_.progress();
    if (settings_.trace.empty()) return run_timing(program_, chip_, options);
    PerfettoTrace trace(program_, limits_);
    options.observer = [&](const TimedInstruction& timed) { trace.record(timed); };
    TimingResult timing = run_timing(program_, chip_, options);
    OutputFile file(settings_.trace);
    trace.write([&](std::string_view text) { file.write(text); });
    file.commit();
    if (const std::optional<double> end_ns = trace.cut_at_ns()) {
      reporter_.note(fmt::format("the trace stops at {}, to stay loadable; choose a part with {} or {}",
                                 format_time(*end_ns), option_ref("trace-cores"), option_ref("trace-window")));
    }
    return timing;
  }

  void keep_values(std::vector<ValueResult> samples, Simulation& outcome) const {
    ValueResult& values = samples.front();
    for (size_t i = 1; i < samples.size(); ++i) outcome.later_outputs.push_back(std::move(samples[i].outputs));
    outcome.numerics = giving_results(settings_.numerics);
    outcome.outputs = std::move(values.outputs);
    const std::filesystem::path folder = settings_.output_dir;
    for (size_t i = 0; i < outcome.outputs.size(); ++i) {
      const std::string& name = program_.outputs[i].name;
      const Tensor& output = outcome.outputs[i];
      note_doubtful_integers(name, output, reporter_);
      if (!folder.empty()) write_npy(folder / fmt::format("output_{}.npy", i), output);
    }
    outcome.check = check_samples(outcome, given_, settings_.tolerance);
    for (size_t i = 0; i < dumps_.size(); ++i)
      outcome.dumps.push_back({settings_.dumps[i], dumps_[i].address, std::move(values.dumps[i])});
  }

  const Program& program_;
  const Chip& chip_;
  const SimulationSettings& settings_;
  const SimulationInputs& given_;
  Reporter& reporter_;
  const TraceLimits limits_;
  std::vector<MemoryRange> dumps_;
  std::optional<Calibration> asked_;
  bool is_self_calibrated_ = false;
  std::unique_ptr<DataMeter> meter_;
};

}  // namespace

void OutputCheck::add(const Comparison& comparison, Rounding verdict) {
  ++checked;
  max_abs_error = std::max(max_abs_error, comparison.max_abs_error);
  if (comparison.match) return;
  std::string message = comparison.message;
  if (verdict != Rounding::NotTheCause)
    message +=
        "; rounding alone explains this: the model's output moves as much when its float32 steps round otherwise";
  (verdict == Rounding::Excuses ? rounding : mismatches).push_back(message);
}

OutputCheck check_outputs(const Program& program, const std::vector<Tensor>& outputs, const SimulationInputs& given,
                          Tolerance tolerance, const Graph* graph, bool is_evaluated) {
  std::vector<bool> explained(outputs.size());
  if (graph != nullptr) explained = explained_by_rounding(*graph, given.inputs, outputs, given.expected, tolerance);
  const Rounding if_explained = is_evaluated && forgives_rounding(tolerance) ? Rounding::Excuses : Rounding::Explains;
  OutputCheck check;
  for (size_t i = 0; i < std::min(outputs.size(), given.expected.size()); ++i) {
    if (const std::optional<Tensor>& expected = given.expected[i]) {
      check.add(compare_tensors(program.outputs[i].name, outputs[i], *expected, tolerance),
                explained[i] ? if_explained : Rounding::NotTheCause);
    }
  }
  return check;
}

OutputCheck check_samples(const Simulation& simulation, const SimulationInputs& given, Tolerance tolerance,
                          const Graph* graph) {
  const auto check_one = [&](const std::vector<Tensor>& outputs, const SimulationInputs& sample) {
    OutputCheck plain = check_outputs(*simulation.program, outputs, sample, tolerance);
    if (plain.match() || graph == nullptr) return plain;
    return check_outputs(*simulation.program, outputs, sample, tolerance, graph, sample.is_evaluated);
  };
  OutputCheck all = check_one(simulation.outputs, given);
  for (size_t i = 0; i < given.later.size(); ++i) {
    const OutputCheck one = check_one(simulation.later_outputs[i], given.later[i]);
    all.checked += one.checked;
    all.max_abs_error = std::max(all.max_abs_error, one.max_abs_error);
    const auto keep_first = [&](std::vector<std::string>& kept, const std::vector<std::string>& messages) {
      if (!kept.empty()) return;
      for (const std::string& message : messages) kept.push_back(fmt::format("{} (in sample {})", message, i + 1));
    };
    keep_first(all.mismatches, one.mismatches);
    keep_first(all.rounding, one.rounding);
  }
  return all;
}

void check_stream_size(const Program& program, int64_t samples) {
  constexpr int64_t kMostElements = 1 << 28;
  constexpr int64_t kSmallestBuffer = 4096;  // a page of the global memory
  int64_t elements = 0;
  for (const auto* places : {&program.inputs, &program.outputs}) {
    for (const TensorPlace& place : *places) elements += std::max(element_count(place.shape), kSmallestBuffer);
  }
  if (samples == 1 || elements <= kMostElements / samples) return;
  fail("the values of {} samples are too many to hold; ask for at most {}, or give {}", samples,
       std::max<int64_t>(kMostElements / elements, 1), option_ref("timing-only"));
}

Json Simulation::to_json() const {
  Json json = Json::object().set("instructions", program->instruction_count()).set("timing_rules", chip.rules_name());
  if (program->weights_missing) json.set("weights_missing", true);
  if (numerics) json.set("numerics", numerics == Numerics::Device ? "device" : "ideal");
  if (check.checked > 0) json.set("match", check.match()).set("max_abs_error", check.max_abs_error);
  if (!check.match()) json.set("mismatches", check.mismatches);
  if (!check.rounding.empty()) json.set("rounding_differences", check.rounding);
  if (chip_check)
    json.set("chip_signal_to_error_db", chip_check->signal_to_error_db).set("saturated_values", chip_check->saturated);
  if (timing) json.merge(timing_to_json(*timing, *program, chip));
  for (const MemoryDump& dump : dumps) json.child("dumps").set(dump.range, dump.values);
  return json;
}

Simulation simulate(std::shared_ptr<const Program> program, const Chip& chip, const SimulationSettings& settings,
                    const SimulationInputs& given, Reporter& reporter) {
  Simulation outcome{std::move(program), chip};
  Simulator(*outcome.program, chip, settings, given, reporter).run(outcome);
  return outcome;
}

}  // namespace pimcc::api
