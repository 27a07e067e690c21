// Shows what only this browser knows: acts on their way, the last refusal, and text whose field is gone.
// The list of sessions shows the acts and refusals of all.

import { fill, find, tree } from "./dom.js";
import * as drafts from "./drafts.js";
import * as outbox from "./outbox.js";

/** An act without text is shown only once it is this slow. */
export const SLOW_MS = 1_000;
const MAX_QUOTE = 300;

/** @param {string} text */
const quote = (text) => (text.length > MAX_QUOTE ? `${text.slice(0, MAX_QUOTE)}…` : text);

/** @param {import("./outbox.js").Act} act */
const textOf = (act) => act.usedUp.filter(({ label }) => label).map(({ name }) => act.fields[name]).join("\n");

/** @param {string} session @param {boolean} isLoaded whether the session's fields are in the document */
export function draw(session, isLoaded) {
  /** @type {Map<string, import("./dom.js").Tree>} */
  const rows = new Map();
  const isShown = (/** @type {string} */ other) => !session || other === session;
  for (const act of outbox.pending().filter((act) => isShown(act.session) && act.label)) {
    const text = textOf(act);
    if (!text && Date.now() - act.at < SLOW_MS) continue;
    rows.set(act.id, tree("p", { class: "prompt queued" }, tree("span", { class: "aside" }, "Sending: "), quote(text || act.label)));
  }
  for (const [other, reason] of outbox.refusals().filter(([other]) => isShown(other))) {
    const close = tree("button", { "data-tray": "dismiss" }, "Close");
    const button = other === session ? close : tree("a", { class: "button", href: `#${other}` }, "Open");
    rows.set(`refusal ${other}`, tree("div", { class: "card row" }, tree("p", { class: "grow words bad" }, reason), button));
  }
  for (const [name, { value, label }] of drafts.orphans(session).filter(([name]) => isLoaded || name.startsWith(drafts.MESSAGE))) {
    const words = tree("p", { class: "words" }, tree("span", { class: "aside" }, `Not sent · ${label}: `), quote(value));
    const move = tree("button", { "data-tray": "move", value: name }, "Move to the message");
    const discard = tree("button", { "data-tray": "discard", value: name, class: "danger" }, "Discard");
    rows.set(name, tree("div", { class: "card" }, words, tree("div", { class: "buttons" }, ...(session ? [move] : []), discard)));
  }
  fill(find("#tray"), rows);
}

/** @param {string} session @param {HTMLButtonElement} button */
export function press(session, { dataset, value: name }) {
  if (dataset.tray === "dismiss") return outbox.dismissRefusal(session);
  const text = new Map(drafts.orphans(session)).get(name)?.value;
  drafts.discard(session, name);
  if (text && dataset.tray === "move") drafts.prependToMessage(session, text);
}
