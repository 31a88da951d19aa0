// How the page reads what is typed and lays out what is found, in headless Chromium.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { after, test } from "node:test";

import type { Locator } from "playwright-core";

import { launch } from "./support/browser.js";
import { Dev } from "./support/dev.js";
import { answers, ask, choose, keep, open, PHONE, texts } from "./support/page.js";

const [dev, browser] = await Promise.all([Dev.start(), launch()]);
after(() => Promise.all([browser.close(), dev.stop()]));

const LONG = "average_monthly_household_electricity_consumption_kw";
const ARABIC = "مرحبا بالعالم!";
const FRIENDS = [7, 700, 1400, 2100, 2800, 2999].map((number) => `user${number}@example.org`);
const SPACES = createHash("sha1").update("   ").digest("hex");

const DATASETS = {
  meters: [`site,id,${LONG},2024,2023,note\nnorth,2,412,high,low,${ARABIC}\n`, "--key site"],
  rooms: ["site,id,use\nnorth,2,lab\n", "--key site --key id --value use"],
  friends: [FRIENDS.join("\n"), "--mode set --normalize email"],
  phones: ["phone,name\n+12025550143,Ann\n+442025550143,Bob\n", "--value name --normalize e164:GB"],
  blocked: ["example.net\n", "--lines --normalize domain"],
  breached: [`${SPACES}\n`, "--lines --normalize sha1"],
} as const;
for (const [name, [content, options]] of Object.entries(DATASETS)) {
  await dev.publish(name, content, options);
}

/** Where the first and the last character of an element's text are drawn, from the left. */
const ends = (holder: Locator) =>
  holder.evaluate(({ firstChild }) => {
    const [text, range] = [firstChild as Text, new Range()];
    return [0, text.length - 1].map((offset) => {
      range.setStart(text, offset);
      range.setEnd(text, offset + 1);
      return range.getBoundingClientRect().x;
    });
  });

test("on a phone, columns keep their order and room, and Arabic runs from the right", async () => {
  const { page, complaints } = await open(browser, dev.page, PHONE);
  await ask(page, "meters", "north");
  assert.deepEqual(await texts(page, ".value dt"), ["id", LONG, "2024", "2023", "note"]);
  assert.deepEqual(await texts(page, ".value dd"), ["2", "412", "high", "low", ARABIC]);
  await keep(page, "columns-phone");
  for (const width of [390, 1180]) {
    await page.setViewportSize({ width, height: 740 });
    for (const cell of await page.locator(".value dd").all()) {
      const box = (await cell.boundingBox()) ?? assert.fail();
      assert.ok(box.width > 200 && box.x + box.width < width, JSON.stringify(box));
    }
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
  // Laid out from left to right, the exclamation mark would come at the right end.
  const [first = 0, last = 0] = await ends(page.locator(".value dd").last());
  assert.ok(last < first);
  await keep(page, "columns");
  assert.deepEqual(complaints, []);
});

test("six matches among 3,000 items are counted and shown, and a bad line is named", async () => {
  const lines = Array.from({ length: 3000 }, (_, number) => `user${number}@example.org`);
  lines.splice(2000, 1, "", "not an address");
  const { page, complaints } = await open(browser, dev.page);
  assert.equal(await ask(page, "friends", lines.join("\n")), "Verified at level dev.");
  assert.match(await page.locator(".tally").innerText(), /^6 of 3,000 found, .*1 invalid\.$/);
  assert.deepEqual(await texts(page, ".answers .key"), FRIENDS);
  await keep(page, "many");

  await page.getByText("Invalid 1").click();
  const cause = "Line 2002: The key is not an email address.";
  assert.deepEqual(await answers(page), ["not an address", "invalid", cause]);
  await page.getByRole("button", { name: "Line 2002" }).click();
  const selected = await page
    .locator("#keys")
    .evaluate((it: HTMLTextAreaElement) => [
      it.value.slice(it.selectionStart, it.selectionEnd),
      it.scrollTop > it.scrollHeight / 2 && it.scrollTop < it.scrollHeight * 0.75,
    ]);
  assert.deepEqual(selected, ["not an address", true]);
  await keep(page, "invalid");

  await page.getByText("All 3,000").click();
  await page.getByRole("button", { name: "Show more" }).click();
  assert.deepEqual(await texts(page, ".answers .key"), lines.slice(0, 100));
  await page.getByLabel("Filter the answers").fill("USER2998");
  assert.deepEqual(await answers(page), ["user2998@example.org", "absent"]);
  assert.deepEqual(complaints, []);
});

test("a national number is read in the caller's region, and never in the publisher's", async () => {
  const { page } = await open(browser, dev.page, { viewport: PHONE.viewport });
  const region = page.getByLabel("Your region");
  assert.ok(await region.isHidden());
  await ask(page, "phones", "(202) 555-0143\n+44 20 2555 0143");
  assert.deepEqual(await texts(page, ".answers :is(.tag, .value)"), ["invalid", "found", "Bob"]);
  await keep(page, "region");
  await region.fill("us");
  await ask(page, "phones", "(202) 555-0143");
  assert.deepEqual(await texts(page, ".answers .value"), ["Ann"]);
  await region.fill("XX");
  assert.equal(await ask(page, "phones", "(202) 555-0143"), "Not accepted.");
  assert.ok(await page.getByLabel("Bearer token").isHidden());
  assert.equal(await ask(page, "meters", "north"), "Verified at level dev.");

  const config = dev.path("american.toml");
  await writeFile(config, `region = "US"\n${await readFile(dev.path("quoth.toml"), "utf8")}`);
  const site = await dev.listening("quoth", "--config", config, "web", "--listen=127.0.0.1:0");
  // The servers allow the origin of the deployment's own page only.
  const served = (await (await fetch(`http://${site}/quoth.json`)).json()) as object;
  await page.route("**/quoth.json", (route) => route.fulfill({ json: served }));
  await page.reload();
  await ask(page, "phones", "(202) 555-0143");
  assert.deepEqual([await region.inputValue(), await texts(page, ".value")], ["US", ["Ann"]]);
  await region.fill("");
  await ask(page, "phones", "(202) 555-0143");
  assert.deepEqual(await texts(page, ".answers .tag"), ["invalid"]);
});

test("the form follows the rule: parent domains, passwords of spaces, keys of two parts", async () => {
  const { page } = await open(browser, dev.page);
  await ask(page, "blocked", "ads.example.net\n   ");
  assert.deepEqual(await answers(page), ["ads.example.net", "absent"]);
  await page.getByLabel("Match parent domains too").check();
  const url = "https://ads.example.net/banner?id=1";
  await ask(page, "blocked", url);
  assert.deepEqual((await answers(page)).slice(0, 3), [url, "found", "Listed as example.net"]);
  await keep(page, "parents");

  await choose(page, "breached");
  assert.ok(await page.getByLabel("Match parent domains too").isHidden());
  await ask(page, "breached", "   \n\n \n");
  const items = await texts(page, ".answers :is(.key, .tag)");
  assert.deepEqual(items, ["3 spaces", "found", "1 space", "absent"]);

  await ask(page, "rooms", "north,2\nnorth");
  assert.match(await page.locator("#keys-hint").innerText(), /2 parts/);
  assert.deepEqual(await texts(page, ".answers :is(.tag, .value)"), ["found", "lab", "invalid"]);
});
