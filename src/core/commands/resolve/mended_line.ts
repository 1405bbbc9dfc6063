/**
 * Whoever replaces a record may mend its line in the file too. The route remembers the replacement
 * as a line that it has read in that place, so that the mended file does not send it again.
 */
import { decodeBase64 } from "@std/encoding/base64";
import { basename } from "@std/path";
import { trimEnd } from "../../base/blanks.ts";
import { FINGERPRINT_BYTES } from "../../base/limits.ts";
import { sendFileNumber } from "../../files/names.ts";
import type { Cursor, CursorEntry } from "../../identity/cursor.ts";
import { LineHashes } from "../../identity/lines/line_hashes.ts";
import { badLinesOf, type KnownSpool, withBadLines } from "../../identity/lines/memory.ts";
import { keptBytes, lineHashOf } from "../../records/record.ts";
import type { Parked } from "../../store/parked.ts";

/** Where a parked record's line is among those that were read from a log. */
interface Place {
  entry: CursorEntry;
  index: number;
  /** The hash of the replacement. */
  mended: LineHashes;
}

interface Found {
  place?: Place | undefined;
  /** The log that has had the replacement's bytes, and so may have been mended first. */
  mendedIn?: string | undefined;
  /** It came from a log whose memory lacks it, as when that log has been deleted. */
  isForgotten?: boolean | undefined;
}

/**
 * Neighbours may have been mended too, or lines moved, so the replacement counts anywhere in its
 * log. If no log is known to have the record's line, it counts in any.
 */
export function findLine(
  spool: KnownSpool,
  cursor: Cursor,
  record: Parked,
  replacement: Uint8Array,
): Found {
  const mended = hashFrom(lineHashOf(replacement, 0, replacement.length));
  const original = hashFrom(record.lineHash ?? hashOfKept(record));
  if (original.same(0, mended, 0)) return {};
  // The file may have been rotated since, so its name only says where to look first.
  const isNamed = ({ name }: CursorEntry): number => Number(name === record.file);
  const logs = cursor.files.toSorted((a, b) => isNamed(b) - isNamed(a)).flatMap((entry) => {
    const lines = entry.lines && spool.memory.recall([entry.lines])?.hashes;
    if (!lines) return [];
    const log = { entry, index: indexIn(lines, original), isMended: indexIn(lines, mended) >= 0 };
    lines.free();
    return [log];
  });
  const own = logs.find(({ index }) => index >= 0);
  const mendedIn = logs.find(({ entry, index, isMended }) =>
    isMended && (!own || index >= 0 || isNamed(entry))
  )?.entry.name;
  if (own) return { place: { entry: own.entry, index: own.index, mended }, mendedIn };
  const isFromLog = record.file !== undefined && sendFileNumber(basename(record.file)) === null;
  return { mendedIn, isForgotten: isFromLog };
}

/** What it writes is synced, and counts only once the cursor that it gives has been committed. */
export function withMendedLine(spool: KnownSpool, cursor: Cursor, place: Place): Cursor {
  const { entry, index, mended } = place;
  const lines = spool.memory.recall([entry.lines!])!.hashes;
  const parts = [lines.bytes(0, index + 1), mended.bytes(), lines.bytes(index + 1)];
  // The file has one of the two lines, and a comparison steps over those that count as bad.
  const bad = [badLinesOf(entry.lines!), lines.bytes(index, index + 1), mended.bytes()];
  const stored = { ...spool.memory.store(lines.count + 1, parts), isText: entry.lines!.isText };
  const next = { ...entry, lines: withBadLines(stored, bad) };
  return { ...cursor, files: cursor.files.map((each) => each === entry ? next : each) };
}

/** Of as much of a line as the memory has the hash of. */
function hashOfKept(record: Parked): string {
  const line = keptBytes(record);
  const end = record.reason === "line_too_large"
    ? Math.min(line.length, FINGERPRINT_BYTES)
    : trimEnd(line, 0, line.length);
  return lineHashOf(line, 0, end);
}

function hashFrom(text: string): LineHashes {
  return new LineHashes(1).append(decodeBase64(text));
}

function indexIn(lines: LineHashes, hash: LineHashes): number {
  for (let index = 0; index < lines.count; index++) if (lines.same(index, hash, 0)) return index;
  return -1;
}
