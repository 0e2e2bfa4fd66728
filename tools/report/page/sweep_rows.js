// What the parts of a sweep's page share: its rows, their figures, and the filters.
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

// The filters, which the cards, the charts and the tables all follow.
const modelBoxes = new Map();
const budgetInputs = [];  // {key, input, factor}
const followers = [];
let budgets = [];  // [key, the greatest cost]
const isModelHidden = (model) => modelBoxes.get(model)?.checked === false;
// A refused point lacks most figures, and no budget on those hides it.
const meets = (row, key, most) => (isMissing(row[key]) ? !isOk(row) : costOf(row, key) <= most);
const passes = (row) => !isModelHidden(row.model) && budgets.every(([key, most]) => meets(row, key, most));

function refresh() {
  budgets = budgetInputs.filter(({ input }) => !Number.isNaN(input.valueAsNumber))
    .map(({ key, input, factor }) => [key, costOf({ [key]: input.valueAsNumber * factor }, key)]);
  followers.forEach((follow) => follow());
}
