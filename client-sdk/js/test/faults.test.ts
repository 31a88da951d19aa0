// Large calls, calls that are given up, bad links and folders that cannot be written.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chmod, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test, type TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";

import type { Client, Config } from "quoth-client";
import { stringify } from "smol-toml";

import { launch } from "./support/browser.js";
import { Dev, PEOPLE, PEOPLE_OPTIONS, REPOSITORY, runScript } from "./support/dev.js";
import { Gateway } from "./support/gateway.js";
import { Link } from "./support/link.js";

declare const client: Client;

const ANN = "ann@example.org";
const strangers = (length: number) => Array.from({ length }, (_, at) => `${at}@example.org`);

const dev = await Dev.start();
after(() => dev.stop());
await dev.publish("people", PEOPLE, PEOPLE_OPTIONS);
// One large value makes every reply large, whichever key is asked for.
await dev.publish(
  "heavy",
  `k,v\nbig,${randomBytes(150_000).toString("hex")}\n`,
  "--key k --value v",
);

/** A page that has a `client`, which reaches the gateway by way of `origin`. */
async function pageWithClient(
  t: TestContext,
  gateway: Gateway,
  changes: Partial<Config> = {},
  origin = gateway.url,
) {
  const config = JSON.stringify({ ...dev.config, log: "/log", servers: { pir: "/" }, ...changes });
  const html = `<script type="module">
    import { Client } from "./browser.js";
    window.client = new Client(${config});
  </script>`;
  gateway.files = new Map([["/index.html", Buffer.from(html)]]);
  for (const file of ["browser.js", "browser-worker.js", "quoth.wasm"]) {
    gateway.files.set(`/${file}`, await readFile(join(REPOSITORY, "client-sdk/js/dist", file)));
  }
  const browser = await launch();
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(`${origin}/index.html`);
  await page.evaluate(() => client.datasets());
  return page;
}

/** Within a second from now, this process and its workers must have stopped computing. */
async function assertFallsIdle() {
  await setTimeout(1000);
  const before = process.cpuUsage();
  await setTimeout(500);
  const { user, system } = process.cpuUsage(before);
  assert.ok(user + system < 25_000, `${user + system} µs of CPU in half a second`);
}

test("10,000 keys are given up at their deadline, and the work stops", async () => {
  const client = dev.client();
  await client.get("people", ANN);
  const start = performance.now();
  const asking = client.getMany("people", strangers(10_000), { timeoutMs: 500 });
  await assert.rejects(asking, { kind: "unavailable", message: /deadline/ });
  assert.ok(performance.now() - start < 1500);
  await assertFallsIdle();
});

test("a large call holds up no other, and stops when it is cancelled", async () => {
  const [client, controller] = [dev.client(), new AbortController()];
  const large = client.getMany("people", strangers(10_000), controller);
  const first = await Promise.race([large, client.get("people", ANN)]);
  assert.equal("value" in first && first.value, "Oslo");

  const start = performance.now();
  controller.abort(new Error("changed my mind"));
  await assert.rejects(large, /changed my mind/);
  // The worker itself has to answer this.
  await client.normalize("email/v1", ANN);
  assert.ok(performance.now() - start < 1000);
  await assertFallsIdle();
});

test("so it is in a browser", async (t) => {
  const gateway = await Gateway.start(dev);
  const page = await pageWithClient(t, gateway);
  const outcomes = await page.evaluate(async (keys) => {
    const controller = new AbortController();
    const large = client.getMany("people", keys, controller).catch(String);
    const first = await Promise.race([large, client.get("people", "ann@example.org")]);
    const start = performance.now();
    controller.abort("cancelled");
    await client.normalize("email/v1", "ann@example.org");
    return [(first as { value?: string }).value, await large, performance.now() - start < 1000];
  }, strangers(10_000));
  assert.deepEqual(outcomes, ["Oslo", "cancelled", true]);

  await setTimeout(1000);
  const sent = gateway.calls.length;
  await setTimeout(500);
  assert.equal(gateway.calls.length, sent);
});

test("a deadline also ends the wait for a token", async () => {
  const client = dev.client({}, { token: () => new Promise(() => undefined) });
  await assert.rejects(client.get("people", ANN, { timeoutMs: 50 }), { kind: "unavailable" });
});

test("memory does not grow with the number of keys", async (t) => {
  const peaks = await runScript(`
    const client = await Client.fromConfig(${JSON.stringify(dev.path("quoth.toml"))});
    for (const length of [60, 180]) {
      await client.getMany("heavy", Array.from({ length }, (_, at) => String(at)));
      console.log(process.resourceUsage().maxRSS >> 10);
    }`);
  const [few = NaN, many = NaN] = peaks.split("\n").map(Number);
  t.diagnostic(`${few} MiB, then ${many} MiB`);
  // The replies to the 120 further keys alone take about 150 MiB.
  assert.ok(many < few + 100);
});

test("a connection that is open but silent is replaced", async () => {
  const link = await Link.start(dev.config.servers.pir);
  const client = dev.client({ servers: { pir: link.url }, reuse_keys: true, timeout_seconds: 1 });
  const ask = () => client.get("people", ANN).then(({ value }) => value, String);
  await Promise.all([ask(), ask(), ask()]);
  const pooled = link.connections;
  assert.deepEqual([await ask(), link.connections], ["Oslo", pooled]);

  link.silence();
  // One call may be lost to finding that out, however many connections were in the pool.
  await ask();
  assert.deepEqual([await ask(), await ask()], ["Oslo", "Oslo"]);
  assert.ok(link.connections > pooled);
});

test("a server cannot keep a call alive by trickling bytes", async () => {
  const server = createServer((_, response) => {
    const timer = setInterval(() => response.write("."), 50);
    response.on("close", () => clearInterval(timer));
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const pir = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const client = dev.client({ servers: { pir }, timeout_seconds: 1 });
  await assert.rejects(client.get("people", ANN, { timeoutMs: 30_000 }), /within 1 s/);
});

for (const [direction, dataset, keys] of [
  ["an upload", "people", strangers(50)],
  ["a download", "heavy", strangers(3)],
] as const) {
  test(`${direction} that keeps moving on a slow link does not time out`, async (t) => {
    const gateway = await Gateway.start(dev);
    const link = await Link.start(gateway.url, 1_000_000);
    const changes = { servers: { pir: link.url }, timeout_seconds: 2 };
    const page = await pageWithClient(t, gateway, changes, link.url);
    const inNode = () => dev.client(changes).getMany(dataset, keys);
    const inBrowser = () =>
      page.evaluate((asked) => client.getMany(...asked), [dataset, keys] as const);
    for (const ask of [inNode, inBrowser]) {
      const start = performance.now();
      assert.equal((await ask()).items.length, keys.length);
      assert.ok(performance.now() - start > 3000, "the link was too fast to show anything");
    }
  });
}

test("beside a read-only configuration, the state goes to the user's folder or to state_dir", async (t) => {
  const root = await mkdtemp(join(tmpdir(), "quoth-js-"));
  const [mounted, writable] = [join(root, "mounted"), join(root, "writable")];
  t.after(() => chmod(mounted, 0o755).then(() => rm(root, { recursive: true })));
  const config = { ...dev.config, ...(await Gateway.start(dev)).settings };
  await Promise.all([mkdir(mounted), mkdir(writable)]);
  for (const [name, setting] of Object.entries({
    default: {},
    chosen: { state_dir: "../writable/chosen" },
    refused: { state_dir: "state" },
  })) {
    await writeFile(join(mounted, name), stringify({ ...config, ...setting }));
  }
  await Promise.all([chmod(root, 0o755), chmod(mounted, 0o555), chmod(writable, 0o777)]);
  // Root may write anywhere, so the script becomes the user nobody.
  const ask = (name: string, XDG_STATE_HOME = "") =>
    runScript(
      `if (process.getuid() === 0) process.setuid(65534);
      const client = await Client.fromConfig(${JSON.stringify(join(mounted, name))});
      console.log(await client.get("people", "${ANN}").then(({ value }) => value, String));`,
      { HOME: writable, XDG_STATE_HOME },
    );

  for (const [name, stateHome, folder] of [
    ["chosen", "", "chosen"],
    ["default", join(writable, "xdg"), "xdg/quoth"],
    ["default", "", ".local/state/quoth"],
  ] as const) {
    assert.equal(await ask(name, stateHome), "Oslo");
    const [state = ""] = (await readdir(join(writable, folder))).sort();
    assert.match(await readFile(join(writable, folder, state), "latin1"), /^quoth\/v3\/log-state/);
  }
  assert.match(await ask("refused"), /^BadInputError: .*state/);

  // A state that is there and cannot be read might have shown a rollback, so it is not passed over.
  const [name = ""] = (await readdir(join(writable, "xdg/quoth"))).sort();
  await mkdir(join(writable, "broken/quoth", name), { recursive: true });
  assert.match(await ask("default", join(writable, "broken")), /^BadInputError: .*EISDIR/);

  // Another user's folder is no obstacle to a client that has a state_dir.
  await chmod(mounted, 0o755);
  await mkdir(join(mounted, "client-state"), { mode: 0 });
  assert.equal(await ask("chosen"), "Oslo");
  assert.match(await ask("default"), /^BadInputError: .*EACCES/);
  await chmod(join(mounted, "client-state"), 0o755);
});
