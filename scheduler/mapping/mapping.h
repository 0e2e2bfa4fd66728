// The mapping: for every layer with weights, its lowering, its replicas and the cores of its parts.
#pragma once

#include <memory>
#include <vector>

#include "scheduler/mapping/candidates.h"

namespace pimcc {

/// A block of filters, cut under the chosen lowering.
struct TiledBlock {
  Block block;
  std::vector<Tile> tiles;
};

struct MappedLayer {
  std::vector<ValueId> nodes;  // with the same weights and shapes, they share crossbars
  ConvShape shape;
  std::shared_ptr<const std::vector<Candidate>> candidates;
  Candidate choice;
  std::shared_ptr<const std::vector<TiledBlock>> blocks;  // none on the vector unit
  double vector_ns = 0;                                   // for throughput: of the nodes without weights that follow it
  std::vector<int64_t> part_crossbars;                    // of one lane, by block and then split
  std::vector<int32_t> cores;                             // by lane, row after row, and then part
};

struct Mapping {
  std::vector<MappedLayer> layers;
  std::vector<int32_t> layer_of;  // by node; -1 if it has no weights
  std::vector<int32_t> loaders;   // the cores that read the inputs from global memory
};

/// Throws a UserError with the crossbars needed and a core count that would do, if the weights do not fit.
Mapping choose_mapping(const Graph& graph, const Chip& chip, const CompileOptions& options);

/// What the weights need without replication, on chips like `chip` with any number of cores.
struct Footprint {
  int64_t crossbars = 0;
  int64_t cores = 1;
};
Footprint smallest_footprint(const Graph& graph, const Chip& chip);

/// Fills in `cores` and `loaders`. Returns false if the parts cannot be packed into the cores.
bool place_parts(Mapping& mapping, const Graph& graph, const Chip& chip, const CompileOptions& options);

/// The same for throughput: consecutive layers on consecutive cores, none of them busy for longer than `stage_ns`.
bool place_in_stages(Mapping& mapping, const Chip& chip, double stage_ns);

}  // namespace pimcc
