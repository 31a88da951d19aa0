// One entry of the log, in words.

import type { LogEntry } from "../src/browser.js";
import {
  type Child,
  count,
  date,
  element,
  type Fact,
  facts,
  sentence,
  short,
  theirs,
} from "./dom.js";

/** The bodies of docs/design/log.md. The core has parsed every one that it honoured. */
interface Bodies {
  manifest: {
    scheme: string;
    published_at: number;
    shards: { root: string }[];
    partitions?: { count: number; root: string };
  };
  retirement: { before: number; at: number };
  audit: { audited_at: number };
  release: object;
  platform: { level: string; sha256_pcrs: object };
  node: { platforms: string[]; expires_at: number };
  grant: {
    role: string | { publisher_of: string[] } | { platform: { max_level: string } };
    expires_at: number;
  };
  revocation: { reason: string };
  reset: { reason: string };
}

/** What the view of trusted entries adds to one. */
export interface Remarks {
  auditors?: string[];
  warning?: string;
}

interface Words {
  label: string;
  title: Child[];
  detail: Child[];
  more?: Fact[];
}

const WORDS: { [Kind in keyof Bodies]: (body: Bodies[Kind], entry: LogEntry) => Words } = {
  manifest: ({ scheme, published_at, shards, partitions }, logged) => ({
    label: "Dataset",
    title: [versionOf(logged)],
    detail: [
      commitment(logged),
      ` · ${scheme} · ${partitions ? count(partitions.count, "partition") : count(shards.length, "shard")} · ${date(published_at)}`,
    ],
    // The shards of a manifest with partitions are those of one partition alone.
    more: partitions
      ? [["Root of the partitions", partitions.root]]
      : shards.map(({ root }, shard) => [`Root of shard ${shard}`, root]),
  }),
  retirement: ({ before, at }, { name = "" }) => ({
    label: "Retirement",
    title: [`${name}, versions below ${before}`],
    detail: [at === 0 ? "retired at once" : `retired from ${date(at)}`],
  }),
  audit: ({ audited_at }, logged) => ({
    label: "Audit",
    title: [versionOf(logged)],
    detail: [
      commitment(logged),
      " rebuilt by ",
      isolated(auditorOf(logged)),
      ` · ${date(audited_at)}`,
    ],
  }),
  release: (_, logged) => ({
    label: "Release",
    title: [`${logged.name ?? ""} enclave`],
    detail: ["SHA-256 ", hash(idOf(logged))],
  }),
  platform: ({ level, sha256_pcrs }, { name }) => ({
    label: "Platform",
    title: [name],
    detail: [`level ${level} · PCRs ${Object.keys(sha256_pcrs).join(", ")}`],
  }),
  node: ({ platforms, expires_at }, { name, liveUntil = expires_at }) => ({
    label: "Node",
    title: [name],
    detail: [`may boot ${platforms.join(", ")} until ${date(liveUntil)}`],
  }),
  grant: ({ role, expires_at }, { name = "" }) => ({
    label: "Key",
    title: [isolated(name)],
    detail: [`${duty(role)} until ${date(expires_at)}`],
  }),
  revocation: (body, logged) => ending("Revocation", body, logged),
  reset: (body, logged) => ending("Reset", body, logged),
};

export function entry(logged: LogEntry, { auditors, warning }: Remarks = {}): HTMLElement {
  const { index, refusal, lapse, liveUntil, kind, subject, signer, body, manifest } = logged;
  const { label, title, detail, more = [] } = words(logged);
  const summary = element(
    "summary",
    "",
    element("span", "kind", label),
    element("span", "title", ...title),
    lapse !== undefined &&
      tag(lapse.includes("revoked") ? "bad" : "", lapse.replace(/^(was|has) /, "")),
    warning !== undefined && tag("warn", warning),
    auditors?.length === 0 && tag("", "not audited"),
    ...(auditors ?? []).map((name) => tag("good", "audited by ", isolated(name))),
    element("span", "index", `#${index}`),
    element("span", "detail", ...detail),
  );
  const all = facts([
    ["Type", kind],
    ["Subject", subject],
    [refusal === undefined ? "Signed by" : "Claims to be by", signer],
    ["Expires", liveUntil === undefined ? undefined : date(liveUntil)],
    ["Commitment", manifest],
    ...more,
    ["Body", body],
  ]);
  const standing = refusal === undefined && lapse === undefined ? "" : "lapsed";
  return element("li", `${label.toLowerCase()} ${standing}`, element("details", "", summary, all));
}

/** The name of the key that an audit's subject ends with. */
export function auditorOf(logged: LogEntry): string {
  return idOf(logged).replace(/^\w+\/|\+.*/g, "");
}

/** Anyone may have written an entry that was not honoured, so it gets no headline of its own. */
function words(logged: LogEntry): Words {
  const { refusal, kind = "", subject = "", body = "" } = logged;
  if (refusal !== undefined) {
    return { label: "Ignored", title: ["Not honoured"], detail: [sentence(refusal)] };
  }
  try {
    return WORDS[kind as keyof Bodies](JSON.parse(body) as never, logged);
  } catch {
    const detail = ["This page does not know its form."];
    return { label: "Entry", title: [isolated(subject)], detail };
  }
}

function ending(label: string, { reason }: { reason: string }, logged: LogEntry): Words {
  const [type = ""] = logged.subject?.split("/") ?? [];
  const title =
    type === "audit"
      ? [`audit of ${versionOf(logged)}, by `, isolated(auditorOf(logged))]
      : [`${type} `, isolated(logged.name ?? short(idOf(logged)))];
  return { label, title, detail: [reason ? isolated(reason) : "No reason was given."] };
}

function duty(role: Bodies["grant"]["role"]): string {
  if (typeof role === "string") return role === "auditor" ? "may audit" : "may publish any dataset";
  if ("publisher_of" in role) return `may publish ${role.publisher_of.join(", ")}`;
  return `may vouch up to level ${role.platform.max_level}`;
}

function versionOf({ name, version }: LogEntry): string {
  return name && version ? `${name}, version ${version}` : "a version that is not in the log";
}

function commitment({ manifest = "" }: LogEntry): Child {
  return element("span", "", "commitment ", hash(manifest));
}

/** The subject without its type. */
function idOf({ subject = "" }: LogEntry): string {
  return subject.slice(subject.indexOf("/") + 1);
}

const hash = (digest: string) => element("code", "", short(digest));

const isolated = (text: string) => theirs("bdi", "", text);

const tag = (tone: string, ...text: Child[]) => element("span", `tag ${tone}`, ...text);
