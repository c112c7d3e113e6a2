// Keeps a page true. A board is sent the rows that changed; any other page fetches itself again.

import {applyUpdate, keepingFocus, patch} from "./patch.js";

const oldMeansLost = 4000;
// Ages and countdowns change without any event.
const refreshAnyway = 10000;
// A new stream sets this screen's clock against the server's again.
const streamLasts = 5 * 60 * 1000;

const region = () => document.querySelector("[data-follows], [data-refresh]");
const banner = document.getElementById("connection");
const isBoard = Boolean(document.getElementById("overview"));
let loadedAt = Date.now();
let failing = false;

// A reload would cancel a navigation that is under way, such as the one that has just ended this session.
let leftAt = 0;
addEventListener("beforeunload", () => { leftAt = Date.now(); });

function reload() {
  if (Date.now() - leftAt > refreshAnyway) location.reload();
}

// fetchPage gives nothing if this is no longer the viewer's to see.
async function fetchPage(method) {
  const response = await fetch(location.href, {method, headers: {"X-Vigil-Background": "1"}, signal: AbortSignal.timeout(8000)});
  if (response.redirected || response.status === 403) return reload();
  if (!response.ok) throw new Error(response.statusText);
  return response;
}

async function load() {
  try {
    const response = await fetchPage("GET");
    if (!response) return;
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-follows], [data-refresh]");
    if (!fresh) return reload();
    for (const details of fresh.querySelectorAll("details")) details.open = document.getElementById(details.id)?.open;
    keepingFocus(() => patch(region(), fresh));
    loadedAt = Date.now();
    failing = false;
  } catch {
    failing = true;
  }
}

let loading = Promise.resolve();
let queued = null;

// loadSoon runs one load at a time, and lets requests that come meanwhile share the next.
function loadSoon() {
  return queued ??= loading.then(() => {
    queued = null;
    return loading = load();
  });
}

let stream, openedAt;
let version = region()?.dataset.version ?? "";
// The latest time, by this screen's clock, at which the page is known to have been true.
let trueAt = Date.now() - performance.now();
let waiting = [];

function stopWaiting() {
  for (const resolve of waiting) resolve();
  waiting = [];
}

function listen() {
  stream?.close();
  stream = new EventSource(`/live?${region().dataset.follows}&since=${version}`);
  openedAt = Date.now();
  let lastLook;
  stream.onmessage = ({data}) => {
    const message = JSON.parse(data);
    if (message.version) {
      // If it cannot be applied, nothing that follows it may be: the next stream starts from the whole board.
      version = "";
      if (isBoard) applyOrClose(message);
      else loadSoon();
      version = message.version;
      return;
    }
    // A stream's first look began after it was opened. Going by the server's clock from there shows up messages that were held up on the way.
    trueAt = lastLook ? Math.min(trueAt + message.looked_at - lastLook, Date.now()) : openedAt;
    lastLook = message.looked_at;
    stopWaiting();
  };
  stream.onerror = () => {
    const refused = stream.readyState === EventSource.CLOSED;
    stream.close();
    stopWaiting();
    // A stream does not say why it was refused. If it is an outage, the banner tells of it.
    if (refused) fetchPage("HEAD").catch(() => {});
  };
}

function applyOrClose(update) {
  try {
    keepingFocus(() => applyUpdate(update));
  } catch (error) {
    stream.close();
    throw error;
  }
}

// refresh ends when the page shows everything that was saved before it was called, or has failed to.
export function refresh() {
  if (!region()) return location.reload();
  if (!isBoard) return loadSoon();
  listen();
  return new Promise((resolve) => waiting.push(resolve));
}

function showConnection(lost, shownAt) {
  if (lost && banner.hidden) {
    const at = new Date(shownAt).toLocaleTimeString("en-GB", {timeZone: document.documentElement.dataset.zone});
    banner.textContent = `Connection lost. What you see is from ${at} and may be wrong. Check patients in person.`;
  }
  banner.hidden = !lost;
  document.body.classList.toggle("lost", lost);
}

export function watch() {
  if (!region()) return;
  if (region().dataset.follows !== undefined) listen();
  setInterval(() => {
    const old = Boolean(stream) && Date.now() - trueAt > oldMeansLost;
    const closed = stream?.readyState === EventSource.CLOSED;
    if (closed || Date.now() - openedAt > (old ? refreshAnyway : streamLasts)) listen();
    if (!isBoard && (failing || Date.now() - loadedAt > (stream ? refreshAnyway : 3000))) loadSoon();
    showConnection(old || failing, isBoard ? trueAt : loadedAt);
  }, 1000);
}
