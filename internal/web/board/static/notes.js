// A physician's notes in a discharge summary: kept in this tab until the server has them.

import {newKey, once, send} from "./api.js";

export function handleNotes(form) {
  const {text, amend} = form.elements;
  const {api, version, then, draft} = form.dataset;
  const isUnsaved = () => text.value.trim() !== text.defaultValue;
  text.value = sessionStorage.getItem(draft) ?? text.value;

  text.addEventListener("input", () => {
    if (isUnsaved()) sessionStorage.setItem(draft, text.value);
    else sessionStorage.removeItem(draft);
  });
  form.addEventListener("reset", () => sessionStorage.removeItem(draft));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, async () => {
      const sent = text.value;
      const saved = await send(api, {text: sent, version: Number(version), amend: amend.checked}, newKey());
      if (text.value === sent) sessionStorage.removeItem(draft);
      location.assign(`${then}${saved.version}?since=${version}`);
      return "leaving";
    });
  });

  // Whoever signs with text still in the form believes that the summary has it. This listener runs before the one that sends.
  document.addEventListener("click", (event) => {
    if (!event.target.closest("[data-signs]") || !isUnsaved()) return;
    event.stopPropagation();
    const problem = form.querySelector("p.error");
    problem.textContent = "Not signed: save your notes first, or undo your typing.";
    problem.hidden = false;
    text.focus();
  }, {capture: true});
}
