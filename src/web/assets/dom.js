// Brings the document in line with the server's elements. An element that is still there is changed
// in place, so it keeps its focus, its scroll position and whether it is open.
// Text only ever becomes a text node: nothing here parses markup.

/** @typedef {{tag: string, attributes?: Record<string, string>, children?: Tree[]}} TreeElement */
/** @typedef {string | TreeElement} Tree */
/** @typedef {{version: number, rows: Map<string, Tree>}} Slot */
/** @typedef {{version: number, keys?: string[], rows: [string, Tree][]}} SlotUpdate */

/** A button that has just come under the finger, changed its meaning or been tapped ignores taps for this long. */
const TAP_GUARD_MS = 500;
/** A transcript that is scrolled this near to its end follows it again. */
const END_PIXELS = 40;

/** @type {Map<string, Slot>} */
let slots = new Map();
/** @type {WeakMap<Node, TreeElement>} */
const trees = new WeakMap();
/** @type {WeakMap<Element, {rows: Map<string, Tree>, nodes: Map<string, ChildNode>}>} */
const filled = new WeakMap();
/** @type {WeakMap<Element, number>} */
const guardedUntil = new WeakMap();
/** Where each transcript was last seen, and whether the user has scrolled away from its end. @type {WeakMap<Element, {top: number, isLeft: boolean}>} */
const scrolled = new WeakMap();

/** @param {string} selector @param {ParentNode} within */
export const all = (selector, within = document) => /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
/** For an element of index.html. @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));
/** @param {string} tag @param {Record<string, string>} attributes @param {Tree[]} children @returns {TreeElement} */
export const tree = (tag, attributes, ...children) => ({ tag, attributes, children });

/** @param {ChildNode | undefined} node @param {Tree} wanted @returns {ChildNode} */
function morph(node, wanted) {
  if (typeof wanted === "string") {
    if (!(node instanceof Text)) return new Text(wanted);
    if (node.data !== wanted) node.data = wanted;
    return node;
  }
  const before = node && trees.get(node);
  if (node && before === wanted) return node;
  const { tag, attributes = {}, children = [] } = wanted;
  // A field must never become another one while the user types in it.
  const isSame = before?.tag === tag && ["name", "data-slot"].every((it) => before.attributes?.[it] === attributes[it]);
  const element = isSame && node instanceof Element ? node : document.createElement(tag);
  const old = (isSame && before.attributes) || {};
  for (const name in old) if (!(name in attributes)) element.removeAttribute(name);
  for (const name in attributes) if (old[name] !== attributes[name]) element.setAttribute(name, attributes[name]);
  if (old["data-action"] !== attributes["data-action"]) guard(element);
  if (!("data-slot" in attributes)) arrange(element, children.map((child, at) => morph(element.childNodes[at], child)));
  trees.set(element, wanted);
  return element;
}

/** Moves only the nodes that are out of place, since a moved node loses the focus. @param {Element} parent @param {ChildNode[]} nodes */
function arrange(parent, nodes) {
  const kept = new Set(nodes);
  for (const child of [...parent.childNodes]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Element} container @param {Map<string, Tree>} rows */
export function fill(container, rows) {
  const before = filled.get(container);
  if (before?.rows === rows) return;
  const nodes = new Map([...rows].map(([key, row]) => [key, morph(before?.nodes.get(key), row)]));
  arrange(container, [...nodes.values()]);
  filled.set(container, { rows, nodes });
  drawSlots(container);
}

/** @param {ParentNode} within */
function drawSlots(within) {
  for (const container of all("[data-slot]", within)) {
    const slot = slots.get(container.dataset.slot ?? "");
    container.toggleAttribute("data-loading", !slot);
    if (slot || container.firstChild) fill(container, slot?.rows ?? new Map());
  }
}

/** @param {Record<string, SlotUpdate>} updates */
export function update(updates) {
  for (const [name, { version, keys, rows: changed }] of Object.entries(updates)) {
    const known = new Map([...(slots.get(name)?.rows ?? []), ...changed]);
    slots.set(name, { version, rows: keys ? new Map(keys.map((key) => [key, known.get(key) ?? ""])) : known });
  }
  drawSlots(document);
}

/** Starts over with the slots of another session, and reuses no element. @param {Map<string, Slot>} others */
export function show(others) {
  for (slots of [new Map(), others]) drawSlots(document);
}

/** The slots that the user can see or is one tab away from, with their versions. @param {(slot: Element) => boolean} isLeftOut */
export function wantedSlots(isLeftOut) {
  const shown = all("[data-slot]").filter((it) => !it.closest("details:not([open])") && !isLeftOut(it));
  return Object.fromEntries(shown.map(({ dataset: { slot = "" } }) => [slot, slots.get(slot)?.version ?? 0]));
}

/** Has `button` ignore taps for a moment. @param {Element} button */
export function guard(button) {
  guardedUntil.set(button, performance.now() + TAP_GUARD_MS);
}

/** How much longer `button` ignores taps. @param {Element} button */
export function guardLeft(button) {
  return Math.max(0, (guardedUntil.get(button) ?? 0) - performance.now());
}

/** Scrolls each transcript to its end, unless the user has left that. */
export function follow() {
  for (const it of all("[data-follows]").filter((it) => !scrolled.get(it)?.isLeft)) {
    it.scrollTop = it.scrollHeight;
    scrolled.set(it, { top: it.scrollTop, isLeft: false });
  }
}

/** @param {Element} transcript @param {boolean} follows */
export function setFollowing(transcript, follows) {
  scrolled.set(transcript, { top: transcript.scrollTop, isLeft: !follows });
}

/** @param {Element} transcript */
export function noteScroll(transcript) {
  const { top = 0, isLeft = false } = scrolled.get(transcript) ?? {};
  const distance = transcript.scrollHeight - transcript.scrollTop - transcript.clientHeight;
  const hasGoneUp = transcript.scrollTop < top && distance > 1;
  setFollowing(transcript, !hasGoneUp && (!isLeft || distance < END_PIXELS));
}
