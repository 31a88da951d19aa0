import type { Session } from "../../build/wasm/quoth.js";
import { BadInputError, isFailure, messageOf, UnavailableError } from "../errors.js";
import { Backoff } from "./backoff.js";
import { within } from "./deadline.js";
import type { Platform, SavedState } from "./platform.js";

/** A bundle of the largest entries. The core refuses what is cut off after that. */
const MAX_FILE_BYTES = 256 * (2 + 0xffff);
/** Bundles cannot be checked until all have come, so this bounds what a host can make us hold. */
const MAX_BYTES_PER_SYNC = 2 ** 29;
const TIMEOUT_SECONDS = 30;

export function now(): number {
  return Math.floor(Date.now() / 1000);
}

/** Brings the log's files and the saved state to the core's reader. */
export class LogFollower {
  readonly #state: SavedState;
  #saved = { length: -1, entries: 0 };
  #current: Promise<unknown> = Promise.resolve();
  #next: Promise<void> | undefined;

  constructor(
    private readonly session: Session,
    private readonly platform: Platform,
  ) {
    this.#state = platform.state(session.stateName());
  }

  /**
   * One sync runs at a time, or an older checkpoint could arrive after a newer one.
   * All who call meanwhile share the next.
   */
  sync(): Promise<void> {
    this.#next ??= this.#current.then(() => {
      this.#next = undefined;
      return this.#syncPatiently();
    });
    this.#current = this.#next.catch(() => undefined);
    return this.#next;
  }

  async #syncPatiently(): Promise<void> {
    for (const backoff = new Backoff(); ;) {
      try {
        return await this.#syncOnce();
      } catch (error) {
        // A host may be restarting, and a cache may lag behind another.
        const lags = isFailure(error) && error.message.includes("was rolled back");
        const mayPass = error instanceof UnavailableError || lags;
        if (!(mayPass && this.platform.isLogRemote && (await backoff.pause()))) throw error;
      }
    }
  }

  async #syncOnce(): Promise<void> {
    const { session } = this;
    // Loaded first, so that it cannot be newer than an honest checkpoint.
    const saved = await this.#state.load(this.#saved.length).catch(cannotKeepState);
    if (saved) this.#merge(saved);
    const checkpoint = session.begin(await this.#read("checkpoint"), now());
    try {
      session.finish(checkpoint, await this.#readBundles(checkpoint.bundles()));
    } finally {
      checkpoint.free();
    }
    while (session.size() > this.#saved.entries) {
      const ours = session.save();
      const theirs = await this.#state.save(ours, this.#saved.length).catch(cannotKeepState);
      // Another client may have been shown another history meanwhile.
      if (theirs) this.#merge(theirs);
      else this.#saved = { length: ours.length, entries: session.size() };
    }
  }

  #merge(saved: Uint8Array): void {
    const { session } = this;
    const before = session.size();
    session.merge(saved);
    this.#saved = { length: saved.length, entries: session.size() > before ? session.size() : 0 };
  }

  async #readBundles(wanted: { path: string; fullPath: string }[]): Promise<Uint8Array[]> {
    const bundles = [];
    let total = 0;
    for (const { path, fullPath } of wanted) {
      // A log may delete a partial bundle once the full one exists.
      const bundle = await this.#read(path).catch((error: unknown) => {
        if (path === fullPath) throw error;
        return this.#read(fullPath).catch(() => Promise.reject(error as Error));
      });
      // The core names the first one that is missing.
      if ((total += bundle.length) > MAX_BYTES_PER_SYNC) break;
      bundles.push(bundle);
    }
    return bundles;
  }

  #read(path: string): Promise<Uint8Array> {
    return within(TIMEOUT_SECONDS, undefined, (signal) =>
      this.platform.readLog(path, MAX_FILE_BYTES, signal).catch((error: unknown) => {
        const cause = signal.aborted ? `nothing, in ${TIMEOUT_SECONDS} s` : messageOf(error);
        throw new UnavailableError(`cannot fetch ${path} of the log: ${cause}`);
      }),
    );
  }
}

function cannotKeepState(error: unknown): never {
  throw new BadInputError(`cannot keep the log's state: ${messageOf(error)}`);
}
