/** Whether the body of a 2xx reports a failure, as Slack's `{"ok": false}` does. */
import { concat } from "@std/bytes";
import { usageError } from "../../core/base/errors.ts";
import { Field } from "../../core/base/json/field.ts";
import { JsonScanner } from "../../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../../core/base/limits.ts";
import { decode, encode } from "../../core/base/text.ts";

export type BodyMeaning = "stored" | "failed" | "unreadable";

/** @param records Gives the request's lines, since a server may be echoing their `"ok": false`. */
export type SuccessRule = (
  body: Uint8Array,
  isWhole: boolean,
  records: () => string,
) => BodyMeaning;

type JsonObject = Record<string, unknown>;

/** The top-level members that report a failure, and the values with which they do. */
const FAILURES: [name: string, isFailure: (value: unknown) => boolean][] = [
  ["ok", (value) => value === false],
  ["success", (value) => value === false],
  ["errors", countsAny],
  ["failed", countsAny],
  ["partialSuccess", hasRejections],
  ["partial_success", hasRejections],
];

const scanner = new JsonScanner(DEFAULT_READ_LIMITS, true);

/** The rule for when there is no `--ok-when`. */
export const usualRule: SuccessRule = (body, isWhole, records) => {
  const whole = objectsIn(decode(body), isWhole);
  const objects = whole ?? objectsIn(decode(wholeMembers(body)), true) ?? [];
  let sent: JsonObject[] | undefined;
  for (const said of objects) {
    for (const [name, isFailure] of FAILURES) {
      if (!isFailure(said[name])) continue;
      sent ??= objectsIn(records(), true) ?? [];
      if (!sent.some((record) => echoes(said, record, name))) return "failed";
    }
  }
  // Elasticsearch puts `"errors": false` ahead of its long list of items.
  const saysSuccess = objects.some((said) =>
    said.errors === false || (said.ok ?? said.success) === true
  );
  return whole || isWhole || saysSuccess ? "stored" : "unreadable";
};

/** The rule for `--ok-when FIELD=VALUE`. The value is a string's text, or any JSON as written. */
export function okWhenRule(option: string): SuccessRule {
  const [, name, wanted] = /^([^=]+)=(.*)$/s.exec(option) ?? [];
  if (name === undefined || name !== name.trim() || /[!<>]$/.test(name) || wanted![0] === "=") {
    throw usageError("--ok-when is FIELD=VALUE, with no spaces. Write it as in result.status=ok.");
  }
  const field = new Field(name);
  return (body, isWhole) => {
    const found = field.find(scanner, wholeMembers(body));
    if (found === null) return isWhole ? "failed" : "unreadable";
    const text = decode(found);
    return text === wanted || JSON.parse(text) === wanted ? "stored" : "failed";
  };
}

/** True, a count above 0, or a list or object that is not empty. */
function countsAny(value: unknown): boolean {
  if (typeof value === "object") return value !== null && Object.keys(value).length > 0;
  return Number(value) > 0;
}

/** OTLP writes its counts as strings, and uses the same member for warnings, with a count of 0. */
function hasRejections(value: unknown): boolean {
  return isObject(value) &&
    Object.entries(value).some(([name, count]) => name.startsWith("rejected") && countsAny(count));
}

/**
 * A record with `"ok": false` may be answered by `{"ok": false, "error": "invalid_auth"}`, so one
 * shared member proves nothing: an echo has another of the record's too, and no error of its own.
 */
function echoes(said: JsonObject, record: JsonObject, name: string): boolean {
  const isShared = (member: string): boolean => isSame(record[member], said[member]);
  const others = Object.keys(record).filter((member) => member !== name);
  return isShared(name) && (!said.error || isShared("error")) &&
    (others.length === 0 || others.some(isShared));
}

function isSame(a: unknown, b: unknown): boolean {
  if (!isObject(a) || !isObject(b)) return a === b;
  const names = Object.keys(a);
  return names.length === Object.keys(b).length && names.every((name) => isSame(a[name], b[name]));
}

function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null;
}

/** One object, a list of them, or one on each line. Null if the text is none of those. */
function objectsIn(text: string, mayBeLines: boolean): JsonObject[] | null {
  const parse = (json: string): unknown => {
    try {
      return JSON.parse(json);
    } catch {
      return undefined;
    }
  };
  const trimmed = text.trim();
  const value = parse(trimmed);
  if (value !== undefined) return [value].flat().filter(isObject);
  const lines = mayBeLines ? trimmed.split("\n").filter((line) => line[0] === "{") : [];
  const objects = lines.map(parse).filter(isObject);
  return objects.length > 0 ? objects : null;
}

/** An object with the top-level members that came whole, however the body goes on. */
function wholeMembers(body: Uint8Array): Uint8Array {
  const isAt = (at: number, character: string): boolean => body[at] === character.charCodeAt(0);
  const hasByteOrderMark = body[0] === 0xef && body[1] === 0xbb && body[2] === 0xbf;
  const start = scanner.skipSpace(body, hasByteOrderMark ? 3 : 0);
  if (!isAt(start, "{")) return encode("{}");
  let end = start + 1;
  for (let at = start; at === start || isAt(at, ","); end = at) {
    const name = scanner.skipSpace(body, at + 1);
    const nameEnd = isAt(name, '"') ? scanner.scan(body, name) : -1;
    const colon = nameEnd < 0 ? -1 : scanner.skipSpace(body, nameEnd);
    const valueEnd = isAt(colon, ":") ? scanner.scan(body, colon + 1) : -1;
    // With nothing after it, a 1 may be the start of 10.
    if (valueEnd < 0 || valueEnd === body.length) break;
    at = scanner.skipSpace(body, valueEnd);
  }
  return concat([body.subarray(start, end), encode("}")]);
}
