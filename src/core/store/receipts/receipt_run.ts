/**
 * A run: receipts sorted by name, in a file that is written once. Lines have one width and are
 * checked in blocks, so finding one reads a header and a block, however long the history.
 */
import * as z from "zod/mini";
import { sumText } from "../../base/checksum.ts";
import { unless } from "../../base/errors.ts";
import { closing, readFully, writeSynced } from "../../base/io.ts";
import { Count, damaged, seal, unseal } from "../../base/sealed.ts";
import type { Seams } from "../../base/seams.ts";
import { decode, encode } from "../../base/text.ts";
import type { Route } from "../route/route.ts";
import { compareNames, LINE_BYTES, NAME_LENGTH, viewOf } from "./receipt_lines.ts";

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

export function runPath(route: Route, run: Pick<Run, "number">): string {
  return `${route.directory("receipts")}/${run.number}.run`;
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

/** Sorted lines, a block at a time. */
interface Blocks {
  /** Each block's first name. */
  firsts: Uint8Array;
  read(index: number): Uint8Array;
}

/** Calls `found` for each name that has a line. `places` has the names in order. */
export function search(
  { firsts, read }: Blocks,
  names: Uint8Array,
  places: Uint32Array,
  found: (index: number, line: string) => void,
): void {
  const [wanted, starts] = [viewOf(names), viewOf(firsts)];
  let block: Uint8Array = new Uint8Array();
  let lines = viewOf(block);
  let next = 0;
  let at = 0;
  for (const place of places) {
    const passed = next;
    while (next < firsts.length && compareNames(starts, next, wanted, place) <= 0) {
      next += NAME_LENGTH;
    }
    if (next > passed) [lines, at] = [viewOf(block = read(next / NAME_LENGTH - 1)), 0];
    let order = -1;
    while (at < block.length && (order = compareNames(lines, at, wanted, place)) < 0) {
      at += LINE_BYTES;
    }
    if (order === 0) found(place / NAME_LENGTH, decode(block.subarray(at, at + LINE_BYTES - 1)));
  }
}

/** All its lines, checked. */
export function readRun(route: Route, run: Run): Uint8Array {
  const lines = new Uint8Array(run.count * LINE_BYTES);
  withBlocks(route, run, ({ read }) => {
    for (let at = 0; at < lines.length; at += BLOCK_BYTES) {
      lines.set(read(at / BLOCK_BYTES), at);
    }
  });
  return lines;
}

export function withBlocks(route: Route, run: Run, use: (blocks: Blocks) => void): void {
  const { files, hash } = route.seams;
  const path = runPath(route, run);
  const file = unless("ENOENT", () => files.open(path, "read"));
  if (file === null) throw damaged(path, "It is missing");
  closing(file, () => {
    const header = unseal(path, readFully(file, new Uint8Array(run.headerBytes), 0), HeaderSchema);
    if (file.stat().size !== run.headerBytes + run.count * LINE_BYTES) {
      throw damaged(path, "It is not as long as it was written");
    }
    const buffer = new Uint8Array(BLOCK_BYTES);
    const read = (index: number): Uint8Array => {
      const block = readFully(file, buffer, run.headerBytes + index * BLOCK_BYTES);
      if (!header.sums.startsWith(sumText(hash.crc32(block, 0)), index * 8)) {
        throw damaged(path, "Its checksum does not match");
      }
      return block;
    };
    use({ firsts: encode(header.firsts), read });
  });
}
