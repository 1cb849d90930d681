/**
 * @typedef {{path: string, action: string}} ChangedFile
 * @typedef {{id: number, time: string, name: string, command?: string, files: ChangedFile[],
 *   ignored?: ChangedFile[], git?: string[], outside?: string[], toolset?: string,
 *   undone: boolean, undoes?: number[]}} Entry
 * @typedef {{mime_type: string, data: string}} Picture
 * @typedef {ChangedFile & {ignored?: boolean, added: number, removed: number, diff?: string,
 *   before?: Picture, after?: Picture, notes?: string[]}} ComparedFile
 * @typedef {{since?: number, until?: number}} Span
 * @typedef {{node: HTMLElement, refresh: () => Promise<void>}} View
 */

/** A failure that loomtools reported, as opposed to one of the connection. */
export class Refusal extends Error {
  /** @param {{kind: string, message: string, hint?: string}} error */
  constructor(error) {
    super(error.message);
    this.kind = error.kind;
    this.hint = error.hint ?? "";
  }
}

/**
 * Calls a method of the Go API.
 * @param {string} name
 * @param {object} [options]
 * @returns {Promise<any>}
 */
export async function call(name, options = {}) {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(options) });
  if (!response.ok) throw new Error(await response.text());
  const reply = await response.json();
  if (reply.error) throw new Refusal(reply.error);
  return reply.result;
}

/** @type {(error: unknown) => string} */
export function explain(error) {
  if (error instanceof Refusal) return `${error.message}. ${error.hint}`.trim();
  return "loomtools review has stopped. Run it again, and open the new address.";
}

/** @type {() => Promise<number>} The id of the newest entry, or 0. */
export const newestID = async () => (await call("history", { limit: 1 })).entries[0]?.id ?? 0;
