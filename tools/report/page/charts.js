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
  const frame = panel.node.appendChild(element("div", { className: "plot" }, canvas));
  frame.style.height = `${height}px`;
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", `${panel.title}; its CSV button gives the numbers`);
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
    still.options.plugins.legend.display = still.data.datasets.length > 0;
    const copy = new Chart(element("canvas", { width: pictureWidth, height }), still);
    const picture = withLegend(copy.canvas, legend());
    copy.destroy();
    return picture;
  });
  offerCsv(panel, lines);
  return plot;
}

// Horizontal bars, as bar_charts.cpp describes them. `drawn` and `saved` give their labels and series as they are now.
function bars(description, { className = "", height = 300, drawn = () => description, saved = drawn } = {}) {
  const { title, remark, category, quantity, is_stacked: isStacked } = description;
  const format = formats[quantity];
  const longestLabel = className === "wide" ? 48 : 30;
  function config() {
    const { labels, series } = drawn();
    // A part of a stacked bar is set against its bar, and a plain bar against all.
    const describe = ({ raw, datasetIndex, dataIndex }) => {
      const [parts, whole] = isStacked ? [series.map(({ values }) => values[dataIndex]), `this ${category}'s`] : [series[0].values, "the whole"];
      return `${series[datasetIndex].name}: ${format(raw)}, ${formats.share(raw / sum(parts))} of ${whole}`;
    };
    return {
      type: "bar",
      data: { labels, datasets: series.map(({ name, values, colour }) => ({ label: name, data: values, backgroundColor: colour, maxBarThickness: 40 })) },
      options: {
        indexAxis: "y",
        scales: {
          x: { stacked: true, title: { display: true, text: quantity }, ticks: { maxTicksLimit: 6, callback: (value) => format(value) } },
          y: { stacked: true, grid: { display: false }, ticks: { autoSkip: false, callback: (index) => shortened(labels[index], longestLabel) } },
        },
        plugins: { legend: { display: Boolean(isStacked) }, tooltip: { callbacks: { label: describe } } },
      },
    };
  }
  function lines() {
    const { labels, series } = saved();
    return [[category, ...series.map(({ name }) => csvTitle(name, format))],
      ...labels.map((label, index) => [label, ...series.map(({ values }) => values[index])])];
  }
  const panel = section(title, remark, className);
  return { ...panel, plot: chart(panel, { height, config, lines }) };
}
