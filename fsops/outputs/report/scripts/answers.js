const INCIDENTS_SHOWN = 4;
const FINDINGS_SHOWN = 4;
const CHIPS_SHOWN = 16;
const ALERT_STATES = { worse: " (has worsened)", lasting: " (continues from an earlier window)" };

const folded = (summary, children) => element("details", {}, [element("summary", {}, [summary]), ...children]);

/** An alert is dated wherever it stands under another window's heading. */
const datesOf = (at, { window }) => window !== windowNames[at] && `${data.windows[windowNames.indexOf(window)].dates}: `;

function alertList(at, alerts, current) {
  const item = (alert) => {
    const words = link(alertView(alert), [datesOf(at, alert), alert.message, ALERT_STATES[alert.state]]);
    if (alert === current) words.ariaCurrent = "true";
    return element("li", {}, [tag(alert.kind, alert.incident ? "alert" : "plain"), words]);
  };
  return element("ul", { className: "alerts" }, alerts.map(item));
}

function incidentList(at, incidents) {
  const item = ({ id, summary, state, alerts: own }) => {
    const alerts = own.map((place) => data.alerts[place]);
    return element("li", {}, [
      alerts.length > 0 && datesOf(at, alerts[0]),
      alerts.length ? link(alertView(alerts[0]), [summary]) : summary,
      element("div", { className: "small" }, [
        tag(id, "alert"),
        state !== "open" && tag(state === "snoozed" ? state : `now ${state}`, "plain"),
        alerts.length > 1 && folded(counted(alerts.length, "alert"), [alertList(at, alerts)]),
      ]),
    ]);
  };
  return element("ul", { className: "incidents" }, incidents.map(item));
}

/** Those on the table as a whole stay in view, as they often explain the rest, which are folded by kind. */
function findingLists(at) {
  const { findings, leftOut } = data.windows[at];
  const alerts = findings.map((place) => data.alerts[place]);
  const isInView = ({ feature, segment }) => alerts.length <= FINDINGS_SHOWN || (feature == null && !segment);
  const groups = groupBy(alerts.filter((alert) => !isInView(alert)), ({ kind, segment }) => (segment ? "in segments" : `of ${kind}`));
  return [
    alerts.length && element("h3", {}, [`${counted(alerts.length, "finding")} opened no incident`]),
    alertList(at, alerts.filter(isInView)),
    ...[...groups].map(([name, own]) => folded(`${counted(own.length, "finding")} ${name}`, [alertList(at, own)])),
    leftOut && paragraph(`This page has no room for ${counted(leftOut, "more alert")}. History has them all.`),
  ];
}

function selectionSummary(at) {
  const { selection } = data.windows[at];
  if (!selection?.features.length) return [data.label && paragraph("No features have been chosen.")];
  const { features, before, scores, margins } = selection;
  const chips = (shown, kind) => [
    ...shown.slice(0, CHIPS_SHOWN).map((place) => link(featureView(at, data.features[place]), [data.features[place]], `chip ${kind}`)),
    shown.length > CHIPS_SHOWN && element("span", {}, [`and ${shown.length - CHIPS_SHOWN} more ${kind}`]),
  ];
  const scoreRows = ["Chosen features", "Previous selection", "All features"].flatMap((name, row) => {
    const margin = margins[row] && ` ± ${formatScore(margins[row])}`;
    return isMeasured(scores[row]) ? [element("dt", {}, [name]), element("dd", {}, [formatScore(scores[row]), margin])] : [];
  });
  return [
    element("h3", {}, [selection.headline, scoreRows.length && `: ${selection.comparison.toLowerCase()}`]),
    element("div", { className: "chips" }, [
      ...chips(features.filter((place) => !before.includes(place)), "new"),
      ...chips(features.filter((place) => before.includes(place)), "kept"),
      ...chips(before.filter((place) => !features.includes(place)), "dropped"),
    ]),
    scoreRows.length && element("dl", {}, scoreRows),
    scoreRows.length && paragraph(`${selection.metric} on rows that the search never saw, with 95% intervals.`, "small"),
    selection.window !== windowNames[at] && paragraph(`Chosen on ${selection.dates}.`, "small"),
  ];
}

function showAnswers(at) {
  const { answers, incidents, notes } = data.windows[at];
  const later = incidents.slice(INCIDENTS_SHOWN);
  const evidence = {
    health: [],
    broken: [
      incidents.length && incidentList(at, incidents.slice(0, INCIDENTS_SHOWN)),
      later.length && folded(`${later.length} more`, [incidentList(at, later)]),
      ...findingLists(at),
    ],
    advice: selectionSummary(at),
  };
  for (const [name, { headline, tone, lines }] of Object.entries(answers)) {
    fill(`#${name} > div`, [paragraph(headline, `answer ${tone}`), ...lines.map((line) => paragraph(line)), ...evidence[name]]);
  }
  fill("#notes", notes.map((note) => element("li", {}, [note])));
}
