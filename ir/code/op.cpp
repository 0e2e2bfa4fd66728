#include "ir/code/op.h"

#include <algorithm>

#include "ir/base/arithmetic.h"

namespace pimcc {
namespace {

Op sized_op(Opcode code, Ref dst, Ref a, Ref b, int64_t length, OpWidths widths) {
  return {.code = code,
          .in_bits = static_cast<uint8_t>(widths.in),
          .out_bits = static_cast<uint8_t>(widths.out),
          .weight_bits = static_cast<uint8_t>(widths.weight),
          .dst = dst,
          .a = a,
          .b = b,
          .len = static_cast<int32_t>(length)};
}

Op transfer_op(Opcode code, Ref dst, Ref source, int64_t bytes, int64_t bits, OpArgs args) {
  const int64_t width = std::min<int64_t>(bits, kByteBits);
  Op op = sized_op(code, dst, source, {}, bytes, {width, width});
  op.args = args;
  return op;
}

ByteRange over_repeats(ByteRange once, int64_t count, int64_t stride) {
  const int64_t reach = (count - 1) * stride;
  return {once.begin + std::min<int64_t>(reach, 0), once.end + std::max<int64_t>(reach, 0)};
}

}  // namespace

OpArgs default_args(Opcode code) {
  const OpcodeInfo& info = opcode_info(code);
  switch (info.form) {
    case Form::Matrix:
    case Form::MatrixLoop:
      return MatrixArgs{};
    case Form::MatrixWrite:
      return WriteArgs{};
    case Form::VectorWithScalar:
      return info.has(kStrided) ? OpArgs(StrideArgs{}) : OpArgs(ValueArgs{});
    case Form::VectorRows:
      return RowsArgs{};
    case Form::Fill:
      return ValueArgs{};
    case Form::Load:
    case Form::Store:
      return GlobalArgs(0);
    case Form::ScalarLoad:
      return TableRowArgs{};
    case Form::Send:
    case Form::Receive:
      return MessageArgs{};
    default:
      return {};
  }
}

int64_t written_bytes(const Op& op) {
  int64_t bytes = op.len;
  if (op.computes()) {
    const OpcodeInfo& info = opcode_info(op.code);
    int64_t elements = info.has(kReduces) ? 1 : op.len;
    if (op.multiplies()) elements = op.matrix().results;
    if (op.code == Opcode::Vdots) elements = op.rows();
    bytes = elements * bytes_for_bits(op.result_bits());
  }
  return bytes;
}

ByteRange written_range(const Op& op) {
  return over_repeats({op.dst.offset, op.dst.offset + written_bytes(op)}, op.repeat.count, op.repeat.result);
}

ByteRange read_range(const Op& op, OpSource which) {
  const Ref source = op.*which;
  int64_t count = op.len;
  if (opcode_info(op.code).form == Form::VectorRows && which == &Op::b) count *= op.rows();
  if (op.code == Opcode::Vmix && which == &Op::a) count = op.rows();
  const int64_t bits = which == &Op::b && op.code_bits() != 0 ? op.code_bits() : op.in_bits;
  const int64_t width = op.computes() ? bytes_for_bits(bits) : 1;
  const int64_t stride = opcode_info(op.code).has(kStrided) ? op.stride() : 1;
  const int64_t last = (count - 1) * stride * width;
  const ByteRange once{source.offset + std::min<int64_t>(last, 0), source.offset + std::max<int64_t>(last, 0) + width};
  return over_repeats(once, op.repeat.count, which == &Op::a ? op.repeat.first : op.repeat.second);
}

Op mloop_op(Ref dst, Ref source, const LoopNest& nest, int32_t number, OpWidths widths) {
  Op op = sized_op(Opcode::Mloop, dst, source, {}, nest.inputs(), widths);
  op.args = MatrixArgs{0, static_cast<int32_t>(nest.results())};
  op.nest = number;
  return op;
}

Op mvmul_op(Ref dst, Ref source, int64_t rows, MatrixArgs matrix, OpWidths widths) {
  Op op = sized_op(Opcode::Mvmul, dst, source, {}, rows, widths);
  op.args = matrix;
  return op;
}

Op mwrite_op(Ref source, WriteArgs rows, int64_t columns, int64_t bits) {
  Op op = sized_op(Opcode::Mwrite, {}, source, {}, rows.rows * columns, {bits, bits, bits});
  op.args = rows;
  return op;
}

Op vector_op(Opcode code, Ref dst, Ref a, Ref b, int64_t elements, OpWidths widths, int64_t scalar) {
  Op op = sized_op(code, dst, a, b, elements, widths);
  const OpcodeInfo& info = opcode_info(code);
  if (info.has(kStrided)) {
    op.args = StrideArgs{static_cast<int32_t>(scalar)};
  } else if (info.form == Form::VectorWithScalar) {
    op.args = ValueArgs{static_cast<int32_t>(scalar)};
  }
  return op;
}

Op rows_op(Opcode code, Ref dst, Ref vector, Ref matrix, int64_t rows, int64_t columns, int64_t bits,
           int32_t code_bits) {
  Op op = sized_op(code, dst, vector, matrix, columns, {bits, bits});
  op.args = RowsArgs{static_cast<int32_t>(rows), code_bits};
  return op;
}

Op fill_op(Ref dst, int32_t value, int64_t bytes, int64_t bits) {
  return transfer_op(Opcode::Lldi, dst, {}, bytes, bits, ValueArgs{value});
}

Op copy_op(Ref dst, Ref source, int64_t bytes, int64_t bits) {
  return transfer_op(Opcode::Lmv, dst, source, bytes, bits, {});
}

Op load_op(Ref dst, int64_t address, int64_t bytes, int64_t bits) {
  return transfer_op(Opcode::Ld, dst, {}, bytes, bits, GlobalArgs(address));
}

Op store_op(int64_t address, Ref source, int64_t bytes, int64_t bits) {
  return transfer_op(Opcode::St, {}, source, bytes, bits, GlobalArgs(address));
}

Op table_row_op(Ref dst, TableRowArgs row, int64_t bytes, int64_t bits) {
  return transfer_op(Opcode::Sld, dst, {}, bytes, bits, row);
}

Op send_op(Ref source, int64_t bytes, MessageArgs message, int64_t bits) {
  return transfer_op(Opcode::Send, {}, source, bytes, bits, message);
}

Op receive_op(Ref dst, int64_t bytes, MessageArgs message, int64_t bits) {
  return transfer_op(Opcode::Recv, dst, {}, bytes, bits, message);
}

}  // namespace pimcc
