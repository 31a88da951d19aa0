import { BaseClient } from "./client.js";
import { BadInputError, cannotLoad, crashed, messageOf, UnavailableError } from "./errors.js";
import type { FromWorker } from "./messages.js";
import { type Spawn, Thread } from "./thread.js";
import type { ClientOptions, Config } from "./types.js";

export * from "./common.js";

/** Keeps the log's state in IndexedDB. */
export class Client extends BaseClient {
  /** Nothing is contacted yet. The first call checks the settings. */
  constructor(config: Config, { token, base = location.href }: ClientOptions = {}) {
    super(new Thread(spawn, { settings: withAbsoluteUrls(config, base), base }), token);
  }

  /** Fetches the settings as JSON, and checks them. Whoever serves them chooses the keys to trust. */
  static async fromConfig(url: string, options: ClientOptions = {}): Promise<Client> {
    const response = await fetch(url, { cache: "no-cache" }).catch((error: unknown) => {
      throw new UnavailableError(`cannot fetch ${url}: ${messageOf(error)}`);
    });
    if (!response.ok) throw new UnavailableError(`cannot fetch ${url}: HTTP ${response.status}`);
    const config: unknown = await response.json().catch(() => {
      throw new BadInputError(`${url} is not JSON`);
    });
    return new Client(config as Config, { base: response.url, ...options }).checked();
  }
}

/** Writes the settings as JSON. */
function withAbsoluteUrls(config: Config, base: string): string {
  const holdsUrl = new Set(["log", "pir", "psi", "circuit"]);
  return JSON.stringify({ ...config }, (name, value: unknown) =>
    holdsUrl.has(name) && typeof value === "string" && value && URL.canParse(value, base)
      ? new URL(value, base).href
      : value,
  );
}

const ADVICE = "serve it and quoth.wasm beside the script that holds quoth-client";

const spawn: Spawn = (receive) => {
  // Bundlers look for exactly this form.
  const worker = new Worker(new URL("./browser-worker.js", import.meta.url), { type: "module" });
  worker.onmessage = (event: MessageEvent<FromWorker>) => receive(event.data);
  // An event with no message means that the script never ran.
  worker.onerror = ({ message }) =>
    receive({ fatal: message ? crashed(message) : cannotLoad("browser-worker.js", ADVICE) });
  return {
    post: (message) => worker.postMessage(message),
    setBusy: () => undefined,
    terminate: () => worker.terminate(),
  };
};
