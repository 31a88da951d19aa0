// Does what the core's state machine asks, and decides nothing.

import type { Machine } from "../../build/wasm/quoth.js";
import { messageOf } from "../errors.js";
import { MAX_TIMER_MS, type Outcome } from "../messages.js";
import type { Action, Event, Platform, Step } from "./actions.js";

/** Runs a machine to its end and frees it. There is no outcome if `signal` ends it first. */
export async function drive(
  machine: Machine,
  platform: Platform,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const running = new Map<number, AbortController>();
  // Reports wait here, so that none can reach a machine that has been freed.
  const reports: (() => void)[] = [];
  let wake: (() => void) | undefined;
  signal.addEventListener("abort", () => wake?.());

  function report(tellMachine: () => void) {
    reports.push(tellMachine);
    wake?.();
  }

  async function perform(id: number, action: Action) {
    const controller = new AbortController();
    running.set(id, controller);
    const event = await platform
      .perform(action, controller.signal, (bytes) => report(() => machine.progress(bytes)))
      .catch((error: unknown): Event => ({ kind: "failed", cause: messageOf(error) }));
    running.delete(id);
    report(() => machine.complete(id, event));
  }

  async function waitForReport(ms = MAX_TIMER_MS) {
    let timer;
    await new Promise<void>((resolve) => {
      wake = resolve;
      timer = setTimeout(resolve, Math.min(Math.ceil(ms), MAX_TIMER_MS));
    });
    clearTimeout(timer);
  }

  try {
    while (!signal.aborted) {
      for (const tellMachine of reports.splice(0)) tellMachine();
      const step = machine.step(Date.now(), performance.now()) as Step;
      switch (step.kind) {
        case "start":
          void perform(step.id, step.action);
          break;
        case "cancel":
          running.get(step.id)?.abort();
          break;
        case "yield":
          await new Promise<void>((resolve) => platform.afterOtherTasks(resolve));
          break;
        case "wait":
          await waitForReport(step.ms);
          break;
        case "done":
          return step.outcome;
      }
    }
    return undefined;
  } finally {
    for (const controller of running.values()) controller.abort();
    // It holds a secret key, which must not wait for the garbage collector.
    machine.free();
  }
}
