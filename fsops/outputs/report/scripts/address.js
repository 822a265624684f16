// A view is an object of texts, and its address is that object after the "#". Without a feature or an alert, it is
// the window's overview. Its keys are window, segment, feature, alert, label, and for the heat map columns and measure.

const addressOf = (view) => `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;
const viewAt = (address) => Object.fromEntries(new URLSearchParams(address.slice(1)));
const currentView = () => viewAt(location.hash);

const link = (view, children, className = "") => element("a", { href: addressOf(view), className }, children);
const featureView = (at, feature, segment) => ({ window: windowNames[at], segment, feature });
const alertView = ({ window, segment, feature, key }) => ({ window, segment, feature, alert: key });

/** In a sandboxed frame a link's "#" would load the surrounding page, so the address is set by hand. */
function go(view, method = "pushState") {
  history[method](null, "", location.href.split("#")[0] + addressOf(view));
  show();
}

function followLink(event) {
  const address = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!address || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(viewAt(address));
}
