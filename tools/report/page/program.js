// The page on one program.
const { chip, timing, compiled } = data;
const latency = timing.latency_ns || 1;
const usedCores = new Map(timing.cores.map((core) => [core.core, core]));
const layerOrder = new Map(timing.layers.map((layer, index) => [layer.name, index]));
const layerName = (id) => data.layer_names[id] ?? "(no layer)";
// The golden angle keeps neighbouring layers far apart in hue.
const layerColour = (name) => `hsl(${(215 + (layerOrder.get(name) ?? 0) * 137.5) % 360}, 58%, 58%)`;

function showHeadline() {
  heading(`${chip.name}: ${chip.cores} cores × ${chip.crossbars} crossbars of ${chip.crossbar_size}, ${timing.timing_rules} timing rules`);
  const bound = compiled.lower_bound_ns;
  const crossbars = timing.cores.reduce((sum, core) => sum + core.crossbars, 0);
  figures([
    ["Latency", formats.time(timing.latency_ns), bound ? `${(latency / bound).toFixed(1)}× the bound of ${formats.time(bound)}` : ""],
    ["Energy", formats.energy(timing.energy_pj), `${formats.share(timing.energy_by_component_pj.static / (timing.energy_pj || 1))} static`],
    ["Cores", `${usedCores.size} of ${chip.cores}`, `${formats.area(chip.area_mm2)} in all, estimated`],
    ["Crossbars", formats.count(crossbars), `computing ${formats.share(timing.crossbar_utilisation)} of the time`],
    ["Instructions", formats.count(timing.instructions), `${formats.bytes(timing.traffic.message_bytes)} between cores`],
  ]);
  // A program from another compiler lacks some of these.
  const shown = (key, format) => (key in timing ? format(timing[key]) : "");
  figures([
    ["Speed", shown("tops", formats.tops), shown("macs", (macs) => `${formats.count(macs)} MACs`)],
    ["Power", shown("power_w", formats.power), ""],
    ["Efficiency", shown("tops_per_w", formats.topsPerWatt), ""],
    ["Density", shown("tops_per_mm2", formats.topsPerArea), `on ${formats.area(timing.area_mm2)}`],
    ["Cells filled", shown("cell_occupancy", formats.share), "in the mapped crossbars"],
  ].filter(([, value]) => value !== ""));
}

// `describe` gives a used core's colour and text. Returns the function that repaints.
function mesh(parent, describe) {
  const readout = element("p", { className: "readout" }, "Point at a core.");
  const cells = Array.from({ length: chip.cores }, () => element("div"));
  const grid = element("div", { className: "mesh", onmouseover: (event) => { readout.textContent = event.target.title; } }, ...cells);
  grid.style.gridTemplateColumns = `repeat(${chip.columns}, 1fr)`;
  grid.style.maxWidth = `${Math.min(280 * chip.columns / Math.ceil(chip.cores / chip.columns), 60 * chip.columns)}px`;
  parent.append(grid, readout);
  const paint = () => cells.forEach((cell, id) => {
    const [colour, text] = usedCores.has(id) ? describe(usedCores.get(id)) : ["", "idle"];
    cell.style.background = colour;
    cell.title = `Core ${id}: ${text}`;
  });
  paint();
  return paint;
}

function showMeshes() {
  mesh(section("Mesh by layer", "The layer that keeps each core busy longest; grey cores are idle."),
    (core) => [layerColour(core.main_layer), `${core.main_layer}, ${core.crossbars} crossbars`]);
  const panel = section("Mesh by load", "");
  const choices = { busiest: "the busiest resource", arrays: "the arrays", vector: "the vector unit", port: "the memory port", switch: "the switch" };
  const resource = selector(panel.lastChild, "Darker is busier, for", choices, "busiest", () => paint());
  const busyTimes = (core) => ({ arrays: core.matrix.busy_ns, vector: core.vector.busy_ns, port: core.port_busy_ns, switch: core.switch_busy_ns });
  const load = (core) => busyTimes(core)[resource.value] ?? Math.max(...Object.values(busyTimes(core)));
  const scale = panel.lastChild.appendChild(element("span"));
  let highest = 0;
  const repaint = mesh(panel, (core) => {
    const shade = load(core) / (highest || 1);
    const text = Object.entries(busyTimes(core)).map(([name, time]) => `${name} ${formats.share(time / latency)}`).join(", ");
    return [`hsl(${42 - 40 * shade}, 85%, ${88 - 52 * shade}%)`, text];
  });
  function paint() {
    highest = Math.max(0, ...timing.cores.map(load));
    scale.textContent = `up to ${formats.share(highest / latency)} of the time`;
    repaint();
  }
  paint();
}

const unitNames = ["arrays", "vector unit", "copies"];
const lanes = data.timeline.lanes.map(([core, unit, layer, steps]) => {
  let time = 0;
  return { core, unit, name: layerName(layer), times: steps.map((step) => (time += step)) };
});

// Chart.js gives the axes; one element for each of so many spans would be too slow.
function drawTimeline({ ctx, chartArea, scales: { x, y } }, withPath) {
  const rowHeight = y.getPixelForValue(1) - y.getPixelForValue(0);
  const separate = rowHeight >= 9;
  ctx.save();
  ctx.beginPath();
  ctx.rect(chartArea.left, chartArea.top, chartArea.width, chartArea.height);
  ctx.clip();
  const bar = (start, end, top, height) => {
    if (end < x.min || start > x.max) return;
    const left = x.getPixelForValue(Math.max(start, x.min));
    ctx.fillRect(left, top, Math.max(x.getPixelForValue(Math.min(end, x.max)) - left, 0.4), height);
  };
  for (const { core, unit, name, times } of lanes) {
    ctx.fillStyle = layerColour(name);
    const top = y.getPixelForValue(core - 0.5) + (separate ? unit * rowHeight / 3 : 0);
    for (let i = 0; i < times.length; i += 2) bar(times[i], times[i + 1], top, separate ? rowHeight / 3 - 0.5 : rowHeight);
  }
  ctx.fillStyle = "#111";
  if (withPath) data.critical_path.forEach(([core, start, end]) => bar(start, end, y.getPixelForValue(core) - 1, 2));
  ctx.restore();
}

function showTimeline() {
  const panel = section("Timeline", "Scroll to zoom in time, with Shift on cores; drag to pan; double-click to reset. " +
    `Tall rows show arrays, vector unit and copies apart. Gaps under ${formats.time(data.timeline.resolution_ns)} are closed. `, "wide");
  const path = element("input", { type: "checkbox", checked: true, onchange: () => plot.update() });
  panel.lastChild.append(element("label", {}, path, " critical path in black"));
  const whole = { x: [0, latency], y: [-0.5, Math.max(0, ...usedCores.keys()) + 0.5] };
  const plot = chart(panel, 400, {
    type: "scatter",
    data: { datasets: [] },
    options: {
      events: [],
      scales: {
        x: { min: 0, max: latency, ticks: { includeBounds: false, maxRotation: 0, callback: (value) => formats.time(value, 7) } },
        y: { min: -0.5, max: whole.y[1], reverse: true, title: { display: true, text: "core" }, grid: { display: false },
          ticks: { precision: 0, includeBounds: false, callback: (value) => (Number.isInteger(value) ? value : null) } },
      },
    },
    plugins: [{ id: "spans", afterDraw: (self) => drawTimeline(self, path.checked) }],
  });
  const readout = panel.appendChild(element("p", { className: "readout" }));
  const view = (axis, min, wanted) => {
    const [first, last] = whole[axis];
    const size = Math.min(Math.max(wanted, axis === "x" ? 20 : 1), last - first);
    const start = Math.min(Math.max(min, first), last - size);
    Object.assign(plot.options.scales[axis], { min: start, max: start + size });
  };
  const at = (axis, event) => plot.scales[axis].getValueForPixel(axis === "x" ? event.offsetX : event.offsetY);
  plot.canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const axis = event.shiftKey ? "y" : "x";
    const { min, max } = plot.scales[axis];
    const factor = (event.deltaY || event.deltaX) > 0 ? 1.3 : 1 / 1.3;
    view(axis, at(axis, event) - (at(axis, event) - min) * factor, (max - min) * factor);
    plot.update();
  }, { passive: false });
  plot.canvas.ondblclick = () => {
    ["x", "y"].forEach((axis) => view(axis, -Infinity, Infinity));
    plot.update();
  };
  plot.canvas.onmousemove = (event) => {
    if (event.buttons === 1) {
      for (const [axis, share] of [["x", event.movementX / plot.chartArea.width], ["y", event.movementY / plot.chartArea.height]]) {
        const { min, max } = plot.scales[axis];
        view(axis, min - share * (max - min), max - min);
      }
      plot.update();
    }
    const [time, core] = [at("x", event), Math.round(at("y", event))];
    const active = lanes.filter((lane) => lane.core === core && lane.times.findIndex((edge) => edge > time) % 2 === 1);
    const work = active.map((lane) => `${unitNames[lane.unit]}: ${lane.name}`).join("; ");
    readout.textContent = `Core ${core} at ${formats.time(time, 6)}: ${work || "waiting"}`;
  };
}

// Horizontal bars, stacked if there are several data sets.
function bars(parent, labels, datasets, format) {
  const shortened = (name) => (name.length > 30 ? `…${name.slice(-29)}` : name);
  chart(parent, 300, {
    type: "bar",
    data: { labels, datasets: datasets.map((set, index) => ({ backgroundColor: palette[index], ...set })) },
    options: {
      indexAxis: "y",
      scales: {
        x: { stacked: true, ticks: { maxTicksLimit: 6, callback: (value) => format(value) } },
        y: { stacked: true, grid: { display: false }, ticks: { autoSkip: false, callback: (index) => shortened(labels[index]) } },
      },
      plugins: {
        legend: { display: datasets.length > 1 },
        tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${format(item.raw)}` } },
      },
    },
  });
}

function showCriticalPathAndEnergy() {
  const causes = Object.entries(timing.critical_by_cause_ns).filter(([, time]) => time > 0).sort((a, b) => b[1] - a[1]);
  const longest = timing.layers.filter((layer) => layer.critical_ns > 0).sort((a, b) => b.critical_ns - a.critical_ns).slice(0, 12);
  bars(section("Critical path", "The layers with most of it, by cause. The legend has the whole path's shares."), longest.map((layer) => layer.name),
    causes.map(([cause, time]) => ({
      label: `${spaced(cause)} ${formats.share(time / latency)}`, data: longest.map((layer) => layer.critical_by_cause_ns[cause]),
    })), formats.time);
  const parts = Object.entries(timing.energy_by_component_pj).filter(([, energy]) => energy > 0).sort((a, b) => b[1] - a[1]);
  bars(section("Energy by component", "Static energy is the chip's static power times the latency."),
    parts.map(([name, energy]) => `${spaced(name)} ${formats.share(energy / timing.energy_pj)}`),
    [{ label: "energy", data: parts.map(([, energy]) => energy) }], formats.energy);
}

function showLinks() {
  if (timing.busiest_links.length === 0) return;
  const end = (router) => (router === "global" ? "global memory" : `core ${router}`);
  table(section("Busiest links", "And those at which the critical path queues longest. Queueing is summed over a link's messages."), [
    { title: "link", value: (link) => `${end(link.from)} → ${end(link.to)}` },
    { title: "messages", value: (link) => link.messages, format: formats.count },
    { title: "busy", value: (link) => link.busy_ns / latency, format: formats.share },
    { title: "queueing", value: (link) => link.queue_ns, format: formats.time },
    { title: "critical path", value: (link) => link.critical_ns / latency, format: formats.share },
  ], timing.busiest_links);
}

function showMemoryAndBounds() {
  const memory = compiled.local_memory;
  if (memory) {
    const largest = (key) => formats.bytes(Math.max(0, ...memory[key]));
    const remark = `Each core has ${formats.bytes(memory.capacity)}. The fullest uses ${largest("after_coalescing")}, ` +
      `against ${largest("before_coalescing")} if no buffers shared addresses.`;
    chart(section("Local memory", remark), 260, {
      type: "bar",
      data: {
        labels: memory.peak_live.map((_, core) => core),
        datasets: [["peak of live bytes", "peak_live"], ["allocated", "after_coalescing"]].map(([label, key], index) => ({
          label, data: memory[key].map((bytes) => bytes / 1024), backgroundColor: palette[index], grouped: false, barPercentage: 1, categoryPercentage: 1,
        })),
      },
      options: {
        scales: {
          x: { title: { display: true, text: "core" }, grid: { display: false }, ticks: { maxTicksLimit: 9, maxRotation: 0 } },
          y: { title: { display: true, text: "KiB" } },
        },
      },
    });
  }
  if (compiled.lower_bounds) {
    table(section("Lower bounds", "The latency cannot be below any of these."), [
      { title: "limit", value: (term) => term.name },
      { title: "time", value: (term) => term.ns, format: formats.time },
      { title: "derivation", value: (term) => term.derivation },
    ], compiled.lower_bounds, (term) => term.ns === compiled.lower_bound_ns);
  }
}

function showLayers() {
  const mapping = new Map((compiled.mapping ?? []).map((entry) => [entry.layer, entry]));
  const mapped = (key) => (layer) => mapping.get(layer.name)?.[key];
  table(section("Layers", "Click a title to sort. Busy time is summed over all cores; energy leaves out the static part.", "wide"), [
    { title: "layer", value: (layer) => layer.name, swatch: (layer) => layerColour(layer.name) },
    { title: "lowering", value: mapped("lowering") },
    { title: "replicas", value: mapped("replicas"), format: formats.count },
    { title: "crossbars", value: mapped("crossbars"), format: formats.count },
    { title: "mvmuls", value: (layer) => layer.mvmuls, format: formats.count },
    ...["busy", "first", "last"].map((title) => ({ title, value: (layer) => layer[`${title}_ns`], format: formats.time })),
    { title: "energy", value: (layer) => layer.energy_pj, format: formats.energy },
    { title: "critical path", value: (layer) => layer.critical_ns / latency, format: formats.share },
  ], timing.layers);
}

showHeadline();
showMeshes();
showTimeline();
showCriticalPathAndEnergy();
showLinks();
showMemoryAndBounds();
showLayers();
