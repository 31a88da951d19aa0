// The worker in Node: files, and `node:http`, which unlike fetch can be given authorities.

import { randomUUID, webcrypto } from "node:crypto";
import { createReadStream, readFileSync } from "node:fs";
import { mkdir, open, readFile, rename, rm, stat } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { dirname, resolve } from "node:path";
import { pipeline } from "node:stream";
import { parentPort } from "node:worker_threads";
import { createGunzip } from "node:zlib";

import { BadInputError, messageOf } from "../errors.js";
import type { Setup } from "../messages.js";
import { bodyIfOk, type Platform, readUpTo, type SavedState, under } from "./platform.js";
import { serve } from "./serve.js";

/** The WebAssembly module, which build.js fills in. */
declare const MODULE_BASE64: string;

// The module draws its randomness from this global, which Node 18 lacks.
Object.defineProperty(globalThis, "crypto", { value: webcrypto });

parentPort?.on(
  "message",
  serve(platform, (message) => parentPort?.postMessage(message)),
);

function platform({ config, base, stateFolder }: Setup): Platform {
  const { log, ca_file, token_file, reuse_keys = false } = config;
  const readSetting = (setting: string, file: string) => {
    try {
      return readFileSync(resolve(base, file), "utf8");
    } catch (error) {
      throw new BadInputError(`${setting} is unusable: ${messageOf(error)}`);
    }
  };
  const ca = ca_file === undefined ? undefined : readSetting("ca_file", ca_file);
  // Node would take an empty file to mean the public authorities.
  if (ca?.includes("-----BEGIN CERTIFICATE-----") === false) {
    throw new BadInputError("ca_file is unusable: it holds no certificate");
  }
  const [send, isLogRemote] = [sender(ca, reuse_keys), /^https?:\/\//.test(log)];
  return {
    module: () => Promise.resolve(Buffer.from(MODULE_BASE64, "base64")),
    resolve: (url) => url,
    send,
    readLog: async (path, limit, signal) =>
      isLogRemote
        ? bodyIfOk(await send({ url: under(log, path), headers: {}, limit, signal }))
        : readUpTo(limit, createReadStream(resolve(base, log, path))),
    isLogRemote,
    state: (name) => state(resolve(base, stateFolder ?? "client-state", name)),
    token: () => token_file && readSetting("token_file", token_file),
  };
}

/** A connection or a resumed TLS session would link two calls as surely as their keys would. */
function sender(ca: string | undefined, mayLink: boolean): Platform["send"] {
  const sharing = mayLink ? { keepAlive: true } : { keepAlive: false, maxCachedSessions: 0 };
  const plain = new http.Agent(sharing);
  const secure = new https.Agent({ ...sharing, ca });
  return async ({ url, headers, body, limit, signal }) => {
    const [client, agent] = url.startsWith("https:") ? [https, secure] : [http, plain];
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      const options = { method: body ? "POST" : "GET", headers, agent, signal };
      client.request(url, options, resolve).on("error", reject).end(body);
    });
    return {
      status: response.statusCode ?? 0,
      header: (name) => response.headers[name]?.toString(),
      body: await readUpTo(limit, decoded(response)),
    };
  };
}

/** A log's host may send gzip unasked. Any error also ends the stream that is returned. */
function decoded(response: http.IncomingMessage): AsyncIterable<Uint8Array> {
  const isGzip = response.headers["content-encoding"] === "gzip";
  return isGzip ? pipeline(response, createGunzip(), () => undefined) : response;
}

function state(path: string): SavedState {
  const length = () =>
    stat(path).then(
      ({ size }) => size,
      (error: unknown) => {
        if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
        throw error;
      },
    );
  const load = async (knownLength: number) =>
    [undefined, knownLength].includes(await length()) ? undefined : readFile(path);
  return {
    load,
    async save(bytes, knownLength) {
      const temporary = `${path}.${randomUUID()}`;
      await mkdir(dirname(path), { recursive: true });
      try {
        const file = await open(temporary, "wx");
        await file
          .writeFile(bytes)
          .then(() => file.sync())
          .finally(() => file.close());
        const theirs = await load(knownLength);
        if (!theirs) await rename(temporary, path);
        return theirs;
      } finally {
        await rm(temporary, { force: true });
      }
    },
  };
}
