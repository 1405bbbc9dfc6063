/** Lines as hashes of 64 bits, in one flat array, since a log may have millions. */

export const HASH_BYTES = 8;

const [SPREAD, STIR] = [0x85ebca77 | 0, 0x9e3779b1 | 0];

/** No line's hash has all of these bits clear. That is left for the sums of blocks. */
export const LINE_BITS = 0xffff;

export class LineHashes {
  count: number;
  /** Two for each line. */
  #words: Int32Array<ArrayBuffer>;
  #bytes: Uint8Array | null = null;
  #view: DataView = new DataView(new ArrayBuffer(0));

  /** @param room How many it takes before it has to grow. */
  constructor(room = 4) {
    this.#words = new Int32Array(2 * room);
    this.count = 0;
  }

  /** The next `count` hashes as bytes, for the caller to fill. */
  extend(count: number): Uint8Array {
    this.#makeRoom(count);
    this.count += count;
    return this.bytes(this.count - count);
  }

  append(bytes: Uint8Array): this {
    this.extend(bytes.length / HASH_BYTES).set(bytes);
    return this;
  }

  bytes(from = 0, to: number = this.count): Uint8Array {
    return new Uint8Array(this.#words.buffer, from * HASH_BYTES, (to - from) * HASH_BYTES);
  }

  low(index: number): number {
    return this.#words[2 * index]!;
  }

  high(index: number): number {
    return this.#words[2 * index + 1]!;
  }

  /** A hash as text, to keep a few in a `Set`. */
  key(index: number): string {
    return `${this.low(index)} ${this.high(index)}`;
  }

  same(index: number, other: LineHashes, otherIndex: number): boolean {
    return this.low(index) === other.low(otherIndex) && this.high(index) === other.high(otherIndex);
  }

  push(low: number, high: number): void {
    this.#makeRoom(1);
    this.#words[2 * this.count] = low;
    this.#words[2 * this.count++ + 1] = high;
  }

  /** Hashes `bytes[start, end)`. Every record passes through here, so it takes 8 bytes a step. */
  add(bytes: Uint8Array, start: number, end: number): void {
    if (bytes !== this.#bytes) {
      this.#bytes = bytes;
      this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    }
    const view = this.#view;
    let low = end - start;
    let high = STIR;
    let at = start;
    for (; at + 8 <= end; at += 8) {
      low = mix(low, view.getInt32(at, true));
      high = mix(high, view.getInt32(at + 4, true)) + low | 0;
      low = low + high | 0;
    }
    if (at + 4 <= end) {
      low = mix(low, view.getInt32(at, true));
      at += 4;
    }
    let rest = 0;
    for (; at < end; at++) rest = rest << 8 | bytes[at]!;
    high = mix(mix(high, rest), low);
    low = mix(low, high);
    low ^= low >>> 15;
    this.push(low & LINE_BITS ? low : low | 1, high ^ high >>> 15);
  }

  /** Moves hashes `from` up to `to` down, to follow the first `count`. */
  keep(from: number, to: number): void {
    this.#words.copyWithin(2 * this.count, 2 * from, 2 * to);
    this.count += to - from;
  }

  free(): void {
    free(this.#words);
  }

  #makeRoom(count: number): void {
    const needed = 2 * (this.count + count);
    if (needed <= this.#words.length) return;
    const words = new Int32Array(Math.max(needed, 2 * this.#words.length));
    words.set(this.#words);
    this.#words = words;
  }
}

/** One round of xxHash32. */
export function mix(sum: number, word: number): number {
  const added = sum + Math.imul(word, SPREAD) | 0;
  return Math.imul(added << 13 | added >>> 19, STIR);
}

/** Gives back an array's memory at once. The collector would let several pile up. Node 20 cannot. */
export function free(array: { buffer: ArrayBuffer }): void {
  array.buffer.transfer?.(0);
}
