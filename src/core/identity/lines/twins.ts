/** Finds the old lines that are equal to a line of a file, and hands each out once. */
import { free, type LineHashes } from "./line_hashes.ts";

export const NONE = -1;

const [TAKEN, REPEATED] = [1, 2];

export class Twins {
  readonly #old: LineHashes;
  /** A hash table with a slot for each distinct line. It holds the latest that may be free, plus 1. */
  readonly #slots: Int32Array<ArrayBuffer>;
  /** For a line that repeats, the one before it, plus 1. */
  readonly #earlier: Int32Array<ArrayBuffer>;
  readonly #flags: Uint8Array<ArrayBuffer>;

  constructor(old: LineHashes) {
    this.#old = old;
    this.#slots = new Int32Array(Math.ceil(old.count * 1.4) + 1);
    this.#earlier = new Int32Array(old.count);
    this.#flags = new Uint8Array(old.count);
    for (let index = 0; index < old.count; index++) {
      const slot = this.#slotOf(old, index);
      if (this.#slots[slot] !== 0) {
        this.#earlier[index] = this.#slots[slot]!;
        this.#flags[index] = this.#flags[this.#slots[slot]! - 1] = REPEATED;
      }
      this.#slots[slot] = index + 1;
    }
  }

  /** Whether the log has such a line at all. */
  has(lines: LineHashes, line: number): boolean {
    return this.#slots[this.#slotOf(lines, line)] !== 0;
  }

  isTaken(twin: number): boolean {
    return (this.#flags[twin]! & TAKEN) !== 0;
  }

  isRepeated(twin: number): boolean {
    return (this.#flags[twin]! & REPEATED) !== 0;
  }

  take(twin: number): number {
    this.#flags[twin]! |= TAKEN;
    return twin;
  }

  /** The line's twin, if the log has just one and that is free. */
  takeUnique(lines: LineHashes, line: number): number {
    const twin = this.#slots[this.#slotOf(lines, line)]! - 1;
    return twin !== NONE && this.#flags[twin] === 0 ? this.take(twin) : NONE;
  }

  /** `preferred` if that is a free twin of the line, or else the latest that is. */
  takeLike(lines: LineHashes, line: number, preferred: number): number {
    if (preferred >= 0 && !this.isTaken(preferred) && this.#old.same(preferred, lines, line)) {
      return this.take(preferred);
    }
    const slot = this.#slotOf(lines, line);
    let twin = this.#slots[slot]! - 1;
    if (twin === NONE) return NONE;
    while (this.isTaken(twin) && this.#earlier[twin] !== 0) twin = this.#earlier[twin]! - 1;
    this.#slots[slot] = twin + 1;
    return this.isTaken(twin) ? NONE : this.take(twin);
  }

  free(): void {
    [this.#slots, this.#earlier, this.#flags].forEach(free);
  }

  #slotOf(lines: LineHashes, line: number): number {
    const slots = this.#slots;
    let slot = (lines.high(line) >>> 1) % slots.length;
    while (slots[slot] !== 0 && !this.#old.same(slots[slot]! - 1, lines, line)) {
      slot = (slot + 1) % slots.length;
    }
    return slot;
  }
}
