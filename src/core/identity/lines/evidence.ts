/**
 * Which lines of text may prove that a file is a known log. Yesterday's one stack trace may be
 * today's too, and is 8 lines in order. It is the lines with a time that are a log's own.
 */

/** From the weakest up. Only the strongest kind that a file has can be proof. */
export const Evidence = { INDENTED: 0, PLAIN: 1, TIMED: 2 } as const;

/** An access log has an address and a user before its time. */
const TIME_WITHIN_BYTES = 100;
const EPOCH_DIGITS = 10;
const COLON = 0x3a;

/** Of the line `bytes[first, last)`, which has had its white space trimmed. */
export function evidenceOf(bytes: Uint8Array, first: number, last: number): number {
  if (bytes[first - 1] === 0x20 || bytes[first - 1] === 0x09) return Evidence.INDENTED;
  // A JSON record counts as it does in JSON Lines, wherever its time may be.
  if (bytes[first] === 0x7b && bytes[first + 1] === 0x22) return Evidence.TIMED;
  const end = Math.min(last, first + TIME_WITHIN_BYTES);
  for (let at = first + 2; at + 5 < end; at++) {
    const isTime = bytes[at] === COLON && bytes[at + 3] === COLON &&
      areDigits(bytes, at - 2) && areDigits(bytes, at + 1) && areDigits(bytes, at + 4);
    if (isTime) return Evidence.TIMED;
  }
  // Seconds since the epoch, as squid and auditd write them.
  for (let at = first, digits = 0; at < end; at++) {
    digits = bytes[at]! >= 0x30 && bytes[at]! <= 0x39 ? digits + 1 : 0;
    if (digits === EPOCH_DIGITS) return Evidence.TIMED;
  }
  return Evidence.PLAIN;
}

function areDigits(bytes: Uint8Array, at: number): boolean {
  return bytes[at]! >= 0x30 && bytes[at]! <= 0x39 && bytes[at + 1]! >= 0x30 &&
    bytes[at + 1]! <= 0x39;
}
