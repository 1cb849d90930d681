// Serves fff's grep and glob, a line of JSON at a time, for the benchmark. The first
// line that it prints says that its index is ready. It times each call itself.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { FileFinder } from "@ff-labs/fff-node";

/**
 * @template T
 * @param {import("@ff-labs/fff-node").Result<T>} result
 * @returns {T}
 */
function must(result) {
  if (!result.ok) throw new Error(result.error);
  return result.value;
}

const finder = must(FileFinder.create({ basePath: process.argv[2] }));
while (!must(finder.getScanProgress()).isWarmupComplete) await sleep(10);
console.log("{}");

// It counts only the matches that it returns, so it is asked for them all.
const all = 1_000_000;
for await (const line of createInterface({ input: process.stdin })) {
  /** @type {{pattern: string, mode: "plain" | "regex" | "glob"}} */
  const { pattern, mode } = JSON.parse(line);
  const start = performance.now();
  const found =
    mode === "glob"
      ? finder.glob(pattern, { pageSize: all })
      : finder.grep(pattern, { mode, smartCase: false, pageSize: all, maxMatchesPerFile: all, maxFileSize: 1 << 30 });
  console.log(JSON.stringify({ ms: performance.now() - start, total: must(found).items.length }));
}
finder.destroy();
