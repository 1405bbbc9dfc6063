/** A file set against the lines that were read from a log. */
import { type Content, type Fingerprint, printOf } from "../../files/content.ts";
import type { Remembered } from "../cursor.ts";
import type { Likeness } from "../facts.ts";
import { align, type Alignment, Fate } from "./align.ts";
import { hasForgotten } from "./blocks.ts";
import type { KnownSpool, OldLines } from "./memory.ts";
import { type FreshLines, scanLike } from "./scan.ts";
import { NONE } from "./twins.ts";

export interface Comparison extends Alignment {
  old: OldLines;
  fresh: FreshLines;
  /** Of the file as it was before its lines were read. */
  print: Fingerprint;
}

/** For a file that has shrunk since it was measured. */
const NO_FILE_HAS_THIS: Fingerprint = { bytes: 0, head: 0, hash: "" };

/** Null if the memory of those logs is missing or damaged. */
export async function compareLines(
  spool: KnownSpool,
  content: Content,
  size: number,
  logs: readonly Remembered[],
): Promise<Comparison | null> {
  const old = spool.memory.recall(logs);
  if (!old) return null;
  const print = await printOf(spool.seams.hash, content, size) ?? NO_FILE_HAS_THIS;
  const fresh = await scanLike(spool, content, size, old.hashes, logs.some((log) => log.isText));
  return { old, fresh, print, ...align(old, fresh.hashes, fresh.mayProve) };
}

/** Where line `line` of the file starts, or the white space before it. */
export function startOf({ fresh }: Comparison, line: number): number {
  return fresh.endOf(line - 1);
}

export function likenessOf(comparison: Comparison): Likeness {
  const { old, fresh, counterparts, fates, proof, reachesEnd, boundary } = comparison;
  const { count } = fresh.hashes;
  let opening = 0;
  while (opening < Math.min(count, old.hashes.count)) {
    if (!old.hashes.same(opening, fresh.hashes, opening)) break;
    opening++;
  }
  const shared = counterparts.reduce((sum, twin) => twin === NONE ? sum : sum + 1, 0);
  const isOnlyStart = shared === count && !reachesEnd;
  // Each run of a program may open with the same ten lines, and end in the same stack trace.
  const isRestart = fresh.isUntimed && shared === opening && 2 * opening < old.hashes.count &&
    !isOnlyStart;
  const isOwn = (twin: number, line: number): boolean => twin !== NONE && fresh.mayProve(line);
  const isChance = 2 * shared < count && !fresh.isUntimed && !proof && !counterparts.some(isOwn);
  // A line in a missing block's place is a change too, unless that block was only forgotten.
  const firstNew = hasForgotten(old.hashes) ? fates.indexOf(Fate.NEW) : counterparts.indexOf(NONE);
  return {
    proof: isRestart ? null : proof,
    isUntimed: fresh.isUntimed,
    read: old.hashes.count,
    shared: isChance ? 0 : shared,
    sharesMost: !isChance && comparison.anchored > 0 && 2 * shared >= old.hashes.count,
    opening: isChance ? 0 : opening,
    isOnlyStart,
    reachesEnd,
    firstNewLineAt: firstNew < 0 ? Infinity : startOf(comparison, firstNew),
    appendedAt: startOf(comparison, boundary),
  };
}
