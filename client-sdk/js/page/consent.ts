// The box with which a visitor agrees to what a dataset's partitions reveal.

import type { Version } from "../src/browser.js";
import { byId, count, say } from "./dom.js";
import { bitsOf } from "./question.js";

export class ConsentView {
  readonly #box = byId("consent", HTMLInputElement);
  #offer = { name: "", bits: 0 };

  /** The number of bits that the visitor has read and agreed to. */
  get agreedBits(): number {
    return this.#box.checked ? this.#offer.bits : 0;
  }

  draw(version: Version | undefined, parents: boolean): void {
    const [name, bits] = version ? [version.name, bitsOf(version, parents)] : ["", 0];
    // A tick holds only for the dataset and the number that it was given for.
    if (name !== this.#offer.name || bits !== this.#offer.bits) this.#box.checked = false;
    this.#offer = { name, bits };
    this.#box.required = bits > 0;
    byId("consent-field", HTMLElement).hidden = bits === 0;
    const label = `Let the server learn ${count(bits, "bit")} about each one`;
    const hint = `The dataset has ${count(version?.partitions ?? 1, "partition")}, and the server sees which are asked. It can then rule out every guess that lies in another.`;
    say(byId("consent-label", HTMLElement), label);
    say(byId("consent-hint", HTMLElement), hint);
  }
}
