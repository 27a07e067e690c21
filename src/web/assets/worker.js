// The service worker. It shows notifications, and keeps the page's files so that the page opens on a
// bad connection. It keeps nothing of any session.

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));
const { scope } = worker.registration;
/** After this long, the kept page is used in place of the server's. */
const TIMEOUT_MS = 2_000;

/** Keeps the page only once all its files are kept, and drops those of other builds. @param {Response} page */
async function keep(page) {
  const cache = await caches.open("page");
  const names = [...(await page.clone().text()).matchAll(/(?:href|src)="(\w+\/[\w.]+)"/g)];
  const files = names.map(([, name]) => scope + name);
  await cache.addAll(files);
  await cache.put(scope, page);
  for (const { url } of await cache.keys()) if (url !== scope && !files.includes(url)) await cache.delete(url);
}

/** @param {ExtendableEvent} event */
function fetchPage(event) {
  const page = fetch(scope).then((it) => (it.status < 500 ? it : Promise.reject(new Error("the server is down behind its proxy"))));
  event.waitUntil(page.then((it) => (it.ok ? keep(it.clone()) : undefined)).catch(() => {}));
  return page;
}

/** @param {FetchEvent} event */
async function loadPage(event) {
  const fetched = fetchPage(event);
  const kept = await caches.match(scope);
  if (!kept) return fetched;
  /** @type {Promise<Response>} */
  const late = new Promise((resolve) => setTimeout(() => resolve(kept), TIMEOUT_MS));
  return Promise.race([fetched.catch(() => kept), late]);
}

/** @param {string} session */
async function open(session) {
  const pages = await worker.clients.matchAll({ type: "window", includeUncontrolled: true });
  const page = pages.find(({ url }) => url.startsWith(scope));
  if (!page) return worker.clients.openWindow(`${scope}#${session}`);
  page.postMessage(session);
  return page.focus();
}

worker.addEventListener("install", (event) => {
  fetchPage(event);
  worker.skipWaiting();
});

worker.addEventListener("fetch", (event) => {
  const [address] = event.request.url.split("#");
  if (address === scope) event.respondWith(loadPage(event));
  else if (/\.(js|css)$/.test(address)) event.respondWith(caches.match(address).then((kept) => kept ?? fetch(address)));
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
