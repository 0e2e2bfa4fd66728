// Chips, clusters and kinds of cores: what lies on each, and how busy it is.

// Links that hold this share of the critical path are said to limit the run. A convention.
const limitingShare = 0.25;
const groupColours = palette.slice(0, -1);  // the grey would look idle

function listOfLayers(ids) {
  const [mostListed, longestName] = [6, 40];
  const names = ids.map((id) => shortened(layerName(id), longestName));
  return names.length <= mostListed ? names.join(", ") : `${names[0]} … ${names.at(-1)} (${names.length} layers)`;
}

// `groupOf` takes a core's number. Returns the groups by name.
function showGroups(title, noun, remark, groupOf) {
  const groups = new Map();
  for (let id = 0; id < chip.cores; id++) {
    const name = groupOf(id);
    if (!groups.has(name)) groups.set(name, { name, size: 0, used: [], colour: groupColours[groups.size % groupColours.length] });
    groups.get(name).size++;
    if (usedCores.has(id)) groups.get(name).used.push(usedCores.get(id));
  }
  const total = (value) => (group) => sum(group.used.map(value));
  const layers = (group) => [...new Set(group.used.flatMap((core) => data.users[core.core].layers))].sort((a, b) => a - b);
  const busy = (unit) => (group) => total((core) => core[unit].busy_ns)(group) / group.size / latency;
  const panel = section(title, `${remark} Busy shares are of the average core.`, "wide");
  table(panel, [
    { title: noun, value: (group) => group.name, swatch: (group) => group.colour, isName: true },
    { title: "cores used", value: (group) => `${group.used.length} of ${group.size}` },
    { title: "layers", value: (group) => listOfLayers(layers(group)), wraps: true },
    { title: "crossbars", value: total((core) => core.crossbars), format: formats.count },
    { title: "arrays busy", value: busy("matrix"), format: formats.share },
    { title: "vector unit busy", value: busy("vector"), format: formats.share },
    { title: "sent", value: total((core) => core.sent_bytes), format: formats.bytes },
    { title: "energy", value: total((core) => core.energy_pj), format: formats.energy },
  ], [...groups.values()]);
  return groups;
}

function showGroupsWithMesh(title, noun, remark, groupOf) {
  const groups = showGroups(title, noun, remark, groupOf);
  mesh(section(`Mesh by ${noun}`, "Grey cores are idle.", "wide"), {
    colourOf: (core) => groups.get(groupOf(core.core)).colour,
    describe: (core) => `mostly busy with ${core.main_layer}`,
    legend: () => [...groups.values()].slice(0, mostLegendEntries).map((group) => [group.colour, `${noun} ${group.name}`]),
    columns: [[noun, (core) => groupOf(core.core)]],
  });
}

function linkVerdict() {
  const share = data.chip_links.critical_ns / latency;
  return `The links between chips ${share >= limitingShare ? "limit" : "do not limit"} the run: they hold ${formats.share(share)} of the critical path. ` +
    `They carry ${formats.bytes(timing.traffic.link_bytes)}, and the busiest is busy ${formats.share(data.chip_links.busiest_ns / latency)} of the time.`;
}
