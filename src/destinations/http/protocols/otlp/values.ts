/**
 * Writes JSON that has passed the scanner as OTLP's `AnyValue`, from bytes to bytes. Whatever that
 * cannot hold exactly is written as a string of its JSON text, so nothing is lost or refused.
 */
import { assert } from "../../../../core/base/errors.ts";
import { keyText } from "../../../../core/base/json/members.ts";
import { JsonScanner } from "../../../../core/base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, KiB } from "../../../../core/base/limits.ts";
import { decode, encode, putAscii } from "../../../../core/base/text.ts";
import { nodeBuffer } from "../../../../host/base/builtins.ts";

/** Each level is three nested messages, and protobuf's parsers stop at 100. */
const MAX_DEPTH = 16;
/** `[1,1,…]` grows ninefold, so a longer array or object stays text. */
const MAX_NESTED_BYTES = 64 * KiB;
const MAX_MEMBERS = 1024;
/** Any number with so few characters, and no exponent, is exact as an int64 or a double. */
const SHORT_NUMBER = 15;

const [QUOTE, BACKSLASH, COMMA, OPEN_ARRAY, OPEN_OBJECT] = [0x22, 0x5c, 0x2c, 0x5b, 0x7b];

/** `at` is where its name starts, and `[start, end)` is its value. */
export interface Member {
  name: string;
  at: number;
  nameEnd: number;
  start: number;
  end: number;
}

export class ValueWriter {
  #json: Uint8Array = new Uint8Array();
  #latin1 = "";
  #out = new Uint8Array(64 * KiB);
  #length = 0;
  readonly #scanner = new JsonScanner(DEFAULT_READ_LIMITS);

  /** Starts anew. Every place given after this is in `json`. */
  begin(json: Uint8Array): void {
    this.#json = json;
    this.#latin1 = nodeBuffer().Buffer.from(json.buffer, json.byteOffset, json.length).toString(
      "latin1",
    );
    this.#length = 0;
  }

  /** A character for each byte, which is right for ASCII, and far cheaper than decoding a piece. */
  asciiAt(start: number, end: number): string {
    return this.#latin1.slice(start, end);
  }

  /** Good until the next `begin`. */
  get written(): Uint8Array {
    return this.#out.subarray(0, this.#length);
  }

  ascii(text: string): void {
    this.#makeRoom(text.length);
    this.#length = putAscii(this.#out, this.#length, text);
  }

  bytes(from: Uint8Array, start = 0, end: number = from.length): void {
    this.#makeRoom(end - start);
    const out = this.#out;
    // A view costs more than copying a short piece does.
    if (end - start > 64) out.set(from.subarray(start, end), this.#length);
    else for (let at = start, to = this.#length; at < end;) out[to++] = from[at++]!;
    this.#length += end - start;
  }

  string(text: string): void {
    if (/^[ !#-[\]-~]*$/.test(text)) this.ascii(`"${text}"`);
    else this.bytes(encode(JSON.stringify(text.toWellFormed())));
  }

  skipSpace(at: number): number {
    return this.#scanner.skipSpace(this.#json, at);
  }

  endOf(start: number): number {
    const end = this.#scanner.scan(this.#json, start);
    assert(end >= 0, "A record is JSON");
    return end;
  }

  /** Null unless it is an object whose names can be keys: each one there once, and not empty. */
  membersAt(open: number): Member[] | null {
    const json = this.#json;
    if (json[open] !== OPEN_OBJECT) return null;
    const members: Member[] = [];
    const names = new Set<string>();
    for (let at = this.skipSpace(open + 1); json[at] === QUOTE;) {
      const nameEnd = this.endOf(at);
      const plain = this.asciiAt(at + 1, nameEnd - 1);
      const name = /[\\\x80-\xff]/.test(plain) ? keyText(json.subarray(at, nameEnd)) : plain;
      if (!name || names.has(name) || names.add(name).size > MAX_MEMBERS) return null;
      const start = this.skipSpace(this.skipSpace(nameEnd) + 1);
      const end = this.endOf(start);
      members.push({ name, at, nameEnd, start, end });
      at = this.#next(end);
    }
    return members;
  }

  keyValue({ at, nameEnd, start, end }: Member, depth = 0): void {
    this.ascii('{"key":');
    this.bytes(this.#json, at, nameEnd);
    this.ascii(',"value":');
    this.value(start, end, depth);
    this.ascii("}");
  }

  value(start: number, end: number, depth = 0): void {
    const first = this.#json[start]!;
    if (first === QUOTE) {
      if (this.#hasHalfACharacter(start, end)) this.asText(start, end);
      else this.#copy('{"stringValue":', start, end, "}");
    } else if (first === OPEN_ARRAY || first === OPEN_OBJECT) {
      if (depth === MAX_DEPTH || end - start > MAX_NESTED_BYTES) this.asText(start, end);
      else if (first === OPEN_ARRAY) this.#array(start, end, depth + 1);
      else this.#object(start, end, depth + 1);
    } else if (first === 0x6e) {
      this.ascii("{}");
    } else if (first > 0x39) {
      this.#copy('{"boolValue":', start, end, "}");
    } else {
      const literal = this.asciiAt(start, end);
      if (isInt64(literal)) this.#copy('{"intValue":"', start, end, '"}');
      else if (isDouble(literal)) this.#copy('{"doubleValue":', start, end, "}");
      else this.asText(start, end);
    }
  }

  asText(start: number, end: number): void {
    const json = this.#json;
    this.ascii('{"stringValue":"');
    let from = start;
    for (let at = start; at < end; at++) {
      const byte = json[at]!;
      if (byte !== QUOTE && byte !== BACKSLASH && byte >= 0x20) continue;
      this.bytes(json, from, at);
      // The only controls in a record are white space: a tab or a carriage return.
      this.ascii(byte >= 0x20 ? "\\" : byte === 0x09 ? "\\t" : "\\r");
      from = byte >= 0x20 ? at : at + 1;
    }
    this.bytes(json, from, end);
    this.ascii('"}');
  }

  #array(open: number, end: number, depth: number): void {
    this.ascii('{"arrayValue":{"values":[');
    for (let at = this.skipSpace(open + 1); at < end - 1;) {
      const itemEnd = this.endOf(at);
      this.value(at, itemEnd, depth);
      if ((at = this.#next(itemEnd)) < end - 1) this.ascii(",");
    }
    this.ascii("]}}");
  }

  #object(open: number, end: number, depth: number): void {
    const members = this.membersAt(open);
    if (!members) return this.asText(open, end);
    this.ascii('{"kvlistValue":{"values":[');
    members.forEach((member, i) => {
      if (i > 0) this.ascii(",");
      this.keyValue(member, depth);
    });
    this.ascii("]}}");
  }

  /** After a value: where the next one starts, or the bracket that closes them. */
  #next(end: number): number {
    const at = this.skipSpace(end);
    return this.#json[at] === COMMA ? this.skipSpace(at + 1) : at;
  }

  /** Such as `"\ud83d"`. Protobuf's strings are UTF-8, so a parser may refuse the whole request. */
  #hasHalfACharacter(start: number, end: number): boolean {
    const json = this.#json;
    for (let at = start; at < end; at++) {
      if (json[at] !== BACKSLASH || json[++at] !== 0x75 || (json[at + 1]! | 0x20) !== 0x64) {
        continue;
      }
      return !(JSON.parse(decode(json.subarray(start, end))) as string).isWellFormed();
    }
    return false;
  }

  #copy(before: string, start: number, end: number, after: string): void {
    this.ascii(before);
    this.bytes(this.#json, start, end);
    this.ascii(after);
  }

  #makeRoom(more: number): void {
    const needed = this.#length + more;
    if (needed <= this.#out.length) return;
    this.#out = new Uint8Array(this.#out.buffer.transfer(Math.ceil(1.5 * needed)));
  }
}

function isInt64(literal: string): boolean {
  if (!/^(-?[1-9]\d{0,18}|0)$/.test(literal)) return false;
  return literal.length <= SHORT_NUMBER || BigInt.asIntN(64, BigInt(literal)) === BigInt(literal);
}

/** Whether a double gives back every digit that was written. A long integer never becomes one. */
function isDouble(literal: string): boolean {
  if (literal.length <= SHORT_NUMBER && !/e/i.test(literal)) return true;
  const number = Number(literal);
  if (literal.length > 100 || !/[.e]/i.test(literal) || !Number.isFinite(number)) return false;
  const digitsOf = (text: string): string => text.replace(/e.*|\D/gi, "").replace(/^0+|0+$/g, "");
  const digits = digitsOf(literal);
  // JavaScript prints 0.1, and C may print the same double as 0.10000000000000001.
  return digits === digitsOf(String(number)) ||
    digits === digitsOf(number.toPrecision(digits.length || 1));
}
