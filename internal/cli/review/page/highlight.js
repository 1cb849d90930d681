// Colours comments, strings, numbers, keywords and calls. It sees only a hunk, so one that
// starts inside a long comment or string is coloured as code.

/**
 * `line` starts a comment to the end of the line, and `blocks` may span lines.
 * @typedef {{files: RegExp, line?: string, blocks?: string[][], words?: string, quotes?: string}} Language
 */

const cComment = ["/*", "*/", "comment"];
const backquote = ["`", "`", "string"];
const flow = "break continue else for if return while true false";
const cWords = `${flow} case catch class const default do enum new null static switch this throw try void`;

/** @type {Language[]} */
const languages = [
  {
    files: /\.go$/, line: "//", blocks: [cComment, backquote],
    words: `${flow} case chan const default defer func go goto import interface map nil package range select struct switch type var`,
  },
  {
    files: /\.([cm]?[jt]sx?|vue|svelte)$/, line: "//", blocks: [cComment, backquote],
    words: `${cWords} as async await export extends finally from function import in instanceof interface let of type typeof undefined var yield`,
  },
  {
    files: /\.(c|h|cc|cpp|hpp|cs|java|kt|swift|scala|dart|php|proto|zig)$/, line: "//", blocks: [cComment],
    words: `${cWords} bool char define double extends final float fun func goto import include int let long namespace package private protected public sizeof struct template typedef unsigned using val var NULL`,
  },
  {
    files: /\.rs$/, line: "//", blocks: [cComment], quotes: '"',
    words: `${flow} as async await const crate dyn enum fn impl in let loop match mod move mut pub ref self Self static struct trait type unsafe use where`,
  },
  {
    files: /\.pyi?$/, line: "#", blocks: [['"""', '"""', "string"], ["'''", "'''", "string"]],
    words: `${flow} and as assert async await class def del elif except finally from import in is lambda not or pass raise try with yield None True False`,
  },
  { files: /\.(rb|rake)$/, line: "#", words: `${flow} begin class def do elsif end ensure module nil require rescue self unless when yield` },
  { files: /(\.(sh|bash|zsh|mk)|Makefile|(Docker|Container)file)$/, line: "#", words: `${flow} case do done elif esac export fi function in local then until` },
  { files: /\.(ya?ml|toml|ini|cfg|env)$/, line: "#", quotes: '"', words: "true false null" },
  { files: /\.(jsonc?|ipynb|mod)$/, line: "//", quotes: '"', words: "true false null" },
  { files: /\.(s?css|less)$/, blocks: [cComment] },
  { files: /\.(html?|xml|svg)$/, blocks: [["<!--", "-->", "comment"]], quotes: '"' },
  { files: /\.sql$/, line: "--", blocks: [cComment], words: "SELECT FROM WHERE AND OR NOT NULL JOIN ON CREATE TABLE INSERT INTO VALUES UPDATE SET DELETE" },
];

const token = /(["'])(?:\\.|(?!\1)[^\\])*\1|[\p{L}_$][\p{L}\p{N}_$]*|\d[\w.]*|[^]/uy;

/**
 * Returns a function that takes a file's lines in turn, and gives the class of each character.
 * @type {(path: string) => (text: string) => string[]}
 */
export function highlighter(path) {
  const language = languages.find((each) => each.files.test(path));
  if (!language) return () => [];
  const { line, blocks = [], words = "", quotes = `"'` } = language;
  const keywords = new Set(words.split(" "));
  /** @type {string[] | undefined} the block that the line before left open */
  let open;

  /** @type {(text: string, at: number) => [number, string]} the end of the token at a place, and its class */
  function next(text, at) {
    const starting = open ? undefined : blocks.find(([start]) => text.startsWith(start, at));
    const block = open ?? starting;
    if (block) {
      const close = text.indexOf(block[1], at + (starting?.[0].length ?? 0));
      open = close < 0 ? block : undefined;
      return [close < 0 ? text.length : close + block[1].length, block[2]];
    }
    const isInWord = line === "#" && at > 0 && /\S/.test(text[at - 1]);
    if (line && text.startsWith(line, at) && !isInWord) return [text.length, "comment"];
    token.lastIndex = at;
    const [word, quote] = /** @type {RegExpExecArray} */ (token.exec(text));
    const end = at + word.length;
    if (quote) return quotes.includes(quote) ? [end, "string"] : [at + 1, ""];
    if (keywords.has(word)) return [end, "keyword"];
    if (/^\d/.test(word)) return [end, "constant"];
    return [end, text[end] === "(" && /^[\p{L}_$]/u.test(word) ? "call" : ""];
  }

  return (text) => {
    const classes = Array(text.length);
    for (let at = 0; at < text.length; ) {
      const [end, name] = next(text, at);
      classes.fill(name, at, end);
      at = end;
    }
    return classes;
  };
}
