import { BadInputError, UnavailableError } from "./errors.js";
import { MAX_TIMER_MS, type Methods } from "./messages.js";
import type { Thread } from "./thread.js";
import type {
  Answer,
  AskOptions,
  CallOptions,
  Dataset,
  Evaluation,
  Evaluations,
  Inputs,
  Item,
  LogPage,
  LogQuery,
  Outputs,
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

  /**
   * Looks up one key, and rejects with `BadInputError` if that is invalid. The keys of an index
   * dataset are decimal numbers from 0.
   */
  async get(dataset: string, key: string, options?: AskOptions): Promise<Answer> {
    const { items, ...evidence } = await this.getMany(dataset, [key], options);
    const item = items[0] as Item;
    if (item.cause) throw new BadInputError(`key 1: ${item.cause}`);
    return { ...item, ...evidence };
  }

  /** Looks up several keys, and gives each a status. The server sees how many. */
  async getMany(dataset: string, keys: readonly string[], options?: AskOptions): Promise<Results> {
    return this.#call("lookup", [text(dataset), texts(keys)], options, this.#token);
  }

  /** Finds which of the items are in a set, and their labels. The server sees how many. */
  async intersect(
    dataset: string,
    items: readonly string[],
    options?: AskOptions,
  ): Promise<Results> {
    return this.#call("intersect", [text(dataset), texts(items)], options, this.#token);
  }

  /** Evaluates a circuit once. The server sees neither the inputs nor the outputs. */
  async eval(dataset: string, inputs: Inputs, options?: AskOptions): Promise<Evaluation> {
    const { outputs, ...evidence } = await this.evalMany(dataset, [inputs], options);
    return { outputs: outputs[0] as Outputs, ...evidence };
  }

  /** Evaluates a circuit for each set of inputs. Many of them share one query. */
  async evalMany(
    dataset: string,
    inputs: readonly Inputs[],
    options?: AskOptions,
  ): Promise<Evaluations> {
    const json = JSON.stringify(array(inputs, "inputs").map(vectors));
    return this.#call("evaluate", [text(dataset), json], options, this.#token);
  }

  /** Every dataset in the verified log. */
  datasets(options?: CallOptions): Promise<Dataset[]> {
    return this.#call("datasets", [], options);
  }

  /** Entries of the verified log. */
  async log(options: LogQuery & CallOptions = {}): Promise<LogPage> {
    const { kinds = [], search = "", before, limit = 100, watch = [], trusted = false } = options;
    const query = { kinds: array(kinds, "kinds").map(text), search, before, limit, watch, trusted };
    return this.#call("log", [JSON.stringify(query)], options);
  }

  /** Checks a bundle under this client's trust and policy. Nothing is contacted. */
  async verify(bundle: Uint8Array): Promise<VerifiedBundle> {
    if (!ArrayBuffer.isView(bundle)) throw new BadInputError("a bundle is a Uint8Array");
    return this.#call("verify", [bundle]);
  }

  /** The bytes that a key stands for under a version's `normalization`, in the publisher's region. */
  async normalize(rule: string, key: string): Promise<Uint8Array> {
    return this.#call("normalize", [text(rule), text(key)]);
  }

  /** Sends this bearer token from now on. With none, the configuration's `token_file` counts. */
  setToken(token: Token | undefined): void {
    this.#token = token;
  }

  /** Under `reuse_keys`, forgets the keys, and resumes any dataset that a forged reply stopped. */
  rotateKeys(): Promise<void> {
    return this.#call("rotateKeys", []);
  }

  /** Ends the worker, its keys and all calls under way. A later call starts another worker. */
  close(): void {
    this.#thread.stop({ kind: "unavailable", message: "the client was closed" });
  }

  /** Starts the worker, which checks the settings. */
  protected async checked(): Promise<this> {
    await this.#thread.ready();
    return this;
  }

  async #call<Method extends keyof Methods>(
    method: Method,
    args: Parameters<Methods[Method]>,
    { signal, timeoutMs, save, region, parents, maxRevealedBits }: AskOptions = {},
    source?: Token,
  ): Promise<ReturnType<Methods[Method]>> {
    signal?.throwIfAborted();
    const deadline = timeoutMs === undefined ? undefined : Date.now() + timeout(timeoutMs);
    if (region !== undefined && typeof region !== "string") {
      throw new BadInputError("the region must be a string, such as US");
    }
    // WebAssembly would take -1 for the largest number.
    if (maxRevealedBits !== undefined && maxRevealedBits !== maxRevealedBits >>> 0) {
      throw new BadInputError("maxRevealedBits must be a whole number, from 0");
    }
    const asked = Promise.resolve(typeof source === "function" ? source() : source);
    const [token] = await unlessGivenUp(
      Promise.all([asked, this.#thread.ready()]),
      signal,
      timeoutMs,
    );
    // From here the core alone judges the deadline, which must not hide a forgery that it has met.
    const terms = {
      deadline,
      token,
      region,
      maxRevealedBits,
      save: Boolean(save),
      parents: Boolean(parents),
    };
    return this.#thread.run(method, args, terms, signal);
  }
}

async function unlessGivenUp<T>(work: Promise<T>, signal?: AbortSignal, ms?: number): Promise<T> {
  let timer, abort!: () => void;
  const givenUp = new Promise<never>((_, reject) => {
    const late = () =>
      reject(new UnavailableError("the deadline passed before the call could start"));
    timer = ms && setTimeout(late, ms);
    abort = () => reject(signal?.reason as Error);
  });
  signal?.addEventListener("abort", abort);
  try {
    return await Promise.race([work, givenUp]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", abort);
  }
}

// Callers in plain JavaScript can pass anything. No message repeats a value, which may be secret.

function timeout(ms: number): number {
  if (typeof ms === "number" && ms > 0 && ms <= MAX_TIMER_MS) return ms;
  throw new BadInputError(`timeoutMs must be a positive number, and at most ${MAX_TIMER_MS}`);
}

function array<T>(values: readonly T[], what: string): T[] {
  if (!Array.isArray(values satisfies object))
    throw new BadInputError(`the ${what} must be an array`);
  return [...values];
}

function text(value: unknown): string {
  if (typeof value !== "string") throw new BadInputError("names and keys must be strings");
  return value;
}

function texts(values: readonly string[]): string[] {
  return array(values, "keys").map(text);
}

function vectors(inputs: unknown, index: number): Record<string, unknown[]> {
  const bad = (cause: string) => new BadInputError(`evaluation ${index + 1}: ${cause}`);
  if (typeof inputs !== "object" || !inputs || Symbol.iterator in inputs) {
    throw bad("the inputs must be an object that maps names to numbers");
  }
  const entries = Object.entries(inputs).map(([name, value]: [string, unknown]) => {
    const numbers = Symbol.iterator in Object(value) ? [...(value as unknown[])] : [value];
    if (!numbers.every(Number.isFinite)) throw bad(`the input ${name} must hold finite numbers`);
    return [name, numbers] as const;
  });
  return Object.fromEntries(entries);
}
