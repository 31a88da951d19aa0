// Whether an answer that was verified earlier would still pass, by the log as it is now.

import { type Check, type LogEntry, type Proof, UnverifiedError } from "../src/browser.js";
import { sentence } from "./dom.js";
import { type Answered, isBehind, type Reading, type State } from "./state.js";

/** A check that an answer passed, and would not pass now. */
export interface Doubt {
  check: Check;
  text: string;
  /** Whether the answer may have been wrong when it was given, and is not merely old. */
  isGrave: boolean;
}

/** Something that the log had to vouch for. */
interface Need {
  check: Check;
  what: string;
  isMetBy: (entry: LogEntry) => boolean;
}

const ROUTINE = /retired|replaced|expired/;

export function groundsOf(proof: Proof, log: Reading): number[] {
  const needs = needsOf(proof);
  const grounds = log.trusted.entries.filter((entry) => needs.some((it) => it.isMetBy(entry)));
  return grounds.map(({ index }) => index);
}

export function doubtsAbout({ results: { proof } }: Answered, state: State): Doubt[] {
  const { log, problem } = state;
  if (!log) {
    const isGrave = problem instanceof UnverifiedError;
    const text = isGrave ? "The log has since been refused." : "The log can no longer be read.";
    return [{ check: "log", text, isGrave }];
  }
  if (isBehind(state)) return [];

  const doubts = needsOf(proof).flatMap(({ check, what, isMetBy }): Doubt[] => {
    const lapse =
      log.watched.find((entry) => isMetBy(entry) && entry.lapse)?.lapse ??
      (log.trusted.entries.some(isMetBy) ? undefined : "is no longer in force");
    return lapse
      ? [{ check, text: sentence(`${what} ${lapse}`), isGrave: !ROUTINE.test(lapse) }]
      : [];
  });
  // A version that is still live fails the policy once a required audit of it is withdrawn.
  const dataset = log.trusted.datasets.find(({ name }) => name === proof.dataset);
  const isUsable = dataset?.versions.some(({ manifest }) => manifest === proof.manifest);
  if (isUsable || doubts.some(({ check }) => check === "manifest")) return doubts;
  const text = sentence(dataset?.refusal ?? "this version no longer meets the policy");
  return [{ check: "manifest", text, isGrave: true }, ...doubts];
}

/** The nodes, platforms or enclaves that a proof's receipts name, each once. */
export function namedIn({ receipts }: Proof, field: "node" | "platform" | "enclave"): string[] {
  return [...new Set(receipts.map((receipt) => receipt[field]))];
}

function needsOf(proof: Proof): Need[] {
  const { dataset, version, manifest } = proof;
  const named = (check: Check, kind: "node" | "platform") =>
    namedIn(proof, kind).map((name): Need => ({
      check,
      what: `the ${kind} ${name}`,
      isMetBy: (entry) => entry.kind === kind && entry.name === name,
    }));
  return [
    {
      check: "manifest",
      what: `version ${version} of ${dataset}`,
      isMetBy: (entry) => entry.kind === "manifest" && entry.manifest === manifest,
    },
    ...named("node", "node"),
    ...named("boot", "platform"),
    ...namedIn(proof, "enclave").map((digest): Need => ({
      check: "enclave",
      what: "the enclave that answered",
      isMetBy: ({ subject }) => subject === `enclave/${digest}`,
    })),
  ];
}
