const PRUNED = "The counts of this window have been pruned.";
const NOT_COUNTED = "This feature was not counted in this window.";
// A rate among fewer labelled rows than this is mostly noise.
const FEWEST_ROWS_FOR_A_RATE = 10;
const MOST_NAMED_BINS = 24;

const binsOf = (counts, name) => counts?.features.find(([feature]) => feature === name)?.[1];

/** One dataset for the reference and one for the window. `values` maps a side's counts to its points. */
function binChart(type, counts, bins, values, more = {}) {
  const datasets = counts.sides.flatMap((side, at) =>
    side ? series(side, at ? BLUE : GREY, values(bins.counts[at]), { order: type === "line" ? -at : at, ...more }) : [],
  );
  // The axis has room for a range's lower end only. The tooltip gives both.
  const callback = (at) => shorten(bins.ordered ? bins.names[at].split(" to ")[0] : bins.names[at], 14);
  const ticks = { callback, autoSkip: bins.names.length > MOST_NAMED_BINS, maxRotation: 70, font: { size: 10 } };
  const x = { offset: true, grid: { display: false }, ticks };
  const label = ({ dataset, raw }) => `${dataset.label}: ${formatShare(raw)}`;
  return {
    type,
    data: { labels: bins.names, datasets },
    options: {
      scales: { x, y: { beginAtZero: true, ticks: { callback: (share) => formatShare(share) } } },
      interaction: wholeColumn,
      plugins: { tooltip: { callbacks: { label } }, legend: { reverse: type === "line" } },
    },
  };
}

function distribution(counts, name) {
  const bins = binsOf(counts, name);
  if (!bins) return counts ? NOT_COUNTED : PRUNED;
  return binChart("bar", counts, bins, ([rows]) => {
    const total = rows.reduce((sum, count) => sum + count, 0);
    return rows.map((count) => count / total);
  });
}

function labelRate(counts, name, chosenClass) {
  const bins = binsOf(counts, name);
  if (!bins) return counts ? NOT_COUNTED : PRUNED;
  if (!counts.classes.length) return "There are no labels for this window yet.";
  const rates = ([, labelled, ...classes]) =>
    labelled.map((rows, at) => (rows < FEWEST_ROWS_FOR_A_RATE ? null : classes[chosenClass][at] / rows));
  // Missing values come last, and are no continuation of the numbers before them.
  const borderColor = ({ p1DataIndex }) => (bins.names[p1DataIndex] === "(missing)" ? "transparent" : undefined);
  return binChart("line", counts, bins, rates, { showLine: bins.ordered, pointRadius: 3.5, segment: { borderColor } });
}

function featureHistory(at) {
  const over = (measure) => data.windows.map((window) => window[measure]?.[at] ?? null);
  const alerted = data.windows.map((window) => window.alerted?.includes(at));
  const datasets = [
    series("relevance", BLUE, over("frs")),
    series("FGES", GREY, over("fges")),
    series("PSI", ORANGE, over("psi"), {
      yAxisID: "psi",
      pointRadius: alerted.map((is) => (is ? 5 : 2.5)),
      pointBackgroundColor: alerted.map((is) => (is ? RED : ORANGE)),
    }),
  ].filter(hasValues);
  if (!datasets.length) return "This feature has no scores yet.";
  const scales = {
    x: windowAxis(),
    y: { display: "auto", beginAtZero: true },
    psi: titled("PSI", { display: "auto", position: "right", min: 0, suggestedMax: 0.1, grid: { display: false } }),
  };
  const labels = data.windows.map((window) => window.name);
  return { type: "line", data: { labels, datasets }, options: { scales, interaction: wholeColumn } };
}

/** A menu of [text, value] pairs, shown only where it offers a choice. */
function offer(menu, options, onchange) {
  menu.replaceChildren(...options.map(([text, value]) => new Option(text, value)));
  Object.assign(menu, { hidden: options.length < 2, onchange });
}

function showFeature(at) {
  const name = data.features[at];
  const [segmentMenu, classMenu] = [find("#feature [name=segment]"), find("#feature [name=class]")];
  const alerts = data.alerts.filter(([feature]) => feature === name);
  find("#feature h2").textContent = name;
  find("#feature .bar p").textContent = data.reason[at];
  find("#feature .alerts").replaceChildren(...alerts.map(([, , message]) => element("li", { textContent: message })));
  find("#features .open")?.classList.remove("open");
  find(`#features [data-feature="${at}"]`).classList.add("open");

  function showSegment() {
    const ofSegment = data.segmentCounts[segmentMenu.value];
    const labelled = ofSegment ?? data.labelledCounts ?? data.counts;
    const classes = labelled?.classes ?? [];
    function showClass() {
      const about = find("#rate figcaption p");
      if (about) about.textContent = classes.length ? `Share of rows where ${data.label} is ${classes[classMenu.value]}.` : "";
      draw("rate", labelRate(labelled, name, classMenu.value));
    }
    offer(classMenu, classes.map((text, index) => [`Label ${text}`, index]), showClass);
    draw("distribution", distribution(ofSegment ?? data.counts, name));
    showClass();
  }

  const segments = Object.keys(data.segmentCounts).filter((segment) => binsOf(data.segmentCounts[segment], name));
  offer(segmentMenu, [["All rows", ""], ...segments.map((segment) => [segment, segment])], showSegment);
  if (segments.length && !data.alert[at]) segmentMenu.value = segments[0]; // its only alerts are there
  showSegment();
  draw("history", featureHistory(at));
}

function openFeature(at) {
  showFeature(at);
  find("#feature").scrollIntoView({ behavior: "smooth", block: "nearest" });
}
