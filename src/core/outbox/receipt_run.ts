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
const LINE_BYTES = NAME_LENGTH + VALUE_LENGTH + TIME_LENGTH + 3;
const BLOCK_LINES = 256;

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

/** Gives the length of the header. */
export function writeRun({ files, hash }: Seams, path: string, sorted: readonly string[]): number {
  const header = { firsts: "", sums: "" };
  const body = encode(sorted.join("\n") + "\n");
  for (let line = 0; line < sorted.length; line += BLOCK_LINES) {
    const block = body.subarray(line * LINE_BYTES, (line + BLOCK_LINES) * LINE_BYTES);
    header.firsts += sorted[line]!.slice(0, NAME_LENGTH);
    header.sums += sumText(hash.crc32(block, 0));
  }
  const first = seal(header);
  writeSynced(files, path, [first, body]);
  return first.length;
}

/** Calls `found` with the line of each of the sorted `names` that the run has. */
export function searchRun(
  seams: Seams,
  directory: string,
  run: Run,
  names: readonly string[],
  found: (line: string) => void,
): void {
  withBlocks(seams, directory, run, (firsts, readBlock) => {
    let block = { index: -1, text: "" };
    for (const name of names) {
      const index = lastAtOrBefore(firsts, NAME_LENGTH, name);
      if (index < 0) continue;
      if (index !== block.index) block = { index, text: decode(readBlock(index)) };
      const start = lastAtOrBefore(block.text, LINE_BYTES, name) * LINE_BYTES;
      if (block.text.startsWith(name, start)) {
        found(block.text.slice(start, start + LINE_BYTES - 1));
      }
    }
  });
}

/** Checks every block, handing each to `use`. */
export function scanRun(
  seams: Seams,
  directory: string,
  run: Run,
  use: (block: Uint8Array) => void,
): void {
  withBlocks(seams, directory, run, (firsts, readBlock) => {
    for (let index = 0; index < firsts.length / NAME_LENGTH; index++) use(readBlock(index));
  });
}

function withBlocks(
  { files, hash }: Seams,
  directory: string,
  run: Run,
  use: (firsts: string, readBlock: (index: number) => Uint8Array) => void,
): void {
  const path = runPath(directory, run);
  const file = unless("ENOENT", () => files.open(path, "read"));
  if (file === null) throw damaged(path, "It is missing");
  try {
    const header = unseal(path, readFully(file, new Uint8Array(run.headerBytes), 0), HeaderSchema);
    if (file.stat().size !== run.headerBytes + run.count * LINE_BYTES) {
      throw damaged(path, "It is not as long as it was written");
    }
    const buffer = new Uint8Array(BLOCK_LINES * LINE_BYTES);
    use(header.firsts, (index) => {
      const block = readFully(file, buffer, run.headerBytes + index * buffer.length);
      if (!header.sums.startsWith(sumText(hash.crc32(block, 0)), index * 8)) {
        throw damaged(path, "Its checksum does not match");
      }
      return block;
    });
  } finally {
    file.close();
  }
}

/** Binary search of names that stand `stride` apart in `text`; -1 if all come after `name`. */
function lastAtOrBefore(text: string, stride: number, name: string): number {
  let low = 0;
  for (let high = text.length / stride; low < high;) {
    const middle = (low + high) >> 1;
    let at = 0;
    while (at < NAME_LENGTH - 1 && text.charCodeAt(middle * stride + at) === name.charCodeAt(at)) {
      at++;
    }
    if (text.charCodeAt(middle * stride + at) <= name.charCodeAt(at)) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}
