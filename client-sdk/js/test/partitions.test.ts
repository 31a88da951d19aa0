// Datasets with partitions, from Node and on the page.

import assert from "node:assert/strict";
import { after, test } from "node:test";

import { launch } from "./support/browser.js";
import { Dev } from "./support/dev.js";
import { Gateway } from "./support/gateway.js";
import { answers, ask, choose, keep, open, verdict } from "./support/page.js";

const [dev, browser] = await Promise.all([Dev.start(), launch()]);
after(() => Promise.all([browser.close(), dev.stop()]));

const rows = Array.from({ length: 100 }, (_, number) => `k${number}.example,v${number}\n`);
const [CSV, OPTIONS] = [`key,value\n${rows.join("")}`, "--value value --partitions 4"];
await dev.publish("hosts", CSV, `${OPTIONS} --normalize domain`);
await dev.publish("fruit", CSV, `${OPTIONS} --mode set --batch 4`);

const KEYS = ["k7", "none", "k42", "k7", "k99"].map((name) => `${name}.example`);

for (const protocol of ["grpc", "rest"] as const) {
  test(`over ${protocol}, partitions are asked only with consent`, async () => {
    const gateway = await Gateway.start(dev);
    const wary = dev.client({ ...gateway.settings, protocol });
    const listed = (await wary.datasets()).find(({ name }) => name === "hosts")?.versions[0];
    assert.deepEqual([listed?.partitions, listed?.revealedBits, listed?.records], [4, 2, 100]);
    const refusal = { name: "BadInputError", message: /set max_revealed_bits to 2/ };
    await assert.rejects(wary.getMany("hosts", KEYS), refusal);
    await assert.rejects(wary.getMany("hosts", KEYS, { maxRevealedBits: -1 }), /a whole number/);
    assert.equal(gateway.calls.length, 0);

    const willing = dev.client({ ...gateway.settings, protocol, max_revealed_bits: 2 });
    for (const { items, proof } of [
      await willing.getMany("hosts", KEYS),
      await wary.intersect("fruit", KEYS, { maxRevealedBits: 2 }),
    ]) {
      const values = items.map(({ value }) => value);
      assert.deepEqual([values, proof.revealedBits], [["v7", undefined, "v42", "v7", "v99"], 2]);
    }
  });
}

test("the page sends nothing until its visitor has agreed to that many bits", async () => {
  const { page, complaints } = await open(browser, dev.page);
  const calls: string[] = [];
  page.context().on("request", (it) => it.method() === "POST" && calls.push(it.url()));
  await choose(page, "hosts");
  await page.getByLabel("one a line").fill("k7.example");
  await page.locator("#submit").click();
  assert.deepEqual([await page.locator("#consent:invalid").count(), calls], [1, []]);

  await page.getByLabel("Let the server learn 2 bits about each one").check();
  await page.locator("#submit").click();
  assert.equal(await verdict(page), "Verified at level dev.");
  assert.ok((await answers(page)).includes("v7"));
  assert.match(await page.locator("#verdict").innerText(), /learned up to 2 bits/);
  await keep(page, "partitions");

  await page.getByLabel("Match parent domains too").check();
  const consent = page.getByLabel("Let the server learn 16 bits about each one");
  assert.equal(await consent.isChecked(), false);
  await consent.check();
  assert.equal(await ask(page, "hosts", "www.k7.example"), "Verified at level dev.");
  assert.match(await page.locator("#verdict").innerText(), /learned up to 16 bits/);
  assert.deepEqual(complaints, []);
});
