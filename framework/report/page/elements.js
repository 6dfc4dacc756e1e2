// Builds elements and formats numbers. Users' text only ever becomes text nodes and attributes.

// Controls, and the marks that would reverse the text around them.
const UNPRINTABLE = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// Children that are null, undefined or false are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node) {
      element.append(child);
    } else if (child != null && child !== false) {
      element.append(String(child).replace(UNPRINTABLE, " "));
    }
  }
  return element;
}

const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const byId = (id) => document.getElementById(id);

// `headings` are [text, class]. A row is {cells, tone}.
function table(headings, rows, attributes = {}) {
  const cell = (tag, content, column) => html(tag, { class: headings[column][1] ?? "" }, content);
  return html("table", attributes,
    html("tr", {}, headings.map(([text], column) => cell("th", text, column))),
    rows.map(({ cells, tone }) =>
      html("tr", { "data-tone": tone },
        cells.map((content, column) => cell("td", content, column)))));
}

const UNITS = {
  ns: [1000, [" ns", " \u00b5s", " ms", " s"]],
  bytes: [1024, [" B", " KiB", " MiB", " GiB", " TiB"]],
  count: [1000, ["", " k", " M", " G", " T"]],
  "items/s": [1000, [" items/s", " k items/s", " M items/s", " G items/s", " T items/s"]],
  "bytes/s": [1024, [" B/s", " KiB/s", " MiB/s", " GiB/s", " TiB/s"]],
  times: [Infinity, ["\u00d7"]],
};

function formatValue(value, unit, digits = 3) {
  const [step, names] = Object.hasOwn(UNITS, unit) ? UNITS[unit] : UNITS.count;
  let index = 0;
  for (; Math.abs(value) >= step && index + 1 < names.length; index++) {
    value /= step;
  }
  return Number(value.toPrecision(digits)) + names[index];
}

function formatChange(ratio) {
  if (ratio >= 10) {
    return `${Number(Math.round(ratio).toPrecision(3)).toLocaleString("en-US")}x`;
  }
  const text = (Math.abs(ratio - 1) * 100).toFixed(1);
  return `${ratio < 1 && text !== "0.0" ? "\u2212" : "+"}${text}%`;
}

const formatPercent = (fraction) => `${Number((fraction * 100).toPrecision(4))}%`;
const formatDate = (text) =>
  text.slice(0, 16).replace("T", " ") + (text.endsWith("Z") ? " UTC" : "");

const findMetric = (result, name) => result.metrics.find((metric) => metric.name === name);
const metricTone = (metric) => (metric.advice ? "advice" : metric.verdict);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

// Fills #rows with the items that match #search and `keep`, a page at a time. Gives the function
// that filters them again.
function pagedList({ items, first, more, draw, textOf, keep = () => true }) {
  const texts = items.map((item) => textOf(item).toLowerCase());
  const rows = byId("rows");
  let matches = [];
  const extend = (count) => {
    const shown = rows.childElementCount;
    rows.append(...matches.slice(shown, shown + count).map(draw));
    byId("shown").textContent = `Showing ${rows.childElementCount} of ${matches.length}` +
      (matches.length < items.length ? ` that match, among ${items.length}` : "");
    byId("more").hidden = rows.childElementCount === matches.length;
  };
  const filter = () => {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    matches = items.filter((item, index) =>
      keep(item) && words.every((word) => texts[index].includes(word)));
    rows.replaceChildren();
    extend(first);
  };
  byId("search").addEventListener("input", filter);
  byId("more").addEventListener("click", () => extend(more));
  filter();
  return filter;
}
