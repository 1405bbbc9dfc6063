/** Records in PostgreSQL's binary forms, so that no byte of one is escaped, parsed or printed here. */
import type { Request } from "../../core/base/destination.ts";
import { KiB } from "../../core/base/limits.ts";
import { NEWLINE } from "../../core/base/text.ts";

const TEXT_OID = 25;
const JSONB_OID = 3802;
const JSONB_VERSION = 1;
const COLUMNS = 2;
const END_OF_COPY = -1;
/** The signature, no flags and no extension. */
const COPY_HEADER = Uint8Array.from("PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0", (c) => c.charCodeAt(0));
/** The type of a message, and room for its length. */
const COPY_DATA = Uint8Array.of(0x64, 0, 0, 0, 0);
/** The server works on one piece while the next is being made. */
const COPY_PIECE_BYTES = 32 * KiB;
const MAX_BYTES_PER_UTF16_UNIT = 3;

const encoder = new TextEncoder();

/** Each connection reuses one, or garbage the size of every request would pile up. */
export class Output {
  length = 0;
  #bytes = new Uint8Array(2 * COPY_PIECE_BYTES);
  #view = new DataView(this.#bytes.buffer);

  int16(value: number): void {
    this.#makeRoom(2);
    this.#view.setInt16(this.length, value);
    this.length += 2;
  }

  int32(value: number): void {
    this.#makeRoom(4);
    this.#view.setInt32(this.length, value);
    this.length += 4;
  }

  text(value: string): void {
    this.#makeRoom(4 + value.length * MAX_BYTES_PER_UTF16_UNIT);
    const { written } = encoder.encodeInto(value, this.#bytes.subarray(this.length + 4));
    this.int32(written);
    this.length += written;
  }

  jsonb(json: Uint8Array): void {
    this.#makeRoom(5 + json.length);
    this.int32(1 + json.length);
    this.#bytes[this.length++] = JSONB_VERSION;
    this.bytes(json);
  }

  bytes(value: Uint8Array): void {
    this.#makeRoom(value.length);
    this.#bytes.set(value, this.length);
    this.length += value.length;
  }

  since(start: number): Uint8Array {
    return this.#bytes.subarray(start, this.length);
  }

  /** A CopyData message, with whatever `fill` writes. */
  copyData(fill: () => void): Uint8Array {
    const start = this.length;
    this.bytes(COPY_DATA);
    fill();
    this.#view.setInt32(start + 1, this.length - start - 1);
    return this.since(start);
  }

  #makeRoom(more: number): void {
    if (this.length + more <= this.#bytes.length) return;
    const larger = new Uint8Array(2 * this.length + more);
    larger.set(this.#bytes.subarray(0, this.length));
    this.#bytes = larger;
    this.#view = new DataView(larger.buffer);
  }
}

/** The bytes of one statement are good until those of the next are asked for. */
export class Rows {
  readonly #request: Request;
  readonly #output: Output;
  /** Where each record starts, and then the end. */
  readonly #starts = [0];

  constructor(request: Request, output: Output) {
    this.#output = output;
    const { body, count } = this.#request = request;
    for (let i = 0; i < count; i++) this.#starts.push(body.indexOf(NEWLINE, this.#starts[i]) + 1);
  }

  /** A `text[]` of those records' keys, and a `jsonb[]` of their bodies. */
  asArrays(indexes: readonly number[]): [keys: Uint8Array, bodies: Uint8Array] {
    const output = this.#output;
    output.length = 0;
    // One dimension, no nulls, the type, the length and the first subscript.
    const start = (oid: number): void =>
      [1, 0, oid, indexes.length, 1].forEach((word) => output.int32(word));
    start(TEXT_OID);
    for (const index of indexes) output.text(this.#request.keyOf(index));
    const middle = output.length;
    start(JSONB_OID);
    for (const index of indexes) output.jsonb(this.#bodyOf(index));
    const both = output.since(0);
    return [both.subarray(0, middle), both.subarray(middle)];
  }

  /** Every record, as the messages that feed a binary COPY. */
  *asCopy(): Generator<Uint8Array> {
    const output = this.#output;
    const { count } = this.#request;
    output.length = 0;
    for (let index = 0; index < count;) {
      yield output.copyData(() => {
        const enough = output.length + COPY_PIECE_BYTES;
        if (index === 0) output.bytes(COPY_HEADER);
        for (; index < count && output.length < enough; index++) {
          output.int16(COLUMNS);
          output.text(this.#request.keyOf(index));
          output.jsonb(this.#bodyOf(index));
        }
        if (index === count) output.int16(END_OF_COPY);
      });
    }
  }

  #bodyOf(index: number): Uint8Array {
    return this.#request.body.subarray(this.#starts[index], this.#starts[index + 1]! - 1);
  }
}
