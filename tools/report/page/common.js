// What both kinds of page share: elements, units, tables and charts. Data only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const palette = ["#2f6fce", "#e8833a", "#3a9e6e", "#c8463d", "#8a63c7", "#2aa5b8", "#b8952a", "#d066a6", "#7b8794"];

Chart.defaults.animation = false;
Chart.defaults.maintainAspectRatio = false;
Chart.defaults.font.family = "system-ui, sans-serif";
Chart.defaults.plugins.legend.labels.boxWidth = 12;
document.title = `${data.title} · pimcc`;

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function withUnit(units, step = 1000) {
  return (value, digits = 3) => {
    let index = 0;
    for (; Math.abs(value) >= step && index + 1 < units.length; index++) value /= step;
    return `${Number(value.toPrecision(digits))} ${units[index]}`;
  };
}

const formats = {
  time: withUnit(["ns", "µs", "ms", "s"]),
  energy: withUnit(["pJ", "nJ", "µJ", "mJ", "J"]),
  bytes: withUnit(["B", "KiB", "MiB", "GiB"], 1024),
  area: withUnit(["mm²"]),
  power: (watts, digits) => withUnit(["µW", "mW", "W"])(watts * 1e6, digits),
  tops: withUnit(["TOPS"]),
  topsPerWatt: withUnit(["TOPS/W"]),
  topsPerArea: withUnit(["TOPS/mm²"]),
  share: (value) => `${(100 * value).toFixed(1)}%`,
  count: (value) => value.toLocaleString("en-US"),
};

const spaced = (name) => name.replaceAll("_", " ");

function heading(subtitle) {
  main.append(element("header", {}, element("h1", {}, data.title), element("p", {}, `${subtitle} · pimcc ${data.version}`)));
}

// Each figure is [label, value, remark].
function figures(list) {
  const cards = list.map(([label, value, remark]) =>
    element("div", { className: "figure" }, element("span", {}, label), element("strong", {}, value), element("span", {}, remark)));
  main.append(element("div", { className: "figures" }, ...cards));
}

function section(title, remark, className = "") {
  return main.appendChild(element("section", { className }, element("h2", {}, title), element("p", {}, remark)));
}

function chart(parent, height, config) {
  const canvas = element("canvas");
  parent.appendChild(element("div", { className: "plot" }, canvas)).style.height = `${height}px`;
  return new Chart(canvas, config);
}

// `choices` maps values to their labels.
function selector(parent, label, choices, initial, onchange) {
  const options = Object.entries(choices).map(([value, text]) => element("option", { value }, text));
  const select = element("select", { onchange }, ...options);
  select.value = initial;
  parent.append(element("label", {}, `${label} `, select));
  return select;
}

// A column is {title, value(row), format?, swatch?(row)}; one without a format holds text. A click on a title sorts.
function table(parent, columns, rows, isMarked = () => false) {
  const body = element("tbody");
  const cell = (column, row) => {
    const value = column.value(row);
    const text = value === undefined || value === null ? "" : (column.format ?? String)(value);
    const node = element("td", { className: column.format ? "" : "text" }, text);
    if (column.swatch) node.prepend(element("span", { className: "swatch", style: `background: ${column.swatch(row)}` }));
    return node;
  };
  const lines = rows.map((row) =>
    ({ row, node: element("tr", { className: isMarked(row) ? "marked" : "" }, ...columns.map((column) => cell(column, row))) }));
  const show = () => lines.forEach((line) => body.append(line.node));
  const sortBy = (column, title) => {
    const order = title.getAttribute("aria-sort") === "descending" ? "ascending" : "descending";
    titles.forEach((other) => other.removeAttribute("aria-sort"));
    title.setAttribute("aria-sort", order);
    lines.sort((first, second) => {
      const [a, b] = [column.value(first.row), column.value(second.row)];
      if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
      const difference = column.format ? a - b : String(a).localeCompare(String(b), "en", { numeric: true });
      return order === "ascending" ? difference : -difference;
    });
    show();
  };
  const titles = columns.map((column) =>
    element("th", { className: column.format ? "" : "text", onclick: (event) => sortBy(column, event.target) }, column.title));
  show();
  parent.append(element("div", { className: "scroll" }, element("table", {}, element("thead", {}, element("tr", {}, ...titles)), body)));
}
