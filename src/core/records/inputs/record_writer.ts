/** Makes records of what programs wrote: a JSON object stays one, and the rest become messages. */
import { encodeBase64 } from "@std/encoding/base64";
import { skipBlanks, trimEnd } from "../../base/blanks.ts";
import { Field } from "../../base/json/field.ts";
import { JsonScanner } from "../../base/json/scanner.ts";
import { KiB, type ReadLimits } from "../../base/limits.ts";
import { decode, encode, NEWLINE, putAscii } from "../../base/text.ts";
import { type Part, STREAMS } from "./format.ts";

const QUOTE = 0x22;
const CLOSE_OBJECT = 0x7d;
/** Several records share a buffer, so that they are copied from it in one go. */
const BUFFER_BYTES = 256 * KiB;
/** More than a time, a stream and all the names take. */
const MEMBERS_BYTES = 256;
/** By byte; undefined for one that stands for itself in a string. */
const ESCAPES = Array.from({ length: 0x80 }, (_, byte) => {
  const escape = JSON.stringify(String.fromCharCode(byte)).slice(1, -1);
  return escape.length > 1 ? escape : undefined;
});
const encoder = new TextEncoder();
const [TIME, STREAM, ATTRS] = ["time", "stream", "attrs"].map((name) => new Field(name));

export class RecordWriter {
  /** The last record is `bytes[start, end)`. */
  bytes: Uint8Array = new Uint8Array();
  start = 0;
  end = 0;

  readonly #maxBytes: number;
  readonly #scanner: JsonScanner;
  readonly #release: () => void;
  #buffer = new Uint8Array();
  #words = new DataView(this.#buffer.buffer);
  #used = 0;
  #source: Uint8Array | null = null;
  #sourceWords: DataView = this.#words;

  /** @param release Called before earlier records are overwritten. */
  constructor(limits: ReadLimits, release: () => void) {
    this.#maxBytes = limits.maxLineBytes;
    this.#scanner = new JsonScanner(limits);
    this.#release = release;
  }

  kindOf({ bytes, start, end }: Part): "blank" | "text" | "object" | "too_complex" {
    const first = skipBlanks(bytes, start, end);
    if (first >= end) return "blank";
    if (bytes[first] !== 0x7b) return "text";
    const last = trimEnd(bytes, first, end);
    if (bytes[last - 1] !== CLOSE_OBJECT) return "text";
    const valueEnd = this.#scanner.scan(bytes, first);
    if (valueEnd < 0 && this.#scanner.fault === "too_complex") return "too_complex";
    return valueEnd === last ? "object" : "text";
  }

  /** For a part that is an object. False if the record is too large. */
  object(part: Part): boolean {
    const first = skipBlanks(part.bytes, part.start, part.end);
    const last = trimEnd(part.bytes, first, part.end);
    const object = part.bytes.subarray(first, last);
    const members = wrapping(part, (field) => field.find(this.#scanner, object) === null);
    const isEmpty = this.#scanner.skipSpace(object, 1) === object.length - 1;
    const start = this.#reserve(object.length + roomFor(part));
    this.#buffer.set(object, start);
    return this.#close(start, start + object.length - 1, isEmpty ? members.slice(1) : members);
  }

  /**
   * False if the record is too large.
   *
   * @param keepsBytes Whether text that is not UTF-8 is also given as it was, in base64.
   * @param isSplit Whether to mark it as partial, although it has an end.
   */
  message(part: Part, keepsBytes: boolean, isSplit = false): boolean {
    const { bytes, start: from } = part;
    const to = !part.isPartial && bytes[part.end - 1] === 0x0d ? part.end - 1 : part.end;
    const length = to - from;
    const members = wrapping(part, always) + (part.isPartial || isSplit ? ',"partial":true' : "");
    const start = this.#reserve(Math.min(6 * length, this.#maxBytes + length) + roomFor(part));
    const end = this.#quote(bytes, from, to, putAscii(this.#buffer, start, '{"message":'));
    if (end === "too_large") return false;
    if (end !== "not_utf8") return this.#close(start, end, members);

    const text = bytes.subarray(from, to);
    if (keepsBytes && 2 * length > this.#maxBytes) return false;
    const kept = keepsBytes ? `,"message_base64":"${encodeBase64(text)}"` : "";
    const record = encode(`{"message":${JSON.stringify(decode(text))}${kept}${members}}`);
    return this.#made(record, 0, record.length);
  }

  /** Writes a JSON string at `start`, and gives where it ends. */
  #quote(
    bytes: Uint8Array,
    from: number,
    to: number,
    start: number,
  ): number | "too_large" | "not_utf8" {
    if (bytes !== this.#source) {
      this.#source = bytes;
      this.#sourceWords = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    const source = this.#sourceWords;
    const buffer = this.#buffer;
    const words = this.#words;
    let end = start;
    let allBits = 0;
    buffer[end++] = QUOTE;
    for (let at = from; at < to;) {
      for (; at + 4 <= to; at += 4, end += 4) {
        const word = source.getInt32(at, true);
        if (needsEscape(word)) break;
        allBits |= word;
        words.setInt32(end, word, true);
      }
      for (const stop = Math.min(at + 4, to); at < stop; at++) {
        const byte = bytes[at]!;
        const escape = byte < 0x80 ? ESCAPES[byte] : undefined;
        allBits |= byte;
        if (escape === undefined) buffer[end++] = byte;
        else end = putAscii(buffer, end, escape);
      }
      if (end - start > this.#maxBytes) return "too_large";
    }
    buffer[end++] = QUOTE;
    const isAscii = (allBits & 0x80808080) === 0;
    return isAscii || this.#scanner.scan(buffer, start) === end ? end : "not_utf8";
  }

  /** Gives where a record of up to `length` bytes may start. */
  #reserve(length: number): number {
    if (this.#used + length > this.#buffer.length) {
      this.#release();
      this.#used = 0;
    }
    if (length > this.#buffer.length) {
      this.#buffer = new Uint8Array(length + BUFFER_BYTES);
      this.#words = new DataView(this.#buffer.buffer);
    }
    return this.#used;
  }

  #close(start: number, at: number, members: string): boolean {
    const buffer = this.#buffer;
    const end = members ? at + encoder.encodeInto(members, buffer.subarray(at)).written : at;
    buffer[end] = CLOSE_OBJECT;
    buffer[end + 1] = NEWLINE;
    this.#used = end + 2;
    return this.#made(buffer, start, end + 1);
  }

  #made(bytes: Uint8Array, start: number, end: number): boolean {
    this.bytes = bytes;
    this.start = start;
    this.end = end;
    return end - start <= this.#maxBytes;
  }
}

/** The members that its wrapping gives a record, each after a comma. */
function wrapping({ time, stream, attrs }: Part, isFree: (field: Field) => boolean): string {
  if (time === null) return "";
  return (isFree(TIME!) ? `,"time":"${time}"` : "") +
    (isFree(STREAM!) ? `,"stream":"${STREAMS[stream]}"` : "") +
    (attrs !== null && isFree(ATTRS!) ? `,"attrs":${attrs}` : "");
}

function always(): boolean {
  return true;
}

function roomFor({ attrs }: Part): number {
  return MEMBERS_BYTES + 3 * (attrs?.length ?? 0);
}

/** Whether any of four bytes is a control character, a quote or a backslash. */
function needsEscape(word: number): boolean {
  const quotes = word ^ 0x22222222;
  const backslashes = word ^ 0x5c5c5c5c;
  const borrows = (word - 0x20202020) | (quotes - 0x01010101) | (backslashes - 0x01010101);
  return (borrows & ~word & 0x80808080) !== 0;
}
