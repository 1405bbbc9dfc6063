/** The body of a `_bulk` request: for each record that is an object, a `create` and then its line. */
import type { Request } from "../../../core/base/destination.ts";
import { encode, NEWLINE, putAscii } from "../../../core/base/text.ts";
import { nodeCrypto } from "../../../host/base/builtins.ts";
import type { LaneBuffers } from "./buffers.ts";

/** One longer `_id` fails the whole request. */
const MAX_ID_BYTES = 512;
const BEFORE_ID = encode('{"create":{"_id":');
const AFTER_ID = encode("}}\n");
/** An item that says "created" is its action over again, with this in place of `AFTER_ID`. */
const CREATED = encode(',"status":201}}');
const PLAIN_ID = /^[\w:.-]{1,512}$/;
const QUOTE = 0x22;
const OPEN_OBJECT = 0x7b;

export class BulkBody {
  /** How many documents. */
  readonly count: number = 0;
  readonly #request: Request;
  /** For each document: its record's place in the request, and where its action starts. */
  readonly #places: Uint32Array;
  readonly #starts: Uint32Array;
  #bytes: Uint8Array;

  constructor(request: Request, buffers: LaneBuffers) {
    const { body, count, lane } = request;
    this.#request = request;
    this.#places = new Uint32Array(count);
    this.#starts = new Uint32Array(count + 1);
    this.#bytes = buffers.take(lane, body.length + 64 * count);
    for (let place = 0, end = 0, length = 0; place < count; place++) {
      let start = end;
      end = body.indexOf(NEWLINE, start) + 1;
      while (body[start]! <= 0x20) start++;
      if (body[start] !== OPEN_OBJECT) continue;
      // In JSON, each byte of an id may take six.
      const needed = length + 7 * MAX_ID_BYTES + end - start;
      if (needed > this.#bytes.length) this.#bytes = buffers.grow(lane, needed);
      length = putAction(this.#bytes, length, request.keyOf(place));
      this.#bytes.set(body.subarray(start, end), length);
      this.#places[this.count] = place;
      this.#starts[++this.count] = length += end - start;
    }
  }

  between(from: number, to: number): Uint8Array {
    return this.#bytes.subarray(this.#starts[from], this.#starts[to]);
  }

  placeOf(document: number): number {
    return this.#places[document]!;
  }

  idOf(document: number): string {
    return idOf(this.#request.keyOf(this.placeOf(document)));
  }

  /** If `reply` has at `start` the usual item for a document that was created, its end; or -1. */
  endOfCreated(document: number, reply: Uint8Array, start: number): number {
    const bytes = this.#bytes;
    let at = start;
    for (let own = this.#starts[document]!; bytes[own + AFTER_ID.length - 1] !== NEWLINE; own++) {
      if (reply[at++] !== bytes[own]) return -1;
    }
    for (let i = 0; i < CREATED.length; i++) if (reply[at++] !== CREATED[i]) return -1;
    return at;
  }
}

function idOf(key: string): string {
  if (encode(key).length <= MAX_ID_BYTES) return key;
  return `sha256:${nodeCrypto().createHash("sha256").update(key).digest("hex")}`;
}

function putAction(into: Uint8Array, start: number, key: string): number {
  let at = put(into, start, BEFORE_ID);
  if (PLAIN_ID.test(key)) {
    into[at] = QUOTE;
    at = putAscii(into, at + 1, key);
    into[at++] = QUOTE;
  } else at = put(into, at, encode(JSON.stringify(idOf(key))));
  return put(into, at, AFTER_ID);
}

function put(into: Uint8Array, start: number, bytes: Uint8Array): number {
  for (let i = 0; i < bytes.length; i++) into[start + i] = bytes[i]!;
  return start + bytes.length;
}
