// The server draws every screen. This keeps the page in step with it, and the modules add what only a browser can do.
import "./checklists.js";
import "./clipboard.js";
import "./uploads.js";
import { all, complain, on, one, speak } from "./page.js";

const unanswered = new Set(); // the changes that were sent
let awaitedLink = null;
let sent = null;
let hadFocus = null;

const isChange = (event) => event.detail.ctx?.sourceElement.id === "form";

on("htmx:before:request", (event) => {
  if (!isChange(event)) return;
  unanswered.add(event.detail.ctx);
  sent = { field: document.activeElement, value: document.activeElement.value };
});

// A slow answer about an older analysis never replaces a newer one.
on("htmx:after:request", (event) => {
  const asker = event.detail.ctx.sourceElement;
  if (asker.matches(".poll") && (unanswered.size || !asker.isConnected)) event.preventDefault();
});

on("htmx:before:swap", (event) => {
  unanswered.delete(event.detail.ctx);
  hadFocus = document.activeElement;
  // Results come in stages, and a page that shrank between them would lose the reader's place.
  document.body.style.minHeight = `${scrollY + innerHeight}px`;
});

on("htmx:finally:request", (event) => {
  unanswered.delete(event.detail.ctx);
  if (!isChange(event) || unanswered.size) return;
  awaitedLink?.click();
  awaitedLink = null;
});

// Leaving a field sends it, so a link that is clicked at that moment waits for the new address.
on("click", (event) => {
  const link = event.target.closest("#page a[href]");
  if (!link || !unanswered.size || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  awaitedLink = link.cloneNode();
});

on("htmx:after:swap", () => {
  const file = one("[data-follow]");
  file?.removeAttribute("data-follow");
  file?.click();
  settle();
});

function settle() {
  showWhatTheServerHolds();
  for (const error of all("details .error")) error.closest("details").open = true;
  for (const scroller of all(".fitline > div, .ticks, pre")) {
    if (scroller.scrollWidth > scroller.clientWidth) scroller.tabIndex = 0;
  }
  if (hadFocus?.isConnected === false) one("#results").focus({ preventScroll: true });
  if (one("#results[aria-busy=false]")) {
    document.body.style.minHeight = "";
    speak(one("#verdict h2")?.textContent ?? "");
  }
}

// Morphing sets attributes, which a control ignores once the user has touched it.
function showWhatTheServerHolds() {
  if (unanswered.size || !sent) return;
  for (const box of all("#form [type=checkbox]")) box.checked = box.defaultChecked;
  for (const select of all("#form select")) {
    select.selectedIndex = Math.max([...select.options].findIndex((option) => option.defaultSelected), 0);
  }
  for (const field of all("#form :is([type=text], [type=number], textarea)")) {
    const isBeingTyped = field === document.activeElement && (field !== sent.field || field.value !== sent.value);
    if (!isBeingTyped && field.value !== field.defaultValue) field.value = field.defaultValue;
  }
  sent = null;
}

on("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.dataset?.enter) return;
  event.preventDefault();
  document.getElementById(event.target.dataset.enter).click();
});

on("click", (event) => {
  if (event.target.matches("[data-dismiss]")) event.target.closest(".toast").hidden = true;
});

on("htmx:error", () => complain("fitline has stopped. Start it again, and open the new address that it prints."));
on("htmx:response:error", (event) => {
  const { response, text } = event.detail.ctx;
  complain(response.headers.get("content-type")?.startsWith("text/plain") ? text : "That page is gone.");
});

// Storage belongs to one port, unlike a cookie, so only this browser finds its way back from the bare address.
if (document.body.dataset.root) localStorage.setItem("root", document.body.dataset.root);
else if (location.pathname === "/" && localStorage.getItem("root")) {
  location.replace(`${localStorage.getItem("root")}/latest`);
}
settle();
