/** A log as a joined record needs it: on past the chunk, and into the files that follow. */
import { KiB } from "../../base/limits.ts";
import { type Content, openContent, printOf } from "../../files/content.ts";
import { holdFor, type SpoolFile, willPass } from "../../files/listing.ts";
import type { Spool } from "../../files/spool.ts";
import type { StreamState } from "../../identity/cursor.ts";
import { Fate } from "../../identity/lines/align.ts";
import { LineCutter } from "../../identity/lines/line_cutter.ts";
import type { TrackedFile } from "../../identity/survey/survey.ts";
import type { Joiner } from "./joiner.ts";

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

export class Logs {
  readonly #spool: Spool;
  readonly #files: readonly LogFile[];
  readonly #isAbandoned: (file: LogFile, content: Content) => boolean;
  #places: Map<SpoolFile, number> | undefined;
  /** Its own, since a compressed file that is read out of order is unpacked from its start. */
  #open: { file: SpoolFile; content: Content } | null = null;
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

  /** The state of a file's streams. The rest of a parked line may be at the start of the next file. */
  streamsOf(file: LogFile): StreamState[] {
    const { offset, compare, streams = [] } = file.entry;
    const isNext = offset === 0 && !compare && file.reach === undefined;
    const [before] = isNext ? this.#neighbours(file, -1) : [];
    return [0, 1].map((stream) => ({
      taken: streams[stream]?.taken ?? 0,
      rest: streams[stream]?.rest ?? before?.entry.streams?.[stream]?.rest,
    }));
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
    const open = this.#open;
    this.#open = null;
    await open?.content.close();
  }

  /** The other files of its log, from the nearest on. */
  *#neighbours({ file, series }: LogFile, step: 1 | -1): Generator<LogFile> {
    this.#places ??= new Map(this.#files.map(({ file }, place) => [file, place]));
    for (let at = this.#places.get(file)! + step; this.#files[at]?.series === series; at += step) {
      const other = this.#files[at]!;
      if (other.file.family === file.family && !other.entry.copyOf) yield other;
    }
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
      const isAbandoned = (): boolean => this.#isAbandoned(file, this.#open!.content);
      const stretch = { file, shift: offset, atFileEnd, isAbandoned, fateAt };
      const used = joiner.look(stretch, new LineCutter(bytes), 0);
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
      if (this.#open?.file !== file) {
        await this.close();
        const content = openContent(this.#spool, file);
        if (!content) return null;
        this.#open = { file, content };
      }
      const { content } = this.#open;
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
}

/** As an entry keeps them, which is not at all if there is nothing to say. */
export function toKeep(streams: readonly StreamState[]): StreamState[] | undefined {
  return streams.some(({ taken, rest }) => taken > 0 || rest)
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
