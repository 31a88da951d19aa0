// A gateway on loopback that routes as the chart's does, keeps what passes, and can misbehave.

import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import type { AddressInfo } from "node:net";
import { extname } from "node:path";
import { buffer } from "node:stream/consumers";
import type { TLSSocket } from "node:tls";

import type { Dev } from "./dev.js";

export interface Sent {
  method: string;
  path: string;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

export interface Reply {
  status: number;
  headers?: http.OutgoingHttpHeaders;
  body?: Buffer | string;
}

export type Meddler = (sent: Sent, forward: () => Promise<Reply>) => Reply | Promise<Reply>;

export class Gateway {
  /** Calls of the API, and what was answered. */
  readonly calls: { sent: Sent; reply?: Reply }[] = [];
  readonly logReads: Sent[] = [];
  /** For each TLS connection, whether it resumed an earlier session. */
  readonly resumed: boolean[] = [];
  meddle: Meddler = (_, forward) => forward();
  /** Served in place of the log's own. */
  checkpoint: Buffer | undefined;
  meddleWithLog: Meddler = (_, forward) => forward();
  /** Served in place of the page, by path. */
  files: Map<string, Buffer> | undefined;
  url = "";
  readonly #server: http.Server;

  private constructor(dev: Dev, page: string, tls: https.ServerOptions | undefined) {
    const answer = async (request: http.IncomingMessage): Promise<Reply> => {
      const { method = "", url: path = "", headers } = request;
      const sent = { method, path, headers, body: await buffer(request) };
      if (path.startsWith("/log/")) {
        this.logReads.push(sent);
        const body = path === "/log/checkpoint" && this.checkpoint;
        return body
          ? { status: 200, body }
          : this.meddleWithLog(sent, () => forward(dev.page, sent));
      }
      if (!/^\/(quoth\.)?v1/.test(path)) {
        return this.files ? served(path, this.files.get(path)) : forward(page, sent);
      }
      const call: Gateway["calls"][number] = { sent };
      this.calls.push(call);
      const server = dev.config.servers[headers["quoth-dataset"] === "fruit" ? "psi" : "pir"];
      return (call.reply = await this.meddle(sent, () => forward(server, sent)));
    };
    this.#server = tls ? https.createServer(tls) : http.createServer();
    this.#server.on("secureConnection", (it: TLSSocket) => this.resumed.push(it.isSessionReused()));
    this.#server.on("request", (request: http.IncomingMessage, response: http.ServerResponse) => {
      answer(request).then(
        ({ status, headers, body }) => response.writeHead(status, headers).end(body),
        () => response.destroy(),
      );
    });
  }

  static async start(dev: Dev, options: { page?: string; tls?: https.ServerOptions } = {}) {
    const gateway = new Gateway(dev, options.page ?? dev.page, options.tls);
    await once(gateway.#server.listen(0, "127.0.0.1").unref(), "listening");
    const { port } = gateway.#server.address() as AddressInfo;
    gateway.url = `${options.tls ? "https" : "http"}://127.0.0.1:${port}`;
    return gateway;
  }

  /** The settings that lead a client here. */
  get settings() {
    return { log: `${this.url}/log`, servers: { pir: this.url, psi: this.url } };
  }
}

function served(path: string, body: Buffer | undefined): Reply {
  const types = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };
  const type = types[extname(path) as keyof typeof types];
  return body ? { status: 200, headers: { "content-type": type }, body } : { status: 404 };
}

export async function forward(origin: string, sent: Sent): Promise<Reply & { body: Buffer }> {
  const { method, path, headers } = sent;
  const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
    const options = { method, path, headers, agent: false };
    http.request(origin, options, resolve).on("error", reject).end(sent.body);
  });
  const kept = { ...response.headers };
  delete kept["content-length"];
  delete kept["transfer-encoding"];
  delete kept.connection;
  return { status: response.statusCode ?? 0, headers: kept, body: await buffer(response) };
}

/** Changes one byte of a reply, to one that is as good in base64 as in protobuf. */
export function tampered(reply: Reply, position: number): Reply {
  const body = Buffer.from(reply.body ?? "");
  body.write(body[position] === 0x41 ? "B" : "A", position);
  return { ...reply, body };
}
