const HEAT_ROWS = 20;
const MORE_HEAT_ROWS = 100;
// One scale for PSI, so that a quiet table looks quiet. It is well past the 0.1 that counts as a move.
const STRONG_PSI = 0.5;
const MOST_COLUMNS_WITH_NUMBERS = 14;
const MOST_COLUMN_NAMES = 12;

const mix = (colour, strength) => `color-mix(in srgb, ${colour} ${Math.round(100 * strength)}%, #f6f8fb)`;

function drawHeat(rowCount = HEAT_ROWS) {
  const kind = find("#heat [name=columns]").value;
  const measure = find("#heat [name=measure]").value;
  const columns = data[kind];
  const measured = columns.filter((column) => column[measure]?.some((value) => value != null));
  const value = (column, at) => column[measure]?.[at] ?? null;
  const greatest = (at) => Math.max(...measured.map((column) => value(column, at) ?? -Infinity));
  const order = largestFirst(kind === "windows" ? (measured.at(-1)?.[measure] ?? []) : places.map(greatest));
  const top = measure === "psi" ? STRONG_PSI : Math.max(...places.map(greatest), 1e-9);
  const colour = measure === "psi" ? ORANGE : BLUE;

  function cell(column, at) {
    const score = value(column, at);
    const made = element("td", { title: `${column.name}: ${formatNumber(score)}`, className: score == null ? "gap" : "" });
    made.classList.toggle("alerted", column.alerted?.includes(at) ?? false);
    if (score == null) return made;
    const strength = Math.min(1, Math.abs(score) / top) ** (measure === "psi" ? 1 : 0.5);
    made.style.background = mix(score < 0 ? RED : colour, strength);
    if (strength > 0.7 && measure !== "psi") made.style.color = "#fff";
    if (columns.length <= MOST_COLUMNS_WITH_NUMBERS) made.textContent = Math.abs(score) < 1 ? score.toFixed(3) : formatNumber(score);
    return made;
  }

  function row(at) {
    const name = data.features[at];
    const heading = element("th", { textContent: name, title: name, className: data.chosen[at] ? "chosen" : "" });
    const made = element("tr", {}, [heading, ...columns.map((column) => cell(column, at))]);
    made.dataset.feature = at;
    return made;
  }

  const span = kind === "windows" ? Math.ceil(columns.length / MOST_COLUMN_NAMES) : 1;
  const headings = columns.flatMap(({ name }, at) => {
    const colSpan = Math.min(span, columns.length - at);
    return at % span ? [] : element("th", { textContent: colSpan === span ? name : "", title: name, colSpan });
  });
  find("#heat h2").textContent = kind === "windows" ? "Features by window" : "Features by segment";
  find("#heat table").replaceChildren(
    element("thead", {}, [element("tr", {}, [element("th"), ...headings])]),
    element("tbody", {}, order.slice(0, rowCount).map(row)),
  );
  const scale = element("i", { style: `background: linear-gradient(90deg, ${mix(colour, 0)}, ${colour})` });
  const key = `${measure === "fges" ? "Red: below 0. " : ""}Outlined: an alert. Hatched: not measured. Blue name: chosen.`;
  find("#heat .legend").replaceChildren(...(measured.length ? ["0", scale, `${formatNumber(top)} · ${key}`] : [key]));
  find("#heat .more").hidden = rowCount >= places.length;
  find("#heat .more").onclick = () => drawHeat(rowCount + MORE_HEAT_ROWS);
}
