// Holds the state, and makes every call that changes it.

import { BadInputError, Client, type Config, UnverifiedError } from "../src/browser.js";
import { groundsOf } from "./doubts.js";
import { itemsOf, optionsOf, wayToAsk } from "./question.js";
import {
  chosenDataset,
  type Outcome,
  type Question,
  type Reading,
  type State,
  type TimelineQuery,
} from "./state.js";

const PAGE_ENTRIES = 50;

export class Store {
  #state: State = { isRefreshing: false };
  #query: TimelineQuery = { kinds: [], search: "", shown: PAGE_ENTRIES };
  #client: Client | undefined;
  #reading: { controller: AbortController; done: Promise<void> } | undefined;
  #asking: AbortController | undefined;

  constructor(
    private readonly draw: (state: State) => void,
    private readonly token: () => string | undefined,
  ) {}

  /** Reads the log again, in place of any reading that is under way. */
  async refresh(): Promise<void> {
    this.#set({ isRefreshing: true });
    await this.#startReading();
  }

  /** Reads the log again without showing that it does. */
  async poll(): Promise<void> {
    if (!this.#reading) await this.#startReading();
  }

  async filter(change: Partial<TimelineQuery>): Promise<void> {
    this.#query = { ...this.#query, shown: PAGE_ENTRIES, ...change };
    await this.#startReading();
  }

  async showOlder(): Promise<void> {
    await this.filter({ shown: this.#query.shown + PAGE_ENTRIES });
  }

  choose(chosen: string): void {
    this.#asking?.abort();
    this.#set({ chosen, outcome: undefined });
  }

  /**
   * The log is read before the question is asked, and not after it. The moment of a later request
   * would tell the server how long the reply took to decrypt and to draw.
   */
  async ask(question: Question): Promise<void> {
    this.#asking?.abort();
    const { signal } = (this.#asking = new AbortController());
    this.#set({ outcome: { stage: "asking" } });
    await this.#startReading();
    const outcome = await this.#answer(question, signal);
    if (signal.aborted) return;
    const error = outcome.stage === "failed" && outcome.error;
    const isLogRefused = error instanceof UnverifiedError && error.check === "log";
    this.#set({ outcome, ...(isLogRefused && { log: undefined, problem: error }) });
  }

  cancel(): void {
    this.#asking?.abort();
    this.#set({ outcome: { stage: "cancelled" } });
  }

  async #answer(question: Question, signal: AbortSignal): Promise<Outcome> {
    const { log, problem } = this.#state;
    const dataset = chosenDataset(this.#state);
    const version = dataset?.versions[0];
    const way = version && wayToAsk(version);
    if (problem || !this.#client || !log || !way) {
      const error = problem ?? new Error(dataset?.refusal ?? "this page cannot ask the dataset");
      return { stage: "failed", version, error };
    }
    const { keys, lines } = itemsOf(version, question);
    const options = { ...optionsOf(version, question), signal, save: true };
    try {
      const results = await this.#client[way.method](version.name, keys, options);
      const [grounds, answeredAt] = [groundsOf(results.proof, log), Date.now() / 1000];
      return { stage: "answered", version, results, answeredAt, lines, grounds };
    } catch (error) {
      return { stage: "failed", version, error };
    }
  }

  /** Ends once the log has been read, by this reading or by one that replaced it. */
  async #startReading(): Promise<void> {
    this.#reading?.controller.abort();
    const controller = new AbortController();
    const done = this.#read(controller.signal)
      .then(
        (log) => this.#afterReading(log),
        (problem: unknown) => this.#afterFailure(problem),
      )
      .then((change) => {
        if (controller.signal.aborted) return;
        this.#reading = undefined;
        this.#set({ ...change, isRefreshing: false });
      });
    this.#reading = { controller, done };
    await this.#settled();
  }

  async #settled(): Promise<void> {
    while (this.#reading) await this.#reading.done;
  }

  async #read(signal: AbortSignal): Promise<Reading> {
    const client = this.#client ?? (await this.#connect(signal));
    const [query, { outcome }] = [this.#query, this.#state];
    const watch = outcome?.stage === "answered" ? outcome.grounds : [];
    const { kinds, search, shown } = query;
    const page = await client.log({
      kinds,
      search,
      limit: shown + 1,
      trusted: true,
      watch,
      signal,
    });
    return { ...(page as Omit<Reading, "query" | "readAt">), query, readAt: Date.now() / 1000 };
  }

  #afterReading(log: Reading): Partial<State> {
    const first = log.trusted.datasets.find(({ versions: [it] }) => it && wayToAsk(it));
    return { log, problem: undefined, chosen: this.#state.chosen ?? first?.name };
  }

  #afterFailure(problem: unknown): Partial<State> {
    if (problem instanceof BadInputError) {
      // The settings may be at fault, so the next reading fetches them again.
      this.#client?.close();
      this.#client = undefined;
    }
    const { log } = this.#state;
    const isFresh = log && Date.now() / 1000 <= log.freshUntil;
    return { problem, log: isFresh && !(problem instanceof UnverifiedError) ? log : undefined };
  }

  async #connect(signal: AbortSignal): Promise<Client> {
    const response = await fetch("quoth.json", { signal });
    if (!response.ok) throw new Error(`cannot fetch quoth.json: HTTP ${response.status}`);
    const config = (await response.json().catch(() => {
      throw new Error("quoth.json is not JSON");
    })) as Config;
    signal.throwIfAborted();
    this.#set({ config });
    // The form's field alone gives the region, so that emptying it means none.
    const settings = { ...config };
    delete settings.region;
    return (this.#client = new Client(settings, { base: response.url, token: this.token }));
  }

  #set(change: Partial<State>): void {
    this.#state = { ...this.#state, ...change };
    this.draw(this.#state);
  }
}
