/** A result is JSON or any other text. JSON is handled as text, so that no number is rounded. */
import { JsonScanner } from "./scanner.ts";
import { skipColon, skipSpace, skipString, skipValue } from "./skip.ts";
import { DEFAULT_READ_LIMITS, MAX_RESULT_BYTES } from "../limits.ts";
import { clip, decode, encode } from "../text.ts";

export const resultScanner: JsonScanner = new JsonScanner(DEFAULT_READ_LIMITS, true);

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
/** So many of an object's members are looked at. Not even the shortest would all fit. */
const MAX_MEMBERS = MAX_RESULT_BYTES;

export function isJson(bytes: Uint8Array): boolean {
  const end = resultScanner.scan(bytes, 0);
  return end >= 0 && resultScanner.skipSpace(bytes, end) === bytes.length;
}

/** Changes each string, name and number of JSON, as it is written. */
export function mapLiterals(json: string, change: (literal: string) => string): string {
  return json.replace(STRING_OR_NUMBER, change);
}

/** JSON as a value, and other text as it is. An integer that a number would round is a string. */
export function valueOfResult(result: string): unknown {
  if (!isJson(encode(result))) return result;
  const isRounded = (literal: string): boolean =>
    /^-?\d+$/.test(literal) && !Number.isSafeInteger(Number(literal));
  return JSON.parse(mapLiterals(result, (text) => isRounded(text) ? `"${text}"` : text));
}

/**
 * What is kept of a result. Text is cut. An object or a list stays JSON, and loses its longest
 * members first: a chat's reply quotes the whole message, and only the id beside it is wanted.
 */
export function fitResult(result: string, maxBytes: number = MAX_RESULT_BYTES): string {
  // No UTF-16 unit takes more than three bytes.
  if (3 * result.length <= maxBytes) return result;
  const bytes = encode(result);
  if (bytes.length <= maxBytes) return result;
  return isJson(bytes) && shrunk(bytes.subarray(skipSpace(bytes, 0)), maxBytes) ||
    clip(result, maxBytes);
}

/** Null if nothing of the value fits. */
function shrunk(json: Uint8Array, room: number): string | null {
  if (json.length <= room) return decode(json);
  const isObject = json[0] === 0x7b;
  if (!isObject && json[0] !== 0x5b || room < "{}".length) return null;
  const members = membersOf(json, isObject);
  const kept = new Map<Member, string>();
  // Each member is charged for a comma, which the last one does without.
  let left = room - "{}".length + 1;
  const shortestFirst = (a: Member, b: Member): number => a.value.length - b.value.length;
  for (const member of isObject ? members.toSorted(shortestFirst) : members) {
    const value = shrunk(member.value, left - member.name.length - 1);
    // In a list, a gap would move the rest out of their places.
    if (value === null && !isObject) break;
    if (value === null) continue;
    kept.set(member, decode(member.name) + value);
    left -= member.name.length + encode(value).length + 1;
  }
  const inside = members.flatMap((member) => kept.get(member) ?? []).join();
  return isObject ? `{${inside}}` : `[${inside}]`;
}

interface Member {
  /** With its colon. Empty in a list. */
  name: Uint8Array;
  value: Uint8Array;
}

function membersOf(json: Uint8Array, isObject: boolean): Member[] {
  const members: Member[] = [];
  const closer = isObject ? 0x7d : 0x5d;
  for (let at = 0; json[at] !== closer && members.length < MAX_MEMBERS;) {
    at = skipSpace(json, at + 1);
    if (json[at] === closer) break;
    const start = isObject ? skipColon(json, skipString(json, at)) : at;
    const end = skipValue(json, start);
    members.push({ name: json.subarray(at, start), value: json.subarray(start, end) });
    at = skipSpace(json, end);
  }
  return members;
}
