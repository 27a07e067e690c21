// Joins the page's parts: which session and tab are shown, and what each tap and key does.

import * as controls from "./controls.js";
import * as dom from "./dom.js";
import { all, find } from "./dom.js";
import * as drafts from "./drafts.js";
import { keepPolling } from "./network.js";
import * as notifications from "./notifications.js";
import * as outbox from "./outbox.js";
import * as tray from "./tray.js";

/** A shorter break in the connection goes unmentioned. */
const OUTAGE_MS = 2_000;
/** How many sessions can be gone back to without a connection. */
const MAX_VISITS = 8;
const TABS = ["session", "plan", "agents", "changes"];
/** @type {Record<number, string | undefined>} */
const FAILURES = {
  401: "This link has been replaced. Run reins serve on your computer, and open the link that it prints. Your drafts are kept.",
  403: "Reins does not know this address. Start reins serve with --url and this address.",
  429: "Too many sessions are open. Close some of their pages.",
};

/** The main field until the server has drawn it, so that it works without a connection. @type {[string, dom.Tree][]} */
const FIRST_BAR = [
  ["field", dom.tree("textarea", { "data-form": "message", name: drafts.MESSAGE, rows: "1", "aria-label": "Message", placeholder: "Message" })],
  ["send", dom.tree("button", { class: "primary", "data-action": '{"do":"send","agent":"main","form":"message"}', "data-takes": '["message"]', "data-needs": drafts.MESSAGE }, "Send")],
];

/** What is shown. `session` is empty for the list. */
const shown = { session: "", tab: "", visit: newVisit() };
/** The sessions that were last shown, the latest last. @type {Map<string, ReturnType<typeof newVisit>>} */
const visits = new Map();
const connection = { stop: () => {}, lostAt: 0, frames: 0, isInDoubt: false, isUserActive: false };
/** The questions whose plans have opened by themselves, the plans whose commands have been in view, and the actions that a first key has sent. */
const [openedPlans, readPlans, sentOnInput] = [new Set(), new Set(), new Set()];
/** The acts that were made in this tab, each with the tab of the page that it was made on. @type {Map<string, string>} */
const ownActs = new Map();

/** What the page has of a session. `seen` is its last entry. */
function newVisit() {
  /** @type {Map<string, dom.Slot>} */
  const slots = new Map([["bar", { version: 0, rows: new Map(FIRST_BAR) }]]);
  return { slots, seen: /** @type {number | null} */ (null) };
}

const isLoaded = () => shown.visit.slots.has("heading");
/** @param {string} name */
const pane = (name) => find(`[data-pane="${name}"]`);
/** Adds `value`, and returns whether it is new. @param {Set<unknown>} set @param {string} value */
const isFirst = (set, value) => !set.has(value) && Boolean(set.add(value));

/** Draws what depends on the drafts and the outbox. A key changes no choice, and a diff has thousands. */
function refresh({ withChoices = true } = {}) {
  const pending = outbox.pending().filter((act) => act.session === shown.session);
  controls.showTexts(shown.session, pending);
  controls.showButtons(pending);
  if (withChoices) {
    controls.showChoices(shown.session, pending);
    tray.draw(shown.session, isLoaded());
  }
  noteReading();
  dom.follow();
}

/** A question and Stop must not wait behind a long transcript. @param {Element} slot */
function isLeftOut(slot) {
  return (!isLoaded() && pane("session").contains(slot)) || (shown.tab !== "changes" && slot.closest("[data-on-demand]") !== null);
}

function poll() {
  connection.stop();
  if (document.hidden) return;
  const request = () => {
    const wanted = dom.wantedSlots(isLeftOut);
    // Asking for a small slot anew makes the server answer at once.
    if (connection.isInDoubt) wanted.heading = 0;
    const message = { session: shown.session || null, wanted, is_active: connection.isUserActive };
    connection.isUserActive = false;
    return message;
  };
  connection.stop = keepPolling(request, onFrame, onFailure);
}

/** Polls anew where what is shown may be old, and says so if no answer comes soon. */
function catchUp() {
  const since = Date.now();
  connection.isInDoubt = true;
  poll();
  setTimeout(() => connection.isInDoubt && !connection.lostAt && !document.hidden && onFailure(0, since), 2 * OUTAGE_MS);
}

/** @param {import("./network.js").Frame} frame */
function onFrame({ slots, seen, build }) {
  if (!import.meta.url.includes(`/${build}/`)) {
    connection.stop();
    return location.reload();
  }
  connection.frames++;
  connection.isInDoubt = false;
  if (connection.lostAt) outbox.flush();
  [connection.lostAt, find("#banner").textContent] = [0, ""];
  dom.update(slots);
  shown.visit.seen = seen ?? shown.visit.seen;
  document.title = all("[data-needs-user]").length ? "! Reins needs you" : "Reins";
  const plan = all("[data-opens]")[0]?.dataset.opens;
  const isReading = shown.tab !== "session" || document.activeElement instanceof HTMLTextAreaElement;
  if (plan && isFirst(openedPlans, plan) && !isReading) showTab("plan");
  refresh();
}

/** @param {number} status @param {number} since */
function onFailure(status, since) {
  connection.lostAt ||= since;
  const time = new Date(connection.lostAt).toLocaleTimeString([], { timeStyle: "short" });
  const outage = `No connection since ${time}. What you send will wait for it.`;
  find("#banner").textContent = FAILURES[status] ?? (Date.now() - connection.lostAt < OUTAGE_MS ? "" : outage);
}

/** @param {string} name */
function showTab(name) {
  const earlier = shown.tab;
  shown.tab = document.body.dataset.tab = name;
  for (const it of all("[data-pane]")) it.inert = it.dataset.pane !== name;
  for (const it of all("nav button")) it.setAttribute("aria-current", String(it.dataset.goes === name));
  if (shown.session) history.replaceState(null, "", `#${shown.session}/${name}`);
  noteReading();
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
    // The user has seen the refusal of the session that they leave.
    if (shown.tab) outbox.dismissRefusal(shown.session);
    Object.assign(shown, { session, visit: visits.get(session) ?? newVisit() });
    visits.delete(session);
    for (const old of [...visits.set(session, shown.visit).keys()].slice(0, -MAX_VISITS)) visits.delete(old);
    dom.show(shown.visit.slots);
    dom.setFollowing(pane("session"), true);
  }
  showTab(!session ? "list" : TABS.includes(tab) ? tab : "session");
  catchUp();
  refresh();
}

/** Notes whether the plan's commands have been in view. */
function noteReading() {
  const [[commands], [approve]] = [all("[data-to-read]"), all("[data-after-reading]")];
  if (!commands || !approve || shown.tab !== "plan") return;
  const plan = `${shown.session} ${approve.dataset.afterReading}`;
  if (commands.getBoundingClientRect().bottom <= pane("plan").getBoundingClientRect().bottom + 1) readPlans.add(plan);
  approve.toggleAttribute("data-unread", !readPlans.has(plan));
}

/** @param {HTMLElement} button */
function act(button) {
  const { action = "", takes = "[]", afterReading } = button.dataset;
  if (button.getAttribute("aria-disabled") === "true") return;
  dom.guard(button);
  // Approving a plan allows its commands, so the first tap only brings them into view.
  if (afterReading && isFirst(readPlans, `${shown.session} ${afterReading}`)) return all("[data-to-read]")[0]?.scrollIntoView();
  ownActs.set(outbox.add({ session: shown.session, seen: shown.visit.seen, action, forms: JSON.parse(takes), label: button.innerText }), shown.tab);
  button.closest(".menu")?.removeAttribute("open");
  setTimeout(refresh, tray.SLOW_MS + 1);
}

/** @param {HTMLButtonElement} button */
function press(button) {
  const { action, goes, fills, clears } = button.dataset;
  if (action) act(button);
  else if (goes) showTab(goes);
  else if (fills) drafts.prependToMessage(shown.session, fills);
  else if (clears) for (const { name } of drafts.read(shown.session, [clears]).usedUp) drafts.discard(shown.session, name);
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
  // The server can be reached, so a poll that brings nothing of this act may be dead.
  const { frames } = connection;
  setTimeout(() => connection.frames === frames && isLoaded() && poll(), connection.lostAt ? 0 : OUTAGE_MS);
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
  if (action && isFirst(sentOnInput, action)) outbox.add({ session: shown.session, seen: shown.visit.seen, action, forms: [], label: "" });
  refresh({ withChoices: !(field instanceof HTMLTextAreaElement) });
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
document.addEventListener("toggle", ({ target }) => target instanceof HTMLDetailsElement && target.open && (target.querySelector("[data-slot]") ? poll() : refresh()), true);
document.addEventListener("scroll", ({ target }) => (target instanceof HTMLElement && "follows" in target.dataset ? dom.noteScroll(target) : noteReading()), true);
new ResizeObserver(dom.follow).observe(find("main"));
// On iOS the keyboard covers the page, and does not shrink it.
visualViewport?.addEventListener("resize", () => {
  if (visualViewport?.scale !== 1) return;
  document.body.style.height = `${visualViewport.height}px`;
  scrollTo(0, 0);
});

// A phone that has slept may not know yet that its connection is gone.
for (const event of ["visibilitychange", "online"]) addEventListener(event, () => (catchUp(), outbox.flush()));
addEventListener("storage", () => refresh());
addEventListener("pagehide", leave);
addEventListener("hashchange", route);
navigator.serviceWorker?.addEventListener("message", ({ data }) => (location.hash = data));

find("#unstarted").remove();
drafts.forgetOldChoices();
route();
outbox.flush();
notifications.setUp();
