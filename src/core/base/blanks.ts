/** Where a line starts and ends, without the white space round it. */
import { NEWLINE } from "./text.ts";

/** A line ends at a newline or a NUL. */
export function lineEnd(bytes: Uint8Array, start: number): number {
  let at = start;
  while (bytes[at] !== NEWLINE && bytes[at] !== 0) at++;
  return at;
}

/** Where a line ends without the white space after it. */
export function trimEnd(bytes: Uint8Array, start: number, end: number): number {
  let at = end;
  while (at > start && isSpace(bytes[at - 1])) at--;
  return at;
}

function isSpace(byte: number | undefined): boolean {
  return byte === 0x0d || byte === 0x20 || byte === 0x09;
}

/** RFC 7464 puts it before each record. */
const RECORD_SEPARATOR = 0x1e;

/** Passes white space, byte order marks, record separators and runs of NULs. */
export function skipBlanks(
  bytes: Uint8Array,
  start: number,
  end: number,
  sink?: { nuls(count: number): void },
): number {
  let at = start;
  while (at < end) {
    const byte = bytes[at];
    if (byte === NEWLINE || isSpace(byte) || byte === RECORD_SEPARATOR) {
      at++;
    } else if (byte === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf) {
      at += 3;
    } else if (byte === 0) {
      const from = at;
      at = skipNuls(bytes, at, end);
      sink?.nuls(at - from);
    } else {
      break;
    }
  }
  return at;
}

/** A sparse hole can be gigabytes long, so this takes eight bytes at a step. */
export function skipNuls(bytes: Uint8Array, start: number, end: number): number {
  const words = new DataView(bytes.buffer, bytes.byteOffset, end);
  let at = start;
  while (at + 8 <= end && (words.getInt32(at, true) | words.getInt32(at + 4, true)) === 0) at += 8;
  while (at < end && bytes[at] === 0) at++;
  return at;
}
