const colours = {};
const LABEL_WIDTH = 6.5; // of a letter on an axis, in pixels

/** The style sheet has the colours, for light and for dark. */
function readColours() {
  const style = getComputedStyle(document.body);
  for (const name of ["ink", "muted", "line", "blue", "red", "green", "orange", "grey"]) {
    colours[name] = style.getPropertyValue(`--${name}`).trim();
  }
  colours.many = [colours.blue, colours.orange, colours.green, "#9a6fc4", "#c9a227", "#5bb0d0", colours.red, colours.grey];
  Object.assign(Chart.defaults, { color: colours.muted, borderColor: colours.line });
  Object.assign(Chart.defaults.font, { family: style.fontFamily, size: 11 });
}

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false });
Object.assign(Chart.defaults.plugins.legend, { position: "bottom" });
Object.assign(Chart.defaults.plugins.legend.labels, { usePointStyle: true, boxWidth: 7, boxHeight: 7 });
Object.assign(Chart.defaults.elements.line, { borderWidth: 2 });
Object.assign(Chart.defaults.elements.point, { radius: 2.5 });

/**
 * Replace the charts in a container. Each is {id, title, about, chart}, where `chart` is a Chart.js configuration,
 * or the reason for having none.
 */
function drawCharts(selector, figures) {
  const container = find(selector);
  for (const canvas of container.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
  const shown = figures.filter(Boolean).map(({ id, title, about, chart }) => {
    const canvas = typeof chart !== "string" && element("canvas", { role: "img", ariaLabel: title });
    const caption = element("figcaption", {}, [element("h3", {}, [title]), about && paragraph(about)]);
    const area = element("div", { className: "canvas" }, [canvas || paragraph(chart, "empty")]);
    return { figure: element("figure", { id }, [caption, area]), canvas, chart };
  });
  container.replaceChildren(...shown.map(({ figure }) => figure));
  for (const { canvas, chart } of shown) if (canvas) new Chart(canvas, chart);
}

const series = (label, colour, values, more = {}) => ({ label, data: values, borderColor: colour, backgroundColor: colour, ...more });
const hasValues = (dataset) => dataset.data.some(isMeasured);
const titled = (text, more = {}) => ({ title: { display: true, text }, ...more });
const shareAxis = () => ({ beginAtZero: true, ticks: { callback: (share) => formatShare(share) } });
const nameAxis = () => ({
  grid: { display: false },
  ticks: { autoSkip: false, callback(at) { return shorten(this.getLabelForValue(at), 22); } },
});
const tooltipsOf = (format) => ({ callbacks: { label: ({ dataset, raw }) => `${dataset.label}: ${format(raw)}` } });

/** As many whole dates as fit, counted from the window at `anchor`, so that it always has its own. */
function windowAxis(anchor, [min, max]) {
  const afterBuildTicks = (axis) => {
    const room = Math.floor((axis.chart.width - 70) / (windowNames[anchor].length * LABEL_WIDTH + 14));
    const step = Math.ceil((max - min + 1) / Math.max(room, 1));
    axis.ticks = axis.ticks.filter(({ value }) => (value - anchor) % step === 0);
  };
  return { min, max, offset: true, grid: { display: false }, ticks: { maxRotation: 0, autoSkip: false }, afterBuildTicks };
}

/** A chart with a value for each window. A click opens the view that `viewOf` gives for that window. */
function byWindow(at, datasets, { type = "line", scales = {}, format = formatPrecisely, span, viewOf, stacked } = {}) {
  const shown = datasets.filter(hasValues);
  if (!shown.length) return "Nothing has been measured yet.";
  const first = Math.min(at, ...shown.map((dataset) => dataset.data.findIndex(isMeasured)));
  const open = viewOf ?? ((clicked) => ({ window: windowNames[clicked] }));
  return {
    type,
    data: { labels: windowNames, datasets: shown },
    options: {
      scales: { x: { ...windowAxis(at, span ?? [first, newest]), stacked }, y: { grace: "5%" }, ...scales },
      interaction: { mode: "index", intersect: false },
      plugins: {
        tooltip: tooltipsOf(format),
        legend: { display: shown.length > 1, labels: { filter: (item) => !shown[item.datasetIndex].isBand } },
      },
      // Later, because the chart is destroyed by the change of view, and is still handling the click.
      onClick: (_, [hit]) => hit && data.windows[hit.index].dates && setTimeout(go, 0, open(hit.index)),
    },
  };
}

/** Horizontal bars of features, each {name, value, colour}, that open on a click. */
function featureBars(at, bars, axis) {
  return {
    type: "bar",
    data: {
      labels: bars.map(({ name }) => name),
      datasets: [series(axis.title.text, bars.map(({ colour }) => colour), bars.map(({ value }) => value), { maxBarThickness: 22 })],
    },
    options: {
      indexAxis: "y",
      scales: { x: axis, y: nameAxis() },
      plugins: { legend: { display: false } },
      onClick: (_, [hit]) => hit && setTimeout(go, 0, featureView(at, bars[hit.index].name)),
    },
  };
}
