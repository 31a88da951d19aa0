// The log's panel: the timeline with its search and filters, and what is trusted now.

import { messageOf } from "../src/errors.js";
import { banner, byId, chips, count, say, sentence, time, update } from "./dom.js";
import { entry } from "./entry.js";
import { logStatus } from "./header.js";
import type { Reading, State } from "./state.js";
import type { Store } from "./store.js";
import { drawTrusted } from "./trusted.js";

const TYPING_PAUSE_MS = 200;

const FILTERS = Object.entries({
  All: [],
  Datasets: ["manifest", "retirement"],
  Audits: ["audit"],
  Releases: ["release"],
  Nodes: ["node", "platform"],
  Revocations: ["revocation", "reset"],
  Keys: ["grant"],
});

const VIEWS = Object.entries({ Timeline: "timeline-view", "Trusted now": "trusted-view" });

export class LogView {
  readonly #list = byId("timeline", HTMLElement);
  readonly #older = byId("older", HTMLButtonElement);

  constructor(store: Store) {
    byId("refresh", HTMLElement).onclick = () => store.refresh();
    byId("views", HTMLElement).append(
      chips("View", VIEWS, "timeline-view", (chosen) => {
        for (const [, id] of VIEWS) byId(id, HTMLElement).hidden = id !== chosen;
      }),
    );

    const search = byId("search", HTMLInputElement);
    let pause: ReturnType<typeof setTimeout> | undefined;
    search.oninput = () => {
      clearTimeout(pause);
      pause = setTimeout(() => void store.filter({ search: search.value }), TYPING_PAUSE_MS);
    };
    search.after(
      chips("Entries to show", FILTERS, undefined, (kinds) => void store.filter({ kinds })),
    );

    this.#older.onclick = async () => {
      const shown = this.#list.childElementCount;
      await store.showOlder();
      this.#list.children[shown]?.querySelector("summary")?.focus();
    };
  }

  draw(state: State): void {
    const { log, config, problem, isRefreshing } = state;
    const [tone, title] = logStatus(state);
    const last = log ? " What follows is from the last reading." : "";
    update(
      byId("log-problem", HTMLElement),
      !!problem && banner(tone, `${title}.`, sentence(messageOf(problem)) + last),
    );
    const readAt = log ? `Read at ${time(log.readAt)}` : "";
    say(byId("read-at", HTMLElement), isRefreshing ? "Reading…" : readAt);
    byId("log-views", HTMLElement).hidden = !log;

    const entries = log?.entries.slice(0, log.query.shown) ?? [];
    update(this.#list, ...entries.map((it) => entry(it)));
    this.#older.hidden = entries.length === (log?.entries.length ?? 0);
    say(byId("matches", HTMLElement), log ? matches(log) : "");
    if (log && config) drawTrusted(log, config);
  }
}

function matches({ entries: { length }, query: { kinds, search, shown }, size }: Reading): string {
  if (kinds.length === 0 && !search.trim()) return "";
  const whole = `of the log's ${count(size, "entry", "entries")}`;
  if (length > shown) return `More than ${shown.toLocaleString()} ${whole} match.`;
  return `${length || "None"} ${whole} ${length === 1 ? "matches" : "match"}.`;
}
