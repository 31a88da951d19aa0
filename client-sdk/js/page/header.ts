// The one line that says whether the log can be relied on.

import { UnverifiedError } from "../src/browser.js";
import { byId, count, say, type Tone } from "./dom.js";
import { isBehind, type State } from "./state.js";

export function drawHeader(state: State): void {
  const [tone, text] = logStatus(state);
  const status = byId("log-status", HTMLElement);
  status.className = `pill ${tone}`;
  say(status, text);
}

export function logStatus(state: State): [Tone, string] {
  const { log, problem } = state;
  if (problem instanceof UnverifiedError) return ["bad", "Log refused"];
  if (problem) return ["warn", "Log unavailable"];
  if (!log) return ["", "Checking the log…"];
  if (isBehind(state)) return ["warn", "The log has grown since it was read"];
  return ["good", `Log verified in this browser · ${count(log.size, "entry", "entries")}`];
}
