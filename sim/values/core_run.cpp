#include "sim/values/core_run.h"

#include <cmath>
#include <cstring>

#include "sim/values/vector_unit.h"

namespace pimcc::values {
namespace {

float* scratch(int64_t count) {
  thread_local std::vector<float> slots;
  if (std::ssize(slots) < count) slots.resize(count);
  return slots.data();
}

/// Whether writing the result could change a source element before it is read.
bool interferes(const Elements& source, const Elements& result) {
  const bool in_place = source.address == result.address && source.step == result.step;
  return !in_place && source.begin() < result.end() && result.begin() < source.end();
}

/// The elements side by side: where they are, or else in `spare`.
const float* gathered(const float* slots, const Elements& elements, float* spare, bool copy) {
  if (elements.step == 1 && !copy) return slots;
  for (int64_t i = 0; i < elements.count; ++i) spare[i] = slots[i * elements.step];
  return spare;
}

void scatter(const float* values, int64_t count, float* target, int64_t step) {
  if (step == 1) {
    std::copy_n(values, count, target);
    return;
  }
  for (int64_t i = 0; i < count; ++i) target[i * step] = values[i];
}

}  // namespace

std::array<Elements, 2> views_of_state(const Program& program, int64_t core) {
  const int64_t bytes = program.cores[core].state_bytes;
  const int32_t bits = program.packed_state_bits;
  if (bits == 0) return {{{0, bytes}, {}}};
  return {{{0, bytes}, {PackedAddress{bits, 0}.encoded(), bytes * kByteBits / bits}}};
}

CoreRun::CoreRun(const Surroundings& around, const CoreSurvey& survey, int64_t core)
    : around_(around),
      survey_(survey),
      core_(core),
      samples_(std::ssize(around.globals)),
      state_(around.program, around.chip, core),
      slots_(around.program.cores[core]),
      pending_(around.program.cores[core].groups.size()) {}

bool CoreRun::run() {
  if (round_ < 0) start_round();
  while (run_round()) {
    if (round_ + 1 == around_.program.rounds_for(around_.globals.front().rounds())) {
      if (!keeps_memory) local_ = {};
      return true;
    }
    start_round();
  }
  return false;
}

void CoreRun::start_round() {
  const Round round{++round_, around_.globals.front().rounds(), around_.position};
  if (around_.program.overlaps_samples()) own_survey_ = survey_core(around_.program, around_.chip, core_, round);
  local_.grow(round_survey().local_bytes, round_survey().pipe_addresses, samples_);
  state_.restart(round);
  next_ = next_mvmul_ = 0;
  if (survey_.has_computed_addresses) {
    contacts_.insert(contacts_.end(), survey_.contacts.begin(), survey_.contacts.end());
  } else {
    next_contact_ = 0;
  }
}

bool CoreRun::run_round() {
  const std::vector<Instruction>& code = around_.program.cores[core_].code;
  while (next_ < std::ssize(code)) {
    const Instruction& instruction = code[next_];
    if (state_.skips(instruction)) {
      if (next_contact_ < contacts().size() && contacts()[next_contact_].instruction == next_) ++next_contact_;
      ++next_;
      continue;
    }
    if (instruction.info().has(kMeetsCore)) {
      if (!communicate(instruction)) return false;
      continue;
    }
    if (traces()) trace_sources(instruction);
    execute(instruction);
    if (traces()) trace_result(instruction);
    ++next_;
  }
  return true;
}

// Once a call to the neighbours has returned false, this object belongs to whichever thread wakes it.
bool CoreRun::communicate(const Instruction& instruction) {
  Neighbours& neighbours = around_.neighbours;
  const Operands operands = state_.operands(instruction);
  const Planes received = planes(operands.result);  // first, since it may open a packed view
  local_.note_written(operands.result);
  if (instruction.code == Opcode::Recv && !neighbours.receive(core_, instruction.a, received)) return false;
  if (instruction.code == Opcode::Wait && !neighbours.wait(core_, instruction.b, instruction.c)) return false;
  if (instruction.code == Opcode::Sync) neighbours.signal(instruction.a, instruction.b);
  if (instruction.code == Opcode::Send) show_moved(operands.first);
  if (traces()) {
    trace_sources(instruction);
    trace_result(instruction);
  }
  ++next_;
  ++next_contact_;
  return instruction.code != Opcode::Send || neighbours.send(core_, instruction.a, planes(operands.first));
}

void CoreRun::execute(const Instruction& instruction) {
  const Form form = instruction.info().form;
  if (instruction.info().unit() == Unit::Scalar && form != Form::ScalarLoad) return state_.execute(instruction);
  const Operands operands = state_.operands(instruction);
  const Repeat repeat = state_.repeat(instruction);
  for (int64_t index = 0; index < repeat.count; ++index) {
    const Operands own = operands.repeated(repeat, index);
    operate(instruction, own);
    local_.note_written(own.result);
  }
}

void CoreRun::operate(const Instruction& instruction, const Operands& operands) {
  const Form form = instruction.info().form;
  switch (form) {
    case Form::Matrix:
      return multiply(instruction, operands);
    case Form::MatrixLoop:
      return run_loop(instruction, operands);
    case Form::MatrixWrite:
      return write_rows(instruction, operands.first);
    case Form::VectorRows:
      return multiply_rows(instruction, operands);
    case Form::ScalarLoad:
    case Form::Load:
    case Form::Store:
      return access_global(instruction, operands);
    case Form::Fill:
    case Form::Move: {
      const Planes source = planes(operands.first);
      const Planes target = planes(operands.result);
      for (int64_t sample = 0; sample < samples_; ++sample) {
        if (form == Form::Fill) {
          std::fill_n(target[sample], target.length, static_cast<float>(instruction.a));
        } else {
          std::memmove(target[sample], source[sample], target.length * sizeof(float));
        }
      }
      return;
    }
    default:
      return compute(instruction, operands);
  }
}

void CoreRun::access_global(const Instruction& instruction, const Operands& operands) {
  if (contacts()[next_contact_].bytes == 0) {
    contacts_[next_contact_] = global_contact(around_.program, around_.chip, core_, next_, state_, true);
    contacts_[next_contact_].lag = state_.lag();
  }
  const int64_t address = contacts()[next_contact_++].address;
  for (int64_t sample = 0; sample < samples_; ++sample) {
    StreamMemory& global = around_.globals[sample];
    if (instruction.code == Opcode::St)
      global.write(state_.sample(), address, operands.first.count, planes(operands.first)[sample]);
    if (instruction.code == Opcode::Ld)
      global.read(state_.sample(), address, operands.result.count, planes(operands.result)[sample]);
  }
  if (instruction.code == Opcode::St) return show_moved(operands.first);
  if (instruction.code == Opcode::Ld) return show_moved(operands.result);
  float value = 0;
  around_.globals.front().read(state_.sample(), address, 1,
                               &value);  // where the value matters, there is only one sample
  if (is_unwritten(value))
    fail("{}: reads global address {}, which nothing wrote", around_.program.locate(core_, next_), address);
  if (!(value >= -0x1p31F && value < 0x1p31F)) {
    fail("{}: loads {}, which no register holds; is an index out of range?", around_.program.locate(core_, next_),
         value);
  }
  state_.registers[instruction.rd] = static_cast<int32_t>(value);
}

void CoreRun::require_written(const float* values, const Elements& elements, int64_t instruction) const {
  if (!any_unwritten(values, elements.count)) return;
  const int64_t index = std::find_if(values, values + elements.count, is_unwritten) - values;
  fail("{}: computes from local address {}, which holds nothing that was ever written",
       around_.program.locate(core_, instruction), elements.address + index * elements.step);
}

void CoreRun::hand_over(VectorWork work, const Instruction& instruction) const {
  work.code = instruction.code;
  work.input_bits = state_.input_bits;
  work.output_bits = instruction.info().has(kKeepsWidth) ? state_.input_bits : state_.output_bits;
  if (instruction.info().form == Form::VectorWithScalar) work.scalar = state_.registers[instruction.a];
  if (instruction.element_bits != 0) work.weights_of = around_.program.cores[core_].layer_of(next_);
  const int64_t formats = std::ssize(around_.program.formats);
  if (instruction.info().has(kConverts) && (work.scalar < 0 || work.scalar >= formats))
    fail("{}: names format {}, but the program has {}", around_.program.locate(core_, next_), work.scalar, formats);
  around_.arrays.compute(work);
}

void CoreRun::hand_over(const MvmulBatch& batch) const {
  if (around_.observer != nullptr) around_.observer->multiplies(batch);
  around_.arrays.multiply(batch);
}

void CoreRun::show_moved(const Elements& elements) {
  if (around_.observer == nullptr) return;
  const Planes moved = planes(elements);
  around_.observer->moves(core_, next_, {moved[0], static_cast<size_t>(moved.length)});
}

void CoreRun::compute(const Instruction& instruction, const Operands& operands) {
  const Opcode code = instruction.code;
  const Elements& result = operands.result;
  const int64_t count = operands.first.count;
  if (count > around_.chip.local_memory.bytes) {  // possible with a stride of 0
    fail("{}: {} elements are more than the local memory holds", around_.program.locate(core_, next_), count);
  }
  const Planes firsts = planes(operands.first);
  const Planes seconds = planes(operands.second);
  const Planes targets = planes(result);
  const bool copy_first = interferes(operands.first, result);
  const bool copy_second = interferes(operands.second, result);
  float* const spare = scratch(3 * count);
  for (int64_t sample = 0; sample < samples_; ++sample) {
    const float* first = gathered(firsts[sample], operands.first, spare, copy_first);
    if (code != Opcode::Vmv) require_written(first, operands.first, next_);
    const float* second =
        seconds.length > 0 ? gathered(seconds[sample], operands.second, spare + count, copy_second) : nullptr;
    if (second != nullptr && code != Opcode::Vvsel) require_written(second, operands.second, next_);
    float* values = result.step == 1 ? targets[sample] : spare + 2 * count;
    if (instruction.info().has(kReadsResult)) gathered(targets[sample], result, values, false);
    hand_over({.first = first, .second = second, .result = values, .count = count}, instruction);
    if (result.step != 1) scatter(values, result.count, targets[sample], result.step);
  }
}

void CoreRun::multiply_rows(const Instruction& instruction, const Operands& operands) {
  const auto& [vector, matrix, result] = operands;
  float* const spare = scratch(vector.count + matrix.count + result.count);
  float* const values = spare + vector.count + matrix.count;
  for (int64_t sample = 0; sample < samples_; ++sample) {
    const float* first = gathered(planes(vector)[sample], vector, spare, false);
    const float* second = gathered(planes(matrix)[sample], matrix, spare + vector.count, false);
    require_written(first, vector, next_);
    require_written(second, matrix, next_);
    hand_over({.first = first,
               .second = second,
               .result = values,
               .count = instruction.d,
               .rows = state_.extent(instruction)},
              instruction);
    scatter(values, result.count, planes(result)[sample], result.step);
  }
}

void CoreRun::load_state(std::span<const float> values) {
  if (around_.program.cores[core_].state_bytes == 0) return;
  local_.grow(survey_.local_bytes, 0, samples_);
  for (const Elements& view : views_of_state(around_.program, core_)) {
    const Planes state = planes(view);
    const std::span<const float> own = values.first(values.empty() ? 0 : view.count);
    for (int64_t sample = 0; sample < samples_; ++sample) {
      std::fill_n(state[sample], view.count, 0.0F);
      std::ranges::copy(own, state[sample]);
    }
    values = values.subspan(own.size());
  }
  keeps_memory = true;
}

std::vector<float> CoreRun::saved_state() {
  std::vector<float> values;
  for (const Elements& view : views_of_state(around_.program, core_))
    values.insert(values.end(), planes(view)[0], planes(view)[0] + view.count);
  std::replace_if(values.begin(), values.end(), is_unwritten, NAN);
  return values;
}

void CoreRun::write_rows(const Instruction& mwrite, const Elements& source) {
  float* rows = slots_.write(mwrite, {around_.first_sample + state_.sample(), static_cast<int32_t>(next_)});
  gathered(planes(source)[0], source, rows, true);
  require_written(rows, source, next_);
}

const WrittenMatrix* CoreRun::written_matrix(const Instruction& mvmul) const {
  if (!around_.program.cores[core_].groups[mvmul.c].is_slot()) return nullptr;
  try {
    return &slots_.read(mvmul);
  } catch (const UserError& error) {
    fail("{}: {}", around_.program.locate(core_, next_), error.what());
  }
}

void CoreRun::compute_batch(const Instruction& mvmul, const Elements& input) {
  thread_local std::vector<const float*> inputs;
  thread_local std::vector<MvmulId> ids;
  inputs.clear();
  ids.clear();
  float* spare = scratch(kLargestBatch * samples_ * input.count);
  for (int32_t member = next_mvmul_; member >= 0; member = round_survey().mvmuls[member].next) {
    Elements elements = input;
    elements.address = round_survey().mvmuls[member].input;
    const Planes sources = planes(elements);
    for (int64_t sample = 0; sample < samples_; ++sample, spare += input.count) {
      ids.push_back({around_.first_sample + state_.sample() + sample, round_survey().mvmuls[member].instruction});
      inputs.push_back(gathered(sources[sample], elements, spare, false));
      require_written(inputs.back(), elements, ids.back().instruction);
    }
  }
  PendingResults& pending = pending_[mvmul.c];
  pending.values.reset(new float[inputs.size() * around_.program.cores[core_].groups[mvmul.c].cols]);
  pending.taken = 0;
  hand_over({core_, mvmul.c, state_.input_bits, mvmul.a, state_.output_bits, ids, inputs, pending.values.get(),
             written_matrix(mvmul)});
}

void CoreRun::multiply(const Instruction& mvmul, const Operands& operands) {
  const BatchedMvmul& batched = round_survey().mvmuls[next_mvmul_];
  if (batched.leads) compute_batch(mvmul, operands.first);
  ++next_mvmul_;
  PendingResults& pending = pending_[mvmul.c];
  const int64_t cols = around_.program.cores[core_].groups[mvmul.c].cols;
  const Elements& result = operands.result;
  const Planes targets = planes(result);
  for (int64_t sample = 0; sample < samples_; ++sample) {
    float* values = pending.values.get() + pending.taken++ * cols;
    if (mvmul.b != 0) compute_ideally({.code = Opcode::Vrelu, .first = values, .result = values, .count = cols});
    float* target = targets[sample];
    scatter(values, cols, target, result.step);
    if (result.step == 1) {
      std::fill(target + cols, target + result.count, 0.0F);
    } else {
      for (int64_t column = cols; column < result.count; ++column) target[column * result.step] = 0;
    }
  }
  if (batched.next < 0) pending.values.reset();
}

std::vector<float> CoreRun::dump(int64_t address, int64_t bytes) {
  std::vector<float> values(bytes, NAN);
  const int64_t touched = std::min(bytes, local_.bytes() - address);
  if (touched > 0) std::copy_n(planes({address, touched})[0], touched, values.begin());
  std::replace_if(values.begin(), values.end(), is_unwritten, NAN);
  return values;
}

void CoreRun::trace_elements(const char* label, const Elements& elements) {
  constexpr int64_t kShown = 8;
  if (elements.count == 0) return;
  const float* slots = planes(elements)[0];
  trace_ += fmt::format("  {} @{} [", label, elements.address);
  for (int64_t i = 0; i < std::min(elements.count, kShown); ++i) {
    const float& value = slots[i * elements.step];
    trace_.append(i == 0 ? "" : " ").append(is_unwritten(value) ? "?" : fmt::format("{:.6g}", value));
  }
  trace_ += elements.count > kShown ? fmt::format(" ... {} in all]", elements.count) : "]";
}

void CoreRun::trace_sources(const Instruction& instruction) {
  trace_ += fmt::format("core {} {:6}  {}", core_, next_, disassemble(instruction));
  const Form form = instruction.info().form;
  if (form == Form::Load || form == Form::Store || form == Form::ScalarLoad) {
    trace_ += fmt::format("  global @{}", state_.global_address(instruction));
  }
  const Operands operands = state_.operands(instruction);
  trace_elements("reads", operands.first);
  trace_elements("and", operands.second);
}

void CoreRun::trace_result(const Instruction& instruction) {
  if (instruction.info().has(kSetsRegister))
    trace_ += fmt::format("  r{} = {}", instruction.rd, state_.registers[instruction.rd]);
  trace_elements("writes", state_.operands(instruction).result);
  trace_ += '\n';
}

}  // namespace pimcc::values
