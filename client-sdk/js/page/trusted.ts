// What a client with this page's settings would rely on at this moment.

import type { Config, Level, LogEntry } from "../src/browser.js";
import { byId, date, element, type Fact, facts, update } from "./dom.js";
import { auditorOf, entry, type Remarks } from "./entry.js";
import type { Reading } from "./state.js";

const LEVELS: Level[] = ["dev", "host", "sealed"];

export function drawTrusted(log: Reading, config: Config): void {
  const byName = (a: LogEntry, b: LogEntry) => (a.name ?? "").localeCompare(b.name ?? "");
  for (const list of byId("trusted-view", HTMLElement).querySelectorAll("ul")) {
    const entries = log.trusted.entries.filter(({ kind }) => kind === list.dataset.kind);
    const rows = entries.sort(byName).map((it) => entry(it, remarks(it, log, config)));
    update(list, ...rows, !rows[0] && element("li", "hint", "None."));
  }
  update(byId("checkpoint", HTMLElement), checkpoint(log, config));
}

/** The log may vouch for something that the policy refuses all the same. */
function remarks(logged: LogEntry, { trusted }: Reading, { min_level = "host" }: Config): Remarks {
  const { kind, manifest, name, body = "" } = logged;
  if (kind === "platform") {
    const { level } = JSON.parse(body) as { level: Level };
    return LEVELS.indexOf(level) < LEVELS.indexOf(min_level) ? { warning: "level too low" } : {};
  }
  if (kind !== "manifest") return {};
  const audits = trusted.entries.filter((it) => it.kind === "audit" && it.manifest === manifest);
  const versions = trusted.datasets.find((dataset) => dataset.name === name)?.versions;
  const isUsable = versions?.some((version) => version.manifest === manifest);
  return {
    auditors: audits.map(auditorOf),
    ...(!isUsable && { warning: "refused by the policy" }),
  };
}

function checkpoint(log: Reading, config: Config): HTMLElement {
  const { trust, min_level = "host", required_auditors = [], trust_node_root } = config;
  return facts([
    ["Log", log.origin],
    ["Root hash", log.root],
    ["Fresh until", date(log.freshUntil)],
    ["Root key", trust.root_key],
    ["Log key", trust.log_key],
    ...trust.witnesses.map((key): Fact => ["Witness", key]),
    ...required_auditors.map((key): Fact => ["Required auditor", key]),
    ["Lowest level", min_level],
    ["Root on a node", trust_node_root ? "is trusted" : undefined],
  ]);
}
