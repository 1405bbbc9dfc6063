/** The capped cursor reader: goes through a survey, one bounded read at a time. */
import { unless } from "../errors.ts";
import { syncPath } from "../io.ts";
import { FINGERPRINT_BYTES, KiB, QUIET_FILE_SECONDS } from "../limits.ts";
import { type Problem, problem } from "../problems.ts";
import { Admission, type RecordOptions } from "./admission.ts";
import { type Content, fingerprint, openContent, readHead } from "./content.ts";
import type { Cursor } from "./cursor.ts";
import { Intake, type Read } from "./intake.ts";
import { Framer } from "./lines.ts";
import { holdFor, type SpoolFile, willPass } from "./listing.ts";
import type { Spool } from "./spool.ts";
import { type Survey, type TrackedFile, type Waiting, waitingIn } from "./survey.ts";

/** Room for a byte order mark and a line's end. */
const LINE_SLACK = 16;

export class SpoolReader {
  /** The survey's, and those met while reading. */
  readonly problems: Problem[];
  readonly waiting: Waiting[];

  readonly #spool: Spool;
  readonly #survey: Survey;
  readonly #framer: Framer;
  readonly #intake: Intake;
  /** The files with something to read, last first. */
  #queue: TrackedFile[];
  #open: { file: SpoolFile; content: Content } | null = null;
  #buffer = new Uint8Array(0);
  #lastFamily: string | null = null;
  #openFiles: Map<string, "read" | "write"> | null | undefined;

  /** @param turn The family after which to start, so that no file starves another. */
  constructor(spool: Spool, survey: Survey, turn: string | null, options: RecordOptions) {
    this.#spool = spool;
    this.#survey = survey;
    this.#framer = new Framer(spool.limits);
    this.#intake = new Intake(spool.limits, new Admission(spool.seams.hash, spool.limits, options));
    this.problems = survey.problems;
    this.waiting = survey.waiting;
    const start = survey.tracked.map(({ file }) => file.family).lastIndexOf(turn ?? "") + 1;
    this.#queue = [...survey.tracked.slice(start), ...survey.tracked.slice(0, start)]
      .filter(({ entry, end }) => end > entry.offset)
      .reverse();
  }

  get hasMore(): boolean {
    return this.#queue.length > 0;
  }

  /** Ends each file where an earlier survey did, and leaves out families with a newer file. */
  endAt(sizes: ReadonlyMap<string, number>): void {
    const newer = this.#queue.filter(({ entry }) => !sizes.has(entry.id));
    const families = new Set(newer.map(({ file }) => file.family));
    this.#queue = this.#queue.filter((tracked) => {
      const { entry, file } = tracked;
      tracked.end = Math.min(tracked.end, sizes.get(entry.id) ?? 0);
      return !families.has(file.family) && tracked.end > entry.offset;
    });
  }

  /** @param yields Whether the next pass should start after the file that was read last. */
  cursor(yields: boolean): Cursor {
    const { tracked, kept, directory } = this.#survey;
    const turn = yields && this.hasMore ? this.#lastFamily : null;
    return { files: [...tracked.map(({ entry }) => entry), ...kept], turn, directory };
  }

  /**
   * One capped read. Its lines are good until the next.
   *
   * @param durable Syncs what was read, so that a power cut cannot take it back from the file.
   */
  async read(maxRecords: number, durable: boolean): Promise<Read> {
    this.#intake.begin(maxRecords);
    for (let tracked; !this.#intake.isFull && (tracked = this.#queue.at(-1));) {
      const { file } = tracked;
      const result = await this.#readFile(tracked, durable);
      if (result === "full") break;
      this.#queue.pop();
      // What follows in the family must not overtake a file that is being rotated right now.
      while (result === "changed" && this.#queue.at(-1)?.file.family === file.family) {
        this.#queue.pop();
      }
    }
    return this.#intake.finish();
  }

  /** Tries the first line of each unread file, to find what would wait or be refused. */
  async peek(): Promise<Map<TrackedFile, number>> {
    const firstLineBytes = new Map<TrackedFile, number>();
    for (const tracked of [...this.#queue].reverse()) {
      const trial = { ...tracked };
      this.#intake.begin(1);
      await this.#readFile(trial, false);
      firstLineBytes.set(tracked, trial.entry.offset - tracked.entry.offset);
    }
    return firstLineBytes;
  }

  /** Makes the renames, truncations and removals that the survey saw survive a power cut. */
  syncRotations(): void {
    const { files } = this.#spool.seams;
    for (const name of this.#survey.rotated.splice(0)) {
      const path = `${this.#spool.directory}/${name}`;
      unless("ENOENT", () => unless("EACCES", () => syncPath(files, path)));
    }
  }

  async close(): Promise<void> {
    const open = this.#open;
    this.#open = null;
    await open?.content.close();
  }

  async #readFile(tracked: TrackedFile, durable: boolean): Promise<"end" | "full" | "changed"> {
    const { file, entry: before } = tracked;
    let result: "end" | "full" | "changed";
    try {
      if (this.#open?.file !== file) {
        await this.close();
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
      this.#lastFamily = file.family;
      if (durable) this.#open?.content.file.sync();
    }
    return result;
  }

  async #readChunks(tracked: TrackedFile, content: Content): Promise<"end" | "full" | "changed"> {
    const { maxLineBytes, maxFileBytes } = this.#spool.limits;
    const intake = this.#intake;
    const path = `${this.#spool.directory}/${tracked.file.name}`;
    const end = Math.min(tracked.end, maxFileBytes);
    // A small request should not cost a whole read, so the chunk grows only when it has to.
    for (let wanted = Math.min(intake.bytesLeft, (64 + intake.linesLeft) * KiB);;) {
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
          this.waiting.push(waitingIn(this.#spool, tracked.file, "unended_line", unread));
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
  ): Promise<"read" | "end" | "changed"> {
    const { file, entry } = tracked;
    const { hash, clock } = this.#spool.seams;
    const start = Math.min(entry.offset, FINGERPRINT_BYTES);
    const needed = start + length + 1;
    this.#intake.keepLines();
    if (this.#buffer.length < needed) this.#buffer = new Uint8Array(needed + FINGERPRINT_BYTES);
    const bytes = this.#buffer.subarray(0, needed);
    const cachedHead = file.role === "gzip" ? await readHead(content) : null;
    const read = await content.read(bytes.subarray(0, -1), entry.offset - start);
    bytes[needed - 1] = 0;

    // The head is read after the chunk, so a truncation in between cannot go unnoticed.
    const head = cachedHead ?? await readHead(content);
    const printAt = (at: number) =>
      fingerprint(hash, entry.offset - start + at, head, bytes.subarray(0, at));
    const isSame = read.length === needed - 1 &&
      (entry.offset === 0 && length < entry.print.bytes ||
        printAt(start || entry.print.bytes).hash === entry.print.hash);
    if (!isSame) {
      // The next survey must look at it, even if its size and mtime say that it is as it was.
      tracked.entry = { ...entry, stamp: "" };
      return "changed";
    }

    const framed = this.#intake.take(file, entry.offset, start, () =>
      this.#framer.frame({
        bytes,
        start,
        skipping: entry.skipping ?? false,
        atFileStart: entry.offset === 0,
        atFileEnd: entry.offset + length === tracked.end,
        isLargest,
        isAbandoned: () => tracked.end === entry.size && this.#isAbandoned(file),
      }, this.#intake));
    const moved = framed.end > start;
    tracked.entry = {
      ...entry,
      offset: entry.offset + framed.end - start,
      print: moved ? printAt(framed.end) : entry.print,
      readAt: moved ? clock.nowMs() / 1000 : entry.readAt,
      skipping: framed.skipping || !moved && entry.skipping || undefined,
      refused: framed.wrongForm ? true : undefined,
      referenced: this.#intake.refersToFile || entry.referenced,
    };
    if (!framed.wrongForm) return "read";
    const { reason, cause } = framed.wrongForm;
    this.problems.push(problem(`${this.#spool.directory}/${file.name}`, reason, cause));
    return "end";
  }

  /** A rotated file may still have its writer, who would finish the line. */
  #isAbandoned({ role, stat }: SpoolFile): boolean {
    if (role !== "rotated") return role === "gzip";
    const { processes, users, clock } = this.#spool.seams;
    if (this.#openFiles === undefined) this.#openFiles = processes.openFiles();
    if (this.#openFiles?.get(stat.id) === "write") return false;
    const seesWriters = this.#openFiles !== null && (users.uid === 0 || users.uid === stat.uid);
    return seesWriters || clock.nowMs() - stat.mtimeMs > QUIET_FILE_SECONDS * 1000;
  }
}
