// The net change of a span of entries: a list of files, and the diff of each.
import { call, explain, newestID } from "./api.js";
import { diffTable } from "./diff.js";
import { actionMark, button, element, emptyState, fill, lineCounts, notify, oneLine, plural, visible } from "./dom.js";
import { heading, totalOf } from "./timeline.js";
import { offerUndo } from "./undo.js";

/** @typedef {import("./api.js").ComparedFile} ComparedFile */
/** @typedef {import("./api.js").Span} Span */

const lockFiles = /(^|\/)([^/]*[.-]lock(\.json|\.yaml|b)?|go\.sum|npm-shrinkwrap\.json|[^/]*\.min\.(js|css))$/;
const longDiff = 500; // changed lines
const heavyDiff = 100_000; // characters
let sideBySide = localStorage.getItem("layout") === "split";

/** @type {(span: Span) => import("./api.js").View} */
export function changesView(span) {
  const isOneEntry = Boolean(span.since) && span.since === span.until;
  const node = element("section");
  /** @type {ComparedFile[]} */
  let files = [];
  /** @type {{next?: number, left?: number}} */
  let page = {};
  /** @type {import("./api.js").Entry | undefined} */
  let entry;
  let newest = -1;
  // What the person has folded, opened or revealed lasts through a refresh.
  /** @type {Map<string, boolean>} */
  const opened = new Map();
  /** @type {Set<string>} */
  const revealed = new Set();

  /** @param {number} count how many files to have at least */
  async function load(count) {
    /** @type {ComparedFile[]} */
    const loaded = [];
    let offset = 0;
    do {
      const got = await call("compare", { ...span, offset });
      loaded.push(...got.files);
      page = got;
      offset = got.next ?? 0;
    } while (offset > 0 && loaded.length < count);
    files = await Promise.all(loaded.map((file) => (revealed.has(file.path) ? withContents(file) : file)));
    if (isOneEntry) entry = (await call("history", { id: span.since })).entries[0];
  }

  /** @type {(file: ComparedFile) => Promise<ComparedFile>} */
  const withContents = async (file) => (await call("compare", { ...span, path: file.path, ignored: true })).files[0] ?? file;

  async function refresh() {
    const id = await newestID();
    if (id === newest) return;
    const shown = JSON.stringify([files, entry]);
    await load(files.length);
    if (newest < 0 || JSON.stringify([files, entry]) !== shown) render();
    newest = id;
  }

  /** @type {(title: string, path?: string) => Promise<void>} */
  async function undo(title, path) {
    if (isOneEntry) return offerUndo(title, { id: span.since, path });
    const first = span.since || (await oldestID());
    return offerUndo(title, { to: first, path });
  }

  function render() {
    const position = scrollY;
    const focused = document.activeElement?.closest("[id]")?.id;
    const cards = files.map((file) => card(file));
    const more = page.next ? button("button.more", `Show more of the other ${plural(page.left ?? 0, "file")}`, showMore) : null;
    const body = element("div.changes", {}, fileList(files, cards), element("div.cards", {}, cards, more));
    fill(node, toolbar(), entry?.command && element("pre.command", {}, visible(entry.command)), files.length > 0 ? body : nothing());
    scrollTo(0, position);
    const again = focused?.startsWith("file-") && document.getElementById(focused)?.querySelector("summary");
    if (again) again.focus({ preventScroll: true });
  }

  /** @type {(count: number) => Promise<void>} */
  const redraw = (count) => load(count).then(render, (error) => notify(explain(error)));
  const showMore = () => redraw(files.length + 1);

  function nothing() {
    if (entry) return emptyState("No file to show", (entry.git ?? ["It changed only build output"]).map(oneLine).join("; "), ".");
    return emptyState("No net change", "No file differs from what it was. The ", element("a", { href: "#timeline" }, "timeline"), " lists each call.");
  }

  function toolbar() {
    /** @type {(label: string, split: boolean) => HTMLElement} */
    const layout = (label, split) => {
      const choice = button("button", label, () => {
        sideBySide = split;
        localStorage.setItem("layout", split ? "split" : "unified");
        render();
      });
      choice.setAttribute("aria-pressed", String(split === sideBySide));
      return choice;
    };
    const title = span.since ? `Changes since #${span.since}` : "All changes";
    const undoAll = entry ? `Undo #${entry.id}` : span.since ? `Undo all since #${span.since}` : "Undo all";
    const canUndo = entry ? !entry.undone : files.length > 0 && !span.until;
    return element(
      "div.heading.toolbar",
      {},
      entry ? heading(entry) : element("h1", {}, title),
      element("span.muted", {}, plural(files.length, "file"), Boolean(page.next) && " so far"),
      totalOf(files),
      element(
        "span.actions",
        {},
        element("span.layouts", { role: "group", "aria-label": "Layout" }, layout("Unified", false), layout("Side by side", true)),
        canUndo && button("button.undo-all", undoAll, () => undo(undoAll)),
      ),
    );
  }

  /** @type {(file: ComparedFile) => HTMLElement} */
  function card(file) {
    const folded = whyFolded(file);
    const body = element("div.body");
    const summary = element(
      "summary.stop",
      {},
      actionMark(file.action),
      element("span.path", {}, oneLine(file.path)),
      file.ignored && element("span.badge", {}, "ignored"),
      folded && element("span.badge", {}, folded),
      lineCounts(file.added, file.removed),
    );
    const details = /** @type {HTMLDetailsElement} */ (element("details", { open: opened.get(file.path) ?? !folded }, summary, body));
    const draw = () => details.open && !body.hasChildNodes() && fill(body, contents(file));
    details.ontoggle = draw;
    summary.onclick = () => opened.set(file.path, !details.open);
    draw();
    const undoFile = !entry?.undone && button("button.undo.quiet", "Undo file", () => undo(`Undo ${oneLine(file.path)}`, file.path));
    return element("div.item.card", { id: `file-${encodeURIComponent(file.path)}` }, details, undoFile);
  }

  /** @type {(file: ComparedFile) => import("./dom.js").Child[]} */
  function contents(file) {
    if (file.ignored && !revealed.has(file.path)) {
      const reveal = button("button.reveal", "Show its contents", () => {
        revealed.add(file.path);
        redraw(files.length);
      });
      return [element("p.remark", {}, "git ignores this file, so it may hold secrets. ", reveal)];
    }
    const hasPictures = Boolean(file.before || file.after);
    const notes = file.notes ?? (file.diff ? [] : ["It is empty."]);
    return [
      hasPictures && element("div.pictures", {}, picture("Before", file.before), picture("After", file.after)),
      ...notes.map((note) => element("p.remark", {}, note)),
      file.diff && diffTable(file.path, file.diff, sideBySide && file.action === "update"),
    ];
  }

  return { node, refresh };
}

async function oldestID() {
  for (let before = 0; ; ) {
    const page = await call("history", { limit: 2000, before });
    if (!page.next) return page.entries[0].id;
    before = page.next;
  }
}

/** @type {(file: ComparedFile) => string} */
function whyFolded(file) {
  if (lockFiles.test(file.path)) return "generated";
  const isLarge = file.added + file.removed > longDiff || (file.diff?.length ?? 0) > heavyDiff;
  return isLarge ? "large" : "";
}

/** @type {(files: ComparedFile[], cards: HTMLElement[]) => HTMLElement} */
function fileList(files, cards) {
  const rows = files.map((file, i) => {
    const name = oneLine(file.path);
    const slash = name.lastIndexOf("/") + 1;
    const go = () => {
      cards[i].scrollIntoView();
      cards[i].querySelector("summary")?.focus({ preventScroll: true });
    };
    const label = element("span.path", {}, name.slice(slash), element("span.muted", {}, " ", name.slice(0, Math.max(slash - 1, 0))));
    return element("li", {}, element("button", { onclick: go, title: name }, actionMark(file.action), label, lineCounts(file.added, file.removed)));
  });
  return element("ul.files.index", { "aria-label": "Files" }, rows);
}

/** @type {(label: string, image?: import("./api.js").Picture) => HTMLElement | undefined} */
const picture = (label, image) =>
  image &&
  element(
    `figure.${label.toLowerCase()}`,
    {},
    element("figcaption", {}, label),
    element("img", { alt: label, src: `data:${image.mime_type};base64,${image.data}` }),
  );
