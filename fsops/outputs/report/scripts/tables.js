const collator = new Intl.Collator("en", { numeric: true });

/** Sorts by the text of the cells, with empty ones last either way. */
function sortBy(heading) {
  const table = heading.closest("table");
  const numeric = heading.classList.contains("n");
  const startsLargest = numeric && heading.cellIndex > 0;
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

function searchFeatures() {
  const wanted = find("#features input").value.trim().toLowerCase();
  let shown = 0;
  for (const row of find("#features tbody").rows) {
    const at = row.dataset.feature;
    const texts = [data.features[at], data.reason[at], data.alert[at], data.chosen[at] ? "chosen" : ""];
    row.hidden = !texts.some((text) => text.toLowerCase().includes(wanted));
    shown += !row.hidden;
  }
  find("#features .bar span").textContent = wanted ? `${shown} of ${places.length}.` : "Click a row to open it below.";
}
