/** One buffer for each lane, so that a request leaves no garbage of its own size. */
export class LaneBuffers {
  readonly #buffers: Uint8Array[] = [];

  /** At least this long. It may be the one that the lane was last given. */
  take(lane: number, length: number): Uint8Array {
    const buffer = this.#buffers[lane];
    if (buffer && buffer.length >= length) return buffer;
    return this.#buffers[lane] = new Uint8Array(Math.ceil(1.25 * length));
  }

  /** A longer one, with the same bytes at its start. */
  grow(lane: number, length: number): Uint8Array {
    const old = this.#buffers[lane]!;
    const buffer = this.take(lane, length);
    buffer.set(old);
    return buffer;
  }
}
