// The worker in Node: files, and `node:http`, which unlike fetch can be given authorities.

import { webcrypto } from "node:crypto";
import { createReadStream, readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { homedir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { pipeline } from "node:stream";
import { parentPort } from "node:worker_threads";
import { createGunzip } from "node:zlib";

import { BadInputError, messageOf } from "../errors.js";
import type { Setup } from "../messages.js";
import type { Config } from "../types.js";
import { type Event, type Http, type LoadState, type Platform, readUpTo } from "./actions.js";
import { serve } from "./serve.js";
import { loadState, saveState, unlessClosed, unlessMissing } from "./state-file.js";

/** The WebAssembly module, which build.js fills in. */
declare const MODULE_BASE64: string;

// The module draws its randomness from this global, which Node 18 lacks.
Object.defineProperty(globalThis, "crypto", { value: webcrypto });

parentPort?.on(
  "message",
  serve(platform, (message) => parentPort?.postMessage(message)),
);

function platform({ settings, base }: Setup): Platform {
  const { ca_file, reuse_keys = false } = JSON.parse(settings) as Config;
  const connections = new Connections(ca_file && readAuthorities(base, ca_file), reuse_keys);
  const statePath = ({ folder, name }: Omit<LoadState, "kind">) =>
    resolve(base, folder ?? userStateFolder(), name);
  return {
    module: () => Promise.resolve(Buffer.from(MODULE_BASE64, "base64")),
    async perform(action, signal, onProgress) {
      switch (action.kind) {
        case "http":
          return send(action, connections.agentFor(action), signal, onProgress);
        case "read-file": {
          const stream = createReadStream(resolve(base, action.path));
          const bytes = await unlessMissing(readUpTo(action.limit, stream));
          return bytes ? { kind: "bytes", bytes } : { kind: "missing" };
        }
        case "load-state":
          return unlessClosed(() => loadState(statePath(action), action.known));
        case "save-state":
          return unlessClosed(() => saveState(statePath(action), action.known, action.state));
      }
    },
    afterOtherTasks: (callback) => setImmediate(callback),
  };
}

function userStateFolder(): string {
  const { XDG_STATE_HOME = "" } = process.env;
  return join(
    isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local/state"),
    "quoth",
  );
}

function readAuthorities(base: string, file: string): string {
  try {
    const pem = readFileSync(resolve(base, file), "utf8");
    // Node would take an empty file to mean the public authorities.
    if (!pem.includes("-----BEGIN CERTIFICATE-----")) throw new Error("it holds no certificate");
    return pem;
  } catch (error) {
    throw new BadInputError(`ca_file is unusable: ${messageOf(error)}`);
  }
}

class Connections {
  readonly #plain: http.Agent;
  readonly #secure: https.Agent;
  #pool = 0;

  /** A connection or a resumed TLS session would link two calls as surely as their keys would. */
  constructor(ca: string | undefined, mayLink: boolean) {
    const sharing = mayLink ? { keepAlive: true } : { keepAlive: false, maxCachedSessions: 0 };
    this.#plain = new http.Agent(sharing);
    this.#secure = new https.Agent({ ...sharing, ca });
  }

  agentFor({ url, pool }: Http): http.Agent {
    if (pool !== this.#pool) {
      this.#pool = pool;
      const idle = [this.#plain, this.#secure].flatMap((it) => Object.values(it.freeSockets));
      for (const socket of idle.flat()) socket?.destroy();
    }
    return url.startsWith("https:") ? this.#secure : this.#plain;
  }
}

async function send(
  { url, headers, body, limit, isForLog }: Http,
  agent: http.Agent,
  signal: AbortSignal,
  onProgress: (bytes: number) => void,
): Promise<Event> {
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const options = { method: body ? "POST" : "GET", headers, agent, signal };
    const client = agent instanceof https.Agent ? https : http;
    client.request(url, options, resolve).on("error", reject).end(body);
  });
  // A log's host may send gzip unasked. Any error also ends the stream that the pipeline returns.
  const isGzip = isForLog && response.headers["content-encoding"] === "gzip";
  const stream = isGzip ? pipeline(response, createGunzip(), () => undefined) : response;
  return {
    kind: "response",
    status: response.statusCode ?? 0,
    headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
    bytes: await readUpTo(limit, stream, onProgress),
  };
}
