#include "ir/program/program.h"

#include "ir/target/packed_address.h"

#include <algorithm>
#include <map>

#include "ir/base/arithmetic.h"
#include "ir/base/error.h"
#include "ir/base/limits.h"
#include "ir/base/parallel.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

bool is_register(int32_t index) { return index >= 0 && index < kRegisters; }
bool is_width(int32_t bits) { return bits >= 1 && bits <= limits::kElementBits; }

void check_group_use(const Program& program, const Chip& chip, const CoreProgram& core, const Instruction& mvmul) {
  if (mvmul.c < 0 || mvmul.c >= std::ssize(core.groups)) {
    fail("there is no group {}: the core has {} array groups", mvmul.c, core.groups.size());
  }
  if (!is_width(mvmul.a)) fail("mbiw is {}, but must be from 1 to {}", mvmul.a, limits::kElementBits);
  const ArrayGroup& group = core.groups[mvmul.c];
  const int64_t per_row = chip.weights_per_row(mvmul.a, program.differential);
  if (per_row == 0) fail("a crossbar row holds no {}-bit weight", mvmul.a);
  if (group.rows > chip.crossbar.rows || group.cols > per_row * group.crossbars) {
    fail("the {} x {} matrix of group {} does not fit its {} crossbars of {} x {} weights; compile for this chip",
         group.rows, group.cols, mvmul.c, group.crossbars, chip.crossbar.rows, per_row);
  }
}

void check_loop(const Program& program, const Chip& chip, const CoreProgram& core, const Instruction& mloop) {
  if (!chip.loops || chip.accumulator.bytes == 0)
    fail("chip '{}' lacks 'core.loops' or an 'accumulator'; compile for this chip", chip.name);
  if (mloop.b < 0 || mloop.b >= std::ssize(program.nests))
    fail("there is no nest {}: the program has {}", mloop.b, program.nests.size());
  const LoopNest& nest = program.nests[mloop.b];
  if (mloop.c < 0 || nest.groups() > std::ssize(core.groups) - mloop.c)
    fail("its {} groups from number {} are not among the core's {}", nest.groups(), mloop.c, core.groups.size());
  for (int32_t index = 0; index < nest.groups(); ++index) {
    check_group_use(program, chip, core, {.a = mloop.a, .c = mloop.c + index});
    const ArrayGroup& group = core.groups[mloop.c + index];
    const NestTile& tile = nest.tiles[index / nest.copies];
    if (group.rows != tile.rows() || group.cols != tile.results)
      fail("group {} is {} x {}, but its tile in the nest is {} x {}", mloop.c + index, group.rows, group.cols,
           tile.rows(), tile.results);
  }
}

void check_homes(const Program& program, const Chip& chip) {
  std::map<std::pair<MemoryLevel, int64_t>, int64_t> used;
  int64_t end = 0;
  for (const Home& home : program.homes) {
    const bool in_cluster = home.level == MemoryLevel::Cluster;
    const int64_t owners = chip.chips * (in_cluster ? chip.clusters_per_chip() : 1);
    if (home.address < end || home.bytes < 1 || home.bytes > program.global_limit(chip) - home.address)
      fail("the 'homes' must lie in the global memory, in order and apart from each other");
    end = home.address + home.bytes;
    const bool is_everywhere = !in_cluster && home.owner == Home::kEveryChip;
    const std::string_view name = kMemoryLevelNames[static_cast<size_t>(home.level)];
    if (!is_everywhere && (home.owner < 0 || home.owner >= owners))
      fail("the program keeps data in {} memory {}, which chip '{}' lacks; compile for this chip", name, home.owner,
           chip.name);
    for (int64_t owner = is_everywhere ? 0 : home.owner; owner < (is_everywhere ? owners : home.owner + 1); ++owner) {
      if ((used[{home.level, owner}] += home.bytes) > chip.memory(home.level).bytes)
        fail("the program keeps more than {} bytes in a '{}_memory'; compile for this chip",
             chip.memory(home.level).bytes, name);
    }
  }
}

void check_write(const Chip& chip, const ArrayGroup& group, const Instruction& mwrite) {
  if (!chip.crossbar.rewritable)
    fail("the crossbars of chip '{}' cannot be written; give {}", chip.name,
         setting_ref("crossbar.rewritable", "true"));
  if (!group.is_slot()) fail("group {} holds its matrix for good: it has no 'slot'", mwrite.c);
  if (mwrite.b < 0 || mwrite.d < 1 || mwrite.d > group.rows - mwrite.b)
    fail("{} rows from row {} are not among the {} of group {}", mwrite.d, mwrite.b, group.rows, mwrite.c);
}

void check_instruction(const Program& program, const Chip& chip, int64_t core, const Instruction& instruction) {
  using enum Form;
  const Form form = instruction.info().form;
  if (form == Invalid) fail("the code {} is no instruction", static_cast<int>(instruction.code));
  const bool has_rs2 =
      form == ScalarRegisters || form == VectorBinary || form == VectorWithScalar || form == VectorRows;
  if (!is_register(instruction.rd) || !is_register(instruction.rs1) || (has_rs2 && !is_register(instruction.a))) {
    fail("registers are numbered from 0 to {}", kRegisters - 1);
  }
  if (form == SetWidths && !(is_width(instruction.b) && is_width(instruction.c))) {
    fail("the widths are {} and {}, but must be from 1 to {}", instruction.b, instruction.c, limits::kElementBits);
  }
  const int32_t widest = instruction.info().has(kTakesWeights) ? kWidestWeight
                         : instruction.info().moves_bytes()    ? kByteBits
                                                               : 0;
  if (instruction.element_bits > widest) {
    fail("element_bits is {}, but only ld, st, lldi, lmv, send and recv take it, up to {}, and vvmul, vvdmul and vdots",
         instruction.element_bits, kByteBits);
  }
  if (form == SetLag && (instruction.a < 0 || instruction.a >= program.samples_in_flight)) {
    fail("the lag is {}, but must be from 0 to {}, one less than 'samples_in_flight'", instruction.a,
         program.samples_in_flight - 1);
  }
  if (form == RingAddress && (instruction.d < 1 || instruction.d > program.samples_in_flight))
    fail("slots is {}, but must be from 1 to 'samples_in_flight', {}", instruction.d, program.samples_in_flight);
  if (form == SetWindow && (instruction.c < 0 || instruction.d < 0))
    fail("a window of {} in {} rows is negative", instruction.c, instruction.d);
  if (form == SetWindow && (instruction.b < 0 || instruction.b >= program.sequences))
    fail("there is no sequence {}: the program has {}", instruction.b, program.sequences);
  if (form == VectorRows && instruction.c != 0 && !is_width(instruction.c))
    fail("code_bits is {}, but must be from 1 to {}", instruction.c, limits::kElementBits);
  if (form == VectorRows && (instruction.b < 1 || int64_t{instruction.b} * instruction.d > INT32_MAX))
    fail("{} rows of {} elements are no matrix that a local memory holds", instruction.b, instruction.d);
  if (form == Matrix || form == MatrixWrite) check_group_use(program, chip, program.cores[core], instruction);
  if (form == MatrixLoop) check_loop(program, chip, program.cores[core], instruction);
  if (form == SetRepeat && !chip.loops) fail("chip '{}' lacks 'core.loops'; compile for this chip", chip.name);
  if (form == SetRepeat && instruction.a < 1) fail("the count is {}, but must be positive", instruction.a);
  if (form == SetJoin && !chip.network.multicast)
    fail("chip '{}' lacks 'network.multicast'; compile for this chip", chip.name);
  if (form == MatrixWrite) check_write(chip, program.cores[core].groups[instruction.c], instruction);
  if (instruction.info().has(kHasLength) && instruction.d < (program.timing_only ? 0 : 1)) {
    fail("the length is {}, but must be positive", instruction.d);
  }
  if (form == Send || form == Receive || form == Sync) {
    if (instruction.a < 0 || instruction.a >= std::ssize(program.cores)) {
      fail("there is no core {}: the program has {} cores", instruction.a, program.cores.size());
    }
    if (instruction.a == core && form != Sync) fail("a core cannot exchange a message with itself");
  }
  if ((form == Wait || form == Sync) && !is_register(instruction.b)) {
    fail("event registers are numbered from 0 to {}", kRegisters - 1);
  }
  if (form == Wait && instruction.c < 0) fail("wait_value is {}, but cannot be negative", instruction.c);
  const int pair = form == Store ? instruction.rd : instruction.rs1;
  if (!program.timing_only && (form == Store || form == Load || form == ScalarLoad) && pair % 2 != 0) {
    fail("a global address must start in an even register, not r{}", pair);
  }
}

bool has_its_formats(const ArraySetup& setup, const Program& program) {
  const auto is = [&](int32_t format, int32_t holds_sums) {
    return format >= 0 && format < std::ssize(program.formats) && program.formats[format].holds_sums == holds_sums;
  };
  if (!setup.reads_codes()) return setup.sum_format == ArraySetup::kNoFormat;
  return is(setup.code_format, 0) && is(setup.sum_format, 1);
}

void check_groups(const Program& program, const Chip& chip, int64_t core) {
  const std::vector<ArrayGroup>& groups = program.cores[core].groups;
  int64_t kept = 0;  // crossbars that hold their matrix for good
  for (const ArrayGroup& group : groups) kept += group.is_slot() ? 0 : group.crossbars;
  for (size_t index = 0; index < groups.size(); ++index) {
    const ArrayGroup& group = groups[index];
    if (group.crossbars < 1) fail("core {}, group {}: {} crossbars; it needs at least 1", core, index, group.crossbars);
    if (group.is_slot() && (group.slot < kept || group.rows < 1 || group.cols < 1)) {
      fail("core {}, group {}: a slot needs rows and columns, and lies behind the {} crossbars of the other groups",
           core, index, kept);
    }
    if (!has_its_formats(group.setup, program))
      fail("core {}, group {}: 'code_format' and 'sum_format' must name codes and sums among the 'formats'", core,
           index);
    if (group.is_slot() || program.timing_only || program.unpacked || program.weights_missing) continue;
    if (group.rows < 1 || group.cols < 1 || group.offset < 0 || group.offset % 4 != 0 ||
        group.offset / 4 + int64_t{group.rows} * group.cols > program.weights.size()) {
      fail("core {}, group {}: a {} x {} matrix at byte {} is not within the {} bytes of weights.bin", core, index,
           group.rows, group.cols, group.offset, program.weights.size() * 4);
    }
  }
  const int64_t crossbars = program.cores[core].crossbars_used();
  // Other compilers count crossbars in their own way, and pimsim-nn times their programs regardless.
  if (!program.timing_only && crossbars > chip.crossbar.count) {
    fail("the groups of core {} take {} crossbars, but a core has {}; compile for this chip", core, crossbars,
         chip.crossbar.count);
  }
}

void check_core(const Program& program, const Chip& chip, int64_t core) {
  check_groups(program, chip, core);
  if (const int64_t state = program.cores[core].state_bytes; state < 0 || state > chip.local_memory.bytes)
    fail("core {} keeps {} bytes of state, but its local memory has {}", core, state, chip.local_memory.bytes);
  const std::vector<Instruction>& code = program.cores[core].code;
  size_t index = 0;
  try {
    for (; index < code.size(); ++index) {
      if (code[index].code != Opcode::Sldi || code[index].rd >= kRegisters || code[index].rs1 != 0 ||
          code[index].element_bits != 0) {
        check_instruction(program, chip, core, code[index]);
      }
    }
  } catch (const UserError& error) {
    fail("{}: {}", program.locate(core, static_cast<int64_t>(index)), error.what());
  }
}

void check_vector_weights(const VectorWeights& weights, const Program& program) {
  if (!is_width(weights.weight_bits) || !is_width(weights.input_bits))
    fail("the widths of 'vector_weights' must be from 1 to {}", limits::kElementBits);
  const int64_t size = program.constants.size();
  const bool is_inside =
      weights.rows >= 0 && weights.cols >= 0 && weights.address >= 0 && weights.address <= size &&
      int64_t{weights.rows} * weights.cols <= (size - weights.address) / bytes_for_bits(weights.weight_bits);
  if (!is_inside) fail("the 'vector_weights' at {} are not within the {} values of memory.bin", weights.address, size);
}

void check_place(const TensorPlace& place, int64_t limit) {
  if (place.strides.size() != place.shape.size()) fail("'{}' needs one stride for each dimension", place.name);
  if (element_count(place.shape) == 0) return;
  int64_t lowest = place.address;
  int64_t highest = place.address;
  for (size_t axis = 0; axis < place.shape.size(); ++axis) {
    int64_t& end = place.strides[axis] < 0 ? lowest : highest;
    end = checked_add(end, checked_mul(place.shape[axis] - 1, place.strides[axis]));
  }
  if (lowest < 0 || highest >= limit) {
    fail("'{}' lies at addresses {} to {}, outside the global memory of {} bytes", place.name, lowest, highest, limit);
  }
}

}  // namespace

FloatBuffer::FloatBuffer(std::vector<float> values) {
  const auto owned = std::make_shared<std::vector<float>>(std::move(values));
  owner_ = owned;
  values_ = *owned;
}

std::vector<int64_t> CoreProgram::first_crossbars() const {
  std::vector<int64_t> firsts;
  int64_t kept = 0;
  for (const ArrayGroup& group : groups) {
    firsts.push_back(group.is_slot() ? group.slot : kept);
    if (!group.is_slot()) kept += group.crossbars;
  }
  return firsts;
}

int64_t CoreProgram::crossbars_used() const {
  const std::vector<int64_t> firsts = first_crossbars();
  int64_t end = 0;
  for (size_t index = 0; index < groups.size(); ++index) end = std::max(end, firsts[index] + groups[index].crossbars);
  return end;
}

int64_t Program::local_state_bytes() const {
  int64_t bytes = 0;
  for (const CoreProgram& core : cores) bytes += core.state_bytes;
  return bytes;
}

bool Program::has_layer_devices() const {
  const auto has_own = [](const ArrayGroup& group) { return !group.setup.device.empty(); };
  return std::ranges::any_of(cores, [&](const CoreProgram& core) { return std::ranges::any_of(core.groups, has_own); });
}

bool Program::has_slots() const {
  return std::ranges::any_of(
      cores, [](const CoreProgram& core) { return std::ranges::any_of(core.groups, &ArrayGroup::is_slot); });
}

bool Program::has_state() const {
  return global_state.bytes > 0 ||
         std::ranges::any_of(cores, [](const CoreProgram& core) { return core.state_bytes > 0; });
}

void CoreProgram::begin_layer(int32_t layer) {
  const auto next = static_cast<int32_t>(code.size());
  if (!layer_runs.empty() && layer_runs.back().first == next) layer_runs.pop_back();
  if (layer != (layer_runs.empty() ? kNoLayer : layer_runs.back().layer)) layer_runs.push_back({next, layer});
}

int32_t CoreProgram::layer_of(int64_t instruction) const {
  const auto after = std::upper_bound(layer_runs.begin(), layer_runs.end(), instruction,
                                      [](int64_t index, const LayerRun& run) { return index < run.first; });
  return after == layer_runs.begin() ? kNoLayer : std::prev(after)->layer;
}

int64_t Program::instruction_count() const {
  int64_t count = 0;
  for (const CoreProgram& core : cores) count += std::ssize(core.code);
  return count;
}

int64_t Program::crossbars_used() const {
  int64_t count = 0;
  for (const CoreProgram& core : cores) count += core.crossbars_used();
  return count;
}

int64_t Program::cores_used() const {
  return std::count_if(cores.begin(), cores.end(), [](const CoreProgram& core) { return !core.code.empty(); });
}

int64_t Program::global_limit(const Chip& target) const {
  constexpr int64_t kUnbounded = int64_t{1} << 36;
  const int64_t physical = target.global_memory.bytes > 0 ? target.global_memory.bytes : kUnbounded;
  return std::min(physical, global_bytes.value_or(physical));
}

std::string Program::layer_name(int32_t layer) const {
  return layer >= 0 && layer < std::ssize(layers) ? layers[layer].name : "(no layer)";
}

std::string Program::locate(int64_t core, int64_t instruction) const {
  const int32_t layer = cores[core].layer_of(instruction);
  return fmt::format("core {}, instruction {} ({}{})", core, instruction, cores[core].code[instruction].info().name,
                     layer == kNoLayer ? "" : ", layer " + layer_name(layer));
}

int64_t Program::shared_state_bytes() const {
  const int64_t end = global_state.address + global_state.bytes;
  int64_t bytes = 0;
  for (const Home& home : homes)
    bytes +=
        std::max<int64_t>(std::min(home.address + home.bytes, end) - std::max(home.address, global_state.address), 0);
  return bytes;
}

int64_t Program::constants_end() const {
  if (global_state.bytes > 0) return global_state.address;
  return inputs.empty() ? constants.size() : std::ranges::min_element(inputs, {}, &TensorPlace::address)->address;
}

const Home* Program::home_of(int64_t address) const {
  const auto after = std::ranges::upper_bound(homes, address, {}, &Home::address);
  if (after == homes.begin()) return nullptr;
  const Home& home = *std::prev(after);
  return address < home.address + home.bytes ? &home : nullptr;
}

bool Program::is_resident(int64_t address, const Chip& target) const {
  if (!target.resident.io && !target.resident.weights) return false;
  if (address < constants_end()) return target.resident.weights;
  const auto holds = [&](const TensorPlace& place) {
    int64_t last = place.address;
    for (size_t axis = 0; axis < place.shape.size(); ++axis) last += (place.shape[axis] - 1) * place.strides[axis];
    return address >= place.address && address <= last;
  };
  return target.resident.io && (std::ranges::any_of(inputs, holds) || std::ranges::any_of(outputs, holds));
}

void validate(const Program& program, const Chip& chip) {
  for (size_t index = 0; index < program.nests.size(); ++index) {
    try {
      program.nests[index].check();
    } catch (const UserError& error) {
      fail("nest {}: {}", index, error.what());
    }
  }
  check_homes(program, chip);
  if (std::ssize(program.cores) > chip.cores) {
    fail("the program has {} cores, but the chip '{}' has {}; choose another {}", program.cores.size(), chip.name,
         chip.cores, option_ref("target"));
  }
  if (program.instruction_count() > limits::kInstructions) {
    fail("the program has {} instructions, over the limit of {}", program.instruction_count(), limits::kInstructions);
  }
  if (program.samples_in_flight < 1 || program.samples_in_flight > limits::kSamplesInFlight)
    fail("'samples_in_flight' is {}, but must be from 1 to {}", program.samples_in_flight, limits::kSamplesInFlight);
  parallel_for(std::ssize(program.cores),
               [&](int64_t core) { check_core(program, chip.of_kind(chip.kind_of(core)), core); });
  const int64_t limit = program.global_limit(chip);
  if (program.constants.size() > limit) {
    fail("memory.bin holds {} values, but the global memory has {} bytes", program.constants.size(), limit);
  }
  for (const VectorWeights& weights : program.vector_weights) check_vector_weights(weights, program);
  if (std::ranges::count(program.formats, 0, &NumberFormat::bits) > 0) fail("each of the 'formats' needs its 'bits'");
  if (!program.formats.empty() && !program.has_formats())
    fail("a program with 'formats' needs a 'chip' with 'rules.number_formats'");
  if (program.batch.value_or(1) < 1) fail("'batch' is {}, but must be at least 1", *program.batch);
  const auto [address, bytes] = program.global_state;
  if (address < 0 || bytes < 0 || address > limit || bytes > limit - address)
    fail("the state of {} bytes at {} is outside the global memory of {} bytes", bytes, address, limit);
  if (program.sequences < 1 || program.sequences > limits::kSequences)
    fail("'sequences' is {}, but must be from 1 to {}", program.sequences, limits::kSequences);
  if (program.packed_state_bits < 0 || program.packed_state_bits >= kByteBits)
    fail("the state's 'packed_bits' is {}, but must be below {}", program.packed_state_bits, kByteBits);
  if (program.packed_state_bits != 0 && chip.local_memory.bytes > PackedAddress::kLargestMemory)
    fail("the state is packed, which a local memory of this size cannot be; compile for this chip");
  if (program.tokens_per_run < 0 || program.tokens_per_run > program.context || program.context > limits::kContext)
    fail("runs of {} tokens do not suit a context of {}", program.tokens_per_run, program.context);
  for (const TensorPlace& place : program.inputs) check_place(place, limit);
  for (const TensorPlace& place : program.outputs) check_place(place, limit);
}

}  // namespace pimcc
