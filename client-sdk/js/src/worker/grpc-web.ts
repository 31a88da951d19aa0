// The API in gRPC-Web: a frame for the message, and one for the trailers.

import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

import { type HttpResponse, join } from "./platform.js";
import type { Protocol } from "./protocol.js";
import { Status } from "./status.js";

const PREFIX_BYTES = 5;
const TRAILERS = 0x80;

type Field = [number: number, value: string | number | Uint8Array | undefined];

export const grpcWeb: Protocol = {
  contentType: "application/grpc-web+proto",
  expansion: 1,

  exchange: ({ dataset, version, shard, nonce, keys, queries, context }) => ({
    path: "quoth.v1.Quoth/Exchange",
    body: encode([
      [1, dataset],
      [2, version],
      [3, shard],
      [4, nonce],
      "whole" in keys ? [5, keys.whole] : [6, keys.sha256],
      ...queries.map((query): Field => [7, query]),
      [8, context],
    ]),
    decode(response) {
      const message = unframe(response);
      return { replies: repeated(message, 1), receipt: single(message, 2) };
    },
  }),

  oprf: ({ dataset, version, blinded }) => ({
    path: "quoth.v1.Quoth/EvaluateOprf",
    body: encode([
      [1, dataset],
      [2, version],
      [3, blinded],
    ]),
    decode: (response) => single(unframe(response), 1),
  }),
};

function encode(fields: Field[]): Uint8Array<ArrayBuffer> {
  const writer = new BinaryWriter();
  for (const [number, value] of fields) {
    if (typeof value === "number") writer.tag(number, WireType.Varint).uint64(value);
    else if (typeof value === "string") writer.tag(number, WireType.LengthDelimited).string(value);
    else if (value) writer.tag(number, WireType.LengthDelimited).bytes(value);
  }
  const [prefix, message] = [new Uint8Array(PREFIX_BYTES), writer.finish()];
  new DataView(prefix.buffer).setUint32(1, message.length);
  return join([prefix, message]);
}

/** The status of a call that sent no message may come in the headers. */
function unframe(response: HttpResponse): Uint8Array {
  let [rest, message, trailers] = [response.body, new Uint8Array() as Uint8Array, ""];
  while (rest.length > 0) {
    const end = PREFIX_BYTES + new DataView(rest.buffer, rest.byteOffset, rest.length).getUint32(1);
    if (end > rest.length) throw new RangeError("a frame is cut short");
    const frame = rest.subarray(PREFIX_BYTES, end);
    if (rest[0] === TRAILERS) trailers = new TextDecoder().decode(frame);
    else message = frame;
    rest = rest.subarray(end);
  }
  const trailer = (name: string) =>
    new RegExp(`^${name}: ?(.*)$`, "im").exec(trailers)?.[1] ?? response.header(name);
  const code = trailer("grpc-status");
  if (code === undefined) throw new RangeError("there is no status");
  if (code !== "0") {
    throw Status.said(Number(code), decodeURIComponent(trailer("grpc-message") ?? ""), trailer);
  }
  return message;
}

function repeated(message: Uint8Array, wanted: number): Uint8Array[] {
  const [reader, found] = [new BinaryReader(message), [] as Uint8Array[]];
  while (reader.pos < reader.len) {
    const [number, type] = reader.tag();
    if (number === wanted && type === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(type, number);
  }
  return found;
}

function single(message: Uint8Array, wanted: number): Uint8Array {
  return repeated(message, wanted).at(-1) ?? new Uint8Array();
}
