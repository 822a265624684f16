// The scripts of this folder are joined into one module. Users' text reaches the page only through textContent,
// attributes and the canvas, never as markup.

const find = (selector) => document.querySelector(selector);
const packed = Uint8Array.from(atob(find("#data").textContent), (letter) => letter.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
const places = data.features.map((_, at) => at);

const [BLUE, RED, ORANGE, GREY, MUTED] = ["#2563c9", "#c2372b", "#d9822b", "#a6b0bf", "#5d6878"];

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const formatNumber = (value) => (value == null ? "not measured" : digits.format(value));
const formatShare = new Intl.NumberFormat("en", { style: "percent", maximumFractionDigits: 1 }).format;
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const largestFirst = (values) => places.toSorted((a, b) => (values[b] ?? -Infinity) - (values[a] ?? -Infinity) || 0);

function element(tag, properties = {}, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, color: MUTED, borderColor: "#edf0f4" });
Object.assign(Chart.defaults.font, { family: getComputedStyle(document.body).fontFamily, size: 11 });
Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxWidth: 7, boxHeight: 7 });
Object.assign(Chart.defaults.elements.line, { borderWidth: 2 });
Object.assign(Chart.defaults.elements.point, { radius: 2.5 });

/** Replace a figure's chart. Given text in place of a configuration, show that as the reason for having none. */
function draw(id, chart) {
  const [canvas, reason] = [find(`#${id} canvas`), find(`#${id} .empty`)];
  if (!canvas) return;
  Chart.getChart(canvas)?.destroy();
  reason.hidden = typeof chart !== "string";
  if (reason.hidden) new Chart(canvas, chart);
  else reason.textContent = chart;
}

const series = (label, colour, values, more = {}) => ({
  label,
  data: values,
  borderColor: colour,
  backgroundColor: colour,
  ...more,
});
const hasValues = (dataset) => dataset.data.some((value) => value != null);
const titled = (text, more = {}) => ({ title: { display: true, text }, ...more });
const windowAxis = () => ({ offset: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 14 } });
const wholeColumn = { mode: "index", intersect: false };
