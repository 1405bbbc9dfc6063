/** Cuts text into lines, for the reader and the memory of lines alike. */
import { lineEnd, skipBlanks, skipNuls, trimEnd } from "../../base/blanks.ts";
import { NEWLINE } from "../../base/text.ts";

export class LineCutter {
  /** Ends in one NUL, which is not content. */
  readonly bytes: Uint8Array;
  /** The present line, without the NULs and the byte order mark before it. */
  start = 0;
  end = 0;
  /** The same without the white space round it, as it is hashed. */
  first = 0;
  last = 0;
  /** Where the line after it starts. */
  next = 0;
  /** How many NULs came just before it. */
  nuls = 0;

  readonly #words: DataView;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
    this.#words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  get isBlank(): boolean {
    return this.first === this.last;
  }

  /** False if the bytes end before it does. */
  get isEnded(): boolean {
    return this.end < this.bytes.length - 1;
  }

  /** Moves to the line at `from`. */
  cut(from: number): void {
    const { bytes } = this;
    const start = bytes[from] === 0 ? skipNuls(bytes, from, bytes.length - 1) : from;
    this.nuls = start - from;
    this.start = isBom(bytes, start) ? start + 3 : start;
    const end = this.end = this.#endOf(start);
    this.first = skipBlanks(bytes, start, end);
    this.last = trimEnd(bytes, this.first, end);
    this.next = bytes[end] === NEWLINE ? end + 1 : end;
  }

  /** Passes four bytes at a step while none of them is as low as a newline. */
  #endOf(start: number): number {
    const { bytes } = this;
    const words = this.#words;
    let at = start;
    for (const lastWord = bytes.length - 4; at <= lastWord; at += 4) {
      const word = words.getInt32(at, true);
      if (((word - 0x0b0b0b0b) & ~word & 0x80808080) !== 0) break;
    }
    return lineEnd(bytes, at);
  }
}

function isBom(bytes: Uint8Array, at: number): boolean {
  return bytes[at] === 0xef && bytes[at + 1] === 0xbb && bytes[at + 2] === 0xbf;
}
