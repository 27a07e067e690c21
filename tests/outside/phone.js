// Chromium at a phone's size, or at a laptop's. It takes `[step, ...arguments]` a line, and prints how each went.

import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { Proxy } from "./proxy.js";
import { startPushService } from "./push-service.js";

const [device, pictures] = process.argv.slice(2);
const isPhone = device === "phone";
const context = await chromium.launchPersistentContext("profile", {
  executablePath: process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim(),
  // No name leads off this machine. The certificate is the test's own.
  args: ["--host-resolver-rules=MAP reins.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--ignore-certificate-errors"],
  viewport: isPhone ? { width: 390, height: 844 } : { width: 1280, height: 800 },
  deviceScaleFactor: isPhone && pictures ? 2 : 1,
  isMobile: isPhone,
  hasTouch: isPhone,
  colorScheme: "dark",
});
context.setDefaultTimeout(45_000);
let [page] = context.pages();
let proxy = new Proxy("", 0);

/** @type {string[]} */
const faults = [];
/** @type {string[]} */
const requests = [];
context.on("weberror", (error) => faults.push(String(error.error())));
context.on("dialog", (dialog) => (faults.push("a script ran"), dialog.dismiss()));
context.on("request", (request) => requests.push(request.url()));

/** @param {import("playwright-core").Locator} matches */
const shown = (matches) => matches.locator("visible=true").first();
/** @param {import("playwright-core").Locator} matches */
const touch = (matches) => (isPhone ? shown(matches).tap() : shown(matches).click());
/** @param {string} label */
const field = (label) => shown(page.getByLabel(label, { exact: true }));

/** Runs in the page. Returns what is too small for a thumb, too wide for the screen, or out of it. */
function layoutFaults() {
  const visible = (/** @type {string} */ selector) =>
    [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility({ visibilityProperty: true }));
  const describe = (/** @type {string} */ fault) => (/** @type {Element} */ it) => `${fault}: ${it.outerHTML.slice(0, 120)}`;
  const isSmall = (/** @type {DOMRect} */ box) => Math.min(box.width, box.height) < 44;
  const isHidden = (/** @type {Element} */ it) => {
    const { x, y, width, height } = it.getBoundingClientRect();
    return !it.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  };
  return [
    ...visible("button, summary, select, textarea, .option, #back").filter((it) => isSmall(it.getBoundingClientRect())).map(describe("small")),
    ...visible("html, footer, [data-pane]").filter((it) => it.scrollWidth > it.clientWidth).map(describe("wide")),
    ...visible("footer button").filter((it) => isHidden(it) && !document.querySelector(".menu[open]")).map(describe("hidden")),
  ];
}

/** Returns all that is wrong with the screen, light or dark. @param {string} name */
async function audit(name) {
  const found = await page.evaluate(layoutFaults);
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
    await page.emulateMedia({ colorScheme });
    const rules = colorScheme === "dark" ? "runOnly: ['color-contrast']" : "";
    /** @type {axe.AxeResults} */
    const { violations } = await page.evaluate(`axe.run({resultTypes: ['violations'], ${rules}})`);
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    found.push(...serious.map(({ id, nodes }) => `${colorScheme} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`));
    if (pictures) await page.screenshot({ path: `${pictures}/${device}-${name}-${colorScheme}.png` });
  }
  return found;
}

/** Stands in for the browser's own push service, and hands each message to the real service worker. */
async function connectPushService() {
  const protocol = await context.newCDPSession(page);
  /** @type {Promise<string>} */
  const registration = new Promise((resolve) =>
    protocol.on("ServiceWorker.workerRegistrationUpdated", ({ registrations: [it] }) => it && resolve(it.registrationId)),
  );
  await protocol.send("ServiceWorker.enable");
  await context.grantPermissions(["notifications"]);
  const [origin, registrationId] = [new URL(page.url()).origin, await registration];
  let subscribedKey = "";
  const subscription = await startPushService(async (data, key) => {
    if (key !== subscribedKey) throw new Error("the key is not the one that the browser subscribed with");
    await protocol.send("ServiceWorker.deliverPushMessage", { origin, registrationId, data });
  });
  await page.exposeFunction("subscribe", (/** @type {string} */ key) => ((subscribedKey = key), subscription));
  await page.evaluate("void (PushManager.prototype.subscribe = (options) => subscribe(options.applicationServerKey))");
}

/** @type {Record<string, (first: string, second: string) => unknown>} */
const steps = {
  open: async (address) => (await page.goto(address).catch(() => undefined))?.status(),
  reload: async () => void (await page.reload()),
  "new tab": async (address) => void (await (page = await context.newPage()).goto(address)),
  expect: (text) => shown(page.getByText(text)).waitFor(),
  "expect no": (text) => shown(page.getByText(text)).waitFor({ state: "hidden" }),
  tap: (text) => touch(page.getByText(text)),
  press: (name) => touch(page.getByRole("button", { name, exact: true })),
  type: (label, text) => field(label).fill(text),
  value: (label) => field(label).inputValue(),
  evaluate: (script) => page.evaluate(script),
  until: async (script) => {
    while (!(await page.evaluate(script))) await page.waitForTimeout(20);
  },
  size: (width, height) => page.setViewportSize({ width: Number(width), height: Number(height) }),
  shoot: async (path) => void (await page.screenshot({ path })),
  audit,
  proxy: (upstream, seed) => (proxy = new Proxy(upstream, Number(seed))).start(),
  "next act": (fate) => proxy.planned.push(fate),
  release: () => proxy.release(),
  connection: (state) => proxy.setDown(state === "down"),
  "push service": connectPushService,
  "install errors": async () => (await (await context.newCDPSession(page)).send("Page.getInstallabilityErrors")).installabilityErrors,
  account: () => ({ faults, requests, struck: proxy.struck }),
};

for await (const line of createInterface(process.stdin)) {
  const [step, first, second] = JSON.parse(line);
  const failure = async (/** @type {unknown} */ error) => ({ failure: `${error}\n${faults}\n${await page.innerText("body")}` });
  const outcome = await Promise.resolve(steps[step](first, second)).then((value) => ({ value }), failure);
  console.log(JSON.stringify({ step, ...outcome }));
}
await context.close();
process.exit();
