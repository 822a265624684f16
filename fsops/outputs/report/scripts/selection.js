function searchChart(at) {
  const { selection } = data.windows[at];
  if (!selection?.search) return null;
  const { curves, winner } = selection.search;
  const isCurve = ([name, points]) => name === winner || points.length > 1;
  const lone = curves.filter((curve) => !isCurve(curve)).flatMap(([, points]) => points);
  const datasets = curves.filter(isCurve).map(([name, points], position) =>
    name === winner
      ? series(`${name} (won)`, colours.blue, points, { pointRadius: points.map(({ x }) => (x === selection.features.length ? 6 : 2.5)) })
      : series(name, colours.many[1 + (position % 5)], points, { borderWidth: 1, pointRadius: 2 }),
  );
  if (lone.length) datasets.push(series("other subsets", colours.grey, lone, { showLine: false }));
  const options = {
    scales: { x: titled("features", { type: "linear", ticks: { precision: 0 } }), y: { grace: "5%" } },
    interaction: { mode: "nearest", intersect: false },
    plugins: { tooltip: { callbacks: { label: ({ raw }) => `${raw.list}: ${formatFixed(raw.y)}` } } },
  };
  const about = `${selection.metric} in forward validation, by size of subset. Among lists within noise of each other, the winner need not be highest.`;
  return { id: "search", title: "Search curve", about, chart: { type: "line", data: { datasets }, options } };
}

function trendChart(at) {
  const own = data.windows.map(({ name, selection }) => (selection?.window === name ? selection : null));
  const scored = own.filter((selection) => isMeasured(selection?.scores[0]));
  if (scored.length < 2) return null;
  const datasets = [["chosen", colours.blue], ["previous selection", colours.orange], ["all features", colours.grey]].map(
    ([name, colour], row) => series(name, colour, own.map((selection) => selection?.scores[row] ?? null), { borderWidth: row ? 1 : 2 }),
  );
  return { id: "trend", title: "The selection's score", about: `${scored.at(-1).metric} on unseen rows.`, chart: byWindow(at, datasets) };
}
