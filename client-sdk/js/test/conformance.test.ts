// The recorded exchanges and the pinned keys, which every SDK must judge alike.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { BadInputError, Client, type QuothError } from "quoth-client";

import { REPOSITORY } from "./support/dev.js";

interface Case {
  name: string;
  config: string;
  base: string;
  pieces: (string | [number, number])[];
  verdict: { error?: string; cause?: string };
}

const FOLDER = join(REPOSITORY, "client-sdk/conformance");
const json = (path: string): unknown => JSON.parse(readFileSync(path, "utf8"));

test("the recorded exchanges get their verdicts", async (t) => {
  const { format, cases } = json(join(FOLDER, "cases.json")) as { format: number; cases: Case[] };
  assert.ok(format === 1 && cases.length > 0);
  const clients: Record<string, Client> = {};
  for (const { name, config, base, pieces, verdict } of cases) {
    const recorded = readFileSync(join(FOLDER, base));
    const bytes = pieces.map((piece) =>
      typeof piece === "string" ? Buffer.from(piece, "base64") : recorded.subarray(...piece),
    );
    const client = (clients[config] ??= await Client.fromConfig(join(FOLDER, config)));
    const found = await client.verify(Buffer.concat(bytes)).then(
      ({ proof: { dataset, version, level, proven, receipts }, items }) => {
        assert.equal(proven, items.length > 0, name);
        const answers = items.map(({ key, value }) => [key, value ?? null]);
        return { dataset, version, level, nodes: receipts.map(({ node }) => node), answers };
      },
      (error: unknown) => {
        const { kind, message } = error as QuothError;
        return { error: kind, cause: message.replace("verification failed: ", "") };
      },
    );
    assert.deepEqual(found, verdict, name);
  }
  t.diagnostic(`${cases.length} cases`);
});

test("keys are normalised as publishers normalise them", async (t) => {
  const file = json(join(REPOSITORY, "crates/records/tests/normalization.json"));
  const cases = (file as { client: [string, string, string | null][] }).client;
  assert.ok(cases.length > 0);
  const client = await Client.fromConfig(join(FOLDER, "host.toml"));
  for (const [rule, key, stored] of cases) {
    const normalizing = client.normalize(rule, key);
    if (stored === null) await assert.rejects(normalizing, BadInputError, `${rule} ${key}`);
    else assert.equal(Buffer.from(await normalizing).toString(), stored, `${rule} ${key}`);
  }
  t.diagnostic(`${cases.length} cases`);
});
