/**
 * Gathers one record: the parts of its first line, and the lines that continue it. It looks ahead
 * of the cursor and moves nothing, so a record that is not whole yet leaves no trace.
 */
import { skipBlanks } from "../../base/blanks.ts";
import { MULTILINE_WAIT_SECONDS, PART_WAIT_SECONDS } from "../../base/limits.ts";
import { decode, NEWLINE } from "../../base/text.ts";
import { Fate } from "../../identity/lines/align.ts";
import type { LineCutter } from "../../identity/lines/line_cutter.ts";
import type { LineFormat, Part } from "./format.ts";
import type { Stretch, Taken } from "./log.ts";

interface Rules {
  format: LineFormat;
  multiline: RegExp | null;
  maxBytes: number;
  /** Whether a first line is a whole record, whatever follows it. */
  standsAlone(line: Part): boolean;
}

export class Joiner {
  /** The record so far, with its first part's time. It is partial until its first line has ended. */
  record!: Part;
  /** The lines after the first that are in the record, by file. */
  taken: Taken[] = [];
  /** Its last line had no end, so the rest of that may yet come. */
  isCut = false;

  readonly #rules: Rules;
  /** The record, and after it the lines that may yet turn out to be its own. */
  #bytes = new Uint8Array();
  #length = 0;
  #seen: Taken[] = [];
  /** Where the line starts that is being put together; null between lines. */
  #lineStart: number | null = null;
  #hasHalfLine = false;
  /** Of its stream's last part, and of the other stream's. */
  #time: string | null = null;
  #otherTime: string | null = null;

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  get isTooLarge(): boolean {
    return this.record.end > this.#rules.maxBytes;
  }

  /** Starts a record, and says whether it is whole already. */
  begin(first: Part, isEnded: boolean): boolean {
    this.record = { ...first, start: 0, end: 0, isPartial: true };
    this.taken = [];
    this.#seen = [];
    this.#length = 0;
    this.#lineStart = 0;
    this.#hasHalfLine = false;
    this.#otherTime = null;
    return this.#add(first, isEnded);
  }

  /** Goes through the lines from `from` on. Gives "whole", or where the lines that it can use end. */
  look(stretch: Stretch, line: LineCutter, from: number): "whole" | number {
    const { format, maxBytes } = this.#rules;
    const { stream, time } = this.record;
    let at = from;
    for (const end = line.bytes.length - 1; at < end; at = line.next) {
      line.cut(at);
      if (line.end - line.start > maxBytes) return "whole";
      if (!line.isEnded && !(stretch.atFileEnd && stretch.isAbandoned())) {
        this.#hasHalfLine = stretch.atFileEnd;
        return at + line.nuls;
      }
      const part = line.isBlank && time !== null ? null : format.unwrap(line);
      if (part?.stream === stream) {
        if (!line.isBlank) this.#count(stretch, line);
        if (this.#add(part, line.isEnded)) return "whole";
      } else if (part) {
        this.#otherTime = part.time;
        if (this.#lineStart === null && this.#lagSeconds() > MULTILINE_WAIT_SECONDS) return "whole";
      }
    }
    return at;
  }

  /** At the log's end: whether more of the record has had its time to come. */
  hasWaited(quietSeconds: number): boolean {
    const isInLine = this.#lineStart !== null || this.#hasHalfLine;
    const wait = isInLine ? PART_WAIT_SECONDS : MULTILINE_WAIT_SECONDS;
    return quietSeconds > wait || this.#lagSeconds() > wait;
  }

  /** Gives the record, and forgets the lines after it. */
  finish(): Part {
    this.#bytes[this.record.end] = 0;
    return this.record;
  }

  /** A busy stdout keeps the file fresh, so a quiet stderr is timed by the log's own clock. */
  #lagSeconds(): number {
    if (this.#otherTime === null) return 0;
    return (Date.parse(this.#otherTime) - Date.parse(this.#time!)) / 1000;
  }

  /** A line that was taken in before its file was rewritten is passed over as such. */
  #count({ file, shift, fateAt }: Stretch, line: LineCutter): void {
    if (this.#seen.at(-1)?.file !== file) this.#seen.push({ file, lines: 0, end: 0 });
    const seen = this.#seen.at(-1)!;
    if (fateAt(line.first + shift) !== Fate.OLD) seen.lines++;
    seen.end = line.next + shift;
  }

  /** Says whether the record is whole. */
  #add(part: Part, isEnded: boolean): boolean {
    const { multiline, maxBytes, standsAlone } = this.#rules;
    this.#makeRoom(part.end - part.start + 2);
    const bytes = this.record.bytes = this.#bytes;
    if (this.#lineStart === null) bytes[this.#length++] = NEWLINE;
    const start = this.#lineStart ??= this.#length;
    bytes.set(part.bytes.subarray(part.start, part.end), this.#length);
    this.#length += part.end - part.start;
    this.#time = part.time;
    const isFirst = this.record.isPartial;
    if (part.isPartial && this.#length - start <= maxBytes) {
      if (isFirst) this.#keep(true);
      return false;
    }

    if (this.#length > start && bytes[this.#length - 1] === 0x0d) this.#length--;
    const end = this.#length;
    bytes[end] = 0;
    this.#lineStart = null;
    if (!isFirst) {
      // A blank line is the record's only if a later one is.
      if (skipBlanks(bytes, start, end) >= end) return end > 2 * maxBytes;
      if (!multiline!.test(decode(bytes.subarray(start, end)))) return true;
    }
    this.#keep(!isEnded);
    this.record.isPartial = false;
    return this.isTooLarge || !multiline || isFirst && standsAlone(this.record);
  }

  #keep(isCut: boolean): void {
    this.isCut = isCut;
    this.record.end = this.#length;
    if (this.#seen.length > 0) this.taken = this.#seen.map((seen) => ({ ...seen }));
  }

  #makeRoom(more: number): void {
    if (this.#length + more <= this.#bytes.length) return;
    const larger = new Uint8Array(4 * (this.#length + more));
    larger.set(this.#bytes.subarray(0, this.#length));
    this.#bytes = larger;
  }
}
