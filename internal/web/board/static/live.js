// Keeps a page true. The stream only says that something changed; the page then fetches itself again.

const silenceMeansLost = 4000;
// Ages and countdowns change without any event.
const refreshAnyway = 10000;

const region = () => document.querySelector("[data-live], [data-refresh]");
const banner = document.getElementById("connection");
let shownAt = new Date();
let failing = false;

// patch changes only what differs, so that focus and scrolling stay where they are. A patient's row, or a button,
// is never reused for another: whoever is about to press it must not find that it now acts on someone else.
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!old.children || !old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return;
  }
  const children = [...old.childNodes];
  [...fresh.childNodes].forEach((child, i) => patch(children[i], child));
}

const identity = (element) => element && [element.tagName, element.getAttribute("href"), element.dataset.send, element.dataset.open, element.dataset.api].join();

// A reload would cancel a navigation that is under way, such as the one that has just ended this session.
let leftAt = 0;
addEventListener("beforeunload", () => { leftAt = Date.now(); });

function reload() {
  if (Date.now() - leftAt > refreshAnyway) location.reload();
}

async function load() {
  try {
    const response = await fetch(location.href, {headers: {"X-Vigil-Background": "1"}, signal: AbortSignal.timeout(8000)});
    if (response.redirected) return reload();
    if (!response.ok) throw new Error(response.statusText);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-live], [data-refresh]");
    if (!fresh) return reload();
    const focused = region().contains(document.activeElement) && identity(document.activeElement);
    for (const details of fresh.querySelectorAll("details")) details.open = document.getElementById(details.id)?.open;
    patch(region(), fresh);
    if (focused && document.activeElement === document.body) {
      [...region().querySelectorAll("a, button")].find((element) => identity(element) === focused)?.focus({preventScroll: true});
    }
    shownAt = new Date();
    failing = false;
  } catch {
    failing = true;
  }
}

let loading = Promise.resolve();
let queued = null;

// refresh runs one load at a time, and lets requests that come meanwhile share the next.
export function refresh() {
  if (!region()) return location.reload();
  return queued ??= loading.then(() => {
    queued = null;
    return loading = load();
  });
}

export function watch() {
  if (!region()) return;
  const scope = region().dataset.live;
  let heardAt = Date.now();
  let stamp, stream;
  const listen = () => {
    stream?.close();
    stream = new EventSource("/live?" + scope);
    stream.onmessage = ({data}) => {
      heardAt = Date.now();
      if (data !== stamp) refresh();
      stamp = data;
    };
  };
  if (scope !== undefined) listen();
  setInterval(() => {
    const silent = stream && Date.now() - heardAt > silenceMeansLost;
    if (silent && Date.now() - (stream.renewedAt ?? 0) > silenceMeansLost) {
      listen();
      stream.renewedAt = Date.now();
    }
    if (failing || Date.now() - shownAt > (stream ? refreshAnyway : 3000)) refresh();
    const lost = Boolean(silent || failing);
    if (lost && banner.hidden) {
      const at = shownAt.toLocaleTimeString("en-GB", {timeZone: document.documentElement.dataset.zone});
      banner.textContent = `Connection lost. What you see is from ${at} and may be wrong. Check patients in person.`;
    }
    banner.hidden = !lost;
    document.body.classList.toggle("lost", lost);
  }, 1000);
}
