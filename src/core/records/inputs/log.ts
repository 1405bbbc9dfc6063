/** A log as a joined record needs it: on past the chunk, and into the files that follow. */
import { groupBy } from "../../base/group_by.ts";
import { KiB, MiB } from "../../base/limits.ts";
import { type Content, openContent, printOf } from "../../files/content.ts";
import { holdFor, type SpoolFile, willPass } from "../../files/listing.ts";
import type { Spool } from "../../files/spool.ts";
import type { StreamState } from "../../identity/cursor.ts";
import { Fate } from "../../identity/lines/align.ts";
import type { TrackedFile } from "../../identity/survey/survey.ts";
import type { LineFormat } from "./format.ts";
import type { Joiner } from "./joiner.ts";
import { LogLine } from "./log_line.ts";

export interface LogFile extends TrackedFile {
  /** Only where an earlier read is made again: how far its records went into this file. */
  reach?: number | undefined;
}

/** Some of a file's bytes, which are in memory. */
export interface Stretch {
  file: LogFile;
  /** Adding this to a place in them gives its offset in the file. */
  shift: number;
  atFileEnd: boolean;
  isAbandoned(): boolean;
  fateAt(offset: number): Fate;
}

/** The lines of one file that a record has taken, and the offset at which they end. */
export interface Taken {
  file: LogFile;
  lines: number;
  end: number;
}

const FIRST_STRETCH_BYTES = 64 * KiB;
const LOOK_BACK_BYTES = MiB;
/** Each stream looks ahead at its own pace, and steps back after a line that was not its record's. */
const MAX_OPEN = 4;
/** As logrotate's `dateext` with `extension .log` makes `app-20270104.log` of `app.log`. */
const DATE_INSIDE = /[-.]20\d\d-?[01]\d-?[0-3]\d[-._:T\d]{0,24}(?=\.[a-z][^./]*$)/i;

export class Logs {
  readonly #spool: Spool;
  readonly #files: readonly LogFile[];
  readonly #isAbandoned: (file: LogFile, content: Content) => boolean;
  #places: Map<SpoolFile, { log: LogFile[]; place: number }> | undefined;
  /**
   * A compressed file that is read from before `offset` is unpacked from its start again. The one
   * that was read last comes last.
   */
  readonly #open: { file: SpoolFile; content: Content; offset: number }[] = [];
  #buffer = new Uint8Array();

  /** @param files In reading order. */
  constructor(
    spool: Spool,
    files: readonly LogFile[],
    isAbandoned: (file: LogFile, content: Content) => boolean,
  ) {
    this.#spool = spool;
    this.#files = files;
    this.#isAbandoned = isAbandoned;
  }

  /** The state of a file's streams. The rest of a line may be at the start of a later file. */
  streamsOf(file: LogFile): StreamState[] {
    const { offset, compare, streams = [] } = file.entry;
    const isNext = offset === 0 && !compare && file.reach === undefined;
    const before = isNext ? this.#neighbours(file, -1).find(({ entry }) => entry.size > 0) : null;
    return [0, 1].map((stream) => {
      const [own, last] = [streams[stream], before?.entry.streams?.[stream]];
      return {
        taken: own?.taken ?? 0,
        rest: own?.rest ?? last?.rest,
        open: own?.open ?? last?.open,
      };
    });
  }

  /** The file in which its log goes on. */
  nextOf(file: LogFile): LogFile | undefined {
    return this.#neighbours(file, 1).next().value;
  }

  areOneLog(one: LogFile, other: LogFile): boolean {
    return this.#placeOf(one).log === this.#placeOf(other).log;
  }

  /** For each stream, whether the offset lies between the parts of a line. */
  async unfinishedAt(file: LogFile, format: LineFormat): Promise<boolean[]> {
    const length = Math.min(file.entry.offset, LOOK_BACK_BYTES);
    const bytes = await this.#read(file, file.entry.offset - length, length);
    if (!bytes) return [true, true];
    const found = [false, false];
    const line = this.#linesOf(bytes, format);
    for (let at = 0; at < length; at = line.next) {
      line.cut(at);
      const part = format.unwrap(line);
      if (part) found[part.stream] = part.isPartial;
    }
    return found;
  }

  /** Shows the joiner what follows `offset`. False if its record has to wait for a later pass. */
  async finish(joiner: Joiner, from: Stretch, offset: number): Promise<boolean> {
    const isAgain = from.file.reach !== undefined;
    let writtenMs = 0;
    for (const file of [from.file, ...this.#neighbours(from.file, 1)]) {
      const { entry, file: { hold, stat } } = file;
      const isFirst = file === from.file;
      // A late writer may add to app.log.1 when app.log has been begun.
      const isBegun = entry.offset > 0 || entry.streams?.[joiner.record.stream]?.taken;
      if (!isFirst && (entry.compare || isBegun && !isAgain)) break;
      if (typeof hold === "object" && hold && !willPass(hold)) break;

      const fateAt = isFirst ? from.fateAt : () => Fate.NEW;
      const found = await this.#show(joiner, file, isFirst ? offset : 0, fateAt);
      if (found === "whole") return true;
      if (!isAgain && (found === "changed" || hold || file.end < entry.size)) return false;
      if (found === "half_line" || entry.size > 0) writtenMs = Math.max(writtenMs, stat.mtimeMs);
      if (found === "half_line") break;
    }
    // A time in the future must not hold up the log until then.
    const quietMs = Math.abs(this.#spool.seams.clock.nowMs() - writtenMs);
    return isAgain || joiner.hasWaited(quietMs / 1000);
  }

  async close(): Promise<void> {
    for (const { content } of this.#open.splice(0)) await content.close();
  }

  #linesOf(bytes: Uint8Array, format: LineFormat): LogLine {
    return new LogLine(bytes, format, this.#spool.limits.maxLineBytes);
  }

  /** The other files of its log, from the nearest on. */
  *#neighbours(file: LogFile, step: 1 | -1): Generator<LogFile, undefined> {
    const { log, place } = this.#placeOf(file);
    for (let at = place + step; log[at]; at += step) if (!log[at]!.entry.copyOf) yield log[at]!;
  }

  #placeOf({ file }: LogFile): { log: LogFile[]; place: number } {
    if (!this.#places) {
      const families = new Set(this.#files.map(({ file }) => file.family));
      const logs = groupBy(this.#files, ({ file: { family } }) => {
        const undated = family.replace(DATE_INSIDE, "");
        return families.has(undated) ? undated : family;
      });
      this.#places = new Map(
        [...logs.values()].flatMap((log) => log.map(({ file }, place) => [file, { log, place }])),
      );
    }
    return this.#places.get(file)!;
  }

  async #show(
    joiner: Joiner,
    file: LogFile,
    from: number,
    fateAt: Stretch["fateAt"],
  ): Promise<"whole" | "end" | "half_line" | "changed"> {
    const end = file.reach ?? file.end;
    for (let offset = from, most = FIRST_STRETCH_BYTES; offset < end;) {
      const length = Math.min(end - offset, most);
      const bytes = await this.#read(file, offset, length);
      if (!bytes) return "changed";
      const atFileEnd = offset + length === end;
      const isAbandoned = (): boolean => this.#isAbandoned(file, this.#open.at(-1)!.content);
      const stretch = { file, shift: offset, atFileEnd, isAbandoned, fateAt };
      const used = joiner.look(stretch, this.#linesOf(bytes, joiner.format), 0);
      if (used === "whole") return used;
      if (atFileEnd && used < length) return "half_line";
      if (used === 0) most *= 4;
      offset += used;
    }
    return "end";
  }

  /** With a NUL after them. Null if the file is no longer the one that was surveyed. */
  async #read(
    { file, entry }: LogFile,
    offset: number,
    length: number,
  ): Promise<Uint8Array | null> {
    if (this.#buffer.length <= length) this.#buffer = new Uint8Array(length + 1);
    const bytes = this.#buffer.subarray(0, length + 1).fill(0, length);
    try {
      const content = await this.#contentFor(file, offset);
      if (!content) return null;
      if ((await content.read(bytes.subarray(0, length), offset)).length < length) return null;
      if (content.compression) return bytes;
      // This comes after the read, so a truncation in between cannot go unnoticed.
      const print = await printOf(this.#spool.seams.hash, content, entry.print.bytes);
      return print?.hash === entry.print.hash ? bytes : null;
    } catch (error) {
      // The next pass tries again. Anything but a failure to read the file is thrown again.
      holdFor(this.#spool, file.name, error);
      return null;
    }
  }

  /** The one that has least to unpack to reach `offset`. */
  async #contentFor(file: SpoolFile, offset: number): Promise<Content | null> {
    const open = this.#open;
    const [nearest] = open
      .filter((each) => each.file === file && (!each.content.compression || each.offset <= offset))
      .sort((a, b) => b.offset - a.offset);
    if (nearest) open.splice(open.indexOf(nearest), 1);
    else if (open.length === MAX_OPEN) await open.shift()!.content.close();
    const content = nearest?.content ?? openContent(this.#spool, file);
    if (content) open.push({ file, content, offset });
    return content;
  }
}

/** As an entry keeps them, which is not at all if there is nothing to say. */
export function toKeep(streams: readonly StreamState[]): StreamState[] | undefined {
  return streams.some(({ taken, rest, open }) => taken > 0 || rest || open)
    ? streams.map((state) => ({ ...state }))
    : undefined;
}

/** Notes lines at the start of a later file, which the cursor has yet to pass. */
export function noteTaken({ file, lines }: Taken, stream: number): void {
  // A read that is made again starts each file with what the first one noted.
  if (file.reach !== undefined) return;
  const streams = [0, 1].map((each) => ({ taken: 0, ...file.entry.streams?.[each] }));
  streams[stream]!.taken += lines;
  file.entry = { ...file.entry, streams: toKeep(streams) };
}
