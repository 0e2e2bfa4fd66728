// The page on several programs. The first is the baseline.
const { programs } = data;
const [baseline] = programs;
const times = (ratio) => `${Number(ratio.toPrecision(3))}×`;
const againstBaseline = (key) => (program) => (baseline.timing[key] > 0 ? program.timing[key] / baseline.timing[key] : null);
const nameColumn = { title: "program", value: (program) => program.name, isName: true };

function showWinners() {
  const records = [["Quickest", "latency_ns", formats.time], ["Least energy", "energy_pj", formats.energy], ["Smallest", "area_mm2", formats.area]];
  main.append(figures(records.map(([label, key, format]) => {
    const [best, next] = [...programs].sort((a, b) => a.timing[key] - b.timing[key]);
    const other = best === baseline ? next ?? best : baseline;
    return [label, best.name, `${format(best.timing[key])}, against ${format(other.timing[key])} for ${other.name}`];
  })));
}

function showSideBySide() {
  const figure = (title, key, format) => ({ title, value: (program) => program.timing[key], format });
  const ratio = (title, key) => ({ title: `${title} ratio`, value: againstBaseline(key), format: times });
  table(section("Side by side", `Ratios are to ${baseline.name}.`, "wide"), [
    nameColumn,
    { title: "model", value: (program) => program.compiled.model },
    { title: "chip", value: (program) => program.chip.name },
    { title: "fit", value: (program) => fitOf(program)[0] },
    { title: "accuracy", value: (program) => accuracyOf(program)[0] },
    figure("latency", "latency_ns", formats.time), ratio("latency", "latency_ns"),
    figure("energy", "energy_pj", formats.energy), ratio("energy", "energy_pj"),
    figure("area", "area_mm2", formats.area), ratio("area", "area_mm2"),
    figure("efficiency", "tops_per_w", formats.topsPerWatt),
    { title: "interval", value: (program) => program.runs.interval_ns, format: formats.time },
    { title: "first token", value: (program) => program.runs.first_token_ns, format: formats.time },
    { title: "tokens a second", value: (program) => program.runs.tokens_per_s, format: formats.large },
  ], programs);
  table(section("Chips and limits", "", "wide"), [
    nameColumn, { title: "limit", value: limitOf, wraps: true }, { title: "chip", value: (program) => program.chip.description },
  ], programs);
}

function showLayersSideBySide() {
  const byName = programs.map((program) => new Map(program.timing.layers.map((layer) => [layer.name, layer])));
  const columns = (title, key, format) =>
    programs.map((program, index) => ({ title: `${program.name}: ${title}`, value: (name) => byName[index].get(name)?.[key], format }));
  table(section("Layers", "Each one's part of the critical path, and its energy without the static part.", "wide"), [
    { title: "layer", value: (name) => name, isName: true }, ...columns("time", "critical_ns", formats.time), ...columns("energy", "energy_pj", formats.energy),
  ], [...new Set(byName.flatMap((layers) => [...layers.keys()]))]);
}

heading(`${counted(programs.length, "program")} side by side`);
showWinners();
showSideBySide();
data.bars.forEach((description) => bars(description, { height: 160 + 30 * programs.length }));
showLayersSideBySide();
