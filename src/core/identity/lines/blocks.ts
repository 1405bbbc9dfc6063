/**
 * Past its bound, a memory keeps one sum for each block of its oldest lines. A block ends at a line
 * whose hash says so, about one in 256, so a file that has lost its first lines has the same blocks.
 */
import { type MemoryBound, OPENING_LINES } from "../../base/limits.ts";
import { LINE_BITS, type LineHashes, mix } from "./line_hashes.ts";

/** A log of one line, repeated, has no line that ends a block. */
const MAX_BLOCK_LINES = 1024;

export function isBlock(lines: LineHashes, index: number): boolean {
  return (lines.low(index) & LINE_BITS) === 0;
}

export function hasBlocks(lines: LineHashes): boolean {
  for (let at = 0; at < lines.count; at++) if (isBlock(lines, at)) return true;
  return false;
}

export function hasForgotten(lines: LineHashes): boolean {
  for (let at = 0; at < lines.count; at++) {
    if (lines.low(at) === 0 && lines.high(at) === 0) return true;
  }
  return false;
}

/** Whether a block that starts at `start` ends with the line before `end`. */
function endsBlock(lines: LineHashes, start: number, end: number): boolean {
  return (lines.high(end - 1) & 0xff) === 0 || end - start === MAX_BLOCK_LINES;
}

function sumOf(lines: LineHashes, start: number, end: number): [low: number, high: number] {
  let [low, high] = [0, 0];
  for (let at = start; at < end; at++) {
    low = mix(low, lines.low(at));
    high = mix(high, lines.high(at)) + low | 0;
  }
  return [low & ~LINE_BITS, high];
}

/** Keeps the opening and the newest lines, and turns the rest into blocks. */
export function fold(lines: LineHashes, bound: MemoryBound): void {
  const { count } = lines;
  let start = 0;
  lines.count = 0;
  for (let end = 1; end <= count - bound.keptLines; end++) {
    const isFolded = isBlock(lines, end - 1);
    if (!isFolded && !endsBlock(lines, start, end)) continue;
    if (isFolded || start < OPENING_LINES) lines.keep(start, end);
    else lines.push(...sumOf(lines, start, end));
    start = end;
  }
  const folded = lines.count;
  let opening = 0;
  while (opening < folded && !isBlock(lines, opening)) opening++;
  if (folded - opening > bound.maxBlocks) {
    // One block that no file has stands for all that is forgotten, so that stays in doubt.
    lines.count = opening;
    lines.push(0, 0);
    lines.keep(folded - bound.maxBlocks, folded);
  }
  lines.keep(start, count);
}

/** Gives a function to call after each line is added to `fresh`. It folds the blocks that `old` has. */
export function foldingLike(old: LineHashes, fresh: LineHashes): () => void {
  const unmet = new Map<string, number>();
  for (let at = 0; at < old.count; at++) {
    if (isBlock(old, at)) unmet.set(old.key(at), (unmet.get(old.key(at)) ?? 0) + 1);
  }
  let start = 0;
  return () => {
    if (unmet.size === 0 || !endsBlock(fresh, start, fresh.count)) return;
    const sum = sumOf(fresh, start, fresh.count);
    const left = unmet.get(sum.join(" "));
    if (left && start >= OPENING_LINES) {
      unmet.set(sum.join(" "), left - 1);
      fresh.count = start;
      fresh.push(...sum);
    }
    start = fresh.count;
  };
}
