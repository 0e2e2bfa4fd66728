// A compiled program in memory. ir/formats/program_file.h reads and writes it; docs/program.md defines it.
#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/base/tensor.h"
#include "ir/program/loop_nest.h"
#include "ir/program/positions.h"
#include "ir/program/prompt_range.h"
#include "ir/target/array_setup.h"
#include "ir/target/chip.h"
#include "ir/target/isa.h"

namespace pimcc {

constexpr int32_t kNoLayer = -1;

/// Read-only floats, owned or mapped from a file. Copies share them.
class FloatBuffer {
 public:
  FloatBuffer() = default;
  explicit FloatBuffer(std::vector<float> values);
  FloatBuffer(std::shared_ptr<const void> owner, std::span<const float> values)
      : owner_(std::move(owner)), values_(values) {}

  std::span<const float> values() const { return values_; }
  int64_t size() const { return static_cast<int64_t>(values_.size()); }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const float> values_;
};

/// A row of crossbars that see the same input. Timing-only programs give only `crossbars`.
///
/// Most groups hold their matrix for good, and lie one after the other from the core's first crossbar. A *slot* has no
/// matrix until `mwrite` gives it one, and may share its crossbars with other slots.
struct ArrayGroup {
  static constexpr int32_t kNoSlot = -1;

  int32_t crossbars = 1;
  int32_t rows = 0;
  int32_t cols = 0;
  int64_t offset = 0;  // of the row-major matrix in Program::weights, in bytes
  int32_t layer = kNoLayer;
  int32_t tile = 0;
  int32_t replica = 0;
  int32_t slot = kNoSlot;  // its first crossbar
  ArraySetup setup;

  bool is_slot() const { return slot != kNoSlot; }
  bool operator==(const ArrayGroup&) const = default;
};

/// A layer that the vector unit multiplies: its matrix among the constants, and the widths that device numerics round
/// to. A column's weights share a scale.
struct VectorWeights {
  int64_t address = 0;
  int32_t layer = kNoLayer;
  int32_t rows = 0;  // 0 if the constants do not hold it
  int32_t cols = 0;
  int32_t by_columns = 0;  // 1: it is stored column after column
  int32_t weight_bits = 0;
  int32_t input_bits = 0;
  ArraySetup setup;

  bool operator==(const VectorWeights&) const = default;
};

constexpr std::array<NumberField<VectorWeights>, 6> kVectorWeightsFields = {{
    {"layer", &VectorWeights::layer, 0, INT32_MAX},
    {"rows", &VectorWeights::rows, 0, INT32_MAX},
    {"cols", &VectorWeights::cols, 0, INT32_MAX},
    {"by_columns", &VectorWeights::by_columns, 0, 1},
    {"weight_bits", &VectorWeights::weight_bits, 1, 32},
    {"input_bits", &VectorWeights::input_bits, 1, 32},
}};

/// Whole numbers that stand for multiples of a step. The step is data: calibration gives it, and no time depends on it.
struct NumberFormat {
  int32_t layer = kNoLayer;  // the first that has it
  int32_t bits = 0;
  int32_t holds_sums = 0;                        // 1: partial sums, with a sign; else the codes that DACs take
  int32_t input_zero = ArraySetup::kRealInputs;  // else the step is 1, and so many codes are below 0

  bool operator==(const NumberFormat&) const = default;
};

constexpr std::array<NumberField<NumberFormat>, 4> kNumberFormatFields = {{
    {"layer", &NumberFormat::layer, 0, INT32_MAX},
    {"bits", &NumberFormat::bits, 1, 32},
    {"holds_sums", &NumberFormat::holds_sums, 0, 1},
    {"input_zero", &NumberFormat::input_zero, 0, 1 << 24},
}};

/// Instructions from `first` up to the next run's belong to `layer`.
struct LayerRun {
  int32_t first = 0;
  int32_t layer = kNoLayer;
  bool operator==(const LayerRun&) const = default;
};

struct CoreProgram {
  std::vector<Instruction> code;
  std::vector<ArrayGroup> groups;
  std::vector<LayerRun> layer_runs;
  int64_t state_bytes = 0;  // the first of its local memory, which begin as zeros and outlive a run

  /// By group.
  std::vector<int64_t> first_crossbars() const;
  /// Up to the last that any group has.
  int64_t crossbars_used() const;
  /// The instructions appended from now on belong to `layer`.
  void begin_layer(int32_t layer);
  int32_t layer_of(int64_t instruction) const;
  bool operator==(const CoreProgram&) const = default;
};

/// Where an input or output lies in global memory.
struct TensorPlace {
  std::string name;
  DType dtype = DType::F32;
  Shape shape;
  int64_t address = 0;
  Shape strides;  // in addresses
  bool operator==(const TensorPlace&) const = default;
};

/// A node of the model, to which time and energy are attributed.
struct ProgramLayer {
  std::string name;
  std::string op;
  int64_t macs = 0;  // its part of the program's; 0 before version 3
  bool operator==(const ProgramLayer&) const = default;
};

/// The part of the global memory that begins as zeros and outlives a run.
struct GlobalState {
  int64_t address = 0;
  int64_t bytes = 0;
};

/// The rows of a key-value cache that an op works on, which follow the run's position: `count` rows from row
/// the position of the `sequence` + `first`, as far as they are among the `rows` that a core holds.
struct RowWindow {
  /// The operand whose address is that of row 0, and moves on to the window's first row.
  enum class Moves : uint8_t { Nothing, Result, SecondSource, GlobalAddress };
  int32_t first = 0;
  int32_t count = 1;
  int32_t rows = 1;
  Moves moves = Moves::Nothing;
  int32_t sequence = 0;

  int32_t most_rows() const { return std::min(count, rows); }
  auto operator<=>(const RowWindow&) const = default;
};

/// Global addresses that lie in a memory on the chip.
struct Home {
  static constexpr int32_t kEveryChip = -1;

  int64_t address = 0;
  int64_t bytes = 0;
  MemoryLevel level = MemoryLevel::Shared;
  int32_t owner = 0;  // the cluster, or the chip, whose memory it is

  bool operator==(const Home&) const = default;
};

struct UnpackedWeights;  // ir/plan/weights.h

struct Program {
  std::vector<CoreProgram> cores;
  FloatBuffer weights;
  /// Only within the compiler, which packs the weights last. Until then there are none, and offsets name these
  /// matrices.
  std::shared_ptr<const UnpackedWeights> unpacked;
  /// Only within the compiler too: Op::window counts from 1 into these.
  std::vector<RowWindow> windows;
  FloatBuffer constants;  // the global memory from address 0
  std::vector<VectorWeights> vector_weights;
  std::vector<NumberFormat> formats;
  std::vector<LoopNest> nests;
  std::vector<Home> homes;  // by address, and apart from each other
  /// The text of its calibration.json, with the formats' scales. Empty until they have been measured.
  std::string calibration;
  std::vector<TensorPlace> inputs;
  std::vector<TensorPlace> outputs;
  std::vector<ProgramLayer> layers;
  /// Global addresses from here on are errors. Absent in programs from other compilers.
  std::optional<int64_t> global_bytes;
  /// The multiply-adds of the model, for one sample. Absent in programs of version 1 and from other compilers.
  std::optional<int64_t> macs;
  /// The model's inputs that one sample holds. Absent before version 3, and in programs from other compilers.
  std::optional<int64_t> batch;
  /// In each pass through the code, the cores work on so many samples of a stream: see `slag` in docs/program.md.
  int64_t samples_in_flight = 1;
  GlobalState global_state;
  /// Of a language model: the most tokens that its cache holds, and how many a run adds to each sequence. Otherwise 0.
  int64_t context = 0;
  int64_t tokens_per_run = 0;
  int64_t sequences = 1;               // each has a cache and a position of its own
  int32_t packed_state_bits = 0;       // if not 0, the cores' state also has packed elements of this width
  std::vector<int64_t> stop_tokens;    // that end a sequence, by the model's own configuration
  std::optional<PromptRange> prompts;  // if not all suit it
  /// Takes several tokens of a prompt in one run, with the same array groups, weights and state. May be null.
  std::shared_ptr<const Program> prefill;
  bool differential = false;
  bool timing_only = false;
  /// The model came without some of its weights. The program is whole, but has no weights and computes no values.
  bool weights_missing = false;
  /// The chip that it was compiled for. Absent in programs from other compilers.
  std::optional<Chip> chip;

  /// So many groups multiply, from the instruction's own on.
  int64_t groups_multiplied(const Instruction& instruction) const {
    if (instruction.code == Opcode::Mloop) return nests[instruction.b].groups();
    return instruction.code == Opcode::Mvmul ? 1 : 0;
  }
  /// Of the global addresses that hold constants, also those that are missing.
  int64_t constants_end() const;
  /// Null if it lies in the global memory.
  const Home* home_of(int64_t address) const;
  /// Whether a transfer from or to that global address is free, by the chip's `resident` keys.
  bool is_resident(int64_t address, const Chip& target) const;
  bool has_slots() const;
  /// Whether some layer has `device.*` keys of its own.
  bool has_layer_devices() const;
  bool has_state() const;
  /// Of the global state: those that have a home on the chip.
  int64_t shared_state_bytes() const;
  /// Of all cores together.
  int64_t local_state_bytes() const;
  /// The position of a run that fills the cache.
  int64_t last_position() const { return context - tokens_per_run; }
  /// Whether its code has every conversion. It then computes in the float format of the chip that it was compiled for.
  bool has_formats() const { return chip && chip->rules.number_formats; }
  bool overlaps_samples() const { return samples_in_flight > 1; }
  /// The passes through the code that a stream takes.
  int64_t rounds_for(int64_t samples) const { return samples + samples_in_flight - 1; }
  int64_t instruction_count() const;
  int64_t crossbars_used() const;
  /// The cores that have instructions.
  int64_t cores_used() const;
  /// The first global address that is an error on this chip.
  int64_t global_limit(const Chip& target) const;
  std::string layer_name(int32_t layer) const;
  /// Such as "core 3, instruction 17 (mvmul, layer conv1)", for messages.
  std::string locate(int64_t core, int64_t instruction) const;
};

/// Checks all that can be checked without running: fields, groups, peers, tensor places, and the fit to the chip.
void validate(const Program& program, const Chip& chip);

}  // namespace pimcc
