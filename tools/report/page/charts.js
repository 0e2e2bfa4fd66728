// Charts that follow the theme, and can be saved.

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = fontFamily;
Chart.defaults.plugins.legend.labels.boxWidth = 12;

function inked(config, ink) {
  const { options } = config;
  options.color = ink.text;
  options.plugins ??= {};
  options.plugins.legend ??= {};
  options.plugins.legend.labels = { ...options.plugins.legend.labels, color: ink.text };
  for (const scale of Object.values(options.scales)) {
    scale.ticks = { ...scale.ticks, color: ink.text };
    scale.title = { ...scale.title, color: ink.text };
    scale.grid = { ...scale.grid, color: ink.grid, borderColor: ink.grid };
  }
  return config;
}

// `config(ink)` describes the chart as it is now, and `lines()` its numbers. The chart gains `redraw()`.
function chart(panel, { height, config, lines, legend = () => [] }) {
  const canvas = element("canvas");
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `${panel.title}; its CSV button gives the numbers`);
  panel.node.appendChild(element("div", { className: "plot" }, canvas)).style.height = `${height}px`;
  const plot = new Chart(canvas, inked(config(screenInk()), screenInk()));
  plot.redraw = () => {
    const { data: content, options } = inked(config(screenInk()), screenInk());
    Object.assign(plot, { data: content, options }).update();
  };
  redraws.push(plot.redraw);
  offerPicture(panel, () => {
    const still = inked(config(inks.light), inks.light);
    Object.assign(still.options, { responsive: false, devicePixelRatio: dotsPerPixel, events: [], layout: { padding: 10 } });
    still.data.datasets.forEach((set, index) => { set.hidden = !plot.isDatasetVisible(index); });
    const copy = new Chart(element("canvas", { width: pictureWidth, height }), still);
    const picture = withLegend(copy.canvas, legend());
    copy.destroy();
    return picture;
  });
  offerCsv(panel, lines);
  return plot;
}

// Horizontal bars, stacked if there are several series. A series is {name, values, legend?}.
function bars(panel, kind, labels, series, format) {
  const shortened = (name) => (name.length > 30 ? `…${name.slice(-29)}` : name);
  const config = () => ({
    type: "bar",
    data: { labels, datasets: series.map(({ name, values, legend = name }, index) => ({ label: legend, data: values, backgroundColor: palette[index] })) },
    options: {
      indexAxis: "y",
      scales: {
        x: { stacked: true, ticks: { maxTicksLimit: 6, callback: (value) => format(value) } },
        y: { stacked: true, grid: { display: false }, ticks: { autoSkip: false, callback: (index) => shortened(labels[index]) } },
      },
      plugins: { legend: { display: series.length > 1 || "legend" in (series[0] ?? {}) }, tooltip: { callbacks: { label: describe } } },
    },
  });
  // A part of a stacked bar is set against its bar, and a plain bar against all.
  function describe({ raw, datasetIndex, dataIndex }) {
    const [parts, whole] = "legend" in series[0] ? [series.map(({ values }) => values[dataIndex]), `this ${kind}'s`] : [series[0].values, "the whole"];
    return `${series[datasetIndex].name}: ${format(raw)}, ${formats.share(raw / parts.reduce((a, b) => a + b))} of ${whole}`;
  }
  const lines = () => [[kind, ...series.map(({ name }) => csvTitle(name, format))],
    ...labels.map((label, index) => [label, ...series.map(({ values }) => values[index])])];
  chart(panel, { height: 300, config, lines });
}
