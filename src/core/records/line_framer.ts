/**
 * Cuts a chunk of a log into records, for every input but JSON Lines.
 *
 * Records are taken in the order of their first lines, and the cursor stops at the first line of
 * one that is not whole yet. Its later lines may lie past the first line of another stream's
 * record, or in the next file. So each stream counts the lines ahead that have been taken.
 */
import { lineEnd } from "../base/blanks.ts";
import { MAX_DETAIL_BYTES, type ReadLimits } from "../base/limits.ts";
import { decode } from "../base/text.ts";
import type { StreamState } from "../identity/cursor.ts";
import { Fate } from "../identity/lines/align.ts";
import { LineCutter } from "../identity/lines/line_cutter.ts";
import { wrongTextEncoding } from "./inputs/forms.ts";
import { type BadLine, type Chunk, type Framed, tooComplex } from "./framing.ts";
import type { Intake } from "./intake.ts";
import type { LineFormat, Part } from "./inputs/format.ts";
import { Joiner } from "./inputs/joiner.ts";
import { type Logs, noteTaken, type Stretch } from "./inputs/log.ts";
import { RecordWriter } from "./inputs/record_writer.ts";
import type { Secrets } from "./inputs/secrets.ts";

export interface LineRules {
  format: LineFormat;
  multiline: RegExp | null;
  secrets: Secrets | null;
}

/** One chunk, as it is being cut. */
interface Work {
  chunk: Chunk;
  stretch: Stretch;
  streams: StreamState[];
  line: LineCutter;
  /** For the joiner, so that `line` stays where it is. */
  ahead: LineCutter;
  /** Everything before this has been dealt with. */
  at: number;
  hasRoom: boolean;
}

export class LineFramer {
  readonly #limits: ReadLimits;
  readonly #rules: LineRules;
  readonly #intake: Intake;
  readonly #logs: Logs;
  readonly #writer: RecordWriter;
  readonly #joiner: Joiner;

  constructor(limits: ReadLimits, rules: LineRules, intake: Intake, logs: Logs) {
    this.#limits = limits;
    this.#rules = rules;
    this.#intake = intake;
    this.#logs = logs;
    this.#writer = new RecordWriter(limits, () => intake.keepLines());
    const standsAlone = (line: Part): boolean => this.#writer.kindOf(line) !== "text";
    this.#joiner = new Joiner({ ...rules, maxBytes: limits.maxLineBytes, standsAlone });
  }

  /** It brings `streams` up to the end of what it has dealt with. */
  async frame(chunk: Chunk, stretch: Stretch, streams: StreamState[]): Promise<Framed> {
    const { bytes } = chunk;
    const end = bytes.length - 1;
    const at = chunk.skipping ? lineEnd(bytes, chunk.start) : chunk.start;
    if (chunk.skipping && at === end) return { end, skipping: true, wrongForm: null };

    const [line, ahead] = [new LineCutter(bytes), new LineCutter(bytes)];
    const work: Work = { chunk, stretch, streams, line, ahead, at, hasRoom: true };
    for (;;) {
      const stop = this.#takeLines(work);
      if (typeof stop !== "number") return stop;
      if (!await this.#logs.finish(this.#joiner, stretch, stop + stretch.shift)) {
        return { end: work.at, skipping: false, wrongForm: null, isHeld: true };
      }
      this.#takeJoined(work);
      work.at = line.next;
    }
  }

  /** A number is the place past which the joiner needs to see, to finish the record at `work.at`. */
  #takeLines(work: Work): Framed | number {
    const { chunk, stretch, streams, line } = work;
    const { format, multiline } = this.#rules;
    const intake = this.#intake;
    for (const end = chunk.bytes.length - 1; work.at < end; work.at = line.next) {
      line.cut(work.at);
      if (line.nuls > 0) intake.nuls(line.nuls);
      work.at += line.nuls;
      const wrongForm = wrongTextEncoding(line, line.start + stretch.shift === 0);
      if (wrongForm) return { end: work.at, skipping: false, wrongForm };
      const isLarge = line.last - line.first > this.#limits.maxLineBytes;
      if (!line.isEnded && !(chunk.atFileEnd && chunk.isAbandoned())) {
        const fillsChunk = chunk.isLargest && work.at - chunk.start < 8;
        if (!work.hasRoom || !isLarge && !fillsChunk) break;
        if (!line.isBlank) this.#parkLarge(work);
        return { end, skipping: !line.isBlank, wrongForm: null };
      }
      if (line.isBlank) continue;

      const isOld = stretch.fateAt(line.first + stretch.shift) === Fate.OLD;
      const part = isOld || isLarge ? null : format.unwrap(line);
      if (part && this.#wasTaken(part, streams[part.stream]!)) {
        intake.see(line.bytes, line.first, line.last);
      } else if (!work.hasRoom) {
        break;
      } else if (isLarge) {
        this.#parkLarge(work);
      } else if (!part) {
        const detail = `It is not a line of ${format.name}`;
        const bytes = line.bytes.subarray(line.first, line.last);
        work.hasRoom = intake.badLine(
          { reason: "invalid", detail, bytes, whole: true },
          line.first,
        );
      } else if (!part.isPartial && !multiline) {
        this.#take(work, part, !line.isEnded);
      } else {
        const isWhole = this.#joiner.begin(part, line.isEnded);
        const seenTo = isWhole ? "whole" : this.#joiner.look(stretch, work.ahead, line.next);
        if (seenTo !== "whole") return seenTo;
        this.#takeJoined(work);
      }
    }
    return { end: work.at, skipping: false, wrongForm: null };
  }

  /** Whether it belongs to a record that has been taken in, or parked as too large. */
  #wasTaken(part: Part, state: StreamState): boolean {
    if (state.taken > 0) {
      state.taken--;
      return true;
    }
    const isRest = state.rest === "large_line" ||
      state.rest === "large_record" && this.#continues(part);
    if (!isRest) return false;
    this.#intake.refersToFile = true;
    state.rest = this.#restAfter(part.isPartial);
    return true;
  }

  #continues(part: Part): boolean {
    const text = decode(part.bytes.subarray(part.start, part.end)).replace(/\r$/, "");
    return text.trim() === "" || this.#rules.multiline?.test(text) === true;
  }

  #restAfter(isInLine: boolean): StreamState["rest"] {
    return isInLine ? "large_line" : this.#rules.multiline ? "large_record" : undefined;
  }

  #takeJoined(work: Work): void {
    const { line, streams, stretch } = work;
    const joiner = this.#joiner;
    const record = joiner.finish();
    const state = streams[record.stream]!;
    if (joiner.isTooLarge) {
      // It may have no end, so its lines are not counted, but known again as the cursor meets them.
      state.rest = this.#restAfter(this.#rules.format.unwrap(line)!.isPartial);
      this.#intake.see(line.bytes, line.first, line.last);
      return this.#park(work, this.#tooLarge(record.bytes.subarray(0, record.end), false));
    }
    for (const taken of joiner.taken) {
      if (taken.file === stretch.file) state.taken += taken.lines;
      else noteTaken(taken, record.stream);
      this.#intake.reaches(taken.file.file, taken.end);
    }
    this.#take(work, record, joiner.isCut);
  }

  /** Takes the record that starts on the present line. */
  #take(work: Work, text: Part, isCut: boolean): void {
    const { line } = work;
    const { secrets } = this.#rules;
    const writer = this.#writer;
    const state = work.streams[text.stream]!;
    const fate = this.#intake.see(line.bytes, line.first, line.last);
    const kind = writer.kindOf(text);
    const isHiddenRest = state.rest === "hidden";
    state.rest = undefined;
    if (kind === "blank") return;

    const risk = kind === "text" && secrets?.riskIn(bytesOf(text), isCut, isHiddenRest);
    if (risk) {
      if (isCut) state.rest = "hidden";
      this.#park(work, { reason: "invalid", detail: risk, bytes: bytesOf(text), whole: true });
    } else if (kind === "too_complex") {
      const detail = tooComplex(this.#limits);
      this.#park(work, { reason: kind, detail, bytes: bytesOf(text), whole: true });
    } else if (
      kind === "object" ? writer.object(text) : writer.message(text, !secrets?.dropsMessage)
    ) {
      work.hasRoom = this.#intake.made(writer, line, fate);
    } else {
      this.#park(work, this.#tooLarge(bytesOf(text), true));
    }
  }

  /** For one line of the file that is past the limit by itself. */
  #parkLarge(work: Work): void {
    const { line, streams, stretch } = work;
    const bytes = line.bytes.subarray(line.first, line.last);
    const isOld = stretch.fateAt(line.first + stretch.shift) === Fate.OLD;
    const part = isOld ? null : this.#rules.format.unwrap(line);
    if (part) streams[part.stream]!.rest = this.#restAfter(part.isPartial);
    work.hasRoom = this.#intake.badLine(this.#tooLarge(bytes, line.isEnded), line.first);
  }

  #tooLarge(bytes: Uint8Array, whole: boolean): BadLine {
    const kept = whole ? "" : "; only its start is kept";
    const detail = `As a record it is over ${this.#limits.maxLineBytes} bytes${kept}`;
    const start = bytes.subarray(0, whole ? undefined : MAX_DETAIL_BYTES);
    return { reason: "line_too_large", detail, bytes: start, whole };
  }

  #park(work: Work, bad: BadLine): void {
    work.hasRoom = this.#intake.park(bad, work.line);
  }
}

function bytesOf({ bytes, start, end }: Part): Uint8Array {
  return bytes.subarray(start, end);
}
