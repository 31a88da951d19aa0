// A TCP proxy on loopback that can be slow, or keep its connections open and pass nothing on.

import { once } from "node:events";
import net from "node:net";
import { setTimeout } from "node:timers/promises";

const PIECE_BYTES = 8 << 10;

export class Link {
  url = "";
  /** How many connections were made. */
  connections = 0;
  /** Connections up to this number pass nothing on. */
  #lastSilent = 0;
  /** When the link will have carried all that it has been given, in both directions. */
  #busyUntil = 0;

  private constructor(private readonly bytesPerSecond: number) {}

  static async start(target: string, bytesPerSecond = Infinity): Promise<Link> {
    const [link, { hostname, port }] = [new Link(bytesPerSecond), new URL(target)];
    const server = net.createServer((near) => {
      const [number, far] = [++link.connections, net.connect(Number(port), hostname)];
      void link.#carry(near.unref(), far.unref(), number);
      void link.#carry(far, near, number);
    });
    await once(server.listen(0, "127.0.0.1").unref(), "listening");
    link.url = `http://127.0.0.1:${(server.address() as net.AddressInfo).port}`;
    return link;
  }

  /** The connections that exist now stay open, and swallow what they are sent. */
  silence(): void {
    this.#lastSilent = this.connections;
  }

  async #carry(from: net.Socket, to: net.Socket, number: number): Promise<void> {
    to.on("error", () => from.destroy());
    try {
      for await (const chunk of from as AsyncIterable<Buffer>) {
        for (let at = 0; at < chunk.length && number > this.#lastSilent; at += PIECE_BYTES) {
          const piece = chunk.subarray(at, at + PIECE_BYTES);
          const now = performance.now();
          this.#busyUntil =
            Math.max(this.#busyUntil, now) + (1000 * piece.length) / this.bytesPerSecond;
          if (this.#busyUntil > now) await setTimeout(this.#busyUntil - now);
          to.write(piece);
        }
      }
    } catch {
      // A client that gives up resets its connection.
    }
    if (number > this.#lastSilent) to.end();
  }
}
