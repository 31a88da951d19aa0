// What passes between a client and its worker. No secret key does.

import type { Failure } from "./errors.js";
import type { Dataset, Evaluations, LogPage, Results, VerifiedBundle } from "./types.js";

/** A timer fires at once if it is set for longer than this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

export interface Setup {
  /** The configuration as JSON, which the core checks. */
  settings: string;
  /** What relative paths start from. */
  base: string;
}

/** The methods of the module's `Session`, without the `Terms` that each one takes first. */
export interface Methods {
  lookup(dataset: string, keys: readonly string[]): Results;
  intersect(dataset: string, items: readonly string[]): Results;
  evaluate(dataset: string, inputsAsJson: string): Evaluations;
  datasets(): Dataset[];
  log(queryAsJson: string): LogPage;
  verify(bundle: Uint8Array): VerifiedBundle;
  normalize(rule: string, key: string): Uint8Array;
  rotateKeys(): undefined;
}

export interface Terms {
  /** When the caller stops waiting, as `Date.now()` counts. */
  deadline?: number | undefined;
  token?: string | undefined;
  save?: boolean | undefined;
  region?: string | undefined;
  parents?: boolean | undefined;
  maxRevealedBits?: number | undefined;
}

export interface Job {
  method: keyof Methods;
  terms: Terms;
  args: unknown[];
}

export type Outcome = { result: unknown } | { failure: Failure };

export type Request = { setup: Setup } | { job: Job };

export type ToWorker = { id: number } & (Request | { abort: true });

/** After a `fatal` failure the worker is of no more use, so every call under way fails with it. */
export type FromWorker = ({ id: number } & Outcome) | { fatal: Failure };
