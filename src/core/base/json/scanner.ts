/**
 * Checks JSON as bytes, UTF-8 included, and builds nothing. Every record passes through here, so
 * it is one flat loop. A NUL is never valid, which lets a caller end the input with one.
 */

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;

export function isOpener(byte: number | undefined): boolean {
  return byte === OPEN_OBJECT || byte === OPEN_ARRAY;
}

export class JsonScanner {
  /** Why the last scan failed, and at which byte. */
  fault: "syntax" | "utf8" | "too_complex" = "syntax";
  faultAt = 0;

  readonly #maxDepth: number;
  readonly #maxValues: number;
  /** The byte that closes each open container. */
  readonly #closers: Uint8Array;
  /** Counts as white space; -1 when a newline ends the value. */
  readonly #newline: number;

  constructor(limits: { maxDepth: number; maxValues: number }, acrossLines = false) {
    this.#maxDepth = limits.maxDepth;
    this.#maxValues = Math.min(limits.maxValues, 2 ** 30 - 1);
    this.#closers = new Uint8Array(limits.maxDepth + 1);
    this.#newline = acrossLines ? 0x0a : -1;
  }

  /** The end of the value that begins at `start`, or -1. */
  scan(bytes: Uint8Array, start: number): number {
    const closers = this.#closers;
    let at = start;
    let depth = 0;
    let values = 0;
    let closer = 0;
    for (;;) {
      let byte = bytes[at]!;
      if (byte <= 0x20) byte = bytes[at = this.skipSpace(bytes, at)]!;
      if (closer === CLOSE_OBJECT) {
        if (byte !== QUOTE) return this.#fail("syntax", at);
        if ((at = this.#string(bytes, at + 1)) < 0) return -1;
        if (bytes[at] !== COLON && bytes[at = this.skipSpace(bytes, at)] !== COLON) {
          return this.#fail("syntax", at);
        }
        byte = bytes[++at]!;
        if (byte <= 0x20) byte = bytes[at = this.skipSpace(bytes, at)]!;
      }

      if (++values > this.#maxValues) return this.#fail("too_complex", at);
      if (byte === QUOTE) {
        at = this.#string(bytes, at + 1);
      } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
        if (depth === this.#maxDepth) return this.#fail("too_complex", at);
        // In ASCII each closer is two after its opener.
        closers[++depth] = closer = byte + 2;
        if (bytes[++at]! <= 0x20) at = this.skipSpace(bytes, at);
        if (bytes[at] !== closer) continue;
      } else {
        at = byte > 0x39 ? this.#word(bytes, at) : this.#number(bytes, at);
      }
      if (at < 0) return -1;

      for (;;) {
        if (depth === 0) return at;
        byte = bytes[at]!;
        if (byte <= 0x20) byte = bytes[at = this.skipSpace(bytes, at)]!;
        if (byte !== COMMA && byte !== closer) return this.#fail("syntax", at);
        at++;
        if (byte === COMMA) break;
        closer = closers[--depth]!;
      }
    }
  }

  skipSpace(bytes: Uint8Array, start: number): number {
    for (let at = start;; at++) {
      const byte = bytes[at];
      if (byte !== 0x20 && byte !== 0x09 && byte !== 0x0d && byte !== this.#newline) return at;
    }
  }

  #fail(fault: JsonScanner["fault"], at: number): number {
    this.fault = fault;
    this.faultAt = at;
    return -1;
  }

  #string(bytes: Uint8Array, start: number): number {
    for (let at = start;;) {
      while (PLAIN[bytes[at]!] === 1) at++;
      const byte = bytes[at]!;
      if (byte === QUOTE) return at + 1;
      const length = byte === BACKSLASH ? escapeLength(bytes, at) : characterLength(bytes, at);
      if (length === 0) return this.#fail(byte >= 0x80 ? "utf8" : "syntax", at);
      at += length;
    }
  }

  #number(bytes: Uint8Array, start: number): number {
    let from = bytes[start] === 0x2d ? start + 1 : start;
    let at = bytes[from] === 0x30 ? from + 1 : skipDigits(bytes, from);
    if (at > from && bytes[at] === 0x2e) at = skipDigits(bytes, from = at + 1);
    if (at > from && (bytes[at]! | 0x20) === 0x65) {
      from = bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1;
      at = skipDigits(bytes, from);
    }
    return at > from ? at : this.#fail("syntax", at);
  }

  #word(bytes: Uint8Array, start: number): number {
    const word = bytes[start] === 0x74 ? "true" : bytes[start] === 0x66 ? "false" : "null";
    for (let i = 0; i < word.length; i++) {
      if (bytes[start + i] !== word.charCodeAt(i)) return this.#fail("syntax", start + i);
    }
    return start + word.length;
  }
}

/** 1 for the bytes that stand for themselves in a string. */
const PLAIN = new Uint8Array(256).fill(1, 0x20, 0x80);
PLAIN[QUOTE] = PLAIN[BACKSLASH] = 0;

function skipDigits(bytes: Uint8Array, start: number): number {
  let at = start;
  while (bytes[at]! >= 0x30 && bytes[at]! <= 0x39) at++;
  return at;
}

/** Of the escape at `at`; 0 if it is not one. */
function escapeLength(bytes: Uint8Array, at: number): number {
  const letter = String.fromCharCode(bytes[at + 1]!);
  if (letter !== "u") return '"\\/bfnrt'.includes(letter) ? 2 : 0;
  for (let i = at + 2; i < at + 6; i++) {
    const byte = bytes[i]!;
    const lower = byte | 0x20;
    if (!(byte >= 0x30 && byte <= 0x39) && !(lower >= 0x61 && lower <= 0x66)) return 0;
  }
  return 6;
}

/** Of the multi-byte character at `at`; 0 if it is not one (RFC 3629, section 4). */
function characterLength(bytes: Uint8Array, at: number): number {
  const lead = bytes[at]!;
  if (!(lead >= 0xc2 && lead <= 0xf4)) return 0;
  const low = lead === 0xe0 ? 0xa0 : lead === 0xf0 ? 0x90 : 0x80;
  const high = lead === 0xed ? 0x9f : lead === 0xf4 ? 0x8f : 0xbf;
  if (!(bytes[at + 1]! >= low && bytes[at + 1]! <= high)) return 0;
  if (lead < 0xe0) return 2;
  if ((bytes[at + 2]! & 0xc0) !== 0x80) return 0;
  if (lead < 0xf0) return 3;
  return (bytes[at + 3]! & 0xc0) === 0x80 ? 4 : 0;
}
