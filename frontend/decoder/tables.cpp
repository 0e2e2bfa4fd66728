#include "frontend/decoder/tables.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ir/base/digest.h"
#include "ir/base/error.h"
#include "ir/graph/missing.h"
#include "ir/graph/ops.h"

namespace pimcc {
namespace {

constexpr int64_t kLargestRow = 1 << 17;
constexpr int64_t kLargestTable = 1 << 28;

/// They have masks and lengths, or pick their own rows and offer those.
constexpr auto kPositionAware = std::to_array<std::string_view>(
    {"Attention", "RotaryEmbedding", "com.microsoft.Attention", "com.microsoft.GroupQueryAttention",
     "com.microsoft.MultiHeadAttention", "com.microsoft.RotaryEmbedding"});

constexpr auto kComputingWithIntegers = std::to_array<std::string_view>({"Add",
                                                                         "Sub",
                                                                         "Mul",
                                                                         "Div",
                                                                         "Mod",
                                                                         "Pow",
                                                                         "Min",
                                                                         "Max",
                                                                         "Equal",
                                                                         "Less",
                                                                         "LessOrEqual",
                                                                         "Greater",
                                                                         "GreaterOrEqual",
                                                                         "And",
                                                                         "Or",
                                                                         "Xor",
                                                                         "Where",
                                                                         "Concat",
                                                                         "Gather",
                                                                         "com.microsoft.EmbedLayerNormalization"});

uint64_t digest_of(const Value& constant) { return Digest().add(constant.data()).value(); }

/// The only axis on which the shapes differ, if the first has 1 there and the second `tokens`.
std::optional<int64_t> token_axis(const Shape& one, const Shape& several, int64_t tokens) {
  const auto axis = std::ranges::mismatch(one, several).in1 - one.begin();
  if (axis == std::ssize(one) || one[axis] != 1) return std::nullopt;
  Shape expected = one;
  expected[axis] = tokens;
  return expected == several ? std::optional(axis) : std::nullopt;
}

Value repeated(const Value& constant, int64_t tokens) {
  return ops::broadcast(ops::reshape(constant, {1, constant.size()}), {tokens, constant.size()});
}

/// A row for each token, of a constant that has the shape `one` for one token. No value if it does not divide so.
Value by_token(const Value& constant, const Shape& one, int64_t tokens) {
  if (constant.shape() == one) return repeated(constant, tokens);
  const std::optional<int64_t> axis = token_axis(one, constant.shape(), tokens);
  return axis ? ops::reshape(ops::move_axis(constant, *axis, 0), {tokens, element_count(one)}) : Value();
}

/// A product of several rows may round otherwise than that of one.
bool are_close(const Value& a, const Value& b) {
  constexpr double kRounding = 1e-6;
  if (!a.is_known() || !b.is_known()) return a.is_known() == b.is_known();
  for (int64_t i = 0; i < a.size(); ++i) {
    const double x = a.tensor().at(i);
    const double y = b.tensor().at(i);
    const bool is_same = x == y || (std::isnan(x) && std::isnan(y));
    if (!is_same && !(std::abs(x - y) <= kRounding * std::min(std::abs(x), std::abs(y)))) return false;
  }
  return true;
}

}  // namespace

bool may_come_at_run_time(std::string_view op_type, const Value& constant) {
  if (constant.size() == 0 || std::ranges::count(kPositionAware, op_type) > 0) return false;
  return is_float(constant.dtype()) || std::ranges::count(kComputingWithIntegers, op_type) > 0;
}

PositionTables::PositionTables(const SiteValues& last, int64_t context, int64_t buffer)
    : context_(context), buffer_(buffer) {
  for (const auto& [site, constant] : last) {
    if (constant.size() <= std::min(kLargestRow, kLargestTable / context))
      entries_[site] = {.last = constant, .digest = digest_of(constant)};
  }
}

/// Of a cache that is written in place. The mask of one that grows is known by its shape, which grows too.
bool PositionTables::is_mask(const Value& constant) const {
  constexpr float kHides = -9999;
  if (constant.rank() == 0 || constant.dim(-1) != buffer_) return false;
  if (constant.dtype() == DType::Bool) return true;
  return constant.is_known() && std::ranges::any_of(constant.tensor().floats, [](float bias) { return bias < kHides; });
}

bool PositionTables::learn(const SiteValues& step) {
  bool has_changed = false;
  for (auto& [site, entry] : entries_) {
    const auto found = step.find(site);
    if (found == step.end() || entry.spans_keys) continue;
    const Value& constant = found->second;
    if (constant.shape() != entry.last.shape() || is_mask(constant)) {
      has_changed = has_changed || entry.rows;
      entry.spans_keys = true;
      entry.rows = {};
    } else if (!entry.rows && digest_of(constant) != entry.digest) {
      has_changed = true;
      entry.rows = Value(missing_input({constant.dtype(), {context_, constant.size()}}, std::to_string(entry.digest)));
    }
  }
  return has_changed;
}

SiteValues PositionTables::rows_of(SiteValues step) const {
  SiteValues rows;
  for (const auto& [site, entry] : entries_) {
    if (!entry.rows) continue;
    if (!step.contains(site)) fail("the tensor '{}' is used at some positions only", site.tensor);
    rows.insert(step.extract(site));
  }
  return rows;
}

void PositionTables::fill(const std::vector<SiteValues>& rows) {
  std::map<uint64_t, Value> shared;  // layers mostly have the same rotation
  for (auto& [site, entry] : entries_) {
    if (!entry.rows) continue;
    std::vector<Value> parts;
    parts.reserve(rows.size());
    for (const SiteValues& step : rows) parts.push_back(repeated(step.at(site), 1));
    const Value table = ops::concat(parts, 0);
    entry.rows = shared.emplace(digest_of(table), table).first->second;
  }
}

Value PositionTables::read(const Site& site, const Value& constant, const Value& positions) const {
  const auto found = entries_.find(site);
  if (found == entries_.end() || !found->second.rows) return constant;
  const Entry& entry = found->second;
  const int64_t tokens = positions.size();
  Shape shape = entry.last.shape();
  // One value for several tokens follows the length, which the last of them tells.
  if (constant.shape() == shape)
    return ops::reshape(ops::gather(entry.rows, ops::slice(positions, 0, tokens - 1, 1)), shape);
  if (tokens == 1) return constant;  // learn() is about to drop the table
  const std::optional<int64_t> axis = token_axis(shape, constant.shape(), tokens);
  if (!axis) fail("the tensor '{}' has no axis of tokens", site.tensor);
  shape.erase(shape.begin() + *axis);
  shape.insert(shape.begin(), tokens);
  return ops::move_axis(ops::reshape(ops::gather(entry.rows, positions), shape), 0, *axis);
}

std::optional<std::string> PositionTables::find_difference(const SiteValues& step, int64_t position,
                                                           int64_t tokens) const {
  for (const auto& [site, entry] : entries_) {
    const auto found = step.find(site);
    if (found == step.end() || entry.spans_keys) continue;
    const Value together = by_token(found->second, entry.last.shape(), tokens);
    if (entry.rows) {
      if (!together || !are_close(together, ops::slice(entry.rows, 0, position, tokens))) return site.tensor;
      continue;
    }
    // Integers that ignore the position pick among the step's own tokens.
    if (!together || !is_float(together.dtype()) || is_mask(found->second)) continue;
    if (!are_close(together, repeated(entry.last, tokens))) return site.tensor;
  }
  return std::nullopt;
}

bool PositionTables::adopt(const SiteValues& step, int64_t tokens) {
  PositionTables changed = *this;
  for (auto& [site, entry] : changed.entries_) {
    if (!entry.rows || !step.contains(site)) continue;
    if (const Value first = by_token(step.at(site), entry.last.shape(), tokens))
      entry.rows = ops::concat({first, ops::slice(entry.rows, 0, tokens, context_ - tokens)}, 0);
  }
  if (changed.find_difference(step, 0, tokens)) return false;
  *this = std::move(changed);
  return true;
}

}  // namespace pimcc
