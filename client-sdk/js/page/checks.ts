// The client's checks as a list. The core stops at the first that fails, and names it.

import { type Check, CHECKS, type UnverifiedError, type Version } from "../src/browser.js";
import { count, element, sentence, short, time } from "./dom.js";
import { type Doubt, namedIn } from "./doubts.js";
import type { Answered } from "./state.js";

const TITLES: Record<Check, string> = {
  log: "The log is signed, witnessed and fresh",
  manifest: "The dataset is live and meets the policy",
  oprf: "The items were hashed under the published key",
  receipt: "The receipt is well formed",
  node: "The node is enrolled",
  quote: "Its TPM signed the quote",
  boot: "It booted a listed platform",
  enclave: "It ran released code, at a high enough level",
  transcript: "The quote covers these exact bytes",
  complete: "Every shard answered",
  contents: "Decrypted, each row leads to the commitment",
};

const STATES = {
  passed: "Passed",
  failed: "Failed",
  skipped: "Not reached",
  lapsed: "No longer holds",
};

export function passedChecks(
  { version, results, answeredAt }: Answered,
  doubts: Doubt[],
): HTMLElement {
  const { proof } = results;
  const details: Partial<Record<Check, string>> = {
    log: count(proof.logSize, "entry", "entries"),
    manifest: `version ${proof.version}`,
    node: namedIn(proof, "node").join(", "),
    boot: namedIn(proof, "platform").join(", "),
    enclave: namedIn(proof, "enclave").map(short).join(", "),
    complete: count(proof.receipts.length, "receipt"),
    contents: proof.proven ? short(proof.manifest) : "not proven",
  };
  return list(`Checks at ${time(answeredAt)}`, version, (check) => {
    const causes = doubts.filter((doubt) => doubt.check === check).map(({ text }) => text);
    return causes[0] ? ["lapsed", causes.join(" ")] : ["passed", details[check]];
  });
}

export function failedChecks(version: Version | undefined, error: UnverifiedError): HTMLElement {
  const checks = list("Checks", version, (check) => {
    if (check === error.check) return ["failed", sentence(error.message)];
    return [CHECKS.indexOf(check) < CHECKS.indexOf(error.check) ? "passed" : "skipped"];
  });
  checks.append(element("p", "hint", "Checking stops at the first receipt that fails."));
  return checks;
}

function list(
  heading: string,
  version: Version | undefined,
  judge: (check: Check) => [keyof typeof STATES, (string | undefined)?],
): HTMLElement {
  const made = CHECKS.filter((check) => check !== "oprf" || version?.isSet);
  const rows = made.map((check) => {
    const [state, detail] = judge(check);
    const isUnproven = check === "contents" && version?.hasPaths === false;
    const title = isUnproven ? "Decrypted, the reply is well formed" : TITLES[check];
    // What no longer holds is not stated at all, so that nobody takes it for true at a glance.
    const [text, aside] = state === "lapsed" ? [detail] : [title, detail];
    const mark = element("span", "mark");
    Object.assign(mark, { role: "img", ariaLabel: STATES[state] });
    const row = element(
      "li",
      state,
      mark,
      element("span", "title", text),
      aside !== undefined && element("span", "detail", aside),
    );
    row.dataset.check = check;
    return row;
  });
  return element("div", "", element("h3", "", heading), element("ol", "checks", ...rows));
}
