// The messages of proto/quoth/v1/quoth.proto, and what it takes to put them on a wire.

import type { HttpResponse } from "./platform.js";

export interface ExchangeRequest {
  dataset: string;
  version: number;
  shard: number;
  nonce: Uint8Array;
  keys: { whole: Uint8Array } | { sha256: Uint8Array };
  queries: Uint8Array[];
  context: Uint8Array | undefined;
}

export interface ExchangeResponse {
  replies: Uint8Array[];
  receipt: Uint8Array;
}

export interface OprfRequest {
  dataset: string;
  version: number;
  blinded: Uint8Array;
}

export interface Encoded<Response> {
  path: string;
  body: Uint8Array<ArrayBuffer>;
  /** Given a response with HTTP status 200. Throws a `Status`, or anything if it is malformed. */
  decode(response: HttpResponse): Response;
}

export interface Protocol {
  contentType: string;
  /** How much larger than its bytes a message is. */
  expansion: number;
  exchange(request: ExchangeRequest): Encoded<ExchangeResponse>;
  oprf(request: OprfRequest): Encoded<Uint8Array>;
}
