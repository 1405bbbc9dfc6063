/** Collects what one capped read finds. */
import { trimEnd } from "../base/blanks.ts";
import {
  FINGERPRINT_BYTES,
  MAX_BAD_LINES_PER_READ,
  MAX_NOTES_PER_READ,
  type ReadLimits,
} from "../base/limits.ts";
import { type Lines, LinesBuffer } from "../base/lines_buffer.ts";
import type { SpoolFile } from "../files/listing.ts";
import { scopeOfFile } from "../files/names.ts";
import { Fate } from "../identity/lines/align.ts";
import type { Tracker } from "../identity/lines/tracker.ts";
import type { Admission } from "./admission.ts";
import type { BadLine, LineSink } from "./framing.ts";
import { keepBytes, type Note, type SetAside } from "./record.ts";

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
  readonly #buffer = new LinesBuffer();
  #read = nothingRead();
  #linesLeft = 0;
  #from = { name: "", isSendFile: false, scope: null as string | null };
  #isPlain = true;
  #tracker!: Tracker;
  /** Adding this to a place in the chunk gives its offset in the file. */
  #shift = 0;
  #budgetEnd = 0;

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

  /** Starts a read. The lines of the last one are overwritten. */
  begin(maxRecords: number, maxBytes: number): void {
    this.#buffer.clear();
    this.#read = nothingRead();
    this.#linesLeft = Math.min(maxRecords, this.#limits.maxReadLines);
    this.bytesLeft = Math.min(maxBytes, this.#limits.maxReadBytes);
  }

  /** Call before the last chunk's bytes are overwritten. */
  keepLines(): void {
    this.#buffer.flush();
  }

  /** Runs `frame` on a chunk whose byte `start` is at `offset` in the file. */
  take<T extends { end: number }>(
    file: SpoolFile,
    tracker: Tracker,
    offset: number,
    start: number,
    frame: () => T,
  ): T {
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
    const framed = frame();

    const to = framed.end + this.#shift;
    const last = this.#read.sources.at(-1);
    this.bytesLeft -= to - offset;
    if (last?.file === file.name) last.to = to;
    else if (to > offset) {
      const { id, mtimeMs } = file.stat;
      const writtenAt = mtimeMs / 1000;
      this.#read.sources.push({ file: file.name, id, from: offset, to, first, writtenAt });
    }
    return framed;
  }

  finish(): Read {
    return { ...this.#read, lines: this.#buffer.lines(), count: this.#buffer.count };
  }

  record(bytes: Uint8Array, start: number, end: number): boolean {
    const fate = this.#tracker.see(bytes, start, end, start + this.#shift);
    if (fate === Fate.OLD) return end < this.#budgetEnd;
    if (this.#isPlain && fate === Fate.NEW) {
      this.#buffer.add(bytes, start, end);
    } else {
      const admitted = this.#admission.admit(bytes.subarray(start, end), this.#from);
      if (admitted === "skip") {
        this.#read.skipped++;
        return end < this.#budgetEnd;
      }
      if ("reason" in admitted) {
        const { line, note, reason, detail } = admitted;
        this.#tracker.noteBad(bytes, start, end);
        return this.#setAside({ ...note, reason, detail, ...keepBytes(line) }, start, end);
      }
      if (fate === Fate.IN_DOUBT) {
        const { line, note } = admitted;
        return this.#setAside({ ...note, ...IN_DOUBT, ...keepBytes(line) }, start, end);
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
    }
    this.#linesLeft--;
    return this.linesLeft > 0 && end < this.#budgetEnd;
  }

  badLine({ reason, detail, bytes, whole }: BadLine, start: number): boolean {
    // Only the start of a line that is too large is ever in memory.
    const end = reason === "line_too_large" ? FINGERPRINT_BYTES : trimEnd(bytes, 0, bytes.length);
    if (this.#tracker.see(bytes, 0, end, start + this.#shift) === Fate.OLD) return true;
    this.#tracker.noteBad(bytes, 0, end);
    const hidden = this.#admission.hidesBadLines;
    const partial = hidden || !whole ? true : undefined;
    if (partial) this.refersToFile = true;
    const kept = hidden ? {} : keepBytes(bytes);
    return this.#setAside({ reason, detail, partial, ...kept }, start, start + bytes.length);
  }

  nuls(count: number): void {
    this.#read.nulBytes += count;
  }

  #setAside(line: SetAside, start: number, end: number): boolean {
    const { name: file, scope } = this.#from;
    const offset = start + this.#shift;
    this.#read.badLines.push({ ...line, file, offset, scope: scope ?? undefined });
    this.#linesLeft--;
    return this.linesLeft > 0 && end < this.#budgetEnd;
  }
}
