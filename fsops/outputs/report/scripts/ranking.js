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
    const weight = ({ isMarked, y }) => y - (isMarked ? chart.height : 0);
    Object.assign(ctx, { font: `11px ${Chart.defaults.font.family}`, fillStyle: colours.ink, textAlign: "left" });
    for (const { x, y, place, isMarked } of points.sort((a, b) => weight(a) - weight(b))) {
      // An unmarked point's name would be taken for that of a neighbour.
      const crowded = points.some((other) => other.place !== place && Math.hypot(other.x - x, other.y - y) < 14);
      if (crowded && !isMarked) continue;
      const name = shorten(data.features[place], 20);
      const width = ctx.measureText(name).width;
      const spots = [[x + 8, y], [x - 8 - width, y], [x - 4, y - 12], [x - 4, y + 12]];
      const spot = spots.map(([left, middle]) => ({ left, right: left + width, y: middle })).find(isFree);
      if (!spot) continue;
      ctx.fillText(name, spot.left, spot.y + 4);
      if (taken.push(spot) === MOST_NAMED_POINTS) break;
    }
  },
};

function relevanceAgainstShift(at, { frs, fss }, alerted) {
  const rooted = data.relevance === "mutual_info";
  const measured = places.filter((place) => isMeasured(frs[place]) && isMeasured(fss[place]));
  const group = (label, colour, chosen, alert, more) => {
    const own = measured.filter((place) => isChosen(at, place) === chosen && alerted(place) === alert);
    const point = (place) => ({ place, isMarked: chosen || alert, x: Math.sqrt(fss[place]), y: rooted ? Math.sqrt(frs[place]) : frs[place] });
    return series(label, colour, own.map(point), { clip: false, pointRadius: 4.5, ...more });
  };
  const datasets = [
    group("chosen", colours.blue, true, false),
    group("chosen, alert", colours.blue, true, true, { borderColor: colours.red, borderWidth: 2 }),
    group("alert", colours.red, false, true, { pointStyle: "triangle" }),
    group("other", colours.grey, false, false, { pointRadius: 3 }),
  ].filter(hasValues);
  const label = ({ raw: { place } }) =>
    `${shorten(data.features[place], 40)}: relevance ${formatNumber(frs[place])}, shift ${formatNumber(fss[place])}`;
  const viewOf = (hit) => featureView(at, data.features[datasets[hit.datasetIndex].data[hit.index].place]);
  return {
    type: "scatter",
    data: { datasets },
    plugins: [pointNames],
    options: {
      layout: { padding: { top: 6, right: 6 } },
      scales: { x: rootAxis(`shift (${data.shift})`), y: (rooted ? rootAxis : titled)(`relevance (${data.relevance})`) },
      plugins: { tooltip: { callbacks: { label } } },
      onClick: (_, [hit]) => hit && setTimeout(go, 0, viewOf(hit)),
    },
  };
}

/** Without a reference there is no shift, and without labels no relevance. Then chart the one that there is. */
function rankingChart(at) {
  const labelled = scoresOf(labelledOf(at));
  const names = new Set(newsOf(at).map(({ feature }) => feature));
  const alerted = (place) => names.has(data.features[place]);
  const about = `Click a feature to open it.${labelsFrom(at)}`;
  if (places.some((place) => isMeasured(labelled.frs[place]) && isMeasured(labelled.fss?.[place]))) {
    const chart = relevanceAgainstShift(at, labelled, alerted);
    return { id: "ranking", title: "Relevance against shift", about: `Up and to the left is best. ${about}`, chart };
  }
  const [title, values, axisTitle] = labelled.frs.some(isMeasured)
    ? ["Most relevant features", labelled.frs, `relevance (${data.relevance})`]
    : ["Features that moved most", scoresOf(at).psi, "PSI"];
  const bars = largestFirst(values).filter((place) => isMeasured(values[place])).slice(0, MOST_BARS).map((place) => ({
    name: data.features[place],
    value: values[place],
    colour: alerted(place) ? colours.red : isChosen(at, place) ? colours.blue : colours.grey,
  }));
  const chart = bars.length ? featureBars(at, bars, titled(axisTitle)) : "Neither relevance nor drift could be measured yet.";
  return { id: "ranking", title, about, chart };
}

const labelsFrom = (at) => (labelledOf(at) === at ? "" : ` Labels are those of ${data.windows[labelledOf(at)].dates}.`);
