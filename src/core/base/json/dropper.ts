/** Removes members of JSON that has passed the scanner, leaving other bytes alone. */
import { decode, encode } from "../text.ts";
import type { JsonScanner } from "./scanner.ts";

const QUOTE = 0x22;
const COMMA = 0x2c;
const DOT = 0x2e;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** Either step alone would keep some pairs apart: ẞ and ß, or the two lower-case sigmas. */
function foldCase(text: string): string {
  return text.toLowerCase().toUpperCase();
}

/** The same for a byte of ASCII. It leaves the bytes of folded text as they are. */
const FOLDED = Uint8Array.from(
  { length: 256 },
  (_, byte) => byte < 0x80 ? foldCase(String.fromCharCode(byte)).charCodeAt(0) : byte,
);

/** `users[]` is the list `users` to jq, and in a form it is a member's own name. Both are dropped. */
function readingsOf(name: string): string[] {
  return [...new Set([name, name.replace(/(\[\])+$/, "") || name])].map(foldCase);
}

/** Whether dropping `name` may remove `field`, as dropping `META` removes `meta.id`. */
export function dropsField(name: string, field: string): boolean {
  return readingsOf(name).some((reading) => `.${foldCase(field)}.`.includes(`.${reading}.`));
}

/** The name of the member being read in one open object, as `bytes[start, end)`. */
interface OpenName {
  /** Folded, if it has an escape or is not ASCII. Otherwise null: it is in the JSON itself. */
  bytes: Uint8Array | null;
  start: number;
  end: number;
}

/**
 * Removes each FIELD in any letter case. It may start at any depth, and goes through arrays: `a.b`
 * removes b from `{"a":{"b":1}}` and `{"x":{"A":[{"b":1}]}}`, and the whole of `{"a.b":1}`.
 */
export class MemberDropper {
  readonly #scanner: JsonScanner;
  readonly #fields: Uint8Array[];
  /** By depth of objects. They are reused, since every name of every record passes through. */
  readonly #names: OpenName[] = [];
  #kept = new Uint8Array();

  constructor(scanner: JsonScanner, names: readonly string[]) {
    this.#scanner = scanner;
    this.#fields = names.flatMap(readingsOf).map((name) => encode(name));
  }

  /** Gives `json` itself if it has none of them; otherwise a copy, good until the next call. */
  drop(json: Uint8Array): Uint8Array {
    const scanner = this.#scanner;
    let length = 0;
    let keptFrom = 0;
    let depth = -1;
    // The last comma seen that is still there, or -1 at the start of an object.
    let comma = -1;
    for (let at = 0; at < json.length;) {
      const start = at++;
      const first = json[start];
      if (first !== QUOTE) {
        if (first === COMMA) comma = start;
        else if (first === CLOSE_OBJECT) depth--;
        else if (first === OPEN_OBJECT) {
          comma = -1;
          depth++;
        }
        continue;
      }
      let isPlain = true;
      for (let byte = json[at++]!; byte !== QUOTE && at < json.length; byte = json[at++]!) {
        if (byte === BACKSLASH) at++;
        if (byte === BACKSLASH || byte >= 0x80) isPlain = false;
      }
      const colon = json[at]! > 0x20 ? at : scanner.skipSpace(json, at);
      if (json[colon] !== COLON) continue;
      this.#noteName(json, start, at, isPlain, depth);
      if (!this.#isDropped(json, depth)) continue;

      // A member takes the comma before it along; a first member, the one after it.
      length = this.#keep(json, length, keptFrom, comma < 0 ? start : comma);
      at = scanner.scan(json, colon + 1);
      const next = scanner.skipSpace(json, at);
      if (comma < 0 && json[next] === COMMA) at = next + 1;
      keptFrom = at;
    }
    if (keptFrom === 0) return json;
    length = this.#keep(json, length, keptFrom, json.length);
    return this.#kept.subarray(0, length);
  }

  /** Adds `json[from, to)` to the `length` bytes that are kept, and gives their new length. */
  #keep(json: Uint8Array, length: number, from: number, to: number): number {
    if (from > 0) {
      this.#kept.copyWithin(length, from, to);
    } else {
      // One copy of the whole costs less than a view of each part.
      if (this.#kept.length < json.length) this.#kept = new Uint8Array(2 * json.length);
      this.#kept.set(json);
    }
    return length + to - from;
  }

  /** Takes the quoted string at `json[start, end)`. */
  #noteName(json: Uint8Array, start: number, end: number, isPlain: boolean, depth: number): void {
    const name = this.#names[depth] ??= { bytes: null, start: 0, end: 0 };
    name.bytes = isPlain ? null : encode(foldCase(JSON.parse(decode(json.subarray(start, end)))));
    name.start = name.bytes ? 0 : start + 1;
    name.end = name.bytes ? name.bytes.length : end - 1;
  }

  #isDropped(json: Uint8Array, depth: number): boolean {
    for (const field of this.#fields) if (this.#endsIn(json, depth, field)) return true;
    return false;
  }

  /** Whether the open names, joined by dots, end in the field. It compares from the innermost. */
  #endsIn(json: Uint8Array, innermost: number, field: Uint8Array): boolean {
    let fieldEnd = field.length;
    for (let depth = innermost; depth >= 0; depth--) {
      const { bytes, start, end } = this.#names[depth]!;
      const from = fieldEnd - (end - start);
      if (from < 0 || from > 0 && field[from - 1] !== DOT) return false;
      const source = bytes ?? json;
      for (let i = 0; i < end - start; i++) {
        if (FOLDED[source[start + i]!] !== field[from + i]) return false;
      }
      if (from === 0) return true;
      fieldEnd = from - 1;
    }
    return false;
  }
}
