// The items of an answer: counted, filtered, and shown a page at a time.

import type { Item, Value } from "../src/browser.js";
import {
  byId,
  type Child,
  chips,
  count,
  element,
  facts,
  fill,
  say,
  sentence,
  theirs,
  type Tone,
} from "./dom.js";
import type { Answered } from "./state.js";

/** So few are taken in at a glance, and need no filter. */
const FEW_ITEMS = 8;
const PAGE_ITEMS = 50;

const STATUSES: Record<Item["status"], [label: string, tone: Tone]> = {
  found: ["Found", "good"],
  absent: ["Absent", ""],
  unresolved: ["Unresolved", "warn"],
  invalid: ["Invalid", "bad"],
};

const UNRESOLVED = "The query had no room for it, so it may be present.";

/** For example, "6 of 3,000 found, 2 invalid." */
export function tally(items: Item[]): HTMLElement {
  const number = (status: string) => items.filter((item) => item.status === status).length;
  const parts = [
    `${number("found").toLocaleString()} of ${items.length.toLocaleString()} found`,
    ...["unresolved", "invalid"].filter(number).map((it) => count(number(it), it, it)),
  ];
  return element("p", "tally", `${parts.join(", ")}.`);
}

export function answerList({ results: { items }, lines }: Answered): HTMLElement {
  const all = items.map((item, position) => ({ item, line: lines[position] ?? 0 }));
  const having = (status: string) => all.filter(({ item }) => !status || item.status === status);
  // In a long list, the few matches are what one came for.
  let status = all.length > PAGE_ITEMS && having("found")[0] ? "found" : "";
  let kept = all;

  const list = element("ul", "answers");
  const more = element("button", "more", "Show more");
  const note = Object.assign(element("p", "hint"), { role: "status" });
  const search = Object.assign(element("input", ""), {
    type: "search",
    placeholder: "Filter by key or value",
    ariaLabel: "Filter the answers",
    autocomplete: "off",
    spellcheck: false,
    dir: "auto",
  });
  const extend = () => {
    const start = list.childElementCount;
    const rows = kept.slice(start, start + PAGE_ITEMS).map(({ item, line }) => row(item, line));
    list.append(...rows);
    const shown = list.childElementCount;
    more.hidden = shown === kept.length;
    const extent = `Showing ${shown.toLocaleString()} of ${count(all.length, "item")}.`;
    say(note, shown < all.length ? extent : "");
    return rows[0];
  };
  const filter = () => {
    const wanted = search.value.trim().toLowerCase();
    const holds = ({ key, value }: Item) =>
      `${key}\n${textOf(value)}`.toLowerCase().includes(wanted);
    kept = having(status).filter(({ item }) => !wanted || holds(item));
    fill(list);
    extend();
  };
  search.oninput = filter;
  more.onclick = () => Object.assign(extend() ?? list, { tabIndex: -1 }).focus();
  filter();

  const choices = [
    ["", "All"] as const,
    ...Object.entries(STATUSES).map(([it, [label]]) => [it, label] as const),
  ]
    .filter(([it]) => it === "found" || having(it)[0])
    .map(([it, label]) => [`${label} ${having(it).length.toLocaleString()}`, it] as const);
  const statuses = chips("Answers to show", choices, status, (chosen) => {
    status = chosen;
    filter();
  });
  const filters = all.length > FEW_ITEMS && element("div", "filters", search, statuses);
  return element("div", "", filters, list, note, more);
}

function row({ key, status, value, columns, matched, cause }: Item, line: number): HTMLElement {
  return element(
    "li",
    "",
    key.trim()
      ? theirs("span", "key", key)
      : element("span", "key blank", count(key.length, "space")),
    element("span", `tag ${STATUSES[status][1]}`, status),
    cause !== undefined && element("p", "note", lineButton(line), " ", sentence(cause)),
    status === "unresolved" && element("p", "note", UNRESOLVED),
    matched !== undefined && element("p", "note", "Listed as ", theirs("bdi", "", matched)),
    value !== undefined && element("div", "value", shown(value, columns)),
  );
}

/** A text box has no line numbers, so this selects the line. */
function lineButton(line: number): HTMLElement {
  const button = element("button", "link", `Line ${line}:`);
  button.onclick = () => {
    const box = byId("keys", HTMLTextAreaElement);
    const lines = box.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, { length }) => sum + length + 1, 0);
    // The box scrolls to its caret when it gains the focus, but not to a selection.
    box.setSelectionRange(start, start);
    box.focus();
    box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  };
  return button;
}

function shown(value: Value, columns: string[] | undefined): Child {
  if (typeof value === "string") return theirs("div", "", value);
  if (value instanceof Uint8Array) return element("code", "", textOf(value));
  if (!Array.isArray(value)) return facts((columns ?? []).map((name) => [name, value[name]]));
  // A publisher chooses the length, and a call with that many arguments could throw.
  const list = element("ol", "");
  for (const each of value) list.append(element("li", "", shown(each, columns)));
  return list;
}

function textOf(value: Value = ""): string {
  if (typeof value === "string") return value;
  if (!(value instanceof Uint8Array)) return Object.values<Value>(value).map(textOf).join("\n");
  return Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
