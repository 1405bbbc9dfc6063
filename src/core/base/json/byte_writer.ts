import { MAX_DIGITS, putDigits } from "../text.ts";

/** Below this, a loop costs less than the view that `set` needs. */
const SHORT_BYTES = 48;

/** A buffer that grows, for JSON that is put together from pieces. */
export class ByteWriter {
  /** Set it back to take back what was written. */
  length = 0;
  #bytes = new Uint8Array(0);

  /** Makes room for that many more bytes. */
  reserve(more: number): void {
    if (this.length + more <= this.#bytes.length) return;
    // Pages that are never touched cost nothing.
    const larger = new Uint8Array(2 * (this.length + more));
    larger.set(this.written());
    this.#bytes = larger;
  }

  put(source: Uint8Array, from = 0, to: number = source.length): void {
    this.reserve(to - from);
    const bytes = this.#bytes;
    if (to - from > SHORT_BYTES) bytes.set(source.subarray(from, to), this.length);
    else for (let i = from, at = this.length; i < to; i++) bytes[at++] = source[i]!;
    this.length += to - from;
  }

  putByte(byte: number): void {
    this.reserve(1);
    this.#bytes[this.length++] = byte;
  }

  putNumber(whole: number): void {
    this.reserve(MAX_DIGITS);
    this.length = putDigits(this.#bytes, this.length, whole);
  }

  /** A view, good until those bytes are written over. */
  written(): Uint8Array {
    return this.#bytes.subarray(0, this.length);
  }
}
