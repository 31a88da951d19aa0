// What a server learns that records all traffic, the log's too, and has root forge one row.

import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { after, test } from "node:test";

import type { Client, Config } from "quoth-client";

import { Dev } from "./support/dev.js";

/** A record in the forged row, and one in another. */
const [HIT, MISS] = ["0", "599"];
const KEYS = /^quoth-keys: (.*)$/m;

interface Sent {
  connection: number;
  head: string;
  /** In base64. */
  body: string;
}

const dev = await Dev.start();
after(() => dev.stop());
for (const name of ["data", "other"]) {
  await dev.publish(name, new Uint8Array(600 * 256).fill(7), "--record-size 256");
}

async function startForger(delayMs = 0) {
  const options = [dev.config.servers.pir, `--as-root=${dev.folder}`, `--delay=${delayMs}`];
  const url = `http://${await dev.listening("support/quoth-tamper-proxy", ...options)}`;
  /** The requests since this was last asked. */
  const recording = async () => (await (await fetch(`${url}/recording`)).json()) as Sent[];
  return {
    recording,
    /** One that has not seen the log. */
    async client(changes: Partial<Config> = {}) {
      const stateFolder = await mkdtemp(dev.path("state-"));
      return dev.client({ log: `${url}/log`, servers: { pir: url }, ...changes }, { stateFolder });
    },
    /** Looks a record up, sees that only the forged one fails, and gives the traffic. */
    async watch(client: Client, key: string, dataset = "data") {
      const asking = client.get(dataset, key);
      if (key === HIT) await assert.rejects(asking, { check: "contents", message: /not the one/ });
      else assert.deepEqual((await asking).value, new Uint8Array(256).fill(7));
      return recording();
    },
  };
}

/**
 * Whether two lookups share any bytes that a stranger's lookup lacks. Only the middle of a shared
 * run counts, since random bytes at its ends may agree by chance.
 */
function shareBytes(...lookups: [first: Sent[], second: Sent[], strangers: Sent[]]): boolean {
  const [first = "", second = "", strangers = ""] = lookups.map((traffic) =>
    traffic.map(({ head, body }) => head + atob(body)).join(""),
  );
  const seen = new Set<string>();
  for (let at = 0; at + 24 <= first.length; at += 8) seen.add(first.slice(at, at + 24));
  for (let at = 0; at + 24 <= second.length; at++) {
    const run = second.slice(at, at + 24);
    if (seen.has(run) && !strangers.includes(run.slice(8, 16))) return true;
  }
  return false;
}

const keysOf = ({ head }: Sent) => KEYS.exec(head)?.[1];
const keys = (traffic: Sent[]) => traffic.map(keysOf).find(Boolean) ?? assert.fail();

/** Each request's head and size, and which was the first with its connection and its keys. */
function shape(traffic: Sent[]) {
  return traffic.map((sent) => [
    sent.head.replace(KEYS, ""),
    sent.body.length,
    traffic.findIndex(({ connection }) => connection === sent.connection),
    traffic.findIndex((other) => keysOf(other) === keysOf(sent)),
  ]);
}

for (const protocol of ["grpc", "rest"] as const) {
  test(`two lookups share nothing but the dataset unless keys are reused, over ${protocol}`, async () => {
    const forger = await startForger();
    for (const setting of [{}, { reuse_keys: true }]) {
      const client = await forger.client({ protocol, ...setting });
      const [first, second] = [await forger.watch(client, MISS), await forger.watch(client, MISS)];
      const strangers = await forger.watch(await forger.client({ protocol, ...setting }), MISS);
      assert.match(second[0]?.head ?? "", /^GET \/log\/checkpoint/);

      const isOnAnOldConnection = (sent: Sent) =>
        first.some((it) => it.connection === sent.connection);
      assert.equal(shareBytes(first, second, strangers), "reuse_keys" in setting);
      assert.equal(second.some(isOnAnOldConnection), "reuse_keys" in setting);
    }
  });
}

test("traffic is the same after a forgery that hit as after one that missed", async () => {
  // A client reads the log again after a slow call. The delay makes every call a slow one.
  const forger = await startForger(1050);
  const trafficAfter = async (key: string) => {
    const client = await forger.client();
    // A new client fetches proofs in parallel, and so in no fixed order.
    await forger.watch(client, MISS);
    return [...(await forger.watch(client, key)), ...(await forger.watch(client, MISS))];
  };
  assert.deepEqual(shape(await trafficAfter(HIT)), shape(await trafficAfter(MISS)));
});

test("with reused keys, a forgery stops its dataset until they are rotated", async () => {
  const forger = await startForger();
  const client = await forger.client({ reuse_keys: true });
  const ours = keys(await forger.watch(client, MISS));
  const others = keys(await forger.watch(client, MISS, "other"));
  assert.notEqual(ours, others);
  assert.equal(keys(await forger.watch(client, HIT)), ours);

  const stopped = { kind: "unverified", message: /stopped until keys are rotated/ };
  await assert.rejects(client.get("data", MISS), stopped);
  assert.deepEqual(await forger.recording(), []);
  assert.equal(keys(await forger.watch(client, MISS, "other")), others);

  await client.rotateKeys();
  assert.notEqual(keys(await forger.watch(client, MISS)), ours);
});
