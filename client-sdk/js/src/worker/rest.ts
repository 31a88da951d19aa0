// The API in protobuf's JSON mapping.

import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";

import type { HttpResponse } from "./platform.js";
import type { Protocol } from "./protocol.js";

export const rest: Protocol = {
  contentType: "application/json",
  expansion: 4 / 3,

  exchange: ({ dataset, version, shard, nonce, keys, queries, context }) => ({
    path: `v1/datasets/${dataset}/shards/${shard}/exchange`,
    body: encode({
      version: String(version),
      nonce: base64Encode(nonce),
      ...("whole" in keys
        ? { evaluationKeys: base64Encode(keys.whole) }
        : { evaluationKeysSha256: base64Encode(keys.sha256) }),
      queries: queries.map((query) => base64Encode(query)),
      context: context && base64Encode(context),
    }),
    decode(response) {
      const { replies = [], receipt } = parse(response);
      return { replies: (replies as unknown[]).map(bytes), receipt: bytes(receipt) };
    },
  }),

  oprf: ({ dataset, version, blinded }) => ({
    path: `v1/datasets/${dataset}/oprf`,
    body: encode({ version: String(version), blinded: base64Encode(blinded) }),
    decode: (response) => bytes(parse(response).evaluated),
  }),
};

function encode(message: object): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(JSON.stringify(message));
}

function parse({ body }: HttpResponse): Record<string, unknown> {
  return JSON.parse(new TextDecoder().decode(body)) as Record<string, unknown>;
}

function bytes(field: unknown = ""): Uint8Array {
  if (typeof field !== "string") throw new TypeError("bytes are written as a string");
  return base64Decode(field);
}
