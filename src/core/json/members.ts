/** Finds and removes members of JSON that has passed the scanner, leaving other bytes alone. */
import { decode, encode } from "../text.ts";
import type { JsonScanner } from "./scanner.ts";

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
    const nameEnd = scanner.scan(json, at);
    const start = scanner.skipSpace(json, scanner.skipSpace(json, nameEnd) + 1);
    const end = scanner.scan(json, start);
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

/** Removes the members so named, at any depth. */
export class MemberDropper {
  readonly #scanner: JsonScanner;
  readonly #names: MemberName[];
  #kept = new Uint8Array();

  constructor(scanner: JsonScanner, names: readonly string[]) {
    this.#scanner = scanner;
    this.#names = names.map((name) => new MemberName(name));
  }

  /** Gives `json` itself if it has none of them; otherwise a copy, good until the next call. */
  drop(json: Uint8Array): Uint8Array {
    const scanner = this.#scanner;
    if (this.#kept.length < json.length) this.#kept = new Uint8Array(2 * json.length);
    const kept = this.#kept;
    kept.set(json);
    let length = 0;
    let keptFrom = 0;
    const keepUpTo = (end: number): void => {
      if (keptFrom > length) kept.copyWithin(length, keptFrom, end);
      length += end - keptFrom;
    };
    // The last comma seen that is still there, or -1 at the start of an object.
    let comma = -1;
    for (let at = 0; at < json.length;) {
      const start = at++;
      if (json[start] === 0x2c) comma = start;
      else if (json[start] === 0x7b) comma = -1;
      if (json[start] !== 0x22) continue;
      at = scanner.scan(json, start);
      const colon = scanner.skipSpace(json, at);
      if (json[colon] !== 0x3a || !this.#isNamed(json, start, at)) continue;

      // A member takes the comma before it along; a first member, the one after it.
      keepUpTo(comma < 0 ? start : comma);
      at = scanner.scan(json, colon + 1);
      const next = scanner.skipSpace(json, at);
      if (comma < 0 && json[next] === 0x2c) at = next + 1;
      keptFrom = at;
    }
    if (keptFrom === 0) return json;
    keepUpTo(json.length);
    return kept.subarray(0, length);
  }

  #isNamed(json: Uint8Array, start: number, end: number): boolean {
    for (const name of this.#names) if (name.isAt(json, start, end)) return true;
    return false;
  }
}
