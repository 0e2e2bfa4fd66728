// The page on a sweep.
const measured = data.rows.filter((row) => row.latency_ns !== undefined);
const distinct = (key, rows = data.rows) => [...new Set(rows.map((row) => row[key]))];
const varies = (key) => distinct(key, measured).length > 1;
const metrics = Object.fromEntries(Object.entries({
  latency_ns: { title: "latency", format: formats.time, logarithmic: true },
  interval_ns: { title: "interval", format: formats.time, logarithmic: true },
  first_token_ns: { title: "first token", format: formats.time, logarithmic: true },
  tokens_per_s: { title: "tokens a second", format: formats.large, logarithmic: true, higherIsBetter: true },
  energy_pj: { title: "energy", format: formats.energy, logarithmic: true },
  global_bytes_per_token: { title: "global bytes a token", format: formats.bytes, logarithmic: true },
  area_mm2: { title: "area", format: formats.area, logarithmic: true },
  tops: { title: "speed", format: formats.tops, logarithmic: true, higherIsBetter: true },
  power_w: { title: "power", format: formats.power, logarithmic: true },
  tops_per_w: { title: "efficiency", format: formats.topsPerWatt, logarithmic: true, higherIsBetter: true },
  tops_per_mm2: { title: "density", format: formats.topsPerArea, logarithmic: true, higherIsBetter: true },
  device_accuracy: { title: "accuracy", format: formats.share, higherIsBetter: true },
  device_error: { title: "error", format: (error) => error.toPrecision(3), logarithmic: true },
  crossbar_utilisation: { title: "utilisation", format: formats.share, higherIsBetter: true },
  cell_occupancy: { title: "cells filled", format: formats.share, higherIsBetter: true },
  macs: { title: "MACs", format: formats.count },
  crossbars_used: { title: "crossbars", format: formats.count },
  chips: { title: "chips used", format: formats.count, usual: 1 },
  cell_writes: { title: "cells written", format: formats.large, logarithmic: true, usual: 0 },
  lifetime_runs: { title: "lifetime in runs", format: formats.large, logarithmic: true, higherIsBetter: true },
}).filter(([key, { usual }]) => measured.some((row) => !isMissing(row[key]) && row[key] !== usual)));
const models = distinct("model");
const settingName = (row) => data.keys.map((key) => `${key}=${row[key]}`).join(", ");
const pointName = (row) => [models.length > 1 ? row.model : "", settingName(row)].filter(Boolean).join(", ");
const costOf = (row, key) => (metrics[key].higherIsBetter ? -row[key] : row[key]);
const isOk = (row) => row.status === "ok";
const searchedBest = (model) => Object.entries(data.best_by_model ?? {}).find(([name]) => name === model)?.[1];
const isBest = (row) => Boolean(searchedBest(row.model)) && isOk(row) && settingName(searchedBest(row.model)) === settingName(row);

// The filters, which the cards, the plot and the tables all follow.
const hiddenModels = new Set();
const limits = new Map();  // by key
const followers = [];
const refresh = () => followers.forEach((follow) => follow());
const passes = (row) => !hiddenModels.has(row.model) &&
  [...limits].every(([key, limit]) => !isMissing(row[key]) && costOf(row, key) <= costOf({ [key]: limit }, key));

function showFilters() {
  const count = (status) => data.rows.filter((row) => row.status === status).length;
  const counts = [[data.rows.filter((row) => row.pareto).length, "on the Pareto front"], [count("refused"), "refused"],
    [count("mismatch"), "with outputs that differ"], [count("bug"), "that met a bug"]];
  const summary = counts.filter(([number]) => number > 0).map(([number, text]) => `; ${number} ${text}`).join("");
  const panel = section("Filters", `${data.rows.length} of ${data.points} points are done${summary}.`, "wide");
  for (const model of models.length > 1 ? models : []) {
    const box = checkbox(panel.controls, model, () => toggleModel(model));
    followers.push(() => { box.checked = !hiddenModels.has(model); });
  }
  const budgets = [["area_mm2", "area ≤", "mm²", 1], ["power_w", "power ≤", "W", 1], ["latency_ns", "latency ≤", "µs", 1e3],
    ["energy_pj", "energy ≤", "µJ", 1e6], ["device_accuracy", "accuracy ≥", "%", 0.01], ["device_error", "error ≤", "", 1]];
  for (const [key, label, unit, factor] of budgets.filter(([name]) => name in metrics)) {
    const input = element("input", { type: "number", name: key, min: 0, step: "any" });
    input.oninput = () => {
      if (Number.isNaN(input.valueAsNumber)) limits.delete(key);
      else limits.set(key, input.valueAsNumber * factor);
      refresh();
    };
    panel.controls.append(element("label", {}, `${label} `, input, ` ${unit}`));
  }
}

function toggleModel(model) {
  if (!hiddenModels.delete(model)) hiddenModels.add(model);
  refresh();
}

function cardsOf(model) {
  const rows = measured.filter((row) => row.model === model && isOk(row) && passes(row));
  const named = (label) => (models.length > 1 ? `${model}: ${label.toLowerCase()}` : label);
  if (rows.length === 0) return figures([[named("Points"), "none", "is ok and within the filters"]]);
  const records = [["Quickest", "latency_ns"], ["Least energy", "energy_pj"], ["Smallest", "area_mm2"], ["Most accurate", "device_accuracy"],
    ["Least error", "device_error"]];
  const cards = records.filter(([, key]) => key in metrics).map(([label, key]) => {
    const row = rows.reduce((a, b) => (costOf(b, key) < costOf(a, key) ? b : a));
    return [named(label), metrics[key].format(row[key]), settingName(row)];
  });
  const best = rows.find(isBest);
  if (best) {
    const key = data.goal.minimize ?? data.goal.maximize;
    const value = isMissing(best[key]) ? "no limit" : (metrics[key]?.format ?? String)(best[key]);
    cards.unshift([named("Best of the search"), value, `${settingName(best)}; by ${[key, ...data.goal.require].join(", ")}`]);
  }
  return figures(cards);
}

function showCards() {
  const place = main.appendChild(element("div", { className: "cards wide" }));
  followers.push(() => place.replaceChildren(...models.filter((model) => !hiddenModels.has(model)).map(cardsOf)));
}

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
  const isHidden = (value) => (colour.value === "model" ? hiddenModels : hiddenValues).has(value);
  const toggle = (value) => {
    if (colour.value === "model") return toggleModel(value);
    if (!hiddenValues.delete(value)) hiddenValues.add(value);
    return refresh();
  };
  const visible = () => measured.filter((row) => passes(row) && !isHidden(row[colour.value]) && !isMissing(row[x.value]) && !isMissing(row[y.value]));
  const points = (rows) => rows.map((row) => ({ x: row[x.value], y: row[y.value], row }));

  function config(ink) {
    const rows = visible();
    const values = distinct(colour.value, measured);
    const groups = values.map((value, index) => {
      const pen = palette[index % palette.length];
      return { label: `${colour.value} ${value}`, data: points(rows.filter((row) => row[colour.value] === value)), hidden: isHidden(value),
        borderColor: pen, borderWidth: 2, clip: false, backgroundColor: ({ raw }) => (raw?.row.pareto ? pen : ink.paper),
        pointRadius: ({ raw }) => (raw && isBest(raw.row) ? 9 : 5), pointStyle: ({ raw }) => (!raw || isOk(raw.row) ? "circle" : "crossRot") };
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
          legend: { labels: { generateLabels }, onClick: (_, item) => toggle(values[item.datasetIndex]) },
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

function showTables() {
  const rank = (row) => [isBest(row), row.pareto, isOk(row), row.status !== "refused"].filter(Boolean).length;
  const status = { title: "status", value: (row) => [row.status, row.pareto && "Pareto", isBest(row) && "best"].filter(Boolean).join(", ") };
  const failed = data.rows.filter((row) => !isOk(row));
  const filters = [];
  if (failed.length > 0) {
    filters.push(table(section("Reasons", "Why a point is not ok.", "wide reasons"), [
      { title: "point", value: (row) => pointName(row) || row.model, isName: true }, status, { title: "reason", value: (row) => row.reason },
    ], failed));
  }
  filters.push(table(section("Points", "Choose a title to sort. Shaded rows are on the Pareto front.", "wide"), [
    ...["model", ...data.keys].map((key) => ({ title: key, value: (row) => row[key], isName: true })),
    status,
    ...Object.entries(metrics).map(([key, { title, format }]) => ({ title, format, value: (row) => row[key] })),
  ], [...data.rows].sort((a, b) => rank(b) - rank(a)), (row) => row.pareto));
  followers.push(() => filters.forEach((filter) => filter(passes)));
}

heading(`${models.join(", ")} on ${distinct("chip").join(", ")}, ${distinct("timing_rules").join(" and ")} timing rules`);
showFilters();
showCards();
if (measured.length > 0) showParetoPlot();
showTables();
refresh();
