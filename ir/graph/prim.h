// The primitives of the graph level, and one table of their properties.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace pimcc {

enum class Prim : uint8_t {
  Input,
  Constant,

  Conv,   // x [N,H,W,C], constant w [KH,KW,C/groups,M] -> [N,OH,OW,M]; Window; pads are zeros
  Dense,  // x [...,K], constant w [K,M] -> [...,M]
  Dot,    // a [B,M,K], b [B,N,K] -> [B,M,N], on the vector unit
  // Queries [H,G,T,D], keys [H,N,D], values [H,N,E], a bias that broadcasts to the scores -> [H,G,T,E]; Attending.
  Attention,
  MaxPool,  // x [N,H,W,C]; Window; pads take no part
  SumPool,  // x [N,H,W,C]; Window; pads are zeros

  // Over one Axis, which stays with size 1.
  ReduceSum,
  ReduceMean,
  ReduceMax,
  ReduceProd,
  Softmax,  // over the last axis

  // Element by element. Operands broadcast as in numpy.
  Relu,
  Tanh,
  Sigmoid,
  Exp,
  Log,
  Recip,
  Sqrt,
  Erf,
  Round,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  Less,    // 1 where a < b, else 0
  Select,  // condition, then, else
  // To and from the codes of the node's `code_format`. In ideal numerics they change nothing.
  Encode,
  Decode,

  // x, scale, zero point; they broadcast. Expanded to arithmetic before the spatial level.
  Quantize,
  Dequantize,

  // Data movement. Whatever the attributes leave open follows from the result's shape.
  Reshape,    // may also relabel the dtype; values do not change
  Transpose,  // Permutation
  Slice,      // Strided: result[i] = x[starts + i * steps]; steps may be negative
  Concat,     // Axis
  Pad,        // Padding
  Broadcast,  // as in numpy
  Take,       // Picks: indices known to the compiler, along one axis
  Gather,     // table [V,...], run-time indices [...] -> indices' shape + table's other axes; -V <= index < V
};

enum class PrimKind : uint8_t {
  Source,
  Product,
  Attention,
  Pool,
  Reduction,
  Softmax,
  Elementwise,
  Quantization,
  Movement
};

constexpr int kOneOrMore = -1;
constexpr bool kRealResult = true;

struct PrimInfo {
  Prim prim;
  std::string_view name;
  PrimKind kind;
  int operands;
  bool real_result = false;  // of an element-wise primitive, even on integers
};

/// The costliest come first.
inline constexpr auto kPrims = std::to_array<PrimInfo>({
    {Prim::Conv, "conv", PrimKind::Product, 2},
    {Prim::Dense, "dense", PrimKind::Product, 2},
    {Prim::Dot, "dot", PrimKind::Product, 2},
    {Prim::Attention, "attention", PrimKind::Attention, 4},
    {Prim::MaxPool, "max_pool", PrimKind::Pool, 1},
    {Prim::SumPool, "sum_pool", PrimKind::Pool, 1},
    {Prim::ReduceSum, "reduce_sum", PrimKind::Reduction, 1},
    {Prim::ReduceMean, "reduce_mean", PrimKind::Reduction, 1},
    {Prim::ReduceMax, "reduce_max", PrimKind::Reduction, 1},
    {Prim::ReduceProd, "reduce_prod", PrimKind::Reduction, 1},
    {Prim::Softmax, "softmax", PrimKind::Softmax, 1},
    {Prim::Relu, "relu", PrimKind::Elementwise, 1},
    {Prim::Tanh, "tanh", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Sigmoid, "sigmoid", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Exp, "exp", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Log, "log", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Recip, "recip", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Sqrt, "sqrt", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Erf, "erf", PrimKind::Elementwise, 1, kRealResult},
    {Prim::Round, "round", PrimKind::Elementwise, 1},
    {Prim::Add, "add", PrimKind::Elementwise, 2},
    {Prim::Sub, "sub", PrimKind::Elementwise, 2},
    {Prim::Mul, "mul", PrimKind::Elementwise, 2},
    {Prim::Div, "div", PrimKind::Elementwise, 2, kRealResult},
    {Prim::Max, "max", PrimKind::Elementwise, 2},
    {Prim::Min, "min", PrimKind::Elementwise, 2},
    {Prim::Less, "less", PrimKind::Elementwise, 2},
    {Prim::Select, "select", PrimKind::Elementwise, 3},
    {Prim::Encode, "encode", PrimKind::Elementwise, 1},
    {Prim::Decode, "decode", PrimKind::Elementwise, 1},
    {Prim::Quantize, "quantize", PrimKind::Quantization, 3},
    {Prim::Dequantize, "dequantize", PrimKind::Quantization, 3},
    {Prim::Reshape, "reshape", PrimKind::Movement, 1},
    {Prim::Transpose, "transpose", PrimKind::Movement, 1},
    {Prim::Slice, "slice", PrimKind::Movement, 1},
    {Prim::Concat, "concat", PrimKind::Movement, kOneOrMore},
    {Prim::Pad, "pad", PrimKind::Movement, 1},
    {Prim::Broadcast, "broadcast", PrimKind::Movement, 1},
    {Prim::Take, "take", PrimKind::Movement, 1},
    {Prim::Gather, "gather", PrimKind::Movement, 2},
    {Prim::Constant, "constant", PrimKind::Source, 0},
    {Prim::Input, "input", PrimKind::Source, 0},
});
constexpr size_t kPrimCount = kPrims.size();

/// The primitive's row in kPrims: the lower, the costlier.
size_t cost_rank(Prim prim);
inline const PrimInfo& prim_info(Prim prim) { return kPrims[cost_rank(prim)]; }
inline std::string_view prim_name(Prim prim) { return prim_info(prim).name; }
std::optional<Prim> parse_prim(std::string_view name);

inline bool is_product(Prim prim) { return prim_info(prim).kind == PrimKind::Product; }
inline bool is_reduction(Prim prim) { return prim_info(prim).kind == PrimKind::Reduction; }
inline bool is_elementwise(Prim prim) { return prim_info(prim).kind == PrimKind::Elementwise; }
inline bool is_conversion(Prim prim) { return prim == Prim::Encode || prim == Prim::Decode; }
inline bool is_pool(Prim prim) { return prim_info(prim).kind == PrimKind::Pool; }
inline bool is_quantization(Prim prim) { return prim_info(prim).kind == PrimKind::Quantization; }
inline bool is_movement(Prim prim) { return prim_info(prim).kind == PrimKind::Movement; }
/// Whether an element of the result is computed from many elements of an operand.
bool combines_elements(Prim prim);

}  // namespace pimcc
