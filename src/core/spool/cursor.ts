import * as z from "zod/mini";
import { Count } from "../state/sealed.ts";

/** Recognises the first `bytes` of a file by their head and their last part. */
export interface Fingerprint {
  /** How much of the file it stands for. */
  bytes: number;
  /** A weak sum of the head alone, to find candidates by. */
  head: number;
  /** A hash of the head and the last part. */
  hash: string;
}

/** How far one file has been read, and how to know it again. */
export interface CursorEntry {
  /** Its path below the spool when last seen. */
  name: string;
  /** Its `Stat.id`; empty while the entry is looking for its file. */
  id: string;
  /** Its size and mtime when last checked. While they stay the same, it need not be opened. */
  stamp: string;
  /** The length of its content when last seen. */
  size: number;
  /** Everything before this has been taken in. */
  offset: number;
  /** Of the bytes before the offset; while that is 0, of the head. */
  print: Fingerprint;
  /** When it was last read, in seconds since the epoch. */
  readAt: number;
  /** The offset is inside a line that has been parked as too large. */
  skipping?: true | undefined;
  /** What follows the offset was refused for its form, so it is no loss if it is rewritten. */
  refused?: true | undefined;
  /** A line of it was parked without its bytes, so the file holds the only copy. */
  referenced?: true | undefined;
  /** Copies seen beside it, which may end before the offset. */
  copies?: Fingerprint[] | undefined;
}

/** How far a spool has been read. It is plain data, to be stored as JSON. */
export interface Cursor {
  /** One entry for each file. */
  files: CursorEntry[];
  /** The family that a pass with a budget read last; the next pass starts after it. */
  turn: string | null;
  /** The `Stat.id` of the spool's directory. */
  directory: string;
}

const FingerprintSchema = z.object({ bytes: Count, head: z.int(), hash: z.string() });
const flag = z.optional(z.literal(true));

export const CursorSchema: z.ZodMiniType<Cursor> = z.object({
  files: z.array(z.object({
    name: z.string(),
    id: z.string(),
    stamp: z.string(),
    size: Count,
    offset: Count,
    print: FingerprintSchema,
    readAt: z.number(),
    skipping: flag,
    refused: flag,
    referenced: flag,
    copies: z.optional(z.array(FingerprintSchema)),
  })),
  turn: z.nullable(z.string()),
  directory: z.string(),
});

export const START: Cursor = { files: [], turn: null, directory: "" };

export function unreadBytes({ size, offset }: CursorEntry): number {
  return Math.max(0, size - offset);
}

/** Whether `next` is worth a write. A touched file alone is not. */
export function hasMoved(last: Cursor, next: Cursor): boolean {
  if (last.files.length !== next.files.length) return true;
  const key = (entry: CursorEntry): string =>
    `${entry.name}/${entry.id}/${entry.size}/${entry.offset}/${entry.print.hash}/${entry.refused}/${
      entry.copies?.map((copy) => copy.hash) ?? ""
    }`;
  const unchanged = new Set(last.files);
  const others = next.files.filter((entry) => !unchanged.has(entry));
  if (others.length === 0) return false;
  const stamps = new Map(last.files.map((entry) => [key(entry), entry.stamp]));
  return others.some((entry) => {
    const stamp = stamps.get(key(entry));
    return stamp === undefined || stamp !== "" && entry.stamp === "";
  });
}
