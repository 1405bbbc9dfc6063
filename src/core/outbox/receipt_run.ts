/**
 * A run: receipts sorted by name, in a file that is written once. Lines have one width and are
 * checked in blocks, so finding one reads a header and a block, however long the history.
 */
import * as z from "zod/mini";
import { sumText } from "../checksum.ts";
import { unless } from "../errors.ts";
import { readFully, writeSynced } from "../io.ts";
import type { Seams } from "../seams.ts";
import { Count, damaged, seal, unseal } from "../state/sealed.ts";
import { decode, encode } from "../text.ts";

/** A line is `NAME VALUE TIME`: a hash, a padded word, and seconds since the epoch. */
export const NAME_LENGTH = 28;
export const VALUE_LENGTH = 16;
export const TIME_LENGTH = 11;
export const LINE_BYTES = NAME_LENGTH + VALUE_LENGTH + TIME_LENGTH + 3;
const BLOCK_BYTES = 256 * LINE_BYTES;

export const RunSchema = z.object({
  number: Count,
  count: Count,
  /** How many of them are ids. */
  ids: Count,
  newestAt: z.number(),
  headerBytes: Count,
});
export type Run = z.infer<typeof RunSchema>;

/** Each block's first name, end to end, and each block's CRC-32. */
const HeaderSchema = z.object({ firsts: z.string(), sums: z.string() });

export function runPath(directory: string, run: Pick<Run, "number">): string {
  return `${directory}/${run.number}.run`;
}

function compareNames(a: Uint8Array, atA: number, b: Uint8Array, atB: number): number {
  let i = 0;
  while (i < NAME_LENGTH - 1 && a[atA + i] === b[atB + i]) i++;
  return a[atA + i]! - b[atB + i]!;
}

/** The places of names that stand `stride` apart, in their order. Equal ones keep theirs. */
export function sortedPlaces(names: Uint8Array, stride: number): Uint32Array {
  const count = names.length / stride;
  // Sorting numbers is many times faster than sorting names, and hashes seldom share a start.
  const keys = new Float64Array(count).map((_, index) => {
    let start = 0;
    for (let at = index * stride; at < index * stride + 7; at++) {
      start = start * 16 + (names[at]! & 15) + (names[at]! >> 6) * 9;
    }
    return start * count + index;
  });
  const places = new Uint32Array(keys.sort().map((key) => key % count * stride));
  for (let i = 1; i < count; i++) {
    const place = places[i]!;
    let j = i;
    for (; j > 0 && compareNames(names, places[j - 1]!, names, place) > 0; j--) {
      places[j] = places[j - 1]!;
    }
    places[j] = place;
  }
  return places;
}

/** Sorts lines, keeping of each name only the last. */
export function sortedLines(lines: Uint8Array): Uint8Array {
  const sorted = new Uint8Array(lines.length);
  let end = 0;
  for (const place of sortedPlaces(lines, LINE_BYTES)) {
    if (end > 0 && compareNames(sorted, end - LINE_BYTES, lines, place) === 0) end -= LINE_BYTES;
    for (let i = 0; i < LINE_BYTES; i++) sorted[end++] = lines[place + i]!;
  }
  return sorted.subarray(0, end);
}

/** Gives the length of the header. */
export function writeRun({ files, hash }: Seams, path: string, sorted: Uint8Array): number {
  const header = { firsts: "", sums: "" };
  for (let at = 0; at < sorted.length; at += BLOCK_BYTES) {
    header.firsts += decode(sorted.subarray(at, at + NAME_LENGTH));
    header.sums += sumText(hash.crc32(sorted.subarray(at, at + BLOCK_BYTES), 0));
  }
  const first = seal(header);
  writeSynced(files, path, [first, sorted]);
  return first.length;
}

/** Calls `found` with the line of each name that the run has. `places` has the names in order. */
export function searchRun(
  seams: Seams,
  directory: string,
  run: Run,
  { names, places }: { names: Uint8Array; places: Uint32Array },
  found: (line: string) => void,
): void {
  withBlocks(seams, directory, run, (firsts, readBlock) => {
    let block: Uint8Array = new Uint8Array();
    let next = 0;
    let at = 0;
    for (const place of places) {
      const passed = next;
      while (next < firsts.length && compareNames(firsts, next, names, place) <= 0) {
        next += NAME_LENGTH;
      }
      if (next > passed) [block, at] = [readBlock(next / NAME_LENGTH - 1), 0];
      let order = -1;
      while (at < block.length && (order = compareNames(block, at, names, place)) < 0) {
        at += LINE_BYTES;
      }
      if (order === 0) found(decode(block.subarray(at, at + LINE_BYTES - 1)));
    }
  });
}

/** All its lines, checked. */
export function readRun(seams: Seams, directory: string, run: Run): Uint8Array {
  const lines = new Uint8Array(run.count * LINE_BYTES);
  withBlocks(seams, directory, run, (_, readBlock) => {
    for (let at = 0; at < lines.length; at += BLOCK_BYTES) {
      lines.set(readBlock(at / BLOCK_BYTES), at);
    }
  });
  return lines;
}

function withBlocks(
  { files, hash }: Seams,
  directory: string,
  run: Run,
  use: (firsts: Uint8Array, readBlock: (index: number) => Uint8Array) => void,
): void {
  const path = runPath(directory, run);
  const file = unless("ENOENT", () => files.open(path, "read"));
  if (file === null) throw damaged(path, "It is missing");
  try {
    const header = unseal(path, readFully(file, new Uint8Array(run.headerBytes), 0), HeaderSchema);
    if (file.stat().size !== run.headerBytes + run.count * LINE_BYTES) {
      throw damaged(path, "It is not as long as it was written");
    }
    const buffer = new Uint8Array(BLOCK_BYTES);
    use(encode(header.firsts), (index) => {
      const block = readFully(file, buffer, run.headerBytes + index * BLOCK_BYTES);
      if (!header.sums.startsWith(sumText(hash.crc32(block, 0)), index * 8)) {
        throw damaged(path, "Its checksum does not match");
      }
      return block;
    });
  } finally {
    file.close();
  }
}
