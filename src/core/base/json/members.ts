/** Finds members of JSON that has passed the scanner, without parsing it. */
import { decode, encode } from "../text.ts";
import type { JsonScanner } from "./scanner.ts";
import { skipString, skipValue } from "./skip.ts";

/** The name of a member, matched however it is escaped. */
export class MemberName {
  readonly text: string;
  readonly #bytes: Uint8Array;

  constructor(text: string) {
    this.text = text;
    this.#bytes = encode(text);
  }

  /** Whether the quoted string at `json[start, end)` is this name. */
  isAt(json: Uint8Array, start: number, end: number): boolean {
    for (let at = start + 1; at < end - 1; at++) {
      if (json[at] === 0x5c) return JSON.parse(decode(json.subarray(start, end))) === this.text;
      if (json[at] !== this.#bytes[at - start - 1]) return false;
    }
    return end - start - 2 === this.#bytes.length;
  }
}

/** The value of a top-level member as written. Like `JSON.parse`, it takes the last of two. */
export function findMember(
  scanner: JsonScanner,
  json: Uint8Array,
  name: MemberName,
): Uint8Array | null {
  let found: Uint8Array | null = null;
  let at = scanner.skipSpace(json, 0);
  if (json[at] !== 0x7b) return null;
  while (json[at] !== 0x7d && json[at = scanner.skipSpace(json, at + 1)] === 0x22) {
    const nameEnd = skipString(json, at);
    const start = scanner.skipSpace(json, scanner.skipSpace(json, nameEnd) + 1);
    const end = skipValue(json, start);
    if (name.isAt(json, at, nameEnd)) found = json.subarray(start, end);
    at = scanner.skipSpace(json, end);
  }
  return found;
}

/** The text of a string, quotes included, if it can be a key: it has no NUL or half a character. */
export function keyText(quoted: Uint8Array): string | null {
  const raw = decode(quoted.subarray(1, -1));
  if (!raw.includes("\\")) return raw;
  const text: string = JSON.parse(`"${raw}"`);
  return /[\0\p{Surrogate}]/u.test(text) ? null : text;
}
