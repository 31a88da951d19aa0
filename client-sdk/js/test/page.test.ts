// The page in headless Chromium.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch } from "./support/browser.js";
import { Dev, PEOPLE, PEOPLE_OPTIONS, REPOSITORY, startQuoth } from "./support/dev.js";
import { Gateway, tampered } from "./support/gateway.js";
import { answers, ask, checks, keep, MARKUP, open, PHONE, verdict } from "./support/page.js";

const [dev, browser] = await Promise.all([Dev.start().then((it) => it.publishSamples()), launch()]);
const serving = ["web", "--listen", "127.0.0.1:0", "--behind-gateway"];
const [web, greeting] = await startQuoth("--config", dev.path("quoth.toml"), ...serving);
after(async () => {
  web.kill();
  await Promise.all([browser.close(), dev.stop()]);
});

const startGateway = () =>
  Gateway.start(dev, { page: greeting.replace("listening on ", "http://") });

test("a lookup and an intersection pass every check, and the evidence verifies", async () => {
  const { page, complaints } = await open(browser, dev.page);
  assert.ok(await page.getByText("only as trustworthy as its host").isVisible());
  assert.equal(await ask(page, "fruit", "pear\n\nfig\n"), "Verified at level dev.");
  assert.deepEqual(await answers(page), ["pear", "found", "fig", "absent"]);
  assert.equal((await checks(page, "Passed")).length, 11);
  assert.ok(await page.getByText("The answers are proven against").isVisible());
  await keep(page, "intersection");

  assert.equal(await ask(page, "people", "Bob@example.org"), "Verified at level dev.");
  assert.deepEqual(await answers(page), ["Bob@example.org", "found", "Zürich"]);
  assert.equal((await checks(page, "Passed")).length, 10);
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link").click(),
  ]);
  assert.match(await dev.quoth("verify", await download.path()), /Zürich/);
  await keep(page, "lookup");
  assert.deepEqual([complaints, page.workers().length], [[], 1]);
});

test("the page asks a set of the stateless engine, and says when answers are not proven", async (t) => {
  // The other tests count the shared deployment's datasets.
  const own = await Dev.start();
  t.after(() => own.stop());
  await own.publish("singly", "pear\n", "--mode set --engine stateless");
  await own.publish("unproven", "abcd", "--record-size 2 --layout sealpir");
  const { page } = await open(browser, own.page);
  assert.equal(await ask(page, "singly", "pear\nfig"), "Verified at level dev.");
  assert.deepEqual(await answers(page), ["pear", "found", "fig", "absent"]);
  assert.equal((await checks(page, "Passed")).length, 11);
  assert.equal(await ask(page, "unproven", "1"), "Verified at level dev.");
  assert.ok(await page.getByText("The answers are not proven").isVisible());
});

test("behind a gateway, a token is asked for and a tampered reply is shown as refused", async () => {
  const gateway = await startGateway();
  gateway.meddle = ({ headers }, forward) =>
    headers.authorization === "Bearer good" ? forward() : { status: 401 };
  const { page } = await open(browser, gateway.url);
  assert.equal(await ask(page, "people", "ann@example.org"), "Not accepted.");
  await page.getByLabel("Bearer token").fill("good");
  assert.equal(await ask(page, "people", "ann@example.org"), "Verified at level dev.");
  assert.ok(gateway.calls.every(({ sent }) => !sent.body.includes("ann@example.org")));

  gateway.meddle = async (_, forward) => tampered(await forward(), 1000);
  assert.equal(await ask(page, "people", "ann@example.org"), "Refused.");
  assert.deepEqual(await checks(page, "Failed"), ["transcript"]);
  assert.deepEqual(await checks(page, "Not reached"), ["complete", "contents"]);
  assert.deepEqual(await answers(page), []);
  await keep(page, "refused");
});

test("a server cannot mark the browser with a cookie or an ETag, or link it by its keys", async () => {
  const gateway = await startGateway();
  gateway.meddle = gateway.meddleWithLog = async (_, forward) => {
    const reply = await forward();
    const marks = { "set-cookie": "mark=1; Path=/", etag: '"mark"' };
    return { ...reply, headers: { ...reply.headers, ...marks } };
  };
  const { page } = await open(browser, gateway.url);
  for (const key of ["ann@example.org", "bob@example.org"]) {
    assert.equal(await ask(page, "people", key), "Verified at level dev.");
  }
  const calls = gateway.calls.map(({ sent }) => sent);
  for (const { headers } of [...calls, ...gateway.logReads]) {
    const marks = [headers.cookie, headers["if-none-match"], headers["if-modified-since"]];
    assert.deepEqual(marks, [undefined, undefined, undefined]);
  }
  assert.equal(new Set(calls.map(({ headers }) => headers["quoth-keys"])).size, 2);
});

test("a spent quota at another origin is shown with the time at which it resets", async () => {
  const [stingy, config] = [await dev.startStingyServer(), dev.path("stingy.toml")];
  const text = await readFile(dev.path("quoth.toml"), "utf8");
  for (const protocol of ["grpc", "rest"]) {
    await writeFile(
      config,
      `protocol = "${protocol}"\n${text.replace(dev.config.servers.psi, stingy)}`,
    );
    const site = await dev.listening("quoth", "--config", config, "web", "--listen=127.0.0.1:0");
    const { page } = await open(browser, `http://${site}`, { locale: "en-GB" });
    assert.equal(await ask(page, "fruit", "pear\nfig"), "Quota spent.");
    assert.match(await page.locator("#verdict").innerText(), /until [\d/]+, \d\d:\d\d/);
  }
});

test("the keyboard alone makes a lookup, filters the log and opens an entry", async () => {
  const { page } = await open(browser, dev.page);
  const press = async (...keys: string[]) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("Tab", "p", "Tab");
  await page.keyboard.type("ann@example.org");
  await press("Tab", "Enter");
  assert.equal(await verdict(page), "Verified at level dev.");
  // Past the token, the evidence, the refresh button, the views and the search.
  await press("Tab", "Tab", "Tab", "Tab", "Tab", "Tab", "ArrowRight");
  await page.locator("#timeline .node").waitFor({ state: "detached" });
  assert.deepEqual(await page.locator("#timeline .kind").allTextContents(), ["Dataset", "Dataset"]);
  await press("Tab", "Enter");
  assert.ok(
    await page.locator("#timeline").getByText("dataset/fruit", { exact: true }).isVisible(),
  );
});

test("on a phone, the timeline has every kind of entry, and others' text stays text", async () => {
  await dev.publish(
    "odd",
    `k,v\n${MARKUP},${MARKUP}\u202e${"x".repeat(300)}\n`,
    "--key k --value v",
  );
  await dev.publish("gone", PEOPLE, PEOPLE_OPTIONS);
  await dev.quoth("revoke dataset gone --reason", MARKUP);
  await dev.quoth("grant auditor", (await dev.quoth("key new auditor.key --name auditor")).trim());
  await dev.quoth("audit people people.in --sign auditor.key");
  const { page, complaints } = await open(browser, dev.page, PHONE);

  const kinds = new Set(await page.locator("#timeline .kind").allTextContents());
  const expected = ["Audit", "Key", "Revocation", "Dataset", "Node", "Platform", "Release"];
  assert.deepEqual(kinds, new Set(expected));
  assert.equal(await page.locator("#timeline .revocation .detail").innerText(), MARKUP);
  assert.equal(await page.locator(".dataset.lapsed .tag").innerText(), "revoked");
  await page.getByLabel("Dataset", { exact: true }).selectOption("gone");
  assert.equal(await page.locator("#dataset-hint").innerText(), "The dataset gone was revoked.");
  assert.ok(await page.locator("#submit").isDisabled());

  await ask(page, "odd", MARKUP);
  assert.deepEqual(await answers(page), [MARKUP, "found", `${MARKUP}\\u202e${"x".repeat(300)}`]);
  await page.click("#timeline .node summary");
  assert.equal(await page.locator("main img").count(), 0);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  assert.deepEqual(complaints, []);
  await keep(page, "phone");
});

test("a key with more values than a call takes arguments is shown like any other", async () => {
  const rows = Array.from({ length: 130_000 }, (_, value) => `many,${value}\n`).join("");
  await dev.publish("lists", `k,v\n${rows}`, "--key k --value v --duplicates all");
  const { page, complaints } = await open(browser, dev.page);
  // Laying so many out would only slow the test.
  await page.evaluate(() => {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(".value { display: none !important }");
    document.adoptedStyleSheets = [sheet];
  });
  await ask(page, "lists", "many");
  assert.equal(await page.locator(".value ol").evaluate((it) => it.childElementCount), 130_000);
  assert.deepEqual(complaints, []);
});

test("a circuit is listed but not offered, and a long log is searched, and read a page at a time", async () => {
  await dev.quoth("publish --name scoring", join(REPOSITORY, "examples/circuits/scoring.circuit"));
  const key = (await dev.quoth("key new busy.key --name busy")).trim();
  for (let days = 1; days <= 50; days++)
    await dev.quoth(`grant auditor ${key} --valid-for ${days}d`);
  const { page, complaints } = await open(browser, dev.page);
  await page.getByLabel("Dataset", { exact: true }).selectOption("scoring");
  assert.match(await page.locator("#dataset-hint").innerText(), /cannot ask/);
  assert.ok(await page.locator("#submit").isDisabled());

  assert.equal(await page.locator("#timeline .tag", { hasText: "replaced" }).count(), 49);
  const scoring = page.locator("#timeline").getByText("scoring, version 1");
  assert.equal(await scoring.count(), 0);
  await page.getByLabel("Search the whole log").fill("Scoring");
  await scoring.waitFor();
  assert.equal(await page.locator("#timeline > li").count(), 1);
  await page.getByLabel("Search the whole log").fill("");
  await page.getByRole("button", { name: "Show older entries" }).click();
  await scoring.waitFor();
  const indices = await page.locator("#timeline .index").allTextContents();
  assert.deepEqual(
    indices,
    indices.map((_, row) => `#${indices.length - 1 - row}`),
  );
  assert.deepEqual(complaints, []);
});

test("after a reload, a log that was rolled back is refused", async () => {
  const gateway = await startGateway();
  const old = await readFile(join(dev.config.log, "checkpoint"));
  await dev.publish("later", PEOPLE, PEOPLE_OPTIONS);
  const { page } = await open(browser, gateway.url);
  gateway.checkpoint = old;
  await page.reload();
  await page.locator("#log-problem").getByText("rolled back").waitFor();
  assert.equal(await page.locator("#timeline li").count(), 0);
  assert.ok(await page.locator("#submit").isDisabled());
});
