// Joins the page's parts: which session and tab are shown, and what each tap and key does.

import * as dom from "./dom.js";
import { all, find } from "./dom.js";
import * as drafts from "./drafts.js";
import { keepPolling } from "./network.js";
import * as notifications from "./notifications.js";
import * as outbox from "./outbox.js";
import * as tray from "./tray.js";

/** A shorter break in the connection goes unmentioned. */
const OUTAGE_MS = 2_000;
const TABS = ["session", "plan", "agents", "changes"];
/** @type {Record<number, string | undefined>} */
const FAILURES = {
  401: "This link has been replaced. Run reins serve on your computer, and open the link that it prints. Your drafts are kept.",
  403: "Reins does not know this address. Start reins serve with --url and this address.",
  429: "Too many sessions are open. Close some of their pages.",
};

/** The main field until the server has drawn it, so that a draft is there without a connection. */
const FIRST_FIELD = dom.tree("textarea", { "data-form": "message", name: drafts.MESSAGE, rows: "1", "aria-label": "Message", placeholder: "Message" });

/** What is shown. `session` is empty for the list, and `seen` is the last entry that the page has. */
const shown = { session: "", tab: "", seen: /** @type {number | null} */ (null), isLoaded: false };
const connection = { stop: () => {}, lostAt: 0, build: "", isUserActive: false };
/** What has happened once in this tab: a plan has opened, its commands were in view, a field was begun. @type {Set<string>} */
const happened = new Set();
/** The acts that were made in this tab, each with the tab of the page that it was made on. @type {Map<string, string>} */
const ownActs = new Map();
/** @type {ReturnType<typeof setTimeout> | undefined} */
let guardTimer;

/** @param {string} name */
const pane = (name) => find(`[data-pane="${name}"]`);
/** @param {string} what @returns {boolean} whether this is its first time */
const once = (what) => !happened.has(what) && Boolean(happened.add(what));

/** Draws what depends on the drafts and the outbox. */
function refresh() {
  const pending = outbox.pending().filter((act) => act.session === shown.session);
  drafts.show(shown.session, pending.flatMap((act) => act.forms));
  tray.draw(shown.session, shown.isLoaded);
  const texts = new Map(all("textarea").map((it) => [it.getAttribute("name"), /** @type {HTMLTextAreaElement} */ (it).value]));
  const buttons = all("[data-action]");
  for (const button of buttons) {
    const { needs, action } = button.dataset;
    const isOff = needs ? !texts.get(needs)?.trim() : pending.some((act) => act.action === action);
    button.classList.toggle("off", isOff);
    button.ariaDisabled = String(isOff || dom.guardLeft(button) > 0);
  }
  clearTimeout(guardTimer);
  const guards = buttons.map(dom.guardLeft).filter(Boolean);
  if (guards.length) guardTimer = setTimeout(refresh, Math.min(...guards) + 1);
  noteReading();
  dom.follow();
}

function poll() {
  connection.stop();
  if (document.hidden) return;
  const request = () => {
    const wanted = dom.wantedSlots((slot) => shown.tab !== "changes" && pane("changes").contains(slot));
    const message = { session: shown.session || null, wanted, is_active: connection.isUserActive };
    connection.isUserActive = false;
    return message;
  };
  connection.stop = keepPolling(request, onFrame, onFailure);
}

/** @param {import("./network.js").Frame} frame */
function onFrame({ slots, seen, build }) {
  if ((connection.build ||= build) !== build) return location.reload();
  if (connection.lostAt) outbox.flush();
  [connection.lostAt, find("#banner").textContent] = [0, ""];
  dom.update(slots);
  shown.seen = seen ?? shown.seen;
  shown.isLoaded ||= "heading" in slots;
  document.title = all("[data-needs-user]").length ? "! Reins needs you" : "Reins";
  const plan = all("[data-opens]")[0]?.dataset.opens;
  const isReading = shown.tab !== "session" || document.activeElement instanceof HTMLTextAreaElement;
  if (plan && once(`opened ${plan}`) && !isReading) showTab("plan");
  refresh();
}

/** @param {number} status */
function onFailure(status) {
  connection.lostAt ||= Date.now();
  const time = new Date(connection.lostAt).toLocaleTimeString([], { timeStyle: "short" });
  const outage = `No connection since ${time}. What you send will wait for it.`;
  find("#banner").textContent = FAILURES[status] ?? (Date.now() - connection.lostAt < OUTAGE_MS ? "" : outage);
}

/** @param {string} name */
function showTab(name) {
  const earlier = shown.tab;
  shown.tab = document.body.dataset.tab = name;
  for (const it of all("[data-pane]")) it.inert = it.dataset.pane !== name;
  for (const it of all("nav button")) it.ariaCurrent = it.dataset.goes === name ? "page" : null;
  if (shown.session) history.replaceState(null, "", `#${shown.session}/${name}`);
  if (earlier !== name && [earlier, name].includes("changes")) poll();
}

/** Tells the server that it may let go of the session soon. */
function leave() {
  navigator.sendBeacon("leave", new Blob([JSON.stringify({ session: shown.session || null })], { type: "application/json" }));
}

function route() {
  const [session, tab] = location.hash.slice(1).split("/");
  if (session !== shown.session || !shown.tab) {
    if (shown.tab) leave();
    Object.assign(shown, { session, seen: null, isLoaded: false });
    dom.clear();
    dom.update({ bar: { version: 0, rows: [["field", FIRST_FIELD]] } });
    dom.setFollowing(pane("session"), true);
  }
  showTab(!session ? "list" : TABS.includes(tab) ? tab : "session");
  poll();
  refresh();
}

/** Notes whether the plan's commands have been in view. */
function noteReading() {
  const [commands, form] = [all("[data-to-read]")[0], all("[data-after-reading]")[0]?.dataset.afterReading];
  if (!commands || !form || shown.tab !== "plan") return;
  if (commands.getBoundingClientRect().bottom <= pane("plan").getBoundingClientRect().bottom + 1) happened.add(`read ${shown.session} ${form}`);
}

/** @param {HTMLElement} button */
function act(button) {
  const { action = "", takes = "[]", afterReading } = button.dataset;
  if (button.ariaDisabled === "true") return;
  // Approving a plan allows its commands, so the first tap only brings them into view.
  if (afterReading && once(`read ${shown.session} ${afterReading}`)) return all("[data-to-read]")[0]?.scrollIntoView();
  ownActs.set(outbox.add({ ...shown, action, forms: JSON.parse(takes), label: button.innerText }), shown.tab);
  button.closest(".menu")?.removeAttribute("open");
  setTimeout(refresh, tray.SLOW_MS + 1);
}

/** @param {HTMLButtonElement} button */
function press(button) {
  const { action, goes, fills, clears } = button.dataset;
  if (action) act(button);
  else if (goes) showTab(goes);
  else if (fills) drafts.restore(shown.session, drafts.MESSAGE, { value: fills, label: "Message" });
  else if (clears) for (const { name } of drafts.read([clears]).usedUp) drafts.discard(shown.session, name);
  else if (button.dataset.tray) tray.press(shown.session, button);
  refresh();
}

outbox.listen(({ id, session }, outcome) => {
  // A user who has gone elsewhere in the meantime stays there.
  const place = outcome.state === "done" && session === shown.session && ownActs.get(id) === shown.tab && outcome.goes_to;
  ownActs.delete(id);
  if (place && "tab" in place) {
    showTab(place.tab);
    if (place.tab === "session") dom.setFollowing(pane("session"), true);
  } else if (place) location.hash = place.session;
  if (connection.lostAt) poll();
  refresh();
});

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const [button, transcript] = [target.closest("button"), target.closest("summary")?.closest("[data-follows]")];
  if (!target.closest(".menu")) all(".menu").forEach((menu) => menu.removeAttribute("open"));
  // What the user unfolds must not scroll out of view.
  if (transcript) dom.setFollowing(transcript, false);
  if (button) press(button);
});
document.addEventListener("input", ({ target }) => {
  const field = /** @type {import("./drafts.js").Field} */ (target);
  const action = field.dataset.onInput;
  drafts.save(shown.session, field);
  if (action && once(action)) outbox.add({ ...shown, action, forms: [], label: "" });
  refresh();
  // The field for a comment must not cover its line.
  field.closest(".line")?.scrollIntoView({ block: "nearest" });
});
document.addEventListener("keydown", (event) => {
  connection.isUserActive = true;
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !(event.target instanceof HTMLTextAreaElement)) return;
  const { name } = event.target;
  all("[data-needs]").find((button) => button.dataset.needs === name)?.click();
});
document.addEventListener("pointerdown", () => (connection.isUserActive = true));
document.addEventListener("toggle", ({ target }) => target instanceof HTMLDetailsElement && target.open && target.querySelector("[data-slot]") && poll(), true);
document.addEventListener("scroll", ({ target }) => (target instanceof HTMLElement && "follows" in target.dataset ? dom.noteScroll(target) : noteReading()), true);
new ResizeObserver(dom.follow).observe(find("main"));

// A phone that has slept may not know yet that its connection is gone.
for (const event of ["visibilitychange", "online"]) addEventListener(event, () => (poll(), outbox.flush()));
addEventListener("storage", refresh);
addEventListener("pagehide", leave);
addEventListener("hashchange", route);
navigator.serviceWorker?.addEventListener("message", ({ data }) => (location.hash = data));

find("#unstarted").remove();
route();
outbox.flush();
notifications.setUp();
