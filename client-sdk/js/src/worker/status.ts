import { BadInputError, type QuothError, UnavailableError } from "../errors.js";
import type { HttpResponse } from "./platform.js";

/** The gRPC codes that a client tells apart. */
export const Code = {
  Cancelled: 1,
  Unknown: 2,
  DeadlineExceeded: 4,
  NotFound: 5,
  PermissionDenied: 7,
  ResourceExhausted: 8,
  FailedPrecondition: 9,
  OutOfRange: 11,
  Internal: 13,
  Unavailable: 14,
  Unauthenticated: 16,
};

const CODE_OF_HTTP: Record<number, number> = {
  401: Code.Unauthenticated,
  403: Code.PermissionDenied,
  413: Code.OutOfRange,
  429: Code.ResourceExhausted,
  502: Code.Unavailable,
  503: Code.Unavailable,
  504: Code.Unavailable,
};

/** Why a call got no answer. Nothing vouches for it. */
export class Status extends Error {
  retryAfterMs = 0;

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }

  /** The server's words are made safe to print. */
  static said(code: number, words: string): Status {
    return new Status(
      code,
      `the server said: ${words.slice(0, 400).replace(/\p{Cc}/gu, "\ufffd")}`,
    );
  }

  /** A proxy answers in words of its own, and then only the HTTP status says what happened. */
  static ofHttp({ status, body }: HttpResponse): Status {
    const text = new TextDecoder().decode(body);
    try {
      const { code, message } = JSON.parse(text) as Record<string, unknown>;
      if (typeof code === "number" && typeof message === "string" && code <= Code.Unauthenticated) {
        return Status.said(code, message);
      }
    } catch {
      // It is not the server's own error.
    }
    return Status.said(CODE_OF_HTTP[status] ?? Code.Internal, `HTTP ${status} ${text}`.trim());
  }

  get mayPass(): boolean {
    const { Unavailable, ResourceExhausted, Cancelled, Unknown } = Code;
    return [Unavailable, ResourceExhausted, Cancelled, Unknown].includes(this.code);
  }

  /** A token that is missing or refused is the caller's to fix. */
  toError(): QuothError {
    return [Code.Unauthenticated, Code.PermissionDenied].includes(this.code)
      ? new BadInputError(`not authorised: ${this.message}`)
      : new UnavailableError(this.message);
  }
}
