import { Client, type Config, UnverifiedError } from "../src/browser.js";
import { messageOf } from "../src/errors.js";
import { AskForm } from "./ask.js";
import { banner, byId, count, fill, sentence } from "./dom.js";
import { Timeline } from "./timeline.js";

const status = byId("log-status", HTMLElement);
const problem = byId("log-problem", HTMLElement);

function showFailure(error: unknown): void {
  const isRefused = error instanceof UnverifiedError;
  const [tone, title] = isRefused
    ? (["bad", "Log refused"] as const)
    : (["warn", "Log unavailable"] as const);
  status.className = `pill ${tone}`;
  fill(status, title);
  fill(problem, banner(tone, `${title}.`, sentence(messageOf(error))));
}

function showVerified(size: number): void {
  status.className = "pill good";
  fill(status, `Log verified in this browser · ${count(size, "entry", "entries")}`);
  fill(problem);
}

async function start(): Promise<void> {
  const response = await fetch("quoth.json");
  if (!response.ok) throw new Error(`cannot fetch quoth.json: HTTP ${response.status}`);
  const config = (await response.json()) as Config;
  const client = new Client(config, { base: response.url });
  const [form, timeline] = [
    new AskForm(client),
    new Timeline(client, config, showVerified, showFailure),
  ];
  const refresh = async () => {
    await Promise.all([
      timeline.show(),
      client.datasets().then((all) => form.offer(all), showFailure),
    ]);
  };
  byId("refresh", HTMLElement).onclick = refresh;
  await refresh();
}

await start().catch(showFailure);
