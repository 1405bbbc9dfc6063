/** Lines up a file's lines with those that were read from a log. Nothing here does any I/O. */
import { PROOF_LINES } from "../../base/limits.ts";
import type { Likeness } from "../facts.ts";
import { hasBlocks, isBlock } from "./blocks.ts";
import type { LineHashes } from "./line_hashes.ts";
import type { OldLines } from "./memory.ts";
import { NONE, Twins } from "./twins.ts";

/** What a line of the file is, if the file is that log. They are numbers, to fit a byte each. */
export const Fate = { NEW: 0, OLD: 1, IN_DOUBT: 2 } as const;
export type Fate = typeof Fate[keyof typeof Fate];

export interface Alignment extends Pick<Likeness, "proof" | "reachesEnd"> {
  /** For each line of the file, the old line that it stands for, or `NONE`. */
  counterparts: Int32Array;
  fates: Uint8Array;
  /** The lines before this one end in one that occurs once in the log, so they are placed surely. */
  anchored: number;
  /** The lines from this one on were appended since. */
  boundary: number;
}

export function align(
  old: OldLines,
  fresh: LineHashes,
  mayProve: (line: number) => boolean,
): Alignment {
  const twins = new Twins(old.hashes);
  const counterparts = new Int32Array(fresh.count).fill(NONE);
  const fates = new Uint8Array(fresh.count);

  // Lines that occur once in the log can be nowhere else. The latest of them is the anchor.
  let [latest, anchored] = [NONE, 0];
  for (let line = 0; line < fresh.count; line++) {
    const twin = counterparts[line] = twins.takeUnique(fresh, line);
    if (twin > latest) [latest, anchored] = [twin, line + 1];
  }
  const hasUniqueProof = hasRunInOrder(counterparts, mayProve, 0, fresh.count);
  const isHeadProven = hasRunInOrder(counterparts, mayProve, 0, anchored);
  const isTailProven = hasRunInOrder(counterparts, mayProve, anchored, fresh.count);

  // Repeated lines after the anchor are old only as far as they follow it as they did.
  const { boundary, reachesEnd } = walk(old, fresh, twins, latest + 1, anchored, (twin, line) => {
    counterparts[line] = twins.take(twin);
  });

  // A producer only appends, so before the boundary any line with a twin to spare is old.
  let firstKept = old.hashes.count;
  for (let line = boundary - 1, next = NONE; line >= 0; line--) {
    if (counterparts[line] === NONE) counterparts[line] = twins.takeLike(fresh, line, next - 1);
    if (counterparts[line] === NONE) continue;
    next = counterparts[line]!;
    firstKept = Math.min(firstKept, next);
    fates[line] = Fate.OLD;
  }

  // After it, such a line was either moved there or written again. If the log's start was trimmed
  // off and its twin with it, as a heartbeat's would be, it was written again.
  const isTrim = isHeadProven && !isTailProven;
  for (let line = boundary; line < fresh.count; line++) {
    if (counterparts[line] === NONE) counterparts[line] = twins.takeLike(fresh, line, NONE);
    if (isTrim && counterparts[line]! < firstKept) counterparts[line] = NONE;
    if (counterparts[line] !== NONE) fates[line] = Fate.IN_DOUBT;
  }
  doubtBesideBlocks(old.hashes, counterparts, fates, twins);
  if (fates.includes(Fate.IN_DOUBT) && hasBlocks(old.hashes)) {
    // A heartbeat of a missing block may have taken this one's twin.
    for (let line = fates.findLastIndex((fate) => fate !== Fate.NEW); line >= 0; line--) {
      if (fates[line] === Fate.NEW && twins.has(fresh, line)) fates[line] = Fate.IN_DOUBT;
    }
  }

  const proof = hasUniqueProof
    ? "unique_lines"
    : differsOnlyInParked(old, fresh, twins)
    ? "parked_lines"
    : null;
  twins.free();
  return { counterparts, fates, anchored, boundary, reachesEnd, proof };
}

/** Whether enough of the counterparts rise, next to each other or not. */
function hasRunInOrder(
  counterparts: Int32Array,
  mayProve: (line: number) => boolean,
  from: number,
  to: number,
): boolean {
  // For each length, the lowest number that a rising run of that length ends in.
  const ends: number[] = [];
  for (let line = from; line < to; line++) {
    const twin = counterparts[line]!;
    if (twin === NONE || !mayProve(line)) continue;
    const length = ends.findIndex((end) => end > twin);
    ends[length < 0 ? ends.length : length] = twin;
    if (ends.length === PROOF_LINES) return true;
  }
  return false;
}

/** Goes down both sides while they agree, stepping over parked lines and what has replaced them. */
function walk(
  old: OldLines,
  fresh: LineHashes,
  twins: Twins,
  twin: number,
  line: number,
  agree: (twin: number, line: number) => void,
): { boundary: number; reachesEnd: boolean } {
  let boundary = line;
  for (let isInMend = false; twin < old.hashes.count;) {
    if (line < fresh.count && old.hashes.same(twin, fresh, line)) {
      agree(twin++, line++);
      boundary = line;
      isInMend = false;
    } else if (isInMend && line < fresh.count && !twins.has(fresh, line)) {
      line++;
    } else if (old.wasParked(twin)) {
      twin++;
      isInMend = true;
    } else {
      break;
    }
  }
  return { boundary, reachesEnd: twin === old.hashes.count };
}

function differsOnlyInParked(old: OldLines, fresh: LineHashes, twins: Twins): boolean {
  let agreed = 0;
  const { reachesEnd } = walk(old, fresh, twins, 0, 0, () => agreed++);
  return reachesEnd && agreed > 0 && agreed < old.hashes.count;
}

/**
 * Where a block has gone missing, the lines in its place may be its own, changed or not. A heartbeat
 * among them may have found a twin anywhere, so only lines that occur once say where that place is.
 */
function doubtBesideBlocks(
  old: LineHashes,
  counterparts: Int32Array,
  fates: Uint8Array,
  twins: Twins,
): void {
  const isAnchor = (twin: number): boolean =>
    twin !== NONE && twins.isTaken(twin) && !twins.isRepeated(twin);
  const isBesideMissingBlock = (from: number, step: number): boolean => {
    for (let twin = from + step; twin >= 0 && twin < old.count && !isAnchor(twin); twin += step) {
      if (isBlock(old, twin) && !twins.isTaken(twin)) return true;
    }
    return false;
  };
  for (const [step, first, edge] of [[-1, fates.length - 1, old.count], [1, 0, NONE]] as const) {
    let isInDoubt = isBesideMissingBlock(edge, step);
    for (let line = first; line >= 0 && line < fates.length; line += step) {
      const twin = counterparts[line]!;
      if (isAnchor(twin)) isInDoubt = isBesideMissingBlock(twin, step);
      else if (isInDoubt && twin === NONE) fates[line] = Fate.IN_DOUBT;
    }
  }
}
