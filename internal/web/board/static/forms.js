// Sends forms and buttons to the API. A form names its route in data-api, or takes it from the button that opened its dialog.

import {decimal, instant, newKey, once, send} from "./api.js";
import {refresh} from "./live.js";
import {fit, threshold} from "./units.js";

const readers = {number: Number, boolean: (text) => text === "true", decimal, threshold, "datetime-local": instant};

function bodyOf(form, fixed) {
  const body = JSON.parse(fixed ?? "{}");
  for (const field of form.querySelectorAll("[name]:enabled")) {
    const text = field.value.trim();
    // The browser takes spaces for a value.
    if (text === "" && field.required) throw new Error(`${field.labels[0]?.firstChild.textContent.trim() ?? field.name} must not be blank.`);
    if (text === "") continue;
    const path = field.name.replace(/\$(\w+)/, (_, name) => form.querySelector(`[data-path=${name}]`).value).split(".");
    const name = path.pop();
    const parent = path.reduce((object, key) => object[key] ??= {}, body);
    if (field.type === "checkbox") parent[name] = (parent[name] ?? []).concat(field.checked ? text : []);
    else parent[name] = (readers[field.dataset.type ?? field.type] ?? String)(text, form);
  }
  return form.dataset.wrap ? {[form.dataset.wrap]: [body]} : body;
}

// What the button that last opened each form said, and the key that makes sending it again safe.
const pending = new WeakMap();

function open(button) {
  const dialog = document.getElementById(button.dataset.open);
  const form = dialog.querySelector("form");
  form.reset();
  form.querySelector("p.error").hidden = true;
  pending.set(form, {...button.dataset});
  for (const slot of ["title", "about"]) {
    form.querySelector(`[data-${slot}]`)?.replaceChildren(button.dataset[slot] ?? "");
  }
  for (const field of form.querySelectorAll("[name], [data-path]")) {
    // The button is in the live part of the page, so it knows what is so now.
    const current = button.getAttribute("data-fill-" + (field.name || field.dataset.path));
    if (current === null) continue;
    if (field.type === "checkbox") field.checked = current.split(" ").includes(field.value);
    else field.value = current;
  }
  const offer = button.dataset.offer ?? form.querySelector("option[data-offer]:checked")?.dataset.offer;
  if (offer) fit(form, offer);
  dialog.showModal();
}

function warnIfOutdated(answer) {
  if (answer.outdated) alert("Not answered yet: an alert got worse, or called again, after your screen was drawn. Read it as it is now, and answer again.");
}

function warnIfStillHeld(answer) {
  if (answer.dismissed === undefined) return;
  if (answer.paging) alert(`Left held, because an alert about them has not been resolved: ${answer.paging}.`);
  if (answer.more) alert("Not all were dismissed in the time. Dismiss the rest again.");
}

async function submit(form, button) {
  const request = {key: newKey(), ...form.dataset, ...pending.get(form)};
  pending.set(form, request);
  // Each button of a response is a whole answer.
  const {step, choice} = button?.dataset ?? {};
  const answer = await send(request.api, {...bodyOf(form, request.body), step, choice}, request.key).catch((error) => {
    if (error.refused) request.key = newKey();
    throw error;
  });
  if (request.then) {
    location.assign(request.then.replace("{id}", answer.id));
    return "leaving";
  }
  const dialog = form.closest("dialog");
  dialog?.close();
  warnIfStillHeld(answer);
  const refreshed = refresh();
  warnIfOutdated(answer);
  // A dialog may be opened again before the page has caught up, and must not be busy then.
  if (!dialog) await refreshed;
}

async function press(button) {
  if (button.ariaBusy === "true" || button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  button.ariaBusy = "true";
  try {
    const answer = await send(button.dataset.send, button.dataset.body && JSON.parse(button.dataset.body), newKey());
    await refresh();
    warnIfOutdated(answer);
  } catch (error) {
    alert(error.message);
  }
  button.ariaBusy = "false";
}

export function handleForms() {
  document.addEventListener("click", ({target}) => {
    const button = target.closest("button");
    if (button?.dataset.open) open(button);
    else if (button?.dataset.send) press(button);
    else if (button?.hasAttribute("data-print")) print();
    else if (button?.hasAttribute("data-close")) button.closest("dialog").close();
  });
  document.addEventListener("change", ({target}) => {
    const offer = target.selectedOptions?.[0]?.dataset.offer;
    if (offer) fit(target.form, offer);
  });
  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (event.defaultPrevented || !form.dataset.api && !pending.has(form)) return;
    event.preventDefault();
    once(form, () => submit(form, event.submitter));
  });
}
