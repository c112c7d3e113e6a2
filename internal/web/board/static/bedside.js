// The bedside form: quick by keyboard, checked as it is typed, and kept until the server has it.

import {decimal, instant, newKey, now, once, send} from "./api.js";

// An older draft would pass for this round's observations.
const draftLasts = 30 * 60 * 1000;

// doubt says what is wrong with a number box, if anything.
function doubt(field) {
  const text = field.value.trim();
  if (!field.dataset.unit || text === "") return "";
  if (!/^\d+([.,]\d{1,2})?$/.test(text)) return "Enter a number.";
  const value = Number(decimal(text));
  const {min, max} = field.dataset;
  if (value < Number(min) || value > Number(max)) return `Not plausible: expected ${min} to ${max}. Measure again.`;
  if (field.name === "diastolic_bp" && value >= parseFloat(field.form.elements.systolic_bp.value)) return "Must be below the systolic.";
  return "";
}

function check(field) {
  if (!field.dataset.unit) return true;
  const note = doubt(field);
  document.getElementById(field.name + "-note").textContent = note;
  field.ariaInvalid = String(note !== "");
  return note === "";
}

export function handleBedside(form) {
  const fields = [...form.querySelectorAll("[name]")];
  const stored = JSON.parse(sessionStorage.getItem(form.dataset.draft));
  const draft = stored && now() - stored.typedAt < draftLasts ? stored : {key: newKey(), values: {}};
  for (const field of fields) field.value = draft.values[field.name] ?? "";
  form.querySelector("details").open = fields.some((field) => field.value && field.closest("details"));
  const keep = () => {
    Object.assign(draft, {values: Object.fromEntries(new FormData(form)), typedAt: now().getTime()});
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
      const {taken, ...values} = draft.values;
      const observations = Object.entries(values).filter(([, text]) => text.trim() !== "").map(([name, text]) => ({
        measure: name.replace("absent:", ""), value: decimal(text.trim()), unit: form.elements[name].dataset.unit,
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
