#include "sim/values/survey.h"

#include "ir/program/faults.h"

namespace pimcc::values {
namespace {

/// Answers whether a range was written since a given write, mostly from a coarse map and otherwise from the log.
class WriteHistory {
 public:
  int32_t now() const { return static_cast<int32_t>(log_.size()); }

  void record(const Elements& written) {
    log_.push_back({written.begin(), written.end()});
    const size_t last = (written.end() - 1) / kGrain;
    if (last >= latest_.size()) latest_.resize(last + 1);
    std::fill(&latest_[written.begin() / kGrain], &latest_[last] + 1, now());
  }

  bool written_since(const Elements& range, int32_t since) const {
    constexpr int32_t kLongestSearch = 2048;
    int32_t latest = 0;
    const size_t stop = std::min<size_t>((range.end() - 1) / kGrain + 1, latest_.size());
    for (size_t grain = range.begin() / kGrain; grain < stop; ++grain) latest = std::max(latest, latest_[grain]);
    if (latest - since > kLongestSearch) return true;
    for (int32_t write = latest; write > since; --write) {
      if (log_[write - 1].begin < range.end() && range.begin() < log_[write - 1].end) return true;
    }
    return false;
  }

 private:
  static constexpr int64_t kGrain = 128;
  struct Write {
    int64_t begin;
    int64_t end;
  };
  std::vector<Write> log_;
  std::vector<int32_t> latest_;
};

class Surveyor {
 public:
  Surveyor(const Program& program, const Chip& chip, int64_t core, const Round& round)
      : program_(program),
        chip_(chip),
        core_(core),
        state_(program, chip, core),
        open_(program.cores[core].groups.size()) {
    state_.restart(round);
    survey_.local_bytes = program.cores[core].state_bytes;
  }

  CoreSurvey run() {
    const std::vector<Instruction>& code = program_.cores[core_].code;
    for (int32_t index = 0; index < std::ssize(code); ++index) {
      const Instruction& instruction = code[index];
      const Form form = instruction.info().form;
      if (form == Form::Load || form == Form::Store || form == Form::ScalarLoad) add_global(index, instruction);
      if (instruction.info().has(kMeetsCore)) survey_.contacts.push_back({.instruction = index, .lag = state_.lag()});
      if (instruction.info().unit() == Unit::Scalar) {
        state_.execute(instruction);
        survey_.has_windows |= form == Form::SetWindow;
        if (loaded_ != 0 || form == Form::ScalarLoad) follow_values(loaded_, Form::ScalarLoad, instruction);
        if (turning_ != 0 || form == Form::RingAddress) follow_values(turning_, Form::RingAddress, instruction);
      } else if (!state_.skips(instruction)) {
        add_local(index, instruction);
      }
    }
    return std::move(survey_);
  }

 private:
  struct OpenBatch {
    int32_t last = 0;
    int32_t size = 0;
    int32_t since = 0;
    std::array<int32_t, 4> conditions{};  // the widths, and for a slot the writes so far
  };

  static bool has_bit(uint32_t registers, int reg) { return (registers >> reg & 1) != 0; }
  bool is_loaded(int reg) const { return has_bit(loaded_, reg); }

  /// Keeps up the set of registers that depend on instructions of the form `origin`.
  static void follow_values(uint32_t& registers, Form origin, const Instruction& instruction) {
    if (!instruction.info().has(kSetsRegister)) return;
    const Form form = instruction.info().form;
    const bool reads_rs1 = form == Form::ScalarRegisters || form == Form::ScalarWithConstant;
    const bool depends = form == origin || (reads_rs1 && has_bit(registers, instruction.rs1)) ||
                         (form == Form::ScalarRegisters && has_bit(registers, instruction.a));
    registers = (registers & ~(1U << instruction.rd)) | (depends ? 1U : 0U) << instruction.rd;
  }

  void check_no_loaded_values(int32_t index, const Instruction& instruction) const {
    const Form form = instruction.info().form;
    const bool uses_rd = instruction.info().has(kLocalRd);
    const bool uses_rs1 = instruction.info().has(kLocalRs1);
    const bool uses_rs2 = form == Form::VectorBinary || form == Form::VectorWithScalar || form == Form::VectorRows;
    if ((uses_rd && is_loaded(instruction.rd)) || (uses_rs1 && is_loaded(instruction.rs1)) ||
        (uses_rs2 && is_loaded(instruction.a))) {
      fail("{}: uses a value from sld, which may only go into global addresses", program_.locate(core_, index));
    }
  }

  void add_global(int32_t index, const Instruction& instruction) {
    const int low = instruction.code == Opcode::St ? instruction.rd : instruction.rs1;
    const bool computed = is_loaded(low) || is_loaded(low + 1);
    if (has_bit(turning_, low) || has_bit(turning_, low + 1))
      fail("{}: uses a value from sring, which may not go into global addresses", program_.locate(core_, index));
    survey_.has_computed_addresses |= computed;
    survey_.contacts.push_back(computed ? Contact{index}
                                        : global_contact(program_, chip_, core_, index, state_, false));
    survey_.contacts.back().lag = state_.lag();
  }

  void add_local(int32_t index, const Instruction& instruction) {
    if (loaded_ != 0) check_no_loaded_values(index, instruction);
    constexpr int64_t kMostRepeatedElements = 1 << 28;
    const Repeat repeat = state_.repeat(instruction);
    if (repeat.count > 1 && state_.extent(instruction) > kMostRepeatedElements / repeat.count)
      fail("{}: its {} repeats have over {} elements", program_.locate(core_, index), repeat.count,
           kMostRepeatedElements);
    const Operands operands = state_.operands(instruction).spanned(repeat);
    check_local_range(program_, chip_, core_, index, operands);
    if (instruction.code == Opcode::Mloop || operands.pipes().any())
      check_stream(program_, chip_, core_, index, state_, operands);
    for (const Elements& elements : {operands.first, operands.second, operands.result}) {
      if (elements.is_piped())
        survey_.pipe_addresses = std::max(survey_.pipe_addresses, elements.end() - PipeAddress::kFirst);
    }
    survey_.local_bytes =
        std::max({survey_.local_bytes, operands.first.end(), operands.second.end(), operands.result.end()});
    if (instruction.code == Opcode::Mvmul) add_mvmul(index, instruction, operands.first);
    if (instruction.code == Opcode::Mwrite) ++writes_;
    if (operands.result.count > 0 && !operands.result.is_piped() && !open_.empty()) history_.record(operands.result);
  }

  void add_mvmul(int32_t index, const Instruction& mvmul, const Elements& input) {
    OpenBatch& batch = open_[mvmul.c];
    const bool is_slot = program_.cores[core_].groups[mvmul.c].is_slot();
    const std::array<int32_t, 4> conditions = {state_.input_bits, state_.output_bits, mvmul.a, is_slot ? writes_ : 0};
    const auto position = static_cast<int32_t>(survey_.mvmuls.size());
    const bool joins = batch.size > 0 && batch.size < kLargestBatch && batch.conditions == conditions &&
                       !history_.written_since(input, batch.since);
    survey_.mvmuls.push_back({index, static_cast<int32_t>(input.address), -1, !joins});
    if (joins) survey_.mvmuls[batch.last].next = position;
    batch = {position, joins ? batch.size + 1 : 1, joins ? batch.since : history_.now(), conditions};
  }

  const Program& program_;
  const Chip& chip_;
  const int64_t core_;
  ScalarState state_;
  uint32_t loaded_ = 0;   // a bit for each register that depends on sld
  uint32_t turning_ = 0;  // and on sring
  int32_t writes_ = 0;
  std::vector<OpenBatch> open_;
  WriteHistory history_;
  CoreSurvey survey_;
};

}  // namespace

CoreSurvey survey_core(const Program& program, const Chip& chip, int64_t core, const Round& round) {
  return Surveyor(program, chip, core, round).run();
}

Contact global_contact(const Program& program, const Chip& chip, int64_t core, int64_t index, const ScalarState& state,
                       bool computed) {
  const Instruction& instruction = program.cores[core].code[index];
  const int64_t address = state.global_address(instruction);
  const int64_t bytes = instruction.code == Opcode::Sld ? 1 : state.extent(instruction);
  const int64_t limit = program.global_limit(chip);
  if (address < 0 || address + bytes > limit) {
    fail("{}: addresses {} to {} are outside the global memory of {} bytes{}", program.locate(core, index), address,
         address + bytes - 1, limit, computed ? "; they come from the data, so an index is out of range" : "");
  }
  return {static_cast<int32_t>(index), static_cast<int32_t>(bytes), address};
}

}  // namespace pimcc::values
