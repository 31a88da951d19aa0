// Two clients share their saved state, and are shown different histories at the same time.

import assert from "node:assert/strict";
import { mkdtemp, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { stringify } from "smol-toml";

import { launch } from "./support/browser.js";
import { Dev, run, startQuoth } from "./support/dev.js";
import { Gateway } from "./support/gateway.js";

const [dev, browser] = await Promise.all([Dev.start(), launch()]);
const serving = ["web", "--listen", "127.0.0.1:0", "--behind-gateway"];
const [web, greeting] = await startQuoth("--config", dev.path("quoth.toml"), ...serving);
const fork = `${dev.folder}-fork`;
after(async () => {
  web.kill();
  await Promise.all([browser.close(), dev.stop(), rm(fork, { recursive: true })]);
});

// The copy has the witness too, so each history is cosigned.
const key = (await dev.quoth("key new auditor.key --name auditor")).trim();
await run("cp", ["--archive", dev.folder, fork]);
const settings = await readFile(dev.path("quoth.toml"), "utf8");
await writeFile(join(fork, "quoth.toml"), settings.replaceAll(dev.folder, fork));
await dev.quoth(`grant auditor ${key} --valid-for 1d`);
await dev.quothIn(fork, `grant auditor ${key} --valid-for 2d`);

/** Keeps its first reader waiting until `release`, and shows it the fork from then on. */
async function splitView() {
  const gateway = await Gateway.start(dev, { page: greeting.replace("listening on ", "http://") });
  const release = new Promise<() => void>((isWaiting) => {
    gateway.meddleWithLog = async (first, forward) => {
      gateway.meddleWithLog = (_, forward) => forward();
      await new Promise<void>((released) => isWaiting(released));
      gateway.meddleWithLog = async ({ path }) => ({
        status: 200,
        body: await readFile(join(fork, path)),
      });
      return gateway.meddleWithLog(first, forward);
    };
  });
  return { gateway, release };
}

/** A folder whose `quoth.toml` leads to the gateway, and ways to read the log with its state. */
async function sharedFolder(gateway: Gateway) {
  const base = await mkdtemp(dev.path("shared-"));
  await writeFile(join(base, "quoth.toml"), stringify({ ...dev.config, ...gateway.settings }));
  return {
    base,
    Node: () => dev.client(gateway.settings, { base }).datasets(),
    "the command line": () => dev.quothIn(base, "list"),
  };
}

for (const [quick, slow] of [
  ["Node", "Node"],
  ["Node", "the command line"],
  ["the command line", "Node"],
] as const) {
  test(`after ${quick} saves one history, ${slow} reports the fork and keeps that one`, async () => {
    const { gateway, release } = await splitView();
    const readers = await sharedFolder(gateway);
    const second = readers[slow]();
    const proceed = await release;
    await readers[quick]();
    proceed();
    await assert.rejects(second, { message: /fork/ });

    gateway.meddleWithLog = (_, forward) => forward();
    await Promise.all([readers[slow](), readers[quick]()]);
  });
}

test("the second of two tabs to save reports the fork", async () => {
  const { gateway, release } = await splitView();
  const context = await browser.newContext();
  // This turns off the cache, which would make one tab wait for the other's request.
  await context.route("**", (route) => route.continue());
  const [slow, quick] = [await context.newPage(), await context.newPage()];
  await slow.goto(gateway.url);
  const proceed = await release;
  await quick.goto(gateway.url);
  await quick.getByText("Log verified in this browser").waitFor();
  proceed();
  assert.match(await slow.locator("#log-problem:visible").innerText(), /fork/);
});

// This lengthens the log, after which the fork would read as a rollback. So it comes last.
test("Node and the command line save at once, and clear away what a crashed writer left", async () => {
  const readers = await sharedFolder(await Gateway.start(dev));
  const [inNode, inCommand] = [readers.Node, readers["the command line"]];
  await inNode();
  const folder = join(readers.base, "client-state");
  const [name = ""] = (await readdir(folder)).sort();
  const [state, pending] = [join(folder, name), join(folder, `${name}.pending`)];

  let days = 3;
  for (const writers of [[inNode], [inCommand], [inNode, inCommand, inNode, inCommand]]) {
    const before = await readFile(state);
    await writeFile(join(pending, "crashed"), "half a state");
    await dev.quoth(`grant auditor ${key} --valid-for ${days++}d`);
    await Promise.all(writers.map((read) => read()));
    assert.ok((await readFile(state)).length > before.length);
    assert.deepEqual(await readdir(pending), []);
  }
});
