document.addEventListener("click", ({ target }) => {
  const [link, heading] = [target.closest("[data-feature]"), target.closest(".sortable th")];
  if (link) openFeature(Number(link.dataset.feature));
  if (heading) sortBy(heading);
});
find("#features input").addEventListener("input", searchFeatures);
find("#heat").addEventListener("change", () => drawHeat());
if (data.psi.every((value) => value == null) && data.windows.length === 1) find("#heat [name=measure]").value = "frs";

drawModel();
drawRanking();
drawSearch();
drawTrend();
drawHeat();
searchFeatures();
showFeature(Math.max(0, data.features.indexOf(data.alerts[0]?.[0])));
document.body.dataset.ready = "";
