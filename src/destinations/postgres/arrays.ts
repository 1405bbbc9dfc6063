/** Records as PostgreSQL's binary arrays, so that no byte of one is escaped, parsed or printed here. */
import type { Request } from "../../core/base/destination.ts";
import { NEWLINE } from "../../core/base/text.ts";

const TEXT_OID = 25;
const JSONB_OID = 3802;
const JSONB_VERSION = 1;
const HEADER_BYTES = 20;
const LENGTH_BYTES = 4;
const MAX_BYTES_PER_UTF16_UNIT = 3;

const encoder = new TextEncoder();
/** The driver copies a statement's values as it is given them, so all lanes can share this. */
let space = new Uint8Array(0);

export class Arrays {
  readonly keys: readonly string[];
  readonly #body: Uint8Array;
  /** Where each record starts, and then the end. */
  readonly #starts = [0];

  constructor(request: Request) {
    const { body, count } = request;
    this.keys = Array.from({ length: count }, (_, index) => request.keyOf(index));
    this.#body = body;
    for (let i = 0; i < count; i++) this.#starts.push(body.indexOf(NEWLINE, this.#starts[i]) + 1);
  }

  /** A `text[]` of those records' keys and a `jsonb[]` of their bodies, good until the next call. */
  of(indexes: readonly number[]): [keys: Uint8Array, bodies: Uint8Array] {
    const starts = this.#starts;
    let most = 2 * HEADER_BYTES;
    for (const i of indexes) {
      const keyBytes = this.keys[i]!.length * MAX_BYTES_PER_UTF16_UNIT;
      most += 2 * LENGTH_BYTES + keyBytes + starts[i + 1]! - starts[i]!;
    }
    if (space.length < most) space = new Uint8Array(most + (most >> 3));
    const view = new DataView(space.buffer);
    let at = 0;

    /** `put` writes an element, and gives its length. */
    const array = (oid: number, put: (index: number, start: number) => number): Uint8Array => {
      const start = at;
      // One dimension, no nulls, the type, the length and the first subscript.
      [1, 0, oid, indexes.length, 1].forEach((word, i) => view.setInt32(start + 4 * i, word));
      at += HEADER_BYTES;
      for (const index of indexes) {
        const length = put(index, at + LENGTH_BYTES);
        view.setInt32(at, length);
        at += LENGTH_BYTES + length;
      }
      return space.subarray(start, at);
    };
    return [
      array(TEXT_OID, (i, to) => encoder.encodeInto(this.keys[i]!, space.subarray(to)).written),
      array(JSONB_OID, (i, to) => {
        const json = this.#body.subarray(starts[i], starts[i + 1]! - 1);
        space[to] = JSONB_VERSION;
        space.set(json, to + 1);
        return 1 + json.length;
      }),
    ];
  }
}
