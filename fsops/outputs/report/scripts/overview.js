const MOST_BARS = 15;
const MOST_NAMED_POINTS = 14;

/** An axis for square roots, labelled with their squares. One large score would else crowd the rest into a corner. */
function rootAxis(title) {
  const afterBuildTicks = (axis) => {
    const values = [0];
    for (let power = -6; power < 12; power++) {
      for (const value of [1, 2, 5].map((step) => Math.sqrt(step * 10 ** power))) {
        if (value <= axis.max && value - values.at(-1) > axis.max / 7) values.push(value);
      }
    }
    axis.ticks = values.map((value) => ({ value }));
  };
  const ticks = { maxRotation: 0, callback: (root) => formatNumber(root ** 2) };
  return titled(title, { min: 0, grace: "4%", afterBuildTicks, ticks });
}

/** Names points wherever there is room, the chosen and the alerted first. */
const pointNames = {
  id: "pointNames",
  afterDatasetsDraw(chart) {
    const { ctx, chartArea } = chart;
    const taken = [];
    const points = chart.getSortedVisibleDatasetMetas().flatMap((meta) =>
      meta.data.map(({ x, y }, at) => ({ ...chart.data.datasets[meta.index].data[at], x, y })),
    );
    const isFree = ({ left, right, y }) =>
      left > chartArea.left && right < chartArea.right && y > chartArea.top && y < chartArea.bottom &&
      !taken.some((box) => Math.abs(box.y - y) < 12 && box.left < right + 4 && left < box.right + 4) &&
      !points.some((point) => Math.abs(point.y - y) < 8 && point.x > left - 4 && point.x < right + 4);
    const isMarked = (at) => data.chosen[at] || data.alert[at];
    const weight = ({ at, y }) => y - (isMarked(at) ? chart.height : 0);
    Object.assign(ctx, { font: `11px ${Chart.defaults.font.family}`, fillStyle: "#1b2430", textAlign: "left" });
    for (const { x, y, at } of points.sort((a, b) => weight(a) - weight(b))) {
      // An unmarked point's name would be taken for that of a neighbour.
      const crowded = points.some((other) => other.at !== at && Math.hypot(other.x - x, other.y - y) < 14);
      if (crowded && !isMarked(at)) continue;
      const name = shorten(data.features[at], 20);
      const width = ctx.measureText(name).width;
      const spots = [[x + 8, y], [x - 8 - width, y], [x - 4, y - 12], [x - 4, y + 12]];
      const spot = spots.map(([left, middle]) => ({ left, right: left + width, y: middle })).find(isFree);
      if (!spot) continue;
      ctx.fillText(name, spot.left, spot.y + 4);
      if (taken.push(spot) === MOST_NAMED_POINTS) break;
    }
  },
};

function relevanceAgainstShift(measured) {
  const rooted = data.relevance === "mutual_info";
  const point = (at) => ({ at, x: Math.sqrt(data.fss[at]), y: rooted ? Math.sqrt(data.frs[at]) : data.frs[at] });
  const group = (label, colour, belongs, more) =>
    series(label, colour, measured.filter(belongs).map(point), { clip: false, pointRadius: 4.5, ...more });
  const datasets = [
    group("chosen", BLUE, (at) => data.chosen[at] && !data.alert[at]),
    group("chosen, alert", BLUE, (at) => data.chosen[at] && data.alert[at], { borderColor: RED, borderWidth: 2 }),
    group("alert", RED, (at) => !data.chosen[at] && data.alert[at], { pointStyle: "triangle" }),
    group("other", GREY, (at) => !data.chosen[at] && !data.alert[at], { pointRadius: 3 }),
  ].filter((dataset) => dataset.data.length);
  const label = ({ raw: { at } }) =>
    `${shorten(data.features[at], 40)}: relevance ${formatNumber(data.frs[at])}, shift ${formatNumber(data.fss[at])}`;
  return {
    type: "scatter",
    data: { datasets },
    plugins: [pointNames],
    options: {
      layout: { padding: { top: 6, right: 6 } },
      scales: { x: rootAxis(`shift (${data.shift})`), y: (rooted ? rootAxis : titled)(`relevance (${data.relevance})`) },
      plugins: { tooltip: { callbacks: { label } } },
      onClick: (_, [hit]) => hit && openFeature(datasets[hit.datasetIndex].data[hit.index].at),
    },
  };
}

function topBars(values, axisTitle) {
  const top = largestFirst(values).filter((at) => values[at] != null).slice(0, MOST_BARS);
  const colours = top.map((at) => (data.alert[at] ? RED : data.chosen[at] ? BLUE : GREY));
  return {
    type: "bar",
    data: {
      labels: top.map((at) => shorten(data.features[at], 24)),
      datasets: [series(axisTitle, colours, top.map((at) => values[at]), { maxBarThickness: 22 })],
    },
    options: {
      indexAxis: "y",
      scales: { x: titled(axisTitle), y: { grid: { display: false }, ticks: { autoSkip: false } } },
      plugins: { legend: { display: false } },
      onClick: (_, [hit]) => hit && openFeature(top[hit.index]),
    },
  };
}

/** Without a reference there is no shift, and without labels no relevance. Then chart the one that there is. */
function drawRanking() {
  const measured = places.filter((at) => data.frs[at] != null && data.fss[at] != null);
  if (measured.length) return draw("ranking", relevanceAgainstShift(measured));
  const [title, values, axisTitle] = data.frs.some((value) => value != null)
    ? ["Most relevant features", data.frs, `relevance (${data.relevance})`]
    : ["Features that moved most", data.psi, "PSI"];
  find("#ranking h3").textContent = title;
  find("#ranking figcaption p").textContent = "Click a feature to open it.";
  const any = values.some((value) => value != null);
  draw("ranking", any ? topBars(values, axisTitle) : "Neither relevance nor drift could be measured yet.");
}

function drawSearch() {
  if (!data.search?.curves.length) return draw("search", "No subset could be scored.");
  const { curves, winner, size } = data.search;
  const colours = [ORANGE, "#3f9c7a", "#9a6fc4", "#c9a227", "#5bb0d0"];
  const isCurve = ([name, points]) => name === winner || points.length > 1;
  const lone = curves.filter((curve) => !isCurve(curve)).flatMap(([, points]) => points);
  const datasets = curves.filter(isCurve).map(([name, points], at) =>
    name === winner
      ? series(`${name} (won)`, BLUE, points, { pointRadius: points.map(({ x }) => (x === size ? 6 : 2.5)) })
      : series(name, colours.at((at - 1) % colours.length), points, { borderWidth: 1, pointRadius: 2 }),
  );
  if (lone.length) datasets.push(series("other subsets", GREY, lone, { showLine: false }));
  const options = {
    scales: { x: titled("features", { type: "linear", ticks: { precision: 0 } }), y: { grace: "5%" } },
    interaction: { mode: "nearest", intersect: false },
    plugins: { tooltip: { callbacks: { label: ({ raw }) => `${raw.list}: ${raw.y.toFixed(4)}` } } },
  };
  draw("search", { type: "line", data: { datasets }, options });
}

function drawTrend() {
  const searched = (window) => window.scores;
  const windows = data.windows.slice(data.windows.findIndex(searched), data.windows.findLastIndex(searched) + 1);
  const datasets = [["chosen", BLUE], ["previous selection", ORANGE], ["all features", GREY]].map(([name, colour], at) =>
    series(name, colour, windows.map((window) => window.scores?.[at] ?? null), { borderWidth: at ? 1 : 2 }),
  ).filter(hasValues);
  draw("trend", {
    type: "line",
    data: { labels: windows.map((window) => window.name), datasets },
    options: { scales: { x: windowAxis(), y: { grace: "5%" } }, interaction: wholeColumn },
  });
}
