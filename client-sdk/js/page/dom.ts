// Strings reach the page as text nodes, and in no other way.

export type Child = Node | string | false | undefined;
export type Fact = [name: string, value: string | undefined];

/** Control characters, and those that reorder the text around them. */
const INVISIBLE = /[^\P{Cc}\n\t]|[\u2028\u2029\p{Bidi_Control}]/gu;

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

export function fill(parent: Element, ...children: Child[]): void {
  const escape = (c: string) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const shown = children.filter((child) => child !== false && child !== undefined);
  parent.replaceChildren(
    ...shown.map((child) => (typeof child === "string" ? child.replace(INVISIBLE, escape) : child)),
  );
}

export function byId<T extends HTMLElement>(id: string, type: new () => T): T {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no #${id}`);
  return found;
}

export function facts(rows: Fact[]): HTMLElement {
  const known = rows.filter(([, value]) => value !== undefined);
  const cells = known.flatMap(([name, value]) => [
    element("dt", "", name),
    element("dd", "", value),
  ]);
  return element("dl", "facts", ...cells);
}

export function banner(tone: "good" | "warn" | "bad", title: string, text: string): HTMLElement {
  return element("p", `banner ${tone}`, element("strong", "", title), " ", text);
}

export function date(unixSeconds: number): string {
  const time = new Date(unixSeconds * 1000);
  if (!(time.getFullYear() < 10_000)) return "the far future";
  return time.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

export function short(digest: string): string {
  return digest.length > 12 ? `${digest.slice(0, 12)}…` : digest;
}

export function sentence(text: string): string {
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}
