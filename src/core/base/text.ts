export const NEWLINE = 0x0a;

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function encode(text: string): Uint8Array<ArrayBuffer> {
  return encoder.encode(text);
}

export function decode(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** Writes the first `length` characters as bytes, and gives where they end. */
export function putAscii(
  into: Uint8Array,
  start: number,
  text: string,
  length: number = text.length,
): number {
  for (let i = 0; i < length; i++) into[start + i] = text.charCodeAt(i);
  return start + length;
}

export const MAX_DIGITS = 16;

/** Writes a whole number without making a string of it, and gives where it ends. */
export function putDigits(into: Uint8Array, start: number, value: number): number {
  let end = start + 1;
  for (let limit = 10; value >= limit; limit *= 10) end++;
  for (let at = end, rest = value; at > start;) {
    const tens = Math.floor(rest / 10);
    into[--at] = 0x30 + (rest - tens * 10);
    rest = tens;
  }
  return end;
}

/** The nearest start of a character at or before `at`. */
export function characterStart(bytes: Uint8Array, at: number): number {
  let start = at;
  while (start > 0 && start > at - 3 && (bytes[start]! & 0xc0) === 0x80) start--;
  return start;
}

/** The longest start of `text` that takes at most `maxBytes`. */
export function clip(text: string, maxBytes: number): string {
  const bytes = encode(text.slice(0, maxBytes + 1));
  return bytes.length <= maxBytes
    ? text
    : decode(bytes.subarray(0, characterStart(bytes, maxBytes)));
}

/** Writes as `\uXXXX` whatever could move a terminal's cursor or reorder its text. */
export function escapeControls(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** JSON that is as safe to print as it is to parse. */
export function toJson(value: unknown): string {
  return escapeControls(JSON.stringify(value));
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}
