// The cores as they lie on their chips.
const coresPerChip = chip.cores / chip.chips;
const rowsPerChip = Math.ceil(coresPerChip / chip.columns);

// Chips stand side by side, in as many rows as keep the picture wider than high.
function meshPicture(colourOf) {
  const [margin, mostCell, leastCellWithNumber] = [10, 44, 22];
  const across = Math.ceil(Math.sqrt(chip.chips));
  const [chipWidth, chipHeight] = [chip.columns + 1, rowsPerChip + 1];
  const [width, height] = [across * chipWidth - 1, Math.ceil(chip.chips / across) * chipHeight - 1];
  const size = Math.min((pictureWidth - 2 * margin) / Math.max(width, height), mostCell);
  const context = paper(height * size + 2 * margin);
  Object.assign(context, { textAlign: "center", font: `${size / 3}px ${fontFamily}` });
  for (let id = 0; id < chip.cores; id++) {
    const [which, place] = [Math.floor(id / coresPerChip), id % coresPerChip];
    const left = (pictureWidth - width * size) / 2 + ((which % across) * chipWidth + place % chip.columns) * size;
    const top = margin + (Math.floor(which / across) * chipHeight + Math.floor(place / chip.columns)) * size;
    context.fillStyle = usedCores.has(id) ? colourOf(usedCores.get(id)) : inks.light.idle;
    context.fillRect(left, top, 0.94 * size, 0.94 * size);
    context.fillStyle = "#000";
    if (size >= leastCellWithNumber) context.fillText(id, left + 0.47 * size, top + 0.5 * size);
  }
  return context.canvas;
}

// `colourOf` and `describe` take a used core; `columns` are [title, value(core)]. Returns the function that repaints.
function mesh(panel, { colourOf, describe, legend, columns }) {
  const readout = element("p", { className: "readout" }, "Point at a core.");
  const cells = Array.from({ length: chip.cores }, () => element("div"));
  const side = chip.chips > 1 ? 130 : 280;
  const grids = Array.from({ length: chip.chips }, (_, index) => {
    const grid = element("div", { className: "mesh" }, ...cells.slice(index * coresPerChip, (index + 1) * coresPerChip));
    grid.style.gridTemplateColumns = `repeat(${chip.columns}, 1fr)`;
    grid.style.width = `${Math.min(side * chip.columns / rowsPerChip, 60 * chip.columns)}px`;
    if (chip.columns > side / 8) grid.style.gap = "0";
    return grid;
  });
  const onmouseover = (event) => { readout.textContent = event.target.title || readout.textContent; };
  panel.node.append(element("div", { className: "chips", onmouseover }, ...grids), readout);
  const paint = () => cells.forEach((cell, id) => {
    const core = usedCores.get(id);
    cell.style.background = core ? colourOf(core) : "";
    cell.title = `Core ${id}${chip.chips > 1 ? `, on chip ${Math.floor(id / coresPerChip)}` : ""}: ${core ? describe(core) : "idle"}`;
  });
  paint();
  offerPicture(panel, () => withLegend(meshPicture(colourOf), [...legend(), [inks.light.idle, "idle"]]));
  offerCsv(panel, () => [["core", "chip", ...columns.map(([title]) => title)],
    ...timing.cores.map((core) => [core.core, Math.floor(core.core / coresPerChip), ...columns.map(([, value]) => value(core))])]);
  return paint;
}

function showMeshByLayer() {
  const held = new Map(timing.cores.map((core) => [core.core, new Set()]));
  for (const entry of compiled.mapping ?? []) entry.cores?.forEach((id) => held.get(id)?.add(entry.layer));
  const holders = (core) => [...held.get(core.core)];
  const crossbars = (core) => `${core.crossbars} crossbars in all${holders(core).length > 0 ? `, for ${holders(core).join(", ")}` : ""}`;
  mesh(section("Mesh by layer", "The layer that keeps each core busy longest; grey cores are idle."), {
    colourOf: (core) => layerColour(core.main_layer),
    describe: (core) => `mostly busy with ${core.main_layer}. It has ${crossbars(core)}`,
    legend: () => layerLegend(timing.cores.map((core) => core.main_layer)),
    columns: [["main layer", (core) => core.main_layer], ["crossbars of all layers", (core) => core.crossbars], ["layers with weights", (core) => holders(core).join("; ")]],
  });
}

function showMeshByLoad() {
  const panel = section("Mesh by load", "");
  const choices = { busiest: "the busiest resource", arrays: "the arrays", vector: "the vector unit", port: "the memory port", switch: "the switch" };
  const resource = selector(panel.controls, "Darker is busier, for", choices, "busiest", () => paint());
  const busyTimes = { arrays: (core) => core.matrix.busy_ns, vector: (core) => core.vector.busy_ns, port: (core) => core.port_busy_ns, switch: (core) => core.switch_busy_ns };
  const resourceOf = (core) => (resource.value in busyTimes ? resource.value : Object.keys(busyTimes).reduce((a, b) => (busyTimes[b](core) > busyTimes[a](core) ? b : a)));
  const load = (core) => busyTimes[resourceOf(core)](core);
  const shade = (share) => `hsl(${42 - 40 * share}, 85%, ${88 - 52 * share}%)`;
  let highest = 0;
  const repaint = mesh(panel, {
    colourOf: (core) => shade(load(core) / (highest || 1)),
    describe: (core) => Object.entries(busyTimes).map(([name, time]) => `${name} ${formats.share(time(core) / latency)}`).join(", "),
    legend: () => [0, 0.25, 0.5, 0.75, 1].map((share) => [shade(share), `${formats.share(share * highest / latency)} busy`]),
    columns: Object.entries(busyTimes).map(([name, time]) => [csvTitle(`${name} busy`, formats.time), time]),
  });
  function paint() {
    const busiest = timing.cores.reduce((a, b) => (load(b) > load(a) ? b : a), timing.cores[0]);
    highest = busiest ? load(busiest) : 0;
    panel.node.querySelector("p").textContent = highest === 0 ? "No core uses it." :
      `The busiest is core ${busiest.core}: ${choices[resourceOf(busiest)]}, ${formats.share(highest / latency)} of the time, mostly for ${busiest.main_layer}.`;
    repaint();
  }
  paint();
}
