// What the user has typed or chosen and not yet sent. It is stored at every key, under its session
// and its field, and the fields only show it.

import { all } from "./dom.js";
import * as store from "./store.js";

/** @typedef {HTMLTextAreaElement | HTMLInputElement | HTMLSelectElement} Field */
/** Only text has a `label`. `restored` is where the text that has come back ends.
 * @typedef {{value: string, label?: string, restored?: number, at?: number}} Draft */

export const MESSAGE = "message/text";
const CHOICE_LIFETIME_MS = 30 * 24 * 60 * 60 * 1_000;

/** @param {string} session @param {string} name */
const key = (session, name) => `draft ${session} ${name}`;
export const fields = () => /** @type {Field[]} */ (all("[data-form]"));
/** @param {string[]} forms */
const fieldsOf = (forms) => fields().filter((field) => forms.includes(field.dataset.form ?? ""));

/**
 * The name of the draft that `field` shows. Text that is begun for a question belongs to that question, and
 * does not pass on to the next. A message that was begun before it stays in the field.
 * @param {string} session @param {Field} field
 */
export function nameOf(session, { name, dataset: { question } }) {
  const answer = `${name} ${question}`;
  return question && (store.read(key(session, answer)) || !store.read(key(session, name))) ? answer : name;
}

/** `undefined` for an option that is not the chosen one. @param {Field} field */
function valueOf(field) {
  if (!(field instanceof HTMLInputElement)) return field.value;
  if (field.type === "checkbox") return field.checked ? "on" : "";
  return field.checked ? field.value : undefined;
}

/** @param {string} session @param {Field} field */
export function save(session, field) {
  const [name, value, isText] = [nameOf(session, field), valueOf(field), field instanceof HTMLTextAreaElement];
  if (isText && value === (field.dataset.initial ?? "")) discard(session, name);
  else store.write(key(session, name), { value, label: isText ? field.getAttribute("aria-label") : undefined, at: Date.now() });
  // A list's first option may change, and what the user has seen selected must stay.
  if (isText) for (const list of all("select")) if (list.dataset.form === field.dataset.form) save(session, /** @type {Field} */ (list));
}

/** Text is kept until it is sent or discarded. */
export function forgetOldChoices() {
  for (const [name, draft] of store.entries("draft ")) if (!draft?.label && Date.now() - draft?.at > CHOICE_LIFETIME_MS) store.remove(`draft ${name}`);
}

/** @param {string} session @returns {Map<string, Draft>} */
export const of = (session) => new Map(store.entries(key(session, "")));

/** @param {string} session @param {string} name */
export function discard(session, name) {
  store.remove(key(session, name));
}

/** The values of `forms` as they are shown, and the drafts that sending them uses up. @param {string} session @param {string[]} forms */
export function read(session, forms) {
  const filled = fieldsOf(forms).flatMap((field) => {
    const value = valueOf(field);
    return value === undefined ? [] : [{ field, value }];
  });
  const usedUp = filled.filter(({ field, value }) =>
    field instanceof HTMLTextAreaElement ? value !== "" : "resets" in field.dataset,
  );
  return {
    values: Object.fromEntries(filled.map(({ field, value }) => [field.name, value])),
    usedUp: usedUp.map(({ field }) => ({ name: field.name, draft: nameOf(session, field), label: field.getAttribute("aria-label") ?? undefined })),
  };
}

/** Text goes after what has come back before it, and before what has been typed since. @param {string} session @param {string} name @param {Draft} draft */
export function restore(session, name, { value, label }) {
  /** @type {Partial<Draft>} */
  const { value: present = "", restored = 0 } = (label && store.read(key(session, name))) || {};
  const back = [present.slice(0, restored), value].filter(Boolean).join("\n");
  const since = present.slice(restored && restored + 1);
  store.write(key(session, name), { value: since ? `${back}\n${since}` : back, label, restored: back.length, at: Date.now() });
}

/** Puts `text` before what the main field shows. @param {string} session @param {string} text */
export function prependToMessage(session, text) {
  const field = fields().find(({ name }) => name === MESSAGE);
  restore(session, field ? nameOf(session, field) : MESSAGE, { value: text, label: "Message" });
}

/** The texts whose fields are gone. @param {string} session @returns {[string, Draft][]} */
export function orphans(session) {
  const shown = new Set(/** @type {Field[]} */ (all("textarea")).map((field) => nameOf(session, field)));
  return store.entries(key(session, "")).filter(([name, draft]) => draft?.label && draft.value.trim() && !shown.has(name));
}
