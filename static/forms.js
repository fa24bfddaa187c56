// The second click of a double click would send a form again, or press what the next page has there.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("form button")) {
    event.preventDefault();
    event.stopPropagation();
  }
}, true);

// An error may be below the fold of a long form.
document.querySelector(".errorlist")?.scrollIntoView({ block: "center" });

// The rest is for a form that the server draws again when a choice brings other fields.
const redrawn = () => document.querySelector("form[data-redrawn]");
const touched = new Set();
let focused;
let opened = [];

// The server drew the form as it was sent, and more may have been typed since.
function catchUp(old) {
  const fresh = document.getElementById(old.id);
  if (!fresh) return;
  if (old.type === "checkbox" || old.type === "radio") fresh.checked = old.checked;
  else if (old.type !== "file") fresh.value = old.value;
  if (old === focused && old.selectionStart != null) {
    fresh.setSelectionRange?.(old.selectionStart, old.selectionEnd);
  }
}

// A choice goes unheard if it is made before the scripts have loaded, and a search if the form is
// redrawn while it waits for more letters.
function redrawIfBehind() {
  const isChanged = (field) => {
    if (field.type === "radio") return field.checked !== field.defaultChecked;
    return field.value !== (field.defaultValue ?? (field.querySelector("[selected]") ?? field.options[0])?.value);
  };
  const field = [...redrawn().querySelectorAll("[hx-post]")].find(isChanged);
  if (field) htmx.trigger(field, field.type === "search" ? "input" : "change");
}

if (redrawn()) {
  addEventListener("load", () => document.querySelector(".htmx-request") || redrawIfBehind());
  const on = (name, act) => document.addEventListener(name, (event) => {
    if (event.target.closest?.("form[data-redrawn]")) act(event);
  });
  on("input", (event) => touched.add(event.target));
  on("htmx:beforeSend", () => touched.clear());
  on("htmx:beforeSwap", () => {
    focused = document.activeElement;
    opened = [...redrawn().querySelectorAll("details[open]")].map((fold) => fold.id);
  });
  on("htmx:afterSwap", () => {
    touched.forEach(catchUp);
    for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
  });
  on("htmx:afterSettle", redrawIfBehind);
  // Sent as a page, it shows what is wrong: that the session has ended, say.
  on("htmx:responseError", () => redrawn().requestSubmit(redrawn().elements.redraw));
}
