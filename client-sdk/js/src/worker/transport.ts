// Calls to a server. Whatever is retried here is retried before anything is decrypted.

import type { Request } from "../../build/wasm/quoth.js";
import { BadInputError, messageOf } from "../errors.js";
import type { Config, Version } from "../types.js";
import { Backoff } from "./backoff.js";
import { within } from "./deadline.js";
import { grpcWeb } from "./grpc-web.js";
import { type HttpResponse, type Platform, under } from "./platform.js";
import type { Encoded, ExchangeRequest, ExchangeResponse, Protocol } from "./protocol.js";
import { rest } from "./rest.js";
import { Code, Status } from "./status.js";

/** An enclave answers one call at a time, so more would only spend their timeouts in its queue. */
const CALLS_IN_FLIGHT_PER_SHARD = 2;
/** A browser opens this many connections to a host. More would wait there, on the clock. */
const MAX_CALLS_IN_FLIGHT = 6;
/** Room for a receipt, a proof and the framing, beside the bytes that are expected. */
const RESPONSE_SLACK_BYTES = 16 << 10;

/** On whose behalf a call is made. */
export interface Caller {
  version: Version;
  token: string | undefined;
  signal: AbortSignal;
}

interface Outline {
  keysDigest: Uint8Array;
  hasKeys: boolean;
  context: Uint8Array | undefined;
  replyBytes: number;
  calls: { shard: number; nonce: Uint8Array; queries: Uint8Array[] }[];
}

export class Transport {
  readonly #url: string;
  readonly #protocol: Protocol;
  readonly #timeout: number;

  constructor(
    url: string,
    config: Config,
    private readonly platform: Platform,
  ) {
    this.#url = platform.resolve(url);
    if (!/^https?:\/\//.test(this.#url) || !URL.canParse(this.#url)) {
      throw new BadInputError(
        `the server's URL ${JSON.stringify(url)} must be http:// or https://`,
      );
    }
    this.#protocol = config.protocol === "rest" ? rest : grpcWeb;
    this.#timeout = config.timeout_seconds ?? 120;
  }

  /** Returns the responses in the order of the calls. */
  exchange(request: Request, caller: Caller): Promise<ExchangeResponse[]> {
    const { keysDigest, hasKeys, context, replyBytes, calls } = request.outline() as Outline;
    const { name: dataset, version, shards } = caller.version;
    const digest = Array.from(keysDigest, (byte) => byte.toString(16).padStart(2, "0")).join("");
    const inFlight = Math.min(CALLS_IN_FLIGHT_PER_SHARD * shards, MAX_CALLS_IN_FLIGHT);

    return inOrder(calls, inFlight, caller.signal, async (call, signal) => {
      // With no keys every client has the same digest, and a gateway would pick one replica for all.
      const routing = {
        "quoth-shard": String(call.shard),
        ...(hasKeys && { "quoth-keys": digest }),
      };
      // Once another call has failed, the request is freed.
      const unlessFreed = () => (signal.throwIfAborted(), request);
      const send = (keys: ExchangeRequest["keys"]) => {
        const encoded = this.#protocol.exchange({ dataset, version, keys, context, ...call });
        return this.#post(encoded, call.queries.length * replyBytes, routing, caller, signal);
      };
      if (unlessFreed().areKeysUploadedTo(call.shard)) {
        try {
          return await send({ sha256: keysDigest });
        } catch (error) {
          if (!(error instanceof Status && error.code === Code.FailedPrecondition)) throw error;
        }
      }
      const response = await send({ whole: unlessFreed().keys() });
      unlessFreed().noteUpload(call.shard);
      return response;
    });
  }

  /** Returns the responses in the order of the requests. */
  oprf(requests: Uint8Array[], caller: Caller): Promise<Uint8Array[]> {
    const { name: dataset, version } = caller.version;
    return inOrder(requests, CALLS_IN_FLIGHT_PER_SHARD, caller.signal, (blinded, signal) => {
      const encoded = this.#protocol.oprf({ dataset, version, blinded });
      return this.#post(encoded, blinded.length, {}, caller, signal);
    });
  }

  async #post<Response>(
    encoded: Encoded<Response>,
    expectedBytes: number,
    routing: Record<string, string>,
    caller: Caller,
    outer: AbortSignal,
  ): Promise<Response> {
    // Responses are held until all have come, so none may be much larger than expected.
    const limit = (expectedBytes + RESPONSE_SLACK_BYTES) * this.#protocol.expansion;
    const [url, headers] = [
      under(this.#url, encoded.path),
      { ...routing, ...this.#headers(caller) },
    ];
    const response = await within(this.#timeout, outer, (signal) =>
      this.platform
        .send({ url, headers, body: encoded.body, limit, signal })
        .catch((error: unknown) => {
          throw signal.aborted
            ? new Status(Code.DeadlineExceeded, `the server said nothing in ${this.#timeout} s`)
            : new Status(
                Code.Unavailable,
                `cannot reach the server at ${this.#url}: ${messageOf(error)}`,
              );
        }),
    );
    try {
      return decode(encoded, response, limit);
    } catch (error) {
      if (error instanceof Status) throw error;
      throw new Status(Code.Internal, "the response is malformed");
    }
  }

  #headers({ version, token: given }: Caller): Record<string, string> {
    const token = (given ?? this.platform.token())?.trim();
    if (token && !/^[ -~]+$/.test(token)) {
      throw new BadInputError("the token is not one line of ASCII");
    }
    return {
      "content-type": this.#protocol.contentType,
      "quoth-dataset": version.name,
      // A second more, so that the client is the first to give up. There is room for eight digits.
      "grpc-timeout": `${Math.min(Math.ceil(this.#timeout) + 1, 1e8 - 1)}S`,
      ...(token && { authorization: `Bearer ${token}` }),
    };
  }
}

function decode<Response>(encoded: Encoded<Response>, response: HttpResponse, limit: number) {
  if (response.status !== 200) throw Status.ofHttp(response);
  if (response.body.length > limit) {
    throw new Status(Code.Internal, "the response is larger than the manifest allows");
  }
  return encoded.decode(response);
}

/** Makes a few calls at a time, each patiently. The first to fail for good ends the others. */
async function inOrder<Call, Response>(
  calls: Call[],
  inFlight: number,
  outer: AbortSignal,
  send: (call: Call, signal: AbortSignal) => Promise<Response>,
): Promise<Response[]> {
  const [queue, responses] = [calls.entries(), [] as Response[]];
  const drain = async (signal: AbortSignal) => {
    for (const [index, call] of queue) responses[index] = await patiently(() => send(call, signal));
  };
  await within(undefined, outer, (signal) =>
    Promise.all(Array.from({ length: inFlight }, () => drain(signal))),
  );
  return responses;
}

async function patiently<T>(call: () => Promise<T>): Promise<T> {
  for (const backoff = new Backoff(); ;) {
    try {
      return await call();
    } catch (error) {
      const mayPass = error instanceof Status && error.mayPass;
      if (!(mayPass && (await backoff.pause(error.retryAfterMs)))) throw error;
    }
  }
}
