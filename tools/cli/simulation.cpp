#include "tools/cli/simulation.h"

#include <cmath>
#include <numeric>

#include "ir/chip/chip_keys.h"
#include "ir/graph/shapes.h"
#include "ir/program/program_file.h"
#include "ir/support/error.h"
#include "ir/support/files.h"
#include "ir/support/limits.h"
#include "ir/support/npy.h"
#include "ir/support/parallel.h"
#include "ir/support/text.h"
#include "sim/accuracy.h"
#include "sim/perfetto.h"
#include "sim/values.h"
#include "tools/cli/calibration_store.h"
#include "tools/cli/chip_flags.h"
#include "tools/cli/timing_report.h"

namespace pimcc::cli {
namespace {

TraceLimits trace_limits(const SimulationFlags& flags, const Program& program) {
  TraceLimits limits;
  if (!flags.trace_cores.empty())
    limits.cores = parse_core_list("--trace-cores", flags.trace_cores, std::ssize(program.cores));
  if (flags.trace_window.empty()) return limits;
  const std::vector<std::string> ends = split(flags.trace_window, ':');
  if (ends.size() != 2) fail("--trace-window takes FROM:TO, such as 10us:25us, not '{}'", flags.trace_window);
  const auto read = [](const std::string& text, double& ns) {
    if (!text.empty()) ChipKey{"", &ns, Quantity::Nanoseconds, 0, 1e15}.assign(text, "--trace-window");
  };
  read(ends[0], limits.from_ns);
  read(ends[1], limits.to_ns);
  if (limits.to_ns < limits.from_ns) fail("--trace-window {} ends before it begins", flags.trace_window);
  return limits;
}

MemoryRange parse_dump(const std::string& text, const Program& program) {
  const std::vector<std::string> parts = split(text, ':');
  if (parts.size() != 3) fail("--dump takes WHERE:ADDRESS:BYTES, such as 3:4096:64 or global:0:16, not '{}'", text);
  return {
      parts[0] == "global" ? kGlobalMemory : parse_integer("--dump's core", parts[0], 0, std::ssize(program.cores) - 1),
      parse_integer("--dump's address", parts[1]), parse_integer("--dump's size", parts[2], 1, 1 << 26)};
}

void check_flags(const SimulationFlags& flags, bool with_values) {
  if (!flags.calibrate.empty() && flags.numerics != "device") fail("--calibrate needs --numerics device");
  if (flags.no_timing && !with_values) fail("with --no-timing and no values to compute, there is nothing to simulate");
  if (flags.no_timing && (!flags.trace.empty() || flags.samples > 1 || flags.breakdown)) {
    fail("--trace, --samples and --breakdown need timing; leave out --no-timing");
  }
  if (!with_values && (!flags.text_trace.empty() || !flags.dumps.empty() || !flags.output_dir.empty())) {
    fail("--text-trace, --dump and --output-dir need values, which a timing-only simulation does not compute");
  }
}

/// The chip neither wraps integers nor keeps large ones exact, so such an output may differ from the framework's.
void note_doubtful_integers(const std::string& name, const Tensor& output) {
  for (const int64_t number : output.ints) {
    const auto value = static_cast<double>(number);
    const bool overflows = !dtype_holds(output.dtype, value);
    if (!overflows && std::abs(value) <= limits::kExactInteger) continue;
    return Console::note(fmt::format("the {} output '{}' holds {}, but the chip's integers {}",
                                     dtype_name(output.dtype), name, number,
                                     overflows ? "do not wrap" : "are exact only up to 2^24"));
  }
}

class Simulator {
 public:
  Simulator(const Program& program, const Chip& chip, const SimulationFlags& flags, const Simulation& simulation,
            Console& console)
      : program_(program),
        chip_(chip),
        flags_(flags),
        simulation_(simulation),
        console_(console),
        limits_(trace_limits(flags, program)) {
    for (const std::string& text : flags.dumps) dumps_.push_back(parse_dump(text, program));
  }

  int run() {
    const bool with_values = !flags_.timing_only && !program_.timing_only;
    check_flags(flags_, with_values);
    if (with_values && simulation_.expected.size() > program_.outputs.size()) {
      fail("there is an expected output_{}, but only {} outputs", simulation_.expected.size() - 1,
           program_.outputs.size());
    }
    run_engines(with_values);

    std::vector<Row> rows = {
        {"chip", describe_chip(chip_)},
        {"program", fmt::format("{} instructions on {} cores", format_count(program_.instruction_count()),
                                program_.cores_used())}};
    console_.result.set("instructions", program_.instruction_count()).set("timing_rules", chip_.rules.name());
    for (size_t i = 0; values_ && i < values_->outputs.size(); ++i)
      note_doubtful_integers(program_.outputs[i].name, values_->outputs[i]);
    const bool match = !values_ || check_outputs(rows);
    if (timing_) {
      const std::vector<Row> summary = timing_summary(*timing_, program_);
      rows.insert(rows.begin() + 2, summary.begin(), summary.end());
      if (console_.json) console_.result.merge(timing_to_json(*timing_, program_, chip_));
    }
    console_.table({}, rows);
    if (flags_.breakdown) print_breakdown(*timing_, program_, console_);
    if (values_) write_values();
    return match ? kExitSuccess : kExitMismatch;
  }

 private:
  void run_engines(bool with_values) {
    Progress progress("simulating");
    parallel_for(2, [&](int64_t engine) {
      if (engine == 0 && with_values) compute_values(progress);
      if (engine == 1 && !flags_.no_timing) compute_timing(progress, !with_values);
    });
  }

  void compute_values(Progress& progress) {
    ValueOptions options;
    options.dumps = dumps_;
    options.progress = [&](double fraction) { progress.update(fraction); };
    std::string trace;
    if (!flags_.text_trace.empty()) {
      options.traced_cores = limits_.cores;
      if (limits_.cores.empty()) {
        options.traced_cores.resize(program_.cores.size());
        std::iota(options.traced_cores.begin(), options.traced_cores.end(), 0);
      }
      options.trace = [&](std::string_view lines) { trace += lines; };
    }
    const ValueEngine engine(program_, chip_);
    std::unique_ptr<ArrayModel> arrays;
    if (flags_.numerics == "device") arrays = make_device_arrays(program_, chip_, find_calibration(engine));
    options.arrays = arrays.get();
    try {
      values_ = engine.run(simulation_.inputs, options);
    } catch (const UserError&) {
      if (!trace.empty()) write_file(flags_.text_trace, trace + '\n');
      throw;
    }
    if (options.trace) write_file(flags_.text_trace, trace);
  }

  Calibration find_calibration(const ValueEngine& engine) const {
    const std::filesystem::path& folder = simulation_.program_folder;
    const bool has_own_folder = !folder.empty() && program_.chip.has_value();
    if (!flags_.calibrate.empty()) {
      Calibration calibration = calibrate(program_, chip_, engine, read_data_set(flags_.calibrate, {}), INT64_MAX);
      if (has_own_folder) store_calibration(folder, calibration);
      return calibration;
    }
    if (std::optional<Calibration> stored = stored_calibration(folder, program_, chip_)) return *stored;
    Console::note("the ranges are calibrated on this input alone; --calibrate FILE takes them from more samples");
    Calibration calibration = calibrate(program_, chip_, engine, {simulation_.inputs});
    if (has_own_folder && !std::filesystem::exists(folder / kCalibrationFile)) store_calibration(folder, calibration);
    return calibration;
  }

  void compute_timing(Progress& progress, bool reports_progress) {
    TimingOptions options;
    options.samples = flags_.samples;
    if (reports_progress) options.progress = [&](double fraction) { progress.update(fraction); };
    PerfettoTrace trace(program_, limits_);
    if (!flags_.trace.empty()) options.observer = [&](const TimedInstruction& timed) { trace.record(timed); };
    timing_ = run_timing(program_, chip_, options);
    if (flags_.trace.empty()) return;
    OutputFile file(flags_.trace);
    trace.write([&](std::string_view text) { file.write(text); });
    file.commit();
    if (trace.cut_at_ns()) {
      Console::note(
          fmt::format("the trace stops at {}, to stay loadable; choose a part with --trace-cores or --trace-window",
                      format_time(*trace.cut_at_ns())));
    }
  }

  bool check_outputs(std::vector<Row>& rows) {
    std::vector<std::string> mismatches;
    double largest = 0;
    size_t checked = 0;
    for (size_t i = 0; i < simulation_.expected.size(); ++i) {
      if (!simulation_.expected[i]) continue;
      const Comparison comparison =
          compare_tensors(program_.outputs[i].name, values_->outputs[i], *simulation_.expected[i], flags_.tolerance);
      ++checked;
      largest = std::max(largest, comparison.max_abs_error);
      if (!comparison.match) mismatches.push_back(comparison.message);
    }
    console_.result.set("numerics", flags_.numerics);
    if (checked == 0) {
      rows.push_back({"outputs", "computed, but not checked: no expected outputs were given"});
      return true;
    }
    console_.result.set("match", mismatches.empty()).set("max_abs_error", largest);
    if (!mismatches.empty()) console_.result.set("mismatches", mismatches);
    rows.push_back(
        {"outputs",
         fmt::format(
             "{}{} {}; largest error {:.3g}",
             checked < program_.outputs.size() ? fmt::format("{} of {} ", checked, program_.outputs.size()) : "",
             mismatches.empty() ? "match" : "DIFFER from", simulation_.expected_from, largest)});
    for (const std::string& message : mismatches) Console::error("the output " + message);
    return mismatches.empty();
  }

  void write_values() {
    for (size_t i = 0; i < values_->outputs.size() && !flags_.output_dir.empty(); ++i) {
      write_npy(std::filesystem::path(flags_.output_dir) / fmt::format("output_{}.npy", i), values_->outputs[i]);
    }
    constexpr size_t kPerLine = 8;
    for (size_t i = 0; i < dumps_.size(); ++i) {
      const std::vector<float>& values = values_->dumps[i];
      console_.result.child("dumps").set(flags_.dumps[i], values);
      console_.write(fmt::format("\nMemory {} (nan: unwritten)", flags_.dumps[i]));
      for (size_t at = 0; at < values.size(); ++at) {
        if (at % kPerLine == 0) console_.write(fmt::format("\n{:10}:", dumps_[i].address + at));
        console_.write(fmt::format(" {:12.6g}", values[at]));
      }
      console_.write("\n");
    }
  }

  const Program& program_;
  const Chip& chip_;
  const SimulationFlags& flags_;
  const Simulation& simulation_;
  Console& console_;
  const TraceLimits limits_;
  std::vector<MemoryRange> dumps_;
  std::optional<ValueResult> values_;
  std::optional<TimingResult> timing_;
};

}  // namespace

int simulate_and_report(const Program& program, const Chip& chip, const SimulationFlags& flags,
                        const Simulation& simulation, Console& console) {
  return Simulator(program, chip, flags, simulation, console).run();
}

}  // namespace pimcc::cli
