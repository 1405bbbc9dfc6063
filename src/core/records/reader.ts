/** The capped cursor reader: goes through a survey, one bounded read at a time. */
import { unless } from "../base/errors.ts";
import { syncPath } from "../base/io.ts";
import {
  ABANDONED_FILE_SECONDS,
  FINGERPRINT_BYTES,
  KiB,
  QUIET_FILE_SECONDS,
} from "../base/limits.ts";
import { type Problem, problem } from "../base/problems.ts";
import { type Content, fingerprint, openContent, readHead } from "../files/content.ts";
import { holdFor, type SpoolFile, willPass } from "../files/listing.ts";
import { Writers } from "../files/writers.ts";
import type { Cursor, CursorEntry } from "../identity/cursor.ts";
import type { Fate } from "../identity/lines/align.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import type { Tracker } from "../identity/lines/tracker.ts";
import { Trackers } from "../identity/lines/trackers.ts";
import { waitingIn } from "../identity/survey/conclude.ts";
import type { Survey, TrackedFile, Waiting } from "../identity/survey/survey.ts";
import { Admission, type RecordOptions } from "./admission.ts";
import { type Chunk, type Framed, Framer } from "./framing.ts";
import { LineFramer } from "./line_framer.ts";
import { type LogFile, Logs, toKeep } from "./inputs/log.ts";
import { lineRules } from "./line_rules.ts";
import { Intake, type Read } from "./intake.ts";
import { removesAny } from "./stages/removal.ts";
import { wrongInput } from "./inputs/wrong_input.ts";

/**
 * A read may only `look`; or be one to `keep`, whose lines are remembered; or one to `commit`, which
 * also syncs what it read, so that a power cut cannot take that back from the file.
 */
export type Purpose = "look" | "keep" | "commit";

/** Why the reading of a file stopped. */
type Stop = "end" | "full" | "changed" | "held";

/** Room for a byte order mark and a line's end. */
const LINE_SLACK = 16;

export class SpoolReader {
  /** The survey's, and those met while reading. */
  readonly problems: Problem[];
  readonly waiting: Waiting[];

  readonly #spool: KnownSpool;
  readonly #survey: Survey;
  readonly #framer: Framer;
  readonly #options: RecordOptions;
  /** Null for JSON Lines. */
  readonly #lineFramer: LineFramer | null;
  readonly #logs: Logs;
  readonly #intake: Intake;
  readonly #trackers: Trackers;
  readonly #writers: Writers;
  /** The files with something to read, last first. */
  #queue: TrackedFile[];
  #open: { file: SpoolFile; content: Content } | null = null;
  #buffer = new Uint8Array(0);
  #lastSeries: string | null = null;
  /** The container logs whose offsets were set without reading up to them. */
  readonly #unchecked: TrackedFile[];
  readonly #hasSecrets: boolean;

  /** @param turn The series after which to start, so that no file starves another. */
  constructor(spool: KnownSpool, survey: Survey, turn: string | null, options: RecordOptions) {
    this.#spool = spool;
    this.#survey = survey;
    this.#framer = new Framer(spool.limits);
    this.#intake = new Intake(spool.limits, new Admission(spool.seams.hash, spool.limits, options));
    this.#logs = new Logs(spool, survey.tracked, (file, of) => this.#isAbandoned(file, of));
    this.#options = options;
    const rules = lineRules(options);
    this.#lineFramer = rules && new LineFramer(spool.limits, rules, this.#intake, this.#logs);
    this.#hasSecrets = Boolean(rules?.secrets);
    this.#unchecked = !rules || options.input === "text" ? [] : survey.tracked.filter(
      ({ file, entry: { offset, lines, streams, copyOf } }) =>
        offset > 0 && !lines && !streams && !copyOf && !file.hold && this.#isText(file),
    );
    this.#trackers = new Trackers(spool, (file) => this.#isText(file));
    this.#writers = new Writers(spool.seams);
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
    await this.#checkOffsets();
    await this.#trackers.remember(tracked);
    const turn = yields && this.hasMore ? this.#lastSeries : null;
    const files = [...tracked.map(({ entry }) => entry), ...kept];
    return { version: 2, files, retired, refused, turn, directory };
  }

  /** One capped read. Its lines are good until the next. */
  async read(maxRecords: number, purpose: Purpose, maxBytes = Infinity): Promise<Read> {
    this.#intake.begin(maxRecords, maxBytes);
    await this.#checkOffsets();
    if (purpose === "look") this.#trackers.forget();
    for (let tracked; !this.#intake.isFull && (tracked = this.#queue.at(-1));) {
      const result = await this.#readFile(tracked, purpose === "commit");
      if (result === "full") break;
      this.#queue.pop();
      if (result === "held") this.#holdLog(tracked);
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
    await this.#closeFile();
    await this.#logs.close();
  }

  async #checkOffsets(): Promise<void> {
    for (const tracked of this.#unchecked.splice(0)) {
      await this.#lineFramer!.noteUnfinished(tracked);
    }
  }

  async #closeFile(): Promise<void> {
    const open = this.#open;
    this.#open = null;
    await open?.content.close();
  }

  /** What `send` writes is JSON, whatever the other files hold. */
  #isText({ role }: SpoolFile): boolean {
    return this.#lineFramer !== null && role !== "send";
  }

  /** The later files of a log wait with its held record, whose lines they may have. */
  #holdLog(held: TrackedFile): void {
    for (let at = this.#queue.length - 1; at >= 0; at--) {
      if (!this.#logs.areOneLog(held, this.#queue[at]!)) continue;
      this.#noteUnended(this.#queue.splice(at, 1)[0]!);
    }
  }

  /** Its half line's rest may open the next file, and hold a dropped key's value. */
  #mayHideRest({ file }: TrackedFile): boolean {
    if (!this.#hasSecrets || !this.#isText(file) || this.#writers.isWriting(file.stat)) {
      return false;
    }
    const quietMs = Math.abs(this.#spool.seams.clock.nowMs() - file.stat.mtimeMs);
    return quietMs <= QUIET_FILE_SECONDS * 1000;
  }

  #noteUnended({ file, entry, end }: TrackedFile, olderSeconds = 0): void {
    const waiting = waitingIn(this.#spool, file, "unended_line", end - entry.offset);
    this.waiting.push({ ...waiting, ageSeconds: waiting.ageSeconds + Math.floor(olderSeconds) });
  }

  async #readFile(tracked: TrackedFile, durable: boolean): Promise<Stop> {
    const { file, entry: before } = tracked;
    let result: Stop;
    try {
      if (this.#open?.file !== file) {
        await this.#closeFile();
        const content = openContent(this.#spool, file);
        this.#open = content && { file, content };
      }
      result = this.#open ? await this.#readChunks(tracked, this.#open.content) : "changed";
    } catch (error) {
      const hold = holdFor(this.#spool, file.name, error);
      if (hold !== "changed") this.problems.push(hold);
      result = willPass(hold) ? "changed" : "end";
    }
    if (tracked.entry.offset > before.offset) {
      this.#lastSeries = tracked.series;
      if (durable) this.#open?.content.file.sync();
    }
    return result;
  }

  async #readChunks(tracked: TrackedFile, content: Content): Promise<Stop> {
    const { maxLineBytes, maxFileBytes } = this.#spool.limits;
    const intake = this.#intake;
    const path = `${this.#spool.directory}/${tracked.file.name}`;
    const end = Math.min(tracked.end, maxFileBytes);
    // A small request should not cost a whole read, so the chunk grows only when it has to.
    // Most of a file that is being compared is skipped, and its hashes take room enough.
    // Text is copied as it is made into records, so a large chunk would only be held twice.
    const lines = Math.min(intake.linesLeft, this.#isText(tracked.file) ? 960 : Infinity);
    const kibibytes = 64 + (tracked.entry.compare ? 192 : lines);
    for (let wanted = Math.min(intake.bytesLeft, kibibytes * KiB);;) {
      const { offset } = tracked.entry;
      const most = Math.max(intake.bytesLeft, intake.isEmpty ? maxLineBytes + LINE_SLACK : 0);
      const length = Math.max(0, Math.min(end - offset, most, wanted));
      const isLargest = intake.isEmpty && length === most;
      const isAllTheRoom = length >= intake.bytesLeft;
      const result = await this.#readChunk(tracked, content, length, isLargest);
      if (result !== "read") return result;

      const unread = tracked.end - tracked.entry.offset;
      if (unread === 0) return "end";
      if (intake.isFull) return "full";
      if (offset + length >= end) {
        if (end === tracked.end) {
          this.#noteUnended(tracked);
          if (this.#mayHideRest(tracked)) return "held";
        } else {
          this.problems.push(problem(path, "file_too_large", `It is over ${maxFileBytes} bytes`));
        }
        return "end";
      }
      if (isAllTheRoom && !intake.isEmpty) return "full";
      if (tracked.entry.offset === offset) wanted *= 4;
    }
  }

  /** Reads `length` bytes from the offset, and moves the entry past the lines in them. */
  async #readChunk(
    tracked: TrackedFile,
    content: Content,
    length: number,
    isLargest: boolean,
  ): Promise<"read" | Exclude<Stop, "full">> {
    const tracker = await this.#trackers.of(tracked, content);
    const { file, entry } = tracked;
    const { hash, clock } = this.#spool.seams;
    const start = Math.min(entry.offset, FINGERPRINT_BYTES);
    const needed = start + length + 1;
    this.#intake.keepLines();
    if (this.#buffer.length < needed) this.#buffer = new Uint8Array(needed + FINGERPRINT_BYTES);
    const bytes = this.#buffer.subarray(0, needed);
    const cachedHead = content.compression ? await readHead(content) : null;
    const read = await content.read(bytes.subarray(0, -1), entry.offset - start);
    bytes[needed - 1] = 0;

    // The head is read after the chunk, so a truncation in between cannot go unnoticed.
    const head = cachedHead ?? await readHead(content);
    const printAt = (at: number) =>
      fingerprint(hash, entry.offset - start + at, head, bytes.subarray(0, at));
    const isSame = read.length === needed - 1 &&
      (entry.offset === 0 && length < entry.print.bytes ||
        printAt(start || entry.print.bytes).hash === entry.print.hash) &&
      await this.#trackers.isAsCompared(tracked, content);
    if (!isSame) {
      // The next survey must look at it, even if its size and mtime say that it is as it was.
      tracked.entry = { ...entry, stamp: "" };
      return "changed";
    }

    const { streams, ...framed } = await this.#frame(tracked, tracker, content, {
      bytes,
      start,
      skipping: entry.skipping ?? false,
      atFileStart: entry.offset === 0,
      atFileEnd: entry.offset + length === tracked.end,
      isLargest,
      isAbandoned: () => this.#isAbandoned(tracked, content),
    });
    const moved = framed.end > start;
    tracked.entry = {
      ...entry,
      offset: entry.offset + framed.end - start,
      print: moved ? printAt(framed.end) : entry.print,
      readAt: moved ? clock.nowMs() / 1000 : entry.readAt,
      skipping: framed.skipping || !moved && entry.skipping || undefined,
      streams,
      refused: framed.wrongForm ? true : undefined,
      referenced: this.#intake.refersToFile || entry.referenced,
    };
    if (framed.heldSeconds !== undefined) {
      this.#noteUnended(tracked, framed.heldSeconds);
      return "held";
    }
    if (!framed.wrongForm) return "read";
    const { reason, cause, remedy } = framed.wrongForm;
    this.problems.push(problem(`${this.#spool.directory}/${file.name}`, reason, cause, remedy));
    return "end";
  }

  async #frame(
    tracked: TrackedFile,
    tracker: Tracker,
    content: Content,
    chunk: Chunk,
  ): Promise<Framed & Pick<CursorEntry, "streams">> {
    const { file, entry } = tracked;
    const intake = this.#intake;
    const isUnknown = !entry.compare && !entry.streams && !entry.skipping && file.role !== "send";
    const wrongForm = isUnknown &&
      await wrongInput(this.#options.input, removesAny(this.#options), {
        name: entry.name,
        size: entry.size,
        isRotated: file.role === "rotated",
        isFirst: chunk.atFileStart,
        bytes: chunk.bytes.subarray(chunk.start),
      }, content);
    if (wrongForm) return { end: chunk.start, skipping: false, wrongForm };
    if (!this.#isText(file)) {
      return intake.take(
        file,
        tracker,
        entry,
        chunk.start,
        () => this.#framer.frame(chunk, intake),
      );
    }
    const streams = this.#logs.streamsOf(tracked);
    const from = { offset: entry.offset, streams: toKeep(streams) };
    const { atFileEnd, isAbandoned, start } = chunk;
    const fateAt = (offset: number): Fate => tracker.fateAt(offset);
    const stretch = { file: tracked, shift: entry.offset - start, atFileEnd, isAbandoned, fateAt };
    const frame = (): Promise<Framed> => this.#lineFramer!.frame(chunk, stretch, streams);
    const framed = await intake.take(file, tracker, from, start, frame);
    return { ...framed, streams: toKeep(streams) };
  }

  /** Whether its unended last line will never be ended. */
  #isAbandoned({ file, entry, end, reach }: LogFile, content: Content): boolean {
    if (reach !== undefined && this.#isText(file)) return true;
    return end === entry.size &&
      (content.compression !== null ||
        this.#hasNoWriter(file) && content.file.stat().size === file.stat.size);
  }

  /** A rotated file may still have its writer, who would finish the line. */
  #hasNoWriter(file: SpoolFile): boolean {
    const { role, stat } = file;
    const writers = this.#writers;
    if (role === "live" || role === "send") {
      // Editors and printf leave text without its last newline, and nothing else says it is whole.
      const isSoon = this.#isText(file) && writers.isClosedFor(stat, QUIET_FILE_SECONDS) &&
        writers.areInSight(stat);
      return isSoon || writers.isClosedFor(stat, ABANDONED_FILE_SECONDS);
    }
    return writers.areInSight(stat)
      ? !writers.isWriting(stat)
      : writers.isClosedFor(stat, QUIET_FILE_SECONDS);
  }
}
