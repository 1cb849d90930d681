// The timeline: each call, newest first. Older ones are fetched as they come into sight.
import { call } from "./api.js";
import { actionMark, button, element, emptyState, fill, lineCounts, oneLine, plural, timeOf, visible } from "./dom.js";
import { offerUndo } from "./undo.js";

/** @typedef {import("./api.js").Entry} Entry */

const pageSize = 50;
const filesShown = 6;

/** @returns {import("./api.js").View} */
export function timelineView() {
  const list = element("ol.timeline");
  const empty = emptyState(
    "Nothing has changed yet",
    "When an agent edits a file or runs a command that changes one, it appears here at once. ",
    "If it has done so already, its workspace is another directory: start this page with ",
    element("code", {}, "loomtools review -w DIR"),
    ".",
  );
  const older = button("button.more", "Show older calls", () => {
    wantsOlder = true;
    dispatchEvent(new Event("changed"));
  });
  empty.hidden = older.hidden = true;
  new IntersectionObserver(([seen]) => seen.isIntersecting && older.click(), { rootMargin: "600px" }).observe(older);

  /** @type {Map<number, {state: string, node: HTMLElement}>} */
  const rows = new Map();
  let newest = -1;
  let next = 0;
  let wantsOlder = false;

  /** @param {Entry[]} entries oldest first */
  function place(entries) {
    for (const entry of entries) {
      const state = JSON.stringify(entry);
      const known = rows.get(entry.id);
      if (known?.state === state) continue;
      const node = row(entry);
      rows.set(entry.id, { state, node });
      if (known) {
        const hadFocus = known.node.contains(document.activeElement);
        known.node.replaceWith(node);
        if (hadFocus) /** @type {HTMLElement} */ (node.querySelector(".stop")).focus();
      } else {
        const before = [...list.children].find((other) => Number(other.id.slice("entry-".length)) < entry.id);
        list.insertBefore(node, before ?? null);
      }
    }
  }

  // An undo can mark any entry, so all that are shown are read again.
  async function reload() {
    const page = await call("history", { limit: Math.max(pageSize, rows.size + 1) });
    const kept = new Set(page.entries.map((/** @type {Entry} */ entry) => entry.id));
    for (const [id, { node }] of rows) {
      if (kept.has(id)) continue;
      rows.delete(id);
      node.remove();
    }
    place(page.entries);
    next = page.next ?? 0;
  }

  async function refresh() {
    /** @type {Entry | undefined} */
    const last = (await call("history", { limit: 1 })).entries[0];
    if ((last?.id ?? 0) !== newest) {
      await reload();
      newest = last?.id ?? 0;
    }
    if (wantsOlder && next > 0) {
      const page = await call("history", { limit: pageSize, before: next });
      place(page.entries);
      next = page.next ?? 0;
    }
    wantsOlder = false;
    empty.hidden = rows.size > 0;
    list.hidden = rows.size === 0;
    older.hidden = next === 0;
  }

  return { node: element("section.column", {}, empty, list, older), refresh };
}

// Counting lines reads the files, so it waits until a row is in sight.
/** @type {WeakMap<Element, () => void>} */
const onSight = new WeakMap();
const sight = new IntersectionObserver((all) => {
  for (const { target } of all.filter((seen) => seen.isIntersecting)) {
    sight.unobserve(target);
    onSight.get(target)?.();
  }
});

/** @type {(entry: Entry) => HTMLElement} */
function row(entry) {
  const total = element("span");
  const files = element("ul.files", {}, fileRows(entry, []));
  const node = element(
    entry.undone ? "li.item.entry.undone" : "li.item.entry",
    { id: `entry-${entry.id}` },
    element("div.heading", {}, ...heading(entry), total, actions(entry)),
    entry.command && element("pre.command", {}, visible(entry.command)),
    files,
    (entry.git ?? []).map((phrase) => element(phrase.startsWith("lost") ? "p.git.lost" : "p.git", {}, `git ${oneLine(phrase)}`)),
    entry.outside && element("p.git.lost", {}, `Also changed, beyond undo's reach: ${entry.outside.map(oneLine).join(", ")}`),
  );
  onSight.set(node, async () => {
    const page = await call("compare", { since: entry.id, until: entry.id, counts_only: true }).catch(() => null);
    if (!page) return;
    fill(files, fileRows(entry, page.files));
    fill(total, totalOf(page.files), page.next > 0 && " and more");
  });
  sight.observe(node);
  return node;
}

/** @type {(files: import("./api.js").ComparedFile[]) => HTMLElement} */
export const totalOf = (files) =>
  lineCounts(
    files.reduce((sum, file) => sum + file.added, 0),
    files.reduce((sum, file) => sum + file.removed, 0),
  );

/** @type {(entry: Entry) => import("./dom.js").Child[]} */
export function heading(entry) {
  const title = entry.undoes ? `undo of ${entry.undoes.map((id) => `#${id}`).join(", ")}` : oneLine(entry.name);
  const href = `#changes?since=${entry.id}&until=${entry.id}`;
  return [
    element("a.stop.title", { href }, element("span.number", {}, `#${entry.id}`), " ", title),
    entry.undone && element("span.badge", {}, "undone"),
    entry.toolset && agent(entry.toolset),
    timeOf(entry.time),
  ];
}

/** @type {(toolset: string) => HTMLElement} */
function agent(toolset) {
  const node = element("span.agent", { title: `The agent, or toolset, ${oneLine(toolset)}` }, oneLine(toolset.slice(0, 6).toLowerCase()));
  const hue = [...toolset].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 360, 0);
  node.style.setProperty("--hue", String(hue));
  return node;
}

/** @type {(entry: Entry) => HTMLElement} */
function actions(entry) {
  const undo = () => offerUndo(entry.undoes ? `Take back the undo #${entry.id}` : `Undo #${entry.id}`, { id: entry.id });
  return element(
    "span.actions",
    {},
    element("a.button.quiet", { href: `#changes?since=${entry.id}` }, "Changes since"),
    !entry.undone && button("button.undo", entry.undoes ? "Take back" : "Undo", undo),
  );
}

/** @type {(entry: Entry, counted: import("./api.js").ComparedFile[]) => HTMLElement[]} */
function fileRows(entry, counted) {
  const all = [...entry.files, ...(entry.ignored ?? [])];
  const rows = all.slice(0, filesShown).map((file, i) => {
    const counts = counted.find((other) => other.path === file.path);
    return element(
      "li",
      {},
      actionMark(file.action),
      element("span.path", {}, oneLine(file.path)),
      i >= entry.files.length && element("span.badge", {}, "ignored"),
      counts && lineCounts(counts.added, counts.removed),
    );
  });
  if (all.length > filesShown) rows.push(element("li.muted", {}, `and ${plural(all.length - filesShown, "more file")}`));
  return rows;
}
