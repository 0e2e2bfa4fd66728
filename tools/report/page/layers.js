// What the parts of a program's page share.
const { chip, timing, compiled, runs } = data;
const latency = timing.latency_ns || 1;
const usedCores = new Map(timing.cores.map((core) => [core.core, core]));
const coresPerChip = chip.cores / chip.chips;
const chipOf = (id) => Math.floor(id / coresPerChip);
const hasClusters = chip.cluster_cores > 0 && chip.cluster_cores < coresPerChip;
const clusterOf = (id) => chipOf(id) * Math.ceil(coresPerChip / chip.cluster_cores) + Math.floor((id % coresPerChip) / chip.cluster_cores);
const kindOf = (id) => chip.kind_by_place[id % coresPerChip];
const kinds = [...new Set(chip.kind_by_place)];
// The last name is for instructions without a layer, whose number is -1.
const layerName = (id) => data.layer_names.at(id);
const layerNumbers = new Map(data.layer_names.map((name, id) => [name, id]));
const layerColour = (name) => data.layer_colours[layerNumbers.get(name)];

// Of the names that occur most often, in the program's order.
function layerLegend(names) {
  const counts = new Map();
  names.forEach((name) => counts.set(name, (counts.get(name) ?? 0) + 1));
  const inOrder = (a, b) => layerNumbers.get(a) - layerNumbers.get(b);
  const listed = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a) || inOrder(a, b)).slice(0, mostLegendEntries).sort(inOrder);
  const rest = counts.size > listed.length ? [[inks.light.paper, `and ${counts.size - listed.length} more`]] : [];
  return [...listed.map((name) => [layerColour(name), name]), ...rest];
}
