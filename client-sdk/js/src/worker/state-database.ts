// The log's state in a browser's IndexedDB, which all tabs of an origin share.

import { type Event, isKnown, type LoadState, type SaveState } from "./actions.js";

const STORE = "log-state";
/** This much of a state is also kept apart, so that a call need not read megabytes to see no change. */
const START_BYTES = 256;

let database: IDBDatabase | undefined;

export async function loadState({ folder, name, known }: LoadState): Promise<Event> {
  // A browser has one place for its state, and so no user's folder to fall back to.
  if (folder === undefined) return { kind: "missing" };
  return inTransaction("readonly", async (store) => {
    const start = await read(store, `${name}/start`);
    if (start && isKnown(start, known)) return { kind: "unchanged" };
    const bytes = await read(store, name);
    if (!bytes) return { kind: "missing" };
    return isKnown(bytes, known) ? { kind: "unchanged" } : { kind: "bytes", bytes };
  });
}

export function saveState({ name, known, state }: SaveState): Promise<Event> {
  return inTransaction("readwrite", async (store) => {
    if (!isKnown(await read(store, name), known)) return { kind: "conflict" };
    store.put(state, name);
    store.put(state.slice(0, START_BYTES), `${name}/start`);
    return { kind: "saved" };
  });
}

function read(store: IDBObjectStore, name: string): Promise<Uint8Array | undefined> {
  return settled(store.get(name) as IDBRequest<Uint8Array | undefined>);
}

async function inTransaction<T>(
  mode: IDBTransactionMode,
  work: (store: IDBObjectStore) => Promise<T>,
): Promise<T> {
  const transaction = (database ??= await connect()).transaction(STORE, mode);
  const committed = new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error ?? new Error("it was aborted"));
  });
  return (await Promise.all([work(transaction.objectStore(STORE)), committed]))[0];
}

/** The connection is kept until the browser or another page wants the database gone. */
async function connect(): Promise<IDBDatabase> {
  const opening = indexedDB.open("quoth", 1);
  opening.onupgradeneeded = () => opening.result.createObjectStore(STORE);
  const opened = await settled(opening);
  opened.onclose = opened.onversionchange = () => {
    opened.close();
    database = undefined;
  };
  return opened;
}

function settled<T>(request: IDBRequest<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error ?? new Error("IndexedDB failed"));
  });
}
