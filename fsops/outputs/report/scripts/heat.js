const HEAT_ROWS = 20;
const MORE_HEAT_ROWS = 100;
// One scale for PSI, so that a quiet table looks quiet. It is well past the 0.1 that counts as a move.
const STRONG_PSI = 0.5;
const MOST_COLUMNS_WITH_NUMBERS = 14;
const MEASURES = [["Drift (PSI)", "psi"], ["Relevance (FRS)", "frs"], ["Generalisation (FGES)", "fges"]];
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };

const mix = (colour, strength) => `color-mix(in srgb, ${colour} ${Math.round(100 * strength)}%, var(--page))`;
const cellKey = (window, segment, feature) => JSON.stringify([window, segment, feature]);
const alertsByCell = groupBy(data.alerts, ({ window, segment, feature }) => cellKey(window, segment, feature));

/** Each is {name, at, segment}. */
function heatColumns(at, bySegment, segment) {
  if (!bySegment) return windowNames.map((name, own) => ({ name, at: own, segment }));
  return [...scoresBySegment.keys()].filter(Boolean).map((name) => ({ name, at, segment: name }));
}

function showHeat(at, view, rowCount = HEAT_ROWS) {
  const segments = [...scoresBySegment.keys()];
  const bySegment = view.columns === "segments" && segments.length > 1;
  const segment = segments.includes(view.segment) ? view.segment : WHOLE;
  const usual = data.windows.length > 1 || scoresOf(at).psi.some(isMeasured) ? "psi" : "frs";
  const measure = MEASURES.some(([, name]) => name === view.measure) ? view.measure : usual;
  offer("#heat [name=columns]", [["By window", ""], ["By segment", "segments"]].slice(0, segments.length), bySegment ? "segments" : "");
  offer("#heat [name=segment]", bySegment ? [] : segments.map((name) => [name || "All rows", name]), segment);
  offer("#heat [name=measure]", MEASURES, measure);

  const columns = heatColumns(at, bySegment, segment);
  const valuesOf = (column) => scoresOf(column.at, column.segment)[measure] ?? [];
  const greatest = places.map((place) => Math.max(...columns.map((column) => valuesOf(column)[place] ?? -Infinity)));
  const leading = bySegment ? greatest : (columns.slice(0, at + 1).map(valuesOf).findLast((values) => values.some(isMeasured)) ?? []);
  const alerted = new Set(newsOf(at).filter((alert) => (bySegment ? alert.segment : alert.segment === segment)).map(({ feature }) => feature));
  const order = largestFirst(leading).sort((a, b) => alerted.has(data.features[b]) - alerted.has(data.features[a]));
  const top = measure === "psi" ? STRONG_PSI : Math.max(...greatest, 1e-9);
  const colour = measure === "psi" ? "var(--orange)" : "var(--blue)";

  function cell(column, place) {
    const [feature, score] = [data.features[place], valuesOf(column)[place]];
    const alerts = alertsByCell.get(cellKey(windowNames[column.at], column.segment, feature)) ?? [];
    const isWritten = isMeasured(score) && columns.length <= MOST_COLUMNS_WITH_NUMBERS;
    const text = isWritten && (Math.abs(score) < 1 ? formatScore(score) : formatNumber(score));
    const made = link(featureView(column.at, feature, column.segment), [text], alerts.length ? "alerted" : "");
    made.title = [`${column.name}: ${isMeasured(score) ? formatNumber(score) : "not measured"}`, ...alerts.map(({ message }) => message)].join("\n");
    Object.assign(made, { tabIndex: -1, ariaLabel: `${feature}, ${made.title}` });
    if (!isMeasured(score)) return element("td", { className: "gap" }, [made]);
    const strength = Math.min(1, Math.abs(score) / top) ** (measure === "psi" ? 1 : 0.5);
    // The full colour would hide the number on it.
    return element("td", { style: `background: ${mix(score < 0 ? "var(--red)" : colour, 0.7 * strength)}` }, [made]);
  }

  function row(place) {
    const heading = element("th", { scope: "row", className: isChosen(at, place) ? "chosen" : "" }, wrappable(shorten(data.features[place], 60)));
    return element("tr", {}, [heading, ...columns.map((column) => cell(column, place))]);
  }

  const heading = (column) => element("th", { scope: "col", className: !bySegment && column.at === at ? "current" : "" }, [
    element("span", {}, [shorten(column.name, 36)]),
  ]);
  find("#heat h2").textContent = bySegment ? "Features by segment" : "Features by window";
  find("#heat table").className = columns.length > MOST_COLUMNS_WITH_NUMBERS ? "narrow" : "";
  fill("#heat table", [
    element("thead", {}, [element("tr", {}, [element("th"), ...columns.map(heading)])]),
    element("tbody", {}, order.slice(0, rowCount).map(row)),
  ]);
  // One cell takes the Tab key, and the arrows lead on from it.
  const start = find("#heat tbody tr").cells[bySegment ? 1 : at + 1];
  start.firstChild.tabIndex = 0;
  find("#heat .scroll").scrollLeft = start.offsetLeft + start.offsetWidth + 2 - find("#heat .scroll").clientWidth;

  const scale = element("i", { style: `background: linear-gradient(90deg, ${mix(colour, 0)}, ${mix(colour, 0.7)})` });
  const key = `${measure === "fges" ? "Red: below 0. " : ""}Outlined: an alert. Hatched: not measured. Blue name: chosen.`;
  fill("#heat .legend", ["0", scale, `${formatNumber(top)} · ${key}`]);
  Object.assign(find("#heat .more"), { hidden: rowCount >= places.length, onclick: () => showHeat(at, view, rowCount + MORE_HEAT_ROWS) });
}

function moveInHeat(event) {
  const [step, cell] = [ARROWS[event.key], event.target.closest("td")];
  if (!step || !cell || event.altKey) return;
  event.preventDefault();
  const row = find("#heat tbody").rows[cell.parentElement.sectionRowIndex + step[0]];
  const next = row?.cells[cell.cellIndex + step[1]]?.querySelector("a");
  if (!next) return;
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}
