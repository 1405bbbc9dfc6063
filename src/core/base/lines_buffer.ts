import { DEFAULT_READ_LIMITS, KiB } from "./limits.ts";
import { decode, NEWLINE } from "./text.ts";

/** Records end to end, each followed by a newline, so that any range is a request's body. */
export interface Lines {
  body: Uint8Array;
  /** `starts[i]` is where record `i` begins; one more element holds the length. */
  starts: ArrayLike<number>;
}

/** Records `from` up to `to`, with their newlines. */
export function linesBetween({ body, starts }: Lines, from: number, to: number): Uint8Array {
  return body.subarray(starts[from], starts[to]);
}

/** One record, without its newline. */
export function lineAt({ body, starts }: Lines, index: number): Uint8Array {
  return body.subarray(starts[index], starts[index + 1]! - 1);
}

export function indexLines(body: Uint8Array): Lines {
  const starts = [0];
  for (let at = 0; (at = body.indexOf(NEWLINE, at) + 1) > 0;) starts.push(at);
  return { body, starts };
}

/** Records as text. Decoding costs more by the call than by the byte, so short ones share a call. */
export class LineTexts {
  readonly #lines: Lines;
  #text = "";
  /** The record that follows the last one given, and where it starts in the text. */
  #next = 0;
  #position = 0;

  constructor(lines: Lines) {
    this.#lines = lines;
  }

  at(index: number): string {
    if (index !== this.#next || this.#position === this.#text.length) {
      const { starts } = this.#lines;
      // A text that someone keeps holds on to its neighbours, so they are few.
      const limit = starts[index]! + 4 * KiB;
      let to = index + 1;
      while (to + 1 < starts.length && starts[to + 1]! <= limit) to++;
      this.#text = decode(linesBetween(this.#lines, index, to));
      this.#position = 0;
    }
    const start = this.#position;
    this.#position = this.#text.indexOf("\n", start) + 1;
    this.#next = index + 1;
    return this.#text.slice(start, this.#position - 1);
  }
}

/** Builds `Lines`. A run of clean lines is copied in one go, and not at all if it is the only one. */
export class LinesBuffer {
  #body = new Uint8Array(0);
  #starts = new Uint32Array(KiB);
  #ownSource = new Uint8Array(0);
  #count = 0;
  #source: Uint8Array | null = null;
  #runStart = 0;
  #runEnd = 0;

  get count(): number {
    return this.#count;
  }

  get hasCopied(): boolean {
    return this.#body.length > 0;
  }

  get bytes(): number {
    return this.#starts[this.#count]!;
  }

  /** Adds `source[start, end)`. The source must stay as it is until `flush` or `clear`. */
  add(source: Uint8Array, start = 0, end: number = source.length): void {
    if (source !== this.#source || start !== this.#runEnd + 1 || source[start - 1] !== NEWLINE) {
      this.flush();
      this.#source = source;
      this.#runStart = start;
    }
    this.#runEnd = end;
    if (this.#count + 1 === this.#starts.length) {
      const larger = new Uint32Array(this.#starts.length * 4);
      larger.set(this.#starts);
      this.#starts = larger;
    }
    this.#starts[this.#count + 1] = this.bytes + end - start + 1;
    this.#count++;
  }

  flush(): void {
    if (this.#source === null) return;
    const run = this.#source.subarray(this.#runStart, this.#runEnd);
    const at = this.bytes - run.length - 1;
    this.#reserve(this.bytes, at);
    this.#body.set(run, at);
    this.#body[this.bytes - 1] = NEWLINE;
    this.#source = null;
  }

  /** A view, good until `clear`. */
  lines(): Lines {
    const starts = this.#starts.subarray(0, this.#count + 1);
    const run = this.#source?.subarray(this.#runStart, this.#runEnd + 1);
    if (run?.length === this.bytes && run.at(-1) === NEWLINE) return { body: run, starts };
    this.flush();
    return { body: this.#body.subarray(0, this.bytes), starts };
  }

  /** Memory of its own for a source, in place of the last that it gave. */
  nextSource(length: number): Uint8Array {
    this.flush();
    // Chunks differ a little in length.
    if (this.#ownSource.length < length) this.#ownSource = new Uint8Array(length + KiB);
    return this.#ownSource.subarray(0, length);
  }

  /** These lines in its own memory, where they last until `clear`. They are copied if need be. */
  hold(lines: Lines): Lines {
    const { buffer } = lines.body;
    if (buffer === this.#body.buffer || buffer === this.#ownSource.buffer) return lines;
    const starts = Uint32Array.from(lines.starts);
    this.#reserve(lines.body.length, 0);
    this.#body.set(lines.body);
    return { body: this.#body.subarray(0, lines.body.length), starts };
  }

  clear(): void {
    this.#source = null;
    this.#count = 0;
  }

  #reserve(bytes: number, kept: number): void {
    if (bytes <= this.#body.length) return;
    // Pages that are never touched cost nothing, so a large buffer takes a whole read's room at once.
    const larger = new Uint8Array(
      bytes < 64 * KiB ? 4 * bytes : bytes + DEFAULT_READ_LIMITS.maxReadBytes,
    );
    larger.set(this.#body.subarray(0, kept));
    this.#body = larger;
  }
}

/** A copy of these records, in this order. */
export function linesAt({ body, starts }: Lines, indexes: readonly number[]): Lines {
  const places = new Uint32Array(indexes.length + 1);
  indexes.forEach((at, i) => places[i + 1] = places[i]! + starts[at + 1]! - starts[at]!);
  const copy = new Uint8Array(places[indexes.length]!);
  indexes.forEach((at, i) => copy.set(body.subarray(starts[at], starts[at + 1]), places[i]));
  return { body: copy, starts: places };
}
