/** Finds where each row of a file lies, in one pass and in bounded memory. */
import { Tokenizer, TokenType } from "@streamparser/json";
import { SpoolboxError } from "../core/base/errors.ts";
import { KiB } from "../core/base/limits.ts";
import { NEWLINE } from "../core/base/text.ts";
import { badToken } from "../core/commands/common/budget.ts";
import type { PagedFile } from "../core/commands/read/position.ts";

export interface RowSpan {
  from: number;
  to: number;
  /** `bare` is the value itself, `boxed` has it under `value`, and `object` leaves it out. */
  form: "bare" | "boxed" | "object";
  /** Where the name of its member lies, and the field that it goes in. */
  name?: { from: number; to: number; as: "key" | "section" } | undefined;
  /** How to start at this row. */
  resume: { offset: number; state: string };
}

const CHUNK_BYTES = 32 * KiB;
const isSpace = (byte: number | undefined): boolean => byte !== undefined && byte <= 0x20;

export function notJson(file: PagedFile, offset: number): SpoolboxError {
  return new SpoolboxError(
    "not_json",
    `${file.path} is not JSON near byte ${offset}. Read it without --rows.`,
  );
}

function afterByteOrderMark(file: PagedFile, offset: number): number {
  return offset === 0 && String(file.read(0, 3)) === "239,187,191" ? 3 : offset;
}

export function* lineSpans(file: PagedFile, offset: number): Generator<RowSpan> {
  let from = -1;
  const span = (to: number): RowSpan => ({
    from,
    to,
    form: "bare",
    resume: { offset: from, state: "lines" },
  });
  for (let start = afterByteOrderMark(file, offset); start < file.size; start += CHUNK_BYTES) {
    const chunk = file.read(start, start + CHUNK_BYTES);
    for (let at = 0; at < chunk.length;) {
      while (from < 0 && isSpace(chunk[at])) at++;
      if (from < 0 && at < chunk.length) from = start + at;
      if ((at = chunk.indexOf(NEWLINE, at)) < 0) break;
      yield span(start + at);
      from = -1;
    }
  }
  if (from >= 0) yield span(file.size);
}

/** The library would build every string. Only their lengths are needed, which offsets rest on. */
class Lexer extends Tokenizer {
  constructor() {
    super();
    const counter = {
      byteLength: 0,
      appendChar: () => counter.byteLength++,
      appendBuf: (bytes: Uint8Array, start = 0, end = bytes.length) =>
        counter.byteLength += end - start,
      appendCharCode: () => {},
      reset: () => counter.byteLength = 0,
      toString: () => "",
    };
    Object.assign(this, { bufferedString: counter });
  }
}

/** The levels of a document at which rows are cut. */
type Level = "root" | "list" | "members" | "array" | "end";

export function* documentSpans(file: PagedFile, offset: number, state: string): Generator<RowSpan> {
  const [resumed = "", nameFrom, nameTo] = (state || "root").split(".");
  if (!["root", "list", "members", "array"].includes(resumed)) throw badToken();
  const start = afterByteOrderMark(file, offset);
  const found: RowSpan[] = [];
  let level = resumed as Level;
  let name = nameFrom ? { from: Number(nameFrom), to: Number(nameTo) } : null;
  /** The value being passed over, and how deep inside it we are. */
  let value: { from: number; isObject: boolean; depth: number } | null = null;
  let needsValue = false;
  /** Where an array member opened, until it has an element. With none, it is a row by itself. */
  let emptyFrom: number | null = null;

  const endValue = (to: number): void => {
    if (!value) return;
    const { from, isObject } = value;
    if (level === "members") {
      const resume = { offset: name!.from, state: level };
      found.push({
        from,
        to,
        form: isObject ? "object" : "boxed",
        name: { ...name!, as: "key" },
        resume,
      });
    } else if (level === "array") {
      const resume = { offset: from, state: `${level}.${name!.from}.${name!.to}` };
      found.push({ from, to, form: "boxed", name: { ...name!, as: "section" }, resume });
    } else {
      found.push({
        from,
        to,
        form: level === "root" ? "boxed" : "bare",
        resume: { offset: from, state: level },
      });
    }
    value = null;
  };

  const lexer = new Lexer();
  let at = start;
  lexer.onToken = ({ token, offset: place }) => {
    at = start + place;
    const opens = token === TokenType.LEFT_BRACE || token === TokenType.LEFT_BRACKET;
    const closes = token === TokenType.RIGHT_BRACE || token === TokenType.RIGHT_BRACKET;
    if (value && value.depth > 0) {
      value.depth += opens ? 1 : closes ? -1 : 0;
    } else if (level === "end") {
      throw notJson(file, at);
    } else if (closes || token === TokenType.COMMA) {
      const isObjectEnd = token === TokenType.RIGHT_BRACE;
      if (needsValue || level === "root" || closes && isObjectEnd !== (level === "members")) {
        throw notJson(file, at);
      }
      endValue(at);
      if (closes) level = level === "array" ? "members" : "end";
      if (closes && emptyFrom !== null) {
        value = { from: emptyFrom, isObject: false, depth: 0 };
        emptyFrom = null;
        endValue(at + 1);
      }
      if (level === "members") name = null;
      needsValue = !closes;
    } else if (value) {
      throw notJson(file, at);
    } else if (level === "members" && !name?.to) {
      if (token !== (name ? TokenType.COLON : TokenType.STRING)) throw notJson(file, at);
      name = name ? { from: name.from, to: at } : { from: at, to: 0 };
      needsValue = true;
    } else {
      needsValue = false;
      const isArray = token === TokenType.LEFT_BRACKET;
      emptyFrom = level === "members" && isArray ? at : null;
      if (level === "root" && opens) level = isArray ? "list" : "members";
      else if (level === "members" && isArray) level = "array";
      else value = { from: at, isObject: token === TokenType.LEFT_BRACE, depth: opens ? 1 : 0 };
    }
  };

  for (let from = start; from < file.size + CHUNK_BYTES; from += CHUNK_BYTES) {
    let fault: SpoolboxError | null = null;
    try {
      if (from < file.size) lexer.write(file.read(from, from + CHUNK_BYTES));
      else lexer.end();
    } catch (error) {
      fault = error instanceof SpoolboxError ? error : notJson(file, at);
    }
    yield* found.splice(0);
    if (fault) throw fault;
  }
  if (level === "root") endValue(file.size);
  else if (level !== "end") throw notJson(file, file.size);
  yield* found;
}
