// A running `quoth dev`, and the commands that a user would run against it.

import assert from "node:assert/strict";
import { type ChildProcess, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { Client, type Config, type NodeOptions } from "quoth-client";
import { parse } from "smol-toml";

/** Tests are bundled into client-sdk/js/build/test. */
export const REPOSITORY = join(import.meta.dirname, "../../../..");
const QUOTH = join(REPOSITORY, "bin/quoth");

export const run = promisify(execFile);

export const PEOPLE = "email,city\nann@example.org,Oslo\nbob@example.org,Zürich\n";
export const PEOPLE_OPTIONS = "--key email --value city --normalize email";

/** Starts `quoth`, and returns it with the first line that it prints. */
export async function startQuoth(...words: string[]): Promise<[ChildProcess, string]> {
  const child = spawn(QUOTH, words, { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => child.kill());
  for await (const line of createInterface(child.stdout)) return [child, line];
  assert.fail(`quoth ${words.join(" ")} did not start`);
}

export class Dev {
  private constructor(
    private readonly child: ChildProcess,
    readonly folder: string,
    readonly config: Config & { servers: { pir: string; psi: string } },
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

  async stop(): Promise<void> {
    this.child.kill();
    await once(this.child, "exit");
    await rm(this.folder, { recursive: true });
  }
}
