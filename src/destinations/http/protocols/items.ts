/** Reads `{"items": [{…}, {…}]}` as it comes, holding one item at a time. */
import { KiB } from "../../../core/base/limits.ts";
import { decode } from "../../../core/base/text.ts";
import type { LaneBuffers } from "./buffers.ts";

/** An error may quote the whole of a 16 MiB value. This still holds any `_id`, however escaped. */
const MAX_STRING_BYTES = 4 * KiB;
const MAX_ITEM_BYTES = 256 * KiB;
/** An item is inside the list, which is inside the reply. */
const ITEM_DEPTH = 3;

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
const OPEN_ARRAY = 0x5b;
const CLOSE_ARRAY = 0x5d;
const LETTER_U = 0x75;
const ZERO = 0x30;

export interface Items {
  count: number;
  /** Takes the next item, unparsed, if it is the usual one and starts there. Gives its end, or -1. */
  takeUsual(chunk: Uint8Array, start: number): number;
  /** Takes any other, with its long strings cut short. Gives whether it understood it. */
  take(item: unknown): boolean;
}

export class ItemsReader {
  readonly #items: Items;
  /** The reply so far, with a 0 for each item that is done, and then the item that is not. */
  readonly #kept: Uint8Array;
  #length = 0;
  #itemStart = 0;
  #taken = 0;
  #depth = 0;
  /** Where the open string starts; -1 outside one. */
  #stringStart = -1;
  #isCut = false;
  #escapeBytesLeft = 0;
  #isAfterBackslash = false;
  #isBroken = false;

  constructor(items: Items, buffers: LaneBuffers, lane: number) {
    this.#items = items;
    this.#kept = buffers.take(lane, 2 * items.count + MAX_ITEM_BYTES);
  }

  /** Gives false once the reply cannot be what is expected. */
  read(chunk: Uint8Array): boolean {
    for (let at = 0; at < chunk.length && !this.#isBroken;) {
      const byte = chunk[at]!;
      const isItem = this.#stringStart < 0 && byte === OPEN_OBJECT &&
        this.#depth === ITEM_DEPTH - 1;
      if (isItem && this.#taken++ === this.#items.count) this.#isBroken = true;
      const end = isItem && !this.#isBroken ? this.#items.takeUsual(chunk, at) : -1;
      if (end >= 0) this.#kept[this.#length++] = ZERO;
      else if (this.#stringStart < 0) this.#readOutsideString(byte);
      else this.#readInString(byte);
      at = Math.max(end, at + 1);
      if (this.#length === this.#kept.length) this.#isBroken = true;
    }
    return !this.#isBroken;
  }

  /** Whether all that was read is one JSON object, whose `items` are as many as expected. */
  get isComplete(): boolean {
    const { count } = this.#items;
    if (this.#isBroken || this.#taken !== count) return false;
    const { items } = Object(this.#parsedFrom(0));
    return Array.isArray(items) && items.length === count &&
      items.every((item) => item === 0);
  }

  #readOutsideString(byte: number): void {
    if (byte <= 0x20) return;
    if (byte === QUOTE) {
      this.#stringStart = this.#length;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      if (++this.#depth === ITEM_DEPTH) this.#itemStart = this.#length;
    }
    this.#kept[this.#length++] = byte;
    if ((byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) && this.#depth-- === ITEM_DEPTH) {
      this.#isBroken = !this.#items.take(this.#parsedFrom(this.#itemStart));
      this.#length = this.#itemStart;
      this.#kept[this.#length++] = ZERO;
    }
  }

  #readInString(byte: number): void {
    if (this.#isAfterBackslash) {
      this.#isAfterBackslash = false;
      this.#escapeBytesLeft = byte === LETTER_U ? 4 : 0;
    } else if (byte === QUOTE) {
      this.#stringStart = -1;
      this.#isCut = false;
    } else if (this.#escapeBytesLeft > 0) {
      this.#escapeBytesLeft--;
    } else {
      this.#isAfterBackslash = byte === BACKSLASH;
      this.#isCut = this.#length - this.#stringStart > MAX_STRING_BYTES;
    }
    if (!this.#isCut) this.#kept[this.#length++] = byte;
  }

  #parsedFrom(start: number): unknown {
    try {
      return JSON.parse(decode(this.#kept.subarray(start, this.#length)));
    } catch {
      return undefined;
    }
  }
}
