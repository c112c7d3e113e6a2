// Fits a dialog's value and unit to its measure. The unit that is on the screen is the one that is sent.

import {decimal} from "./api.js";

const optionsOf = (lines) => lines.map(({value, label}) => new Option(label, value));

function use(field, isUsed) {
  if (!field) return;
  field.disabled = !isUsed;
  field.closest("label").hidden = !isUsed;
}

// fit takes what the server offers for a measure: its codes, or its units and the one to start with.
export function fit(form, offer) {
  const {codes, units = [], unit} = JSON.parse(offer);
  const unitField = form.querySelector("select[data-units]");
  unitField.replaceChildren(...optionsOf(units));
  unitField.value = unit;
  use(unitField, !codes);
  const codeField = form.querySelector("select[data-codes]");
  codeField?.replaceChildren(new Option(""), ...optionsOf(codes ?? []));
  use(codeField, Boolean(codes));
  use(form.querySelector("input[name=value]"), !codes);
}

// threshold adds the form's unit, unless the text is "off" or has its own.
export function threshold(text, form) {
  const [, beyond = "", number] = text.match(/^(below\s+|above\s+)?(-?[\d.,]+)$/i) ?? [];
  return number ? `${beyond}${decimal(number)} ${form.querySelector("select[data-units]").value}` : decimal(text);
}
