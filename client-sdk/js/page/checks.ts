// The client's checks as a list. The core stops at the first that fails, and names it.

import {
  type Check,
  CHECKS,
  type Proof,
  type UnverifiedError,
  type Version,
} from "../src/browser.js";
import { count, element, sentence, short } from "./dom.js";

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
  contents: "Decrypted, each row leads to the publisher's root",
};

const STATES = { passed: "Passed", failed: "Failed", skipped: "Not reached" };

export function passedChecks(version: Version, proof: Proof): HTMLElement {
  const all = (field: "node" | "platform" | "enclave") => [
    ...new Set(proof.receipts.map((receipt) => receipt[field])),
  ];
  const details: Partial<Record<Check, string>> = {
    log: count(proof.logSize, "entry", "entries"),
    manifest: `version ${proof.version}`,
    node: all("node").join(", "),
    boot: all("platform").join(", "),
    enclave: all("enclave").map(short).join(", "),
    complete: count(proof.receipts.length, "receipt"),
    contents: proof.proven ? "proven" : "not proven",
  };
  return list(version, (check) => ["passed", details[check]]);
}

export function failedChecks(version: Version, error: UnverifiedError): HTMLElement {
  const checks = list(version, (check) => {
    if (check === error.check) return ["failed", sentence(error.message)];
    return [CHECKS.indexOf(check) < CHECKS.indexOf(error.check) ? "passed" : "skipped"];
  });
  checks.append(element("p", "hint", "Checking stops at the first receipt that fails."));
  return checks;
}

function list(
  version: Version,
  judge: (check: Check) => [keyof typeof STATES, (string | undefined)?],
): HTMLElement {
  const made = CHECKS.filter((check) => check !== "oprf" || version.isSet);
  const rows = made.map((check) => {
    const [state, detail] = judge(check);
    const isUnproven = check === "contents" && !version.hasPaths;
    const mark = element("span", "mark");
    Object.assign(mark, { role: "img", ariaLabel: STATES[state] });
    const row = element(
      "li",
      state,
      mark,
      element("span", "title", isUnproven ? "Decrypted, the reply is well formed" : TITLES[check]),
      detail !== undefined && element("span", "detail", detail),
    );
    row.dataset.check = check;
    return row;
  });
  return element("div", "", element("h3", "", "Checks"), element("ol", "checks", ...rows));
}
