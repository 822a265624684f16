const collator = new Intl.Collator("en", { numeric: true });

/** Sorts by the text of the cells, with empty ones last either way. */
function sortBy(heading) {
  const table = heading.closest("table");
  const numeric = heading.classList.contains("n");
  const startsLargest = numeric && heading.textContent !== "Rank";
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : startsLargest;
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";

  const rows = [...table.tBodies[0].rows].map((row) => {
    const text = row.cells[heading.cellIndex].textContent.trim();
    const key = numeric ? parseFloat(text.replaceAll(",", "")) : text;
    return { row, key, empty: key === "" || Number.isNaN(key) };
  });
  const compare = numeric ? (a, b) => a - b : collator.compare;
  rows.sort((a, b) => a.empty - b.empty || (descending ? -1 : 1) * compare(a.key, b.key) || 0);
  table.tBodies[0].replaceChildren(...rows.map(({ row }) => row));
}

/** A column is {title, cell}, where `cell` gives a row's children, or {title, value, format} for a number. */
function fillTable(selector, columns, rows) {
  const className = (column) => (column.format ? "n" : (column.className ?? ""));
  const heading = (column) => element("th", { className: className(column), scope: "col" }, [element("button", {}, [column.title])]);
  const cell = (column, row) => element("td", { className: className(column) }, column.cell?.(row) ?? [column.format(column.value(row))]);
  fill(selector, [
    element("thead", {}, [element("tr", {}, columns.map(heading))]),
    element("tbody", {}, rows.map((row) => element("tr", {}, columns.map((column) => cell(column, row))))),
  ]);
}

/** Why a feature has no scores, and why it is in or out of the selection. */
function reasonOf(at, place) {
  const [fault, reason] = [scoresOf(at).fault?.[place] ?? "", data.windows[at].selection?.reasons?.[place] ?? ""];
  return reason.includes(fault) ? reason : [fault, reason].filter(Boolean).join("; ");
}

function showFeatureTable(at) {
  const [own, labelled] = [scoresOf(at), scoresOf(labelledOf(at))];
  const alertsByFeature = groupBy(newsOf(at), ({ feature }) => feature);
  const number = (title, values, format = formatFixed) => values && { title, value: (place) => values[place], format };
  const marks = (place) => {
    const byKind = groupBy(alertsByFeature.get(data.features[place]) ?? [], ({ kind, segment }) => (segment ? "in a segment" : kind));
    return [isChosen(at, place) && tag("chosen", "chosen"), ...[...byKind].map(([text, [alert]]) => link(alertView(alert), [text], "tag alert"))];
  };
  const columns = [
    { title: "Feature", cell: (place) => [link(featureView(at, data.features[place]), wrappable(data.features[place]), "name")] },
    number("Rank", labelled.rank, formatNumber),
    { title: "State", cell: marks, className: "marks" },
    number("Relevance", labelled.frs),
    number("Shift", labelled.fss),
    number("Mean FGES", labelled.mean_fges),
    number("PSI", own.psi),
    number("Missing", own.missing_share, formatShare),
    { title: "Reason", cell: (place) => [reasonOf(at, place)], className: "reason" },
  ];
  const exists = (place) => reasonOf(at, place) || [own.psi, own.missing_share, labelled.frs].some((values) => isMeasured(values?.[place]));
  const order = largestFirst(labelled.rank?.map((rank) => rank && -rank) ?? labelled.fges);
  fillTable("#features table", columns.filter(Boolean), order.filter(exists));
  find("#features .labels").textContent = labelsFrom(at);
  searchFeatures();
}

function searchFeatures() {
  const wanted = find("#features input").value.trim().toLowerCase();
  const rows = [...find("#features tbody").rows];
  for (const row of rows) row.hidden = ![...row.cells].some((cell) => cell.className !== "n" && cell.textContent.toLowerCase().includes(wanted));
  find("#features [aria-live]").textContent = wanted ? `${rows.filter((row) => !row.hidden).length} of ${rows.length}.` : "";
}

/** Only the newest window has this table. */
function showSegmentTable(at) {
  find("#segments").hidden = at !== newest || !data.segments.length;
  const feature = (name, segment) => (scoresBySegment.has(segment) ? link(featureView(at, name, segment), [name]) : name);
  const columns = [
    { title: "Segment", cell: (row) => wrappable(row.name) },
    { title: "Alerts", value: (row) => row.alerts, format: formatNumber },
    { title: "Rows", value: (row) => row.rows, format: formatNumber },
    { title: "Reference rows", value: (row) => row.referenceRows, format: formatNumber },
    { title: "Realised score", value: (row) => row.scores[0], format: formatScore },
    { title: "Estimate", value: (row) => row.scores[1], format: formatScore },
    { title: "Moved most", cell: (row) => row.moved.map(([name]) => feature(name, row.name)), className: "marks" },
    { title: "Its PSI", value: (row) => row.moved[0]?.[1], format: formatFixed },
    { title: "Best features", cell: (row) => [row.best.join(", ")], className: "reason" },
  ];
  fillTable("#segments table", columns, data.segments);
}
