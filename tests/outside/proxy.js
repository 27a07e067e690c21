// A bad connection, as an HTTP proxy on loopback. It spoils the requests of the page's script.

import { once } from "node:events";
import { createServer, request as forward } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const RANDOM_FATES = ["delay", "drop request", "drop response", "repeat", "cut"];

/** Park and Miller's generator. @param {number} seed */
function seeded(seed) {
  let state = (seed * 48_271) % 2_147_483_647;
  return () => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647;
}

export class Proxy {
  /** How often each fate has struck. @type {Record<string, number>} */
  struck = {};
  /** What becomes of the next acts, whatever the seed says. @type {string[]} */
  planned = [];
  /** Lets the held acts go on. */
  release = () => {};
  #isDown = false;
  #server = createServer((request, response) => this.#serve(request, response).catch(() => response.destroy()));

  /** A `seed` of 0 spoils nothing by itself. @param {string} upstream @param {number} seed */
  constructor(upstream, seed) {
    this.upstream = upstream;
    /** Each kind of request has a series of its own, so that their timing does not change what an act meets. */
    this.random = seed ? { act: seeded(seed), poll: seeded(seed + 1_000) } : undefined;
  }

  /** Returns its address. */
  async start() {
    await once(this.#server.listen(0, "127.0.0.1").unref(), "listening");
    return `127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (this.#server.address()).port}`;
  }

  /** @param {boolean} isDown */
  setDown(isDown) {
    this.#isDown = isDown;
    this.#server.closeAllConnections();
  }

  /** @param {string} kind @returns {[string, number]} the fate, and a number from 0 to 1 for how hard it strikes */
  #draw(kind) {
    const random = kind === "act" || kind === "poll" ? this.random?.[kind] : undefined;
    const planned = kind === "act" ? this.planned.shift() : undefined;
    const fate = planned ?? (random && RANDOM_FATES[Math.floor(random() * RANDOM_FATES.length * 1.5)]);
    if (fate) this.struck[`${kind} ${fate}`] = (this.struck[`${kind} ${fate}`] ?? 0) + 1;
    return [fate ?? "", random?.() ?? 0.5];
  }

  /** @param {import("node:http").IncomingMessage} request @param {import("node:http").ServerResponse} response */
  async #serve(request, response) {
    const { method, headers, url: path = "" } = request;
    const body = Buffer.concat(await request.toArray());
    const [fate, share] = this.#isDown ? ["drop request", 0] : this.#draw(path.split("/").at(-1) ?? "");
    const gone = new AbortController();
    if (path.endsWith("/poll")) response.on("close", () => gone.abort());
    const ask = async () => {
      const [answer] = await once(forward(`http://${this.upstream}${path}`, { method, headers, signal: gone.signal }).end(body), "response");
      return { answer, content: Buffer.concat(await answer.toArray()) };
    };
    if (fate === "drop request") return response.destroy();
    if (fate === "delay") await sleep(share * 400);
    if (fate === "hold") await new Promise((resolve) => (this.release = () => resolve(undefined)));
    if (fate === "repeat") for (const pause of [0, share * 600]) sleep(pause).then(ask).catch(() => {});
    const { answer, content } = await ask();
    if (fate === "drop response") return response.destroy();
    response.writeHead(answer.statusCode, answer.headers);
    if (fate !== "cut") return response.end(content);
    response.write(content.subarray(0, content.length * share), () => response.destroy());
  }
}
