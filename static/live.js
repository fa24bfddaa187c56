// Keeps #content true, by fetching the page again every data-every seconds for as long as it says so.
// Nodes are changed in place, so the reader's place, selection, open folds and
// typing all survive. (Libraries match nodes by id, which a method's own panel need not give.)
const KNOWN_BY_TEXT = "section, details, tr, li, p, pre, h2, h3, a, button";
const PATIENCE_MS = 15000;
const region = document.getElementById("content");
const warning = document.getElementById("not-live");
let updated = new Date();

// Without digits, since "3 cases" is still the same paragraph when it says "4 cases".
function firstWords(element) {
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const letters = texts.currentNode.data.slice(0, 200).replace(/\P{L}/gu, "");
    if (letters) return letters;
  }
  return "";
}

function identity(node) {
  if (!(node instanceof Element)) return `after ${node.previousElementSibling && identity(node.previousElementSibling)}`;
  const told = node.matches(KNOWN_BY_TEXT) ? firstWords(node) : node.getAttribute("class");
  return `${node.nodeName} ${node.getAttribute("id") ?? node.getAttribute("name") ?? told}`;
}

function update(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) return void (old.data = fresh.data);
  // A field is the reader's. The token is not, and signing in again changes it.
  if (old.matches("input:not([name=csrfmiddlewaretoken]), textarea, select")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const unmatched = Map.groupBy(old.childNodes, identity);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(identity(node))?.shift(), node]);
  for (const gone of [...unmatched.values()].flat()) gone.remove();
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) update(kept, node);
  }
}

// The browser holds the top of the window still, but a reader with a selection is looking at that.
function holdingTheSelection(change) {
  const selection = getSelection();
  const place = () => (selection.isCollapsed ? null : selection.getRangeAt(0).getBoundingClientRect());
  const before = place();
  change();
  if (before && place() && before.bottom > 0 && before.top < innerHeight) scrollBy(0, place().top - before.top);
}

// Gives what went wrong, if anything did.
async function refresh() {
  let response, text;
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    response = await fetch(location.href, { headers: { "Assay-Live": "1" }, cache: "no-store", signal });
    text = await response.text();
  } catch {
    return "no-answer";
  }
  if (new URL(response.url).pathname === warning.dataset.login) return "signed-out";
  if (!response.ok) return response.status < 500 ? "refused" : "no-answer";
  const fresh = new DOMParser().parseFromString(text, "text/html").getElementById("content");
  if (!fresh) return "refused";
  holdingTheSelection(() => update(region, fresh));
  htmx.process(region);
  updated = new Date();
}

function tell(fault) {
  warning.hidden = !fault;
  warning.querySelector("time").textContent = updated.toLocaleTimeString();
  for (const each of warning.querySelectorAll("[data-fault]")) each.hidden = each.dataset.fault !== fault;
}

async function keepTrue() {
  let took = 0;
  while (region.dataset.every) {
    // A page that is slow to make is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.max(1000 * region.dataset.every, 2 * took)));
    if (document.hidden) await new Promise((resolve) => addEventListener("visibilitychange", resolve, { once: true }));
    const began = performance.now();
    const fault = await refresh();
    took = fault ? 0 : performance.now() - began;
    tell(fault);
  }
}

keepTrue();
