// Bundles the package into dist/, the page into build/web/, and the tests into build/.
// `make web` runs this once the module is in build/wasm/.

import { copyFile, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { gzipSync } from "node:zlib";

import { build } from "esbuild";

const MODULE = "build/wasm/quoth_bg.wasm";
const NODE_WORKER = "build/node-worker.cjs";
const MAX_COMPRESSED_BYTES = 1_500_000;

/** @param {import("esbuild").BuildOptions} options */
const bundle = (options) => build({ bundle: true, format: "esm", target: "es2022", ...options });

for (const folder of ["dist", "build/web", "build/test"]) {
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder);
}
const browserWorker = { "browser-worker": "src/worker/browser.ts" };
await bundle({ entryPoints: { browser: "src/browser.ts", ...browserWorker }, outdir: "dist" });
// Node's worker and module are carried inside node.js, so that no bundler can leave them behind.
await bundle({
  entryPoints: ["src/worker/node.ts"],
  outfile: NODE_WORKER,
  platform: "node",
  format: "cjs",
  define: { MODULE_BASE64: JSON.stringify(await readFile(MODULE, "base64")) },
});
await bundle({
  entryPoints: ["src/node.ts"],
  outdir: "dist",
  platform: "node",
  define: { WORKER_SOURCE: JSON.stringify(await readFile(NODE_WORKER, "utf8")) },
});
await bundle({
  entryPoints: ["page/main.ts", "page/style.css", "page/index.html", "page/icon.svg"],
  outdir: "build/web",
  loader: { ".html": "copy", ".svg": "copy" },
});
await bundle({
  entryPoints: ["test/*.test.ts", "bench/*.ts"],
  outdir: "build",
  outbase: ".",
  platform: "node",
  packages: "external",
  external: ["quoth-client"],
});

const compressed = gzipSync(await readFile(MODULE), { level: 9 });
if (compressed.length > MAX_COMPRESSED_BYTES) {
  throw new Error(`the module has grown to ${compressed.length} bytes, compressed`);
}
await copyFile(MODULE, "dist/quoth.wasm");
await copyFile("../../LICENSE", "dist/LICENSE");
for (const file of ["browser-worker.js", "quoth.wasm"]) {
  await copyFile(`dist/${file}`, `build/web/${file}`);
}
await writeFile("build/web/quoth.wasm.gz", compressed);
