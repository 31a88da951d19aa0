import type { InitInput } from "../../build/wasm/quoth.js";

/** All that differs between a browser and Node. */
export interface Platform {
  /** The WebAssembly module. */
  module(): Promise<InitInput>;
  /** A server's URL, made absolute. */
  resolve(url: string): string;
  /** Rejects only if no response came. Reading stops soon after `limit` bytes. */
  send(request: HttpRequest): Promise<HttpResponse>;
  /** One file of the log, or more than `limit` bytes of it. */
  readLog(path: string, limit: number, signal: AbortSignal): Promise<Uint8Array>;
  /** Whether a log that cannot be read now may be back in a moment. */
  isLogRemote: boolean;
  state(name: string): SavedState;
  /** The token for a request that was given none. */
  token(): string | undefined;
}

export interface HttpRequest {
  url: string;
  headers: Record<string, string>;
  /** Makes it a POST. */
  body?: Uint8Array<ArrayBuffer>;
  limit: number;
  signal: AbortSignal;
}

export interface HttpResponse {
  status: number;
  header: (name: string) => string | undefined;
  body: Uint8Array;
}

/** The state grows with the log, so its length tells one revision from another. */
export interface SavedState {
  /** Nothing if it is missing, or has the length that is known already. */
  load(knownLength: number): Promise<Uint8Array | undefined>;
  /** If `load` would return something, which another client saved, returns that instead of saving. */
  save(state: Uint8Array, knownLength: number): Promise<Uint8Array | undefined>;
}

export function join(chunks: Uint8Array[]): Uint8Array<ArrayBuffer> {
  const joined = new Uint8Array(chunks.reduce((sum, chunk) => sum + chunk.length, 0));
  chunks.reduce((offset, chunk) => (joined.set(chunk, offset), offset + chunk.length), 0);
  return joined;
}

export async function readUpTo(
  limit: number,
  stream: AsyncIterable<Uint8Array>,
): Promise<Uint8Array> {
  const chunks = [];
  let length = 0;
  for await (const chunk of stream) {
    chunks.push(chunk);
    if ((length += chunk.length) > limit) break;
  }
  return join(chunks);
}

export function under(prefix: string, path: string): string {
  return `${prefix.replace(/\/+$/, "")}/${path}`;
}

export function bodyIfOk({ status, body }: HttpResponse): Uint8Array {
  if (status !== 200) throw new Error(`HTTP ${status}`);
  return body;
}
