// The page in headless Chromium, while the log changes under it.

import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";

import type { Page } from "playwright-core";

import { launch } from "./support/browser.js";
import { Dev, PEOPLE, PEOPLE_OPTIONS, REPOSITORY } from "./support/dev.js";
import {
  answers,
  ask,
  checks,
  choose,
  keep,
  open,
  PHONE,
  refresh,
  texts,
  verdict,
} from "./support/page.js";

const [dev, browser] = await Promise.all([Dev.start(), launch()]);
after(() => Promise.all([browser.close(), dev.stop()]));
await dev.publish("people", PEOPLE, PEOPLE_OPTIONS);

const ANN = "ann@example.org";
const TRUSTED = "#trusted-view .title";

const text = (page: Page, selector: string) => page.locator(selector).innerText();

const moveAnn = (name: string, city: string, overlap: number) =>
  dev.publish(name, PEOPLE.replace("Oslo", city), `${PEOPLE_OPTIONS} --overlap ${overlap}`);

test("a circuit is not selected, though its name comes first", async () => {
  await dev.quoth("publish --name adder", join(REPOSITORY, "examples/circuits/scoring.circuit"));
  const { page } = await open(browser, dev.page);
  assert.equal(await page.locator("#dataset").inputValue(), "people");
  assert.ok(await page.locator("#submit").isEnabled());
});

test("the header, the hint, the timeline and the answer follow the log together", async () => {
  await moveAnn("staff", "Oslo", 0);
  const { page, complaints } = await open(browser, dev.page);
  await moveAnn("staff", "Lima", 0);
  assert.equal(await ask(page, "staff", ANN), "Verified at level dev.");
  assert.deepEqual(await answers(page), [ANN, "found", "Lima"]);
  const size = await text(page, "[data-check=log] .detail");
  assert.equal(await text(page, "#log-status"), `Log verified in this browser · ${size}`);
  assert.match(await text(page, "#dataset-hint"), /^Version 2,/);
  assert.equal((await texts(page, "#timeline .title"))[0], "staff, version 2");

  await moveAnn("staff", "Rome", 600);
  await refresh(page);
  assert.match(await text(page, "#verdict"), /^Verified[^]*Version 3 has been published since/);
  await moveAnn("staff", "Bern", 0);
  await refresh(page);
  assert.match(await text(page, "#verdict"), /^Out of date\. Version 2 of staff was retired\./);
  assert.deepEqual(await answers(page), [ANN, "found", "Lima"]);
  await keep(page, "retired");

  assert.equal(await ask(page, "staff", ANN), "Verified at level dev.");
  await dev.quoth("revoke dataset staff --reason", "A wrong file");
  await refresh(page);
  assert.equal(await verdict(page), "No longer trusted.");
  assert.deepEqual(await checks(page, "No longer holds"), ["manifest"]);
  assert.doesNotMatch(await text(page, "main"), /Verified|The dataset is live|Bern/);
  assert.equal(await text(page, "#dataset-hint"), "The dataset staff was revoked.");
  await keep(page, "revoked");

  await moveAnn("staff", "Riga", 0);
  await refresh(page);
  assert.match(await text(page, "#verdict"), /^No longer trusted\. Version 4 of staff was revoked/);
  const listed = (await dev.quoth("list staff")).match(/revoked|retired/g);
  assert.deepEqual([await texts(page, "#timeline .tag"), listed?.at(-1)], [listed, "revoked"]);
  assert.deepEqual(complaints, []);
});

test("a hung lookup is cancelled", async () => {
  const { page } = await open(browser, dev.page);
  const hung = new Promise((resolve) => {
    void page.context().route(`${dev.config.servers.pir}/**`, resolve);
  });
  await choose(page, "people");
  await page.getByLabel("one a line").fill(ANN);
  await page.locator("#submit").click();
  await hung;
  const dropped = page.context().waitForEvent("requestfailed");
  await page.getByRole("button", { name: "Cancel" }).press("Enter");
  assert.equal(await verdict(page), "Cancelled.");
  await dropped;
  assert.equal(await page.locator(":focus").innerText(), "Look up");
});

test("nothing is requested after a reply, even if the log grew during the lookup", async () => {
  await moveAnn("racing", "Oslo", 0);
  const { page } = await open(browser, dev.page);
  // Every request is made by the worker, for one of these jobs.
  const jobs: string[] = [];
  await page.exposeFunction("beforeJob", async (method: string) => {
    jobs.push(method);
    if (method === "lookup") await moveAnn("racing", "Graz", 0);
  });
  await page.evaluate(() => {
    const { beforeJob } = window as unknown as { beforeJob: (method: string) => Promise<void> };
    // eslint-disable-next-line @typescript-eslint/unbound-method
    Worker.prototype.postMessage = new Proxy(Worker.prototype.postMessage, {
      apply(post, worker, args: [{ job: { method: string } }]) {
        void beforeJob(args[0].job.method).then(() => Reflect.apply(post, worker, args));
      },
    });
  });
  assert.equal(await ask(page, "racing", ANN), "Verified at level dev.");
  assert.deepEqual(await answers(page), [ANN, "found", "Graz"]);
  assert.equal(await text(page, "#log-status"), "The log has grown since it was read");
  assert.doesNotMatch(await text(page, "#dataset-hint"), /Version 1/);
  assert.deepEqual(jobs, ["log", "lookup"]);
  await refresh(page);
  assert.match(await text(page, "#dataset-hint"), /^Version 2,/);
  assert.equal(await verdict(page), "Verified at level dev.");
});

test("Refresh recovers after quoth.json has failed, and after the log has", async () => {
  const page = await browser.newPage();
  await page.route("**/quoth.json", (route) => route.fulfill({ status: 502 }), { times: 1 });
  await page.goto(dev.page);
  await page.getByRole("alert").getByText("cannot fetch quoth.json: HTTP 502").waitFor();
  await keep(page, "unavailable");
  await refresh(page);
  assert.equal(await ask(page, "people", ANN), "Verified at level dev.");
  assert.equal(await text(page, "#log-problem"), "");

  await page.context().route("**/checkpoint", (route) => route.fulfill({ body: "forged" }));
  await refresh(page);
  assert.equal(await text(page, "#log-status"), "Log refused");
  assert.equal(await verdict(page), "No longer trusted.");
  await page.context().unrouteAll();
  await refresh(page);
  assert.equal(await verdict(page), "Verified at level dev.");
});

test("an auditor sees what is trusted now, and finds entries by name and commitment", async () => {
  const key = (await dev.quoth("key new acme.key --name acme")).trim();
  await dev.quoth("grant auditor", key);
  await moveAnn("cities", "Oslo", 0);
  await dev.quoth("audit cities cities.in --sign acme.key");
  await moveAnn("cities", "Lima", 0);
  await dev.quoth("audit people people.in --sign acme.key");
  const { manifest } = JSON.parse(await dev.quoth("list people --json")) as { manifest: string };
  const { page, complaints } = await open(browser, dev.page);
  assert.deepEqual(await texts(page, ".audit .title"), ["people, version 1", "cities, version 1"]);
  const [audit = ""] = await texts(page, ".audit .detail");
  assert.ok(audit.startsWith(`commitment ${manifest.slice(0, 12)}… rebuilt by acme`), audit);

  const search = async (words: string, outcome: RegExp) => {
    await page.getByLabel("Search the whole log").fill(words);
    await page.locator("#matches").getByText(outcome).waitFor();
    return texts(page, "#timeline :is(.kind, .title)");
  };
  const ofPeople = ["Audit", "people, version 1", "Dataset", "people, version 1"];
  assert.deepEqual(await search(`${manifest.slice(0, 12).toUpperCase()}…`, /^2 of/), ofPeople);
  await page.locator("#timeline .dataset summary").click();
  const commitment = page.locator("#timeline .dataset dt:text-is('Commitment') + dd");
  assert.equal(await commitment.innerText(), manifest);
  await keep(page, "search");
  assert.deepEqual(await search("cities version 2", /^1 of/), ["Dataset", "cities, version 2"]);
  assert.deepEqual(await search("nowhere", /^None of/), []);

  await page.getByText("Trusted now").click();
  const datasets = await texts(page, "[data-kind=manifest] :is(.title, .tag)");
  assert.deepEqual(
    datasets.filter((_, at) => /cities|people/.test(datasets[at - (at % 2)] ?? "")),
    ["cities, version 2", "not audited", "people, version 1", "audited by acme"],
  );
  assert.deepEqual(await texts(page, "[data-kind=node] .title"), ["dev"]);
  assert.ok((await texts(page, TRUSTED)).includes("acme"));
  await keep(page, "trusted");
  await page.setViewportSize(PHONE.viewport);
  await keep(page, "trusted-phone");

  // A client that requires this auditor does not trust all that the log vouches for.
  await page.route("**/quoth.json", async (route) => {
    const settings = (await (await route.fetch()).json()) as object;
    await route.fulfill({ json: { ...settings, required_auditors: [key] } });
  });
  await page.reload();
  await page.getByText("Trusted now").click();
  const refused = await texts(page, "[data-kind=manifest] li:has(.warn) .title");
  assert.ok(refused.includes("cities, version 2") && !refused.includes("people, version 1"));
  assert.equal(await ask(page, "people", ANN), "Verified at level dev.");
  await dev.quoth("revoke key acme");
  await refresh(page);
  assert.match(await text(page, "#verdict"), /^No longer trusted\..*acme/);
  assert.ok(!(await texts(page, TRUSTED)).includes("acme"));
  assert.deepEqual(complaints, []);
});

// This comes last, since nothing can be asked afterwards.
test("a page that is left open notices that its node was revoked, and names it", async () => {
  const page = await browser.newPage(PHONE);
  await page.clock.install();
  await page.goto(dev.page);
  assert.equal(await ask(page, "people", ANN), "Verified at level dev.");
  await page.locator("#timeline .platform summary").click();
  await dev.quoth("revoke node dev --reason", "נגנב (stolen)!");
  await page.clock.fastForward(30_000);
  await page.locator("#verdict").getByText("The node dev was revoked.").waitFor();
  assert.deepEqual(await checks(page, "No longer holds"), ["node"]);
  assert.equal((await texts(page, "#timeline .title"))[0], "node dev");
  assert.equal(await page.locator("#timeline .platform [open] :focus").count(), 1);
  await keep(page, "node-revoked");
  await page.getByText("Trusted now").click();
  assert.deepEqual(await texts(page, "[data-kind=node] li"), ["None."]);
});
