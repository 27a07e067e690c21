// Values that outlast a reload, and that all of this browser's tabs share.

/** What the browser would not store, because it is full or private. @type {Map<string, unknown>} */
const unstored = new Map();

/** @template T @param {(storage: Storage) => T} use @returns {T | undefined} */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

/** @param {string} key @returns {any} */
export function read(key) {
  return unstored.get(key) ?? withStorage((storage) => JSON.parse(storage.getItem(key) ?? "null")) ?? undefined;
}

/** @param {string} key @param {unknown} value */
export function write(key, value) {
  unstored.delete(key);
  if (withStorage((storage) => (storage.setItem(key, JSON.stringify(value)), true))) return;
  remove(key);
  unstored.set(key, value);
}

/** @param {string} key */
export function remove(key) {
  unstored.delete(key);
  withStorage((storage) => storage.removeItem(key));
}

/** Each value whose key starts with `prefix`, under the rest of its key. @param {string} prefix @returns {[string, any][]} */
export function entries(prefix) {
  const keys = [...(withStorage(Object.keys) ?? []), ...unstored.keys()].filter((key) => key.startsWith(prefix));
  return keys.map((key) => [key.slice(prefix.length), read(key)]);
}
