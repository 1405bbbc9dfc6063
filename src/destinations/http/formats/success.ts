/** Whether the body of a 2xx reports a failure, as Slack's `{"ok": false}` does. */
import { concat } from "@std/bytes";
import { usageError } from "../../../core/base/errors.ts";
import { Field } from "../../../core/base/json/field.ts";
import { JsonScanner } from "../../../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../../../core/base/limits.ts";
import { decode, encode } from "../../../core/base/text.ts";

export type BodyMeaning = "stored" | "failed" | "unreadable";

/** @param records Gives the request's lines, since a server may be echoing their `"ok": false`. */
export type SuccessRule = (
  body: Uint8Array,
  isWhole: boolean,
  records: () => string,
) => BodyMeaning;

type JsonObject = Record<string, unknown>;

/** The top-level members that report a failure, and the values with which they do. */
const FAILURES: [name: RegExp, isFailure: (value: unknown) => boolean][] = [
  [/^(ok|success)$/i, (value) => !isObject(value) && /^(false|0)$/i.test(String(value))],
  [/^(errors|failed)$/i, countsAny],
  [/^partial_?success$/i, hasRejections],
];
/** What a store adds to a record that it echoes: `_id`, `createdAt`, but not `request_id`. */
const ID_OR_TIME =
  /^[_@]*(id|uuid|ts|time|timestamp|(created|updated|modified|received|inserted|stored)_?(at|on)?)$/i;

const scanner = new JsonScanner(DEFAULT_READ_LIMITS, true);

/** The rule for when there is no `--ok-when`. */
export const usualRule: SuccessRule = (body, isWhole, records) => {
  const whole = objectsIn(decode(body), isWhole);
  const objects = whole ?? objectsIn(decode(wholeMembers(body)), true) ?? [];
  const failures = objects.filter(reportsFailure);
  if (failures.length > 0) {
    const sent = objectsIn(records(), true) ?? [];
    // One object in answer to ten records is a summary, even if one of the ten looks like it.
    const isEcho = objects.length >= sent.length &&
      failures.every((said) => sent.some((record) => echoes(said, record)));
    if (!isEcho) return "failed";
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

function reportsFailure(said: JsonObject): boolean {
  return Object.keys(said).some((member) =>
    FAILURES.some(([name, isFailure]) => name.test(member) && isFailure(said[member]))
  );
}

/** True, a count above 0, a message, or a list or object that is not empty. */
function countsAny(value: unknown): boolean {
  if (isObject(value)) return Object.keys(value).length > 0;
  return !(Number(value) <= 0) && !/^(false|no|none|null)$/i.test(String(value));
}

/** OTLP writes its counts as strings, and uses the same member for warnings, with a count of 0. */
function hasRejections(value: unknown): boolean {
  return isObject(value) &&
    Object.entries(value).some(([name, count]) => name.startsWith("rejected") && countsAny(count));
}

/**
 * `{"id": 7, "ok": false}` may be answered by `{"id": 7, "ok": false, "message": "not stored"}`, so
 * shared members prove nothing: an echo is the whole record, and adds only ids and times.
 */
function echoes(said: JsonObject, record: JsonObject): boolean {
  return Object.keys(record).every((name) => isSame(record[name], said[name])) &&
    Object.entries(said).every(([name, value]) =>
      Object.hasOwn(record, name) || ID_OR_TIME.test(name) && Boolean(value)
    );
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
