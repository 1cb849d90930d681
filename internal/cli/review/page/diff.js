// Draws unified hunks as a table, in one column or two.
import { button, element, fill, plural, visible } from "./dom.js";
import { highlighter } from "./highlight.js";
import { changedWords } from "./words.js";

/**
 * A line of a hunk. `classes` has the highlighting of each character, and `marked` says
 * which of them changed.
 * @typedef {{sign: string, text: string, before?: number, after?: number, lacksNewline?: boolean,
 *   classes?: string[], marked?: boolean[]}} Line
 * @typedef {{header: string, lines: Line[]}} Hunk
 */

const rowsAtOnce = 2000;
const longestColoured = 2000; // characters in a line

/** @type {(diff: string) => Hunk[]} */
function parse(diff) {
  /** @type {Hunk[]} */
  const hunks = [];
  let before = 0;
  let after = 0;
  for (const raw of diff.split("\n")) {
    const start = /^@@ -(\d+)(?:,\d+)? \+(\d+)/.exec(raw);
    const lines = hunks.at(-1)?.lines ?? [];
    const sign = raw[0];
    if (start) {
      hunks.push({ header: raw, lines: [] });
      [before, after] = [Number(start[1]), Number(start[2])];
    } else if (sign === "\\" && lines.length > 0) {
      lines[lines.length - 1].lacksNewline = true;
    } else if (sign) {
      lines.push({ sign, text: raw.slice(1), before: sign === "+" ? undefined : before++, after: sign === "-" ? undefined : after++ });
    }
  }
  // A carriage return is worth seeing only where it is not simply the file's line ending.
  const all = hunks.flatMap((hunk) => hunk.lines);
  const isCRLF = all.every((line) => line.text.endsWith("\r") || line.lacksNewline);
  for (const line of all) line.text = visible(isCRLF ? line.text.replace(/\r$/, "") : line.text);
  return hunks;
}

/** @type {(lines: Line[]) => [Line | undefined, Line | undefined][]} Puts each removed line beside the one that replaces it. */
function pairUp(lines) {
  /** @type {[Line | undefined, Line | undefined][]} */
  const pairs = [];
  let unpaired = 0; // the first pair that has only a removed line
  for (const line of lines) {
    if (line.sign === "+" && unpaired < pairs.length) {
      pairs[unpaired++][1] = line;
      continue;
    }
    pairs.push([line.sign === "+" ? undefined : line, line.sign === "-" ? undefined : line]);
    if (line.sign !== "-") unpaired = pairs.length;
  }
  return pairs;
}

/** @type {(path: string, hunk: Hunk) => void} */
function colour(path, hunk) {
  const colourOld = highlighter(path);
  const colourNew = highlighter(path);
  for (const line of hunk.lines.filter((each) => each.text.length <= longestColoured)) {
    if (line.sign !== "+") line.classes = colourOld(line.text);
    if (line.sign !== "-") line.classes = colourNew(line.text);
  }
  for (const [old, now] of pairUp(hunk.lines)) {
    if (old?.classes && now?.classes && old !== now) [old.marked, now.marked] = changedWords(old.text, now.text);
  }
}

/** @type {(line: Line) => (Node | string)[]} */
function pieces(line) {
  const { text, classes = [], marked = [] } = line;
  const nodes = [];
  let start = 0;
  for (let end = 1; end <= text.length; end++) {
    if (end < text.length && classes[end] === classes[start] && marked[end] === marked[start]) continue;
    const tag = (marked[start] ? "mark" : "span") + (classes[start] ? `.${classes[start]}` : "");
    nodes.push(tag === "span" ? text.slice(start, end) : element(tag, {}, text.slice(start, end)));
    start = end;
  }
  if (line.lacksNewline) nodes.push(element("span.no-newline", {}, "no newline at the end"));
  return nodes;
}

/** @type {(line?: Line) => string} */
const kindOf = (line) => (line ? ({ "+": "ins", "-": "del" }[line.sign] ?? "same") : "blank");
/** @type {(line: Line | undefined, number?: number) => HTMLElement} */
const numberCell = (line, number) => element(`td.n.${kindOf(line)}`, {}, number ? String(number) : "");
/** @type {(line?: Line) => HTMLElement} */
const textCell = (line) => element(`td.text.${kindOf(line)}`, {}, line && pieces(line));

/** @type {(path: string, hunks: Hunk[], split: boolean) => Generator<HTMLElement>} */
function* rows(path, hunks, split) {
  for (const hunk of hunks) {
    colour(path, hunk);
    yield element("tr.hunk", {}, element("td", { colSpan: split ? 4 : 3 }, hunk.header));
    if (split) {
      for (const [old, now] of pairUp(hunk.lines)) {
        yield element("tr", {}, numberCell(old, old?.before), textCell(old), numberCell(now, now?.after), textCell(now));
      }
    } else {
      for (const line of hunk.lines) {
        yield element("tr", {}, numberCell(line, line.before), numberCell(line, line.after), textCell(line));
      }
    }
  }
}

/** @type {(path: string, diff: string, split: boolean) => HTMLElement} */
export function diffTable(path, diff, split) {
  const columns = (split ? ["n", "text", "n", "text"] : ["n", "n", "text"]).map((name) => element(`col.${name}`));
  const body = element("tbody");
  const rest = element("div");
  const pending = rows(path, parse(diff), split);
  const showMore = () => {
    for (let count = 0; count < rowsAtOnce; count++) {
      const row = pending.next();
      if (row.done) return fill(rest);
      body.append(row.value);
    }
    fill(rest, button("button.more", `Show up to ${plural(rowsAtOnce, "more line")}`, showMore));
  };
  showMore();
  return element("div", {}, element(split ? "table.diff.split" : "table.diff", {}, element("colgroup", {}, columns), body), rest);
}
