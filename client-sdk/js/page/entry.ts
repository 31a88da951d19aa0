// One entry of the log, in words.

import type { LogEntry } from "../src/browser.js";
import { count, date, element, facts, sentence, short } from "./dom.js";

/** The bodies of docs/design/log.md. The core has parsed every one that it honoured. */
interface Bodies {
  manifest: { version: number; scheme: string; published_at: number; shards: unknown[] };
  audit: { audited_at: number };
  release: { scheme: string };
  platform: { level: string; sha256_pcrs: object };
  node: { name: string; platforms: string[]; expires_at: number };
  grant: {
    role: string | { publisher_of: string[] } | { platform: { max_level: string } };
    expires_at: number;
  };
  revocation: { reason: string };
  reset: { reason: string };
}

type Words = [label: string, title: string, detail: string];

const WORDS: { [Kind in keyof Bodies]: (body: Bodies[Kind], subject: string[]) => Words } = {
  manifest: ({ version, scheme, published_at, shards }, [, name = ""]) => [
    "Dataset",
    `${name}, version ${version}`,
    `${scheme} · ${count(shards.length, "shard")} · ${date(published_at)}`,
  ],
  audit: ({ audited_at }, [, manifest = "", ...auditor]) => [
    "Audit",
    `Manifest ${short(manifest)}`,
    `rebuilt by ${keyName(auditor)} · ${date(audited_at)}`,
  ],
  release: ({ scheme }, [, digest = ""]) => [
    "Release",
    `Enclave ${short(digest)}`,
    `serves ${scheme}`,
  ],
  platform: ({ level, sha256_pcrs }, [, name = ""]) => [
    "Platform",
    name,
    `level ${level} · PCRs ${Object.keys(sha256_pcrs).join(", ")}`,
  ],
  node: ({ name, platforms, expires_at }) => [
    "Node",
    name,
    `may boot ${platforms.join(", ")} until ${date(expires_at)}`,
  ],
  grant: ({ role, expires_at }, [, ...label]) => [
    "Key",
    keyName(label),
    `${duty(role)} until ${date(expires_at)}`,
  ],
  revocation: ({ reason }, subject) => ["Revocation", named(subject), reason],
  reset: ({ reason }, subject) => ["Reset", named(subject), reason],
};

export function entry(logged: LogEntry): HTMLElement {
  const { index, refusal, lapse, kind, subject, signer, body, manifest } = logged;
  const [label, title, detail] = words(logged);
  const summary = element(
    "summary",
    "",
    element("span", "kind", label),
    element("span", "title", title),
    lapse !== undefined && element("span", "tag", lapse.replace(/^(was|has) /, "")),
    element("span", "index", `#${index}`),
    element("span", "detail", detail),
  );
  const more = facts([
    ["Type", kind],
    ["Subject", subject],
    [refusal === undefined ? "Signed by" : "Claims to be by", signer],
    ["Manifest", manifest],
    ["Body", body],
  ]);
  const standing = refusal === undefined && lapse === undefined ? "" : "lapsed";
  return element("li", `${label.toLowerCase()} ${standing}`, element("details", "", summary, more));
}

/** Anyone may have written an entry that was not honoured, so it gets no headline of its own. */
function words({ refusal, kind = "", subject = "", body = "" }: LogEntry): Words {
  if (refusal !== undefined) return ["Ignored", "Not honoured", sentence(refusal)];
  try {
    return WORDS[kind as keyof Bodies](JSON.parse(body) as never, subject.split("/"));
  } catch {
    return ["Entry", subject, "This page does not know its form."];
  }
}

function duty(role: Bodies["grant"]["role"]): string {
  if (typeof role === "string") return role === "auditor" ? "may audit" : "may publish any dataset";
  if ("publisher_of" in role) return `may publish ${role.publisher_of.join(", ")}`;
  return `may vouch up to level ${role.platform.max_level}`;
}

function keyName(label: string[]): string {
  return label.join("/").replace(/\+.*/, "");
}

function named([type = "", ...name]: string[]): string {
  const isDigest = ["enclave", "node", "audit"].includes(type);
  return `${type} ${isDigest ? short(name.join("/")) : name.join("/")}`;
}
