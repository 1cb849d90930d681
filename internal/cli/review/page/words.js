// Finds the words that differ between a line and the one that replaces it.

const longestLine = 300; // in words, since the work grows with the square

/** @type {(text: string) => string[]} */
const split = (text) => text.match(/[\p{L}\p{N}_]+|\s+|./gsu) ?? [];

/**
 * Says of each character of the two lines whether it changed. Lines that have little in
 * common get no marks, which would only be noise.
 * @type {(before: string, after: string) => [boolean[], boolean[]]}
 */
export function changedWords(before, after) {
  const old = split(before);
  const now = split(after);
  if (Math.max(old.length, now.length) > longestLine) return [[], []];

  // common[i][j] is how many characters old[i…] and now[j…] can share.
  const common = Array.from({ length: old.length + 1 }, () => new Uint32Array(now.length + 1));
  for (let i = old.length - 1; i >= 0; i--) {
    for (let j = now.length - 1; j >= 0; j--) {
      const together = old[i] === now[j] ? common[i + 1][j + 1] + old[i].length : 0;
      common[i][j] = Math.max(together, common[i + 1][j], common[i][j + 1]);
    }
  }
  /** @type {[boolean[], boolean[]]} */
  const marks = [[], []];
  /** @type {(side: number, word: string, changed: boolean) => void} */
  const note = (side, word, changed) => void marks[side].push(...Array(word.length).fill(changed));
  let shared = 0;
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    if (old[i] === now[j]) {
      shared += old[i].trim().length;
      note(0, old[i++], false);
      note(1, now[j++], false);
    } else if (j === now.length || (i < old.length && common[i + 1][j] >= common[i][j + 1])) {
      note(0, old[i++], true);
    } else {
      note(1, now[j++], true);
    }
  }
  const shorter = Math.min(...[before, after].map((text) => text.replace(/\s/g, "").length));
  return shared * 3 >= shorter ? marks : [[], []];
}
