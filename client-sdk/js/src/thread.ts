import { cannotLoad, type Failure, toError } from "./errors.js";
import type { FromWorker, Operation, Operations, Setup, ToWorker } from "./messages.js";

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

/** Runs operations in a worker, which is started on first use and again after a crash. */
export class Thread {
  #port: Port | undefined;
  #lastId = 0;
  readonly #waiting = new Map<number, Waiting>();

  constructor(
    private readonly spawn: Spawn,
    private readonly setup: Setup,
  ) {}

  async run<Name extends Operation>(
    name: Name,
    argument: Operations[Name][0],
    signal?: AbortSignal,
  ): Promise<Operations[Name][1]> {
    signal?.throwIfAborted();
    const [id, port] = [++this.#lastId, (this.#port ??= this.#start())];
    const abort = () => {
      port.post({ abort: id });
      this.#waiting.get(id)?.reject(signal?.reason);
    };
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#waiting.set(id, { resolve, reject });
        port.setBusy(true);
        port.post({ job: { id, name, argument } });
      });
    } finally {
      signal?.removeEventListener("abort", abort);
      this.#waiting.delete(id);
      if (port === this.#port) port.setBusy(this.#waiting.size > 0);
    }
  }

  stop(failure: Failure): void {
    this.#port?.terminate();
    this.#port = undefined;
    for (const waiting of this.#waiting.values()) waiting.reject(toError(failure));
  }

  #start(): Port {
    let port: Port;
    const receive = (message: FromWorker) => {
      if (port !== this.#port) return;
      if ("fatal" in message) this.stop(message.fatal);
      else if ("result" in message) this.#waiting.get(message.id)?.resolve(message.result);
      else this.#waiting.get(message.id)?.reject(toError(message.failure));
    };
    try {
      port = this.spawn(receive);
    } catch (error) {
      throw toError(cannotLoad("the client's worker", error));
    }
    port.post({ setup: this.setup });
    return port;
  }
}
