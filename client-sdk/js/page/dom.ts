// Strings reach the page as text nodes, and in no other way.

export type Child = Node | string | false | undefined;
export type Fact = [name: string, value: string | undefined];
export type Tone = "good" | "warn" | "bad" | "";

/**
 * Control characters, and those that override the direction of text. The three marks of direction
 * are left alone: right-to-left text needs them, and they act only within their own element.
 */
const INVISIBLE = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu;

const NO_BREAK_SPACE = "\u00a0";

/** The markup that each child of an updated element was made with, before anyone opened it. */
const asDrawn = new WeakMap<Element, string>();

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className: string,
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...children);
  return made;
}

/** Someone else's text, which runs in its own direction and cannot reorder the words around it. */
export function theirs(tag: keyof HTMLElementTagNameMap, className: string, text: string) {
  return Object.assign(element(tag, className, text), { dir: "auto" });
}

export function fill(parent: Element, ...children: Child[]): void {
  const escape = (c: string) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const shown = children.filter((child) => child !== false && child !== undefined);
  parent.replaceChildren(
    ...shown.map((child) => (typeof child === "string" ? child.replace(INVISIBLE, escape) : child)),
  );
}

/** Sets the text if it differs, so that a screen reader does not announce it again. */
export function say(parent: Element, text: string): void {
  if (parent.textContent !== text) fill(parent, text);
}

/** As `fill`, but a child that has not changed stays in place, open and focused if it was. */
export function update(parent: Element, ...children: (Element | false)[]): void {
  const old = new Map([...parent.children].map((child) => [asDrawn.get(child), child]));
  const wanted = children
    .filter((child) => child !== false)
    .map((child) => {
      const markup = new XMLSerializer().serializeToString(child);
      asDrawn.set(child, markup);
      return old.get(markup) ?? child;
    });
  const kept = new Set(wanted);
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

export function facts(rows: Fact[]): HTMLElement {
  const cells = rows.flatMap(([name, value]) =>
    value === undefined ? [] : [theirs("dt", "", name), theirs("dd", "", value)],
  );
  return element("dl", "facts", ...cells);
}

export function banner(tone: Tone, title: string, text: string): HTMLElement {
  return element("p", `banner ${tone}`, element("strong", "", title), " ", text);
}

/** A group of radio buttons. If `chosen` is none of the choices, the first is checked. */
export function chips<T>(
  legend: string,
  choices: (readonly [label: string, value: T])[],
  chosen: T | undefined,
  onChoice: (value: T) => void,
): HTMLElement {
  const first = Math.max(
    0,
    choices.findIndex(([, value]) => value === chosen),
  );
  const labels = choices.map(([label, value], position) => {
    const checked = position === first;
    const radio = Object.assign(element("input", ""), { type: "radio", name: legend, checked });
    radio.onchange = () => onChoice(value);
    return element("label", "chip", radio, label);
  });
  return element("fieldset", "chips", element("legend", "", legend), ...labels);
}

export function date(unixSeconds: number): string {
  const time = new Date(unixSeconds * 1000);
  if (!(time.getFullYear() < 10_000)) return "the far future";
  const text = time.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return text.replaceAll(" ", NO_BREAK_SPACE);
}

export function time(unixSeconds: number): string {
  return new Date(unixSeconds * 1000).toLocaleTimeString();
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

export function short(digest: string): string {
  return digest.length > 12 ? `${digest.slice(0, 12)}…` : digest;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
}
