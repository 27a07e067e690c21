// Requests that end even when the connection goes silent, and the poll that keeps the page up to date.

/** @typedef {{slots: Record<string, import("./dom.js").SlotUpdate>, seen: number | null, pause_ms: number, build: string}} Frame */

/** How long the server holds a poll. */
const HOLD_MS = 10_000;
const POLL_TIMEOUT_MS = HOLD_MS + 5_000;
/** A request's body gets time for this speed. */
const SLOWEST_BYTES_PER_MS = 10;
const FIRST_PAUSE_MS = 200;
const LONGEST_PAUSE_MS = 4_000;

/** @param {number} milliseconds @returns {Promise<void>} */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** How long to wait after this many failures in a row. @param {number} failures */
export const pauseAfter = (failures) => Math.min(FIRST_PAUSE_MS * 2 ** (failures - 1), LONGEST_PAUSE_MS);

/**
 * Gives up once nothing has come for `timeout`, and the status is then 0.
 * @param {string} path @param {unknown} message @param {number} timeout @param {AbortController} controller
 * @returns {Promise<{status: number, body?: any}>}
 */
export async function post(path, message, timeout, controller = new AbortController()) {
  const body = JSON.stringify(message);
  let timer = setTimeout(() => controller.abort(), timeout + body.length / SLOWEST_BYTES_PER_MS);
  try {
    const headers = { "content-type": "application/json" };
    const response = await fetch(path, { method: "POST", headers, body, signal: controller.signal });
    if (!response.ok || !response.body) return { status: response.status };
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let text = "";
    for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
      text += piece.value;
      clearTimeout(timer);
      timer = setTimeout(() => controller.abort(), timeout);
    }
    return { status: response.status, body: JSON.parse(text) };
  } catch {
    return { status: 0 };
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Polls until the function that it returns is called.
 * @param {() => unknown} request @param {(frame: Frame) => void} onFrame @param {(status: number, since: number) => void} onFailure
 */
export function keepPolling(request, onFrame, onFailure) {
  let [controller, isStopped] = [new AbortController(), false];
  (async () => {
    for (let failures = 0; !isStopped; controller = new AbortController()) {
      const due = Date.now() + HOLD_MS;
      const { status, body } = await post("poll", request(), POLL_TIMEOUT_MS, controller);
      if (isStopped) return;
      failures = body ? 0 : failures + 1;
      if (body) onFrame(body);
      else onFailure(status, Math.min(due, Date.now()));
      await sleep(body ? body.pause_ms : pauseAfter(failures));
    }
  })();
  return () => {
    isStopped = true;
    controller.abort();
  };
}
