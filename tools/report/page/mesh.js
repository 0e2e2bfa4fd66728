// The cores as they lie on their chips.
const rowsPerChip = Math.ceil(coresPerChip / chip.columns);

// Chips stand side by side, in as many rows as keep the picture wider than high.
function meshPicture(colourOf, marked) {
  const [margin, mostCell, leastCellWithNumber] = [10, 44, 22];
  const across = Math.ceil(Math.sqrt(chip.chips));
  const [chipWidth, chipHeight] = [chip.columns + 1, rowsPerChip + 1];
  const [width, height] = [across * chipWidth - 1, Math.ceil(chip.chips / across) * chipHeight - 1];
  const size = Math.min((pictureWidth - 2 * margin) / Math.max(width, height), mostCell);
  const context = paper(height * size + 2 * margin);
  Object.assign(context, { lineWidth: 2, textAlign: "center", font: `${size / 3}px ${fontFamily}` });
  for (let id = 0; id < chip.cores; id++) {
    const [which, place] = [chipOf(id), id % coresPerChip];
    const left = (pictureWidth - width * size) / 2 + ((which % across) * chipWidth + place % chip.columns) * size;
    const top = margin + (Math.floor(which / across) * chipHeight + Math.floor(place / chip.columns)) * size;
    context.fillStyle = usedCores.has(id) ? colourOf(usedCores.get(id), inks.light) : inks.light.idle;
    context.fillRect(left, top, 0.94 * size, 0.94 * size);
    if (id === marked) context.strokeRect(left, top, 0.94 * size, 0.94 * size);
    context.fillStyle = "#000";
    if (size >= leastCellWithNumber) context.fillText(id, left + 0.47 * size, top + 0.5 * size);
  }
  return context.canvas;
}

function placeOf(id) {
  const parts = [kinds.length > 1 && kindOf(id), hasClusters && `in cluster ${clusterOf(id)}`, chip.chips > 1 && `on chip ${chipOf(id)}`];
  return [`Core ${id}`, ...parts.filter(Boolean)].join(", ");
}

// `colourOf` takes a used core and an ink, and `describe` a core; `columns` are [title, value(core)]. `marked` gives a
// core's number. Returns the function that repaints.
function mesh(panel, { colourOf, describe, legend, columns, marked = () => null }) {
  const readout = element("p", { className: "readout" }, "Point at a core, or click it to see its timeline.");
  const cells = Array.from({ length: chip.cores }, (_, id) => element("div", { onclick: () => usedCores.has(id) && showInTimeline(id) }));
  const side = chip.chips > 1 ? 130 : 280;
  const grids = Array.from({ length: chip.chips }, (_, index) => {
    const grid = element("div", { className: "mesh" }, ...cells.slice(index * coresPerChip, (index + 1) * coresPerChip));
    grid.style.gridTemplateColumns = `repeat(${chip.columns}, 1fr)`;
    grid.style.width = `${Math.min(side * chip.columns / rowsPerChip, 60 * chip.columns)}px`;
    if (chip.columns > side / 8) grid.style.gap = "0";
    return chip.chips > 1 ? element("div", {}, `chip ${index}`, grid) : grid;
  });
  const onmouseover = (event) => { readout.textContent = event.target.title || readout.textContent; };
  panel.node.append(element("div", { className: "chips", onmouseover }, ...grids), readout);
  const paint = () => cells.forEach((cell, id) => {
    const core = usedCores.get(id);
    cell.style.background = core ? colourOf(core, screenInk()) : "";
    cell.className = [core && "used", id === marked() && "busiest"].filter(Boolean).join(" ");
    cell.title = `${placeOf(id)}: ${core ? describe(core) : "idle"}`;
  });
  paint();
  offerPicture(panel, () => withLegend(meshPicture(colourOf, marked()), [...legend(), [inks.light.idle, "idle"]]));
  offerCsv(panel, () => [["core", "chip", ...columns.map(([title]) => title)],
    ...timing.cores.map((core) => [core.core, chipOf(core.core), ...columns.map(([, value]) => value(core))])]);
  return paint;
}

function showMeshByLayer() {
  const held = new Map(timing.cores.map((core) => [core.core, new Set()]));
  for (const entry of compiled.mapping ?? []) entry.cores?.forEach((id) => held.get(id)?.add(entry.layer));
  const holders = (core) => [...held.get(core.core)];
  const crossbars = (core) => `${counted(core.crossbars, "crossbar")} in all${holders(core).length > 0 ? `, for ${holders(core).join(", ")}` : ""}`;
  mesh(section("Mesh by layer", "The layer that keeps each core busy longest; grey cores are idle."), {
    colourOf: (core) => layerColour(core.main_layer),
    describe: (core) => `mostly busy with ${core.main_layer}. It has ${crossbars(core)}`,
    legend: () => layerLegend(timing.cores.map((core) => core.main_layer)),
    columns: [["main layer", (core) => core.main_layer], ["crossbars of all layers", (core) => core.crossbars], ["layers with weights", (core) => holders(core).join("; ")]],
  });
}

// A busier core stands out more from the paper.
function shade(share, ink) {
  return ink === inks.dark ? `hsl(${2 + 46 * share}, ${45 + 50 * share}%, ${26 + 42 * share}%)` : `hsl(${42 - 40 * share}, 85%, ${88 - 52 * share}%)`;
}

function showMeshByLoad() {
  const panel = section("Mesh by load", "");
  const choices = { busiest: "the busiest resource", arrays: "the arrays", vector: "the vector unit", port: "the memory port", switch: "the switch" };
  const resource = selector(panel.controls, "For", choices, "busiest", () => paint());
  const busyTimes = { arrays: (core) => core.matrix.busy_ns, vector: (core) => core.vector.busy_ns, port: (core) => core.port_busy_ns, switch: (core) => core.switch_busy_ns };
  const resourceOf = (core) => (resource.value in busyTimes ? resource.value : Object.keys(busyTimes).reduce((a, b) => (busyTimes[b](core) > busyTimes[a](core) ? b : a)));
  const load = (core) => busyTimes[resourceOf(core)](core);
  const mostlyFor = (core) => {
    const layer = data.users[core.core][resourceOf(core)];
    return isMissing(layer) ? "" : `, mostly for ${layerName(layer)}`;
  };
  const steps = [0, 0.25, 0.5, 0.75, 1];
  let busiest = null;
  let highest = 0;
  const scale = panel.controls.appendChild(element("span", { className: "scale" }));
  const repaint = mesh(panel, {
    colourOf: (core, ink) => shade(load(core) / (highest || 1), ink),
    describe: (core) => `${Object.entries(busyTimes).map(([name, time]) => `${name} ${formats.share(time(core) / latency)}`).join(", ")}; ${choices[resourceOf(core)]}${mostlyFor(core) || " is not used"}`,
    legend: () => steps.map((share) => [shade(share, inks.light), `${formats.share(share * highest / latency)} busy`]),
    columns: Object.entries(busyTimes).map(([name, time]) => [csvTitle(`${name} busy`, formats.time), time]),
    marked: () => (highest > 0 ? busiest.core : null),
  });
  function verdict() {
    if (highest === 0) return ["No core uses it."];
    const link = Object.assign(button(`core ${busiest.core}`, "Show its timeline", () => showInTimeline(busiest.core)), { className: "link" });
    return ["The busiest is ", link, `: ${choices[resourceOf(busiest)]}, ${formats.share(highest / latency)} of the time${mostlyFor(busiest)}. `,
      `${screenInk() === inks.dark ? "Brighter" : "Darker"} is busier.`];
  }
  function paint() {
    busiest = timing.cores.reduce((a, b) => (load(b) > load(a) ? b : a), timing.cores[0]);
    highest = busiest ? load(busiest) : 0;
    panel.node.querySelector("p").replaceChildren(...verdict());
    const ramp = `background: linear-gradient(to right, ${steps.map((share) => shade(share, screenInk())).join(", ")})`;
    scale.replaceChildren("0%", element("i", { style: ramp }), formats.share(highest / latency));
    repaint();
  }
  redraws.push(paint);
  paint();
}
