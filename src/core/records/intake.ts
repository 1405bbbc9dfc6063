/** Collects what one capped read finds. */
import * as z from "zod/mini";
import { trimEnd } from "../base/blanks.ts";
import {
  FINGERPRINT_BYTES,
  MAX_BAD_LINES_PER_READ,
  MAX_NOTES_PER_READ,
  type ReadLimits,
} from "../base/limits.ts";
import { type Lines, LinesBuffer } from "../base/lines_buffer.ts";
import { Count } from "../base/sealed.ts";
import type { SpoolFile } from "../files/listing.ts";
import { scopeOfFile } from "../files/names.ts";
import { type CursorEntry, StreamsSchema, type StreamState } from "../identity/cursor.ts";
import { Fate } from "../identity/lines/align.ts";
import { LineCutter } from "../identity/lines/line_cutter.ts";
import type { Tracker } from "../identity/lines/tracker.ts";
import type { Admission } from "./admission.ts";
import type { BadLine, LineSink } from "./framing.ts";
import { keepBytes, lineHashOf, type Note, type SetAside } from "./record.ts";

/** A part of a file that went into a read. */
export interface Source {
  file: string;
  id: string;
  from: number;
  to: number;
  /** How many records of the read came before it. */
  first: number;
  /** Its records are at least this old, in seconds since the epoch. */
  writtenAt: number;
  /** How its streams stood at `from`. */
  streams?: StreamState[] | undefined;
  /** How far its joined records went into each file. */
  reach?: { file: string; id: string; to: number }[] | undefined;
}

export const SourceSchema: z.ZodMiniType<Source> = z.object({
  file: z.string(),
  id: z.string(),
  from: Count,
  to: Count,
  first: Count,
  writtenAt: z.number(),
  streams: z.optional(StreamsSchema),
  reach: z.optional(z.array(z.object({ file: z.string(), id: z.string(), to: Count }))),
});

/** `bytes[start, end)`. */
interface Range {
  bytes: Uint8Array;
  start: number;
  end: number;
}

export interface Read {
  lines: Lines;
  count: number;
  /** By record; shorter than `count` if the last ones have none. */
  notes: (Note | null)[];
  badLines: SetAside[];
  sources: Source[];
  nulBytes: number;
  /** How many records `--where` left out. */
  skipped: number;
  /** How many of its records got their key from the id field. */
  withIdField: number;
  /** How many were looked at for that field and had no id there. `send --id` is in neither. */
  withoutIdField: number;
}

/** A line of the chunk. */
type Line = Pick<LineCutter, "bytes" | "first" | "last">;

function nothingRead(): Omit<Read, "lines" | "count"> {
  return {
    notes: [],
    badLines: [],
    sources: [],
    nulBytes: 0,
    skipped: 0,
    withIdField: 0,
    withoutIdField: 0,
  };
}

const IN_DOUBT = {
  reason: "ambiguous",
  detail: "It may have been sent already, before its file or the state was changed",
} as const;

export class Intake implements LineSink {
  /** Counts what is skipped too. */
  bytesLeft = 0;
  /** True once a line of the present file has been parked without all its bytes. */
  refersToFile = false;

  readonly #limits: ReadLimits;
  readonly #admission: Admission;
  #buffer = new LinesBuffer();
  #read = nothingRead();
  #linesLeft = 0;
  #from = { name: "", isSendFile: false, scope: null as string | null };
  #isPlain = true;
  #hasCopied = false;
  #tracker!: Tracker;
  /** Adding this to a place in the chunk gives its offset in the file. */
  #shift = 0;
  #budgetEnd = 0;
  #reach = new Map<SpoolFile, number>();

  constructor(limits: ReadLimits, admission: Admission) {
    this.#limits = limits;
    this.#admission = admission;
  }

  get linesLeft(): number {
    const { badLines, notes } = this.#read;
    return badLines.length < MAX_BAD_LINES_PER_READ && notes.length < MAX_NOTES_PER_READ
      ? this.#linesLeft
      : 0;
  }

  get isFull(): boolean {
    return this.linesLeft <= 0 || this.bytesLeft <= 0;
  }

  get isEmpty(): boolean {
    return this.#read.sources.length === 0;
  }

  /** Whether the read may well be one run of lines, which can stay in the chunk that has them. */
  get mayBeOneChunk(): boolean {
    return this.isEmpty && this.#admission.isPlain && !this.#hasCopied &&
      this.#linesLeft === this.#limits.maxReadLines;
  }

  /** Starts a read. The lines of the last one are overwritten. */
  begin(maxRecords: number, maxBytes: number, into: LinesBuffer = this.#buffer): void {
    this.#buffer = into;
    this.#buffer.clear();
    this.#read = nothingRead();
    this.#linesLeft = Math.min(maxRecords, this.#limits.maxReadLines);
    this.bytesLeft = Math.min(maxBytes, this.#limits.maxReadBytes);
  }

  /** Call before bytes that it was given are overwritten. */
  keepLines(): void {
    this.#buffer.flush();
  }

  /** Room to read into. The last chunk's lines are kept. */
  nextChunk(length: number): Uint8Array {
    return this.#buffer.nextSource(length);
  }

  /** Runs `frame` on a chunk whose byte `start` is at `offset` in the file. */
  async take<T extends { end: number }>(
    file: SpoolFile,
    tracker: Tracker,
    { offset, streams }: Pick<CursorEntry, "offset" | "streams">,
    start: number,
    frame: () => T | Promise<T>,
  ): Promise<T> {
    this.#from = {
      name: file.name,
      isSendFile: file.role === "send",
      scope: scopeOfFile(file.name),
    };
    this.#isPlain = this.#admission.isPlain && !this.#from.isSendFile && this.#from.scope === null;
    this.#tracker = tracker;
    this.#shift = offset - start;
    this.#budgetEnd = start + this.bytesLeft;
    this.refersToFile = false;
    const first = this.#buffer.count;
    const framed = await frame();

    const to = framed.end + this.#shift;
    const last = this.#read.sources.at(-1);
    this.bytesLeft -= to - offset;
    if (last?.file === file.name) last.to = to;
    else if (to > offset) {
      const { id, mtimeMs } = file.stat;
      const writtenAt = mtimeMs / 1000;
      this.#read.sources.push({
        file: file.name,
        id,
        from: offset,
        to,
        first,
        writtenAt,
        ...streams && { streams },
      });
    }
    for (const [{ name, stat: { id } }, end] of this.#reach) {
      const source = this.#read.sources.at(-1)!;
      const others = source.reach?.filter(({ file }) => file !== name) ?? [];
      const known = source.reach?.find(({ file }) => file === name)?.to ?? 0;
      source.reach = [...others, { file: name, id, to: Math.max(end, known) }];
    }
    this.#reach.clear();
    return framed;
  }

  finish(): Read {
    const lines = this.#buffer.lines();
    this.#hasCopied ||= this.#buffer.hasCopied;
    return { ...this.#read, lines, count: this.#buffer.count };
  }

  record(bytes: Uint8Array, start: number, end: number): boolean {
    const fate = this.see(bytes, start, end);
    if (fate === Fate.OLD) return end < this.#budgetEnd;
    if (this.#isPlain && fate === Fate.NEW) {
      this.#buffer.add(bytes, start, end);
      return this.#counted(end);
    }
    return this.#admit({ bytes, start, end }, { bytes, first: start, last: end }, fate);
  }

  badLine(bad: BadLine, start: number): boolean {
    const { reason, bytes } = bad;
    // Only the start of a line that is too large is ever in memory.
    const end = reason === "line_too_large"
      ? Math.min(bytes.length, FINGERPRINT_BYTES)
      : trimEnd(bytes, 0, bytes.length);
    if (this.#tracker.see(bytes, 0, end, start + this.#shift) === Fate.OLD) return true;
    return this.#setBadAside(bad, { bytes, first: 0, last: end }, start);
  }

  /** Call for each line of the chunk that the cursor passes, unless `record` or `badLine` has it. */
  see(bytes: Uint8Array, start: number, end: number): Fate {
    return this.#tracker.see(bytes, start, end, start + this.#shift);
  }

  /** The same for a line with NULs in it, which is remembered piece by piece. */
  seePieces({ bytes, first, last }: Line): Fate {
    const piece = new LineCutter(bytes);
    piece.cut(first);
    const fate = this.see(bytes, piece.first, piece.last);
    while (piece.end < last) {
      piece.cut(piece.end);
      if (!piece.isBlank) this.see(bytes, piece.first, piece.last);
    }
    return fate;
  }

  /** Takes a record that an input has made. It starts on `line`, which has been seen. */
  made(record: Range, line: Line, fate: Fate): boolean {
    if (this.#isPlain && fate === Fate.NEW) {
      this.#buffer.add(record.bytes, record.start, record.end);
      this.#counted(line.last);
    } else {
      this.#admit(record, line, fate);
    }
    // Escapes and joined lines may make the records far longer than the bytes that were passed.
    if (this.#buffer.bytes >= this.#limits.maxReadBytes) this.#linesLeft = 0;
    return this.#hasRoom(line.last);
  }

  /** The same for what an input could not make a record of. */
  park(bad: BadLine, line: Line): boolean {
    return this.#setBadAside(bad, line, line.first);
  }

  /** Notes that a joined record has lines up to `end` in that file. */
  reaches(file: SpoolFile, end: number): void {
    this.#reach.set(file, Math.max(end, this.#reach.get(file) ?? 0));
  }

  nuls(count: number): void {
    this.#read.nulBytes += count;
  }

  #admit({ bytes, start, end }: Range, from: Line, fate: Fate): boolean {
    const { first, last } = from;
    const admitted = this.#admission.admit(bytes.subarray(start, end), this.#from);
    if (admitted === "skip") {
      this.#read.skipped++;
      return last < this.#budgetEnd;
    }
    if ("reason" in admitted) {
      const { line, note, reason, detail } = admitted;
      this.#tracker.noteBad(from.bytes, first, last);
      const lineHash = this.#from.isSendFile ? undefined : lineHashOf(from.bytes, first, last);
      return this.#setAside({ ...note, reason, detail, lineHash, ...keepBytes(line) }, first, last);
    }
    if (fate === Fate.IN_DOUBT) {
      const { line, note } = admitted;
      return this.#setAside({ ...note, ...IN_DOUBT, ...keepBytes(line) }, first, last);
    }
    if (admitted.hasIdField === true) this.#read.withIdField++;
    if (admitted.hasIdField === false) this.#read.withoutIdField++;
    const { notes } = this.#read;
    while (admitted.note && notes.length < this.#buffer.count) notes.push(null);
    if (admitted.note) notes.push(admitted.note);
    const isUnchanged = admitted.line.buffer === bytes.buffer &&
      admitted.line.length === end - start;
    if (isUnchanged) this.#buffer.add(bytes, start, end);
    else {
      this.#buffer.add(admitted.line);
      this.#buffer.flush();
    }
    return this.#counted(last);
  }

  #setBadAside({ reason, detail, bytes, whole }: BadLine, line: Line, start: number): boolean {
    this.#tracker.noteBad(line.bytes, line.first, line.last);
    const hidden = this.#admission.hidesBadLines;
    const partial = hidden || !whole ? true : undefined;
    if (partial) this.refersToFile = true;
    const kept = hidden
      ? { lineHash: lineHashOf(line.bytes, line.first, line.last) }
      : keepBytes(bytes);
    return this.#setAside({ reason, detail, partial, ...kept }, start, start + bytes.length);
  }

  #setAside(line: SetAside, start: number, end: number): boolean {
    const { name: file, scope } = this.#from;
    const offset = start + this.#shift;
    this.#read.badLines.push({ ...line, file, offset, scope: scope ?? undefined });
    return this.#counted(end);
  }

  #counted(end: number): boolean {
    this.#linesLeft--;
    return this.#hasRoom(end);
  }

  #hasRoom(end: number): boolean {
    return this.linesLeft > 0 && end < this.#budgetEnd;
  }
}
