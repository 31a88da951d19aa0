// The package as users get it: installed from its tarball, and then bundled into their programs.

import assert from "node:assert/strict";
import { cp, mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";

import { build } from "esbuild";

import { launch } from "./support/browser.js";
import { Dev, PEOPLE, PEOPLE_OPTIONS, REPOSITORY, run } from "./support/dev.js";
import { Gateway } from "./support/gateway.js";

const JS = join(REPOSITORY, "client-sdk/js");

const dev = await Dev.start();
after(() => dev.stop());
await dev.publish("people", PEOPLE, PEOPLE_OPTIONS);

const app = dev.path("app");
const installed = join(app, "node_modules/quoth-client");
const manifest = await readFile(join(JS, "package.json"), "utf8");
const { version } = JSON.parse(manifest) as { version: string };
const tarball = join(REPOSITORY, `dist/quoth-client-${version}.tgz`);
await mkdir(app);
await writeFile(join(app, "package.json"), "{}");
await run("npm", ["install", "--offline", "--no-audit", tarball], { cwd: app });

const PATH = `${join(REPOSITORY, "bin")}:${process.env.PATH ?? ""}`;
const env = { ...process.env, PATH, QUOTH_CONFIG: dev.path("quoth.toml") };

test("it installs in an empty folder, with its types, and runs the example", async () => {
  await cp(join(REPOSITORY, "examples/js/lookup.mjs"), join(app, "lookup.mjs"));
  await run(join(REPOSITORY, "examples/publish.sh"), [], { env });
  assert.deepEqual((await run("node", ["lookup.mjs"], { cwd: app, env })).stdout.split("\n"), [
    "port 443 is https",
    "verified: version 1, level dev, node dev",
    "letmein: found",
    "correct horse battery staple: absent",
    "",
  ]);
  const types = ["--types", "node", "--typeRoots", join(JS, "node_modules/@types")];
  const strictly = ["--strict", "--checkJs", "--noEmit", "--skipLibCheck", "--module", "nodenext"];
  const tsc = join(JS, "node_modules/.bin/tsc");
  await run(tsc, [...types, ...strictly, "lookup.mjs"], { cwd: app });
});

for (const [format, outfile, header] of [
  ["esm", "app.mjs", 'import { Client } from "quoth-client";'],
  ["cjs", "app.cjs", 'const { Client } = require("quoth-client");'],
] as const) {
  test(`a Node program that esbuild bundles as ${format} needs no other file`, async () => {
    const contents = `${header}
      Client.fromConfig(process.env.QUOTH_CONFIG)
        .then((client) => client.get("people", "ann@example.org"))
        .then(({ value }) => console.log(value));`;
    const cwd = await mkdtemp(dev.path("bundled-"));
    const { warnings } = await build({
      stdin: { contents, resolveDir: app },
      outfile: join(cwd, outfile),
      bundle: true,
      minify: true,
      platform: "node",
      format,
    });
    assert.deepEqual(warnings, []);
    assert.equal((await run("node", [outfile], { cwd, env })).stdout, "Oslo\n");
  });
}

test("a bundled page is told which file it lacks, and works once it has both", async (t) => {
  const [gateway, browser] = await Promise.all([Gateway.start(dev), launch()]);
  t.after(() => browser.close());
  const contents = `import { Client } from "quoth-client";
    const client = new Client(${JSON.stringify({ ...dev.config, ...gateway.settings })});
    window.ask = () => client.get("people", "ann@example.org").then(
      ({ value }) => value,
      ({ name, message }) => name + ": " + message,
    );`;
  const stdin = { contents, resolveDir: app };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false });
  gateway.files = new Map([
    ["/index.html", Buffer.from('<script type="module" src="app.js"></script>')],
    ["/app.js", Buffer.from(outputFiles[0]?.contents ?? [])],
  ]);
  const page = await browser.newPage();
  await page.goto(`${gateway.url}/index.html`);

  for (const file of ["browser-worker.js", "quoth.wasm"]) {
    const outcome = await page.evaluate<string>("ask()");
    assert.ok(outcome.startsWith(`BadInputError: cannot load ${file}`), outcome);
    gateway.files.set(`/${file}`, await readFile(join(installed, "dist", file)));
  }
  assert.equal(await page.evaluate("ask()"), "Oslo");
});
