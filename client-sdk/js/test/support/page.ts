// What a person does on the page. With SCREENSHOTS=FOLDER, what it shows is kept there.

import { join } from "node:path";

import type { Browser, BrowserContextOptions, Page } from "playwright-core";

export const MARKUP = "<img src=x onerror=alert(1)>";
export const PHONE = { viewport: { width: 390, height: 740 }, colorScheme: "dark" } as const;

/** Opens the page, and waits until it has verified the log. */
export async function open(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1180, height: 820 }, ...options });
  const complaints: string[] = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  await page.goto(url);
  await page.getByText("Log verified in this browser").waitFor();
  return { page, complaints };
}

export async function choose(page: Page, dataset: string): Promise<void> {
  await page.getByLabel("Dataset", { exact: true }).selectOption(dataset);
}

export async function ask(page: Page, dataset: string, keys: string): Promise<string> {
  await choose(page, dataset);
  // Chromium takes many seconds to insert thousands of lines as if they were typed.
  const box = page.getByLabel("one a line");
  await box.evaluate((it: HTMLTextAreaElement, text) => (it.value = text), keys);
  await page.locator("#submit").click();
  return verdict(page);
}

export async function refresh(page: Page): Promise<void> {
  await page.getByRole("button", { name: "Refresh" }).click();
  await page.getByText("Reading…").waitFor({ state: "detached" });
}

export const verdict = (page: Page) => page.locator("#verdict strong").first().innerText();

export const texts = (page: Page, selector: string) =>
  page.locator(selector).filter({ visible: true }).allTextContents();

export const answers = (page: Page) => texts(page, ".answers > li > *");

export async function checks(page: Page, state: string): Promise<(string | undefined)[]> {
  const rows = page.locator(".checks li").filter({ has: page.getByRole("img", { name: state }) });
  return rows.evaluateAll((all) => all.map((row) => row.dataset.check));
}

export async function keep(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  if (folder) await page.screenshot({ path: join(folder, `${name}.png`), fullPage: true });
}
