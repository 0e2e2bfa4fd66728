// A sweep's points on two axes.

// The rows that no other beats on the two axes shown, from left to right.
function frontOf(rows, xKey, yKey) {
  const front = [];
  for (const row of [...rows].sort((a, b) => costOf(a, xKey) - costOf(b, xKey) || costOf(a, yKey) - costOf(b, yKey))) {
    if (front.length === 0 || costOf(row, yKey) < costOf(front.at(-1), yKey)) front.push(row);
  }
  return front;
}

function axisFor(key, rows) {
  const { title, format, logarithmic } = metrics[key];
  const values = rows.map((row) => row[key]).sort((a, b) => a - b);
  const isWide = logarithmic && values[0] > 0 && values.at(-1) > 8 * values[0];
  const isRound = (value) => /^[125]\.00/.test(value.toExponential(2));
  return {
    type: isWide ? "logarithmic" : "linear",
    ...(isWide ? { min: values[0] / 1.2, max: values.at(-1) * 1.2 } : {}),
    title: { display: true, text: title },
    ticks: { maxRotation: 0, callback: (value) => (!isWide || isRound(value) ? format(value, 4) : null) },
  };
}

// The values of a key, in as few runs as have colours of their own.
function runsOf(key) {
  const values = distinct(key, measured);
  const length = key === "model" ? 1 : Math.ceil(values.length / mostLegendEntries);
  return Array.from({ length: Math.ceil(values.length / length) }, (_, index) => {
    const own = values.slice(index * length, (index + 1) * length);
    return { first: own[0], values: new Set(own), label: `${key} ${own[0]}${shown(own.length > 1, () => ` … ${own.at(-1)}`)}` };
  });
}

function showParetoPlot() {
  const score = ["device_accuracy", "device_error"].find((key) => key in metrics);
  const panel = section("Pareto plot", `Filled points are on their model's front in latency, energy${score ? `, ${metrics[score].title}` : ""} ` +
    "and area together, and a cross has outputs that differ. The line joins the best for the two axes shown.", "wide");
  const titles = Object.fromEntries(Object.entries(metrics).map(([key, metric]) => [key, metric.title]));
  const groupings = ["model", ...data.keys];
  const [firstX, firstY] = score ? ["energy_pj", score] : ["area_mm2", "latency_ns"];
  const x = selector(panel.controls, "Across", titles, firstX, refresh);
  const y = selector(panel.controls, "Up", titles, firstY, refresh);
  const hiddenValues = new Set();  // of the key that gives the colours
  const colour = selector(panel.controls, "Colour", Object.fromEntries(groupings.map((key) => [key, key])), groupings.find(varies) ?? "model", () => {
    hiddenValues.clear();
    refresh();
  });
  const isHidden = (value) => (colour.value === "model" ? isModelHidden(value) : hiddenValues.has(value));
  const toggle = (run) => {
    if (colour.value === "model") return modelBoxes.get(run.first)?.click();
    run.values.forEach((value) => hiddenValues.delete(value) || hiddenValues.add(value));
    return refresh();
  };
  const visible = () => measured.filter((row) => passes(row) && !isHidden(row[colour.value]) && !isMissing(row[x.value]) && !isMissing(row[y.value]));
  const points = (rows) => rows.map((row) => ({ x: row[x.value], y: row[y.value], row }));

  function config(ink) {
    const rows = visible();
    const runs = runsOf(colour.value);
    const groups = runs.map((run, index) => {
      const pen = palette[index % palette.length];
      const own = rows.filter((row) => run.values.has(row[colour.value]));
      return { label: run.label, data: points(own), hidden: isHidden(run.first), borderColor: pen, borderWidth: 2, clip: false,
        backgroundColor: own.map((row) => (row.pareto ? pen : ink.paper)),
        pointRadius: own.map((row) => (isBest(row) ? 9 : 5)), pointStyle: own.map((row) => (isOk(row) ? "circle" : "crossRot")) };
    });
    const fronts = models.map((model) => ({
      label: "", showLine: true, pointRadius: 0, pointHitRadius: 0, pointHoverRadius: 0, borderColor: "#9aa4b2", borderWidth: 1,
      data: points(frontOf(rows.filter((row) => row.model === model && isOk(row)), x.value, y.value)),
    }));
    const generateLabels = () => groups.map((group, index) =>
      ({ text: group.label, fillStyle: group.borderColor, lineWidth: 0, fontColor: ink.text, hidden: group.hidden, datasetIndex: index }));
    return {
      type: "scatter",
      data: { datasets: [...groups, ...fronts] },
      options: {
        scales: { x: axisFor(x.value, rows), y: axisFor(y.value, rows) },
        plugins: {
          legend: { labels: { generateLabels }, onClick: (_, item) => toggle(runs[item.datasetIndex]) },
          tooltip: {
            filter: (item) => item.dataset.label !== "",
            callbacks: { label: ({ raw }) => `${pointName(raw.row)}: ${metrics[x.value].format(raw.x)}, ${metrics[y.value].format(raw.y)}` },
          },
        },
      },
    };
  }
  const lines = () => {
    const [names, axes] = [[...groupings, "status", "pareto"], [x.value, y.value]];
    return [[...names, ...axes.map((key) => csvTitle(metrics[key].title, metrics[key].format))],
      ...visible().map((row) => [...names, ...axes].map((key) => row[key]))];
  };
  followers.push(chart(panel, { height: 460, config, lines }).redraw);
}
