// A key presses the element that lists it under data-keys. Ctrl+Enter presses data-submits.
let leaving = false;

// Until the next page is here, a second press would choose again for the one that is going.
addEventListener("pageshow", () => (leaving = false));
addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    return document.querySelector("[data-submits]")?.click();
  }
  const modified = event.altKey || event.ctrlKey || event.metaKey || event.shiftKey;
  if (leaving || modified || event.repeat || event.target.matches("input, textarea, select")) return;
  const listed = (element) => element.dataset.keys.split(" ").includes(event.key);
  const element = [...document.querySelectorAll("[data-keys]")].find(listed);
  if (element) {
    event.preventDefault();
    leaving = true;
    element.click();
  }
});
