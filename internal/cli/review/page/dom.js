// Everything on the page is built here, from text nodes. Nothing is ever parsed as HTML.

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * Builds an element.
 * @param {string} name a tag, with any classes after dots
 * @param {Record<string, any>} [properties] its properties; those named aria-… are attributes
 * @param {...(Child | Child[])} children
 * @returns {HTMLElement}
 */
export function element(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(properties)) {
    if (key.startsWith("aria-")) node.setAttribute(key, value);
    else Object.assign(node, { [key]: value });
  }
  fill(node, ...children);
  return node;
}

/**
 * Replaces an element's children.
 * @param {Element} node
 * @param {...(Child | Child[])} children
 */
export function fill(node, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat()) {
    if (child) fragment.append(child);
  }
  node.replaceChildren(fragment);
}

/** @type {(name: string, label: string, onclick: () => unknown) => HTMLElement} */
export const button = (name, label, onclick) => element(name, { type: "button", onclick }, label);

/** @type {(id: string) => HTMLElement} */
export const byID = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

// Control characters and changes of direction could make a name or a line look like another.
const disguises = /[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

/** @type {(text: string) => string} Shows what would be invisible, but for tabs and newlines. */
export const visible = (text) =>
  text.replace(disguises, (c) => (c === "\r" ? "␍" : `⟨U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`));

/** @type {(text: string) => string} The same, for what must stay on one line. */
export const oneLine = (text) => visible(text).replaceAll("\n", "␊");

/** @type {(count: number, noun: string) => string} */
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(action: string) => HTMLElement} */
export const actionMark = (action) =>
  element(`span.mark.${action}`, { title: action, "aria-label": action, role: "img" }, { add: "A", delete: "D" }[action] ?? "M");

/** @type {(added: number, removed: number) => HTMLElement} */
export const lineCounts = (added, removed) =>
  element(
    "span.lines",
    {},
    added > 0 && element("span.added", {}, `+${added.toLocaleString("en")}`),
    removed > 0 && element("span.removed", {}, `−${removed.toLocaleString("en")}`),
  );

/** @type {(title: string, ...text: Child[]) => HTMLElement} */
export const emptyState = (title, ...text) => element("div.empty", {}, element("h2", {}, title), element("p", {}, ...text));

/** @type {(iso: string) => HTMLElement} */
export function timeOf(iso) {
  const time = new Date(iso);
  const isToday = time.toDateString() === new Date().toDateString();
  const text = isToday ? time.toLocaleTimeString() : time.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return element("time", { dateTime: iso, title: time.toLocaleString() }, text);
}

/**
 * Shows a message at the top of the page, until it is dismissed or replaced.
 * @param {string} text
 * @param {HTMLElement} [action]
 */
export function notify(text, action) {
  const notice = byID("notice");
  const dismiss = button("button.quiet", "Dismiss", () => (notice.hidden = true));
  fill(notice, element("span", {}, visible(text)), action, dismiss);
  notice.hidden = false;
}
