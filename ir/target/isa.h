// The instruction set: one table, and the instruction record that memory and the binary files share.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/base/enum_table.h"

namespace pimcc {

/// Which fields an instruction has, and so how it is written, checked and timed.
enum class Form : uint8_t {
  Invalid,
  Nop,
  ScalarImmediate,     // rd, imm
  ScalarLoad,          // rd, rs1, offset
  ScalarRegisters,     // rd, rs1, rs2
  ScalarWithConstant,  // rd, rs1, imm
  SetWidths,           // ibiw, obiw
  SetLag,              // imm
  RingAddress,         // rd, imm, stride, slots
  SetWindow,           // first, count, rows
  RowAddress,          // rd, imm, stride
  SetRepeat,           // count, rd_stride, rs1_stride, rs2_stride
  SetJoin,             // imm
  MatrixLoop,          // rd, rs1, mbiw, nest, group
  Matrix,              // rd, rs1, mbiw, relu, group
  MatrixWrite,         // rs1, mbiw, first_row, group, rows
  VectorUnary,         // rd, rs1, len, offset
  VectorBinary,        // rd, rs1, rs2, len, offset; $rs2 is an address
  VectorWithScalar,    // rd, rs1, rs2, len, offset; $rs2 is a stride or a bound
  VectorRows,          // rd, rs1, rs2, rows, len; $rs2 is the address of a matrix
  Load,                // rd, rs1, size, offset
  Store,               // rd, rs1, size, offset
  Fill,                // rd, imm, len, offset
  Move,                // rd, rs1, len, offset
  Send,                // rd, rs1, core, size, offset
  Receive,             // rd, core, size, offset
  Wait,                // event_register, wait_value
  Sync,                // core, event_register
};

constexpr uint16_t kKeepsWidth = 1;  // results have ibiw-bit elements
constexpr uint16_t kReduces = 2;     // the result is one element
constexpr uint16_t kStrided = 4;     // the source's elements are $rs2 apart
constexpr uint16_t kReadsResult = 8;
constexpr uint16_t kNotInPimsim = 16;     // pimsim-nn rejects it or gets it wrong
constexpr uint16_t kTakesWeights = 1024;  // its second source may hold a layer's weights

constexpr uint16_t kFunction = 2048;  // it takes the vector unit's `function_steps`
constexpr uint16_t kConverts = 4096;  // $rs2 is the number of a format

// clang-format off
#define PIMCC_INSTRUCTIONS(X)                                      \
  X(Nop,      0,  "nop",      Nop,                kNotInPimsim)    \
  X(Sldi,     1,  "sldi",     ScalarImmediate,    0)               \
  X(Sld,      2,  "sld",      ScalarLoad,         kNotInPimsim)    \
  X(Sadd,     3,  "sadd",     ScalarRegisters,    kNotInPimsim)    \
  X(Ssub,     4,  "ssub",     ScalarRegisters,    kNotInPimsim)    \
  X(Smul,     5,  "smul",     ScalarRegisters,    kNotInPimsim)    \
  X(Saddi,    6,  "saddi",    ScalarWithConstant, 0)               \
  X(Smuli,    7,  "smuli",    ScalarWithConstant, 0)               \
  X(Setbw,    8,  "setbw",    SetWidths,          0)               \
  X(Mvmul,    9,  "mvmul",    Matrix,             0)               \
  X(Vvadd,    10, "vvadd",    VectorBinary,       kKeepsWidth)     \
  X(Vvsub,    11, "vvsub",    VectorBinary,       kKeepsWidth)     \
  X(Vvmul,    12, "vvmul",    VectorBinary,       kTakesWeights)   \
  X(Vvdmul,   13, "vvdmul",   VectorBinary,       kTakesWeights | kReduces) \
  X(Vvmax,    14, "vvmax",    VectorBinary,       kKeepsWidth)     \
  X(Vvsll,    15, "vvsll",    VectorBinary,       0)               \
  X(Vvsra,    16, "vvsra",    VectorBinary,       0)               \
  X(Vavg,     17, "vavg",     VectorWithScalar,   kReduces | kStrided) \
  X(Vrelu,    18, "vrelu",    VectorUnary,        kKeepsWidth)     \
  X(Vtanh,    19, "vtanh",    VectorUnary,        kFunction)       \
  X(Vsigm,    20, "vsigm",    VectorUnary,        kFunction)       \
  X(Vsoftmax, 21, "vsoftmax", VectorUnary,        kFunction | kNotInPimsim)    \
  X(Vmv,      22, "vmv",      VectorWithScalar,   kKeepsWidth | kStrided) \
  X(Vrsu,     23, "vrsu",     VectorWithScalar,   0)               \
  X(Vrsl,     24, "vrsl",     VectorWithScalar,   0)               \
  X(Ld,       25, "ld",       Load,               0)               \
  X(St,       26, "st",       Store,              0)               \
  X(Lldi,     27, "lldi",     Fill,               0)               \
  X(Lmv,      28, "lmv",      Move,               0)               \
  X(Send,     29, "send",     Send,               0)               \
  X(Recv,     30, "recv",     Receive,            0)               \
  X(Wait,     31, "wait",     Wait,               0)               \
  X(Sync,     32, "sync",     Sync,               0)               \
  X(Vexp,     64, "vexp",     VectorUnary,        kFunction | kNotInPimsim)    \
  X(Vlog,     65, "vlog",     VectorUnary,        kFunction | kNotInPimsim)    \
  X(Vrecip,   66, "vrecip",   VectorUnary,        kFunction | kNotInPimsim)    \
  X(Vsqrt,    67, "vsqrt",    VectorUnary,        kFunction | kNotInPimsim)    \
  X(Verf,     68, "verf",     VectorUnary,        kFunction | kNotInPimsim)    \
  X(Vround,   69, "vround",   VectorUnary,        kNotInPimsim)    \
  X(Vvlt,     70, "vvlt",     VectorBinary,       kNotInPimsim)    \
  X(Vvdiv,    71, "vvdiv",    VectorBinary,       kFunction | kNotInPimsim)    \
  X(Vvsel,    72, "vvsel",    VectorBinary,       kNotInPimsim | kReadsResult) \
  X(Slag,     73, "slag",     SetLag,             kNotInPimsim)    \
  X(Sring,    74, "sring",    RingAddress,        kNotInPimsim)    \
  X(Mwrite,   75, "mwrite",   MatrixWrite,        kNotInPimsim)    \
  X(Vdots,    76, "vdots",    VectorRows,         kTakesWeights | kNotInPimsim) \
  X(Vmix,     77, "vmix",     VectorRows,         kNotInPimsim)    \
  X(Vlse,     78, "vlse",     VectorUnary,        kFunction | kNotInPimsim | kReduces) \
  X(Swin,     79, "swin",     SetWindow,          kNotInPimsim)    \
  X(Srow,     80, "srow",     RowAddress,         kNotInPimsim)    \
  X(Vencode,  81, "vencode",  VectorWithScalar,   kNotInPimsim | kConverts) \
  X(Vdecode,  82, "vdecode",  VectorWithScalar,   kNotInPimsim | kConverts) \
  X(Vvsum,    83, "vvsum",    VectorBinary,       kNotInPimsim | kKeepsWidth) \
  X(Srepeat,  84, "srepeat",  SetRepeat,          kNotInPimsim)    \
  X(Mloop,    85, "mloop",    MatrixLoop,         kNotInPimsim)    \
  X(Sjoin,    86, "sjoin",    SetJoin,            kNotInPimsim)
// clang-format on

enum class Opcode : uint8_t {
#define PIMCC_ROW(id, code, name, form, traits) id = (code),
  PIMCC_INSTRUCTIONS(PIMCC_ROW)
#undef PIMCC_ROW
};

enum class Unit : uint8_t { Scalar, Matrix, Vector, Transfer };

// The traits that all instructions of a form share.
constexpr uint16_t kSetsRegister = 32;  // $rd receives a value
constexpr uint16_t kLocalRd = 64;       // $rd is an address in the local memory
constexpr uint16_t kLocalRs1 = 128;     // and so is $rs1
constexpr uint16_t kHasLength = 256;    // len or size, with an offset
constexpr uint16_t kMeetsCore = 512;    // it waits for another core, or signals to one

struct FormInfo {
  Unit unit = Unit::Scalar;
  uint16_t traits = 0;
};

inline constexpr auto kForms = enum_table<Form, FormInfo>({
    {Form::Invalid, {Unit::Scalar, 0}},
    {Form::Nop, {Unit::Scalar, 0}},
    {Form::ScalarImmediate, {Unit::Scalar, kSetsRegister}},
    {Form::ScalarLoad, {Unit::Scalar, kSetsRegister}},
    {Form::ScalarRegisters, {Unit::Scalar, kSetsRegister}},
    {Form::ScalarWithConstant, {Unit::Scalar, kSetsRegister}},
    {Form::SetWidths, {Unit::Scalar, 0}},
    {Form::SetLag, {Unit::Scalar, 0}},
    {Form::RingAddress, {Unit::Scalar, kSetsRegister}},
    {Form::SetWindow, {Unit::Scalar, 0}},
    {Form::RowAddress, {Unit::Scalar, kSetsRegister}},
    {Form::SetRepeat, {Unit::Scalar, 0}},
    {Form::SetJoin, {Unit::Scalar, 0}},
    {Form::MatrixLoop, {Unit::Matrix, kLocalRd | kLocalRs1}},
    {Form::Matrix, {Unit::Matrix, kLocalRd | kLocalRs1}},
    {Form::MatrixWrite, {Unit::Matrix, kLocalRs1}},
    {Form::VectorUnary, {Unit::Vector, kLocalRd | kLocalRs1 | kHasLength}},
    {Form::VectorBinary, {Unit::Vector, kLocalRd | kLocalRs1 | kHasLength}},
    {Form::VectorWithScalar, {Unit::Vector, kLocalRd | kLocalRs1 | kHasLength}},
    {Form::VectorRows, {Unit::Vector, kLocalRd | kLocalRs1 | kHasLength}},
    {Form::Load, {Unit::Transfer, kLocalRd | kHasLength}},
    {Form::Store, {Unit::Transfer, kLocalRs1 | kHasLength}},
    {Form::Fill, {Unit::Transfer, kLocalRd | kHasLength}},
    {Form::Move, {Unit::Transfer, kLocalRd | kLocalRs1 | kHasLength}},
    {Form::Send, {Unit::Transfer, kLocalRd | kHasLength | kMeetsCore}},
    {Form::Receive, {Unit::Transfer, kLocalRd | kHasLength | kMeetsCore}},
    {Form::Wait, {Unit::Transfer, kMeetsCore}},
    {Form::Sync, {Unit::Transfer, kMeetsCore}},
});

struct OpcodeInfo {
  std::string_view name = "?";
  Form form = Form::Invalid;
  Unit runs_on = Unit::Scalar;
  uint16_t traits = 0;  // its own and its form's

  constexpr bool has(uint16_t trait) const { return (traits & trait) != 0; }
  constexpr Unit unit() const { return runs_on; }
  /// Whether a window scales it: see `swin` in docs/program.md.
  constexpr bool follows_window() const { return (traits & (kHasLength | kMeetsCore)) == kHasLength; }
  /// Whether `srepeat` applies to it: it is a vector instruction, lldi or lmv.
  constexpr bool repeats() const { return runs_on == Unit::Vector || form == Form::Fill || form == Form::Move; }
  constexpr bool multiplies() const { return form == Form::Matrix || form == Form::MatrixLoop; }
  /// Whether it is ld, st, lldi, lmv, send or recv.
  constexpr bool moves_bytes() const { return runs_on == Unit::Transfer && has(kHasLength); }
};

inline constexpr std::array<OpcodeInfo, 256> kOpcodes = [] {
  const auto row = [](std::string_view name, Form form, uint16_t traits) {
    const FormInfo shared = kForms.at(static_cast<size_t>(form));
    return OpcodeInfo{name, form, shared.unit, static_cast<uint16_t>(traits | shared.traits)};
  };
  std::array<OpcodeInfo, 256> table{};
  table.fill(row("?", Form::Invalid, 0));
#define PIMCC_ROW(id, code, name, form, traits) table[code] = row(name, Form::form, traits);
  PIMCC_INSTRUCTIONS(PIMCC_ROW)
#undef PIMCC_ROW
  return table;
}();

constexpr const OpcodeInfo& opcode_info(Opcode code) { return kOpcodes[static_cast<uint8_t>(code)]; }
std::optional<Opcode> parse_opcode(std::string_view name);

enum class StageKind : uint8_t;  // ir/target/chip.h
/// The stage that can do its work, if any.
std::optional<StageKind> stage_for(Opcode code);

constexpr int kRegisters = 32;  // scalar registers, and event registers too
constexpr int32_t kByteBits = 8;
constexpr int32_t kWidestWeight = 32;

/// The bits of offset_select.
constexpr int32_t kOffsetRd = 1;
constexpr int32_t kOffsetRs1 = 2;
constexpr int32_t kOffsetRs2 = 4;

/// | kind                       | a           | b              | c            | d           |
/// | scalar                     | rs2 or imm  |                | offset_value |             |
/// | setbw                      |             | ibiw           | obiw         |             |
/// | sring                      | imm         |                | stride       | slots       |
/// | swin                       | first       | sequence       | count        | rows        |
/// | srow                       | imm         |                | stride       |             |
/// | vdots vmix                 | rs2         | rows           | code_bits    | len         |
/// | mvmul                      | mbiw        | relu           | group        |             |
/// | srepeat                    | count       | rd_stride      | rs1_stride   | rs2_stride  |
/// | mloop                      | mbiw        | nest           | group        |             |
/// | mwrite                     | mbiw        | first_row      | group        | rows        |
/// | vector                     | rs2         | offset_select  | offset_value | len         |
/// | ld st lldi lmv send recv   | core or imm | offset_select  | offset_value | size or len |
/// | wait sync                  | core        | event_register | wait_value   |             |
struct Instruction {
  Opcode code = Opcode::Nop;
  uint8_t rd = 0;
  uint8_t rs1 = 0;
  uint8_t element_bits = 0;  // of what a transfer moves, or 0 for whole bytes; of a product's weights, if it has any
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
  int32_t d = 0;

  constexpr const OpcodeInfo& info() const { return opcode_info(code); }
  bool operator==(const Instruction&) const = default;
};
static_assert(sizeof(Instruction) == 20);

/// An instruction runs `count` times, and its addresses move on by these strides.
struct Repeat {
  int32_t count = 1;
  int32_t result = 0;
  int32_t first = 0;
  int32_t second = 0;

  bool operator==(const Repeat&) const = default;
};

/// One line of assembly, such as "vvadd rd=r3 rs1=r3 rs2=r2 len=6".
std::string disassemble(const Instruction& instruction);

}  // namespace pimcc
