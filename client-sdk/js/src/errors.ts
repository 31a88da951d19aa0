/** The client's checks, in the order that it makes them. Only `contents` follows decryption. */
export const CHECKS = [
  "log",
  "manifest",
  "oprf",
  "receipt",
  "node",
  "quote",
  "boot",
  "enclave",
  "transcript",
  "complete",
  "contents",
] as const;

export type Check = (typeof CHECKS)[number];

/** An error as the core reports it, and as it passes between threads. */
export type Failure =
  | { kind: "bad-input"; message: string }
  | { kind: "unavailable"; message: string; resetsAt?: number }
  | { kind: "unverified"; message: string; check: Check; bundle?: Uint8Array | undefined };

/** One of the three ways in which a request fails. An absent key is none of them. */
export abstract class QuothError extends Error {
  abstract readonly kind: Failure["kind"];
}

/** The caller's fault: fix the configuration, the token or the arguments. */
export class BadInputError extends QuothError {
  override readonly name = "BadInputError";
  readonly kind = "bad-input";
}

/** No answer came, and trying later is safe. */
export class UnavailableError extends QuothError {
  override readonly name: "UnavailableError" | "QuotaSpentError" = "UnavailableError";
  readonly kind = "unavailable";
}

/** A set's quota has no room for these items. The client did not try again. */
export class QuotaSpentError extends UnavailableError {
  override readonly name = "QuotaSpentError";

  constructor(
    message: string,
    /** When the server says that the quota resets, in Unix seconds. */
    readonly resetsAt: number,
  ) {
    super(message);
  }
}

/** The log's fault or the server's: do not try again, and do not tell the server. */
export class UnverifiedError extends QuothError {
  override readonly name = "UnverifiedError";
  readonly kind = "unverified";

  constructor(
    message: string,
    readonly check: Check,
    /** With `save`, if the receipts held and the replies were forged all the same. */
    readonly bundle?: Uint8Array,
  ) {
    super(message);
  }
}

export function toError(failure: Failure): QuothError {
  switch (failure.kind) {
    case "bad-input":
      return new BadInputError(failure.message);
    case "unavailable":
      return failure.resetsAt === undefined
        ? new UnavailableError(failure.message)
        : new QuotaSpentError(failure.message, failure.resetsAt);
    case "unverified":
      return new UnverifiedError(failure.message, failure.check, failure.bundle);
  }
}

/** The worker ran and then broke. A new one may well succeed. */
export function crashed(cause: unknown): Failure {
  return { kind: "unavailable", message: `the client's worker stopped: ${messageOf(cause)}` };
}

/** A part of this package is missing or forbidden, which trying again will not mend. */
export function cannotLoad(part: string, cause: unknown): Failure {
  return { kind: "bad-input", message: `cannot load ${part}: ${messageOf(cause)}` };
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
