/**
 * Whoever replaces a record may mend its line in the file too. The route remembers the replacement
 * as a line that it has read in that place, so that the mended file does not send it again.
 */
import { errnoOf } from "../../base/errors.ts";
import { lineEnd, trimEnd } from "../../base/blanks.ts";
import { closing, readFully } from "../../base/io.ts";
import { FINGERPRINT_BYTES } from "../../base/limits.ts";
import { ProblemError } from "../../base/problems.ts";
import type { OpenFile } from "../../base/seams.ts";
import { openInSpool } from "../../files/confinement.ts";
import type { Cursor, CursorEntry } from "../../identity/cursor.ts";
import { LineHashes } from "../../identity/lines/line_hashes.ts";
import { badLinesOf, type KnownSpool, withBadLines } from "../../identity/lines/memory.ts";
import { keptBytes } from "../../records/record.ts";
import type { Parked } from "../../store/parked.ts";

/** Where a parked record's line is among those that were read from a log. */
interface Place {
  entry: CursorEntry;
  lines: LineHashes;
  index: number;
  /** The hash of the replacement. */
  mended: LineHashes;
  /** The replacement has been read beside it: the file was mended first. */
  isMended: boolean;
}

/** Null if no file's lines are known to have it, or if the replacement is that same line. */
export function placeOfLine(
  spool: KnownSpool,
  cursor: Cursor,
  record: Parked,
  replacement: Uint8Array,
): Place | null {
  const mended = hashOf(replacement);
  const original = hashOf(lineOf(spool, record));
  if (original.same(0, mended, 0)) return null;
  // The file may have been rotated since, so its name only says where to look first.
  const isNamed = ({ name }: CursorEntry): number => Number(name === record.file);
  for (const entry of cursor.files.toSorted((a, b) => isNamed(b) - isNamed(a))) {
    const old = entry.lines && spool.memory.recall([entry.lines]);
    if (!old) continue;
    const { hashes: lines } = old;
    let index = 0;
    while (index < lines.count && !lines.same(index, original, 0)) index++;
    if (index < lines.count) {
      const isMended = [index - 1, index + 1].some((at) =>
        at >= 0 && at < lines.count && lines.same(at, mended, 0) && !old.wasParked(at)
      );
      return { entry, lines, index, mended, isMended };
    }
    lines.free();
  }
  return null;
}

/** What it writes is synced, and counts only once the cursor that it gives has been committed. */
export function withMendedLine(spool: KnownSpool, cursor: Cursor, place: Place): Cursor {
  const { entry, lines, index, mended, isMended } = place;
  if (isMended) return cursor;
  const parts = [lines.bytes(0, index + 1), mended.bytes(), lines.bytes(index + 1)];
  // The file has one of the two lines, and a comparison steps over those that count as bad.
  const bad = [badLinesOf(entry.lines!), lines.bytes(index, index + 1), mended.bytes()];
  const stored = { ...spool.memory.store(lines.count + 1, parts), isText: entry.lines!.isText };
  const next = { ...entry, lines: withBadLines(stored, bad) };
  return { ...cursor, files: cursor.files.map((each) => each === entry ? next : each) };
}

/** As much of a line as the memory has the hash of. */
function lineOf(spool: KnownSpool, record: Parked): Uint8Array {
  const kept = keptBytes(record);
  const line = kept.length > 0 ? kept : lineInFile(spool, record);
  const end = record.reason === "line_too_large"
    ? FINGERPRINT_BYTES
    : trimEnd(line, 0, line.length);
  return line.subarray(0, end);
}

/** Under `--drop-key`, a bad line is parked without its bytes. */
function lineInFile(spool: KnownSpool, { file, offset }: Parked): Uint8Array {
  const bytes = new Uint8Array(spool.limits.maxLineBytes + 1);
  try {
    if (file !== undefined && offset !== undefined) {
      const read = (open: OpenFile): unknown => readFully(open, bytes.subarray(0, -1), offset);
      closing(openInSpool(spool, file, "file"), read);
    }
  } catch (error) {
    // A file that has gone, or is refused, is not about to be mended and read.
    if (!(error instanceof ProblemError) && errnoOf(error) === null) throw error;
  }
  return bytes.subarray(0, lineEnd(bytes, 0));
}

function hashOf(line: Uint8Array): LineHashes {
  const hash = new LineHashes(1);
  hash.add(line, 0, line.length);
  return hash;
}
