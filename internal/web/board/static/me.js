// A person's own page: their number, their order of channels, and this browser's push subscription.

import {newKey, once, send} from "./api.js";

function onSubmit(form, submit) {
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    once(form, async () => {
      await submit();
      location.reload();
      return "leaving";
    });
  });
}

function saveChoices(form) {
  const fields = new FormData(form);
  const channels = [...new Set(fields.getAll("channels").filter(Boolean))];
  return send("PUT /me", {phone: fields.get("phone"), channels, version: Number(form.dataset.version)}, newKey());
}

async function activeWorker() {
  const registration = await navigator.serviceWorker.register("/static/worker.js");
  const starting = registration.installing ?? registration.waiting;
  while (!registration.active) {
    if (starting.state === "redundant") throw new Error("This browser could not get ready for pages. Try again.");
    await new Promise((resolve) => starting.addEventListener("statechange", resolve, {once: true}));
  }
  return registration;
}

async function subscribe(form) {
  // Safari asks only in direct answer to a tap, so this comes first.
  if (await Notification.requestPermission() !== "granted") throw new Error("Notifications are blocked. Allow them for Vigil in this device's settings, and try again.");
  const {pushManager} = await activeWorker();
  // One that is left over may be the last person's, or tied to another key.
  await (await pushManager.getSubscription())?.unsubscribe();
  const {endpoint, keys} = (await pushManager.subscribe({userVisibleOnly: true, applicationServerKey: form.dataset.key})).toJSON();
  await send("POST /me/devices", {name: form.elements.name.value, endpoint, keys}, newKey());
}

// Vigil may list this device when the browser has since dropped its subscription, or blocked notifications.
async function isSubscribed() {
  const registration = await navigator.serviceWorker.getRegistration("/static/");
  return Notification.permission === "granted" && Boolean(await registration?.pushManager.getSubscription());
}

async function offerPush(form) {
  if (!("PushManager" in window && "serviceWorker" in navigator)) {
    document.getElementById("no-push").hidden = false;
    return;
  }
  onSubmit(form, () => subscribe(form));
  form.hidden = Boolean(form.dataset.device) && await isSubscribed();
}

const choices = document.getElementById("choices");
onSubmit(choices, () => saveChoices(choices));
const push = document.getElementById("push");
if (push) offerPush(push);
