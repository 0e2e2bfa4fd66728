// The value engine: runs a program on real numbers, and checks everything that docs/program.md calls an error.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "ir/program/program.h"

namespace pimcc {

class ArrayModel;
class DataObserver;

/// `bytes` addresses from `address`, in a core's local memory or in kGlobalMemory.
struct MemoryRange {
  int64_t core = kGlobalMemory;
  int64_t address = 0;
  int64_t bytes = 0;
};

/// What a chip keeps from one run to the next. Empty, it stands for the zeros of a chip that has just been loaded.
struct ChipState {
  std::vector<std::vector<float>> local;  // by core, a value for each address, and then for each packed element
  std::vector<float> global;
};

struct ValueOptions {
  /// Computes the mvmuls; null for ideal numerics. See sim/device/device.h.
  ArrayModel* arrays = nullptr;
  /// For callers that run samples side by side: the cores then take turns on the calling thread.
  bool one_thread = false;
  /// Tells apart the read noise of different samples.
  int64_t sample = 0;
  /// Read once the program has ended. What nothing wrote is NaN.
  std::vector<TensorPlace> probes;
  std::vector<MemoryRange> dumps;
  /// `trace` gets a line for each instruction of these cores, one core after the other, even if the run fails.
  std::vector<int64_t> traced_cores;
  std::function<void(std::string_view)> trace;
  /// Gets the fraction done, from any thread.
  std::function<void(double)> progress;
  /// The run begins with this state, and leaves its own there unless it fails. Without one, it begins with zeros.
  ChipState* state = nullptr;
  /// Of a language model: the tokens before the run's.
  Positions position;
  DataObserver* observer = nullptr;
};

struct ValueResult {
  std::vector<Tensor> outputs;
  std::vector<Tensor> probes;  // float32
  std::vector<std::vector<float>> dumps;
};

/// A program that is validated and prepared once, for any number of samples. It refers to the program and the chip.
class ValueEngine {
 public:
  ValueEngine(const Program& program, const Chip& chip);
  ValueEngine(const ValueEngine&) = delete;
  ValueEngine& operator=(const ValueEngine&) = delete;
  ~ValueEngine();

  /// The inputs are in the program's order. Several threads may run samples at once.
  ValueResult run(const std::vector<Tensor>& inputs, const ValueOptions& options = {}) const;
  /// Several samples in lockstep, which share each read of the weights. The results are those of separate runs with
  /// ValueOptions::sample counting up. Traces and dumps are of the first.
  std::vector<ValueResult> run_batch(std::span<const std::vector<Tensor>> samples,
                                     const ValueOptions& options = {}) const;
  /// One sample after the other through the same memories, as the timing engine runs them: see "Streams" in
  /// docs/program.md. Traces are of the first sample. Dumps, which the first result holds, are of the end. No probes.
  std::vector<ValueResult> run_stream(std::span<const std::vector<Tensor>> samples,
                                      const ValueOptions& options = {}) const;

 private:
  struct Prepared;
  std::unique_ptr<Prepared> prepared_;
};

inline ValueResult run_values(const Program& program, const Chip& chip, const std::vector<Tensor>& inputs,
                              const ValueOptions& options = {}) {
  return ValueEngine(program, chip).run(inputs, options);
}

}  // namespace pimcc
