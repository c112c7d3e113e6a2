// The bedside form: quick by keyboard, checked as it is typed, and kept until the server has it.

import {decimal, instant, newKey, now, once, send} from "./api.js";

// An older draft would pass for this round's observations.
const draftLasts = 30 * 60 * 1000;

// doubt says what is wrong with a number box, if anything.
function doubt(field) {
  const text = field.value.trim();
  if (!field.dataset.unit || text === "") return "";
  // A third decimal place is a slip in a vital sign, but a hospital's own measure may need it.
  const number = "fine" in field.dataset ? /^-?\d+([.,]\d{1,2}|\.\d+)?$/ : /^-?\d+([.,]\d{1,2})?$/;
  if (!number.test(text)) return /^-?\d+,\d{3,}$/.test(text) ? "Write it without the comma." : "Enter a number.";
  const value = Number(decimal(text));
  const {min, max} = field.dataset;
  if (value < Number(min) || value > Number(max)) return `Not plausible: expected ${min} to ${max}. Measure again.`;
  if (field.name === "diastolic_bp" && value >= parseFloat(field.form.elements.systolic_bp.value)) return "Must be below the systolic.";
  return "";
}

const noteOf = (field) => document.getElementById(field.name + "-note");

function check(field) {
  if (!field.dataset.unit) return true;
  const note = doubt(field);
  noteOf(field).textContent = note;
  field.ariaInvalid = String(note !== "");
  return note === "";
}

// restore leaves out a number that was typed before the hospital changed its unit.
function restore(field, {values, units = {}}) {
  const typed = values[field.name] ?? "";
  const isInAnotherUnit = typed !== "" && units[field.name] !== field.dataset.unit;
  field.value = isInAnotherUnit ? "" : typed;
  if (isInAnotherUnit && field.dataset.unit) noteOf(field).textContent = `The unit has changed since you typed ${typed}. Enter it again.`;
}

export function handleBedside(form) {
  const fields = [...form.querySelectorAll("[name]")];
  const stored = JSON.parse(sessionStorage.getItem(form.dataset.draft));
  const draft = stored && now() - stored.typedAt < draftLasts ? stored : {key: newKey(), values: {}};
  for (const field of fields) restore(field, draft);
  form.querySelector("details").open = fields.some((field) => field.value && field.closest("details"));
  const keep = () => {
    const units = Object.fromEntries(fields.map((field) => [field.name, field.dataset.unit]));
    Object.assign(draft, {values: Object.fromEntries(new FormData(form)), units, typedAt: now().getTime()});
    sessionStorage.setItem(form.dataset.draft, JSON.stringify(draft));
  };

  form.addEventListener("input", () => {
    // Changed values are a later set. The key stays, so that an earlier attempt that was saved is still found out.
    delete draft.sentAt;
    keep();
  });
  form.addEventListener("focusout", ({target}) => check(target));
  form.addEventListener("keydown", (event) => {
    const usual = fields.filter((field) => !field.closest("details"));
    if (event.key !== "Enter" || !usual.includes(event.target)) return;
    event.preventDefault();
    const next = usual[usual.indexOf(event.target) + 1];
    next ? next.focus() : form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, async () => {
      const wrong = fields.filter((field) => !check(field));
      wrong[0]?.focus();
      if (wrong.length) throw new Error("Not saved: correct or clear the marked values.");
      // The time is that of the first attempt, so that a repeat is the same request.
      const sentAt = draft.sentAt ?? now().toISOString();
      const taken = form.elements.taken.value;
      const observations = fields.filter((field) => field.dataset.measure && field.value.trim() !== "").map((field) => ({
        measure: field.dataset.measure, value: decimal(field.value.trim()), unit: field.dataset.unit,
        effective_at: taken ? instant(taken) : sentAt,
      }));
      if (!observations.length) throw new Error("Nothing has been entered.");
      if (new Set(observations.map(({measure}) => measure)).size < observations.length) throw new Error("Not saved: a value is both entered and marked as not taken.");
      draft.sentAt = sentAt;
      keep();
      await send(form.dataset.api, {observations}, draft.key).catch((error) => {
        if (error.refused) draft.key = newKey();
        keep();
        throw error;
      });
      sessionStorage.removeItem(form.dataset.draft);
      location.replace(form.dataset.then);
      return "leaving";
    });
  });
}
