// What is on the page. The overview stays in place behind a detail, so that going back finds it as it was left.
const shown = { overview: null, isDetail: false, origin: null, scroll: 0 };

function showOverview(at, view) {
  if (shown.overview?.at !== at) {
    showAnswers(at);
    find("#model").hidden = !data.model;
    drawCharts("#model", data.model ? modelCharts(at) : []);
    drawCharts("#table", [rowsChart(at), classMixChart(at)]);
    drawCharts("#selection", [rankingChart(at), searchChart(at), trendChart(at)]);
    showFeatureTable(at);
    showSegmentTable(at);
  }
  const address = addressOf({ ...view, window: windowNames[at] });
  if (shown.overview?.address !== address) showHeat(at, view);
  shown.overview = { at, address };
}

function show() {
  const view = currentView();
  const named = data.windows.findIndex(({ name, dates }) => dates && name === view.window);
  const at = named < 0 ? newest : named;
  const [wasDetail, isDetail] = [shown.isDetail, Boolean(view.feature || view.alert)];
  if (isDetail && !wasDetail) Object.assign(shown, { origin: document.activeElement, scroll: scrollY });
  shown.isDetail = isDetail;

  find("header select").value = windowNames[at];
  find("#about").textContent = data.windows[at].about;
  find("#unknown").hidden = named >= 0 || !view.window;
  [find("#overview").hidden, find("#detail").hidden] = [isDetail, !isDetail];
  (isDetail ? showDetail : showOverview)(at, view);

  if (isDetail && !(wasDetail && document.activeElement.matches("select"))) {
    find("#detail h2").focus({ preventScroll: true });
    scrollTo(0, 0);
  } else if (!isDetail && wasDetail) {
    (shown.origin.isConnected ? shown.origin : find("h1")).focus({ preventScroll: true });
    scrollTo(0, shown.origin.isConnected ? shown.scroll : 0);
  }
}

history.scrollRestoration = "manual";
addEventListener("popstate", show);
document.addEventListener("click", followLink);
document.addEventListener("click", ({ target }) => target.closest(".sortable th") && sortBy(target.closest("th")));
// Each menu is named after the part of the address that it sets.
document.addEventListener("change", ({ target }) => {
  if (target.matches("select")) go({ window: find("header select").value, ...currentView(), [target.name]: target.value });
});
find("#features input").addEventListener("input", searchFeatures);
find("#heat").addEventListener("keydown", moveInHeat);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  readColours();
  shown.overview = null;
  show();
});

offer("header select", data.windows.filter(({ dates }) => dates).map(({ name, dates, incidents }) =>
  [incidents.length ? `${dates} (${counted(incidents.length, "incident")})` : dates, name]).reverse());
find("header select").hidden = false;
readColours();
show();
document.body.dataset.ready = "";
