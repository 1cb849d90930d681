// The dialog that previews an undo, explains a conflict, and then does it.
import { call, explain, Refusal } from "./api.js";
import { actionMark, button, byID, element, fill, notify, oneLine, plural, visible } from "./dom.js";

/** @typedef {{id?: number, to?: number, path?: string, force?: boolean}} Options */
/** @typedef {{files: import("./api.js").ChangedFile[], text: string, id?: number}} Result */

const dialog = /** @type {HTMLDialogElement} */ (byID("dialog"));
const filesShown = 200;
/** @type {Record<string, string>} */
const verbs = { add: "comes back", update: "is restored", delete: "is removed" };

/** @type {(title: string, body: import("./dom.js").Child[], confirm?: HTMLElement) => void} */
function present(title, body, confirm) {
  const cancel = button("button.cancel", confirm ? "Cancel" : "Close", () => dialog.close());
  fill(dialog, element("h2", { id: "dialog-title" }, title), body, element("div.actions", {}, cancel, confirm));
  if (!dialog.open) dialog.showModal();
  cancel.focus();
}

/** @type {(title: string, options: Options) => Promise<void>} */
export async function offerUndo(title, options) {
  try {
    preview(title, options, await call("undo", { ...options, dry_run: true }));
  } catch (error) {
    refuse(title, options, error);
  }
}

/** @type {(title: string, options: Options, planned: Result, warning?: string) => void} */
function preview(title, options, planned, warning) {
  const rows = planned.files
    .slice(0, filesShown)
    .map((file) => element("li", {}, actionMark(file.action), element("span.path", {}, oneLine(file.path)), element("span.muted", {}, verbs[file.action])));
  if (planned.files.length > filesShown) rows.push(element("li.muted", {}, `and ${plural(planned.files.length - filesShown, "more file")}`));
  const confirm = button("button.confirm", options.force ? "Overwrite and undo" : "Undo", () => {
    confirm.setAttribute("disabled", "");
    commit(title, options, planned).catch((error) => refuse(title, options, error));
  });
  const body = [
    warning && element("p.problem", {}, warning),
    element("p.said", {}, visible(planned.text)),
    rows.length > 0 && element("ul.files", {}, rows),
    element("p.muted", {}, "Nothing has changed yet. The undo is recorded too, so you can take it back."),
  ];
  present(title, body, confirm);
}

/** @type {(title: string, options: Options, planned: Result) => Promise<void>} */
async function commit(title, options, planned) {
  // The agent may have gone on while the person read the preview.
  const now = await call("undo", { ...options, dry_run: true });
  if (JSON.stringify(now) !== JSON.stringify(planned)) {
    return preview(title, options, now, "Something changed while this was open. This is what would happen now.");
  }
  /** @type {Result} */
  const done = await call("undo", options);
  dialog.close();
  const takeBack = button("button.take-back", "Take the undo back", () => offerUndo(`Take back the undo #${done.id}`, { id: done.id }));
  notify(done.text, done.id ? takeBack : undefined);
  dispatchEvent(new Event("changed"));
}

/** @type {(title: string, options: Options, error: unknown) => void} */
function refuse(title, options, error) {
  const isConflict = error instanceof Refusal && error.kind === "conflict" && !options.force;
  if (!isConflict) return present(title, [element("p.problem", {}, visible(explain(error)))]);
  const body = [
    element("p.problem", {}, `${visible(error.message)}.`),
    element("p", {}, "Undoing would overwrite that newer work. If a later call did it, you can undo that call first."),
    element("p", {}, "You can also go ahead. What is overwritten stays in the history, and taking the undo back restores it."),
  ];
  present(title, body, button("button.force", "Preview overwriting it", () => offerUndo(title, { ...options, force: true })));
}
