// Chromium at a phone's size. It takes `[step, ...arguments]` a line, and prints how each went.

import { execFileSync } from "node:child_process";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const executablePath = process.env.CHROMIUM ?? execFileSync("sh", ["-c", "command -v chromium"]).toString().trim();
const browser = await chromium.launch({ executablePath });
const phone = { viewport: { width: 390, height: 844 }, deviceScaleFactor: 2, isMobile: true, hasTouch: true };
const page = await browser.newPage({ ...phone, colorScheme: "dark" });
page.setDefaultTimeout(45_000);

/** @type {string[]} */
const faults = [];
/** @type {string[]} */
const requests = [];
page.on("pageerror", (error) => faults.push(String(error)));
page.on("dialog", (dialog) => (faults.push("a script ran"), dialog.dismiss()));
page.on("request", (request) => requests.push(request.url()));

/** @param {string} text */
const visible = (text) => page.getByText(text).locator("visible=true").first();

/** @type {Record<string, (first: string, second: string) => Promise<unknown>>} */
const steps = {
  open: async (address) => (await page.goto(address).catch(() => undefined))?.status(),
  expect: (text) => visible(text).waitFor(),
  tap: (text) => visible(text).tap(),
  press: (name) => page.getByRole("button", { name, exact: true }).first().tap(),
  type: (label, text) => page.getByLabel(label, { exact: true }).locator("visible=true").fill(text),
  evaluate: (script) => page.evaluate(script),
  shoot: async (path) => void (await page.screenshot({ path })),
  account: async () => ({ faults, requests }),
};

for await (const line of createInterface(process.stdin)) {
  const [step, first, second] = JSON.parse(line);
  const failure = async (/** @type {unknown} */ error) => ({ failure: `${error}\n${await page.innerText("body")}` });
  const outcome = await steps[step](first, second).then((value) => ({ value }), failure);
  console.log(JSON.stringify({ step, ...outcome }));
}
await browser.close();
