// The plan: everything that the mapping decides, as one value. docs/mapping.md explains its terms on an example.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/plan/switches.h"
#include "ir/plan/tile.h"
#include "ir/target/chip.h"

namespace pimcc {

/// A core issues `batch` mvmuls, then adds up older products until only `lag` are outstanding.
struct Pacing {
  int64_t batch = 1;
  int64_t lag = 0;
  bool operator==(const Pacing&) const = default;
};

/// How a layer is cut. The output is cut into boxes, which are dealt to a grid of lanes. A lane is a copy of the
/// weights, in parts: one for each block of filters and each split of that block's tiles. A part lies within one core.
struct Lowering {
  bool on_vector = false;  // a depthwise layer without crossbars; the other fields do not apply
  TileForm form;
  int64_t tile_rows = 1;  // at most
  int64_t block_filters = 1;
  int64_t splits = 1;
  int64_t copies = 1;  // of each tile within its part, so that mvmuls overlap
  Extent lanes{1, 1};
  Extent box{1, 1};
  Pacing pacing;

  int64_t lane_count() const { return lanes[0] * lanes[1]; }
  int64_t replicas() const { return lane_count() * copies; }
  /// Whether a box hands the partial sums of its last rows to the box below, so that no input row is multiplied twice.
  bool carries() const { return form.scatter[0] && lanes[0] == 1; }
  /// "vector", or the form's name, such as "kn2row:1x2".
  std::string name() const { return on_vector ? "vector" : form.name(); }
  bool operator==(const Lowering&) const = default;
};

/// A phase is a set of parts that are in the crossbars together. Parts of this one stay there for good.
constexpr int32_t kForGood = 0;

struct LayerPlan {
  std::string name;
  Lowering lowering;
  std::vector<int32_t> cores;   // of the parts: by lane, row after row, then by block, then by split. Empty: not placed
  std::vector<int32_t> phases;  // of the parts. Empty: all stay for good. Without cores, only the first counts

  int32_t phase_of(size_t part) const { return phases.empty() ? kForGood : phases[part]; }
  bool operator==(const LayerPlan&) const = default;
};

/// Where and when a node of the model runs. The phases of its weights are in their LayerPlan.
struct NodePlan {
  std::string name;
  std::vector<int32_t> cores;  // that share its tasks without crossbars or state. Empty: the scheduler chooses
  std::optional<int32_t> lag;  // the rounds by which its sample is behind the newest. None: by its depth in the model
  int32_t layer = 0;           // into Graph::layers, from list_nodes()

  bool is_open() const { return cores.empty() && !lag; }
  bool operator==(const NodePlan&) const = default;
};

constexpr int64_t kSmallestBuffer = 4;  // bytes: one element of any width

/// By input of a model: the output that takes its place in the next run. Both then stay on the chip.
using StatePorts = std::map<std::string, std::string>;

/// Where state may lie. `Shared` is a cluster's memory or the chip's, and `Auto` the nearest memory with room.
enum class CachePlace : uint8_t { Auto, Local, Shared, Global };
constexpr std::array<std::string_view, 4> kCachePlaceNames = {"auto", "local", "shared", "global"};

struct Plan {
  std::vector<LayerPlan> layers;     // one for each of find_weight_layers()
  std::vector<NodePlan> nodes;       // one for each node of the model that the graph passes leave
  std::vector<int32_t> loaders;      // the cores that read the inputs from global memory. Empty: not chosen
  int64_t region_cores = 0;          // tasks that may run anywhere keep to this region (ir/target/region.h); 0 is all
  int64_t buffer_bytes = 0;          // the largest buffer that a task should make
  int64_t task_elements = 1;         // the fewest that a task on the vector unit should take
  double window_tasks_per_core = 1;  // of a pool, or of a depthwise layer on the vector unit
  int64_t samples_in_flight = 1;     // at most: every core works on so many samples of a stream in turn
  bool staged = false;               // a core serves one stage of a pipeline, and the scheduler keeps it so
  bool refine_placement = false;     // the pass `place` is yet to move the parts
  SchedulerKind scheduler = SchedulerKind::Peft;
  int64_t dcp_window = kDefaultDcpWindow;
  Optimizations disabled;
  StatePorts states;
  std::vector<int32_t> state_cores;  // one for each of find_state_blocks(). Empty: not chosen
  CachePlace cache = CachePlace::Auto;
  bool attends_on_crossbars = false;  // attention without a cache writes its keys and values into spare crossbars

  bool uses(Optimization optimization) const { return !disabled[static_cast<size_t>(optimization)]; }
  int64_t chips_used(const Chip& chip) const {
    return region_cores == 0 ? chip.chips : chip.chip_of(region_cores - 1) + 1;
  }
  bool rewrites() const {
    return std::ranges::any_of(layers, [](const LayerPlan& layer) { return !layer.phases.empty(); });
  }
  /// Annealing knows nothing of stages, nor of crossbars that are taken in turn.
  bool can_refine_placement() const { return !staged && !rewrites() && !attends_on_crossbars; }
  int64_t placed_parts() const {
    int64_t parts = 0;
    for (const LayerPlan& layer : layers) parts += std::ssize(layer.cores);
    return parts;
  }
  bool operator==(const Plan&) const = default;
};

}  // namespace pimcc
