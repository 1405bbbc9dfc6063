/** Finds where each row of a file lies, in one pass and in bounded memory. */
import { SpoolboxError } from "../core/base/errors.ts";
import { JsonScanner } from "../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, KiB } from "../core/base/limits.ts";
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
const QUOTE = 0x22;
/** As in `\u00e9`. */
const LONGEST_ESCAPE = 6;
export const scanner = new JsonScanner(DEFAULT_READ_LIMITS, true);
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

/** A file's tokens in turn. It builds none, so a string of any length costs no memory. */
class Tokens {
  /** Where the latest token starts. */
  offset: number;
  readonly #file: PagedFile;
  /** Ends in a NUL, which stops the scanner: one that reads past the end is three times slower. */
  #chunk: Uint8Array = new Uint8Array(1);
  #buffer = new Uint8Array(0);
  #chunkOffset: number;
  #at = 0;

  constructor(file: PagedFile, offset: number) {
    this.#file = file;
    this.offset = this.#chunkOffset = offset;
  }

  /** The first character of the next one; null at the end. */
  next(): string | null {
    while ((this.#at = scanner.skipSpace(this.#chunk, this.#at)) === this.#chunk.length - 1) {
      if (!this.#readMore()) return null;
    }
    const offset = this.#chunkOffset + this.#at;
    const first = String.fromCharCode(this.#chunk[this.#at]!);
    this.#at = "{}[],:".includes(first) ? this.#at + 1 : this.#scalarEnd(first === '"');
    this.offset = offset;
    return first;
  }

  #scalarEnd(isString: boolean): number {
    for (;;) {
      const end = scanner.scan(this.#chunk, this.#at);
      const stop = end < 0 ? scanner.faultAt : end;
      if (isString && end < 0) {
        // The rest is scanned as a string of its own. Only a row that is built must be UTF-8.
        const isBadByte = scanner.fault === "utf8";
        this.#at = isBadByte ? stop : stop - 1;
        this.#chunk[this.#at] = QUOTE;
        if (isBadByte) continue;
      }
      // Near the end of a chunk, 1 may be the start of 10, and `\u00` that of an escape.
      if (stop + LONGEST_ESCAPE >= this.#chunk.length && this.#readMore()) {
        if (isString) this.#chunk[0] = QUOTE;
      } else if (end < 0) throw notJson(this.#file, this.offset);
      else return end;
    }
  }

  /** Keeps what is not yet passed over. False at the end of the file. */
  #readMore(): boolean {
    const kept = this.#chunk.length - 1 - this.#at;
    const from = this.#chunkOffset + this.#at;
    if (from + kept >= this.#file.size) return false;
    const wanted = 2 * kept + CHUNK_BYTES;
    if (this.#buffer.length <= wanted) this.#buffer = new Uint8Array(2 * wanted);
    const { length } = this.#file.read(from, from + wanted, this.#buffer);
    // The file has shrunk.
    if (length <= kept) throw notJson(this.#file, from);
    this.#chunk = this.#buffer.subarray(0, length + 1);
    this.#chunk[length] = 0;
    this.#chunkOffset = from;
    this.#at = 0;
    return true;
  }
}

/** The levels of a document at which rows are cut. */
type Level = "root" | "list" | "members" | "array" | "end";

export function* documentSpans(file: PagedFile, offset: number, state: string): Generator<RowSpan> {
  const [resumed = "", nameFrom, nameTo] = (state || "root").split(".");
  if (!["root", "list", "members", "array"].includes(resumed)) throw badToken();
  const tokens = new Tokens(file, afterByteOrderMark(file, offset));
  let level = resumed as Level;
  /** Where the name of the member starts and, once its colon has come, ends. */
  let name = { from: Number(nameFrom), to: Number(nameTo) };
  let awaits: "name" | "colon" | "value" = level === "members" ? "name" : "value";
  /** The value being passed over, and how deep inside it we are. */
  let value: { from: number; isObject: boolean; depth: number } | null = null;
  let needsValue = false;
  /** Where the root or an array member opened, until it has a value. With none, it is a row by itself. */
  let emptyFrom: number | null = null;

  const spanOf = (from: number, to: number, isObject = false): RowSpan => {
    if (level === "members") {
      const form = isObject ? "object" : "boxed";
      const resume = { offset: name.from, state: level };
      return { from, to, form, name: { ...name, as: "key" }, resume };
    }
    if (level === "array") {
      const resume = { offset: from, state: `${level}.${name.from}.${name.to}` };
      return { from, to, form: "boxed", name: { ...name, as: "section" }, resume };
    }
    if (level === "list") return { from, to, form: "bare", resume: { offset: from, state: level } };
    return { from, to, form: "boxed", resume: { offset: from, state: "root" } };
  };

  for (let token; (token = tokens.next()) !== null;) {
    const at = tokens.offset;
    const opens = token === "{" || token === "[";
    const closes = token === "}" || token === "]";
    if (value && value.depth > 0) {
      value.depth += opens ? 1 : closes ? -1 : 0;
    } else if (level === "end") {
      throw notJson(file, at);
    } else if (closes || token === ",") {
      const isWrongCloser = closes && token !== (level === "members" ? "}" : "]");
      if (needsValue || level === "root" || isWrongCloser) throw notJson(file, at);
      if (value) yield spanOf(value.from, at, value.isObject);
      value = null;
      if (closes) level = level === "array" ? "members" : "end";
      if (closes && emptyFrom !== null) yield spanOf(emptyFrom, at + 1);
      if (closes) emptyFrom = null;
      if (level === "members") awaits = "name";
      needsValue = !closes;
    } else if (value) {
      throw notJson(file, at);
    } else if (awaits !== "value") {
      if (token !== (awaits === "name" ? '"' : ":")) throw notJson(file, at);
      name = { from: awaits === "name" ? at : name.from, to: at };
      awaits = awaits === "name" ? "colon" : "value";
      needsValue = true;
    } else {
      needsValue = false;
      emptyFrom = (level === "root" ? opens : level === "members" && token === "[") ? at : null;
      if (level === "root" && token === "{") [level, awaits] = ["members", "name"];
      else if (level === "root" && token === "[") level = "list";
      else if (level === "members" && token === "[") level = "array";
      else value = { from: at, isObject: token === "{", depth: opens ? 1 : 0 };
    }
  }
  if (level !== "root" && level !== "end") throw notJson(file, file.size);
  if (value) yield spanOf(value.from, file.size);
}
