// All that the page knows. Every part of the page is drawn from this, so no two can disagree.

import type { Config, Dataset, LogPage, LogTrusted, Results, Version } from "../src/browser.js";

/** One reading of the verified log. */
export interface Reading extends LogPage {
  trusted: LogTrusted;
  /** What the timeline's entries were chosen by. */
  query: TimelineQuery;
  /** In Unix seconds. */
  readAt: number;
}

export interface TimelineQuery {
  kinds: string[];
  search: string;
  /** How many entries are shown. One more is read, to tell whether there are older ones. */
  shown: number;
}

/** What the form holds when it is sent. */
export interface Question {
  text: string;
  region: string;
  parents: boolean;
  /** What the visitor has agreed to. The host's settings cannot agree for them. */
  maxRevealedBits: number;
}

export interface Answered {
  stage: "answered";
  version: Version;
  results: Results;
  /** In Unix seconds. */
  answeredAt: number;
  /** For each item, its line in the text box, from 1. */
  lines: number[];
  /** The indices of the log's entries that the answer rests on. */
  grounds: number[];
}

export type Outcome =
  | { stage: "asking" }
  | { stage: "cancelled" }
  | { stage: "failed"; version: Version | undefined; error: unknown }
  | Answered;

export interface State {
  config?: Config | undefined;
  /** Missing until the log is verified, and again once it is refused or has gone stale. */
  log?: Reading | undefined;
  /** Why the last attempt to read the log failed. */
  problem?: unknown;
  isRefreshing: boolean;
  /** The name of the dataset that the form asks. */
  chosen?: string | undefined;
  outcome?: Outcome | undefined;
}

export function chosenDataset({ log, chosen }: State): Dataset | undefined {
  return log?.trusted.datasets.find(({ name }) => name === chosen);
}

/** Whether the log grew while a lookup was under way, and has not been read since. */
export function isBehind({ log, outcome }: State): boolean {
  return outcome?.stage === "answered" && outcome.results.proof.logSize > (log?.size ?? Infinity);
}
