// A file that is chosen or dropped goes to the server as it is, which answers with the address to go to.
import { complain, on, one } from "./page.js";

let request = null;

function send(file, zone) {
  if (file.size > Number(document.body.dataset.mostBytes)) return complain(document.body.dataset.tooLarge);
  const address = new URL(zone.dataset.upload, location);
  address.searchParams.set("name", file.name);
  request?.abort();
  request = new XMLHttpRequest(); // fetch cannot tell how much has been sent
  request.upload.onprogress = (event) => (one("#upload-share").value = event.loaded / (event.total || 1));
  request.onloadend = () => (one("#upload").hidden = true);
  request.onload = () => (request.status === 200 ? location.assign(request.responseText) : complain(request.responseText));
  request.onerror = () => complain("That could not be opened. It must be one file and not a folder, and fitline must still be running.");
  request.open("POST", address);
  request.send(file);
  one("#trouble").hidden = true;
  one("#upload").hidden = false;
}

const zoneAt = (element) => element.closest?.("[data-upload]") ?? one("[data-upload]");
const hasFiles = (event) => event.dataTransfer.types.includes("Files");

function sendChosen(input) {
  if (input?.files.length) send(input.files[0], zoneAt(input));
  if (input) input.value = "";
}

on("change", (event) => {
  if (event.target.type !== "file") return;
  event.stopPropagation();
  sendChosen(event.target);
});
sendChosen(one("[type=file]")); // in case that was quicker than this script

on("dragover", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  zoneAt(event.target).classList.add("over");
});

on("dragleave", (event) => zoneAt(event.target)?.classList.remove("over"));

on("drop", (event) => {
  if (!hasFiles(event)) return;
  event.preventDefault();
  const zone = zoneAt(event.target);
  zone.classList.remove("over");
  if (event.dataTransfer.files.length > 1) complain("Drop one file at a time.");
  else send(event.dataTransfer.files[0], zone);
});

on("click", (event) => event.target.id === "upload-cancel" && request.abort());
