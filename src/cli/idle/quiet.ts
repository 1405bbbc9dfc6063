/**
 * The shortcut for a tick with nothing to do, which is most ticks.
 *
 * A pass is a function of what it sees through its seams. So a drain that leaves nothing to do
 * stores all that an idle pass looks at, and the same command line need only look at those things
 * again, without loading the rest of the program. If that cache is missing, damaged or
 * different in any way, the real pass runs.
 */
import manifest from "../../../deno.json" with { type: "json" };
import { checksum } from "../../core/base/checksum.ts";
import type { Stat } from "../../core/base/seams.ts";
import { encode } from "../../core/base/text.ts";
import { files } from "../../host/files.ts";

export interface QuietCache {
  salt: string;
  /** Of the command line, which may hold secrets. It is too short to give one away. */
  hash: number;
  /** What the idle pass printed, and where. */
  output: { stream: "stdout" | "stderr"; text: string; exitStatus: number };
  /** If records wait for a back-off: from when and until when that is sure to last. */
  waits?: { sinceMs: number; untilMs: number } | undefined;
  /** Each by path. */
  stats: Record<string, string>;
  realPaths: Record<string, string>;
  listings: Record<string, string[]>;
}

/** Those before `--`. The rest are a command's. */
export function ownArguments(args: readonly string[]): readonly string[] {
  return args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
}

/** Only for the plain form `drain SPOOL …`, with nobody watching. */
export function cachePath(args: readonly string[]): string | null {
  const [command, spool = "-"] = args;
  const isPlain = command === "drain" && spool[0] !== "-" && !Deno.stderr.isTerminal() &&
    !args.some((arg) => /^--(config|(state|route)=)/.test(arg));
  if (!isPlain) return null;
  const own = ownArguments(args);
  const after = (flag: string): string | undefined =>
    own.includes(flag) ? own[own.indexOf(flag) + 1] : undefined;
  const state = after("--state") ??
    (files.stat(`${spool}/`)?.kind === "directory" ? `${spool}/.spoolbox` : `${spool}.spoolbox`);
  return `${state}/routes/${after("--route") ?? "default"}/quiet.json`;
}

export function hashCommandLine(salt: string, args: readonly string[]): number {
  return checksum(encode(JSON.stringify([salt, manifest.version, Deno.uid(), args])));
}

/** A directory's entries are compared by name, so its mtime says nothing more. */
export function describeStat(stat: Stat | null): string {
  if (stat === null) return "";
  const { kind, id, mode, uid, gid, size, mtimeMs } = stat;
  return `${id} ${mode} ${uid} ${gid} ${size} ${kind === "directory" ? kind : mtimeMs}`;
}

/** What to print if this tick has nothing to do; null if it may have. */
export function quietOutput(args: readonly string[]): QuietCache["output"] | null {
  try {
    const path = cachePath(args);
    const stat = path === null ? null : files.stat(path);
    if (path === null || stat?.kind !== "file" || stat.uid !== Deno.uid()) return null;
    const cache: QuietCache = JSON.parse(Deno.readTextFileSync(path));
    const { salt, hash, output, waits, stats, realPaths, listings } = cache;
    // The stats come before the listings, so a directory that has grown huge is never loaded.
    const isSame = Object.keys(realPaths).every((p) => files.realPath(p) === realPaths[p]) &&
      Object.keys(stats).every((p) => describeStat(files.stat(p)) === stats[p]) &&
      Object.keys(listings).every((p) => files.names(p).join("/") === listings[p]!.join("/"));
    if (!isSame || hash !== hashCommandLine(salt, args)) return null;
    if (!waits) return output;
    const now = Date.now();
    const seconds = `"retryInSeconds":${Math.ceil((waits.untilMs - now) / 1000) + 1}`;
    const text = output.text.replace(/"retryInSeconds":\d+/, seconds);
    return waits.sinceMs <= now && now < waits.untilMs ? { ...output, text } : null;
  } catch {
    // Whatever is wrong, the real pass will name it.
    return null;
  }
}
