const FIRST_PAUSE_MS = 50;
const PATIENCE_MS = 3200;

/** Doubling pauses between tries at a server that is restarting, loading or busy. */
export class Backoff {
  #next = FIRST_PAUSE_MS;
  #left = PATIENCE_MS;

  /** Waits and returns true, or returns false if it is time to give up. */
  async pause(atLeastMs = 0): Promise<boolean> {
    const pause = Math.max(this.#next, atLeastMs);
    if (pause > this.#left) return false;
    this.#left -= pause;
    this.#next *= 2;
    await new Promise((resolve) => setTimeout(resolve, pause));
    return true;
  }
}
