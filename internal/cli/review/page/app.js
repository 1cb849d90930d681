// Chooses the view from the address, keeps it current, and takes the keyboard.
import { call, explain } from "./api.js";
import { changesView } from "./changes.js";
import { byID, fill, oneLine } from "./dom.js";
import { permissionsView } from "./permissions.js";
import { timelineView } from "./timeline.js";

const names = ["timeline", "changes", "permissions"];
const workspace = await call("workspace");
const timeline = timelineView();
let timelineScroll = 0;
/** @type {import("./api.js").View} */
let view = timeline;

function show() {
  const [asked, query] = location.hash.slice(1).split("?");
  const name = names.includes(asked) ? asked : "timeline";
  const parameters = new URLSearchParams(query);
  if (view === timeline) timelineScroll = scrollY;
  if (name === "changes") {
    view = changesView({ since: Number(parameters.get("since")), until: Number(parameters.get("until")) });
  } else {
    view = name === "permissions" ? permissionsView(workspace) : timeline;
  }
  for (const each of names) byID(`tab-${each}`).setAttribute("aria-current", each === name ? "page" : "false");
  fill(byID("view"), view.node);
  scrollTo(0, view === timeline ? timelineScroll : 0);
  refresh();
}

// One refresh runs at a time, so that a slow answer cannot overtake a newer one.
let refreshing = Promise.resolve();

function refresh() {
  refreshing = refreshing.then(async () => {
    const offline = byID("offline");
    try {
      await Promise.all([view.refresh(), countQuestions()]);
      offline.hidden = true;
    } catch (error) {
      offline.textContent = explain(error);
      offline.hidden = false;
    }
  });
  return refreshing;
}

async function countQuestions() {
  const waiting = workspace.remote ? 0 : ((await call("permissions")).waiting?.length ?? 0);
  byID("waiting").textContent = String(waiting);
  byID("waiting").hidden = waiting === 0;
  document.title = `${waiting > 0 ? `(${waiting}) ` : ""}${oneLine(workspace.root.split("/").pop())} · loomtools review`;
}

/** @param {number} step */
function moveFocus(step) {
  const stops = [...document.querySelectorAll(".item")];
  const current = document.activeElement?.closest(".item");
  const next = stops[current ? stops.indexOf(current) + step : 0];
  /** @type {HTMLElement | null | undefined} */ (next?.querySelector(".stop"))?.focus();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTaken = event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]");
  /** @type {(node: Element | null | undefined) => void} */
  const press = (node) => /** @type {HTMLElement | null | undefined} */ (node)?.click();
  /** @type {Record<string, () => void>} */
  const keys = {
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    u: () => press(document.activeElement?.closest(".item")?.querySelector(".undo")),
    s: () => press(document.querySelector('.layouts [aria-pressed="false"]')),
    ...Object.fromEntries(names.map((name, i) => [i + 1, () => (location.hash = name)])),
  };
  if (isTaken || !Object.hasOwn(keys, event.key)) return;
  event.preventDefault();
  keys[event.key]();
}

byID("root").textContent = oneLine(workspace.root);
addEventListener("hashchange", show);
addEventListener("keydown", onKey);
addEventListener("changed", refresh);
show();
for (;;) {
  await new Promise((resolve) => setTimeout(resolve, document.hidden ? 5000 : 1000));
  await refresh();
}
