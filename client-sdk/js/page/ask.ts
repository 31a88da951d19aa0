// The form that makes a lookup or an intersection, and what came of it.

import {
  BadInputError,
  type Client,
  type Dataset,
  type Item,
  type Level,
  QuotaSpentError,
  type Results,
  UnverifiedError,
  type Value,
  type Version,
} from "../src/browser.js";
import { messageOf } from "../src/errors.js";
import { failedChecks, passedChecks } from "./checks.js";
import { banner, byId, type Child, count, element, facts, fill, sentence } from "./dom.js";

const LOOKUPS = { kind: "lookups", label: "Keys", action: "Look up", method: "getMany" } as const;
const SET = { kind: "set", label: "Items", action: "Intersect", method: "intersect" } as const;
const LOOKUP_ENGINES = ["sealpir", "stateless"];

const UNPROVEN = "The answers are not proven: they rest on the receipts alone.";
const PROVEN = "The answers are proven against the publisher's root, so no node could forge them.";

const LEVELS: Record<Level, string> = {
  dev: "A software TPM signed, so anyone who can reach it can forge receipts.",
  host: "Root on the node, and whoever can reach its TPM, can forge receipts.",
  sealed: "The receipts hold against root on the node too.",
};

export class AskForm {
  readonly #select = byId("dataset", HTMLSelectElement);
  readonly #keys = byId("keys", HTMLTextAreaElement);
  readonly #submit = byId("submit", HTMLButtonElement);
  readonly #verdict = byId("verdict", HTMLElement);
  readonly #result = byId("result", HTMLElement);
  #datasets: Dataset[] = [];
  #asking: AbortController | undefined;

  constructor(private readonly client: Client) {
    client.setToken(() => byId("token", HTMLInputElement).value || undefined);
    const form = byId("ask", HTMLFormElement);
    form.onsubmit = async (event) => {
      event.preventDefault();
      await this.#ask();
    };
    this.#keys.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    };
    this.#select.onchange = () => {
      this.#asking?.abort();
      this.#show(undefined);
      this.#describe();
    };
  }

  offer(datasets: Dataset[]): void {
    const chosen = this.#select.value || datasets.find(({ versions }) => versions[0])?.name;
    const option = ({ name, versions: [latest] }: Dataset) => {
      const kind = latest ? (wayToAsk(latest)?.kind ?? latest.scheme) : "not usable";
      return new Option(`${name} (${kind})`, name, false, name === chosen);
    };
    this.#datasets = datasets;
    fill(this.#select, ...datasets.map(option));
    this.#describe();
  }

  get #chosen() {
    const dataset = this.#datasets.find(({ name }) => name === this.#select.value);
    const version = dataset?.versions[0];
    return { dataset, version, scheme: version && wayToAsk(version) };
  }

  #describe(): void {
    const { dataset, version, scheme } = this.#chosen;
    let hint = "Nothing is published yet. Run quoth publish, and then refresh the log.";
    if (dataset?.refusal) hint = sentence(dataset.refusal);
    else if (version && !scheme) hint = `This page cannot ask ${version.scheme} datasets.`;
    else if (version) hint = `${summary(version)}. The server sees how many you ask, not which.`;
    fill(byId("dataset-hint", HTMLElement), hint);
    fill(byId("keys-label", HTMLElement), `${scheme?.label ?? "Keys"}, one a line`);
    fill(this.#submit, scheme?.action ?? "Look up");
    this.#submit.disabled = !scheme;
  }

  async #ask(): Promise<void> {
    const { version, scheme } = this.#chosen;
    if (!version || !scheme) return;
    const keys = this.#keys.value.split("\n").filter((line) => line.trim());
    this.#asking?.abort();
    const { signal } = (this.#asking = new AbortController());
    this.#show(element("p", "banner busy", "Encrypting, asking and checking…"));
    try {
      const results = await this.client[scheme.method](version.name, keys, { signal, save: true });
      const { level, proven } = results.proof;
      const meaning = `${proven ? PROVEN : UNPROVEN} ${LEVELS[level]}`;
      const tone = level === "dev" || (level === "host" && !proven) ? "warn" : "good";
      this.#show(
        banner(tone, `Verified at level ${level}.`, meaning),
        element("ul", "answers", ...results.items.map(answer)),
        passedChecks(version, results.proof),
        download(results),
      );
    } catch (error) {
      if (!signal.aborted) this.#showFailure(version, error);
    }
  }

  #showFailure(version: Version, error: unknown): void {
    if (error instanceof UnverifiedError) {
      const fate =
        error.check === "contents"
          ? "The reply was signed but forged. It was discarded; do not ask again."
          : "A check failed, so nothing was decrypted.";
      this.#show(banner("bad", "Refused.", fate), failedChecks(version, error), download(error));
      return;
    }
    if (error instanceof QuotaSpentError) {
      const time = new Date(error.resetsAt * 1000).toLocaleString();
      this.#show(banner("warn", "Quota spent.", `It has no room for these items until ${time}.`));
      return;
    }
    const title = error instanceof BadInputError ? "Not accepted." : "No answer.";
    this.#show(banner("warn", title, sentence(messageOf(error))));
    // What was not accepted may be the token, or the lack of one.
    if (error instanceof BadInputError) byId("token-details", HTMLDetailsElement).open = true;
  }

  #show(verdict: Child, ...result: Child[]): void {
    for (const link of this.#result.querySelectorAll("a")) URL.revokeObjectURL(link.href);
    fill(this.#verdict, verdict);
    fill(this.#result, ...result);
  }
}

function wayToAsk({ isSet, scheme }: Version) {
  if (isSet) return SET;
  return LOOKUP_ENGINES.includes(scheme) ? LOOKUPS : undefined;
}

function summary({ version, shards, normalization = "" }: Version): string {
  const rule = normalization.startsWith("index/") ? "numbers from 0" : normalization.split("/")[0];
  return `Version ${version}, ${count(shards, "shard")}, keys read as ${rule ?? "text"}`;
}

function answer({ key, status, value }: Item): HTMLElement {
  const tone = { found: "good", absent: "", unresolved: "warn" }[status];
  return element(
    "li",
    "",
    element("span", "key", key),
    element("span", `tag ${tone}`, status),
    value !== undefined && element("div", "value", shown(value)),
  );
}

function shown(value: Value): Child {
  if (typeof value === "string") return value;
  if (Array.isArray(value)) {
    // A publisher chooses the length, and a call with that many arguments could throw.
    const list = element("ol", "");
    for (const each of value) list.append(element("li", "", shown(each)));
    return list;
  }
  if (!(value instanceof Uint8Array)) return facts(Object.entries(value));
  return element("code", "", Array.from(value, (it) => it.toString(16).padStart(2, "0")).join(""));
}

function download({ bundle }: Pick<Results, "bundle">): Child {
  if (!bundle) return undefined;
  const link = element("a", "", "Save the evidence");
  link.href = URL.createObjectURL(new Blob([bundle.slice()], { type: "application/octet-stream" }));
  link.download = "quoth.bundle";
  return element(
    "p",
    "hint",
    link,
    " for quoth verify. It names the keys or items that it proves.",
  );
}
