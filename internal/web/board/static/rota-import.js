// The rota's upload. A file is always previewed, and what is then imported is what the preview showed.

import {newKey, send} from "./api.js";

const mostBytes = 4 << 20;
const mostListed = 500;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function base64Of(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error("The file could not be read. If you have saved it since, choose it again."));
    reader.readAsDataURL(file);
  });
}

async function requestOf(form) {
  const {file, means, remove, ...options} = Object.fromEntries(new FormData(form));
  if (file.size > mostBytes) throw new Error("The file is over the limit of 4 MiB.");
  const given = Object.entries(options).filter(([, value]) => value.trim() !== "");
  return {...Object.fromEntries(given), file: await base64Of(file), means: means.split(/\r?\n/).filter((line) => line.trim()), remove: Boolean(remove)};
}

// A shift's times come by its ward's clocks, which are what the file had.
function faceOf(time) {
  const day = new Date(time.slice(0, 10)).toLocaleDateString("en-GB", {timeZone: "UTC", weekday: "short", day: "numeric", month: "short", year: "numeric"});
  return `${day} ${time.slice(11, 16)}`;
}

function listOf(title, shifts) {
  if (shifts.length === 0) return "";
  const rows = shifts.slice(0, mostListed).map(({role, ward, person, starts_at, ends_at}) => {
    const when = element("small", `${faceOf(starts_at)} to ${faceOf(ends_at)} ${person.email ?? ""} ${person.phone ?? ""}`);
    return Object.assign(element("div", element("div", element("strong", person.name), `: ${role}, ${ward ?? "every ward"}`, when)), {className: "row"});
  });
  if (shifts.length > mostListed) rows.push(element("p", `And ${shifts.length - mostListed} more.`));
  return element("div", element("h3", title), Object.assign(element("div", ...rows), {className: "preview", tabIndex: 0}));
}

function previewOf({added, removed, unchanged, new_people, notes = []}) {
  return [
    element("p", element("strong", `Shifts to add: ${added.length}. To remove: ${removed.length}. Unchanged: ${unchanged}.`)),
    new_people ? element("p", `New people, or misspellings: ${new_people.join(", ")}.`) : "",
    ...notes.map((note) => element("p", note)),
    listOf("To remove", removed), listOf("To add", added),
  ];
}

// importer gives what submits one opening of the form.
export function importer(form) {
  const preview = form.querySelector("[data-preview]");
  const button = form.querySelector("button.primary");
  let previewed;
  function forget() {
    previewed = undefined;
    preview.replaceChildren();
    button.textContent = "Preview";
  }
  forget();
  form.oninput = forget;
  return async () => {
    if (previewed) {
      await send("POST /rota/import", previewed, newKey()).catch((error) => {
        if (error.refused) forget();
        throw error;
      });
      location.reload();
      return "leaving";
    }
    let isStale = false;
    form.addEventListener("input", () => { isStale = true; }, {once: true});
    const request = await requestOf(form);
    const changes = await send("POST /rota/import", {...request, preview: true}, newKey());
    if (isStale) return;
    preview.replaceChildren(...previewOf(changes));
    if (changes.added.length + changes.removed.length === 0) return;
    previewed = {...request, previewed: changes.digest};
    button.textContent = "Import";
  };
}
