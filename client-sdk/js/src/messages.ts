// What passes between a client and its worker. No secret key does.

import type { Failure } from "./errors.js";
import type { Config, Dataset, LogPage, LogQuery, Results, VerifiedBundle } from "./types.js";

export interface Setup {
  config: Config;
  base: string;
  stateFolder?: string | undefined;
}

export interface Question {
  dataset: string;
  keys: string[];
  save: boolean;
  token: string | undefined;
}

/** For each operation, its argument and its result. */
export interface Operations {
  lookup: [Question, Results];
  intersect: [Question, Results];
  datasets: [null, Dataset[]];
  log: [LogQuery, LogPage];
  verify: [Uint8Array, VerifiedBundle];
  normalize: [{ rule: string; key: string }, Uint8Array];
  rotateKeys: [null, undefined];
}

export type Operation = keyof Operations;

export interface Job<Name extends Operation = Operation> {
  id: number;
  name: Name;
  argument: Operations[Name][0];
}

export type ToWorker = { setup: Setup } | { job: Job } | { abort: number };

/** After a `fatal` failure the worker is of no more use, so every call under way fails with it. */
export type FromWorker =
  { id: number; result: unknown } | { id: number; failure: Failure } | { fatal: Failure };
