/**
 * Gives `work` a signal that fires when `outer` does, when the time is up, or when the work fails.
 * Node 20 may collect the parts of an `AbortSignal.any`, after which it never fires.
 */
export async function within<T>(
  seconds: number | undefined,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const inner = new AbortController();
  const abort = () => inner.abort();
  const timer = seconds === undefined ? undefined : setTimeout(abort, seconds * 1000);
  outer?.addEventListener("abort", abort);
  try {
    return await work(inner.signal);
  } catch (error) {
    abort();
    outer?.throwIfAborted();
    throw error;
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", abort);
  }
}
