/** Tells a file of another format than `--input` names from one that has a few stray lines. */
import { JsonScanner } from "../../base/json/scanner.ts";
import {
  DEFAULT_READ_LIMITS,
  MIN_TEXT_LINES,
  SAMPLE_BYTES,
  STRAY_LINES_PER_RECORD,
} from "../../base/limits.ts";
import { decode } from "../../base/text.ts";
import type { Content } from "../../files/content.ts";
import { LineCutter } from "../../identity/lines/line_cutter.ts";
import { wrongEncoding, type WrongForm, wrongTextEncoding } from "./forms.ts";
import { FORMATS, type LineInput } from "./formats.ts";

type Input = LineInput | "jsonl";
type Test = (line: LineCutter) => boolean;

const NAMED_AS_JSON = /\.(jsonl|ndjson)\b/i;

/** Where a read starts, in a file that has no part of a record waiting. */
interface Start {
  name: string;
  size: number;
  isRotated: boolean;
  /** False if a part has been read, or passed over by `--from end`. */
  isFirst: boolean;
  /** With a NUL after them. */
  bytes: Uint8Array;
}

/**
 * A pass looks again, so a banner holds up nothing.
 *
 * @param given As the user gave it. With `jsonl`, one record is enough to believe it.
 */
export async function wrongInput(
  given: Input | undefined,
  removesFields: boolean,
  { name, size, isRotated, isFirst, bytes }: Start,
  content: Content,
): Promise<WrongForm | null> {
  const input = given ?? "jsonl";
  if (!isFirst && content.compression) return null;
  const mayBeWrapped = given === undefined || given === "text";
  const wrapper = removesFields && isFirst && mayBeWrapped && wrapperOf(bytes);
  if (wrapper) {
    const cause = `It is ${FORMATS[wrapper]().name}, whose inner fields could not be removed`;
    return { reason: "not_json_lines", cause, remedy: `Pass --input ${wrapper}.` };
  }
  if (input === "text") return null;
  const fits = testFor(input);
  const [opens] = verdicts(bytes, fits);
  if (opens) return null;

  const head = await sample(content, 0, size);
  const found = [...verdicts(head, fits)];
  // A file that calls itself JSON Lines gets the benefit of the doubt, and so does a banner that
  // was rotated before any record followed it.
  const least = input === "jsonl" && (NAMED_AS_JSON.test(name) || isRotated || !isFirst)
    ? MIN_TEXT_LINES
    : 1;
  if (
    found.length < least ||
    (isFirst && given !== "jsonl" ? hasRecords(found) : found.includes(true))
  ) return null;
  if (size > SAMPLE_BYTES && !content.compression) {
    const tail = await sample(content, size - SAMPLE_BYTES, size);
    if (hasRecords([...verdicts(tail, fits)].slice(1))) return null;
  }

  const opening = new LineCutter(head);
  opening.cut(0);
  const encoding = wrongEncoding(head, opening.first) ?? wrongTextEncoding(opening, true);
  if (encoding) return encoding;
  const evident = (Object.keys(FORMATS) as LineInput[])
    .find((other) =>
      [...verdicts(head, testFor(other))].filter(Boolean).length > found.length / 2
    )!;
  const wanted = input === "jsonl" ? "JSON Lines" : FORMATS[input]().name;
  return {
    reason: "not_json_lines",
    cause: `It is ${FORMATS[evident]().name}, not ${wanted}, so it is left unread`,
    remedy: `Pass --input ${evident}, or leave it out with --include.`,
  };
}

/** The container format of the first line, if it has one. */
function wrapperOf(bytes: Uint8Array): LineInput | undefined {
  return (Object.keys(FORMATS) as LineInput[])
    .find((other) => other !== "text" && verdicts(bytes, testFor(other)).next().value);
}

/** Any banner may come first. But text with a rare line of JSON in it is still text. */
function hasRecords(found: readonly boolean[]): boolean {
  const first = found.indexOf(true);
  const records = found.filter(Boolean).length;
  return first >= 0 && found.length - first - records <= STRAY_LINES_PER_RECORD * records;
}

function testFor(input: Input): Test {
  if (input === "jsonl") return isMeantAsJson;
  const format = FORMATS[input]();
  return (line) => format.unwrap(line) !== null;
}

/** A broken record counts, and `[2027-01-04 10:30] started` does not. */
function isMeantAsJson({ bytes, first, last }: LineCutter): boolean {
  if (bytes[first] !== 0x5b) return bytes[first] === 0x7b;
  return /^\[\s*(["[{]|$)/.test(decode(bytes.subarray(first, Math.min(last, first + 16)))) ||
    new JsonScanner(DEFAULT_READ_LIMITS).scan(bytes, first) === last;
}

/** For each line that is not blank. One with no end counts only in its favour. */
function* verdicts(bytes: Uint8Array, fits: Test): Generator<boolean> {
  const line = new LineCutter(bytes);
  for (let at = 0; at < bytes.length - 1; at = line.next) {
    line.cut(at);
    if (line.isBlank) continue;
    const isFit = fits(line);
    if (isFit || line.isEnded) yield isFit;
  }
}

async function sample(content: Content, from: number, size: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(Math.min(SAMPLE_BYTES, size - from) + 1);
  const { length } = await content.read(bytes.subarray(0, -1), from);
  return bytes.subarray(0, length + 1);
}
