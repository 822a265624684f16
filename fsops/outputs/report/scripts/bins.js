// Charts of one feature's counts. `counts.features` pairs a name with its bins, whose counts are by side (reference,
// window), by series (all rows, labelled rows, each class) and by bin.

// A rate among fewer labelled rows than this is mostly noise.
const FEWEST_ROWS_FOR_A_RATE = 10;
const MOST_NAMED_BINS = 24;

/** The feature's bins, or the reason for having none. */
function binsOf(counts, name, at) {
  if (counts === "pruned") return "The counts of this window have been pruned.";
  const bins = counts?.features.find(([feature]) => feature === name)?.[1];
  return bins ?? `This page holds no counts of this feature in ${data.windows[at].dates}. ${OWN_REPORT}`;
}

const OWN_REPORT = "If it was scored there, that window's own report has them: fsops report --as-of, with the window's end.";

/** One dataset for the reference and one for the window. Ranges run along the bottom, and names down the side. */
function sidesChart(type, { sides, marked = [] }, { names, ordered }, valuesOf, more = {}) {
  const datasets = sides.flatMap((side, position) =>
    side ? series(side, position ? colours.blue : colours.grey, valuesOf(position), { maxBarThickness: 36, ...more }) : [],
  );
  const isMarked = ({ index }) => marked.includes(names[index]);
  // The axis has room for a range's lower end only. The tooltip gives both.
  const lowerEnd = (at) => shorten(names[at].split(" to ")[0], 14);
  const bins = ordered
    ? { offset: true, grid: { display: false }, ticks: { callback: lowerEnd, autoSkip: names.length > MOST_NAMED_BINS, maxRotation: 70 } }
    : nameAxis();
  bins.ticks.color = (tick) => (isMarked(tick) ? colours.red : colours.muted);
  bins.ticks.font = (tick) => ({ size: 10, weight: isMarked(tick) ? "bold" : "normal" });
  return {
    type,
    data: { labels: names, datasets },
    options: {
      indexAxis: ordered ? "x" : "y",
      scales: ordered ? { x: bins, y: shareAxis() } : { x: shareAxis(), y: bins },
      interaction: { mode: "index", intersect: false, axis: ordered ? "x" : "y" },
      plugins: { tooltip: tooltipsOf(formatShare) },
    },
  };
}

const asShares = (rows) => rows.map((count) => count / sum(rows));

function distributionChart(at, counts, name) {
  const bins = binsOf(counts, name, at);
  const chart = typeof bins === "string" ? bins : sidesChart("bar", counts, bins, (side) => asShares(bins.counts[side][0]));
  const about = `Share of rows in each bin.${counts?.marked?.length ? " The alert is about those named in red." : ""}`;
  return { id: "distribution", title: "Distribution", about, chart };
}

function rateChart(at, counts, name, label) {
  const [bins, figure] = [binsOf(counts, name, at), { id: "rate", title: "Label rate" }];
  if (typeof bins === "string") return { ...figure, chart: bins };
  if (!counts.classes.length) return { ...figure, chart: "There are no labels to compare here." };
  const rates = (side) => {
    const [, labelled, ...classes] = bins.counts[side];
    const fewest = (bin) => (counts.marked?.includes(bins.names[bin]) ? 1 : FEWEST_ROWS_FOR_A_RATE);
    return labelled.map((rows, bin) => (rows < fewest(bin) ? null : classes[counts.classes.indexOf(label)][bin] / rows));
  };
  // Missing values come last, and are no continuation of the numbers before them.
  const borderColor = ({ p1DataIndex }) => (bins.names[p1DataIndex] === "(missing)" ? "transparent" : undefined);
  const chart = sidesChart(bins.ordered ? "line" : "bar", counts, bins, rates, { pointRadius: 3.5, segment: { borderColor } });
  return { ...figure, about: `Share of rows where ${data.label} is ${label}, in each bin.`, chart };
}

function classesChart(mix) {
  const chart = sidesChart("bar", mix, mix, (side) => asShares(mix.rows[side]));
  return { id: "classes", title: "Class mix", about: "Share of the labelled rows.", chart };
}
