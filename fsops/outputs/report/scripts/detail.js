// The view of one feature or one alert, in one window and segment.

const MOST_OTHER_ALERTS = 60;

const nextStep = ({ id }) =>
  `It closes by itself once the data is mended. If the change is meant to stay, run: fsops accept MONITOR.yaml ${id}`;

/** The one that the address names, or else the feature's most urgent one there. */
function alertOf(at, { feature, segment = WHOLE, alert: key }) {
  const own = data.alerts.filter((alert) => alert.window === windowNames[at] && alert.segment === segment);
  return own.find((alert) => alert.key === key) ?? own.find((alert) => alert.feature === feature);
}

/** A quantity that the alert quotes: the two numbers of its words, and its history. */
function quantityChart(at, alert, figure, position) {
  const { title, isShare, isApproximate, values: [before, after], limit, reference, history, span } = figure;
  const format = isShare ? formatShare : formatPrecisely;
  const isSame = ({ key, incident }) => key === alert.key && incident === alert.incident;
  const alerted = new Set(data.alerts.filter(isSame).map(({ window }) => window));
  const level = (name, colour, value) => series(name, colour, history.map(() => value), { borderWidth: 1.5, borderDash: [5, 4], pointRadius: 0 });
  const datasets = [
    series("by window", colours.blue, history, {
      pointRadius: windowNames.map((name, own) => (own === at ? 6 : alerted.has(name) ? 4 : 2.5)),
      pointBackgroundColor: windowNames.map((name) => (alerted.has(name) ? colours.red : colours.blue)),
    }),
    level(reference ?? "usually", colours.grey, before),
    level("limit", colours.red, limit),
  ];
  const was = isMeasured(before) ? `${format(before)} ${reference ? `in ${reference}` : "before"}, and ` : "";
  const quoted = isMeasured(after) ? `${was}${format(after)} in ${data.windows[at].dates}. ` : "";
  const about = `${quoted}${isApproximate ? "Other windows are approximate, as each has its own bins. " : ""}Red points had this ${alert.incident ? "incident" : "finding"}.`;
  const viewOf = (clicked) => ({ ...alertView(alert), window: windowNames[clicked] });
  const first = Math.min(at, Math.max(span[0], history.findIndex(isMeasured)));
  const chart = byWindow(at, datasets, { format, span: [first, span[1]], viewOf, scales: isShare ? { y: shareAxis() } : {} });
  return { id: `quantity-${position}`, title, about, chart };
}

function scoreHistory(at, feature, segment) {
  const place = data.features.indexOf(feature);
  const over = (measure) => windowNames.map((_, own) => scoresOf(own, segment)[measure]?.[place] ?? null);
  const alerted = windowNames.map((name) => alertsByCell.has(cellKey(name, segment, feature)));
  const datasets = [
    series("relevance", colours.blue, over("frs")),
    series("FGES", colours.grey, over("fges")),
    series("PSI", colours.orange, over("psi"), {
      yAxisID: "psi",
      pointRadius: alerted.map((is) => (is ? 5 : 2.5)),
      pointBackgroundColor: alerted.map((is) => (is ? colours.red : colours.orange)),
    }),
  ];
  const scales = { y: { display: "auto", beginAtZero: true }, psi: psiAxis() };
  const chart = byWindow(at, datasets, { scales, viewOf: (clicked) => featureView(clicked, feature, segment) });
  return { id: "history", title: "Scores", about: "Red points had an alert. Click a window to open it.", chart };
}

function featureCharts(at, { feature, segment = WHOLE, label }, alert) {
  const counts = alert?.counts ?? scoresOf(at, segment).counts;
  const labelledAt = counts?.classes?.length ? at : labelledOf(at);
  const labelled = labelledAt === at ? counts : scoresOf(labelledAt, segment).counts;
  const classes = labelled?.classes ?? [];
  const shown = classes.includes(label) ? label : classes[0];
  offer("#detail [name=label]", classes.map((name) => [`Label ${name}`, name]), shown);
  const charts = [distributionChart(at, counts, feature), data.label && rateChart(labelledAt, labelled, feature, shown)];
  return [...(alert?.kind === "relationship" ? charts.reverse() : charts), scoreHistory(at, feature, segment)];
}

function showDetail(at, view) {
  const { feature, segment = WHOLE } = view;
  const alert = alertOf(at, view);
  const incident = alert && data.windows.slice(at).flatMap((window) => window.incidents ?? [])
    .find(({ alerts }) => alerts.includes(data.alerts.indexOf(alert)));
  // An alert of the whole table has no feature, so its like in other windows are found by its key.
  const related = data.alerts.filter((each) => (feature ? each.feature === feature : each.key === view.alert));
  const others = related.filter((each) => each !== alert).slice(0, MOST_OTHER_ALERTS);
  const siblings = incident?.alerts.map((place) => data.alerts[place]) ?? [];
  const segments = new Set([WHOLE, segment, ...scoresBySegment.keys(), ...related.map((each) => each.segment)]);

  Object.assign(find("#detail .back"), { href: addressOf({ window: windowNames[at] }), textContent: `← Overview of ${windowNames[at]}` });
  find("#detail h2").textContent = feature ?? ((alert ?? related[0])?.kind === "performance" ? "The model" : "The table");
  offer("#detail [name=segment]", feature ? [...segments].map((name) => [name || "All rows", name]) : [], segment);
  offer("#detail [name=label]", []);
  fill("#words", [
    alert && paragraph(alert.message, "answer bad"),
    !alert && paragraph(`It has no alert in ${data.windows[at].dates}${segment && `, for ${segment}`}.`),
    incident && element("p", {}, [tag(incident.id, "alert"), ` ${incident.summary}`]),
    ["open", "snoozed"].includes(incident?.state) && paragraph(nextStep(incident), "small"),
    alert && !alert.figures && paragraph(`This page has no room for this alert's own charts. ${OWN_REPORT}`),
    feature && paragraph(reasonOf(at, data.features.indexOf(feature))),
  ]);
  const quantities = alert?.figures?.map((figure, position) => quantityChart(at, alert, figure, position)) ?? [];
  const pictures = feature ? featureCharts(at, view, alert) : [alert?.classMix && classesChart(alert.classMix)];
  drawCharts("#detail .charts", [quantities[0], pictures[0], ...quantities.slice(1), ...pictures.slice(1)]);
  fill("#related", [
    ...(siblings.length > 1 ? [element("h3", {}, ["The alerts of this incident"]), alertList(at, siblings, alert)] : []),
    ...(others.length ? [element("h3", {}, [feature ? "Its other alerts" : "In other windows"]), alertList(at, others)] : []),
  ]);
}
