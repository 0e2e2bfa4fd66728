// The page on one program.

function showAnswer() {
  heading([data.name, chip.description].filter(Boolean).join(" · "));
  const cards = figures([
    ["Fit", ...fitOf(data)],
    ["Accuracy on the chip", ...accuracyOf(data)],
    [runs.context ? "Latency of a token, with the cache full" : "Latency", formats.time(timing.latency_ns), ""],
    ["Energy", formats.energy(timing.energy_pj), `${formats.share(timing.energy_by_component_pj.static / (timing.energy_pj || 1))} static`],
    ["Distance from the bound", ...distanceOf(data)],
  ]);
  const limits = [limitOf(data), chip.chips > 1 ? linkVerdict() : ""];
  main.append(element("div", { className: "answer cards wide" }, cards, element("p", {}, element("strong", {}, "What limits it. "), limits.join(" "))));
}

function showGeneration() {
  const attention = data.by_kind.attention?.critical_ns ?? 0;
  const homes = Object.entries(runs.cache_bytes).filter(([, bytes]) => bytes > 0).map(([memory, bytes]) => `${formats.bytes(bytes)} ${memory}`);
  main.append(figures([
    ["First token", formats.time(runs.first_token_ns), `after the prefill of a prompt of ${runs.prompt_length}, for ${formats.energy(runs.first_token_energy_pj)}`],
    ["Tokens a second", formats.large(runs.tokens_per_s), `just after that prompt, in ${counted(runs.batch, "sequence")}`],
    ["Energy a token", formats.energy(runs.energy_pj_per_token), `${formats.bytes(runs.global_bytes_per_token)} through the global memory`],
    ["Attention", formats.share(attention / latency), "of a token's time, with the cache full"],
    ["Cache", formats.bytes(sum(Object.values(runs.cache_bytes))), `for ${counted(runs.context, "token")}; by memory: ${homes.join(", ")}`],
  ]));
}

function showOtherFigures() {
  main.append(Object.assign(figures([
    ["Area", formats.area(timing.area_mm2), "estimated"],
    ["Utilisation", formats.share(timing.crossbar_utilisation), "of the mapped crossbars' time"],
    ["Instructions", formats.count(timing.instructions), `${formats.bytes(timing.traffic.message_bytes)} between cores`],
    ["Speed", shown(timing.tops, formats.tops), shown(timing.macs, (macs) => `${formats.count(macs)} MACs`)],
    ["Power", shown(timing.power_w, formats.power), ""],
    ["Efficiency", shown(timing.tops_per_w, formats.topsPerWatt), ""],
    ["Density", shown(timing.tops_per_mm2, formats.topsPerArea), ""],
    ["Cells filled", shown(timing.cell_occupancy, formats.share), "in the mapped crossbars"],
    ["Interval", shown(runs.interval_ns, formats.time), `with ${runs.samples_in_flight} samples in flight`],
    ["Chips", chip.chips > 1 ? String(chip.chips) : "", `${formats.bytes(timing.traffic.link_bytes)} over their links`],
    ["Cells written", shown(timing.cell_writes, formats.large), "in each run"],
    ["Lifetime", shown(timing.lifetime_runs, (count) => `${formats.large(count)} runs`), "of the most-written cell"],
  ]), { className: "figures minor" }));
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
    { title: "chips", value: (layer) => (chip.chips > 1 ? layer.chips.join(" ") : null) },
    { title: "kind of core", value: (layer) => (kinds.length > 1 ? mapped("kind")(layer) : null) },
    { title: "bits", value: widths },
    { title: "phases", value: phases },
    { title: "replicas", value: mapped("replicas"), format: formats.count },
    { title: "crossbars", value: mapped("crossbars"), format: formats.count },
    { title: "MACs", value: (layer) => layer.macs || null, format: formats.large },
    { title: "utilisation", value: (layer) => (layer.mvmuls > 0 ? layer.utilisation : null), format: formats.share },
    { title: "mvmuls", value: (layer) => layer.mvmuls, format: formats.count },
    ...["busy", "first", "last"].map((title) => ({ title, value: (layer) => layer[`${title}_ns`], format: formats.time })),
    { title: "energy", value: (layer) => layer.energy_pj, format: formats.energy },
    { title: "critical path", value: (layer) => layer.critical_ns / latency, format: formats.share },
  ], timing.layers);
}

showAnswer();
if (runs.context) showGeneration();
showOtherFigures();
showMeshByLayer();
showMeshByLoad();
if (chip.chips > 1) showGroups("Chips", "chip", linkVerdict(), chipOf);
if (kinds.length > 1) showGroupsWithMesh("Kinds of cores", "kind", "The layers that compute on each.", kindOf);
showTimeline();
data.bars.forEach((description) => bars(description, { className: description.name === "generation" ? "wide" : "" }));
showLinks();
if (compiled.local_memory) showMemory(compiled.local_memory);
if (compiled.lower_bounds) showBounds();
if (hasClusters) showGroupsWithMesh("Clusters", "cluster", "The cores of a cluster share a memory.", clusterOf);
showLayers();
