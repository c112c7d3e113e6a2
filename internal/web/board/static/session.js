// Takes a page off the screen once its session has ended.

const checkEvery = 5000;

async function check() {
  const response = await fetch("/session", {headers: {"X-Vigil-Background": "1"}, signal: AbortSignal.timeout(checkEvery)}).catch(() => null);
  if (response?.status === 401) location.reload();
}

export function guardSession() {
  if (!document.querySelector(".who")) return;
  // The Back button can bring a page out of memory without asking the server.
  addEventListener("pagehide", () => { document.body.hidden = true; });
  addEventListener("pageshow", ({persisted}) => { if (persisted) location.reload(); });
  // A page that keeps itself up to date finds out as it does so.
  if (document.querySelector("[data-follows], [data-refresh]")) return;
  const checking = setInterval(check, checkEvery);
  // A reload would cancel the sign-out that is under way.
  document.querySelector(".who").addEventListener("submit", () => clearInterval(checking));
}
