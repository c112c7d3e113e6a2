// The service worker shows pushed pages, and sends their receipts and answers.
// It has no fetch handler and no cache: an old copy of a board would mislead, and would leave patients' data on the phone.

const actions = [{action: "acknowledge", title: "Acknowledge"}, {action: "decline", title: "Decline"}];

async function tell({callback, token}, answer) {
  const response = await fetch(callback, {
    method: "POST", body: JSON.stringify({token, ...answer}), credentials: "omit", signal: AbortSignal.timeout(10000),
    headers: {"Content-Type": "application/json"},
  });
  if (!response.ok && response.status !== 403) throw new Error(response.statusText);
  return response.text();
}

// A page has its own tag, so that no other can take its place under someone's finger.
function show(page, options) {
  return registration.showNotification(page.title, {body: page.body, tag: page.id, icon: "/static/icon-192.png", data: page, ...options});
}

const asking = (page) => ({requireInteraction: true, actions: page.answerable ? actions : []});

async function receive({pages, ...sender}) {
  // The worst comes first. It is shown last, so that it is on top, and it alone makes a sound.
  for (const page of pages.slice(1).reverse()) await show({...page, ...sender}, {...asking(page), silent: true});
  await show({...pages[0], ...sender}, {...asking(pages[0]), renotify: true, vibrate: [400, 200, 400, 200, 400]});
  await tell(sender);
}

async function answer(page, action) {
  try {
    await show(page, {body: await tell(page, {page: page.id, answer: action}), silent: true});
  } catch {
    await show(page, {...asking(page), body: `Not answered: Vigil could not be reached. Try again, or ring the ward.\n${page.body}`, renotify: true});
  }
}

addEventListener("install", () => skipWaiting());

addEventListener("push", (event) => event.waitUntil(receive(event.data.json())));

addEventListener("notificationclick", (event) => {
  const page = event.notification.data;
  if (event.action) return event.waitUntil(answer(page, event.action));
  event.notification.close();
  // Only the path is taken, so that a push can lead nowhere but here.
  event.waitUntil(clients.openWindow(location.origin + new URL(page.link ?? "/", location).pathname));
});
