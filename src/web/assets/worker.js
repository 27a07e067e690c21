// The service worker. It shows notifications, and keeps the page's files so that the page opens on a
// bad connection. It keeps nothing of any session.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const { scope } = worker.registration;
/** After this long, a kept file is used in place of the server's. */
const TIMEOUT_MS = 2_000;

/** @param {string} address */
const isFile = (address) => address === scope || (address.startsWith(scope) && /\.(js|css|png|json)$/.test(address));

/** @param {string} address */
async function load(address) {
  const cache = await caches.open("page");
  const fetched = fetch(address).then((response) => {
    if (response.status >= 500) throw new Error("the server is down behind its proxy");
    if (response.ok) cache.put(address, response.clone()).catch(() => {});
    return response;
  });
  const kept = await cache.match(address);
  if (!kept) return fetched;
  /** @type {Promise<Response>} */
  const late = new Promise((resolve) => setTimeout(() => resolve(kept), TIMEOUT_MS));
  return Promise.race([fetched.catch(() => kept), late]);
}

/** Keeps all files that the page names, so that its first visit is enough. */
async function keepFiles() {
  const page = await (await load(scope)).text();
  const names = [...page.matchAll(/(?:href|src)="([\w.]+)"/g)];
  await Promise.all(names.map(([, name]) => load(scope + name)));
}

/** @param {string} session */
async function open(session) {
  const pages = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = pages.find(({ url }) => url.startsWith(scope));
  if (!page) return worker.clients.openWindow(`${scope}#${session}`);
  page.postMessage(session);
  return page.focus();
}

worker.addEventListener("install", (event) => event.waitUntil(keepFiles().catch(() => {}).then(() => worker.skipWaiting())));

worker.addEventListener("fetch", (event) => {
  const [address] = event.request.url.split("#");
  if (event.request.method === "GET" && isFile(address)) event.respondWith(load(address));
});

worker.addEventListener("push", (event) => {
  const { session = "", message = "A session needs you." } = event.data?.json() ?? {};
  const options = { body: message, tag: session || "reins", renotify: true, icon: "icon.png", data: session };
  event.waitUntil(worker.registration.showNotification("Reins", options));
});

worker.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data));
});
