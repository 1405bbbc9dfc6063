/** Cuts a log into lines. A NUL ends one, unless its format says that the line goes on. */
import { LineCutter } from "../../identity/lines/line_cutter.ts";
import type { LineFormat } from "./format.ts";

export class LogLine extends LineCutter {
  /** The memory of lines knows such a line by its pieces. */
  hasNuls = false;

  readonly #format: LineFormat;
  readonly #maxBytes: number;

  constructor(bytes: Uint8Array, format: LineFormat, maxBytes: number) {
    super(bytes);
    this.#format = format;
    this.#maxBytes = maxBytes;
  }

  override cut(from: number): void {
    super.cut(from);
    this.hasNuls = false;
    if (this.bytes[this.end] === 0 && !this.isBlank) this.#passNuls();
  }

  #passNuls(): void {
    const piece = new LineCutter(this.bytes);
    while (this.isEnded && this.bytes[this.end] === 0) {
      piece.cut(this.end);
      if (piece.end - this.start > this.#maxBytes || !this.#format.goesOn?.(this, piece)) return;
      this.hasNuls = true;
      this.end = piece.end;
      this.next = piece.next;
      if (!piece.isBlank) this.last = piece.last;
    }
  }
}
