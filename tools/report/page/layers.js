// What the parts of a program's page share.
const { chip, timing, compiled, runs } = data;
const latency = timing.latency_ns || 1;
const usedCores = new Map(timing.cores.map((core) => [core.core, core]));
const layerOrder = new Map(timing.layers.map((layer, index) => [layer.name, index]));
const layerName = (id) => data.layer_names[id] ?? "(no layer)";
// The golden angle keeps neighbouring layers far apart in hue.
const layerColour = (name) => `hsl(${(215 + (layerOrder.get(name) ?? 0) * 137.5) % 360}, 58%, 58%)`;
const layerLegend = (names) => [...new Set(names)].sort((a, b) => layerOrder.get(a) - layerOrder.get(b)).map((name) => [layerColour(name), name]);
