// What came of the last question: the verdict, the answers, the checks and the evidence.

import { BadInputError, type Level, QuotaSpentError, UnverifiedError } from "../src/browser.js";
import { messageOf } from "../src/errors.js";
import { answerList, tally } from "./answers.js";
import { failedChecks, passedChecks } from "./checks.js";
import { banner, byId, count, element, fill, sentence, update } from "./dom.js";
import { type Doubt, doubtsAbout } from "./doubts.js";
import { type Answered, chosenDataset, type Outcome, type State } from "./state.js";

const UNPROVEN = "The answers are not proven: they rest on the receipts alone.";
const PROVEN = "The answers are proven against the commitment, so no node could forge them.";

const LEVELS: Record<Level, string> = {
  dev: "A software TPM signed, so anyone who can reach it can forge receipts.",
  host: "Root on the node, and whoever can reach its TPM, can forge receipts.",
  sealed: "The receipts hold against root on the node too.",
};

export class OutcomeView {
  readonly #verdict = byId("verdict", HTMLElement);
  readonly #answers = byId("answers", HTMLElement);
  readonly #checks = byId("checks", HTMLElement);
  readonly #evidence = byId("evidence", HTMLAnchorElement);
  #outcome: Outcome | undefined;

  draw(state: State): void {
    const { outcome } = state;
    if (outcome !== this.#outcome) this.#begin((this.#outcome = outcome));
    if (outcome?.stage !== "answered") return;

    // The answers stay as they are, while the log's word on them may change at any reading.
    const doubts = doubtsAbout(outcome, state);
    const isWithdrawn = doubts.some(({ isGrave }) => isGrave);
    const { items, proof } = outcome.results;
    const latest = chosenDataset(state)?.versions[0]?.version ?? 0;
    const isSuperseded = !doubts[0] && latest > proof.version;
    update(
      this.#verdict,
      doubts[0] ? doubted(doubts, isWithdrawn) : verified(outcome),
      isSuperseded &&
        banner("warn", `Version ${latest} has been published since.`, "Ask again for its answers."),
      !isWithdrawn && items.length > 1 && tally(items),
    );
    this.#answers.hidden = isWithdrawn;
    update(this.#checks, passedChecks(outcome, doubts));
  }

  #begin(outcome: Outcome | undefined): void {
    for (const part of [this.#verdict, this.#answers, this.#checks]) fill(part);
    this.#offerEvidence(undefined);
    switch (outcome?.stage) {
      case "asking":
        return fill(this.#verdict, element("p", "banner busy", "Encrypting, asking and checking…"));
      case "cancelled":
        return fill(this.#verdict, banner("", "Cancelled.", "The lookup was given up."));
      case "answered":
        fill(this.#answers, answerList(outcome));
        return this.#offerEvidence(outcome.results.bundle);
      case "failed": {
        const { error, version } = outcome;
        fill(this.#verdict, failure(error));
        if (error instanceof UnverifiedError) {
          fill(this.#checks, failedChecks(version, error));
          this.#offerEvidence(error.bundle);
        }
        if (error instanceof BadInputError && error.message.startsWith("not authorised")) {
          byId("token-details", HTMLDetailsElement).open = true;
        }
      }
    }
  }

  #offerEvidence(bundle: Uint8Array | undefined): void {
    URL.revokeObjectURL(this.#evidence.href);
    byId("evidence-line", HTMLElement).hidden = !bundle;
    if (!bundle) return;
    const file = new Blob([bundle.slice()], { type: "application/octet-stream" });
    this.#evidence.href = URL.createObjectURL(file);
  }
}

function verified({ results: { proof } }: Answered): HTMLElement {
  const { level, proven, revealedBits } = proof;
  const tone = level === "dev" || (level === "host" && !proven) ? "warn" : "good";
  const revealed = ` The server learned up to ${count(revealedBits, "bit")} about each one that you asked.`;
  const meaning = `${proven ? PROVEN : UNPROVEN} ${LEVELS[level]}${revealedBits > 0 ? revealed : ""}`;
  return banner(tone, `Verified at level ${level}.`, meaning);
}

function doubted(doubts: Doubt[], isWithdrawn: boolean): HTMLElement {
  const causes = doubts.map(({ text }) => text).join(" ");
  return isWithdrawn
    ? banner("bad", "No longer trusted.", `${causes} The answers are withdrawn.`)
    : banner("warn", "Out of date.", `${causes} These answers held when they were given.`);
}

function failure(error: unknown): HTMLElement {
  if (error instanceof UnverifiedError) {
    const fate =
      error.check === "contents"
        ? "The reply was signed but forged. It was discarded; do not ask again."
        : "A check failed, so nothing was decrypted.";
    return banner("bad", "Refused.", fate);
  }
  if (error instanceof QuotaSpentError) {
    const time = new Date(error.resetsAt * 1000).toLocaleString();
    return banner("warn", "Quota spent.", `It has no room for these items until ${time}.`);
  }
  const title = error instanceof BadInputError ? "Not accepted." : "No answer.";
  return banner("warn", title, sentence(messageOf(error)));
}
