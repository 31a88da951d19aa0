// The form that makes a lookup or an intersection.

import type { Config, Dataset, Version } from "../src/browser.js";
import { ConsentView } from "./consent.js";
import { byId, count, element, fill, say, sentence } from "./dom.js";
import { ruleOf, wayToAsk } from "./question.js";
import { chosenDataset, isBehind, type State } from "./state.js";
import type { Store } from "./store.js";

export class FormView {
  readonly #select = byId("dataset", HTMLSelectElement);
  readonly #region = byId("region", HTMLInputElement);
  readonly #submit = byId("submit", HTMLButtonElement);
  readonly #cancel = byId("cancel", HTMLButtonElement);
  readonly #parents = byId("parents", HTMLInputElement);
  readonly #consent = new ConsentView();
  #version: Version | undefined;
  #config: Config | undefined;
  #offered = "";

  constructor(store: Store) {
    const [form, keys] = [byId("ask", HTMLFormElement), byId("keys", HTMLTextAreaElement)];
    form.onsubmit = async (event) => {
      event.preventDefault();
      const region = this.#region.value.trim().toUpperCase();
      const [parents, maxRevealedBits] = [this.#parents.checked, this.#consent.agreedBits];
      await store.ask({ text: keys.value, region, parents, maxRevealedBits });
    };
    keys.onkeydown = (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) this.#submit.click();
    };
    this.#select.onchange = () => store.choose(this.#select.value);
    this.#parents.onchange = () => this.#consent.draw(this.#version, this.#parents.checked);
    this.#cancel.onclick = () => store.cancel();
  }

  draw(state: State): void {
    if (state.config !== this.#config) this.#region.value ||= state.config?.region ?? "";
    this.#config = state.config;
    this.#offer(state);

    const version = chosenDataset(state)?.versions[0];
    const way = version && wayToAsk(version);
    const rule = way && ruleOf(version);
    say(byId("dataset-hint", HTMLElement), hint(state));
    say(byId("keys-label", HTMLElement), `${rule?.noun ?? way?.noun ?? "Keys"}, one a line`);
    say(byId("keys-hint", HTMLElement), rule?.advice ?? "");
    byId("region-field", HTMLElement).hidden = !rule?.hasRegion;
    byId("parents-field", HTMLElement).hidden = !rule?.hasParents;
    this.#version = way && version;
    this.#consent.draw(this.#version, this.#parents.checked);
    say(this.#submit, way?.action ?? "Look up");
    this.#submit.disabled = !way;

    const isAsking = state.outcome?.stage === "asking";
    if (!isAsking && document.activeElement === this.#cancel) this.#submit.focus();
    this.#cancel.hidden = !isAsking;
  }

  #offer({ log, chosen }: State): void {
    const offers = (log?.trusted.datasets ?? []).map(offer);
    // Redrawing the list would close it while someone is choosing.
    if (JSON.stringify(offers) !== this.#offered) {
      this.#offered = JSON.stringify(offers);
      const options = (canAsk: boolean) =>
        offers.filter((it) => it.canAsk === canAsk).map(({ text, name }) => new Option(text, name));
      const others = element("optgroup", "", ...options(false));
      others.label = "Cannot be asked here";
      fill(this.#select, ...options(true), others.hasChildNodes() && others);
    }
    if (this.#select.value !== chosen) this.#select.value = chosen ?? "";
    this.#select.disabled = offers.length === 0;
  }
}

function offer({ name, versions: [latest] }: Dataset) {
  const way = latest && wayToAsk(latest);
  return { name, text: `${name} (${way?.kind ?? latest?.scheme ?? "not usable"})`, canAsk: !!way };
}

function hint(state: State): string {
  const { log, problem } = state;
  if (!log) return problem ? "Nothing can be asked until the log is verified." : "Reading the log…";
  if (isBehind(state)) return "The log grew during the lookup. Refresh it to see what is new.";
  if (log.trusted.datasets.length === 0) return "Nothing is published yet. Run quoth publish.";
  const dataset = chosenDataset(state);
  const version = dataset?.versions[0];
  if (!version) return sentence(dataset?.refusal ?? "this page can ask none of the datasets");
  if (!wayToAsk(version)) return `This page cannot ask ${version.scheme} datasets. Use an SDK.`;
  if (version.partitions > 1) {
    const size = `Version ${version.version}, ${count(version.partitions, "partition")}`;
    return `${size}. The server sees about how many you ask of each.`;
  }
  const size = `Version ${version.version}, ${count(version.shards, "shard")}`;
  return `${size}. The server sees how many you ask, not which.`;
}
