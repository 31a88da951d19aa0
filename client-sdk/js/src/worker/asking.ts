// Takes a request to whichever live version the server holds, and has the answer verified.

import { Blinded, Request, type Session, type Version as Live } from "../../build/wasm/quoth.js";
import { BadInputError, UnavailableError } from "../errors.js";
import type { Question } from "../messages.js";
import type { Config, Results, Version } from "../types.js";
import { Backoff } from "./backoff.js";
import { type LogFollower, now } from "./log.js";
import type { Platform } from "./platform.js";
import { Code, Status } from "./status.js";
import { type Caller, Transport } from "./transport.js";

/** After a call that took longer, the log is read again before the receipts are checked. */
const LOG_REUSE_LIMIT_MS = 1000;

type Server = "pir" | "psi";
type Build = (live: Live, caller: Caller) => Request | Promise<Request>;

export class Asker {
  readonly #transports: Partial<Record<Server, Transport>> = {};

  constructor(
    private readonly session: Session,
    private readonly log: LogFollower,
    private readonly platform: Platform,
    private readonly config: Config,
  ) {}

  lookup(question: Question, signal: AbortSignal): Promise<Results> {
    const build: Build = (live) => Request.lookup(this.session, live, question.keys);
    return this.#ask("pir", question, signal, build);
  }

  intersect(question: Question, signal: AbortSignal): Promise<Results> {
    return this.#ask("psi", question, signal, async (live, caller) => {
      const blinded = new Blinded(live, question.keys);
      try {
        return blinded.finish(await this.#transport("psi").oprf(blinded.requests(), caller));
      } finally {
        blinded.free();
      }
    });
  }

  async #ask(server: Server, question: Question, signal: AbortSignal, build: Build) {
    for (const backoff = new Backoff(); ;) {
      this.session.ensureNotStopped(question.dataset);
      await this.log.sync();
      const readAt = Date.now();
      let missing = "the version was retired while it was being asked";
      for (const [live, version] of this.#liveVersions(question.dataset)) {
        signal.throwIfAborted();
        const caller = { version, token: question.token, signal };
        let request: Request | undefined;
        try {
          request = await build(live, caller);
          const responses = await this.#transport(server).exchange(request, caller);
          if (Date.now() - readAt > LOG_REUSE_LIMIT_MS) await this.log.sync();
          if (!this.#isLive(version)) break;
          for (const { replies, receipt } of responses) request.receive(replies, receipt);
          return request.open(this.session, question.save, now()) as Results;
        } catch (error) {
          if (!(error instanceof Status)) throw error;
          if (error.code !== Code.NotFound) throw error.toError();
          missing = error.message;
        } finally {
          // It holds a secret key, which must not wait for the garbage collector.
          request?.free();
        }
      }
      if (!(await backoff.pause())) throw new UnavailableError(missing);
    }
  }

  #liveVersions(dataset: string): [Live, Version][] {
    return this.session.versions(dataset, now()).map((live) => [live, live.describe() as Version]);
  }

  #isLive({ name, manifest }: Version): boolean {
    return this.#liveVersions(name).some(([, version]) => version.manifest === manifest);
  }

  #transport(server: Server): Transport {
    const url = this.config.servers[server];
    if (!url) throw new BadInputError(`the configuration has no servers.${server}`);
    return (this.#transports[server] ??= new Transport(url, this.config, this.platform));
  }
}
