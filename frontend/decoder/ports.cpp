#include "frontend/decoder/ports.h"

#include <algorithm>
#include <numeric>

#include "ir/base/error.h"
#include "ir/base/text.h"
#include "ir/base/wording.h"

namespace pimcc {
namespace {

constexpr int64_t kOpen = -1;

std::optional<Role> usual_role(const OnnxPort& port) {
  static const Roles usual = {{"input_ids", Role::Tokens},        {"attention_mask", Role::Mask},
                              {"position_ids", Role::Positions},  {"cache_position", Role::Positions},
                              {"write_indices", Role::Start},     {"past_sequence_length", Role::Start},
                              {"nonpad_kv_seqlen", Role::Length}, {"total_sequence_length", Role::Length},
                              {"total_seq_len", Role::Length},    {"seqlens_k", Role::LastKey},
                              {"use_cache_branch", Role::True},   {"token_type_ids", Role::Zeros}};
  const std::string name = lower_case(port.name);
  if (usual.contains(name)) return usual.at(name);
  const bool sounds_like_cache = name.find("past") != std::string::npos || name.find("cache") != std::string::npos;
  if (sounds_like_cache && port.shape && port.shape->size() >= 3) return Role::Cache;
  return std::nullopt;
}

void refuse_unknown_names(const OnnxGraph& graph, const Roles& given) {
  for (const auto& [name, role] : given) {
    std::vector<std::string> names;
    for (const OnnxPort& port : role == Role::Logits ? graph.outputs : graph.inputs) names.push_back(port.name);
    if (std::ranges::count(names, name) > 0) continue;
    fail("{} names '{}', but the model has no such {}{}", option_ref("role"), name,
         role == Role::Logits ? "output" : "input", did_you_mean(name, names));
  }
}

std::string find_logits(const OnnxGraph& graph, const Roles& given) {
  for (const auto& [name, role] : given) {
    if (role == Role::Logits) return name;
  }
  if (graph.outputs.empty()) fail("the model has no outputs");
  return std::ranges::count(graph.outputs, "logits", &OnnxPort::name) > 0 ? "logits" : graph.outputs.front().name;
}

/// Ones, with `last` on the last axis.
Shape shape_ending_in(const OnnxPort& port, int64_t last) {
  Shape shape(port.shape ? port.shape->size() : 2, 1);
  if (!shape.empty()) shape.back() = last;
  return shape;
}

}  // namespace

DecoderPorts::DecoderPorts(const OnnxGraph& graph, const Roles& given, const ImportOptions& options)
    : logits_(find_logits(graph, given)) {
  refuse_unknown_names(graph, given);
  std::vector<std::string> unknown;
  for (const OnnxPort& port : graph.inputs) {
    const bool is_bound = graph.initializers.contains(port.name) || options.constants.contains(port.name) ||
                          std::ranges::count(options.weights, port.name) > 0;
    if (is_bound) continue;
    const std::optional<Role> role = given.contains(port.name) ? given.at(port.name) : usual_role(port);
    if (role) {
      inputs_.emplace_back(port, *role);
    } else {
      unknown.push_back(port.name);
    }
  }
  const auto count = [&](Role role) { return std::ranges::count(inputs_, role, &std::pair<OnnxPort, Role>::second); };
  if (count(Role::Cache) == 0) {
    fail(
        "the model has no key-value cache: no input is named like past_key_values.0.key; export it with one (optimum's "
        "task "
        "text-generation-with-past), or name each with {}",
        option_ref("role", "INPUT=cache"));
  }
  if (!unknown.empty()) {
    fail("it is not known what the input '{}' is for; give {} with one of {}, or bind it with {}", unknown[0],
         option_ref("role", name_as_value(unknown[0]) + "=ROLE"),
         join({kRoleNames.begin(), kRoleNames.end() - 1}, ", "), option_ref("constant"));
  }
  if (count(Role::Tokens) != 1)
    fail("the model needs one input for token ids; name it with {}", option_ref("role", "INPUT=tokens"));
  const OnnxPort& tokens = std::ranges::find(inputs_, Role::Tokens, &std::pair<OnnxPort, Role>::second)->first;
  tokens_ = tokens.name;
  takes_single_tokens_ = tokens.shape && (tokens.shape->empty() || tokens.shape->back().extent == 1);
  writes_in_place_ = std::ranges::count(graph.nodes, "TensorScatter", &OnnxNode::op_type) > 0;
  for (const auto& [port, role] : inputs_) {
    if (role == Role::Cache) add_cache(port, tokens);
  }
}

void DecoderPorts::add_cache(const OnnxPort& port, const OnnxPort& tokens) {
  if (!port.shape || port.shape->size() < 2)
    fail("the cache '{}' has no shape with an axis of positions; export it with one", port.name);
  const std::string batch = tokens.shape && !tokens.shape->empty() ? tokens.shape->front().symbol : "";
  Shape shape;
  std::optional<size_t> positions;
  for (const OnnxDimension& dimension : *port.shape) {
    const bool is_batch = (!batch.empty() && dimension.symbol == batch) ||
                          (shape.empty() && dimension.symbol.find("head") == std::string::npos);
    const bool is_open = dimension.extent < 0 && !is_batch;
    const bool says_so =
        dimension.symbol.find("seq") != std::string::npos || dimension.symbol.find("len") != std::string::npos;
    if (is_open && !shape.empty() && (!positions || says_so)) positions = shape.size();
    shape.push_back(is_open ? kOpen : dimension.extent < 0 ? 1 : dimension.extent);
  }
  const size_t axis = positions.value_or(shape.size() - 2);
  if (!positions && writes_in_place_) fixed_length_ = shape[axis];
  shape[axis] = 0;
  cache_axes_[port.name] = static_cast<int64_t>(axis);
  cache_shapes_.emplace_back(port.name, std::move(shape));
}

std::set<std::string> DecoderPorts::data_inputs() const {
  std::set<std::string> names{tokens_};
  for (const auto& [name, axis] : cache_axes_) names.insert(name);
  return names;
}

std::set<std::string> DecoderPorts::position_inputs() const {
  std::set<std::string> names;
  for (const auto& [port, role] : inputs_) {
    if (role != Role::Tokens && role != Role::Cache) names.insert(port.name);
  }
  return names;
}

int64_t DecoderPorts::buffer_length(const DecoderStep& step) const {
  if (!writes_in_place_) return 0;
  return fixed_length_ > 0 ? fixed_length_ : step.context;
}

Tensor DecoderPorts::value_for(const OnnxPort& port, Role role, const DecoderStep& step) const {
  const int64_t total = step.position + step.tokens;
  const auto filled = [&](int64_t count, int64_t value) {
    Shape shape = shape_ending_in(port, count);
    const int64_t size = element_count(shape);
    return Tensor{DType::I64, std::move(shape), {}, std::vector<int64_t>(size, value)};
  };
  if (role == Role::Mask) {
    Tensor mask = filled(std::max(total, buffer_length(step)), 0);
    std::fill_n(mask.ints.begin(), std::min(total, mask.size()), 1);
    return mask;
  }
  if (role == Role::Positions) {
    Tensor positions = filled(step.tokens, 0);
    std::iota(positions.ints.begin(), positions.ints.end(), step.position);
    return positions;
  }
  if (role == Role::Zeros) return filled(step.tokens, 0);
  if (role == Role::Start) return filled(1, step.position);
  if (role == Role::True) return filled(1, 1);
  return filled(1, role == Role::Length ? total : total - 1);
}

void DecoderPorts::set_step(ImportOptions& options, const DecoderStep& step) const {
  for (const auto& [port, role] : inputs_) {
    if (role == Role::Tokens) {
      options.shapes[port.name] = shape_ending_in(port, step.tokens);
    } else if (role != Role::Cache) {
      options.constants[port.name] = value_for(port, role, step);
    }
  }
  for (auto [name, shape] : cache_shapes_) {
    std::ranges::replace(shape, kOpen, 1);
    shape[cache_axes_.at(name)] = writes_in_place_ ? buffer_length(step) : step.position;
    options.shapes[name] = std::move(shape);
  }
}

bool DecoderPorts::has_open_sizes() const {
  return std::ranges::any_of(cache_shapes_,
                             [](const auto& cache) { return std::ranges::count(cache.second, kOpen) > 0; });
}

void DecoderPorts::learn_sizes(const Graph& first_step) {
  std::vector<Port> presents = first_step.outputs;
  std::erase_if(presents, [&](const Port& port) { return port.name == logits_; });
  for (size_t index = 0; index < cache_shapes_.size(); ++index) {
    Shape& shape = cache_shapes_[index].second;
    const std::string& name = cache_shapes_[index].first;
    // present.0.key belongs to past_key_values.0.key. Under other names, both lists have one order.
    const std::string ending = name.substr(std::min(name.find('.'), name.size()));
    auto present = std::ranges::find_if(
        presents, [&](const Port& port) { return !ending.empty() && port.name.ends_with(ending); });
    if (present == presents.end() && index < presents.size())
      present = presents.begin() + static_cast<ptrdiff_t>(index);
    if (present == presents.end() || first_step.shape(present->value).size() != shape.size())
      fail("no output tells the sizes of the cache '{}'; export the model with fixed ones", name);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == kOpen) shape[axis] = first_step.shape(present->value)[axis];
    }
  }
}

}  // namespace pimcc
