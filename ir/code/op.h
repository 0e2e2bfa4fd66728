// An instruction on buffers, before addresses and registers exist. Task bodies and cores are lists of these.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <variant>

#include "ir/program/program.h"
#include "ir/target/isa.h"
#include "ir/target/steps.h"

namespace pimcc {

using BufferId = int32_t;
constexpr BufferId kNoBuffer = -1;

/// A place in a buffer.
struct Ref {
  BufferId buffer = kNoBuffer;
  int32_t offset = 0;  // bytes

  bool used() const { return buffer != kNoBuffer; }
  Ref operator+(int64_t bytes) const { return {buffer, static_cast<int32_t>(offset + bytes)}; }
  bool operator==(const Ref&) const = default;
};

// What an op takes besides its buffers: one struct for each format of instruction.

/// mvmul, mloop
struct MatrixArgs {
  int32_t group = 0;    // of the core; in a task's body, counted from the first group of the task's part
  int32_t results = 0;  // elements written
  bool operator==(const MatrixArgs&) const = default;
};

/// mwrite
struct WriteArgs {
  static constexpr int64_t kMostRows = 1 << 15;
  int32_t group = 0;  // as of an mvmul
  uint16_t first_row = 0;
  uint16_t rows = 0;
  bool operator==(const WriteArgs&) const = default;
};
/// vmv, vavg
struct StrideArgs {
  int32_t stride = 1;  // in elements
  bool operator==(const StrideArgs&) const = default;
};

/// vdots, vmix
struct RowsArgs {
  int32_t rows = 1;       // of the matrix at `b`
  int32_t code_bits = 0;  // if not 0, the matrix holds whole numbers of this width
  bool operator==(const RowsArgs&) const = default;
};

/// vrsu, vrsl, lldi
struct ValueArgs {
  int32_t value = 0;  // the bound, or what is filled in
  bool operator==(const ValueArgs&) const = default;
};

/// ld, st
class GlobalArgs {
 public:
  explicit GlobalArgs(int64_t address) : halves_(std::bit_cast<Halves>(address)) {}
  int64_t address() const { return std::bit_cast<int64_t>(halves_); }
  bool operator==(const GlobalArgs&) const = default;

 private:
  using Halves = std::array<int32_t, 2>;  // an int64_t's alignment would add 8 bytes to every op
  Halves halves_;
};

/// sld, which stands for the whole sequence that loads one row of a table. Both addresses are global.
struct TableRowArgs {
  int32_t index_address = 0;
  int32_t table_address = 0;
  bool operator==(const TableRowArgs&) const = default;
};

/// send, recv
struct MessageArgs {
  int32_t peer = 0;
  int32_t order = 0;  // the place in the global order of messages
  bool operator==(const MessageArgs&) const = default;
};

using OpArgs = std::variant<std::monostate, MatrixArgs, WriteArgs, StrideArgs, RowsArgs, ValueArgs, GlobalArgs,
                            TableRowArgs, MessageArgs>;

/// The alternative that the instruction takes, with default values.
OpArgs default_args(Opcode code);

/// The widths of an op's elements, in bits.
struct OpWidths {
  int64_t in = 0;
  int64_t out = 0;
  int64_t weight = 0;  // as Op::weight_bits
};

constexpr int32_t kNoWindow = 0;

/// `dst` is written; `a` and `b` are read. The functions at the end of this file make ops.
struct Op {
  static constexpr int32_t kMostNests = 1 << 22;

  Opcode code = Opcode::Nop;
  uint8_t in_bits = 0;  // a transfer has the width of its elements in both, or 8 if they are wider
  uint8_t out_bits = 0;
  uint8_t weight_bits = 0;  // of an mvmul or an mwrite, or of a product on the vector unit whose `b` holds weights
  int32_t layer : 24 = kNoLayer;
  int32_t lag : 8 = 0;  // at the core level: the rounds by which its sample is behind the newest
  Ref dst;
  Ref a;
  Ref b;
  int32_t len = 0;  // the rows of an mvmul, the elements of a vector op or an mwrite, the bytes of any other
  OpArgs args;
  int32_t window = kNoWindow;  // of Program::windows. The op's sizes are those of a full window
  bool joins : 1 = false;      // a send whose data travels with that of the next
  int32_t nest : 23 = 0;       // of an mloop, into Program::nests. Its `len` is the elements that it spans of `a`
  steps::Pipes pipes{};
  Repeat repeat{};  // the op's sizes are those of one

  Unit unit() const { return code == Opcode::Sld ? Unit::Transfer : opcode_info(code).unit(); }
  /// Whether the op depends on the element widths.
  bool computes() const { return unit() != Unit::Transfer; }
  int32_t result_bits() const { return opcode_info(code).has(kKeepsWidth) ? in_bits : out_bits; }
  bool multiplies() const { return opcode_info(code).multiplies(); }
  bool is_message() const { return code == Opcode::Send || code == Opcode::Recv; }

  // Each throws unless the op has that format.
  MatrixArgs& matrix() { return std::get<MatrixArgs>(args); }
  const MatrixArgs& matrix() const { return std::get<MatrixArgs>(args); }
  const WriteArgs& write() const { return std::get<WriteArgs>(args); }
  /// Of an op of the matrix unit.
  int32_t& group() { return multiplies() ? matrix().group : std::get<WriteArgs>(args).group; }
  int32_t group() const { return multiplies() ? matrix().group : write().group; }
  int32_t stride() const { return std::get<StrideArgs>(args).stride; }
  int32_t rows() const { return std::get<RowsArgs>(args).rows; }
  /// 0 for any other op too.
  int32_t code_bits() const {
    const auto* matrix = std::get_if<RowsArgs>(&args);
    return matrix != nullptr ? matrix->code_bits : 0;
  }
  int32_t value() const { return std::get<ValueArgs>(args).value; }
  int64_t address() const { return std::get<GlobalArgs>(args).address(); }
  const TableRowArgs& table_row() const { return std::get<TableRowArgs>(args); }
  const MessageArgs& message() const { return std::get<MessageArgs>(args); }

  bool operator==(const Op&) const = default;
};
static_assert(sizeof(Op) == 72, "programs have millions of ops");

struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
  auto operator<=>(const ByteRange&) const = default;
};

/// These span all repeats.
ByteRange written_range(const Op& op);
/// Of one repeat.
int64_t written_bytes(const Op& op);
/// One of an op's sources: &Op::a or &Op::b.
using OpSource = Ref Op::*;
constexpr std::array<OpSource, 2> kOpSources = {&Op::a, &Op::b};
ByteRange read_range(const Op& op, OpSource which);

/// Calls visit(ref) on each buffer operand, sources first.
template <typename OpType, typename Visit>
void for_each_ref(OpType& op, Visit&& visit) {
  if (op.a.used()) visit(op.a);
  if (op.b.used()) visit(op.b);
  if (op.dst.used()) visit(op.dst);
}

Op mvmul_op(Ref dst, Ref source, int64_t rows, MatrixArgs matrix, OpWidths widths);
Op mloop_op(Ref dst, Ref source, const LoopNest& nest, int32_t number, OpWidths widths);
/// The source holds the rows one after the other.
Op mwrite_op(Ref source, WriteArgs rows, int64_t columns, int64_t bits);
/// `b` is unused where the instruction has one source; `scalar` is its stride or bound, if it takes one.
Op vector_op(Opcode code, Ref dst, Ref a, Ref b, int64_t elements, OpWidths widths, int64_t scalar = 0);
/// A vdots or a vmix, with a matrix of `rows` x `columns`.
Op rows_op(Opcode code, Ref dst, Ref vector, Ref matrix, int64_t rows, int64_t columns, int64_t bits,
           int32_t code_bits = 0);
// `bits` is the width of the widest element that is moved.
Op fill_op(Ref dst, int32_t value, int64_t bytes, int64_t bits = kByteBits);
Op copy_op(Ref dst, Ref source, int64_t bytes, int64_t bits = kByteBits);
Op load_op(Ref dst, int64_t address, int64_t bytes, int64_t bits = kByteBits);
Op store_op(int64_t address, Ref source, int64_t bytes, int64_t bits = kByteBits);
Op table_row_op(Ref dst, TableRowArgs row, int64_t bytes, int64_t bits = kByteBits);
Op send_op(Ref source, int64_t bytes, MessageArgs message, int64_t bits = kByteBits);
Op receive_op(Ref dst, int64_t bytes, MessageArgs message, int64_t bits = kByteBits);

}  // namespace pimcc
