/** Writes the cache that `quiet.ts` reads, by watching a pass that may only look. */
import { errnoOf } from "../../core/base/errors.ts";
import { withFile, writeFully } from "../../core/base/io.ts";
import type { Files, Seams } from "../../core/base/seams.ts";
import { encode, toJson } from "../../core/base/text.ts";
import type { PassReport } from "../../core/protocol/tally.ts";
import { host } from "../../host/mod.ts";
import { cachePath, describeStat, hashCommandLine, type QuietCache } from "./quiet.ts";

type Seen = Pick<QuietCache, "stats" | "realPaths" | "listings">;

const MAX_NAMES = 4096;
const NOT_QUIET = new Error("The pass would do more than look");

export async function cacheIfQuiet(
  args: readonly string[],
  jsonGoesTo: QuietCache["output"]["stream"] | null,
  pass: (seams: Seams) => Promise<PassReport>,
): Promise<void> {
  const { files, random, clock } = host;
  const path = cachePath(args);
  if (path === null) return;
  const salt = random.hex(16);
  const hash = hashCommandLine(salt, args);
  const seen: Seen = { stats: {}, realPaths: {}, listings: {} };
  try {
    // The cache's own name must be in the listing that it records.
    if (files.stat(path) === null) files.open(path, "create").close();
    const sinceMs = clock.nowMs();
    const report = await pass({ ...host, files: watching(seen) });
    const { status, problems, exitStatus, retryInSeconds = 0 } = report;
    if (problems.length > 0 || status !== "idle" && status !== "waiting") return;
    // The seconds were rounded up.
    const waits = status === "idle"
      ? undefined
      : { sinceMs, untilMs: sinceMs + (retryInSeconds - 1) * 1000 };
    const output = {
      stream: jsonGoesTo ?? "stdout",
      text: jsonGoesTo ? `${toJson(report)}\n` : "",
      exitStatus,
    };
    forgetUnlisted(seen);
    const bytes = encode(
      toJson({ salt, hash, output, waits, ...seen } satisfies QuietCache) + "\n",
    );
    withFile(files, path, "create", (file) => writeFully(file, bytes, null));
  } catch (error) {
    if (error !== NOT_QUIET && errnoOf(error) === null) throw error;
  }
}

/** A stat of a missing file throws, which is slow. If `a` is listed without `b`, `a/b/c` needs none. */
function forgetUnlisted({ stats, listings }: Seen): void {
  const missing = Object.keys(stats).filter((path) => stats[path] === "");
  for (const [directory, names] of Object.entries(listings)) {
    for (const path of missing.filter((path) => path.startsWith(`${directory}/`))) {
      const [name = ""] = path.slice(directory.length + 1).split("/");
      if (!["", ".", "..", ...names].includes(name)) delete stats[path];
    }
  }
}

function watching({ stats, realPaths, listings }: Seen): Files {
  const { files } = host;
  const refuse = (): never => {
    throw NOT_QUIET;
  };
  const stat: Files["stat"] = (path) => {
    const found = files.stat(path);
    stats[path] ??= describeStat(found);
    return found;
  };
  return {
    stat,
    // What a claim means changes with time, and with who is alive.
    readAll: (path) => path.endsWith(".claim") ? refuse() : (stat(path), files.readAll(path)),
    realPath: (path) => realPaths[path] ??= files.realPath(path),
    names: (path) => stat(path) ? listings[path] ??= files.names(path) : files.names(path),
    async *list(path) {
      const names: string[] = [];
      listings[path] ??= names;
      for await (const entry of files.list(path)) {
        if (names.push(entry.name) > MAX_NAMES) refuse();
        yield entry;
      }
    },
    tryLock: files.tryLock,
    // Recovery syncs directories, and clears away what a claim may have left.
    open: (path, mode) =>
      files.stat(path)?.kind === "directory" ? files.open(path, mode) : refuse(),
    remove: (path) => stat(path) ? refuse() : files.remove(path),
    rename: refuse,
    makeDirectory: refuse,
    setMode: refuse,
    gunzip: refuse,
    unpack: refuse,
  };
}
