// A running `quoth dev`, and the commands that a user would run against it.

import assert from "node:assert/strict";
import { type ChildProcess, execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Client, type Config, type NodeOptions } from "quoth-client";
import { parse } from "smol-toml";

/** Tests are bundled into client-sdk/js/build/test. */
export const REPOSITORY = fileURLToPath(new URL("../../../..", import.meta.url));
const QUOTH = join(REPOSITORY, "bin/quoth");
// It throws unless the programs and the package were built from the sources as they are now.
execFileSync(join(REPOSITORY, "scripts/fresh-bin.sh"), ["check"]);

export const run = promisify(execFile);

export const PEOPLE = "email,city\nann@example.org,Oslo\nbob@example.org,Zürich\n";
export const PEOPLE_OPTIONS = "--key email --value city --normalize email";

/** Runs a module in a Node process of its own, with `Client` in scope, and gives what it prints. */
export async function runScript(
  script: string,
  variables: NodeJS.ProcessEnv = {},
): Promise<string> {
  const words = [
    "--input-type=module",
    "--eval",
    `import { Client } from "quoth-client"; ${script}`,
  ];
  const options = { cwd: join(REPOSITORY, "client-sdk/js"), env: { ...process.env, ...variables } };
  return (await run("node", words, options)).stdout.trim();
}

/** Starts `quoth`, and returns it with the first line that it prints. */
export const startQuoth = (...words: string[]) => start(QUOTH, words);

async function start(program: string, words: string[]): Promise<[ChildProcess, string]> {
  const child = spawn(program, words, { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => child.kill());
  for await (const line of createInterface(child.stdout)) return [child, line];
  assert.fail(`${program} ${words.join(" ")} did not start`);
}

export class Dev {
  readonly #others: ChildProcess[] = [];

  private constructor(
    private readonly child: ChildProcess,
    readonly folder: string,
    readonly config: Config & { servers: { pir: string; psi: string; circuit: string } },
    readonly page: string,
  ) {}

  static async start(): Promise<Dev> {
    const folder = await mkdtemp(join(tmpdir(), "quoth-js-"));
    const [child, ready] = await startQuoth("dev", "--dir", folder);
    const config: unknown = parse(await readFile(join(folder, "quoth.toml"), "utf8"));
    const page = /web page at (\S+),/.exec(ready)?.[1] ?? assert.fail(ready);
    return new Dev(child, folder, config as Dev["config"], page);
  }

  path(name: string): string {
    return join(this.folder, name);
  }

  client(changes: Partial<Config> = {}, options: NodeOptions = {}): Client {
    return new Client({ ...this.config, ...changes }, { base: this.folder, ...options });
  }

  /** Runs `quoth` with arguments that are separated by spaces, and then some that are not. */
  quoth(words: string, ...more: string[]): Promise<string> {
    return this.quothIn(this.folder, words, ...more);
  }

  async quothIn(cwd: string, words: string, ...more: string[]): Promise<string> {
    const all = ["--config", "quoth.toml", ...words.trim().split(" "), ...more];
    return (await run(QUOTH, all, { cwd })).stdout;
  }

  async publish(name: string, content: string | Uint8Array, options: string): Promise<void> {
    await writeFile(this.path(`${name}.in`), content);
    await this.quoth(`publish ${name}.in --name ${name} --wait ${options}`);
  }

  /** The datasets `people` and `fruit`. */
  async publishSamples(): Promise<this> {
    await this.publish("people", PEOPLE, PEOPLE_OPTIONS);
    await this.publish("fruit", "apple\npear\nplum\n", "--mode set --batch 4");
    return this;
  }

  /** Runs a program of `bin/` until this stops, and gives the address that it listens on. */
  async listening(program: string, ...words: string[]): Promise<string> {
    const [child, greeting] = await start(join(REPOSITORY, "bin", program), words);
    this.#others.unshift(child);
    return greeting.replace("listening on ", "");
  }

  /** The URL of another server for sets, whose quota is one item an hour. */
  async startStingyServer(): Promise<string> {
    const [socket, tcti] = [this.path("socket"), await readFile(this.path("tpm/tcti"), "utf8")];
    await this.listening("quoth-attester", `--socket=${socket}`, `--tcti=${tcti}`);
    const files = {
      log: "log",
      trust: "trust.toml",
      store: "store",
      "oprf-keys": "oprf/keys",
      "quota-state": "quota",
    };
    const address = await this.listening(
      "quoth-psi-server",
      ...["--listen=127.0.0.1:0", "--allow-origin=*", "--quota=1", "--quota-window=1h"],
      ...[`--attester=${socket}`, `--enclave=${join(REPOSITORY, "bin/quoth-psi-enclave")}`],
      ...Object.entries(files).map(([option, name]) => `--${option}=${this.path(name)}`),
    );
    for (let tries = 0; !(await fetch(`http://${address}/readyz`)).ok; tries++) {
      assert.ok(tries < 1200, "the server was never ready");
      await setTimeout(100);
    }
    return `http://${address}`;
  }

  async stop(): Promise<void> {
    for (const child of [...this.#others, this.child]) {
      if (child.kill()) await once(child, "exit");
    }
    await rm(this.folder, { recursive: true });
  }
}
