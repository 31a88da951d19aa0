// The verified log, newest first, a page at a time.

import type { Client, Config, LogPage } from "../src/browser.js";
import { byId, date, element, type Fact, facts, fill } from "./dom.js";
import { entry } from "./entry.js";

const PAGE_ENTRIES = 50;

const FILTERS = {
  All: [],
  Datasets: ["manifest"],
  Audits: ["audit"],
  Releases: ["release"],
  Nodes: ["node", "platform"],
  Revocations: ["revocation", "reset"],
  Keys: ["grant"],
};

export class Timeline {
  readonly #list = byId("timeline", HTMLElement);
  readonly #older = byId("older", HTMLButtonElement);
  #kinds: string[] = [];
  #loading: AbortController | undefined;

  constructor(
    private readonly client: Client,
    private readonly config: Config,
    private readonly onVerified: (size: number) => void,
    private readonly onFailure: (error: unknown) => void,
  ) {
    for (const [name, kinds] of Object.entries(FILTERS)) {
      const radio = element("input", "");
      Object.assign(radio, { type: "radio", name: "filter", checked: kinds.length === 0 });
      radio.onchange = async () => {
        this.#kinds = kinds;
        await this.show();
      };
      byId("filters", HTMLElement).append(element("label", "chip", radio, name));
    }
  }

  /** Shows the newest entries, or adds those before an index. */
  async show(before = Infinity): Promise<void> {
    this.#loading?.abort();
    const { signal } = (this.#loading = new AbortController());
    try {
      const query = { kinds: this.#kinds, before, limit: PAGE_ENTRIES + 1, signal };
      this.#render(await this.client.log(query), before !== Infinity);
    } catch (error) {
      if (signal.aborted) return;
      fill(this.#list);
      this.#older.hidden = byId("checkpoint", HTMLElement).hidden = true;
      this.onFailure(error);
    }
  }

  #render(page: LogPage, isContinued: boolean): void {
    const rows = page.entries.slice(0, PAGE_ENTRIES).map(entry);
    if (isContinued) {
      this.#list.append(...rows);
      rows[0]?.querySelector("summary")?.focus();
    } else {
      fill(this.#list, ...rows, !rows[0] && element("li", "hint", "The log has no such entry."));
    }
    const next = page.entries[PAGE_ENTRIES];
    this.#older.hidden = !next;
    this.#older.onclick = () => next && this.show(next.index + 1);

    const { trust, min_level = "host", required_auditors = [] } = this.config;
    const checkpoint = facts([
      ["Log", page.origin],
      ["Root hash", page.root],
      ["Fresh until", date(page.freshUntil)],
      ["Root key", trust.root_key],
      ["Log key", trust.log_key],
      ...trust.witnesses.map((key): Fact => ["Witness", key]),
      ...required_auditors.map((key): Fact => ["Required auditor", key]),
      ["Lowest level", min_level],
      ...(this.config.trust_node_root ? [["Root on a node", "is trusted"] satisfies Fact] : []),
    ]);
    fill(byId("checkpoint-facts", HTMLElement), checkpoint);
    byId("checkpoint", HTMLElement).hidden = false;
    this.onVerified(page.size);
  }
}
