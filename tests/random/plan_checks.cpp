#include "tests/random/plan_checks.h"

#include "ir/plan/layers.h"

namespace pimcc::testing {

Plan randomly_edited(Plan plan, const Graph& graph, const Chip& chip, Dice& dice) {
  plan.buffer_bytes = dice.between(std::max(kSmallestBuffer, plan.buffer_bytes / 4), plan.buffer_bytes);
  plan.staged = dice.one_in(4);
  plan.attends_on_crossbars = chip.crossbar.rewritable && dice.one_in(2);
  plan.refine_placement = plan.can_refine_placement() && dice.one_in(2);
  plan.samples_in_flight = dice.pick({1, 2, 3, 7});
  for (NodePlan& node : plan.nodes) {
    if (dice.one_in(8))
      node.cores = {static_cast<int32_t>(dice.index(chip.cores)), static_cast<int32_t>(dice.index(chip.cores))};
  }
  if (dice.one_in(4)) plan.nodes[dice.index(plan.nodes.size())].lag = dice.index(plan.samples_in_flight);
  if (dice.one_in(2)) plan.loaders.clear();
  if (plan.layers.empty() || dice.one_in(3)) return plan;

  const int64_t index = dice.index(plan.layers.size());
  const WeightLayer layer = find_weight_layers(graph, chip).list[index];
  const ConvShape& shape = layer.shape;
  const Crossbar& array = chip.parts_of_kind(layer.setup.core_kind).crossbar;
  plan.layers[index].cores.clear();
  if (array.rewritable) {
    plan.layers[index].phases = {static_cast<int32_t>(dice.between(1, 6))};
    plan.refine_placement = false;
  }
  Lowering& lowering = plan.layers[index].lowering;
  lowering.on_vector = false;
  lowering.tile_rows = dice.one_in(2) ? array.rows : dice.between(1, array.rows);
  lowering.block_filters = legal_block_size(shape, dice.between(1, 2 * shape.filters));
  lowering.splits = dice.pick<int64_t>({1, lowering.splits, lowering.splits + 1});
  lowering.copies = dice.pick({1, 1, 2});
  lowering.pacing = {dice.between(1, 5), dice.between(0, 5)};
  lowering.form.in_place = dice.one_in(2);
  for (int axis = 0; axis < 2; ++axis) {
    lowering.form.scatter[axis] = dice.one_in(2);
    lowering.form.pack[axis] = dice.pick({1, 1, 2, 3});
    lowering.lanes[axis] = dice.pick({1, 1, 1, 2, 3});
    lowering.box[axis] = std::min(shape.out[axis], lowering.form.pack[axis] * dice.between(1, 4));
  }
  return plan;
}

Graph with_random_widths(Graph graph, const Chip& chip, Dice& dice) {
  for (Node& node : graph.nodes) {
    node.setup.input_bits = 0;  // it would win over the value's
    const bool is_view = is_movement(node.prim) && node.operands.size() == 1;
    if (is_view) {
      node.type.bits = graph[node.operands[0]].type.bits;
    } else if (dice.one_in(3)) {
      node.type.bits = dice.pick({2, 4, 8, 12, 16, 24});
    }
  }
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Conv && node.prim != Prim::Dense) continue;
    int32_t& bits = graph.nodes[node.operands[1]].type.bits;
    bits = std::min(bits, static_cast<int32_t>(chip.precision.weight));  // so that they still fit
  }
  return graph;
}

bool multiplies_at_widths_of(const Program& program, const Graph& graph) {
  std::set<std::tuple<int32_t, int32_t, int32_t>> allowed;
  for (const Node& node : graph.nodes) {
    if (node.prim != Prim::Conv && node.prim != Prim::Dense) continue;
    allowed.emplace(node.layer, graph[node.operands[0]].type.bits, graph[node.operands[1]].type.bits);
  }
  for (const CoreProgram& core : program.cores) {
    int32_t input_bits = 0;
    for (int64_t index = 0; index < std::ssize(core.code); ++index) {
      const Instruction& instruction = core.code[index];
      if (instruction.code == Opcode::Setbw) input_bits = instruction.b;
      if (!instruction.info().multiplies()) continue;
      if (!allowed.contains({core.layer_of(index), input_bits, instruction.a})) return false;
    }
  }
  return true;
}

LayerCores cores_by_layer(const Json& report) {
  LayerCores layers;
  for (const Json& entry : report.at("mapping").items()) {
    if (entry.at("crossbars").as_int() == 0) continue;
    auto& [crossbars, cores] = layers[entry.at("layer").as_string()];
    crossbars += entry.at("crossbars").as_int();
    for (const int64_t core : entry.at("cores").as_ints()) cores.insert(core);
  }
  return layers;
}

LayerCores cores_by_layer(const Program& program) {
  LayerCores layers;
  for (int64_t core = 0; core < std::ssize(program.cores); ++core) {
    for (const ArrayGroup& group : program.cores[core].groups) {
      auto& [crossbars, cores] = layers[program.layer_name(group.layer)];
      crossbars += group.crossbars;
      cores.insert(core);
    }
  }
  return layers;
}

}  // namespace pimcc::testing
