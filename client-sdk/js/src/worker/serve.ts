// The worker's side of the messages.

import init, { type Machine, Session } from "../../build/wasm/quoth.js";
import { cannotLoad, crashed, type Failure, QuothError } from "../errors.js";
import type { FromWorker, Job, Setup, ToWorker } from "../messages.js";
import type { Platform } from "./actions.js";
import { drive } from "./drive.js";

/** Returns the function that takes the client's messages. The first of them is the setup. */
export function serve(
  makePlatform: (setup: Setup) => Platform,
  post: (message: FromWorker) => void,
): (message: ToWorker) => void {
  const running = new Map<number, AbortController>();
  let opened: Promise<[Session, Platform] | undefined>;

  async function open(id: number, setup: Setup): Promise<[Session, Platform] | undefined> {
    try {
      const platform = makePlatform(setup);
      await init({ module_or_path: platform.module() });
      const session = new Session(setup.settings);
      post({ id, result: undefined });
      return [session, platform];
    } catch (thrown) {
      post({ fatal: whyNotOpened(thrown) });
      return undefined;
    }
  }

  async function run(id: number, job: Job) {
    const controller = new AbortController();
    running.set(id, controller);
    const [session, platform] = (await opened) ?? [];
    if (!session || !platform) return;
    const outcome = await drive(start(session, job), platform, controller.signal);
    running.delete(id);
    if (outcome) post({ id, ...outcome });
  }

  return (message) => {
    if ("setup" in message) opened = open(message.id, message.setup);
    else if ("abort" in message) running.get(message.id)?.abort();
    // After a crash, the module's memory cannot be relied on.
    else run(message.id, message.job).catch((error: unknown) => post({ fatal: crashed(error) }));
  };
}

function start(session: Session, { method, terms, args }: Job): Machine {
  return (session[method] as (...all: unknown[]) => Machine)(terms, ...args);
}

/** The platform throws this package's errors, the module's loader plain ones, and the core an outcome. */
function whyNotOpened(thrown: unknown): Failure {
  if (thrown instanceof QuothError)
    return { kind: thrown.kind, message: thrown.message } as Failure;
  if (thrown instanceof Error) return cannotLoad("quoth.wasm", thrown);
  return (thrown as { failure: Failure }).failure;
}
