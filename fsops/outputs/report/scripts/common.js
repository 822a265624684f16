// The scripts of this folder are joined into one module. Users' text reaches the page only through text nodes,
// attributes and the canvas, never as markup.

const find = (selector) => document.querySelector(selector);
const packed = Uint8Array.from(atob(find("#data").textContent), (letter) => letter.charCodeAt(0));
const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"))).json();

const WHOLE = "";
// Windows are known by their position in `data.windows`, and features by their place in `data.features`.
const windowNames = data.windows.map((window) => window.name);
const newest = data.windows.length - 1;
const places = data.features.map((_, place) => place);
const scoresBySegment = new Map(data.scores);

const scoresOf = (at, segment = WHOLE) => scoresBySegment.get(segment)?.[at] ?? {};
/** The newest window whose labels were in when this one was reviewed. */
const labelledOf = (at) => (windowNames.includes(data.windows[at].labelled) ? windowNames.indexOf(data.windows[at].labelled) : at);
const isChosen = (at, place) => data.windows[at].selection?.features.includes(place) ?? false;

/** The alerts that a window's overview lists. */
function newsOf(at) {
  const { incidents, findings } = data.windows[at];
  return [...incidents.flatMap((incident) => incident.alerts), ...findings].map((place) => data.alerts[place]);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}

const NOT_MEASURED = "–";
const numberFormat = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? NOT_MEASURED : format(value));
};
const wholeOrDigits = (digits) => ({ maximumSignificantDigits: digits, maximumFractionDigits: 0, roundingPriority: "morePrecision" });
const formatNumber = numberFormat(wholeOrDigits(3));
const formatPrecisely = numberFormat(wholeOrDigits(5));
const formatScore = numberFormat({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
const formatFixed = numberFormat({ minimumFractionDigits: 4, maximumFractionDigits: 4 });
const formatShare = numberFormat({ style: "percent", ...wholeOrDigits(3) });
const counted = (number, noun) => `${formatNumber(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Long names often share their start, so the middle goes. */
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most / 2 - 1)}…${text.slice(-most / 2)}` : text);
const sum = (values) => values.reduce((total, value) => total + value, 0);
const isMeasured = (value) => value != null;
const largestFirst = (values) => places.toSorted((a, b) => (values[b] ?? -Infinity) - (values[a] ?? -Infinity) || 0);

/** Children that are false, empty or null are left out. */
function element(tag, properties = {}, children = []) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

/** A long name's children, which let it wrap between its words. */
const wrappable = (name) => name.split(/(?<=[_.=])/).flatMap((word) => [word, element("wbr")]);
const fill = (selector, children) => find(selector).replaceChildren(...children.filter(Boolean));
const paragraph = (text, className = "") => element("p", { className }, [text]);
const tag = (text, kind) => element("span", { className: `tag ${kind}` }, [text]);

/** A menu of [text, value] pairs, shown only where it offers a choice. */
function offer(selector, options, value) {
  fill(selector, options.map(([text, own]) => new Option(text, own)));
  Object.assign(find(selector), { hidden: options.length < 2, value });
}
