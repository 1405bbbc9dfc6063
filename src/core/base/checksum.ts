/** FNV-1a, for short texts. It needs no seam, so an idle pass loads nothing to check its state. */

export const CHECKSUM_OF_NOTHING = 0x811c9dc5 | 0;

export function extendChecksum(sum: number, byte: number): number {
  return Math.imul(sum ^ byte, 0x01000193);
}

export function checksum(bytes: Uint8Array, start = 0, end: number = bytes.length): number {
  let sum = CHECKSUM_OF_NOTHING;
  for (let at = start; at < end; at++) sum = extendChecksum(sum, bytes[at]!);
  return sum;
}

const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** A 32-bit sum as eight hex digits. */
export function sumText(sum: number): string {
  return HEX[sum >>> 24]! + HEX[sum >>> 16 & 255] + HEX[sum >>> 8 & 255] + HEX[sum & 255];
}
