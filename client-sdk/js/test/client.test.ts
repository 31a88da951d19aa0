// The SDK in Node, straight against the servers.

import assert from "node:assert/strict";
import { cp, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { BadInputError, Client, type Config, UnverifiedError } from "quoth-client";

import { Dev, PEOPLE, PEOPLE_OPTIONS } from "./support/dev.js";

const dev = await (await Dev.start()).publishSamples();
after(() => dev.stop());

const badInput = (message: RegExp) => ({ name: BadInputError.name, message });

for (const protocol of ["grpc", "rest"] as const) {
  test(`lookups and intersections carry their proof, over ${protocol}`, async () => {
    const client = dev.client({ protocol });
    const { key, status, value, proof } = await client.get("people", " BOB@example.org");
    assert.deepEqual([key, status, value], [" BOB@example.org", "found", "Zürich"]);
    assert.deepEqual([proof.dataset, proof.version, proof.level], ["people", 1, "dev"]);
    assert.deepEqual(
      proof.receipts.map(({ node, bytes }) => [node, bytes.length > 200]),
      [["dev", true]],
    );
    assert.deepEqual(
      (await client.getMany("people", ["eve@example.org", "ann@example.org"])).items,
      [
        { key: "eve@example.org", status: "absent" },
        { key: "ann@example.org", status: "found", value: "Oslo" },
      ],
    );
    const { items } = await client.intersect("fruit", ["plum", "fig", "a", "b", "c", "apple"]);
    const found = items.filter(({ status }) => status === "found").map(({ key }) => key);
    assert.deepEqual([items.length, found], [6, ["plum", "apple"]]);
  });
}

test("a set's answers are proven with either engine, and so are those of its bundle", async () => {
  await dev.publish("singly", "apple\nplum\n", "--mode set --engine stateless");
  const client = dev.client({ trust_node_root: true });
  for (const set of ["fruit", "singly"]) {
    const { items, proof, bundle } = await client.intersect(set, ["plum", "fig"], { save: true });
    assert.deepEqual(
      [items.map(({ status }) => status), proof.proven],
      [["found", "absent"], true],
    );
    assert.deepEqual((await client.verify(bundle ?? assert.fail())).items, items);
  }
});

test("values keep their form, across shards and calls", async () => {
  const records = Buffer.from(Array.from({ length: 30_000 }, (_, index) => index % 251));
  await dev.publish("raw", records, "--record-size 100 --shards 2");
  await dev.publish("wide", "id,__proto__,b\n1,x,y\n1,z,w\n", "--key id --duplicates all");
  await dev.publish(
    "labels",
    "item,note\npear,ripe\n",
    "--mode set --batch 1 --key item --value note",
  );
  const client = dev.client();

  const indices = Array.from({ length: 70 }, (_, position) => position * 4 + 1);
  const { items, proof } = await client.getMany("raw", indices.map(String));
  const expected = indices.map(
    (index) => new Uint8Array(records.subarray(index * 100).subarray(0, 100)),
  );
  assert.deepEqual(
    items.map(({ value }) => value),
    expected,
  );
  assert.deepEqual(
    proof.receipts.map(({ shard }) => shard),
    [0, 1, 0, 1],
  );
  const { value } = await client.get("wide", "1");
  assert.equal(JSON.stringify(value), '[{"__proto__":"x","b":"y"},{"__proto__":"z","b":"w"}]');
  assert.equal((await client.intersect("labels", ["pear"])).items[0]?.value, "ripe");
});

test("an invalid item spoils no other, and a national number is the caller's", async () => {
  const numbers = "phone,2,1\n+1 202 555 0143,Desk,US\n+44 2025 550143,Not the desk,GB\n";
  await dev.publish("callers", numbers, "--normalize e164:GB");
  const [client, desk] = [dev.client(), "(202) 555-0143"];
  const value = { 1: "US", 2: "Desk" };
  const found = { key: desk, status: "found", value, columns: ["2", "1"] };
  const { items } = await client.getMany("callers", ["*611", desk], { region: "US" });
  assert.deepEqual([items[0]?.status, items[1]], ["invalid", found]);
  assert.match(items[0]?.cause ?? "", /not a whole phone number/);
  assert.deepEqual((await dev.client({ region: "US" }).get("callers", desk)).value, value);
  await assert.rejects(client.get("callers", desk), badInput(/no region says/));
  await assert.rejects(client.get("callers", desk, { region: "UK" }), badInput(/no region "UK"/));
  const latest = (await client.datasets()).find(({ name }) => name === "callers")?.versions[0];
  assert.deepEqual([latest?.kind, latest?.normalization], ["keyword", "e164:GB/v2"]);
});

test("a URL is found by a parent domain of its host", async () => {
  await dev.publish("hosts", "0.0.0.0 ads.example\n", "--mode set --batch 16 --normalize domain");
  const urls = ["https://x.ads.example/a", "example"];
  assert.deepEqual((await dev.client().intersect("hosts", urls, { parents: true })).items, [
    { key: urls[0], status: "found", matched: "ads.example" },
    { key: urls[1], status: "absent" },
  ]);
});

test("bad input is named, and the client goes on", async () => {
  const client = dev.client();
  await assert.rejects(client.get("people", "no address"), badInput(/key 1: .* not an email/));
  await assert.rejects(client.get("nothing", "a"), badInput(/nothing is not in the log/));
  await assert.rejects(client.get("../people", "a"), badInput(/bad dataset name/));
  await assert.rejects(client.get("fruit", "apple"), badInput(/is a set/));
  await assert.rejects(client.intersect("people", ["a"]), badInput(/is not a set/));
  await assert.rejects(client.getMany("people", []), badInput(/nothing to ask/));
  await assert.rejects(client.getMany("people", "ann" as never), badInput(/must be an array/));
  await assert.rejects(client.get("people", 7 as never), badInput(/must be strings/));
  assert.equal((await client.get("people", "ann@example.org")).value, "Oslo");

  const misplaced = { servers: { min_level: "sealed" } } as unknown as Config;
  await assert.rejects(dev.client(misplaced).datasets(), badInput(/unknown field `min_level`/));
  await writeFile(
    dev.path("typo.toml"),
    `minLevel = "sealed"\n${await readFile(dev.path("quoth.toml"), "utf8")}`,
  );
  await assert.rejects(Client.fromConfig(dev.path("typo.toml")), badInput(/typo.toml: .*minLevel/));
  await assert.rejects(client.datasets({ timeoutMs: 0 }), badInput(/timeoutMs must be a positive/));
  await assert.rejects(dev.client({ min_level: "high" as never }).datasets(), badInput(/high/));
  await assert.rejects(
    dev.client({ servers: {} }).get("people", "a@b.org"),
    badInput(/servers.pir/),
  );
  await assert.rejects(Client.fromConfig(dev.path("none.toml")), badInput(/none.toml: ENOENT/));
});

test("by default, a software TPM is refused", async () => {
  const asking = dev.client({ min_level: undefined as never }).get("people", "ann@example.org");
  await assert.rejects(asking, { name: UnverifiedError.name, check: "enclave", message: /host/ });
});

test("bundles pass between the SDK and the command line", async () => {
  const client = dev.client();
  const { bundle } = await client.get("people", "ann@example.org", { save: true });
  await writeFile(dev.path("ours.bundle"), bundle ?? assert.fail());
  assert.match(await dev.quoth("verify ours.bundle"), /Oslo/);
  await dev.quoth("get people bob@example.org --save theirs.bundle");
  const { items } = await client.verify(await readFile(dev.path("theirs.bundle")));
  assert.equal(items[0]?.value, "Zürich");
});

test("a client follows a new version, and a later one notices a rolled-back log", async () => {
  const stateFolder = dev.path("own state");
  await dev.publish("moving", PEOPLE, PEOPLE_OPTIONS);
  await cp(dev.config.log, dev.path("old log"), { recursive: true });
  const client = dev.client({}, { stateFolder });
  assert.equal((await client.get("moving", "ann@example.org")).value, "Oslo");
  await dev.publish("moving", PEOPLE.replace("Oslo", "Lima"), `${PEOPLE_OPTIONS} --overlap 0`);
  const answers = await Promise.all([1, 2, 3].map(() => client.get("moving", "ann@example.org")));
  for (const { value, proof } of answers) assert.deepEqual([value, proof.version], ["Lima", 2]);
  const { entries } = await client.log({ kinds: ["manifest"], limit: 2 });
  assert.deepEqual(
    entries.map(({ lapse }) => lapse),
    [undefined, "was retired"],
  );

  await dev.quoth("get moving ann@example.org");
  // The command line's state is in the same format.
  for (const folder of [stateFolder, dev.path("client-state")]) {
    const restarted = dev.client({ log: "old log" }, { stateFolder: folder });
    await assert.rejects(restarted.datasets(), { check: "log", message: /rolled back/ });
  }
  const [file = ""] = (await readdir(stateFolder)).sort();
  await writeFile(join(stateFolder, file), "damaged");
  await assert.rejects(dev.client({}, { stateFolder }).datasets(), badInput(/state .* damaged/));
});
