import { BadInputError } from "./errors.js";
import type { Thread } from "./thread.js";
import type {
  Answer,
  AskOptions,
  CallOptions,
  Dataset,
  Item,
  LogPage,
  LogQuery,
  Results,
  Token,
  VerifiedBundle,
} from "./types.js";

/**
 * A client of one deployment. Share it: it keeps the log between calls. Each call has its own keys,
 * unless `reuse_keys` is set. Keys, checks and decryption all live in a worker.
 */
export abstract class BaseClient {
  readonly #thread: Thread;
  #token: Token | undefined;

  protected constructor(thread: Thread, token: Token | undefined) {
    this.#thread = thread;
    this.#token = token;
  }

  /** Looks up one key. The keys of an index dataset are decimal numbers from 0. */
  async get(dataset: string, key: string, options?: AskOptions): Promise<Answer> {
    const { items, ...evidence } = await this.getMany(dataset, [key], options);
    return { ...(items[0] as Item), ...evidence };
  }

  /** Looks up several keys, and decrypts none until all are verified. The server sees how many. */
  getMany(dataset: string, keys: readonly string[], options?: AskOptions): Promise<Results> {
    return this.#ask("lookup", dataset, keys, options);
  }

  /** Finds which of the items are in a set, and their labels. The server sees how many. */
  intersect(dataset: string, items: readonly string[], options?: AskOptions): Promise<Results> {
    return this.#ask("intersect", dataset, items, options);
  }

  /** Every dataset in the verified log. */
  datasets(options?: CallOptions): Promise<Dataset[]> {
    return this.#thread.run("datasets", null, options?.signal);
  }

  /** Entries of the verified log. */
  log({ signal, ...query }: LogQuery & CallOptions = {}): Promise<LogPage> {
    return this.#thread.run("log", query, signal);
  }

  /** Checks a bundle under this client's trust and policy. Nothing is contacted. */
  async verify(bundle: Uint8Array): Promise<VerifiedBundle> {
    if (!ArrayBuffer.isView(bundle)) throw new BadInputError("a bundle is a Uint8Array");
    return this.#thread.run("verify", bundle);
  }

  /** The bytes that a key stands for under a version's `normalization`. */
  async normalize(rule: string, key: string): Promise<Uint8Array> {
    requireStrings([rule, key]);
    return this.#thread.run("normalize", { rule, key });
  }

  /** Sends this bearer token from now on. With none, the configuration's `token_file` counts. */
  setToken(token: Token | undefined): void {
    this.#token = token;
  }

  /** Under `reuse_keys`, forgets the keys, and resumes any dataset that a forged reply stopped. */
  rotateKeys(): Promise<void> {
    return this.#thread.run("rotateKeys", null);
  }

  /** Ends the worker, its keys and all requests under way. A later request starts another. */
  close(): void {
    this.#thread.stop({ kind: "unavailable", message: "the client was closed" });
  }

  async #ask(
    operation: "lookup" | "intersect",
    dataset: string,
    given: readonly string[],
    { signal, save = false }: AskOptions = {},
  ): Promise<Results> {
    if (!Array.isArray(given satisfies object))
      throw new BadInputError("the keys must be an array");
    const keys = [...given];
    requireStrings([dataset, ...keys]);
    const source = this.#token;
    const token = typeof source === "function" ? await unlessAborted(source(), signal) : source;
    return this.#thread.run(operation, { dataset, keys, save, token }, signal);
  }
}

function requireStrings(values: unknown[]): void {
  if (!values.every((value) => typeof value === "string")) {
    throw new BadInputError("names and keys must be strings");
  }
}

async function unlessAborted<T>(work: T, signal: AbortSignal | undefined): Promise<Awaited<T>> {
  signal?.throwIfAborted();
  const settled = new AbortController();
  const aborted = new Promise((resolve) => {
    signal?.addEventListener("abort", resolve, { signal: settled.signal });
  });
  await Promise.race([work, aborted]).finally(() => settled.abort());
  signal?.throwIfAborted();
  return await work;
}
