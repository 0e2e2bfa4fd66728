// One core executing its instructions on values.
#pragma once

#include <deque>
#include <string>

#include "sim/values/array_model.h"
#include "sim/values/memory.h"
#include "sim/values/observer.h"
#include "sim/values/slots.h"
#include "sim/values/stream_memory.h"
#include "sim/values/survey.h"

namespace pimcc::values {

/// The other cores, as one core sees them. Where a call returns false the core parks, until it is run again.
class Neighbours {
 public:
  virtual ~Neighbours() = default;
  /// Always takes the message.
  virtual bool send(int64_t core, int64_t peer, Planes message) = 0;
  virtual bool receive(int64_t core, int64_t peer, Planes message) = 0;
  virtual void signal(int64_t peer, int32_t event) = 0;
  virtual bool wait(int64_t core, int32_t event, int64_t count) = 0;
};

struct Surroundings {
  const Program& program;
  const Chip& chip;
  std::deque<StreamMemory>& globals;  // one for each sample in lockstep
  ArrayModel& arrays;
  Neighbours& neighbours;
  int64_t first_sample;
  Positions position;
  DataObserver* observer;  // may be null
};

/// The state of a core as bytes, and as packed elements.
std::array<Elements, 2> views_of_state(const Program& program, int64_t core);

class CoreRun {
 public:
  CoreRun(const Surroundings& around, const CoreSurvey& survey, int64_t core);

  /// Returns true at the end of the program, and false when parked. From then on another thread may call it.
  bool run();

  /// Set before the run.
  bool traced = false;
  bool keeps_memory = false;

  /// Before the run. Empty `values` are zeros.
  void load_state(std::span<const float> values);
  /// After it, as load_state() takes them.
  std::vector<float> saved_state();
  std::vector<float> dump(int64_t address, int64_t bytes);
  const std::string& trace() const { return trace_; }
  /// The survey's contacts, or if addresses came from sld, those of each round in turn.
  const std::vector<Contact>& contacts() const { return survey_.has_computed_addresses ? contacts_ : survey_.contacts; }

 private:
  struct PendingResults {
    std::unique_ptr<float[]> values;
    int64_t taken = 0;
  };

  bool run_round();
  void start_round();
  const CoreSurvey& round_survey() const { return around_.program.overlaps_samples() ? own_survey_ : survey_; }
  bool traces() const { return traced && state_.sample() == 0; }
  bool communicate(const Instruction& instruction);
  void execute(const Instruction& instruction);
  void operate(const Instruction& instruction, const Operands& operands);
  void access_global(const Instruction& instruction, const Operands& operands);
  void multiply(const Instruction& mvmul, const Operands& operands);
  // In product_loop.cpp.
  void run_loop(const Instruction& mloop, const Operands& operands);
  void add_products(const Instruction& mloop, const Elements& source, int64_t tile, int64_t copy, int64_t copies,
                    float* sums);
  void write_rows(const Instruction& mwrite, const Elements& source);
  const WrittenMatrix* written_matrix(const Instruction& mvmul) const;
  void compute_batch(const Instruction& mvmul, const Elements& input);
  /// Has the arithmetic done, once `work` has its operands.
  void hand_over(VectorWork work, const Instruction& instruction) const;
  void hand_over(const MvmulBatch& batch) const;
  void show_moved(const Elements& elements);
  void compute(const Instruction& instruction, const Operands& operands);
  void multiply_rows(const Instruction& instruction, const Operands& operands);
  Planes planes(const Elements& elements) { return local_.at(elements); }
  void require_written(const float* values, const Elements& elements, int64_t instruction) const;
  void trace_sources(const Instruction& instruction);
  void trace_result(const Instruction& instruction);
  void trace_elements(const char* label, const Elements& elements);

  const Surroundings& around_;
  const CoreSurvey& survey_;
  CoreSurvey own_survey_;  // of this round, where samples overlap and so the rounds differ
  const int64_t core_;
  const int64_t samples_;
  ScalarState state_;
  Slots slots_;  // programs with slots run one sample at a time
  CoreMemory local_;
  int64_t round_ = -1;  // through the code
  int64_t next_ = 0;
  int32_t next_mvmul_ = 0;
  size_t next_contact_ = 0;
  std::vector<PendingResults> pending_;  // by group
  std::vector<Contact> contacts_;
  std::string trace_;
};

}  // namespace pimcc::values
