/**
 * Cuts a chunk of a log into records, for every input but JSON Lines.
 *
 * Records are taken in the order of their first lines, and the cursor stops at the first line of
 * one that is not whole yet. Its later lines may lie past the first line of another stream's
 * record, or in the next file. So each stream counts the lines ahead that have been taken.
 */
import { lineEnd, skipBlanks } from "../base/blanks.ts";
import { MAX_DETAIL_BYTES, type ReadLimits } from "../base/limits.ts";
import { NEWLINE, plural } from "../base/text.ts";
import type { StreamState } from "../identity/cursor.ts";
import { Fate } from "../identity/lines/align.ts";
import { wrongTextEncoding } from "./inputs/forms.ts";
import { type BadLine, type Chunk, type Framed, tooComplex } from "./framing.ts";
import type { Intake } from "./intake.ts";
import type { LineFormat, Part } from "./inputs/format.ts";
import { Joiner } from "./inputs/joiner.ts";
import { type LogFile, type Logs, noteTaken, type Stretch, toKeep } from "./inputs/log.ts";
import { LogLine } from "./inputs/log_line.ts";
import { openAfter } from "./inputs/open_value.ts";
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
  line: LogLine;
  /** For the joiner, so that `line` stays where it is. */
  ahead: LogLine;
  /** Everything before this has been dealt with. */
  at: number;
  hasRoom: boolean;
}

const IN_VALUE = "It is inside the value of a key that --drop-key names";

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

  /** `--from end` knows no formats, and may have put the offset between the parts of a line. */
  async noteUnfinished(file: LogFile): Promise<void> {
    const unfinished = await this.#logs.unfinishedAt(file, this.#rules.format);
    const streams = unfinished.map((isCut) => ({ taken: 0, rest: this.#restAfter(isCut) }));
    file.entry = { ...file.entry, streams: toKeep(streams) };
  }

  /** It brings `streams` up to the end of what it has dealt with. */
  async frame(chunk: Chunk, stretch: Stretch, streams: StreamState[]): Promise<Framed> {
    const { bytes } = chunk;
    const end = bytes.length - 1;
    const at = chunk.skipping ? lineEnd(bytes, chunk.start) : chunk.start;
    if (chunk.skipping && at === end) return { end, skipping: true, wrongForm: null };

    const lines = (): LogLine => new LogLine(bytes, this.#rules.format, this.#limits.maxLineBytes);
    const [line, ahead] = [lines(), lines()];
    const work: Work = { chunk, stretch, streams, line, ahead, at, hasRoom: true };
    for (;;) {
      const stop = this.#takeLines(work);
      if (typeof stop !== "number") return stop;
      if (!await this.#logs.finish(this.#joiner, stretch, stop + stretch.shift)) {
        return {
          end: work.at,
          skipping: false,
          wrongForm: null,
          heldSeconds: this.#joiner.ageSeconds,
        };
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
      const wrongForm = wrongTextEncoding(line, work.at + stretch.shift === 0);
      if (wrongForm) return { end: work.at, skipping: false, wrongForm };
      if (line.nuls > 0) intake.nuls(line.nuls);
      work.at += line.nuls;
      const isLarge = line.last - line.first > this.#limits.maxLineBytes;
      if (!line.isEnded && !(chunk.atFileEnd && chunk.isAbandoned())) {
        const fillsChunk = chunk.isLargest && work.at - chunk.start < 8;
        if (!work.hasRoom || !isLarge && !fillsChunk) break;
        if (!line.isBlank) this.#parkLarge(work);
        return { end, skipping: !line.isBlank, wrongForm: null };
      }
      if (line.isBlank) {
        // All that the line before it lacked was its newline.
        if (streams[0]!.rest === "cut" && streams[0]!.taken === 0) streams[0]!.rest = undefined;
        continue;
      }

      const isOld = stretch.fateAt(line.first + stretch.shift) === Fate.OLD;
      const part = isOld || isLarge ? null : format.unwrap(line);
      if (part && streams[part.stream]!.taken > 0) {
        streams[part.stream]!.taken--;
        this.#see(work);
      } else if (!work.hasRoom) {
        break;
      } else if (isLarge) {
        this.#parkLarge(work);
      } else if (!part) {
        const detail = `It is not a line of ${format.name}`;
        const bytes = line.bytes.subarray(line.first, line.last);
        if (this.#see(work) === Fate.OLD) continue;
        this.#park(work, { reason: "invalid", detail, bytes, whole: true });
      } else if (!part.isPartial && !multiline) {
        this.#take(work, part, line.isEnded ? null : stretch.file);
      } else {
        const isWhole = this.#joiner.begin(part, line.isEnded);
        const seenTo = isWhole ? "whole" : this.#joiner.look(stretch, work.ahead, line.next);
        if (seenTo !== "whole") return seenTo;
        this.#takeJoined(work);
      }
    }
    return { end: work.at, skipping: false, wrongForm: null };
  }

  #see({ line, chunk }: Work): Fate {
    const { bytes, first, last } = line;
    if (line.hasNuls) return this.#intake.seePieces(line);
    // If its start was sent before it had an end, a comparison will meet the two as one line.
    const mayGoOn = line.start === chunk.start;
    return this.#intake.see(bytes, mayGoOn ? firstOfLine(bytes, first) : first, last);
  }

  /** For a line whose start is not looked into. */
  #restAfter(isCut: boolean): StreamState["rest"] {
    return !isCut ? undefined : this.#rules.secrets ? "hidden" : "cut";
  }

  #takeJoined(work: Work): void {
    const { streams, stretch } = work;
    const joiner = this.#joiner;
    const record = joiner.finish();
    const state = streams[record.stream]!;
    let lines = 1;
    for (const taken of joiner.taken) {
      const { file } = taken;
      lines += taken.lines;
      if (file === stretch.file) state.taken += taken.lines;
      else noteTaken(taken, record.stream);
      if (joiner.isTooLarge) file.entry = { ...file.entry, referenced: true };
      this.#intake.reaches(file.file, taken.end);
    }
    const cutIn = joiner.isCut ? joiner.taken.at(-1)?.file ?? stretch.file : null;
    if (!joiner.isTooLarge) return this.#take(work, record, cutIn);

    state.rest = this.#restAfter(record.isPartial || joiner.isCut && !!this.#rules.secrets);
    this.#see(work);
    const extent = `, with ${plural(lines, "line")} of ${joiner.size} bytes in all`;
    this.#park(work, this.#tooLarge(bytesOf(record), false, extent));
  }

  /**
   * Takes the record that starts on the present line.
   *
   * @param cutIn The file that has its last line, if that has no end.
   */
  #take(work: Work, text: Part, cutIn: LogFile | null): void {
    const { line } = work;
    const { secrets } = this.#rules;
    const writer = this.#writer;
    const state = work.streams[text.stream]!;
    const fate = this.#see(work);
    const kind = writer.kindOf(text);
    const { rest } = state;
    state.rest = undefined;
    if (kind === "blank") return;

    // `copytruncate` may fall in the middle of a line.
    const next = cutIn && kind === "text" && !text.isPartial && this.#logs.nextOf(cutIn);
    if (next) {
      state.rest = "cut";
      this.#intake.reaches(next.file, 0);
    }
    const risk = secrets && (kind === "text" || state.open) &&
      withhold(secrets, state, bytesOf(text), cutIn !== null, rest === "hidden");
    if (risk) {
      this.#park(work, { reason: "invalid", detail: risk, bytes: bytesOf(text), whole: true });
    } else if (kind === "too_complex") {
      const detail = tooComplex(this.#limits);
      this.#park(work, { reason: kind, detail, bytes: bytesOf(text), whole: true });
    } else if (
      kind === "object"
        ? writer.object(text)
        : writer.message(text, !secrets?.dropsMessage, !!next || rest === "cut")
    ) {
      work.hasRoom = this.#intake.made(writer, line, fate);
    } else {
      this.#park(work, this.#tooLarge(bytesOf(text), true));
    }
  }

  /** For one line of the file that is past the limit by itself. The next starts a record. */
  #parkLarge(work: Work): void {
    const { line, streams, stretch } = work;
    const bytes = line.bytes.subarray(line.first, line.last);
    const isOld = stretch.fateAt(line.first + stretch.shift) === Fate.OLD;
    const part = isOld ? null : this.#rules.format.unwrap(line);
    if (part) streams[part.stream]!.rest = this.#restAfter(part.isPartial);
    work.hasRoom = this.#intake.badLine(this.#tooLarge(bytes, line.isEnded), line.first);
  }

  #tooLarge(bytes: Uint8Array, whole: boolean, extent = ""): BadLine {
    const kept = whole ? "" : "; only its start is kept";
    const detail = `As a record it is over ${this.#limits.maxLineBytes} bytes${extent}${kept}`;
    const start = bytes.subarray(0, whole ? undefined : MAX_DETAIL_BYTES);
    return { reason: "line_too_large", detail, bytes: start, whole };
  }

  #park(work: Work, bad: BadLine): void {
    work.hasRoom = this.#intake.park(bad, work.line);
  }
}

/** Why the text must go nowhere, or null. It notes in `state` what that means for the next. */
function withhold(
  secrets: Secrets,
  state: StreamState,
  text: Uint8Array,
  isCut: boolean,
  isRest: boolean,
): string | null {
  // A key may be written in wide characters.
  const narrow = text.includes(0) ? text.filter((byte) => byte !== 0) : text;
  const risk = state.open ? IN_VALUE : secrets.riskIn(narrow, isCut, isRest);
  if (!risk) return null;
  state.open = openAfter(secrets, narrow, state.open);
  if (isCut) state.rest = "hidden";
  return risk;
}

function firstOfLine(bytes: Uint8Array, at: number): number {
  const before = bytes.subarray(0, at).findLastIndex((byte) => byte === NEWLINE || byte === 0);
  return skipBlanks(bytes, before + 1, at);
}

function bytesOf({ bytes, start, end }: Part): Uint8Array {
  return bytes.subarray(start, end);
}
