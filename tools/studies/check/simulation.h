// What sim() and run() share: a simulation's settings, the run of both engines, and its outcome.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "ir/base/compare.h"
#include "ir/graph/graph.h"
#include "sim/timing/timing.h"
#include "tools/driver/numerics.h"
#include "tools/driver/reporter.h"
#include "tools/studies/check/chip_arithmetic.h"

namespace pimcc::api {

/// The part of a request that steers the simulator.
struct SimulationSettings {
  std::map<std::string, Tensor> inputs;  // by name; these win over files
  std::vector<std::string> input_files;  // NAME=FILE; these win over `data`
  std::string data;                      // a folder of input_<i> and expected output_<i> files
  std::string output_dir;
  Tolerance tolerance;
  bool no_timing = false;
  bool timing_only = false;
  int64_t samples = 1;
  Numerics numerics = Numerics::Ideal;
  std::string calibrate;
  bool breakdown = false;  // for a front end that prints; the timing always holds it
  std::string trace;
  std::string trace_cores;   // such as "0,4-7"
  std::string trace_window;  // such as "10us:25us"
  std::string text_trace;
  std::vector<std::string> dumps;  // such as "3:4096:64" or "global:0:16"
};

/// What float32's rounding has to do with a difference.
enum class Rounding : uint8_t { NotTheCause, Explains, Excuses };

/// How the outputs compare with the expected ones.
struct OutputCheck {
  size_t checked = 0;  // outputs that had an expected value
  double max_abs_error = 0;
  std::vector<std::string> mismatches;  // a message for each output that differs

  std::vector<std::string> rounding;  // the same, for those that pass because rounding explains the difference

  void add(const Comparison& comparison, Rounding verdict = Rounding::NotTheCause);
  bool match() const { return mismatches.empty(); }
};

struct MemoryDump {
  std::string range;  // as it was asked for
  int64_t address = 0;
  std::vector<float> values;  // NaN where nothing wrote
};

struct Simulation {
  std::shared_ptr<const Program> program;
  Chip chip;
  std::optional<TimingResult> timing;
  std::optional<Numerics> numerics;                // empty if no values were computed
  std::vector<Tensor> outputs;                     // in the order of the program's
  std::vector<std::vector<Tensor>> later_outputs;  // of the samples after the first
  OutputCheck check;
  std::optional<ChipCheck> chip_check;  // if the chip's arithmetic ran; of the first sample
  std::vector<MemoryDump> dumps;

  Json to_json() const;
};

/// In the program's order.
struct SimulationInputs {
  std::vector<Tensor> inputs;                   // unused without values
  std::vector<std::optional<Tensor>> expected;  // may be empty
  std::filesystem::path program_folder;         // where device calibration is kept, if anywhere
  bool is_evaluated = false;                    // the expected outputs are the model's own evaluation
  std::vector<SimulationInputs> later;          // the stream's samples after this one
};

/// Compares a program's outputs with the expected ones. Rounding is looked into if the program's `graph` is given.
/// It excuses a difference only if the expected outputs are that graph's own evaluation.
OutputCheck check_outputs(const Program& program, const std::vector<Tensor>& outputs, const SimulationInputs& given,
                          Tolerance tolerance, const Graph* graph = nullptr, bool is_evaluated = false);

/// The same for every sample of a stream. Of those that differ, only the first is described.
OutputCheck check_samples(const Simulation& simulation, const SimulationInputs& given, Tolerance tolerance,
                          const Graph* graph = nullptr);

/// Refuses a stream whose inputs and outputs are too large to hold together.
void check_stream_size(const Program& program, int64_t samples);

/// Runs both engines side by side, checks the outputs, and writes the files asked for.
Simulation simulate(std::shared_ptr<const Program> program, const Chip& chip, const SimulationSettings& settings,
                    const SimulationInputs& given, Reporter& reporter);

}  // namespace pimcc::api
