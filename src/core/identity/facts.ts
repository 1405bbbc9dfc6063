/** What observing finds out and matching goes by. It is plain data. */
import { basename } from "@std/path";
import type { Fingerprint } from "../files/content.ts";
import type { SpoolFile } from "../files/listing.ts";
import { isCompressedName, mayBeCopy } from "../files/names.ts";
import type { CursorEntry } from "./cursor.ts";

/** One file. */
export interface Seen {
  file: SpoolFile;
  /** The length of its content; 0 if it could not be read. */
  size: number;
  /** To each entry that it has anything to do with. */
  links: Link[];
  /** The files that it could be a copy of by name, and that start with all of it. */
  originals: Seen[];
  /** The files that have it among their `originals`. */
  copies: Seen[];
  /** It starts like a file that it could be a copy of by name, and that cannot be read. */
  mayCopyUnreadable: boolean;
  /** The entry under which an earlier pass noted this very content as a copy. */
  wasCopy: CursorEntry | null;
  /** It was a copy, and the file that it copied no longer starts with it. */
  hasLostOriginal: boolean;
  /** Of all its content, if it may be a copy. */
  whole: Fingerprint | null;
  /** Among its first lines, 8 occur only once. */
  isDistinct: boolean;
  /** One of its first lines occurs again. */
  hasRepeats: boolean;
  /** It is text, with no time in any of its first lines. */
  isUntimed: boolean;
  /** Whether some process is known to have it open for writing. */
  isOpen: boolean;
  /** It is open, and ends in the middle of a line, as during a `cp`. */
  isHalfWritten: boolean;
  /** Whether it is closed, and has not been written for five minutes. */
  isQuiet: boolean;
}

/** How one file stands to one entry. */
export interface Link {
  seen: Seen;
  entry: CursorEntry;
  /**
   * For the entry `a.log`: `a.log` has its `name`, `a.log.1.gz` is of its `family`, and `a.1.log`
   * is `alike`, since that may be another worker's log.
   */
  kin: "name" | "family" | "alike" | "none";
  /** False if the name is a later one of the family, such as `a.log.1` for the entry `a.log.2`. */
  mayBecome: boolean;
  isSameId: boolean;
  /** The same inode, size and mtime, so it was not opened. */
  isUntouched: boolean;
  /** It was written since the last pass, and is no longer than it was. */
  isWrittenOver: boolean;
  /** It has the first KiB of what was read. */
  hasHead: boolean;
  /** It has that, and the last KiB in its place. */
  hasPrint: boolean;
  /** The file is a rotated one, and what it has gained starts with that first KiB. */
  isAppended?: true;
  /** The file is outside the patterns, in a directory that an earlier log of that name went to. */
  isWhereOthersWent?: boolean;
  /** What was read is no more than the file's first line. */
  isOneLine: boolean;
  /** Null if the lines were not compared, or are not remembered. */
  lines: Likeness | null;
}

/** How a file's lines compare with those that were read from a log. */
export interface Likeness {
  /** Whether the file has the log's last line, or a mend of it. */
  reachesEnd: boolean;
  /**
   * That the file holds the log's lines: 8 in order that each occur once in the log, or that it
   * differs only in lines that were parked. Producers repeat lines, so less proves nothing.
   */
  proof: "unique_lines" | "parked_lines" | null;
  /** The file is text with no time in any line. */
  isUntimed: boolean;
  /** How many lines were read. */
  read: number;
  /** How many of the file's lines are among them. */
  shared: number;
  /** It has half of those read, and one of them occurs only once. */
  sharesMost: boolean;
  /** How many lines both start with. */
  opening: number;
  /** Every line of the file was read, and the log went on. */
  isOnlyStart: boolean;
  /** The offset of the first line that was never read. */
  firstNewLineAt: number;
  /** The offset of the lines that were appended since. */
  appendedAt: number;
}

export function isOutside({ file }: Seen): boolean {
  return file.role === "outside";
}

/** With no birth times, a new `a.log.1.gz` may get a removed one's inode, and start as it did. */
export function mayHaveFreedInode({ seen: { file, size }, entry }: Link): boolean {
  const isAsItWas = size === entry.size && file.stat.mtimeMs === entry.writtenMs;
  return file.stat.birthMs === null && !isAsItWas &&
    (mayBeCopy(file) || file.name !== entry.name || entry.retiredAt !== undefined);
}

/** For `app.log`: `app.log.gz` and `app-2027.log`, but not `apple.log.1`, nor `app.out`. */
export function isNamedAfter({ name }: SpoolFile, entry: CursorEntry): boolean {
  const stem = basename(entry.home ?? entry.name).replace(/\..*/s, "");
  const rest = basename(name).slice(stem.length);
  return basename(name).startsWith(stem) && /^\P{L}/u.test(rest) &&
    (/\d/.test(rest) || isCompressedName(name));
}

/** Whether it is one of the spool's files, or may have become of one. */
export function isOurs(seen: Seen): boolean {
  return !isOutside(seen) || seen.links.length > 0;
}
