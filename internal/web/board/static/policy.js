// The policy's editor. A draft is kept in this tab with the version that it was made from, and can replace no other.

import {newKey, once, send} from "./api.js";

export function handlePolicy(form) {
  const text = form.elements.yaml;
  const [numbers, culprit, overtaken] = ["numbers", "culprit", "overtaken"].map((name) => form.querySelector(`[data-${name}]`));
  const draftKey = form.dataset.draft;
  const draft = JSON.parse(sessionStorage.getItem(draftKey));
  const version = draft?.version ?? Number(form.dataset.replaces);

  function numberLines() {
    numbers.textContent = text.value.split("\n").map((_, i) => i + 1).join("\n");
    numbers.scrollTop = text.scrollTop;
  }

  function edit() {
    document.getElementById("policy-text").hidden = true;
    form.hidden = false;
    numberLines();
    text.focus();
  }

  function pointAt(line) {
    const lines = text.value.split("\n");
    if (line > lines.length) return;
    const start = lines.slice(0, line - 1).reduce((length, earlier) => length + earlier.length + 1, 0);
    culprit.textContent = `${line}: ${lines[line - 1]}`;
    culprit.hidden = false;
    text.focus();
    text.setSelectionRange(start, start + lines[line - 1].length);
    text.scrollTop = (line - 1) * parseFloat(getComputedStyle(text).lineHeight) - text.clientHeight / 2;
  }

  async function submit() {
    culprit.hidden = true;
    if ("latest" in form.dataset && text.value === text.defaultValue) throw new Error("Nothing has been changed.");
    // The API takes an empty policy for a mistake, but an earlier version may be the defaults.
    const yaml = text.value === "" && text.defaultValue === "" ? "{}" : text.value;
    await send("PUT /policy", {yaml, version}, newKey()).catch((error) => {
      const line = error.message.match(/\bline (\d+):/)?.[1];
      if (line) pointAt(Number(line));
      overtaken.hidden = error.status !== 409;
      throw error;
    });
    return leave();
  }

  function leave() {
    sessionStorage.removeItem(draftKey);
    location.assign("/policy");
    return "leaving";
  }

  document.querySelector("[data-edits]").addEventListener("click", edit);
  text.addEventListener("scroll", () => { numbers.scrollTop = text.scrollTop; });
  text.addEventListener("input", () => {
    sessionStorage.setItem(draftKey, JSON.stringify({yaml: text.value, version}));
    numberLines();
  });
  form.addEventListener("reset", leave);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, submit);
  });
  if (draft) {
    text.value = draft.yaml;
    overtaken.hidden = version === Number(form.dataset.replaces);
    edit();
  }
}
