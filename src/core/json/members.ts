/** Finds and removes members of JSON that has passed the scanner, leaving other bytes alone. */
import { concat } from "@std/bytes";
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

/** `json` without the members so named, at any depth. */
export function dropMembers(
  scanner: JsonScanner,
  json: Uint8Array,
  names: readonly MemberName[],
): Uint8Array {
  const kept: Uint8Array[] = [];
  let keptFrom = 0;
  // The last comma seen that is still there, or -1 at the start of an object.
  let comma = -1;
  for (let at = 0; at < json.length;) {
    const start = at;
    if (json[at] === 0x2c) comma = at;
    else if (json[at] === 0x7b) comma = -1;
    at = json[at] === 0x22 ? scanner.scan(json, at) : at + 1;
    if (json[start] !== 0x22) continue;
    const nameEnd = at;
    const colon = scanner.skipSpace(json, at);
    if (json[colon] !== 0x3a || !names.some((name) => name.isAt(json, start, nameEnd))) continue;

    // A member takes the comma before it along; a first member, the one after it.
    kept.push(json.subarray(keptFrom, comma < 0 ? start : comma));
    at = scanner.scan(json, colon + 1);
    const next = scanner.skipSpace(json, at);
    if (comma < 0 && json[next] === 0x2c) at = next + 1;
    keptFrom = at;
  }
  return kept.length === 0 ? json : concat([...kept, json.subarray(keptFrom)]);
}
