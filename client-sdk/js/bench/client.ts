// The client of bench/sdk.py: in Node if it is given a quoth.toml, and in Chromium if a page's URL.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";

import { Client } from "quoth-client";

const [config = "", scratch = ""] = process.argv.slice(2);
const lines = createInterface(process.stdin)[Symbol.asyncIterator]();

async function ask(client: Client, line: string): Promise<string> {
  const [verb, ...keys] = line.split(" ");
  if (verb === "intersect") {
    const { items } = await client.intersect("set", keys);
    return String(items.filter(({ status }) => status === "found").length);
  }
  const record = (await client.get("records", keys.join())).value as Uint8Array;
  return record.join(" ");
}

/** Each answer is posted, and the response is the next line. */
const PAGE = `<script type="module">
  import { Client } from "./browser.js";
  const config = await (await fetch("quoth.json")).json();
  const client = new Client({ ...config, reuse_keys: true });
  for (let body = "ready"; ; ) {
    const line = await (await fetch("next", { method: "POST", body })).text();
    body = await (${ask.toString()})(client, line).catch(String);
  }
</script>`;

async function respond(request: IncomingMessage): Promise<[string, string | Uint8Array]> {
  if (request.url === "/") return ["text/html", PAGE];
  if (request.url === "/browser.js") {
    return ["text/javascript", readFileSync(new URL("../../dist/browser.js", import.meta.url))];
  }
  if (request.url === "/next") {
    console.log(await text(request));
    return ["text/plain", String((await lines.next()).value)];
  }
  const file = await fetch(`${config}${request.url ?? ""}`);
  return [file.headers.get("content-type") ?? "", new Uint8Array(await file.arrayBuffer())];
}

// Not through Playwright, which has the browser copy every request's body to it.
if (config.startsWith("http")) {
  const server = createServer((request, response) => {
    void respond(request).then(([type, body]) =>
      response.setHeader("content-type", type).end(body),
    );
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const flags = [
    ...["headless", "no-first-run", `user-data-dir=${mkdtempSync(join(scratch, "profile-"))}`],
    ...["gpu", "quic", "background-networking", "component-update", "sync", "extensions"].map(
      (feature) => `disable-${feature}`,
    ),
    ...(process.getuid?.() === 0 ? ["no-sandbox"] : []),
  ];
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const words = [...flags.map((flag) => `--${flag}`), url];
  const browser = spawn(process.env.CHROMIUM ?? "chromium", words, { stdio: "ignore" });
  browser.on("exit", () => process.exit());
  process.on("SIGTERM", () => browser.kill());
} else {
  const client = await Client.fromConfig(config);
  console.log("ready");
  for await (const line of lines) console.log(await ask(client, line));
}
