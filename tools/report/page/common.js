// What all kinds of page share: elements, units and the theme. Data only ever becomes text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const main = document.querySelector("main");
const { palette } = data;
const fontFamily = "system-ui, sans-serif";
document.title = `${data.title} · pimcc`;

// The colours of what is drawn on a canvas. Pictures that are saved or printed are always light.
const inks = {
  light: { text: "#1d2430", grid: "#dfe3e9", paper: "#ffffff", idle: "#eceff3" },
  dark: { text: "#dde3ec", grid: "#39424f", paper: "#1d232c", idle: "#2b333e" },
};
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const redraws = [];  // of everything that has those colours
const screenInk = () => inks[document.documentElement.dataset.theme];

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  redraws.forEach((redraw) => redraw());
}
setTheme(prefersDark.matches);
prefersDark.onchange = () => matchMedia("print").matches || setTheme(prefersDark.matches);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const button = (text, title, onclick) => element("button", { type: "button", title, onclick }, text);
const swatch = (colour) => element("span", { className: "swatch", style: `background: ${colour}` });

// A format's `unit` is that of the numbers that it takes, and so of those in a CSV file.
function withUnit(unit, names, step = 1000, factor = 1) {
  const format = (number, digits = 3) => {
    let value = number * factor;
    let index = 0;
    for (; Math.abs(value) >= step && index + 1 < names.length; index++) value /= step;
    return `${Number(value.toPrecision(digits))} ${names[index]}`.trim();
  };
  return Object.assign(format, { unit });
}

const formats = {
  time: withUnit("ns", ["ns", "µs", "ms", "s"]),
  energy: withUnit("pJ", ["pJ", "nJ", "µJ", "mJ", "J"]),
  bytes: withUnit("bytes", ["B", "KiB", "MiB", "GiB"], 1024),
  area: withUnit("mm2", ["mm²"]),
  power: withUnit("W", ["µW", "mW", "W"], 1000, 1e6),
  tops: withUnit("TOPS", ["TOPS"]),
  topsPerWatt: withUnit("TOPS/W", ["TOPS/W"]),
  topsPerArea: withUnit("TOPS/mm2", ["TOPS/mm²"]),
  large: withUnit("", ["", "k", "M", "G", "T", "P"]),
  share: Object.assign((value) => `${(100 * value).toFixed(1)}%`, { unit: "fraction" }),
  count: (value) => value.toLocaleString("en-US"),
};

const spaced = (name) => name.replaceAll("_", " ");
const counted = (count, noun) => `${formats.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const shortened = (name, most) => (name.length > most ? `…${name.slice(1 - most)}` : name);
const sum = (values) => values.reduce((a, b) => a + b, 0);
// A program from another compiler lacks some figures, and most have no writes, links or tokens.
const shown = (value, format) => (value ? format(value) : "");
const isMissing = (value) => value === undefined || value === null;

function heading(subtitle) {
  const theme = button("Light / dark", "Change the theme", () => setTheme(screenInk() === inks.light));
  main.append(element("header", {}, element("div", { className: "tools" }, theme), element("h1", {}, data.title),
    element("p", {}, `${subtitle} · pimcc ${data.version}`)));
}

// Each figure is [label, value, remark]. Those without a value are left out.
function figures(list) {
  const cards = list.filter(([, value]) => value !== "").map(([label, value, remark]) =>
    element("div", { className: "figure" }, element("span", {}, label), element("strong", {}, value), element("span", {}, remark)));
  return element("div", { className: "figures" }, ...cards);
}

// A panel: its `node`, and the places in it for `tools` and `controls`.
function section(title, remark, className = "") {
  const tools = element("div", { className: "tools" });
  const controls = element("div", { className: "controls" });
  const node = main.appendChild(element("section", { className }, tools, element("h2", {}, title), element("p", {}, remark), controls));
  return { title, node, tools, controls };
}

// After Back a browser would fill in the controls without telling the page. So the page keeps their values itself.
function remembered(key, control, onchange) {
  const property = control.type === "checkbox" ? "checked" : "value";
  control.autocomplete = "off";
  control[property] = history.state?.[key] ?? control[property];
  control.addEventListener(control.type === "number" ? "input" : "change", () => {
    onchange();
    history.replaceState({ ...history.state, [key]: control[property] }, "");
  });
  return control;
}

// `choices` maps values to their labels.
function selector(parent, label, choices, initial, onchange) {
  const options = Object.entries(choices).map(([value, text]) => element("option", { value }, text));
  const select = element("select", {}, ...options);
  select.value = initial;
  parent.append(element("label", {}, element("span", {}, `${label} `), select));
  return remembered(`select ${label}`, select, onchange);
}

function checkbox(parent, label, onchange) {
  const box = element("input", { type: "checkbox", checked: true });
  parent.append(element("label", {}, box, ` ${label}`));
  return remembered(`box ${label}`, box, onchange);
}
