// The settings that this SDK acts on. The core checks the trust and the policy.

import { BadInputError } from "./errors.js";
import type { Config } from "./types.js";

/** A timer fires at once if it is set for longer than 2^31 ms. */
const MAX_TIMEOUT_SECONDS = 2_000_000;

type Rule = (value: unknown) => boolean;

const isText: Rule = (value) => typeof value === "string";
const isTable = (value: unknown): value is object => typeof value === "object" && value !== null;
const isForTheCore: Rule = () => true;

const RULES = new Map<string, Rule>([
  ["format", (value) => value === 1],
  ["min_level", isForTheCore],
  ["required_auditors", isForTheCore],
  ["timeout_seconds", (it) => typeof it === "number" && it > 0 && it <= MAX_TIMEOUT_SECONDS],
  ["protocol", (value) => value === "grpc" || value === "rest"],
  ["reuse_keys", (value) => typeof value === "boolean"],
  ["ca_file", isText],
  ["token_file", isText],
  ["log", isText],
  ["servers", isTable],
  ["trust", isTable],
  ["publish", isTable],
]);

const SERVER_RULES = new Map<string, Rule>([
  ["pir", isText],
  ["psi", isText],
  ["circuit", isText],
  ["schemes", isTable],
]);

export function checked(config: unknown): Config {
  const bad = (cause: string) => new BadInputError(`bad configuration: ${cause}`);
  if (!isTable(config)) throw bad("it is not an object");
  const given = new Map<string, unknown>(Object.entries(config));
  for (const [name, value] of given) {
    const rule = RULES.get(name);
    if (!rule) throw bad(`there is no setting ${JSON.stringify(name)}`);
    if (value !== undefined && !rule(value)) throw bad(`${name} has an unusable value`);
  }
  const missing = ["log", "servers", "trust"].find((name) => given.get(name) === undefined);
  if (missing) throw bad(`${missing} is missing`);
  for (const [name, value] of Object.entries(given.get("servers") as object)) {
    const rule = SERVER_RULES.get(name);
    // In TOML, a policy that is written below the servers lands among them.
    if (!rule) throw bad(`there is no setting ${JSON.stringify(`servers.${name}`)}`);
    if (value && !rule(value)) throw bad(`servers.${name} has an unusable value`);
  }
  return structuredClone(config) as Config;
}
