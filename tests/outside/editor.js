// An editor on the Agent Client Protocol's own SDK, which checks each message against the schema.
// It takes `[method, params]` or an option's name a line, and prints what the agent says as JSON.

import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable, Writable } from "node:stream";
import { client, methods, ndJsonStream } from "@agentclientprotocol/sdk";

const [program = "", ...words] = process.argv.slice(2);
const agent = spawn(program, words, { stdio: ["pipe", "pipe", "inherit"] });
const output = /** @type {ReadableStream<Uint8Array>} */ (Readable.toWeb(agent.stdout));

/** @param {unknown} value */
const print = (value) => console.log(JSON.stringify(value));
console.error = (...complaint) => print({ complaint });
/** @type {(name: string) => void} */
let choose = () => {};

await client({ name: "test" })
  .onNotification(methods.client.session.update, ({ params }) => print(params.update))
  .onRequest(methods.client.session.requestPermission, async ({ params }) => {
    print({ permission: params });
    const name = await new Promise((resolve) => (choose = resolve));
    const optionId = params.options.find((option) => option.name === name)?.optionId;
    return { outcome: optionId ? { outcome: "selected", optionId } : { outcome: "cancelled" } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(agent.stdin), output), async (context) => {
    for await (const line of createInterface(process.stdin)) {
      const order = JSON.parse(line);
      if (typeof order === "string") choose(order);
      else if (order[0] === methods.agent.session.cancel) await context.notify(order[0], order[1]);
      else context.request(order[0], order[1]).then((response) => print({ response }), (error) => print({ response: String(error) }));
    }
  });
agent.stdin.end();
