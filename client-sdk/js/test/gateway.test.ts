// The SDK behind a gateway that asks for tokens, is slow or busy, or lies.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { after, test } from "node:test";
import { gzipSync } from "node:zlib";

import { type Config, QuotaSpentError, UnavailableError } from "quoth-client";

import { Dev, PEOPLE, PEOPLE_OPTIONS, run } from "./support/dev.js";
import { forward, Gateway, type Meddler, tampered } from "./support/gateway.js";

const ANN = "ann@example.org";

const dev = await (await Dev.start()).publishSamples();
after(() => dev.stop());

async function behind(meddle?: Meddler, changes: Partial<Config> = {}) {
  const gateway = await Gateway.start(dev);
  if (meddle) gateway.meddle = meddle;
  return { gateway, calls: gateway.calls, client: dev.client({ ...gateway.settings, ...changes }) };
}

for (const protocol of ["grpc", "rest"] as const) {
  test(`an altered reply or OPRF output is refused, and not asked again, over ${protocol}`, async () => {
    const { client, calls, gateway } = await behind(undefined, { protocol });
    gateway.meddle = async (_, forward) => tampered(await forward(), 1000);
    await assert.rejects(client.get("people", ANN), { kind: "unverified", check: "transcript" });
    gateway.meddle = async (_, forward) => tampered(await forward(), 20);
    await assert.rejects(client.intersect("fruit", ["fig"]), { kind: "unverified", check: "oprf" });
    assert.equal(calls.length, 2);
  });

  test(`reused keys are sent once, again where they are missing, and anew once rotated, over ${protocol}`, async () => {
    const { client, calls, gateway } = await behind(undefined, { protocol, reuse_keys: true });
    for (const key of [ANN, "eve@example.org"]) await client.get("people", key);
    // The server is asked for keys that it never had, as another replica would be.
    gateway.meddle = (sent, forward) => {
      gateway.meddle = (_, forward) => forward();
      const digest = Buffer.from(String(sent.headers["quoth-keys"]), "hex");
      const at = sent.body.indexOf(protocol === "rest" ? digest.toString("base64") : digest);
      sent.body.write("AAAAAAAA", at);
      return forward();
    };
    assert.equal((await client.get("people", ANN)).value, "Oslo");
    await client.rotateKeys();
    await client.get("people", ANN);

    const sent = calls.map(({ sent }) => sent);
    const [whole, first] = [sent[0]?.body.length, sent[0]?.headers["quoth-keys"]];
    assert.deepEqual(
      sent.map(({ body }) => body.length === whole),
      [true, false, false, true, true],
    );
    assert.deepEqual(
      sent.map(({ headers }) => headers["quoth-keys"] === first),
      [true, true, true, true, false],
    );
    for (const { headers } of sent) {
      assert.deepEqual([headers["quoth-dataset"], headers["quoth-shard"]], ["people", "0"]);
    }
  });

  test(`a response that is too large or malformed is not read on, over ${protocol}`, async () => {
    const { client, gateway } = await behind(undefined, { protocol });
    for (const [body, message] of [
      [Buffer.alloc(1 << 20), /larger than the manifest allows/],
      ["<html>", /malformed/],
    ] as const) {
      gateway.meddle = () => ({ status: 200, body });
      await assert.rejects(client.get("people", ANN), { kind: "unavailable", message });
    }
  });
}

test("a server's words do not change the format", async () => {
  const { client, calls, gateway } = await behind(undefined, { protocol: "rest" });
  const message = "bad evaluation keys: the bytes do not start with a SEAL header";
  gateway.meddle = () => ({ status: 400, body: JSON.stringify({ code: 3, message }) });
  await assert.rejects(client.get("people", ANN), { kind: "unavailable", message: /SEAL header/ });
  gateway.meddle = (_, forward) => forward();
  assert.equal((await client.get("people", ANN)).value, "Oslo");
  const [refused, ...later] = calls.map(({ sent }) => sent.body.length);
  assert.deepEqual(later, [refused]);
});

test("a server's words cannot steer a terminal or reorder the text around them", async () => {
  const words = "\u001b[2J\u202egnp.exe";
  const { client, gateway } = await behind();
  for (const reply of [
    { status: 400, body: words },
    { status: 400, body: JSON.stringify({ code: 3, message: words }) },
    { status: 200, headers: { "grpc-status": "3", "grpc-message": encodeURIComponent(words) } },
  ]) {
    gateway.meddle = () => reply;
    await assert.rejects(client.get("people", ANN), { message: /\\u001b\[2J\\u202egnp\.exe/ });
  }
});

test("the server is told how long the caller will wait", async () => {
  const { client, calls } = await behind();
  await client.get("people", ANN, { timeoutMs: 50_000 });
  await client.get("people", ANN);
  const [limited, unlimited] = calls.map(({ sent }) => sent.headers["grpc-timeout"]);
  const [, amount, unit] = /^(\d+)([Sm])$/.exec(String(limited)) ?? assert.fail(String(limited));
  const seconds = Number(amount) / (unit === "m" ? 1000 : 1);
  assert.ok(seconds > 20 && seconds <= 51, String(limited));
  assert.equal(unlimited, undefined);
});

test("many shards are sent the keys once, and each of them if nobody takes the upload", async () => {
  // More shards than there are calls at a time.
  await dev.publish("wide", PEOPLE, `${PEOPLE_OPTIONS} --shards 7`);
  const { client, calls, gateway } = await behind(undefined, { protocol: "rest" });
  const withKeys = async () => {
    assert.equal((await client.get("wide", ANN)).value, "Oslo");
    return calls.splice(0).map(({ sent }) => sent.body.includes('"evaluationKeys"'));
  };
  assert.deepEqual(await withKeys(), [true, ...Array<boolean>(7).fill(false)]);
  const unknown = { status: 404, body: JSON.stringify({ code: 5, message: "no such route" }) };
  gateway.meddle = (sent, forward) => (sent.path.endsWith("/keys") ? unknown : forward());
  assert.deepEqual((await withKeys()).slice(0, 2), [true, true]);
});

test("a spent quota is an error of its own, which says when it resets and is not retried", async () => {
  const stingy = await dev.startStingyServer();
  const isSpent = (error: unknown) =>
    error instanceof UnavailableError &&
    error instanceof QuotaSpentError &&
    error.message.startsWith("the quota is spent until 2") &&
    Math.abs(error.resetsAt - 3600 - Date.now() / 1000) < 120;
  // A client would make so short a pause, if it took the server to be busy.
  const soon: Meddler = async (sent) => {
    const reply = await forward(stingy, sent);
    return { ...reply, headers: { ...reply.headers, "retry-after": "1" } };
  };
  for (const protocol of ["grpc", "rest"] as const) {
    const { client, calls } = await behind(soon, { protocol });
    await assert.rejects(client.intersect("fruit", ["fig", "pear"]), isSpent);
    assert.equal(calls.length, 1);
  }

  // A gateway may put gRPC-Web's status in a frame of trailers.
  const trailers = "grpc-status: 8\r\nquoth-quota-resets-at: 1800000000\r\n";
  const body = Buffer.concat([Buffer.of(0x80, 0, 0, 0, trailers.length), Buffer.from(trailers)]);
  const { client } = await behind(() => ({ status: 200, body }));
  await assert.rejects(client.intersect("fruit", ["fig"]), { resetsAt: 1_800_000_000 });
});

test("64 keys of a dataset for batches take one call", async () => {
  await dev.publish("batched", PEOPLE, `${PEOPLE_OPTIONS} --batch 64`);
  const { client, calls } = await behind();
  const strangers = Array.from({ length: 63 }, (_, index) => `${index}@example.org`);
  const { items } = await client.getMany("batched", [ANN, ...strangers]);
  assert.deepEqual(
    items.map(({ status }) => status),
    ["found", ...strangers.map(() => "absent")],
  );
  // A reply from each of 96 buckets.
  assert.deepEqual(
    calls.map(({ reply }) => Math.floor((reply?.body?.length ?? 0) / 92_164)),
    [96],
  );
});

test("a busy or broken gateway is tried again with the same bytes, unless it asks for long", async () => {
  const failures: Meddler[] = [
    () => ({ status: 503, body: "no healthy upstream" }),
    () => Promise.reject(new Error("the connection breaks")),
    () => ({ status: 429, headers: { "retry-after": "1" } }),
  ];
  const { client, calls, gateway } = await behind((sent, forward) =>
    (failures.shift() ?? forward)(sent, forward),
  );
  assert.equal((await client.get("people", ANN)).value, "Oslo");
  assert.deepEqual(
    [calls.length, new Set(calls.map(({ sent }) => sent.body.toString("hex"))).size],
    [4, 1],
  );

  gateway.meddle = () => ({ status: 429, headers: { "retry-after": "60" } });
  await assert.rejects(client.get("people", ANN), {
    kind: "unavailable",
    message: /429/,
  });
  assert.equal(calls.length, 5);

  // Three pauses of a second use up the patience, where doubling ones would allow six.
  gateway.meddle = () => ({ status: 429 });
  await assert.rejects(client.get("people", ANN), { kind: "unavailable" });
  assert.equal(calls.length, 5 + 4);
});

test("the version before is used while a server lacks the latest", async () => {
  await dev.publish("moving", PEOPLE, PEOPLE_OPTIONS);
  await dev.publish("moving", PEOPLE.replace("Oslo", "Lima"), `${PEOPLE_OPTIONS} --overlap 3600`);
  const lagging: Meddler = ({ body }, forward) =>
    body.includes('"version":"2"') ? { status: 404, body: '{"code":5,"message":""}' } : forward();
  const { client } = await behind(lagging, { protocol: "rest" });
  const { value, proof } = await client.get("moving", ANN);
  assert.deepEqual([value, proof.version], ["Oslo", 1]);
});

test("a token comes from a string, a function or a file, and never goes to the log", async () => {
  const { client, gateway } = await behind(
    ({ headers }, forward) =>
      headers.authorization === "Bearer good" ? forward() : { status: 401 },
    { token_file: "token" },
  );
  const ask = () => client.get("people", ANN);
  await assert.rejects(ask(), { kind: "bad-input", message: /cannot read the token_file/ });
  await writeFile(dev.path("token"), "good\n");
  await ask();
  await writeFile(dev.path("token"), "expired\n");
  await assert.rejects(ask(), { kind: "bad-input", message: /not authorised/ });
  for (const token of ["good", () => Promise.resolve("good")]) {
    client.setToken(token);
    await ask();
  }
  client.setToken("good\r\nx-other: 1");
  await assert.rejects(ask(), { kind: "bad-input", message: /one line of ASCII/ });
  assert.ok(gateway.logReads.length > 0);
  assert.ok(gateway.logReads.every(({ headers }) => !headers.authorization));
});

test("a silent server is left at the timeout, on a signal, or when the client closes", async () => {
  const { client, gateway } = await behind(undefined, { timeout_seconds: 1 });
  const silent = (onCall: () => void) => () => (onCall(), new Promise<never>(() => undefined));
  gateway.meddle = silent(() => undefined);
  await assert.rejects(client.get("people", ANN), { kind: "unavailable", message: /1 s/ });

  const [patient, controller] = [dev.client(gateway.settings), new AbortController()];
  gateway.meddle = silent(() => controller.abort(new Error("changed my mind")));
  await assert.rejects(patient.get("people", ANN, controller), /changed my mind/);
  gateway.meddle = silent(() => patient.close());
  await assert.rejects(patient.get("people", ANN), { kind: "unavailable", message: /closed/ });
  gateway.meddle = (_, forward) => forward();
  assert.equal((await patient.get("people", ANN)).value, "Oslo");
});

test("over TLS, the log and the servers must have a certificate that is believed", async () => {
  const making = "req -x509 -newkey ed25519 -nodes -keyout tls.key -out tls.pem -subj /CN=gateway";
  const words = [...making.split(" "), "-addext", "subjectAltName=IP:127.0.0.1"];
  await run("openssl", words, { cwd: dev.folder });
  const tls = {
    key: await readFile(dev.path("tls.key")),
    cert: await readFile(dev.path("tls.pem")),
  };
  const { settings, resumed } = await Gateway.start(dev, { tls });
  const ask = (changes: Partial<Config>) => dev.client(changes).get("people", ANN);

  assert.equal((await ask({ ...settings, ca_file: "tls.pem" })).value, "Oslo");
  assert.ok(resumed.length > 1 && !resumed.includes(true), "no request resumes another's session");
  const refused = { kind: "unavailable", message: /self-signed certificate/ };
  await Promise.all([
    assert.rejects(ask({ log: settings.log }), refused),
    assert.rejects(ask({ servers: settings.servers }), refused),
    assert.rejects(ask({ ...settings, ca_file: "tls.key" }), { kind: "bad-input" }),
  ]);
});

test("the stateless engine sends no keys, and an altered c1 is refused", async () => {
  await dev.publish("quick", PEOPLE, `${PEOPLE_OPTIONS} --engine stateless`);
  for (const protocol of ["grpc", "rest"] as const) {
    const { client, calls, gateway } = await behind(undefined, { protocol });
    const { items, bundle } = await client.getMany("quick", [ANN, "eve@example.org"], {
      save: true,
    });
    assert.deepEqual(
      items.map(({ value }) => value),
      ["Oslo", undefined],
    );
    assert.equal((await client.verify(bundle ?? assert.fail())).items[0]?.value, "Oslo");
    gateway.meddle = async (_, forward) => tampered(await forward(), 1000);
    await assert.rejects(client.get("quick", ANN), { kind: "unverified", check: "transcript" });
    assert.deepEqual(
      calls.map(({ sent }) => sent.headers["quoth-keys"]),
      [undefined, undefined],
    );
  }
});

test("a log's host may compress its files, and lag behind for a moment", async () => {
  const { client, gateway } = await behind();
  const lagging = [await (await fetch(`${gateway.url}/log/checkpoint`)).text()];
  await dev.publish("later", PEOPLE, PEOPLE_OPTIONS);
  gateway.meddleWithLog = async (_, forward) => {
    const { status, body = "" } = await forward();
    return { status, headers: { "content-encoding": "gzip" }, body: gzipSync(body) };
  };
  const listed = await client.datasets();
  gateway.meddleWithLog = (_, forward) => {
    const body = lagging.pop();
    return body ? { status: 200, body } : forward();
  };
  assert.deepEqual([await client.datasets(), lagging], [listed, []]);
});
