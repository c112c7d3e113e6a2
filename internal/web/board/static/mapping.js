// The Map dialog. It saves only a mapping whose preview is on the screen.

import {newKey, once, send} from "./api.js";

const ignore = "-ignore";
const remove = "-remove";

function element(name, text, className = "") {
  return Object.assign(document.createElement(name), {textContent: text, className});
}

function readPairs(text) {
  const pairs = text.split("\n").filter((line) => line.trim()).map((line) => {
    const split = line.match(/^(.+?)=(.+)$/);
    if (!split) throw new Error(`Write “${line.trim()}” as theirs = ours.`);
    return [split[1].trim(), split[2].trim()];
  });
  return Object.fromEntries(pairs);
}

const writePairs = (pairs) => Object.entries(pairs ?? {}).map((pair) => pair.join(" = ")).join("\n");

function requestOf(fields) {
  const code = {sender: fields.sender.value, system: fields.system.value, code: fields.code.value};
  if (fields.measure.value === remove) {
    return {preview: "POST /codes/preview-removal", save: "DELETE /codes?" + new URLSearchParams(code), body: code};
  }
  const body = {...code, measure: ""};
  if (fields.measure.value !== ignore) {
    Object.assign(body, {measure: fields.measure.value, unit: fields.unit.value.trim(), units: readPairs(fields.units.value), answers: readPairs(fields.answers.value)});
  }
  return {preview: "POST /codes/preview", save: "PUT /codes", body};
}

function showResult(result) {
  const zone = document.documentElement.dataset.zone;
  const at = new Date(result.effective_at).toLocaleString("en-GB", {timeZone: zone, dateStyle: "medium", timeStyle: "short"});
  const sent = element("div", `${result.value} ${result.unit ?? ""}`);
  sent.append(element("small", `${result.label}, ${at}`));
  const outcome = element("div", "");
  for (const reading of result.withdraws) outcome.append(element("div", "Takes off " + reading.text));
  for (const reading of result.keeps) outcome.append(element("div", "Keeps " + reading.text));
  for (const reading of result.charts) {
    outcome.append(reading.implausible ? element("div", `Charts ${reading.text}, which is implausible`, "error") : element("div", "Charts " + reading.text));
  }
  if (result.reason) outcome.append(element("div", "Not charted: " + result.reason));
  for (const summary of result.pages) outcome.append(element("div", "Pages: " + summary, "error"));
  const row = element("div", "", "row pair");
  row.append(sent, outcome);
  return row;
}

function showPreview(preview) {
  if (preview.results.length === 0) {
    return [element("p", preview.complete ? "No stored message has this code. Check the sender and the code." : "None of the newest messages has this code.")];
  }
  const scope = preview.complete ? "Of all its stored results" : "Of its newest results (older ones change too)";
  const counts = `${scope}: ${preview.charted} charted, ${preview.amended} amended, ${preview.withdrawn} withdrawn and ${preview.held} held.`;
  const dangers = `Implausible: ${preview.implausible}. Would page: ${preview.pages}.`;
  const results = Object.assign(element("div", "", "preview"), {tabIndex: 0, role: "group", ariaLabel: "Results"});
  results.append(...preview.results.map(showResult));
  return [element("p", counts), element("div", dangers, preview.implausible + preview.pages > 0 ? "error" : ""), results];
}

export function handleMapping(dialog) {
  const form = dialog.querySelector("form");
  const fields = form.elements;
  const shown = form.querySelector("[data-preview]");
  const button = form.querySelector("button.primary");
  let previewed = null;

  function forgetPreview() {
    previewed = null;
    shown.replaceChildren();
    button.textContent = "Preview";
    form.querySelector("[data-details]").hidden = ["", ignore, remove].includes(fields.measure.value);
  }

  function open(code) {
    form.reset();
    form.querySelector("p.error").hidden = true;
    const about = code.code ? `${code.code}${code.label ? ` “${code.label}”` : ""} from ${code.sender}${code.reason ? ": " + code.reason : ""}.` : "";
    form.querySelector("[data-about]").textContent = about;
    form.querySelector("[data-naming]").hidden = Boolean(code.code);
    for (const name of ["sender", "system", "code", "unit"]) fields[name].value = code[name] ?? "";
    fields.measure.value = code.measure === "" ? ignore : code.measure ?? "";
    fields.measure.querySelector(`[value="${remove}"]`).disabled = typeof code.measure !== "string";
    fields.units.value = writePairs(code.units);
    fields.answers.value = writePairs(code.answers);
    forgetPreview();
    dialog.showModal();
  }

  async function submit() {
    const request = requestOf(fields);
    const asked = JSON.stringify(request);
    if (asked === previewed) {
      await send(request.save, request.save.startsWith("PUT") ? request.body : undefined, newKey());
      location.assign("/operations/mappings");
      return "leaving";
    }
    const preview = await send(request.preview, request.body, newKey());
    if (asked !== JSON.stringify(requestOf(fields))) return;
    shown.replaceChildren(...showPreview(preview));
    previewed = asked;
    button.textContent = "Save";
  }

  document.addEventListener("click", ({target}) => {
    const code = target.closest("[data-map]")?.dataset.map;
    if (code) open(JSON.parse(code));
  });
  // The second click of a double click must not save what the first has only just previewed.
  button.addEventListener("click", (event) => {
    if (event.detail > 1) event.preventDefault();
  });
  form.addEventListener("input", forgetPreview);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, submit);
  });
}
