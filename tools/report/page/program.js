// The page on one program.

// A program from another compiler lacks some figures, and most have no writes, links or tokens.
const shown = (value, format) => (value ? format(value) : "");

function showHeadline() {
  const chips = chip.chips > 1 ? `${chip.chips} chips of ` : "";
  heading(`${chip.name}: ${chips}${coresPerChip} cores × ${chip.crossbars} crossbars of ${chip.crossbar_size}, ${timing.timing_rules} timing rules`);
  const bound = compiled.lower_bound_ns;
  const crossbars = timing.cores.reduce((sum, core) => sum + core.crossbars, 0);
  main.append(figures([
    [runs.context ? "Latency of a token, with the cache full" : "Latency", formats.time(timing.latency_ns), shown(bound, () => `${(latency / bound).toFixed(1)}× the bound of ${formats.time(bound)}`)],
    ["Energy", formats.energy(timing.energy_pj), `${formats.share(timing.energy_by_component_pj.static / (timing.energy_pj || 1))} static`],
    ["Cores", `${usedCores.size} of ${chip.cores}`, `${formats.area(chip.area_mm2)} in all, estimated`],
    ["Crossbars", formats.count(crossbars), `computing ${formats.share(timing.crossbar_utilisation)} of the time`],
    ["Instructions", formats.count(timing.instructions), `${formats.bytes(timing.traffic.message_bytes)} between cores`],
    ["Speed", shown(timing.tops, formats.tops), shown(timing.macs, (macs) => `${formats.count(macs)} MACs`)],
    ["Power", shown(timing.power_w, formats.power), ""],
    ["Efficiency", shown(timing.tops_per_w, formats.topsPerWatt), ""],
    ["Density", shown(timing.tops_per_mm2, formats.topsPerArea), `on ${formats.area(chip.area_mm2)}`],
    ["Cells filled", shown(timing.cell_occupancy, formats.share), "in the mapped crossbars"],
    ["Interval", shown(runs.interval_ns, formats.time), `with ${runs.samples_in_flight} samples in flight`],
    ["Chips", chip.chips > 1 ? String(chip.chips) : "", `${formats.bytes(timing.traffic.link_bytes)} over their links`],
    ["Cells written", shown(timing.cell_writes, formats.large), "in each run"],
    ["Lifetime", shown(timing.lifetime_runs, (count) => `${formats.large(count)} runs`), "of the most-written cell"],
    ["First token", shown(runs.first_token_ns, formats.time), `after a prompt of ${runs.prompt_length}, in a context of ${runs.context}`],
    ["Tokens a second", shown(runs.tokens_per_s, formats.large), "just after that prompt"],
    ["Energy a token", shown(runs.energy_pj_per_token, formats.energy), shown(runs.global_bytes_per_token, (bytes) => `${formats.bytes(bytes)} through the global memory`)],
  ]));
}

const largestFirst = (parts) => Object.entries(parts).filter(([, value]) => value > 0).sort((a, b) => b[1] - a[1]);

function showCriticalPath() {
  const longest = timing.layers.filter((layer) => layer.critical_ns > 0).sort((a, b) => b.critical_ns - a.critical_ns).slice(0, 12);
  const series = largestFirst(timing.critical_by_cause_ns).map(([cause, time]) => ({
    name: spaced(cause), legend: `${spaced(cause)} ${formats.share(time / latency)}`, values: longest.map((layer) => layer.critical_by_cause_ns[cause]),
  }));
  bars(section("Critical path", "The layers with most of it, by cause. The legend has the whole path's shares."), "layer",
    longest.map((layer) => layer.name), series, formats.time);
}

function showComponents(title, remark, name, byComponent, format) {
  const parts = largestFirst(byComponent);
  if (parts.length === 0) return;
  bars(section(title, remark), "component", parts.map(([part]) => spaced(part)), [{ name, values: parts.map(([, value]) => value) }], format);
}

function showLinks() {
  if (timing.busiest_links.length === 0) return;
  const end = (router) => (router === "global" ? "global memory" : `core ${router}`);
  table(section("Busiest links", "And those at which the critical path queues longest. Queueing is summed over a link's messages."), [
    { title: "link", value: (link) => `${end(link.from)} → ${end(link.to)}${link.between_chips ? ", between chips" : ""}`, isName: true },
    { title: "messages", value: (link) => link.messages, format: formats.count },
    { title: "busy", value: (link) => link.busy_ns / latency, format: formats.share },
    { title: "queueing", value: (link) => link.queue_ns, format: formats.time },
    { title: "critical path", value: (link) => link.critical_ns / latency, format: formats.share },
  ], timing.busiest_links);
}

function showMemory(memory) {
  const largest = (key) => formats.bytes(Math.max(0, ...memory[key]));
  const remark = `Each core has ${formats.bytes(memory.capacity)}. The fullest uses ${largest("after_coalescing")}, ` +
    `against ${largest("before_coalescing")} if no buffers shared addresses.`;
  const series = [["peak of live bytes", memory.peak_live], ["allocated", memory.after_coalescing]];
  const cores = memory.peak_live.map((_, core) => core);
  chart(section("Local memory", remark), {
    height: 260,
    config: () => ({
      type: "bar",
      data: {
        labels: cores,
        datasets: series.map(([label, values], index) => ({
          label, data: values.map((bytes) => bytes / 1024), backgroundColor: palette[index], grouped: false, barPercentage: 1, categoryPercentage: 1,
        })),
      },
      options: {
        scales: {
          x: { title: { display: true, text: "core" }, grid: { display: false }, ticks: { maxTicksLimit: 9, maxRotation: 0 } },
          y: { title: { display: true, text: "KiB" } },
        },
      },
    }),
    lines: () => [["core", ...series.map(([label]) => csvTitle(label, formats.bytes))], ...cores.map((core) => [core, ...series.map(([, values]) => values[core])])],
  });
}

function showBounds() {
  table(section("Lower bounds", "The latency cannot be below any of these."), [
    { title: "limit", value: (term) => term.name, isName: true },
    { title: "time", value: (term) => term.ns, format: formats.time },
    { title: "derivation", value: (term) => term.derivation },
  ], compiled.lower_bounds, (term) => term.ns === compiled.lower_bound_ns);
}

function showLayers() {
  const mapping = new Map((compiled.mapping ?? []).map((entry) => [entry.layer, entry]));
  const mapped = (key) => (layer) => mapping.get(layer.name)?.[key];
  const widths = (layer) => ["input", "weight", "sum", "adc"].map((part) => mapped(`${part}_bits`)(layer)).filter(Boolean).join(":") || null;
  const phases = (layer) => [...new Set(mapped("phases")(layer) ?? [])].join(" ") || null;
  const remark = "Choose a title to sort. Bits are of inputs, weights, partial sums and the ADC. Busy time is summed over all cores; energy leaves out the static part.";
  table(section("Layers", remark, "wide"), [
    { title: "layer", value: (layer) => layer.name, swatch: (layer) => layerColour(layer.name), isName: true },
    { title: "lowering", value: mapped("lowering") },
    { title: "bits", value: widths },
    { title: "phases", value: phases },
    { title: "replicas", value: mapped("replicas"), format: formats.count },
    { title: "crossbars", value: mapped("crossbars"), format: formats.count },
    { title: "mvmuls", value: (layer) => layer.mvmuls, format: formats.count },
    ...["busy", "first", "last"].map((title) => ({ title, value: (layer) => layer[`${title}_ns`], format: formats.time })),
    { title: "energy", value: (layer) => layer.energy_pj, format: formats.energy },
    { title: "critical path", value: (layer) => layer.critical_ns / latency, format: formats.share },
  ], timing.layers);
}

showHeadline();
showMeshByLayer();
showMeshByLoad();
showTimeline();
showCriticalPath();
showComponents("Energy by component", "Static energy is the chip's static power times the latency.", "energy", timing.energy_by_component_pj, formats.energy);
showComponents("Area by component", "Of the whole chip, used or not; an estimate.", "area", timing.area_by_component_mm2, formats.area);
showLinks();
if (compiled.local_memory) showMemory(compiled.local_memory);
if (compiled.lower_bounds) showBounds();
showLayers();
