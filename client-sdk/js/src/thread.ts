import { cannotLoad, type Failure, toError } from "./errors.js";
import type { FromWorker, Methods, Request, Setup, Terms, ToWorker } from "./messages.js";

/** A worker, as browsers and Node both have one. */
export interface Port {
  post(message: ToWorker): void;
  /** Says whether a result is awaited. An idle worker must not keep a program running. */
  setBusy(isBusy: boolean): void;
  terminate(): void;
}

export type Spawn = (receive: (message: FromWorker) => void) => Port;

interface Waiting {
  resolve(result: unknown): void;
  reject(reason: unknown): void;
}

/** Runs calls in a worker, which is started on first use and again after a crash. */
export class Thread {
  #worker: { port: Port; ready: Promise<unknown> } | undefined;
  #lastId = 0;
  readonly #waiting = new Map<number, Waiting>();

  constructor(
    private readonly spawn: Spawn,
    private readonly setup: Setup,
  ) {}

  /** Waits until the worker has loaded the module and accepted the settings. */
  async ready(): Promise<void> {
    await (this.#worker ??= this.#start()).ready;
  }

  async run<Method extends keyof Methods>(
    method: Method,
    args: Parameters<Methods[Method]>,
    terms: Terms,
    signal: AbortSignal | undefined,
  ): Promise<ReturnType<Methods[Method]>> {
    signal?.throwIfAborted();
    const { port } = (this.#worker ??= this.#start());
    const result = await this.#request(port, { job: { method, terms, args } }, signal);
    return result as ReturnType<Methods[Method]>;
  }

  stop(failure: Failure): void {
    this.#worker?.port.terminate();
    this.#worker = undefined;
    for (const waiting of this.#waiting.values()) waiting.reject(toError(failure));
  }

  #start() {
    let port: Port;
    const receive = (message: FromWorker) => {
      if (port !== this.#worker?.port) return;
      if ("fatal" in message) this.stop(message.fatal);
      else if ("result" in message) this.#waiting.get(message.id)?.resolve(message.result);
      else this.#waiting.get(message.id)?.reject(toError(message.failure));
    };
    try {
      port = this.spawn(receive);
    } catch (error) {
      throw toError(cannotLoad("the client's worker", error));
    }
    const ready = this.#request(port, { setup: this.setup });
    // Every call under way gets the same failure, so nobody need be waiting for this one.
    ready.catch(() => undefined);
    return { port, ready };
  }

  async #request(port: Port, request: Request, signal?: AbortSignal): Promise<unknown> {
    const id = ++this.#lastId;
    const abort = () => {
      port.post({ id, abort: true });
      this.#waiting.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        port.setBusy(true);
        port.post({ id, ...request });
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#waiting.delete(id);
      if (port === this.#worker?.port) port.setBusy(this.#waiting.size > 0);
    }
  }
}
