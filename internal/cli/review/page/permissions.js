// What is granted, refused and waiting, with the buttons that change it.
import { call, explain } from "./api.js";
import { button, element, emptyState, fill, notify, oneLine, timeOf, visible } from "./dom.js";

/** @typedef {{kind: string, value: string, source?: string, tool?: string, command?: string, time?: string}} Item */

/** @type {Record<string, string>} */
const kinds = { net: "Connect to", read: "Read", write: "Write", dir: "Work in", env: "See the variable" };
/** @type {Record<string, string>} */
const sources = { flag: "by a flag", answer: "by an answer, for now", allow: "for now", always: "always" };
/** @type {Record<string, string>} */
const labels = { allow: "Allow", always: "Always allow", deny: "Deny", revoke: "Revoke" };

const sections = [
  { key: "waiting", title: "Waiting for you", actions: ["allow", "always", "deny"] },
  { key: "refused", title: "Lately refused", actions: ["allow", "always", "deny"] },
  { key: "granted", title: "Granted", actions: ["revoke"] },
  { key: "denied", title: "Denied", actions: ["allow", "always"] },
];

/** @type {(workspace: {remote: boolean}) => import("./api.js").View} */
export function permissionsView(workspace) {
  const node = element("section.column");
  let shown = "";

  async function refresh() {
    if (workspace.remote) return;
    const list = await call("permissions");
    if (JSON.stringify(list) === shown) return;
    shown = JSON.stringify(list);
    const hasAgent = list.open > 1; // the page has a toolset of its own
    const parts = sections
      .filter(({ key }) => list[key]?.length > 0)
      .map(({ key, title, actions }) => {
        const useful = actions.filter((action) => hasAgent || action === "always" || action === "revoke");
        const rows = list[key].map((/** @type {Item} */ item) => row(item, useful));
        return element("section", { id: `list-${key}` }, element("h2", {}, title), element("ul.timeline", {}, rows));
      });
    const lasting = hasAgent
      ? "Allow lasts until the agent's loomtools closes. Always allow is kept for this workspace."
      : "No agent has this workspace open. Always allow is kept for the next one.";
    const none = emptyState("Nothing is granted or asked for", "Commands stay in the workspace, with no network. What they are refused appears here.");
    fill(node, parts.length > 0 ? [...parts, element("p.muted", {}, lasting)] : none);
  }

  if (workspace.remote) {
    const how = element("code", {}, "loomtools allow");
    fill(node, emptyState("Permissions belong to the other machine", "A client cannot widen them. Run ", how, " there."));
  }
  return { node, refresh };
}

/** @type {(item: Item, actions: string[]) => HTMLElement} */
function row(item, actions) {
  const shownAt = performance.now();
  /** @param {string} action */
  const act = async (action) => {
    // A row that has just moved under the pointer must not take a click that was meant for another.
    const settling = 400;
    const widens = action === "allow" || action === "always";
    if (widens && performance.now() - shownAt < settling) return;
    await call(action, { kind: item.kind, value: item.value }).catch((error) => notify(explain(error)));
    dispatchEvent(new Event("changed"));
  };
  const buttons = actions.map((action) => button(`button.${action}`, labels[action], () => act(action)));
  return element(
    "li.item.entry",
    {},
    element(
      "div.heading",
      {},
      element("span.stop.title", { tabIndex: -1 }, kinds[item.kind] ?? oneLine(item.kind), " ", element("code", {}, oneLine(item.value))),
      item.source && element("span.badge", {}, sources[item.source] ?? oneLine(item.source)),
      item.tool && element("span.muted", {}, `for ${oneLine(item.tool)}`),
      item.time && timeOf(item.time),
      element("span.actions", {}, buttons),
    ),
    item.command && element("pre.command", {}, visible(item.command)),
  );
}
