import { execFileSync } from "node:child_process";

import { type Browser, chromium } from "playwright-core";

/** Chromium from the PATH, or the program that CHROMIUM names. */
export function launch(): Promise<Browser> {
  const name = process.env.CHROMIUM ?? "chromium";
  const path = execFileSync("sh", ["-c", 'command -v "$0"', name], { encoding: "utf8" });
  return chromium.launch({
    executablePath: path.trim(),
    args: ["--disable-gpu", "--disable-quic"],
  });
}
