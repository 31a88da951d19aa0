// How each kind of dataset is asked, and how its keys are typed.

import type { AskOptions, Version } from "../src/browser.js";
import type { Question } from "./state.js";

const LOOKUPS = { kind: "lookups", noun: "Keys", action: "Look up", method: "getMany" } as const;
const SET = { kind: "set", noun: "Items", action: "Intersect", method: "intersect" } as const;

const KEYS_WITH_PARENTS = 8;

interface Rule {
  noun?: string;
  advice?: string;
  /** Whether a line of spaces is an item. */
  keepsSpaces?: true;
}

const PASSWORDS: Rule = {
  noun: "Passwords",
  advice: "Type each password itself, and not its hash. Spaces matter.",
  keepsSpaces: true,
};

const RULES: Partial<Record<string, Rule>> = {
  text: { advice: "Case matters." },
  exact: { advice: "Case and spaces matter.", keepsSpaces: true },
  index: { noun: "Record numbers", advice: "The first record is 0." },
  email: { noun: "Email addresses" },
  domain: { noun: "Domains" },
  e164: { noun: "Phone numbers" },
  hex: { advice: "They are written in hexadecimal." },
  sha1: PASSWORDS,
  ntlm: PASSWORDS,
};

/** Nothing if the page cannot ask this kind of dataset. */
export function wayToAsk({ kind }: Version) {
  if (kind === "set") return SET;
  return kind === "keyword" || kind === "index" ? LOOKUPS : undefined;
}

export function ruleOf(version: Version) {
  const [name = ""] = version.normalization?.split(/[:/]/) ?? [];
  const { keyParts } = version;
  const parts = `Each has ${keyParts} parts, typed as a row of CSV with commas between them.`;
  return {
    ...(keyParts > 1 ? { advice: parts } : RULES[name]),
    hasRegion: name === "e164",
    hasParents: name === "domain" && keyParts === 1,
  };
}

/** The lines that are items, and the number of each. */
export function itemsOf(version: Version, { text }: Question): { keys: string[]; lines: number[] } {
  const { keepsSpaces } = ruleOf(version);
  const numbered = text.split("\n").map((key, index) => ({ key, line: index + 1 }));
  const items = numbered.filter(({ key }) => (keepsSpaces ? key : key.trim()));
  return { keys: items.map(({ key }) => key), lines: items.map(({ line }) => line) };
}

export function optionsOf(version: Version, question: Question): AskOptions {
  const { region, parents, maxRevealedBits } = question;
  const { hasRegion, hasParents } = ruleOf(version);
  return {
    maxRevealedBits,
    ...(hasRegion && region && { region }),
    ...(hasParents && { parents }),
  };
}

/** How many bits the server learns about each line. */
export function bitsOf(version: Version, parents: boolean): number {
  return version.revealedBits * (parents && ruleOf(version).hasParents ? KEYS_WITH_PARENTS : 1);
}
