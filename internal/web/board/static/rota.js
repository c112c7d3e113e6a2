// The rota's forms. Each is filled from the entry as it is stored, and sends that entry's version back with the change.

import {instant, newKey, once, send} from "./api.js";
import {importer} from "./rota-import.js";

const copyOf = (id) => document.getElementById(id).content.cloneNode(true);
const fieldIn = (parent, name) => parent.querySelector(`[name=${name}]`);
const holdersIn = (form) => [...form.querySelectorAll("[data-holder]")];

// A ward or a role that is no longer offered must still be shown as it is stored.
function choose(select, value) {
  if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
  select.value = value;
}

function offerPeople(parent) {
  for (const select of parent.querySelectorAll("[data-people]")) select.append(copyOf("person-options"));
}

function addHolder(form, person = {}) {
  const holder = copyOf("holder").firstElementChild;
  offerPeople(holder);
  const [id, name, email, phone] = ["id", "name", "email", "phone"].map((field) => fieldIn(holder, field));
  function show(details) {
    name.disabled = name.parentElement.hidden = id.value !== "";
    email.value = details.email ?? "";
    phone.value = details.phone ?? "";
  }
  id.value = person.id ?? "";
  show(person);
  // The last person's number must not stay with the next.
  id.addEventListener("change", () => show(id.selectedOptions[0].dataset));
  holder.querySelector("[data-drop]").addEventListener("click", () => {
    holder.remove();
    showRotation(form);
  });
  form.querySelector("[data-holders]").append(holder);
  return holder;
}

function contactOf(holder) {
  const [id, name, email, phone] = ["id", "name", "email", "phone"].map((field) => fieldIn(holder, field).value);
  return id ? {id, email, phone} : {name, email, phone};
}

function showRotation(form) {
  const isAlone = holdersIn(form).length < 2;
  const turns = form.querySelector("[data-rotation]");
  turns.hidden = turns.disabled = isAlone;
  for (const drop of form.querySelectorAll("[data-drop]")) drop.hidden = isAlone;
}

function fillPost(form, entry) {
  if (!entry.id) return;
  choose(form.elements.role, entry.role);
  choose(form.elements.ward, entry.ward ?? "");
}

function entryRequest(path, form, entry, body) {
  const route = entry.id ? `PUT ${path}/${entry.id}` : `POST ${path}`;
  return [route, {role: form.elements.role.value, ward: form.elements.ward.value, version: entry.version, ...body}];
}

function localOf(time) {
  if (!time) return "";
  const format = new Intl.DateTimeFormat("sv-SE", {timeZone: document.documentElement.dataset.zone, dateStyle: "short", timeStyle: "short"});
  return format.format(new Date(time)).replace(" ", "T");
}

// A time that was left alone is sent as it is stored, since the clocks show one hour of the year twice.
function timeOf(field, stored) {
  if (field.value === localOf(stored)) return stored;
  return field.value ? instant(field.value) : undefined;
}

const editors = {
  shift: {
    fill(form, entry) {
      fillPost(form, entry);
      for (const name of ["start", "end"]) form.elements[name].value = entry[name] ?? "";
      for (const day of form.elements.days) day.checked = entry.days?.includes(day.value) ?? true;
      for (const person of entry.rotation?.people ?? [entry.person]) addHolder(form, person);
      form.elements.starts_on.value = entry.rotation?.starts_on ?? "";
      form.elements.turn_days.value = entry.rotation?.turn_days ?? 7;
      showRotation(form);
    },
    request(form, entry) {
      const {start, end, days, starts_on, turn_days} = form.elements;
      const people = holdersIn(form).map(contactOf);
      const who = people.length > 1 ? {rotation: {people, starts_on: starts_on.value, turn_days: Number(turn_days.value)}} : {person: people[0]};
      const ticked = [...days].filter((day) => day.checked).map((day) => day.value);
      return entryRequest("/rota/shifts", form, entry, {start: start.value, end: end.value, days: ticked, ...who});
    },
  },
  override: {
    fill(form, entry) {
      fillPost(form, entry);
      for (const name of ["starts_at", "ends_at"]) form.elements[name].value = localOf(entry[name]);
      form.elements.instead_of.value = entry.extra ? "extra" : entry.instead_of?.id ?? "";
      form.elements.vacant.checked = Boolean(entry.id && !entry.person);
      addHolder(form, entry.person);
      showCover(form);
    },
    request(form, entry) {
      const {starts_at, ends_at, instead_of, vacant} = form.elements;
      const extra = instead_of.value === "extra";
      return entryRequest("/rota/overrides", form, entry, {
        starts_at: timeOf(starts_at, entry.starts_at), ends_at: timeOf(ends_at, entry.ends_at), extra,
        instead_of: instead_of.value && !extra ? {id: instead_of.value} : undefined,
        person: vacant.checked ? undefined : contactOf(holdersIn(form)[0]),
      });
    },
  },
  person: {
    fill(form, entry) {
      for (const name of ["name", "email", "phone"]) form.elements[name].value = entry[name] ?? "";
      form.elements.also.value = entry.also?.join("\n") ?? "";
    },
    request(form, entry) {
      const {name, email, phone, also} = form.elements;
      return [`PUT /people/${entry.id}`, {name: name.value, email: email.value, phone: phone.value, also: also.value.split("\n"), version: entry.version}];
    },
  },
  merge: {
    fill: (form, entry) => form.querySelector("[data-about]").replaceChildren(entry.name),
    request: (form, entry) => [`POST /people/${entry.id}/merge`, {with: form.elements.with.value}],
  },
  unlink: {
    fill: (form, entry) => form.querySelector("[data-about]").replaceChildren(`Whoever signs in as ${entry.username} will no longer be ${entry.name}.`),
    request: (form, entry) => [`POST /people/${entry.id}/unlink`, {version: entry.version}],
  },
};

function showCover(form) {
  const cover = form.querySelector("[data-holders]");
  cover.hidden = cover.disabled = form.elements.vacant.checked;
}

// saver gives what submits one opening of a form. Its key makes sending it again safe.
function saver(form, editor, entry) {
  let key = newKey();
  editor.fill(form, entry);
  return async () => {
    await send(...editor.request(form, entry), key).catch((error) => {
      if (error.refused) key = newKey();
      if (error.status === 409 && error.message.includes("version:")) error.message = "Not saved: someone else has changed this. Load the page again to see their change.";
      throw error;
    });
    location.reload();
    return "leaving";
  };
}

export function handleRota(page) {
  offerPeople(document);
  page.addEventListener("click", ({target}) => {
    const {edit, entry} = target.closest("[data-edit]")?.dataset ?? {};
    if (!edit) return;
    const dialog = document.getElementById(edit);
    const form = dialog.querySelector("form");
    form.reset();
    form.querySelector("p.error").hidden = true;
    form.querySelector("[data-holders]")?.replaceChildren();
    const submit = edit === "import" ? importer(form) : saver(form, editors[edit], JSON.parse(entry ?? "{}"));
    form.onsubmit = (event) => {
      event.preventDefault();
      once(form, submit);
    };
    dialog.showModal();
  });
  document.querySelector("[data-turn]")?.addEventListener("click", ({target}) => {
    fieldIn(addHolder(target.form), "id").focus();
    showRotation(target.form);
  });
  document.querySelector("[name=vacant]")?.addEventListener("change", ({target}) => showCover(target.form));
}
