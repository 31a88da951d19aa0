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

/** An error as the core throws it, and as it passes between threads. */
export type Failure =
  | { kind: "bad-input" | "unavailable"; message: string }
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

/** Nothing was decrypted, and trying later is safe. */
export class UnavailableError extends QuothError {
  override readonly name = "UnavailableError";
  readonly kind = "unavailable";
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

export function isFailure(thrown: unknown): thrown is Failure {
  return typeof thrown === "object" && thrown !== null && "kind" in thrown;
}

export function toError(failure: Failure): QuothError {
  switch (failure.kind) {
    case "bad-input":
      return new BadInputError(failure.message);
    case "unavailable":
      return new UnavailableError(failure.message);
    case "unverified":
      return new UnverifiedError(failure.message, failure.check, failure.bundle);
  }
}

export function messageOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : String(thrown);
}
