/**
 * Gathers one record: the parts of its first line, and the lines that continue it. It looks ahead
 * of the cursor and moves nothing, so a record that is not whole yet leaves no trace.
 */
import { skipBlanks } from "../../base/blanks.ts";
import {
  MAX_DETAIL_BYTES,
  MiB,
  MULTILINE_WAIT_SECONDS,
  PART_WAIT_SECONDS,
} from "../../base/limits.ts";
import { decode, NEWLINE } from "../../base/text.ts";
import { Fate } from "../../identity/lines/align.ts";
import type { LineCutter } from "../../identity/lines/line_cutter.ts";
import type { LineFormat, Part } from "./format.ts";
import type { Stretch, Taken } from "./log.ts";

interface Rules {
  format: LineFormat;
  multiline: RegExp | null;
  maxBytes: number;
  /** Whether a line is a whole record, whatever comes before and after it. */
  standsAlone(line: Part): boolean;
}

/** A record that is this many times too large may have no end, and is waited for no longer. */
const ENDLESS = 4;
/** Of `2027-01-04T10:30:00`. */
const WHOLE_SECONDS_LENGTH = 19;

export class Joiner {
  /** The record so far, with its first part's time. It is partial until its first line has ended. */
  readonly record: Part = {
    bytes: new Uint8Array(),
    start: 0,
    end: 0,
    isPartial: true,
    stream: 0,
    time: null,
    attrs: null,
  };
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
  /** The bytes that were let go, since only the start of a record that is too large is kept. */
  #dropped = 0;
  /** Of its stream's last part. */
  #time: string | null = null;
  #partLength = 0;
  /** By the log's own clock, in whole seconds: the first part, its stream's last, and the last of all. */
  #firstAt = 0;
  #lastAt = 0;
  #now = 0;
  #nowText = "none";

  constructor(rules: Rules) {
    this.#rules = rules;
  }

  get format(): LineFormat {
    return this.#rules.format;
  }

  get size(): number {
    return this.#dropped + this.record.end;
  }

  get isTooLarge(): boolean {
    return this.#dropped > 0;
  }

  /** How long the log went on after the record's first part, by the log's own clock. */
  get ageSeconds(): number {
    return Math.max(0, this.#now - this.#firstAt);
  }

  /** Starts a record, and says whether it is whole already. */
  begin(first: Part, isEnded: boolean): boolean {
    const { record } = this;
    record.end =
      this.#length =
      this.#dropped =
      this.#lineStart =
        0;
    record.isPartial = true;
    record.stream = first.stream;
    record.time = first.time;
    this.#setClock(first);
    this.#firstAt = this.#now;
    record.attrs = first.attrs;
    this.taken.length = this.#seen.length = 0;
    this.#hasHalfLine = false;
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
      if (!part) continue;
      if (time !== null && this.#isTooLate(part)) return "whole";
      if (part.stream !== stream) continue;
      if (!line.isBlank) this.#count(stretch, line);
      if (this.#add(part, line.isEnded)) return "whole";
    }
    return at;
  }

  /** At the log's end: whether more of the record has had its time to come. */
  hasWaited(quietSeconds: number): boolean {
    const isInLine = this.#lineStart !== null || this.#hasHalfLine;
    return quietSeconds + this.ageSeconds > PART_WAIT_SECONDS ||
      !isInLine && quietSeconds > MULTILINE_WAIT_SECONDS ||
      this.size > ENDLESS * this.#rules.maxBytes;
  }

  /** Gives the record, and forgets the lines after it. */
  finish(): Part {
    this.#bytes[this.record.end] = 0;
    return this.record;
  }

  /** A busy stdout keeps the file fresh, so a quiet stderr is timed by the log's own clock. */
  #isTooLate(part: Part): boolean {
    this.#setClock(part);
    if (this.ageSeconds > PART_WAIT_SECONDS) return true;
    if (this.#lineStart === null) return this.#now - this.#lastAt > MULTILINE_WAIT_SECONDS;
    return part.stream === this.record.stream &&
      this.#rules.format.mayFinish?.(this.#partLength, this.#time, part) === false;
  }

  /** Most lines come in the same second as the last, and parsing a time is slow. */
  #setClock({ time }: Part): void {
    if (time === null || time.startsWith(this.#nowText)) return;
    this.#nowText = time.slice(0, WHOLE_SECONDS_LENGTH);
    this.#now = Math.floor(Date.parse(time) / 1000) || this.#now;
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
    this.#lastAt = this.#now;
    this.#partLength = part.end - part.start;
    const isFirst = this.record.isPartial;
    if (part.isPartial) {
      if (isFirst) this.#keep(true);
      return !isEnded || !isFirst && this.#length - start > maxBytes;
    }

    if (this.#length > start && bytes[this.#length - 1] === 0x0d) this.#length--;
    const end = this.#length;
    bytes[end] = 0;
    this.#lineStart = null;
    if (!isFirst) {
      // A blank line is the record's only if a later one is.
      if (skipBlanks(bytes, start, end) >= end) return end > 2 * maxBytes;
      if (!multiline!.test(decode(bytes.subarray(start, end)))) return true;
      if (bytes[start] === 0x7b && standsAlone({ ...part, bytes, start, end })) return true;
    }
    this.#keep(!isEnded);
    this.record.isPartial = false;
    return !isEnded || !multiline || isFirst && !this.isTooLarge && standsAlone(this.record);
  }

  #keep(isCut: boolean): void {
    this.isCut = isCut;
    if (this.isTooLarge || this.#length > this.#rules.maxBytes) {
      const kept = Math.min(MAX_DETAIL_BYTES, this.#rules.maxBytes);
      this.#dropped += this.#length - kept;
      this.#length = kept;
    }
    this.record.end = this.#length;
    if (this.#seen.length > 0) this.taken = this.#seen.map((seen) => ({ ...seen }));
  }

  #makeRoom(more: number): void {
    const needed = this.#length + more;
    if (needed <= this.#bytes.length) return;
    // Room that is never written costs no memory, and each step on the way to it would.
    const larger = new Uint8Array(2 * Math.max(needed, needed > MiB ? this.#rules.maxBytes : 0));
    larger.set(this.#bytes.subarray(0, this.#length));
    this.#bytes = larger;
  }
}
