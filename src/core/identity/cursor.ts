import * as z from "zod/mini";
import { Count } from "../base/sealed.ts";
import type { Fingerprint } from "../files/content.ts";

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
  /** For stdout and stderr, what the lines after the offset owe to the records before it. */
  streams?: StreamState[] | undefined;
  /** What follows the offset was refused for its form, so it is no loss if it is rewritten. */
  refused?: true | undefined;
  /** A line of it was parked without its bytes, so the file holds the only copy. */
  referenced?: true | undefined;
  /** Its mtime when last seen. */
  writtenMs?: number | undefined;
  /** Its owner when last seen. */
  uid?: number | undefined;
  /** It has been seen to grow. */
  hasGrown?: true | undefined;
  /** It has grown past a copy of it, as it does under logrotate's `copy`. */
  hasOutgrownCopy?: true | undefined;
  /** Its writer has gone on to the next file, so `rotatelogs -n` may use its name again. */
  isSucceeded?: true | undefined;
  /** A pass has found it shorter than its offset. */
  hasShrunk?: true | undefined;
  /** A later log was read while this one's file was out of sight. */
  isOvertaken?: true | undefined;
  /** It was there before the route could read its kind, so it was passed over. */
  wasSkipped?: true | undefined;
  /** For a file that was followed out of the patterns, the last name that it had in them. */
  home?: string | undefined;
  /** It was known there by its content alone. If it grows, it is somebody's output, and is left. */
  isFrozen?: true | undefined;
  /** The lines that were taken in. If it is missing, they are learnt from the file. */
  lines?: Remembered | undefined;
  /** Other logs' lines that the file has too, or may have once it grows, until it has been compared with them. */
  borrowed?: Remembered[] | undefined;
  /**
   * What follows the offset has to be compared with the lines: it was `rewritten`; or it is
   * `behind`, lacking the last of them; or those that it shares are `in_doubt`.
   */
  compare?: "rewritten" | "behind" | "in_doubt" | undefined;
  /** The lines before this offset may have been sent already, so they are parked. */
  doubtBefore?: number | undefined;
  /** The name of a file whose start this one only repeats, so that it is not read. */
  copyOf?: string | undefined;
  /** When its file was found to be gone, in seconds since the epoch. */
  retiredAt?: number | undefined;
  /** Other content has been read under its name since. */
  isSuperseded?: true | undefined;
  /** In format 1, the copies seen beside it. */
  copies?: Fingerprint[] | undefined;
}

/** Where one stream of a log stands. A log of plain text has only the first. */
export interface StreamState {
  /** So many of its next lines are in a joined record that has been taken in. */
  taken: number;
  /** The line before them was `cut`. If its rest may hold a dropped key's value, that is `hidden`. */
  rest?: "cut" | "hidden" | undefined;
  /** They are inside a dropped key's value. */
  open?: OpenValue | undefined;
}

/** A value that is spread over several lines, and has not closed yet. */
export interface OpenValue {
  /** How many of its brackets are open; 0 if it has yet to start. */
  depth: number;
  /** How many records have been withheld since its key. */
  records: number;
}

/** The hashes of a log's lines, 8 bytes each. */
export interface Remembered {
  /** The file in the route's `lines` directory that has the first `count`, and their CRC-32. */
  file?: { name: string; count: number; crc: number } | undefined;
  /** The rest, in base64. */
  recent: string;
  /** Those of the last few lines that were parked as they were read, in base64. */
  bad?: string | undefined;
  /** They were cut as text, in which no value is spread over several lines. */
  isText?: true | undefined;
}

/** A file that is refused, with lines that have not been read. */
export interface RefusedFile {
  /** Its path below the spool. */
  name: string;
  /** Its `Stat.id`. */
  id: string;
  /** How many of its bytes no pass has seen. */
  size: number;
}

/** How far a spool has been read. It is plain data, to be stored as JSON. */
export interface Cursor {
  /** Missing in a cursor of format 1. */
  version?: 2 | undefined;
  /** One entry for each file. */
  files: CursorEntry[];
  /** The entries of files that have gone, oldest first, to know them by if they come back. */
  retired?: CursorEntry[] | undefined;
  /** If one of these is removed, that is a gap. */
  refused?: RefusedFile[] | undefined;
  /** The series that a pass with a budget read last; the next pass starts after it. */
  turn: string | null;
  /** The `Stat.id` of the spool's directory. */
  directory: string;
}

const FingerprintSchema = z.object({ bytes: Count, head: z.int(), hash: z.string() });
const flag = z.optional(z.literal(true));
const number = z.optional(z.number());
/** Whole hashes in base64: 3 of them take 32 characters. */
const Hashes = z.string().check(
  z.refine((text) => /^[\w+/]*={0,2}$/.test(text) && [0, 12, 24].includes(text.length % 32)),
);
const RememberedSchema = z.object({
  file: z.optional(
    z.object({ name: z.string().check(z.regex(/^\w+$/)), count: Count, crc: Count }),
  ),
  recent: Hashes,
  bad: z.optional(Hashes),
  isText: flag,
});
export const StreamsSchema: z.ZodMiniType<StreamState[]> = z.array(
  z.object({
    taken: Count,
    rest: z.optional(z.enum(["cut", "hidden"])),
    open: z.optional(z.object({ depth: Count, records: Count })),
  }),
);
const usual = {
  name: z.string(),
  id: z.string(),
  stamp: z.string(),
  size: Count,
  offset: Count,
  print: FingerprintSchema,
  readAt: z.number(),
  writtenMs: number,
  uid: number,
  lines: z.optional(RememberedSchema),
};
const rare = {
  skipping: flag,
  streams: z.optional(StreamsSchema),
  refused: flag,
  referenced: flag,
  hasGrown: flag,
  hasOutgrownCopy: flag,
  isSucceeded: flag,
  hasShrunk: flag,
  isOvertaken: flag,
  wasSkipped: flag,
  home: z.optional(z.string()),
  isFrozen: flag,
  borrowed: z.optional(z.array(RememberedSchema)),
  compare: z.optional(z.enum(["rewritten", "behind", "in_doubt"])),
  doubtBefore: number,
  copyOf: z.optional(z.string()),
  retiredAt: number,
  isSuperseded: flag,
  copies: z.optional(z.array(FingerprintSchema)),
};
/** Looking for the rare members in each of 10,000 entries would slow an idle pass by a tenth. */
const EntrySchema = z.union([z.strictObject(usual), z.object({ ...usual, ...rare })]);

export const CursorSchema: z.ZodMiniType<Cursor> = z.object({
  version: z.optional(z.literal(2)),
  files: z.array(EntrySchema),
  retired: z.optional(z.array(EntrySchema)),
  refused: z.optional(z.array(z.object({ name: z.string(), id: z.string(), size: Count }))),
  turn: z.nullable(z.string()),
  directory: z.string(),
});

export const START: Cursor = { version: 2, files: [], turn: null, directory: "" };

/** In format 1 a copy was a note in its original's entry. Now it has an entry of its own. */
export function upgraded(cursor: Cursor): Cursor {
  if (cursor.version !== undefined) return cursor;
  const files = cursor.files.flatMap(({ copies = [], ...entry }): CursorEntry[] => [
    ...copies.map((print): CursorEntry => {
      const { name, readAt } = entry;
      const size = print.bytes;
      return { name, id: "", stamp: "", size, offset: size, print, readAt, copyOf: name };
    }),
    { ...entry, writtenMs: entry.stamp === "" ? undefined : Number(entry.stamp.split(":")[1]) },
  ]);
  return { ...cursor, files };
}

/** All the lines that the entry's file is to be compared with. */
export function logsOf({ borrowed = [], lines }: CursorEntry): Remembered[] {
  return lines ? [...borrowed, lines] : borrowed;
}

export function unreadBytes({ size, offset }: CursorEntry): number {
  return Math.max(0, size - offset);
}

/** Whether `next` is worth a write. */
export function hasMoved(last: Cursor, next: Cursor): boolean {
  const rest = ({ version, files, retired = [], refused = [] }: Cursor): string =>
    `${version} ${files.length} ${retired.length} ${refused.map(({ id }) => id)}`;
  if (rest(last) !== rest(next)) return true;
  const unchanged = new Set(last.files);
  const others = next.files.filter((entry) => !unchanged.has(entry));
  if (others.length === 0) return false;
  // A touched file would be read through by every pass, to see whether it was edited.
  const key = (entry: CursorEntry): string =>
    JSON.stringify([
      [entry.name, entry.id, entry.size, entry.offset, entry.print.hash, entry.refused],
      [
        entry.lines === undefined,
        entry.compare,
        entry.copyOf,
        entry.isSucceeded,
        entry.hasShrunk,
        entry.isOvertaken,
        entry.hasGrown,
        entry.home,
      ],
      entry.writtenMs,
    ]);
  const stamps = new Map(last.files.map((entry) => [key(entry), entry.stamp]));
  return others.some((entry) => {
    const stamp = stamps.get(key(entry));
    return stamp === undefined || stamp !== "" && entry.stamp === "";
  });
}

/** A copy may still be growing, in the hands of a rotator that cannot be seen. */
export const ALL_IT_GAINS = Number.MAX_SAFE_INTEGER;

/** Whether it is the entry of a `repeated` file, all of which parks. */
export function isDoubtedCopy({ doubtBefore }: CursorEntry): boolean {
  return doubtBefore === ALL_IT_GAINS;
}
