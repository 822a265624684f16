const GREEN = "#3f9c7a";

function modelLines(id, datasets, more = {}) {
  const shown = datasets.filter(hasValues);
  if (!shown.length) return draw(id, "Nothing has been measured yet.");
  const isNamed = ({ text }) => !text.endsWith("bound");
  draw(id, {
    type: "line",
    data: { labels: data.model.windows.map((window) => window.name), datasets: shown },
    options: {
      scales: { x: windowAxis(), y: { grace: "5%" }, ...more },
      interaction: wholeColumn,
      plugins: { legend: { labels: { filter: isNamed } } },
    },
  });
}

function drawModel() {
  if (!data.model) return;
  const { windows, costs, metric, minScore } = data.model;
  const of = (field) => windows.map((window) => window[field] ?? null);
  const band = (name, colour, low, high) => [
    series(`${name}, lower bound`, colour, of(low), { borderWidth: 0, pointRadius: 0, order: 2 }),
    series(`${name}, upper bound`, colour, of(high), { borderWidth: 0, pointRadius: 0, order: 2, fill: "-1" }),
  ];
  const thin = { borderWidth: 1, pointRadius: 2 };
  modelLines("model-score", [
    series("realised", BLUE, of("realised"), { pointRadius: 3.5 }),
    series("estimated", ORANGE, of("estimated"), { borderDash: [5, 4], pointRadius: 3.5 }),
    series("if retrained", GREEN, of("retrained"), thin),
    series("min_score", RED, windows.map(() => minScore), { borderWidth: 1, pointRadius: 0 }),
    ...band("realised", `${BLUE}30`, "realised_low", "realised_high"),
    ...band("estimated", `${ORANGE}22`, "low", "high"),
  ], { y: titled(metric, { grace: "5%" }) });
  modelLines("model-predictions", [
    series("mean predicted", ORANGE, of("mean_predicted")),
    series("mean actual", BLUE, of("mean_actual")),
    series("drift (PSI)", GREY, of("prediction_psi"), { ...thin, yAxisID: "psi" }),
  ], { psi: titled("PSI", { position: "right", min: 0, suggestedMax: 0.25, grid: { display: false } }) });

  if (typeof costs === "string") return draw("model-costs", costs);
  const colours = costs.map(({ broken }) => (broken ? RED : GREY));
  draw("model-costs", {
    type: "bar",
    data: {
      labels: costs.map(({ name }) => shorten(name, 24)),
      datasets: [series("cost", colours, costs.map(({ cost }) => cost), { maxBarThickness: 22 })],
    },
    options: {
      indexAxis: "y",
      scales: { x: titled(metric, { suggestedMax: data.model.minCost }), y: { grid: { display: false }, ticks: { autoSkip: false } } },
      plugins: { legend: { display: false } },
      onClick: (_, [hit]) => hit && data.features.includes(costs[hit.index].name) && openFeature(data.features.indexOf(costs[hit.index].name)),
    },
  });
}
