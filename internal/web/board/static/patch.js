// Changes a page in place.

// patch changes only what differs, so that focus and scrolling stay where they are. A patient's row, or a button,
// is never reused for another: whoever is about to press it must not find that it now acts on someone else.
export function patch(old, fresh) {
  if (old.id === "rows" || old.isEqualNode(fresh)) return old; // a board's rows come by themselves
  if (!old.children || !old.cloneNode().isEqualNode(fresh.cloneNode()) || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return fresh;
  }
  const children = [...old.childNodes];
  [...fresh.childNodes].forEach((child, i) => patch(children[i], child));
  return old;
}

const identity = (element) => [element.tagName, element.getAttribute("href"), element.dataset.send, element.dataset.open, element.dataset.api].join();

// keepingFocus gives the focus back to a link or button that a change has replaced or moved.
export function keepingFocus(change) {
  const main = document.getElementById("main");
  const focused = main.contains(document.activeElement) && identity(document.activeElement);
  change();
  if (focused && document.activeElement === document.body) {
    [...main.querySelectorAll("a, button")].find((element) => identity(element) === focused)?.focus({preventScroll: true});
  }
}

function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content.firstElementChild;
}

// applyUpdate brings a board up to date. The rows that an update does not name keep their order.
export function applyUpdate({overview, rows = [], gone = [], whole}) {
  const body = document.getElementById("rows");
  if (overview) patch(document.getElementById("overview"), parse(`<div id="overview">${overview}</div>`));
  // An upgrade can change the table itself.
  if (!body.isConnected) document.getElementById("rows").replaceWith(body);
  const unnamed = new Map([...body.rows].map((row) => [row.dataset.stay, row]));
  const placed = rows.map(({place, html}) => {
    const fresh = parse(html);
    const old = unnamed.get(fresh.dataset.stay);
    unnamed.delete(fresh.dataset.stay);
    return {place, row: old ? patch(old, fresh) : fresh};
  });
  for (const stay of whole ? [...unnamed.keys()] : gone) {
    unnamed.get(stay).remove();
    unnamed.delete(stay);
  }
  const order = [...unnamed.values()];
  for (const {place, row} of placed) order.splice(place, 0, row);

  // Only rows that changed are moved, so the browser keeps the others where they are on the screen.
  const changed = new Set(placed.map(({row}) => row));
  let next = body.firstElementChild;
  for (const row of order) {
    while (!changed.has(row) && next !== row) next = next.nextElementSibling;
    if (row === next) next = next.nextElementSibling;
    else body.insertBefore(row, next);
  }
}
