// Installs the service worker, and lets the user turn notifications on and off for this browser.

import { fill, find, tree } from "./dom.js";
import { post } from "./network.js";

/** The server first tries the push service, for up to 10 s. */
const TIMEOUT_MS = 15_000;
const NO_SERVER = "Reins cannot be reached. Try again.";

const container = find("#notifications");

/** @param {string} remark @param {string} [label] @param {() => Promise<void>} [action] */
function show(remark, label, action) {
  const button = label ? [tree("button", {}, label)] : [];
  fill(container, new Map([["", tree("div", { class: "row" }, tree("p", { class: "grow aside" }, remark), ...button)]]));
  container.onclick = ({ target }) => {
    if (target instanceof HTMLButtonElement) action?.();
  };
}

/** @param {PushManager} manager @param {string} remark */
function showOff(manager, remark = "Be told when a session needs you.") {
  show(remark, "Notify me", async () => {
    if ((await Notification.requestPermission()) !== "granted") {
      return showOff(manager, "Notifications are blocked. Allow them in this site's settings.");
    }
    show("Turning notifications on…");
    const failure = await subscribe(manager).catch((error) => `The browser refused: ${error.message}`);
    if (!failure) return showOn(manager);
    await (await manager.getSubscription())?.unsubscribe();
    showOff(manager, failure);
  });
}

/** @param {PushManager} manager */
function showOn(manager) {
  show("Notifications are on.", "Turn off", async () => {
    await (await manager.getSubscription())?.unsubscribe();
    showOff(manager);
  });
}

/** Returns why it did not work. @param {PushManager} manager @returns {Promise<string | undefined>} */
async function subscribe(manager) {
  const applicationServerKey = await fetch("push").then((it) => it.json()).catch(() => undefined);
  if (!applicationServerKey) return NO_SERVER;
  const subscription = await manager.subscribe({ userVisibleOnly: true, applicationServerKey });
  const { body } = await post("push", subscription, TIMEOUT_MS);
  return body ? body.reason : NO_SERVER;
}

function register() {
  const rules = { createScriptURL: () => "worker.js" };
  // TypeScript has no types for Trusted Types, which the page's policy asks for.
  const policy = /** @type {any} */ (window).trustedTypes?.createPolicy("worker", rules) ?? rules;
  return navigator.serviceWorker.register(policy.createScriptURL(""));
}

export async function setUp() {
  if (!("serviceWorker" in navigator)) return show("Notifications need an HTTPS address. See `reins manual phone`.");
  const registration = await register().catch(() => undefined);
  if (!registration) return show("Notifications need a trusted certificate and a connection. Reload to try again.");
  const manager = (await navigator.serviceWorker.ready).pushManager;
  if (!manager) return show("For notifications, add this page to your home screen, and open it there.");
  const subscription = await manager.getSubscription();
  if (!subscription) return showOff(manager);
  showOn(manager);
  // The browser may have replaced its subscription, or the server lost it.
  const { body } = await post("push", subscription, TIMEOUT_MS);
  if (!body?.reason) return;
  await subscription.unsubscribe();
  showOff(manager, body.reason);
}
