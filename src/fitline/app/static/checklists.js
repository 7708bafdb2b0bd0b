// Finding and ticking among many columns.
import { all, on } from "./page.js";

function narrow(search) {
  const sought = search.value.trim().toLowerCase();
  for (const label of all(".ticks label", search.closest("fieldset"))) {
    label.hidden = !label.textContent.toLowerCase().includes(sought);
  }
}

on("input", (event) => event.target.matches("[data-narrows]") && narrow(event.target));
on("change", (event) => event.target.matches("[data-narrows]") && event.stopPropagation());
on("htmx:after:swap", () => all("[data-narrows]").forEach(narrow));

on("click", (event) => {
  if (!event.target.matches("[data-tick]")) return;
  const list = event.target.closest("fieldset");
  for (const box of all(".ticks label:not([hidden]) input", list)) box.checked = event.target.dataset.tick === "all";
  list.dispatchEvent(new Event("change", { bubbles: true }));
});
