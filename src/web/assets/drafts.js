// What the user has typed or chosen and not yet sent. It is stored at every key, under its session
// and its field, and the fields only show it.

import { all } from "./dom.js";
import * as store from "./store.js";

/** @typedef {HTMLTextAreaElement | HTMLInputElement | HTMLSelectElement} Field */
/** Only text has a `label`. @typedef {{value: string, label?: string}} Draft */

export const MESSAGE = "message/text";

/** @param {string} session @param {string} name */
const key = (session, name) => `draft ${session} ${name}`;
const fields = () => /** @type {Field[]} */ (all("[data-form]"));
/** @param {string[]} forms */
const fieldsOf = (forms) => fields().filter((field) => forms.includes(field.dataset.form ?? ""));

/** `undefined` for an option that is not the chosen one. @param {Field} field */
function valueOf(field) {
  if (!(field instanceof HTMLInputElement)) return field.value;
  if (field.type === "checkbox") return field.checked ? "on" : "";
  return field.checked ? field.value : undefined;
}

/** @param {string} session @param {Field} field */
export function save(session, field) {
  const [value, isText] = [valueOf(field), field instanceof HTMLTextAreaElement];
  if (isText && value === (field.dataset.initial ?? "")) discard(session, field.name);
  else store.write(key(session, field.name), { value, label: isText ? field.ariaLabel : undefined });
}

/** @param {string} session @param {string} name */
export function discard(session, name) {
  store.remove(key(session, name));
}

/** Has every field show its draft. The choices of the `locked` forms are on their way. @param {string} session @param {string[]} locked */
export function show(session, locked) {
  /** @type {Map<string, Draft>} */
  const drafts = new Map(store.entries(key(session, "")));
  for (const field of fields()) {
    const value = drafts.get(field.name)?.value;
    if (field instanceof HTMLTextAreaElement) {
      const text = value ?? field.dataset.initial ?? "";
      if (field.value !== text) field.value = text;
      continue;
    }
    field.disabled = locked.includes(field.dataset.form ?? "");
    if (field instanceof HTMLSelectElement) {
      field.selectedIndex = Math.max(0, [...field.options].findIndex((option) => option.value === value));
    } else {
      field.checked = value === undefined ? field.defaultChecked : value === (field.type === "radio" ? field.value : "on");
    }
  }
}

/** The values of `forms` as they are shown, and the drafts that sending them uses up. @param {string[]} forms */
export function read(forms) {
  const filled = fieldsOf(forms).flatMap((field) => {
    const value = valueOf(field);
    return value === undefined ? [] : [{ field, value }];
  });
  const usedUp = filled.filter(({ field, value }) =>
    field instanceof HTMLTextAreaElement ? value !== "" : "resets" in field.dataset,
  );
  return {
    values: Object.fromEntries(filled.map(({ field, value }) => [field.name, value])),
    usedUp: usedUp.map(({ field }) => ({ name: field.name, label: field.ariaLabel ?? undefined })),
  };
}

/** Text goes before whatever has been typed since. @param {string} session @param {string} name @param {Draft} draft */
export function restore(session, name, { value, label }) {
  const newer = label && store.read(key(session, name))?.value;
  store.write(key(session, name), { value: newer ? `${value}\n${newer}` : value, label });
}

/** The texts whose fields are gone. @param {string} session @returns {[string, Draft][]} */
export function orphans(session) {
  const shown = new Set(fields().map((field) => field.name));
  return store.entries(key(session, "")).filter(([name, draft]) => draft?.label && draft.value.trim() && !shown.has(name));
}
