// The worker in a browser: fetch and IndexedDB.

import { BadInputError } from "../errors.js";
import type { Setup, ToWorker } from "../messages.js";
import {
  bodyIfOk,
  type HttpRequest,
  type HttpResponse,
  type Platform,
  readUpTo,
  type SavedState,
  under,
} from "./platform.js";
import { serve } from "./serve.js";

/**
 * A server could mark a browser with a cookie, or with the ETag of a cached file. A checkpoint from
 * the cache could also be older than the state, which reads as a rollback.
 */
const UNMARKED: RequestInit = { credentials: "omit", cache: "no-store" };

const STORE = "log-state";
let database: IDBDatabase | undefined;

const receive = serve(platform, (message) => postMessage(message));
onmessage = (event: MessageEvent<ToWorker>) => receive(event.data);

function platform({ config, base }: Setup): Platform {
  if (config.ca_file ?? config.token_file) {
    throw new BadInputError("a browser cannot read ca_file or token_file");
  }
  const resolve = (url: string) => (URL.canParse(url, base) ? new URL(url, base).href : url);
  return {
    module: () => fetch(new URL("./quoth.wasm", import.meta.url)),
    resolve,
    send: (request) => send(request, { redirect: "error" }),
    async readLog(path, limit, signal) {
      const request = { url: under(resolve(config.log), path), headers: {}, limit, signal };
      return bodyIfOk(await send(request));
    },
    isLogRemote: true,
    state,
    token: () => undefined,
  };
}

async function send(request: HttpRequest, options: RequestInit = {}): Promise<HttpResponse> {
  const { url, headers, body = null, limit, signal } = request;
  const method = body ? "POST" : "GET";
  const response = await fetch(url, { method, headers, body, signal, ...UNMARKED, ...options });
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    body: await readUpTo(limit, chunksOf(response)),
  };
}

/** Not every browser can iterate over a stream. */
async function* chunksOf({ body }: Response): AsyncIterable<Uint8Array> {
  if (!body) return;
  const reader = body.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel();
  }
}

function state(name: string): SavedState {
  const lengthKey = `${name}/length`;
  const load = async (store: IDBObjectStore, knownLength: number) => {
    if ((await settled(store.get(lengthKey))) === knownLength) return undefined;
    return (await settled(store.get(name))) as Uint8Array | undefined;
  };
  return {
    load: (knownLength) => inTransaction("readonly", (store) => load(store, knownLength)),
    save: (bytes, knownLength) =>
      inTransaction("readwrite", async (store) => {
        const theirs = await load(store, knownLength);
        if (theirs) return theirs;
        store.put(bytes, name);
        store.put(bytes.length, lengthKey);
        return undefined;
      }),
  };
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
