import { byId } from "./dom.js";
import { FormView } from "./form.js";
import { drawHeader } from "./header.js";
import { LogView } from "./log.js";
import { OutcomeView } from "./outcome.js";
import { Store } from "./store.js";

const MAX_POLL_MS = 30_000;

const store: Store = new Store(
  (state) => {
    drawHeader(state);
    for (const view of views) view.draw(state);
  },
  () => byId("token", HTMLInputElement).value || undefined,
);
const views = [new FormView(store), new OutcomeView(), new LogView(store)];

// Otherwise a page that was left open would go on vouching for what has been revoked.
const poll = () => document.hidden || void store.poll();
// At a moment that it could foresee, a server could see by how much drawing an answer delayed the poll.
const pollAtRandom = () =>
  setTimeout(
    () => {
      pollAtRandom();
      poll();
    },
    (MAX_POLL_MS * (1 + Math.random())) / 2,
  );
pollAtRandom();
document.addEventListener("visibilitychange", poll);
await store.refresh();
