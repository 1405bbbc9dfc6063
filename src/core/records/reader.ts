/** The capped cursor reader: goes through a survey, one bounded read at a time. */
import { unless } from "../base/errors.ts";
import { syncPath } from "../base/io.ts";
import type { LinesBuffer } from "../base/lines_buffer.ts";
import type { Problem } from "../base/problems.ts";
import type { Cursor } from "../identity/cursor.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import { Trackers } from "../identity/lines/trackers.ts";
import type { Survey, TrackedFile, Waiting } from "../identity/survey/survey.ts";
import { Admission, type RecordOptions } from "./admission.ts";
import { Cutter } from "./cutter.ts";
import { FileReader, type Held, type Stop } from "./file_reader.ts";
import { Intake, type Read } from "./intake.ts";

/**
 * A read may only `look`; or be one to `keep`, whose lines are remembered; or one to `commit`, which
 * also syncs what it read, so that a power cut cannot take that back from the file.
 */
export type Purpose = "look" | "keep" | "commit";

export class SpoolReader {
  /** The survey's, and those met while reading. */
  readonly problems: Problem[];
  readonly waiting: Waiting[];

  readonly #spool: KnownSpool;
  readonly #survey: Survey;
  readonly #intake: Intake;
  readonly #cutter: Cutter;
  readonly #trackers: Trackers;
  readonly #files: FileReader;
  /** The files with something to read, last first. */
  #queue: TrackedFile[];
  #lastSeries: string | null = null;

  /** @param turn The series after which to start, so that no file starves another. */
  constructor(spool: KnownSpool, survey: Survey, turn: string | null, options: RecordOptions) {
    this.#spool = spool;
    this.#survey = survey;
    this.#intake = new Intake(spool.limits, new Admission(spool.seams.hash, spool.limits, options));
    this.#cutter = new Cutter(spool, survey.tracked, this.#intake, options);
    this.#trackers = new Trackers(spool, (file) => this.#cutter.isText(file));
    this.#files = new FileReader(spool, survey, this.#intake, this.#cutter, this.#trackers);
    this.problems = survey.problems;
    this.waiting = survey.waiting;
    const start = survey.tracked.findLastIndex(({ series }) => series === turn) + 1;
    this.#queue = [...survey.tracked.slice(start), ...survey.tracked.slice(0, start)]
      .filter(({ entry, end }) => end > entry.offset)
      .reverse();
  }

  get hasMore(): boolean {
    return this.#queue.length > 0;
  }

  /** Where each file ends in this pass, for `endAt`. */
  ends(): Map<string, number> {
    const ends = new Map<string, number>();
    // Inodes above 2^53 may share an id.
    for (const { entry: { id, size } } of this.#survey.tracked) {
      ends.set(id, Math.max(size, ends.get(id) ?? 0));
    }
    return ends;
  }

  /** Ends each file where an earlier survey did, and leaves out series with a newer file. */
  endAt(sizes: ReadonlyMap<string, number>): void {
    const newer = this.#queue.filter(({ entry }) => !sizes.has(entry.id));
    const series = new Set(newer.map(({ series }) => series));
    this.#queue = this.#queue.filter((tracked) => {
      tracked.end = Math.min(tracked.end, sizes.get(tracked.entry.id) ?? 0);
      return !series.has(tracked.series) && tracked.end > tracked.entry.offset;
    });
  }

  /**
   * The cursor after the reads so far. It stores the memory of their lines, which counts only once
   * this cursor is kept.
   *
   * @param yields Whether the next pass should start after the series that was read last.
   */
  async cursor(yields: boolean): Promise<Cursor> {
    const { tracked, kept, retired, refused, directory } = this.#survey;
    await this.#cutter.checkOffsets();
    await this.#trackers.remember(tracked);
    const turn = yields && this.hasMore ? this.#lastSeries : null;
    const files = [...tracked.map(({ entry }) => entry), ...kept];
    return { version: 2, files, retired, refused, turn, directory };
  }

  /** One capped read. Its lines are good until the next that is made `into` the same buffer. */
  async read(
    maxRecords: number,
    purpose: Purpose,
    maxBytes = Infinity,
    into?: LinesBuffer,
  ): Promise<Read> {
    this.#intake.begin(maxRecords, maxBytes, into);
    await this.#cutter.checkOffsets();
    if (purpose === "look") this.#trackers.forget();
    for (let tracked; !this.#intake.isFull && (tracked = this.#queue.at(-1));) {
      const result = await this.#readFile(tracked, purpose === "commit");
      if (result === "full") break;
      this.#queue.pop();
      if (result === "unended_line" || result === "unended_record") this.#holdLog(tracked, result);
      // app.log must not overtake an app.log.1 that is being rotated right now.
      while (result === "changed" && this.#queue.at(-1)?.series === tracked.series) {
        this.#queue.pop();
      }
    }
    return this.#intake.finish();
  }

  /** Tries the first line of each unread file, to find what would wait or be refused. */
  async peek(): Promise<Map<TrackedFile, number>> {
    const firstLineBytes = new Map<TrackedFile, number>();
    for (const tracked of [...this.#queue].reverse()) {
      const copy = { ...tracked };
      this.#intake.begin(1, Infinity);
      await this.#readFile(copy, false);
      firstLineBytes.set(tracked, copy.entry.offset - tracked.entry.offset);
    }
    return firstLineBytes;
  }

  /** Makes the renames, truncations and removals that the survey saw survive a power cut. */
  syncRotations(): void {
    const { files } = this.#spool.seams;
    for (const name of this.#survey.rotated.splice(0)) {
      const path = `${this.#spool.directory}/${name}`;
      unless(["ENOENT", "EACCES"], () => syncPath(files, path));
    }
  }

  async close(): Promise<void> {
    await this.#files.close();
    await this.#cutter.logs.close();
  }

  /** The later files of a log wait with its held record, whose lines they may have. */
  #holdLog(held: TrackedFile, reason: Held): void {
    for (let at = this.#queue.length - 1; at >= 0; at--) {
      if (!this.#cutter.logs.areOneLog(held, this.#queue[at]!)) continue;
      this.#files.noteWaiting(this.#queue.splice(at, 1)[0]!, reason);
    }
  }

  async #readFile(tracked: TrackedFile, durable: boolean): Promise<Stop> {
    const { offset } = tracked.entry;
    const stop = await this.#files.read(tracked, durable);
    if (tracked.entry.offset > offset) this.#lastSeries = tracked.series;
    return stop;
  }
}
