const MOST_STACKED_CLASSES = 8;

function rowsChart(at) {
  const rows = data.windows.map((_, own) => scoresOf(own).rows ?? null);
  const shades = rows.map((_, own) => (own === at ? colours.blue : colours.grey));
  const chart = byWindow(at, [series("rows", shades, rows, { maxBarThickness: 36 })], { type: "bar" });
  return { id: "rows", title: "Rows", about: "Click a window to open it.", chart };
}

/** A numeric label has other classes in each window, so it has no such chart. */
function classMixChart(at) {
  if (!data.label || data.isLabelNumeric) return null;
  const shares = data.windows.map((_, own) => {
    const { names, rows } = scoresOf(own).classMix ?? { names: [] };
    return new Map(names.map((name, position) => [name, rows[1][position] / sum(rows[1]) || 0]));
  });
  const total = (name) => sum(shares.map((window) => window.get(name) ?? 0));
  const names = [...new Set(shares.flatMap((window) => [...window.keys()]))].sort((a, b) => total(b) - total(a));
  const datasets = names.slice(0, MOST_STACKED_CLASSES).map((name, position) =>
    series(shorten(name, 24), colours.many[position], shares.map((window) => window.get(name) ?? null), { maxBarThickness: 36 }),
  );
  const scales = { y: { ...shareAxis(), stacked: true, max: 1 } };
  const chart = byWindow(at, datasets, { type: "bar", stacked: true, scales, format: formatShare });
  return { id: "class-mix", title: "Class mix", about: `Share of the labelled rows, by ${data.label}.`, chart };
}
