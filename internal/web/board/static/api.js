// Calls the API with the session's cookie, and reads what people type.

const page = document.documentElement.dataset;
// A ward's tablet may have the wrong time, so the server's is used.
const clockError = Date.now() - Number(page.now);

export const now = () => new Date(Date.now() - clockError);

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// A comma is a decimal mark, except where it could as well be separating thousands.
export function decimal(text) {
  if (/^[<>]?=?[1-9]\d{0,2},\d{3}$/.test(text)) throw new Error(`${text} could be a decimal or thousands: write it without the comma.`);
  return text.replace(",", ".");
}

// instant reads a datetime-local value in the hospital's zone, which the browser's may not be.
export function instant(local) {
  const format = new Intl.DateTimeFormat("sv-SE", {timeZone: page.zone, dateStyle: "short", timeStyle: "medium"});
  const offset = (at) => Date.parse(format.format(at).replace(" ", "T") + "Z") - at;
  const wall = Date.parse(local + "Z");
  return new Date(wall - offset(wall - offset(wall))).toISOString();
}

// send throws an Error to show. Its refused is true if the server certainly stored nothing.
export async function send(route, body, key) {
  const [method, path] = route.split(" ");
  let response;
  try {
    response = await fetch("/api/v1" + path, {
      method, body: body && JSON.stringify(body), signal: AbortSignal.timeout(15000),
      headers: {"Content-Type": "application/json", "Idempotency-Key": key},
    });
  } catch {
    throw new Error("Not confirmed: Vigil could not be reached. What you typed is kept; try again.");
  }
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  const detail = response.status === 401 ? "your session has ended; sign in again." : answer.detail ?? `error ${response.status}`;
  if (detail.startsWith("Idempotency-Key")) {
    throw Object.assign(new Error("The earlier attempt was saved after all, without your changes. Check the record before saving again."), {refused: true});
  }
  throw Object.assign(new Error("Not saved: " + detail), {refused: response.status < 500, status: response.status});
}

// once runs a form's submission, and ignores any other until that has failed.
export async function once(form, submit) {
  if (form.ariaBusy === "true") return;
  const problem = form.querySelector("p.error");
  form.ariaBusy = "true";
  problem.hidden = true;
  try {
    if (await submit() === "leaving") return;
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }
  form.ariaBusy = "false";
}
