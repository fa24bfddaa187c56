// Keeps what was typed into a form until it is sent, over a reload, Back or a visit to another page.
// It stays in this tab's storage. A form is known by its data-unsent, or else by its page, and a
// field by its data-of, or else by its name.
const TICKED = "[type=checkbox], [type=radio]";
// Consent is given anew each time. Such a box is named accept_…, or has autocomplete off.
const CONSENT = "[name^=accept_], [autocomplete]";
const TYPED = `textarea, select, input:is([type=text], [type=number], :not([type]), ${TICKED}):not(${CONSENT})`;
const REFUSAL = "[role=alert].error, .errorlist, input[name=unsent]";
const notice = document.getElementById("unsent");
const STORE = `unsent/${notice.dataset.user}`;

// Each entry has the text, and the texts that the server had put in the field under it.
function withKept(change) {
  try {
    const kept = JSON.parse(sessionStorage.getItem(STORE) ?? "{}");
    change(kept);
    sessionStorage.setItem(STORE, JSON.stringify(kept));
  } catch (error) {
    if (!(error instanceof DOMException)) throw error; // Storage that is full or off stops no form.
  }
}

// A form that the server redraws has fields that come and go, so it is kept whole.
const redrawn = () => document.querySelector("form[data-redrawn]");
const isKept = (field) => field.name && field.matches?.(TYPED) && field.form?.matches("[method=post]:not([data-redrawn])");
const fieldsIn = (root) => [...root.querySelectorAll(TYPED)].filter(isKept);
// A form's fields hide its properties of the same name, and one is called "dataset".
const formKey = (form) => `${form.getAttribute("data-unsent") ?? location.pathname + location.search}\n`;
const keyOf = (field) => formKey(field.form) + (field.dataset.of ?? field.name) + (field.type === "checkbox" ? `=${field.value}` : "");
// The text of a checkbox, or of a group of radio buttons, is the value that is ticked.
const group = (field) => (field.type === "radio" ? fieldsIn(field.form).filter((each) => each.name === field.name) : [field]);
const ticked = (field, state) => group(field).find((each) => each[state])?.value ?? "";
const textOf = (field) => (field.matches(TICKED) ? ticked(field, "checked") : field.value);
const served = (field) =>
  field.matches(TICKED) ? ticked(field, "defaultChecked") : field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value;

function keep(field) {
  withKept((kept) => {
    const over = new Set([...(kept[keyOf(field)]?.over ?? []), served(field)]);
    if (textOf(field) === served(field)) delete kept[keyOf(field)];
    else kept[keyOf(field)] = { text: textOf(field), over: [...over] };
  });
}

function keepWhole() {
  const left = [...redrawn().querySelectorAll(`[name=csrfmiddlewaretoken], :is(${TICKED}):is(${CONSENT})`)].map((field) => field.name);
  const fields = [...new FormData(redrawn())].filter(([name, value]) => typeof value === "string" && !left.includes(name));
  withKept((kept) => (kept[formKey(redrawn())] = { fields }));
}

// Only the server can draw the fields that they belong in.
function restoreWhole(kept) {
  const [{ type }] = performance.getEntriesByType("navigation");
  // A form that has just come back from the server is newer than what was kept.
  if (redrawn().matches("[data-redrawn=sent]") && type === "navigate") return queueMicrotask(keepWhole);
  const entry = kept[formKey(redrawn())];
  if (!entry) return;
  const values = new FormData();
  for (const [name, value] of entry.fields) values.append(name, value);
  htmx.ajax("POST", location.href, { source: document.getElementById("recall"), values }).then(() => say("restored"));
}

function say(name, text = "") {
  const part = notice.querySelector(`[data-says=${name}]`);
  notice.hidden = part.hidden = false;
  part.querySelector("span")?.append(text);
}

function restore(kept) {
  if (redrawn()) restoreWhole(kept);
  const fields = fieldsIn(document);
  for (const field of fields) {
    const entry = kept[keyOf(field)];
    if (!entry || entry.text.trim() === served(field)?.trim()) continue;
    if (field.type === "radio" && field.value !== entry.text) continue;
    // Put back over a newer text, it would undo that unseen.
    if (!entry.over.includes(served(field))) say("overtaken", `\n${entry.text}`);
    else if (!field.options || [...field.options].some((each) => each.value === entry.text)) {
      if (field.matches(TICKED)) field.checked = entry.text === field.value;
      else field.value = entry.text;
      field.closest("details")?.setAttribute("open", "");
      field.dispatchEvent(new Event("change", { bubbles: true }));
      say("restored");
    }
  }
  const here = new Set(fields.map(keyOf));
  const paged = document.querySelector("form[data-paged]");
  const others = paged ? Object.keys(kept).filter((key) => key.startsWith(formKey(paged)) && !here.has(key)) : [];
  if (others.length) say("elsewhere", others.length);
}

// What was sent is forgotten only once the answer shows that it was taken.
function settle(kept) {
  const [{ type, responseStatus }] = performance.getEntriesByType("navigation");
  const taken = type === "navigate" && !(responseStatus >= 400) && !document.querySelector(REFUSAL);
  for (const [key, entry] of Object.entries(kept)) {
    if (entry.sent && taken) delete kept[key];
    delete entry.sent;
  }
}

addEventListener("input", ({ target }) => isKept(target) && keep(target));
for (const name of ["input", "htmx:afterSettle"]) {
  addEventListener(name, ({ target }) => target.closest?.("form[data-redrawn]") && keepWhole());
}
addEventListener("submit", ({ target, submitter }) => {
  // The last of several pages sends the work of those before it, whose addresses start alike.
  const earlier = submitter?.dataset.sends;
  if (earlier) withKept((kept) => Object.keys(kept).forEach((key) => key.startsWith(earlier) && (kept[key].sent = true)));
  if (target.matches(".who")) return withKept((kept) => Object.keys(kept).forEach((key) => delete kept[key]));
  withKept((kept) => fieldsIn(target).forEach((field) => kept[keyOf(field)] && (kept[keyOf(field)].sent = true)));
});
notice.querySelector("button").addEventListener("click", () => {
  const forms = new Set([...fieldsIn(document).map((field) => field.form), redrawn()].filter(Boolean));
  withKept((kept) => {
    for (const key of Object.keys(kept)) if ([...forms].some((form) => key.startsWith(formKey(form)))) delete kept[key];
  });
  if (redrawn()) return location.replace(location.href);
  for (const form of forms) HTMLFormElement.prototype.reset.call(form);
  notice.hidden = true;
});
withKept(settle);
addEventListener("DOMContentLoaded", () => withKept(restore));
