/** Hashes the lines of a file as it is now, cut and trimmed just as the reader would. */
import { lineEnd, skipBlanks, trimEnd } from "../../base/blanks.ts";
import { isOpener, JsonScanner } from "../../base/json/scanner.ts";
import { FINGERPRINT_BYTES, KiB, MAX_APPENDED_LINES, type MemoryBound } from "../../base/limits.ts";
import { NEWLINE } from "../../base/text.ts";
import type { Content } from "../../files/content.ts";
import type { Spool } from "../../files/spool.ts";
import { fold, foldingLike, isBlock } from "./blocks.ts";
import { Evidence, evidenceOf } from "./evidence.ts";
import { LineHashes } from "./line_hashes.ts";

const LAP = 2 ** 32;

/** A file's lines, for comparing with old ones. */
export interface FreshLines {
  hashes: LineHashes;
  /** Where a line ends in the file, with its newline; 0 for the line before the first. */
  endOf(line: number): number;
  /** Whether a line can be a part of the proof that the file is a known log. */
  mayProve(line: number): boolean;
  /** It is text with no time in any line, so its producer may well write the same again. */
  isUntimed: boolean;
  /** False if the file goes on, far past the number of old lines. */
  isWhole: boolean;
}

/** The lines of the first `size` bytes, with the blocks that `old` has folded in the same way. */
export async function scanLike(
  spool: Spool,
  content: Content,
  size: number,
  old: LineHashes,
  isText: boolean,
): Promise<FreshLines> {
  const room = Math.min(old.count + MAX_APPENDED_LINES, size);
  const hashes = new LineHashes(room);
  // Four bytes a line, and the few lines at which the offset passes a multiple of 4 GiB.
  const ends = new Uint32Array(room);
  const laps: number[] = [];
  const kinds = new Uint8Array(room);
  let strongest: number = Evidence.PLAIN;
  const foldIfKnown = foldingLike(old, hashes);
  const cutting = { isText, lastOld: old.count > 0 ? old.key(old.count - 1) : undefined };
  const isWhole = await scan(spool, content, size, hashes, cutting, (end, evidence) => {
    foldIfKnown();
    kinds[hashes.count - 1] = evidence;
    if (evidence > strongest) strongest = evidence;
    ends[hashes.count - 1] = end;
    while (end >= (laps.length + 1) * LAP) laps.push(hashes.count - 1);
    return hashes.count < room;
  });
  const endOf = (line: number): number =>
    (ends[line] ?? 0) + (laps.length && LAP * (laps.findLastIndex((first) => first <= line) + 1));
  const mayProve = (line: number): boolean => kinds[line] === strongest || isBlock(hashes, line);
  return { hashes, endOf, mayProve, isUntimed: isText && strongest < Evidence.TIMED, isWhole };
}

/** The lines of the first `size` bytes, within the bound. */
export async function scanAll(
  spool: Spool,
  content: Content,
  size: number,
  bound: MemoryBound,
  isText: boolean,
): Promise<LineHashes> {
  const hashes = new LineHashes(Math.min(bound.maxLines + 1, size));
  await scan(spool, content, size, hashes, { isText }, () => {
    if (hashes.count > bound.maxLines) fold(hashes, bound);
    return true;
  });
  return hashes;
}

interface Cutting {
  isText: boolean;
  /** The key of the last line that was read. Text that was never ended is taken in after a while. */
  lastOld?: string | undefined;
}

/**
 * Adds a hash for each line. A last line that is neither ended nor a whole record is left out.
 *
 * @param added Told where each line ends, and what it is worth as proof. It says whether to go on.
 */
async function scan(
  { limits }: Spool,
  content: Content,
  size: number,
  hashes: LineHashes,
  { isText, lastOld }: Cutting,
  added: (end: number, evidence: number) => boolean,
): Promise<boolean> {
  let buffer = new Uint8Array(Math.min(size, 256 * KiB) + 1);
  let isInLargeLine = false;
  const documents = new JsonScanner({ ...limits, maxValues: Infinity }, true);
  for (let position = 0; position < size;) {
    const wanted = Math.min(buffer.length - 1, size - position);
    const { length } = await content.read(buffer.subarray(0, wanted), position);
    const isLast = position + wanted === size || length < wanted;
    const bytes = buffer.subarray(0, length + 1);
    bytes[length] = 0;
    let at: number = isInLargeLine ? lineEnd(bytes, 0) : 0;
    isInLargeLine &&= at === length;
    for (
      let nul = -1, newline = -1, documentsFrom = 0;
      (at = skipBlanks(bytes, at, length)) < length;
    ) {
      if (nul < at) nul = bytes.indexOf(0, at);
      if (newline < at && (newline = bytes.indexOf(NEWLINE, at)) < 0) newline = Infinity;
      let end = Math.min(nul, newline);
      let last = trimEnd(bytes, at, end);
      const isLarge = last - at > limits.maxLineBytes;
      if (end === length && !isLarge) {
        if (!isLast) break;
        if (isText ? keyOf(bytes, at, last) !== lastOld : documents.scan(bytes, at) !== last) break;
      } else if (
        !isText && isOpener(bytes[at]) && !isCloser(bytes[last - 1]) && at >= documentsFrom
      ) {
        // The reader parks a value that is spread over several lines as one.
        const documentEnd = documents.scan(bytes, at);
        if (documentEnd >= 0) end = last = documentEnd;
        else if (documents.faultAt >= length && !isLast && at > 0) break;
        else documentsFrom = documents.faultAt;
      }
      hashes.add(bytes, at, isLarge ? at + FINGERPRINT_BYTES : last);
      const evidence = isText ? evidenceOf(bytes, at, last) : Evidence.PLAIN;
      isInLargeLine = isLarge && end === length;
      at = end === newline ? end + 1 : end;
      if (!added(position + at, evidence)) return position + at === size;
    }
    if (isLast) break;
    if (at === 0) buffer = new Uint8Array(Math.min(4 * buffer.length, size - position + 1));
    position += at;
  }
  return true;
}

/** The first `count` lines. */
export async function scanOpening(
  spool: Spool,
  content: Content,
  size: number,
  count: number,
  isText: boolean,
): Promise<Pick<FreshLines, "hashes" | "isUntimed">> {
  const hashes = new LineHashes(count);
  let isUntimed = isText;
  await scan(spool, content, size, hashes, { isText }, (_, evidence) => {
    if (evidence === Evidence.TIMED) isUntimed = false;
    return hashes.count < count;
  });
  return { hashes, isUntimed };
}

function keyOf(bytes: Uint8Array, start: number, end: number): string {
  const hash = new LineHashes(1);
  hash.add(bytes, start, end);
  return hash.key(0);
}

function isCloser(byte: number | undefined): boolean {
  return byte === 0x7d || byte === 0x5d;
}
