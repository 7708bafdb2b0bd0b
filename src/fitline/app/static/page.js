export const one = (selector) => document.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

// While capturing, so that a handler can keep an event from the form.
export const on = (name, handler) => document.addEventListener(name, handler, true);

export function speak(words) {
  if (one("#spoken").textContent !== words) one("#spoken").textContent = words;
}

export function complain(words) {
  one("#trouble").hidden = false;
  one("#trouble span").textContent = words;
}
