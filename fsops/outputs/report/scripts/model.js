function modelCharts(at) {
  const { windows, metric, minScore, minCost } = data.model;
  const of = (field) => windows.map((window) => window[field] ?? null);
  const edge = { borderWidth: 0, pointRadius: 0, order: 2, isBand: true };
  const band = (name, colour, low, high) => [
    series(`${name}, lower bound`, `${colour}2a`, of(low), edge),
    series(`${name}, upper bound`, `${colour}2a`, of(high), { ...edge, fill: "-1" }),
  ];
  const thin = { borderWidth: 1, pointRadius: 2 };
  const scores = [
    series("realised", colours.blue, of("realised"), { pointRadius: 3.5 }),
    series("estimated", colours.orange, of("estimated"), { borderDash: [5, 4], pointRadius: 3.5 }),
    series("if retrained", colours.green, of("retrained"), thin),
    series("min_score", colours.red, windows.map(() => minScore), { borderWidth: 1, pointRadius: 0 }),
    ...band("realised", colours.blue, "realised_low", "realised_high"),
    ...band("estimated", colours.orange, "low", "high"),
  ];
  const predictions = [
    series("mean predicted", colours.orange, of("mean_predicted")),
    series("mean actual", colours.blue, of("mean_actual")),
    series("drift (PSI)", colours.grey, of("prediction_psi"), { ...thin, yAxisID: "psi" }),
  ];
  const costs = windows[at].costs ?? "The model was not judged in this window.";
  const bar = ({ name, cost, broken }) => ({ name, value: cost, colour: broken ? colours.red : colours.grey });
  return [
    metric && {
      id: "model-score",
      title: "The model's score",
      about: "Estimates were made before the labels came. Bands are 95% intervals. Click a window to open it.",
      chart: byWindow(at, scores, { scales: { y: titled(metric, { grace: "5%" }) } }),
    },
    metric && {
      id: "model-costs",
      title: "What changed features cost",
      about: "Red ones are broken. Click a feature to open it.",
      chart: typeof costs === "string" ? costs : featureBars(at, costs.map(bar), titled(metric, { suggestedMax: minCost })),
    },
    {
      id: "model-predictions",
      title: "Predictions",
      about: "A calibrated model predicts the actual mean.",
      chart: byWindow(at, predictions, { scales: { psi: psiAxis() } }),
    },
  ];
}

const psiAxis = () => titled("PSI", { display: "auto", position: "right", min: 0, suggestedMax: 0.25, grid: { display: false } });
