import { BadInputError, QuotaSpentError, type QuothError, UnavailableError } from "../errors.js";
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

/** The end of the year 9999, which is the last time that RFC 3339 can write. */
const LATEST_RESET = 253_402_300_799;

/** Why a call got no answer. Nothing vouches for it. */
export class Status extends Error {
  retryAfterMs = 0;
  /** In Unix seconds, if the caller's quota is spent. */
  #quotaResetsAt: number | undefined;

  constructor(
    readonly code: number,
    message: string,
  ) {
    super(message);
  }

  /** The server's words are made safe to print. */
  static said(code: number, words: string, metadata: HttpResponse["header"]): Status {
    const printable = words.slice(0, 400).replace(/\p{Cc}/gu, "\ufffd");
    const status = new Status(code, `the server said: ${printable}`);
    const isBusy = code === Code.ResourceExhausted;
    // Quick retries would multiply the load on a server that already has too much.
    status.retryAfterMs = 1000 * (Number(metadata("retry-after")) || (isBusy ? 1 : 0));
    const time = metadata("quoth-quota-resets-at") ?? "";
    if (isBusy && /^\d+$/.test(time) && Number(time) <= LATEST_RESET) {
      status.#quotaResetsAt = Number(time);
    }
    return status;
  }

  /** A proxy answers in words of its own, and then only the HTTP status says what happened. */
  static ofHttp({ status, header, body }: HttpResponse): Status {
    const text = new TextDecoder().decode(body);
    try {
      const { code, message } = JSON.parse(text) as Record<string, unknown>;
      if (typeof code === "number" && typeof message === "string" && code <= Code.Unauthenticated) {
        return Status.said(code, message, header);
      }
    } catch {
      // It is not the server's own error.
    }
    return Status.said(
      CODE_OF_HTTP[status] ?? Code.Internal,
      `HTTP ${status} ${text}`.trim(),
      header,
    );
  }

  get mayPass(): boolean {
    const { Unavailable, ResourceExhausted, Cancelled, Unknown } = Code;
    const passing = [Unavailable, ResourceExhausted, Cancelled, Unknown];
    return passing.includes(this.code) && this.#quotaResetsAt === undefined;
  }

  /** A token that is missing or refused is the caller's to fix. */
  toError(): QuothError {
    const resetsAt = this.#quotaResetsAt;
    if (resetsAt !== undefined) {
      const time = new Date(resetsAt * 1000).toISOString().replace(".000", "");
      return new QuotaSpentError(`the quota is spent until ${time}; ${this.message}`, resetsAt);
    }
    return [Code.Unauthenticated, Code.PermissionDenied].includes(this.code)
      ? new BadInputError(`not authorised: ${this.message}`)
      : new UnavailableError(this.message);
  }
}
