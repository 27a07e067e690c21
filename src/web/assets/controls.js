// Has each field show its draft, and each button whether it can be tapped.

import { all, guardLeft } from "./dom.js";
import * as drafts from "./drafts.js";

/** @typedef {import("./outbox.js").Act} Act */

const CAN_SIZE_FIELDS = CSS.supports("field-sizing", "content");

/** @type {ReturnType<typeof setTimeout> | undefined} */
let guardTimer;

/** A field that comes with text of its own shows the user's version for as long as that is on its way.
 * @param {string} session @param {Act[]} pending */
export function showTexts(session, pending) {
  const stored = drafts.of(session);
  for (const field of /** @type {HTMLTextAreaElement[]} */ (all("textarea"))) {
    const { initial } = field.dataset;
    const sent = initial === undefined ? undefined : pending.find((act) => field.name in act.fields)?.fields[field.name];
    const text = sent ?? stored.get(drafts.nameOf(session, field))?.value ?? initial ?? "";
    if (field.value !== text) field.value = text;
    field.toggleAttribute("data-edited", initial !== undefined && text !== initial);
    field.readOnly = sent !== undefined;
    // iOS would turn a command's dashes and quotes into typographic ones.
    field.spellcheck = !/^[!/]/.test(text);
    field.setAttribute("autocorrect", field.spellcheck ? "on" : "off");
    if (!CAN_SIZE_FIELDS) {
      field.style.height = "0";
      field.style.height = `${field.scrollHeight + 2}px`;
    }
  }
}

/** Choices that are on their way cannot be changed. @param {string} session @param {Act[]} pending */
export function showChoices(session, pending) {
  const [stored, locked] = [drafts.of(session), pending.flatMap((act) => act.forms)];
  for (const field of drafts.fields()) {
    if (field instanceof HTMLTextAreaElement) continue;
    const [value, isLocked] = [stored.get(field.name)?.value, locked.includes(field.dataset.form ?? "") && !("resets" in field.dataset)];
    if (field.disabled !== isLocked) field.disabled = isLocked;
    if (field instanceof HTMLSelectElement) {
      field.selectedIndex = Math.max(0, [...field.options].findIndex((option) => option.value === value));
      continue;
    }
    const isChecked = value === undefined ? field.defaultChecked : value === (field.type === "radio" ? field.value : "on");
    if (field.checked !== isChecked) field.checked = isChecked;
  }
  const ticked = new Set(all("[type=checkbox]:checked").map((it) => it.getAttribute("name")));
  for (const it of all("[data-struck-by], .struck")) {
    /** @type {string[][]} */
    const groups = JSON.parse(it.dataset.struckBy ?? "[[]]");
    it.classList.toggle("struck", groups.every((names) => names.some((name) => ticked.has(name))));
  }
}

/** @param {Act[]} pending */
export function showButtons(pending) {
  const texts = /** @type {HTMLTextAreaElement[]} */ (all("textarea"));
  const buttons = all("[data-action]");
  for (const button of buttons) {
    const { needs, action } = button.dataset;
    const hasText = () => texts.some((field) => field.name === needs && !field.readOnly && field.value.trim());
    const isOff = needs ? !hasText() : pending.some((act) => act.action === action);
    button.classList.toggle("off", isOff);
    button.setAttribute("aria-disabled", String(isOff || guardLeft(button) > 0));
  }
  clearTimeout(guardTimer);
  const guards = buttons.map(guardLeft).filter(Boolean);
  if (guards.length) guardTimer = setTimeout(() => showButtons(pending), Math.min(...guards) + 1);
}
