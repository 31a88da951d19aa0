// What the core's state machine asks of a driver, and what the driver reports back.
// client-sdk/wasm/src/machine.rs makes and reads these objects.

import type { InitInput } from "../../build/wasm/quoth.js";
import type { Outcome } from "../messages.js";

export type Step =
  | { kind: "start"; id: number; action: Action }
  | { kind: "cancel"; id: number }
  | { kind: "yield" }
  | { kind: "wait"; ms: number | undefined }
  | { kind: "done"; outcome: Outcome };

export type Action = Http | ReadFile | LoadState | SaveState;

export interface Http {
  kind: "http";
  url: string;
  headers: Record<string, string>;
  /** A request with a body is a POST. */
  body: Uint8Array<ArrayBuffer> | undefined;
  /** Reading stops once the response is longer than this. */
  limit: number;
  /** A log's host may redirect and compress. */
  isForLog: boolean;
  /** When this number changes, the idle connections must not be used again. */
  pool: number;
}

export interface ReadFile {
  kind: "read-file";
  path: string;
  limit: number;
}

interface StateAction {
  /** No folder means the user's state folder. */
  folder: string | undefined;
  name: string;
  /** How the state began when it was last seen. It is empty if there was no state. */
  known: Uint8Array;
}

export interface LoadState extends StateAction {
  kind: "load-state";
}

/** Replaces the state atomically, and only if it is still the `known` one. */
export interface SaveState extends StateAction {
  kind: "save-state";
  state: Uint8Array;
}

export type Event =
  | { kind: "response"; status: number; headers: [string, string][]; bytes: Uint8Array }
  | { kind: "bytes"; bytes: Uint8Array }
  | { kind: "missing" | "unchanged" | "saved" | "conflict" }
  | { kind: "read-only" | "failed"; cause: string };

/** All that differs between a browser and Node. */
export interface Platform {
  /** Gets the WebAssembly module. */
  module(): Promise<InitInput>;
  /** Carries out an action, and calls `onProgress` whenever bytes of a response arrive. */
  perform(action: Action, signal: AbortSignal, onProgress: (bytes: number) => void): Promise<Event>;
  /** Calls back once the event loop has had a turn. */
  afterOtherTasks(callback: () => void): void;
}

/** Whether a state that starts with these bytes, or the lack of one, is what was last seen. */
export function isKnown(start: Uint8Array | undefined, known: Uint8Array): boolean {
  if (!start) return known.length === 0;
  return known.length > 0 && known.every((byte, index) => start[index] === byte);
}

/** Reads a stream to its end, or until it has given more than `limit` bytes. */
export async function readUpTo(
  limit: number,
  stream: AsyncIterable<Uint8Array>,
  onProgress?: (bytes: number) => void,
): Promise<Uint8Array> {
  const chunks = [];
  let length = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    onProgress?.(chunk.length);
    if ((length += chunk.length) > limit) break;
  }
  const joined = new Uint8Array(length);
  chunks.reduce((offset, chunk) => (joined.set(chunk, offset), offset + chunk.length), 0);
  return joined;
}
