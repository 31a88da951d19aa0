// The worker's side of the messages.

import init, { normalize, Session } from "../../build/wasm/quoth.js";
import { cannotLoad, crashed, isFailure } from "../errors.js";
import type { FromWorker, Job, Operation, Operations, Setup, ToWorker } from "../messages.js";
import type { Dataset, LogPage, VerifiedBundle } from "../types.js";
import { Asker } from "./asking.js";
import { LogFollower, now } from "./log.js";
import type { Platform } from "./platform.js";

type Handlers = {
  [Name in Operation]: (
    argument: Operations[Name][0],
    signal: AbortSignal,
  ) => Operations[Name][1] | Promise<Operations[Name][1]>;
};

/** Returns the function that takes the client's messages. */
export function serve(
  makePlatform: (setup: Setup) => Platform,
  post: (message: FromWorker) => void,
): (message: ToWorker) => void {
  const running = new Map<number, AbortController>();
  let setup: Setup;
  let started: Promise<Handlers> | undefined;

  async function run<Name extends Operation>({ id, name, argument }: Job<Name>) {
    const controller = new AbortController();
    running.set(id, controller);
    try {
      const handlers = await (started ??= start(setup, makePlatform)).catch((thrown: unknown) => {
        post({
          fatal: isFailure(thrown)
            ? { ...thrown, message: thrown.message }
            : cannotLoad("quoth.wasm", thrown),
        });
      });
      if (handlers) post({ id, result: await handlers[name](argument, controller.signal) });
    } catch (thrown) {
      // Cloning would leave an error's own fields behind, and a spread leaves out its message.
      if (isFailure(thrown)) post({ id, failure: { ...thrown, message: thrown.message } });
      else if (thrown !== controller.signal.reason) post({ fatal: crashed(thrown) });
    } finally {
      running.delete(id);
    }
  }

  return (message) => {
    if ("setup" in message) setup = message.setup;
    else if ("abort" in message) running.get(message.abort)?.abort();
    else void run(message.job);
  };
}

async function start(setup: Setup, makePlatform: (setup: Setup) => Platform): Promise<Handlers> {
  const platform = makePlatform(setup);
  await init({ module_or_path: platform.module() });
  const session = new Session(JSON.stringify(setup.config));
  const log = new LogFollower(session, platform);
  const asker = new Asker(session, log, platform, setup.config);
  return {
    lookup: (question, signal) => asker.lookup(question, signal),
    intersect: (question, signal) => asker.intersect(question, signal),
    async datasets() {
      await log.sync();
      return session.datasets(now()) as Dataset[];
    },
    async log({ kinds = [], before = Infinity, limit = 100 }) {
      await log.sync();
      return session.timeline(kinds, before, Math.min(limit, session.size()), now()) as LogPage;
    },
    verify: (bundle) => session.verify(bundle) as VerifiedBundle,
    normalize: ({ rule, key }) => normalize(rule, key),
    rotateKeys() {
      session.rotateKeys();
      return undefined;
    },
  };
}
