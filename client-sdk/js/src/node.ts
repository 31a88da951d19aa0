import { readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { Worker } from "node:worker_threads";

import { parse } from "smol-toml";

import { BaseClient } from "./client.js";
import { BadInputError, crashed, messageOf } from "./errors.js";
import { type Spawn, Thread } from "./thread.js";
import type { ClientOptions, Config } from "./types.js";

export * from "./common.js";

/** The bundled `worker/node.ts`, which build.js fills in. */
declare const WORKER_SOURCE: string;

export interface NodeOptions extends ClientOptions {
  /** Takes the place of the setting `state_dir`. */
  stateFolder?: string;
}

/** Keeps the log's state in the same file as the command line does. */
export class Client extends BaseClient {
  /** Nothing is contacted yet. The first call checks the settings. */
  constructor(config: Config, { token, base = ".", stateFolder }: NodeOptions = {}) {
    const overrides = stateFolder ? { state_dir: resolve(stateFolder) } : {};
    const settings = JSON.stringify({ ...config, ...overrides });
    super(new Thread(spawn, { settings, base: resolve(base) }), token);
  }

  /** Reads and checks a `quoth.toml`. */
  static async fromConfig(path: string, options: NodeOptions = {}): Promise<Client> {
    try {
      const config: unknown = parse(await readFile(path, "utf8"));
      return await new Client(config as Config, { base: dirname(path), ...options }).checked();
    } catch (error) {
      throw new BadInputError(`${path}: ${messageOf(error)}`);
    }
  }
}

const spawn: Spawn = (receive) => {
  // The program's own flags, such as --input-type, may not suit a worker.
  const worker = new Worker(WORKER_SOURCE, { eval: true, execArgv: [] });
  worker.on("message", receive);
  worker.on("error", (error) => receive({ fatal: crashed(error) }));
  worker.on("exit", (code) => receive({ fatal: crashed(`it exited with ${code}`) }));
  return {
    post: (message) => worker.postMessage(message),
    setBusy: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
    terminate: () => void worker.terminate(),
  };
};
