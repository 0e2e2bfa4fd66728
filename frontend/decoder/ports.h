// What the inputs and outputs of a language model are for, by the conventions of its exporters.
#pragma once

#include <array>
#include <map>
#include <set>
#include <string>

#include "frontend/onnx/import.h"
#include "frontend/onnx/onnx_model.h"

namespace pimcc {

enum class Role : uint8_t { Tokens, Mask, Positions, Cache, Start, Length, LastKey, True, Zeros, Logits };
constexpr std::array<std::string_view, 10> kRoleNames = {"tokens", "mask",     "positions", "cache", "start",
                                                         "length", "last-key", "true",      "zeros", "logits"};

/// By name of an input or output.
using Roles = std::map<std::string, Role>;

/// `tokens` tokens, which follow `position` others.
struct DecoderStep {
  int64_t position = 0;
  int64_t tokens = 1;
  int64_t context = 1;
};

class DecoderPorts {
 public:
  /// `given` roles win over the usual names. Inputs that `options` binds need none. Refuses a model without a cache.
  DecoderPorts(const OnnxGraph& graph, const Roles& given, const ImportOptions& options);

  const std::string& tokens() const { return tokens_; }
  const std::string& logits() const { return logits_; }
  /// By input: its axis of positions.
  const std::map<std::string, int64_t>& caches() const { return cache_axes_; }
  /// The tokens and the caches.
  std::set<std::string> data_inputs() const;
  /// All others that have a role.
  std::set<std::string> position_inputs() const;
  /// Whether the file says that a step has exactly one token.
  bool takes_single_tokens() const { return takes_single_tokens_; }
  /// The entries of a cache that is written in place, or else 0.
  int64_t buffer_length(const DecoderStep& step) const;

  /// Gives the tokens and the caches their shapes, and binds the other inputs.
  void set_step(ImportOptions& options, const DecoderStep& step) const;

  /// Whether a cache has a symbolic axis besides the batch and the positions, such as the size of a head.
  bool has_open_sizes() const;
  /// Takes those from the outputs of a step that began with empty caches.
  void learn_sizes(const Graph& first_step);

 private:
  void add_cache(const OnnxPort& port, const OnnxPort& tokens);
  Tensor value_for(const OnnxPort& port, Role role, const DecoderStep& step) const;

  std::vector<std::pair<OnnxPort, Role>> inputs_;
  std::string tokens_;
  std::string logits_;
  std::map<std::string, int64_t> cache_axes_;
  std::vector<std::pair<std::string, Shape>> cache_shapes_;  // open extents are negative
  bool takes_single_tokens_ = false;
  bool writes_in_place_ = false;
  int64_t fixed_length_ = 0;  // of such caches, if the model states it
};

}  // namespace pimcc
