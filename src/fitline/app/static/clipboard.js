// Copying a table, so that it pastes into Word as a table, and code.
import { all, complain, on, speak } from "./page.js";

const RULE = "1pt solid black";

// Word knows nothing of this page's style sheet, so the rules go on the cells.
function asPasted(holder) {
  const copy = holder.querySelector(".fitline").cloneNode(true);
  const add = (selector, style) => {
    for (const own of all(selector, copy)) own.setAttribute("style", `${own.getAttribute("style") ?? ""};${style}`);
  };
  add("table", "border-collapse:collapse");
  add("th, td", "padding:2pt 6pt;font-weight:normal");
  add("thead tr:first-child th", `border-top:${RULE}`);
  add("thead tr:last-child th, tbody tr:last-child td", `border-bottom:${RULE}`);
  // Excel would run a name such as =A1, and read (0.13) as negative.
  for (const cell of all("th, td, p", copy)) {
    if (!/^-?[\d.,]+$/.test(cell.textContent)) {
      cell.setAttribute("style", `${cell.getAttribute("style") ?? ""};mso-number-format:'\\@'`);
    }
  }
  return { "text/html": copy.innerHTML, "text/plain": holder.dataset.pasted };
}

on("click", async ({ target: button }) => {
  if (!button.matches("[data-copy]")) return;
  const forms =
    button.dataset.copy === "table"
      ? asPasted(button.closest(".table"))
      : { "text/plain": button.closest(".listing").querySelector("pre").textContent };
  const blobs = Object.entries(forms).map(([type, text]) => [type, new Blob([text], { type })]);
  try {
    await navigator.clipboard.write([new ClipboardItem(Object.fromEntries(blobs))]);
  } catch {
    return complain("The browser did not allow copying. Select the text and copy it, or download it.");
  }
  speak("Copied.");
  button.classList.add("done");
  setTimeout(() => button.classList.remove("done"), 1500);
});
