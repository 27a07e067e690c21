// A browser's push service on loopback, with the browser's keys. It takes only what is rightly signed
// (RFC 8292), and decrypts it with a library that Reins does not use.

import { createECDH, createPublicKey, randomBytes, verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";

const { decrypt } = createRequire(import.meta.url)("http_ece");

/** @param {string} header @param {string} origin */
function checkSignature(header, origin) {
  const [, signed = "", signature = "", key = ""] = /^vapid t=(.+)\.([\w-]+), k=([\w-]+)$/.exec(header) ?? [];
  const point = Buffer.from(key, "base64url");
  const [x, y] = [point.subarray(1, 33), point.subarray(33)].map((it) => it.toString("base64url"));
  const publicKey = createPublicKey({ format: "jwk", key: { kty: "EC", crv: "P-256", x, y } });
  const isSigned = verify("sha256", Buffer.from(signed), { key: publicKey, dsaEncoding: "ieee-p1363" }, Buffer.from(signature, "base64url"));
  const { aud, exp, sub } = JSON.parse(Buffer.from(signed.split(".")[1], "base64url").toString());
  const hours = (exp - Date.now() / 1_000) / 3_600;
  if (!isSigned || aud !== origin || hours <= 0 || hours > 24 || !sub) throw new Error("the signature does not hold");
  return key;
}

/**
 * Returns the subscription that a browser would have.
 * @param {(message: string, serverKey: string) => Promise<unknown>} deliver
 */
export async function startPushService(deliver) {
  const [privateKey, authSecret] = [createECDH("prime256v1"), randomBytes(16).toString("base64url")];
  const server = createServer(async (request, response) => {
    try {
      const { authorization = "", ttl, "content-encoding": version } = request.headers;
      const key = checkSignature(authorization, origin);
      const message = decrypt(Buffer.concat(await request.toArray()), { version, privateKey, authSecret });
      if (!Number(ttl)) throw new Error("there is no TTL");
      await deliver(message.toString(), key);
      response.writeHead(201).end();
    } catch (error) {
      console.error(error);
      response.writeHead(400).end();
    }
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  /** @type {string} */
  const origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  return { endpoint: `${origin}/push`, keys: { p256dh: privateKey.generateKeys("base64url"), auth: authSecret } };
}
