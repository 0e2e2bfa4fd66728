// The page on a sweep.

function showFilters() {
  const count = (status) => data.rows.filter((row) => row.status === status).length;
  const counts = [[data.rows.filter((row) => row.pareto).length, "on the Pareto front"], [count("refused"), "refused"],
    [count("mismatch"), "with outputs that differ"], [count("bug"), "that met a bug"]];
  const summary = counts.filter(([number]) => number > 0).map(([number, text]) => `; ${number} ${text}`).join("");
  const panel = section("Filters", `Done: ${formats.count(data.rows.length)} of ${counted(data.points, "point")}${summary}.`, "wide");
  for (const model of models.length > 1 ? models : []) modelBoxes.set(model, checkbox(panel.controls, model, refresh));
  const limits = [["area_mm2", "area ≤", "mm²", 1], ["power_w", "power ≤", "W", 1], ["latency_ns", "latency ≤", "µs", 1e3],
    ["energy_pj", "energy ≤", "µJ", 1e6], ["device_accuracy", "accuracy ≥", "%", 0.01], ["device_error", "error ≤", "", 1]];
  for (const [key, label, unit, factor] of limits.filter(([name]) => name in metrics)) {
    const input = remembered(key, element("input", { type: "number", name: key, min: 0, step: "any" }), refresh);
    budgetInputs.push({ key, input, factor });
    panel.controls.append(element("label", {}, `${label} `, input, ` ${unit}`));
  }
  const effect = panel.node.appendChild(element("p", { className: "effect" }));
  followers.push(() => { effect.textContent = describeFiltering(); });
}

function describeFiltering() {
  const hidden = data.rows.filter((row) => !passes(row));
  const refused = hidden.filter((row) => row.status === "refused").length;
  const unjudged = data.rows.filter((row) => passes(row) && budgets.some(([key]) => isMissing(row[key]))).length;
  return [shown(hidden.length, (count) => `The filters hide ${counted(count, "point")}${shown(refused, () => `, ${refused} of them refused`)}.`),
    shown(unjudged, (count) => `Still listed, with no figure to hold against a budget: ${counted(count, "refused point")}.`)].join(" ").trim();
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
  followers.push(() => place.replaceChildren(...models.filter((model) => !isModelHidden(model)).map(cardsOf)));
}

// Of too many points, some from along the Pareto front; the CSV file has all.
function showStackedBars(description) {
  const mostBars = 24;
  // Earlier releases did not measure the parts.
  const rows = measured.filter((row) => isOk(row) && description.series[0].column in row);
  if (rows.length === 0) return;
  const parts = description.series.filter(({ column }) => rows.some((row) => row[column] > 0));
  const barsOf = (chosen) => ({
    labels: chosen.map((row) => pointName(row) || row.model),
    series: parts.map((part) => ({ ...part, values: chosen.map((row) => row[part.column]) })),
  });
  function fewOf(all) {
    if (all.length <= mostBars) return all;
    const front = all.filter((row) => row.pareto);
    const sorted = (front.length > 0 ? front : all).sort((a, b) => a.latency_ns - b.latency_ns);
    return sorted.filter((_, index) => index % Math.ceil(sorted.length / mostBars) === 0);
  }
  const remark = description.remark + shown(rows.length > mostBars, () => ` Of more than ${mostBars} points, some on the Pareto front are drawn.`);
  const panel = bars({ ...description, remark }, {
    className: "wide", height: 130 + 18 * Math.min(rows.length, mostBars),
    drawn: () => barsOf(fewOf(rows.filter(passes))), saved: () => barsOf(rows.filter(passes)),
  });
  followers.push(panel.plot.redraw);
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
data.bars.forEach(showStackedBars);
showTables();
refresh();
