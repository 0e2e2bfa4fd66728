// What each core does when, with zooming and panning.
const unitNames = ["arrays", "vector unit", "copies"];
const lanes = data.timeline.lanes.map(([core, unit, layer, steps]) => {
  let time = 0;
  return { core, unit, name: layerName(layer), times: steps.map((step) => (time += step)) };
});

// The part of the timeline in sight: [min, max] in ns for x, and in cores for y.
class View {
  static smallest = { x: 20, y: 1 };
  whole = { x: [0, latency], y: [-0.5, Math.max(0, ...usedCores.keys()) + 0.5] };
  range = { ...this.whole };

  size(axis) { return this.range[axis][1] - this.range[axis][0]; }

  place(axis, min, size) {
    const [first, last] = this.whole[axis];
    const start = Math.min(Math.max(min, first), last - size);
    this.range[axis] = [start, start + size];
  }

  // Keeps `fixed`, by default the middle, where it is.
  zoom(axis, factor, fixed = this.range[axis][0] + this.size(axis) / 2) {
    const [first, last] = this.whole[axis];
    const size = Math.min(Math.max(this.size(axis) * factor, View.smallest[axis]), last - first);
    this.place(axis, fixed - (fixed - this.range[axis][0]) * size / this.size(axis), size);
  }

  pan(axis, share) { this.place(axis, this.range[axis][0] + share * this.size(axis), this.size(axis)); }

  reset() { this.range = { ...this.whole }; }

  // Calls visit(lane, start, end) for the spans in sight.
  eachSpan(visit) {
    const { x, y } = this.range;
    for (const lane of lanes) {
      if (lane.core + 0.5 <= y[0] || lane.core - 0.5 >= y[1]) continue;
      for (let i = 0; i < lane.times.length && lane.times[i] <= x[1]; i += 2) {
        if (lane.times[i + 1] >= x[0]) visit(lane, lane.times[i], lane.times[i + 1]);
      }
    }
  }
}

// Chart.js gives the axes; one element for each of so many spans would be too slow. Its own pixels are clamped to 16
// bits, which a deep zoom exceeds.
function drawTimeline({ ctx, chartArea: area, options }, view, withPath) {
  const leastRowOfUnits = 9;
  const { x, y } = view.range;
  const rowHeight = area.height / view.size("y");
  const topOf = (core) => area.top + (core - 0.5 - y[0]) * rowHeight;
  const leftOf = (time) => area.left + (Math.min(Math.max(time, x[0]), x[1]) - x[0]) / view.size("x") * area.width;
  const bar = (start, end, top, height) => ctx.fillRect(leftOf(start), top, Math.max(leftOf(end) - leftOf(start), 0.4), height);
  ctx.save();
  ctx.beginPath();
  ctx.rect(area.left, area.top, area.width, area.height);
  ctx.clip();
  let painted = null;
  view.eachSpan((lane, start, end) => {
    if (lane !== painted) ctx.fillStyle = layerColour(lane.name);
    painted = lane;
    if (rowHeight < leastRowOfUnits) bar(start, end, topOf(lane.core), rowHeight);
    else bar(start, end, topOf(lane.core) + lane.unit * rowHeight / 3, rowHeight / 3 - 0.5);
  });
  ctx.fillStyle = options.color;
  for (const [core, start, end] of withPath ? data.critical_path : []) {
    if (end >= x[0] && start <= x[1]) bar(start, end, topOf(core) + rowHeight / 2 - 1, 2);
  }
  ctx.restore();
}

function steerTimeline(panel, plot, view) {
  const [wheelStep, buttonStep, keyShare] = [1.3, 2, 0.2];
  const readout = panel.node.appendChild(element("p", { className: "readout" }));
  const change = (action) => (event) => {
    action(event);
    plot.redraw();
  };
  // The time and the core under the pointer, or null outside the axes.
  const pointed = (event) => {
    const area = plot.chartArea;
    const shares = { x: (event.offsetX - area.left) / area.width, y: (event.offsetY - area.top) / area.height };
    if (Object.values(shares).some((share) => !(share >= 0 && share < 1))) return null;
    return { x: view.range.x[0] + shares.x * view.size("x"), y: view.range.y[0] + shares.y * view.size("y") };
  };
  for (const [axis, name] of [["x", "Time"], ["y", "Cores"]]) {
    panel.controls.append(button(`${name} +`, "Zoom in", change(() => view.zoom(axis, 1 / buttonStep))),
      button(`${name} −`, "Zoom out", change(() => view.zoom(axis, buttonStep))));
  }
  panel.controls.append(button("Reset", "Show everything", change(() => view.reset())));
  // The plain wheel belongs to the page. A pinch arrives as the wheel with Ctrl.
  plot.canvas.addEventListener("wheel", (event) => {
    const at = pointed(event);
    if (!at || !(event.ctrlKey || event.metaKey || event.shiftKey)) return;
    event.preventDefault();
    const axis = event.shiftKey ? "y" : "x";
    view.zoom(axis, (event.deltaY || event.deltaX) > 0 ? wheelStep : 1 / wheelStep, at[axis]);
    plot.redraw();
  }, { passive: false });
  plot.canvas.tabIndex = 0;
  plot.canvas.onkeydown = (event) => {
    const move = { ArrowLeft: ["x", -keyShare], ArrowRight: ["x", keyShare], ArrowUp: ["y", -keyShare], ArrowDown: ["y", keyShare] }[event.key];
    if (!move) return;
    event.preventDefault();
    view.pan(...move);
    plot.redraw();
  };
  plot.canvas.ondblclick = change(() => view.reset());
  plot.canvas.onmouseleave = () => { readout.textContent = ""; };
  plot.canvas.onmousemove = (event) => {
    if (event.buttons === 1) {
      view.pan("x", -event.movementX / plot.chartArea.width);
      view.pan("y", -event.movementY / plot.chartArea.height);
      plot.redraw();
    }
    const at = pointed(event);
    readout.textContent = at ? describeMoment(Math.floor(at.y + 0.5), at.x) : "";
  };
}

function describeMoment(core, time) {
  const active = lanes.filter((lane) => lane.core === core && lane.times.findIndex((edge) => edge > time) % 2 === 1);
  const work = active.map((lane) => `${unitNames[lane.unit]}: ${lane.name}`).join("; ");
  return `Core ${core} at ${formats.time(time, 6)}: ${work || (usedCores.has(core) ? "waiting" : "idle")}`;
}

let showInTimeline = null;  // takes a core's number

function showTimeline() {
  const panel = section("Timeline", "The wheel with Ctrl zooms in time, and with Shift on cores; drag or use the arrow keys to pan. " +
    `Tall rows show arrays, vector unit and copies apart. Gaps under ${formats.time(data.timeline.resolution_ns)} are closed.`, "wide");
  const path = checkbox(panel.controls, "critical path as a line", () => plot.redraw());
  const view = new View();
  const limits = (axis) => ({ min: view.range[axis][0], max: view.range[axis][1] });
  const collect = (take) => {
    const list = [];
    view.eachSpan((...span) => list.push(take(...span)));
    return list;
  };
  const plot = chart(panel, {
    height: 400,
    config: () => ({
      type: "scatter",
      data: { datasets: [] },
      options: {
        events: [],
        scales: {
          x: { ...limits("x"), title: { display: true, text: "time" }, ticks: { includeBounds: false, maxRotation: 0, callback: (value) => formats.time(value, 9) } },
          y: { ...limits("y"), reverse: true, title: { display: true, text: "core" }, grid: { display: false },
            ticks: { precision: 0, includeBounds: false, callback: (value) => (Number.isInteger(value) ? value : null) } },
        },
      },
      plugins: [{ id: "spans", afterDraw: (self) => drawTimeline(self, view, path.checked) }],
    }),
    legend: () => [...(path.checked ? [[inks.light.text, "critical path"]] : []), ...layerLegend(collect((lane) => lane.name))],
    lines: () => [["core", "unit", "layer", "start (ns)", "end (ns)"], ...collect((lane, start, end) => [lane.core, unitNames[lane.unit], lane.name, start, end])],
  });
  steerTimeline(panel, plot, view);
  showInTimeline = (core) => {
    view.reset();
    view.place("y", core - 0.5, 1);
    plot.redraw();
    panel.node.scrollIntoView();
  };
}
