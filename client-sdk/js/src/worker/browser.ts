// The worker in a browser: fetch and IndexedDB.

import { BadInputError, messageOf, UnavailableError } from "../errors.js";
import type { Setup, ToWorker } from "../messages.js";
import type { Config } from "../types.js";
import { type Event, type Http, type Platform, readUpTo } from "./actions.js";
import { serve } from "./serve.js";
import { loadState, saveState } from "./state-database.js";

/**
 * A server could mark a browser with a cookie, or with the ETag of a cached file. A checkpoint from
 * the cache could also be older than the state, which reads as a rollback.
 */
const UNMARKED: RequestInit = { credentials: "omit", cache: "no-store" };

const receive = serve(platform, (message) => postMessage(message));
onmessage = (event: MessageEvent<ToWorker>) => receive(event.data);

function platform({ settings }: Setup): Platform {
  const { ca_file, token_file } = JSON.parse(settings) as Config;
  if (ca_file ?? token_file) throw new BadInputError("a browser cannot read ca_file or token_file");
  return {
    module: () =>
      fetch(new URL("./quoth.wasm", import.meta.url)).catch((error: unknown) => {
        throw new UnavailableError(`cannot fetch quoth.wasm: ${messageOf(error)}`);
      }),
    perform(action, signal, onProgress) {
      switch (action.kind) {
        case "http":
          return send(action, signal, onProgress);
        case "read-file":
          return Promise.reject(new Error("a browser has no files"));
        case "load-state":
          return loadState(action);
        case "save-state":
          return saveState(action);
      }
    },
    // Unlike a timer, a message is not slowed down when many follow each other.
    afterOtherTasks(callback) {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => (port1.close(), callback());
      port2.postMessage(null);
    },
  };
}

async function send(
  request: Http,
  signal: AbortSignal,
  onProgress: (bytes: number) => void,
): Promise<Event> {
  const { url, headers, body = null, limit, isForLog } = request;
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    redirect: isForLog ? "follow" : "error",
    ...{ headers, body, signal, ...UNMARKED },
  });
  const bytes = await readUpTo(limit, chunksOf(response), onProgress);
  return { kind: "response", status: response.status, headers: [...response.headers], bytes };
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
