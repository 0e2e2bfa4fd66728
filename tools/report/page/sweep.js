// The page on a sweep.
const measured = data.rows.filter((row) => row.latency_ns !== undefined);
const metrics = Object.fromEntries(Object.entries({
  latency_ns: { title: "latency", format: formats.time, logarithmic: true },
  interval_ns: { title: "interval", format: formats.time, logarithmic: true },
  energy_pj: { title: "energy", format: formats.energy, logarithmic: true },
  area_mm2: { title: "area", format: formats.area, logarithmic: true },
  tops: { title: "speed", format: formats.tops, logarithmic: true, higherIsBetter: true },
  power_w: { title: "power", format: formats.power, logarithmic: true },
  tops_per_w: { title: "efficiency", format: formats.topsPerWatt, logarithmic: true, higherIsBetter: true },
  tops_per_mm2: { title: "density", format: formats.topsPerArea, logarithmic: true, higherIsBetter: true },
  device_accuracy: { title: "accuracy", format: formats.share, higherIsBetter: true },
  crossbar_utilisation: { title: "utilisation", format: formats.share, higherIsBetter: true },
  cell_occupancy: { title: "cells filled", format: formats.share, higherIsBetter: true },
  macs: { title: "MACs", format: formats.count },
  crossbars_used: { title: "crossbars", format: formats.count },
}).filter(([key]) => measured.some((row) => row[key] !== undefined)));
const distinct = (key, rows = data.rows) => [...new Set(rows.map((row) => row[key]))];
const models = distinct("model");
const pointName = (row) => [...(models.length > 1 ? [row.model] : []), ...data.keys.map((key) => `${key}=${row[key]}`)].join(", ");

function showHeadline() {
  heading(`${models.join(", ")} on ${distinct("chip").join(", ")}, ${distinct("timing_rules").join(" and ")} timing rules`);
  const best = (label, key) => {
    const sign = metrics[key].higherIsBetter ? -1 : 1;
    const row = measured.reduce((a, b) => (sign * b[key] < sign * a[key] ? b : a));
    return [label, metrics[key].format(row[key]), pointName(row)];
  };
  const records = [["Quickest", "latency_ns"], ["Least energy", "energy_pj"], ["Smallest", "area_mm2"], ["Most accurate", "device_accuracy"]];
  figures([
    ["Points", `${data.rows.length} of ${data.points}`,
      `${data.rows.filter((row) => row.pareto).length} on the Pareto front, ${data.rows.length - measured.length} refused`],
    ...records.filter(([, key]) => key in metrics).map(([label, key]) => best(label, key)),
  ]);
}

// The rows that no other beats on the two axes shown, from left to right.
function frontOf(rows, xKey, yKey) {
  const cost = (row, key) => (metrics[key].higherIsBetter ? -row[key] : row[key]);
  const front = [];
  for (const row of [...rows].sort((a, b) => cost(a, xKey) - cost(b, xKey) || cost(a, yKey) - cost(b, yKey))) {
    if (front.length === 0 || cost(row, yKey) < cost(front.at(-1), yKey)) front.push(row);
  }
  return front;
}

function axisFor(key) {
  const { title, format, logarithmic } = metrics[key];
  const values = measured.map((row) => row[key]).sort((a, b) => a - b);
  const isWide = logarithmic && values[0] > 0 && values.at(-1) > 8 * values[0];
  const isRound = (value) => /^[125]\.00/.test(value.toExponential(2));
  return {
    type: isWide ? "logarithmic" : "linear",
    ...(isWide ? { min: values[0] / 1.2, max: values.at(-1) * 1.2 } : {}),
    title: { display: true, text: title },
    ticks: { maxRotation: 0, callback: (value) => (!isWide || isRound(value) ? format(value, 4) : null) },
  };
}

function showParetoPlot() {
  const panel = section("Pareto plot", `Filled points are on their model's front in latency, energy${"device_accuracy" in metrics ? ", accuracy" : ""} ` +
    "and area together. The line joins the best for the two axes shown.", "wide");
  const titles = Object.fromEntries(Object.entries(metrics).map(([key, metric]) => [key, metric.title]));
  const groupings = ["model", ...data.keys];
  const [firstX, firstY] = "device_accuracy" in metrics ? ["energy_pj", "device_accuracy"] : ["area_mm2", "latency_ns"];
  const x = selector(panel, "Across", titles, firstX, () => draw());
  const y = selector(panel, "Up", titles, firstY, () => draw());
  const colour = selector(panel, "Colour", Object.fromEntries(groupings.map((key) => [key, key])),
    groupings.find((key) => distinct(key).length > 1) ?? "model", () => draw());
  const plot = chart(panel, 460, {
    type: "scatter",
    options: {
      plugins: {
        legend: { labels: { generateLabels: (self) => Chart.defaults.plugins.legend.labels.generateLabels(self)
          .filter((item) => item.text !== "").map((item) => ({ ...item, fillStyle: item.strokeStyle })) } },
        tooltip: {
          filter: (item) => item.dataset.label !== "",
          callbacks: { label: ({ raw }) => `${pointName(raw.row)}: ${metrics[x.value].format(raw.x)}, ${metrics[y.value].format(raw.y)}` },
        },
      },
    },
  });
  function draw() {
    const points = (rows) => rows.map((row) => ({ x: row[x.value], y: row[y.value], row }));
    const groups = distinct(colour.value, measured).map((value, index) => {
      const ink = palette[index % palette.length];
      const rows = measured.filter((row) => row[colour.value] === value);
      return { label: `${colour.value} ${value}`, data: points(rows), pointRadius: 5, borderColor: ink, borderWidth: 2, clip: false,
        backgroundColor: ({ raw }) => (raw?.row.pareto ? ink : "#fff") };
    });
    const fronts = models.map((model) => ({
      label: "", showLine: true, pointRadius: 0, borderColor: "#9aa4b2", borderWidth: 1,
      data: points(frontOf(measured.filter((row) => row.model === model && row.status === "ok"), x.value, y.value)),
    }));
    plot.data.datasets = [...groups, ...fronts];
    plot.options.scales = { x: axisFor(x.value), y: axisFor(y.value) };
    plot.update();
  }
  draw();
}

function showTable() {
  const rank = (row) => (row.pareto ? 0 : 1) + (row.status === "refused" ? 1 : 0);
  table(section("Points", "Click a title to sort. Shaded rows are on the Pareto front.", "wide"), [
    ...["model", ...data.keys].map((key) => ({ title: key, value: (row) => row[key] })),
    ...Object.entries(metrics).map(([key, { title, format }]) => ({ title, format, value: (row) => row[key] })),
    { title: "remark", value: (row) => row.reason ?? (row.pareto ? "Pareto" : "") },
  ], [...data.rows].sort((a, b) => rank(a) - rank(b)), (row) => row.pareto);
}

showHeadline();
if (measured.length > 0) showParetoPlot();
showTable();
