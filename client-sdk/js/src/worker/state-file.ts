// The log's state in a file, which Node shares with the command line and the other SDKs.

import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm } from "node:fs/promises";
import { join } from "node:path";

import { messageOf } from "../errors.js";
import { type Event, isKnown } from "./actions.js";

export async function loadState(path: string, known: Uint8Array): Promise<Event> {
  const start = await readStart(path, known.length);
  if (!start) return { kind: "missing" };
  if (isKnown(start, known)) return { kind: "unchanged" };
  return { kind: "bytes", bytes: await readFile(path) };
}

/**
 * Replaces the state if it is still the known one. Every SDK does so in this way.
 *
 * A writer takes the lock by putting its new state in the folder `PATH.pending` and deleting every
 * other file there. A rival whose file is gone cannot rename it, so at most one of the two succeeds.
 * A writer that crashed leaves only a file for the next one to delete.
 */
export async function saveState(
  path: string,
  known: Uint8Array,
  state: Uint8Array,
): Promise<Event> {
  const [pending, ours] = [`${path}.pending`, randomUUID()];
  try {
    await mkdir(pending, { recursive: true });
    await writeDurably(join(pending, ours), state);
    const writers = await readdir(pending);
    if (!writers.includes(ours)) return { kind: "conflict" };
    for (const rival of writers)
      if (rival !== ours) await rm(join(pending, rival), { force: true });
    if (!isKnown(await readStart(path, known.length), known)) return { kind: "conflict" };
    const isSaved = await unlessMissing(rename(join(pending, ours), path).then(() => true));
    return { kind: isSaved ? "saved" : "conflict" };
  } finally {
    await rm(join(pending, ours)).catch(() => undefined);
  }
}

/** Tells a folder that this user may not use, or has none of, from a failure that may pass. */
export async function unlessClosed(work: () => Promise<Event>): Promise<Event> {
  try {
    return await work();
  } catch (error) {
    // The last is what Node throws for a user with no home.
    if (!hasCode(error, "EROFS", "EACCES", "EPERM", "ENOTDIR", "ERR_SYSTEM_ERROR")) throw error;
    return { kind: "read-only", cause: messageOf(error) };
  }
}

/** Gives nothing in place of the error that a file does not exist. */
export function unlessMissing<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (hasCode(error, "ENOENT")) return undefined;
    throw error;
  });
}

async function readStart(path: string, length: number): Promise<Uint8Array | undefined> {
  const file = await unlessMissing(open(path));
  try {
    const read = await file?.read(Buffer.alloc(length), 0, length);
    return read?.buffer.subarray(0, read.bytesRead);
  } finally {
    await file?.close();
  }
}

async function writeDurably(path: string, bytes: Uint8Array): Promise<void> {
  const file = await open(path, "wx");
  try {
    await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}

function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? "");
}
