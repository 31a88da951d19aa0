// Two clients share their saved state, and are shown different histories at the same time.

import assert from "node:assert/strict";
import { readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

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

test("in Node, the client that saves second reports the fork and keeps the first history", async () => {
  const { gateway, release } = await splitView();
  const client = () => dev.client(gateway.settings, { stateFolder: dev.path("shared state") });
  const slow = client().datasets();
  const proceed = await release;
  await client().datasets();
  proceed();
  await assert.rejects(slow, { check: "log", message: /fork/ });

  gateway.meddleWithLog = (_, forward) => forward();
  assert.deepEqual(await client().datasets(), []);
});

test("so does the second of two tabs", async () => {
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
