// The acts that have no outcome yet. Each is stored before it is sent, and repeated under its id until
// the server says what became of it. They arrive in the order of their taps.

import * as drafts from "./drafts.js";
import { pauseAfter, post } from "./network.js";
import * as store from "./store.js";

/**
 * @typedef {object} Act
 * @property {string} id
 * @property {string} session empty on the list of sessions
 * @property {number | null} seen
 * @property {number} at
 * @property {string} action as JSON
 * @property {string[]} forms
 * @property {Record<string, string>} fields
 * @property {{name: string, draft: string, label?: string}[]} usedUp the drafts that come back if the act is refused
 * @property {string} label the button's words; empty for an act that the user is not told of
 */
/** @typedef {{session: string} | {tab: string}} Place */
/** @typedef {{state: "pending"} | {state: "done", goes_to: Place | null, only_form: string | null} | {state: "refused", reason: string}} Outcome */

/** The server answers within 2 s, even if the act takes longer. */
const TIMEOUT_MS = 6_000;
/** @type {Record<number, string | undefined>} */
const REFUSALS = {
  400: "The page is out of date. Reload it.",
  413: "That is too long to send. Save it to a file, and mention that instead.",
  422: "The page is out of date. Reload it.",
};

/** @type {(act: Act, outcome: Outcome) => void} */
let onOutcome = () => {};
/** The acts that the server has, and is still working on. They hold up no later one. @type {Set<string>} */
const underWay = new Set();
let [isSending, failures] = [false, 0];
/** @type {ReturnType<typeof setTimeout> | undefined} */
let retry;

/** @param {typeof onOutcome} listener */
export function listen(listener) {
  onOutcome = listener;
}

/** @returns {Act[]} */
export function pending() {
  return store.entries("act ").map(([, act]) => act).filter(Boolean).sort((a, b) => a.at - b.at);
}

/** @param {{session: string, seen: number | null, action: string, forms: string[], label: string}} tap */
export function add({ session, seen, action, forms, label }) {
  const id = [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const { values, usedUp } = drafts.read(session, forms);
  const at = Math.max(Date.now(), (pending().at(-1)?.at ?? 0) + 1);
  store.write(`act ${id}`, { session, seen, action, forms, label, id, at, fields: values, usedUp });
  for (const { draft } of usedUp) drafts.discard(session, draft);
  if (label) dismissRefusal(session);
  flush();
  return id;
}

/** Each session's last refusal. @returns {[string, string][]} */
export function refusals() {
  return store.entries("refusal ");
}

/** @param {string} session */
export function dismissRefusal(session) {
  store.remove(`refusal ${session}`);
}

export async function flush() {
  clearTimeout(retry);
  if (isSending) return;
  isSending = true;
  for (let act; (act = pending().find(({ id }) => !underWay.has(id))); failures = 0) {
    const outcome = await deliver(act);
    if (!outcome) {
      retry = setTimeout(flush, pauseAfter(++failures));
      break;
    }
    if (outcome.state === "pending") awaitOutcome(act);
    else settle(act, outcome);
  }
  isSending = false;
}

/** `undefined` if the act may not have arrived. @param {Act} act @returns {Promise<Outcome | undefined>} */
async function deliver({ id, session, seen, at, action, fields }) {
  const message = { id, session: session || null, seen, age_ms: Math.max(0, Date.now() - at), action: JSON.parse(action), fields };
  const { status, body } = await post("act", message, TIMEOUT_MS);
  const reason = REFUSALS[status];
  return reason ? { state: "refused", reason } : body;
}

/** @param {Act} act */
async function awaitOutcome(act) {
  underWay.add(act.id);
  let outcome;
  while ((outcome = await deliver(act))?.state === "pending");
  underWay.delete(act.id);
  if (outcome) settle(act, outcome);
  else flush();
}

/** @param {Act} act @param {Outcome} outcome */
function settle(act, outcome) {
  // Another tab may have had the outcome first.
  if (act.label && store.read(`act ${act.id}`)) {
    const isUnused = (/** @type {string} */ name) => outcome.state !== "done" || (outcome.only_form && !name.startsWith(`${outcome.only_form}/`));
    for (const { name, draft, label } of act.usedUp) if (isUnused(name)) drafts.restore(act.session, draft, { value: act.fields[name], label });
    if (outcome.state === "refused") store.write(`refusal ${act.session}`, outcome.reason);
  }
  store.remove(`act ${act.id}`);
  onOutcome(act, outcome);
}
