/** Reads one file on from its entry's offset, a chunk at a time, and checks that it is still that file. */
import { CHUNK_BYTES, FINGERPRINT_BYTES, KiB } from "../base/limits.ts";
import { problem } from "../base/problems.ts";
import { type Content, fingerprint, openContent, readHead } from "../files/content.ts";
import { holdFor, type SpoolFile, willPass } from "../files/listing.ts";
import type { Spool } from "../files/spool.ts";
import type { Trackers } from "../identity/lines/trackers.ts";
import { waitingIn } from "../identity/survey/conclude.ts";
import type { Survey, TrackedFile } from "../identity/survey/survey.ts";
import type { Cutter } from "./cutter.ts";
import type { Intake } from "./intake.ts";

/** Why the rest of a log waits. */
export type Held = "unended_line" | "unended_record";

/** Why the reading of a file stopped. */
export type Stop = "end" | "full" | "changed" | Held;

/** Room for a byte order mark and a line's end. */
const LINE_SLACK = 16;

export class FileReader {
  readonly #spool: Spool;
  /** Its problems and what waits are added to. */
  readonly #survey: Survey;
  readonly #intake: Intake;
  readonly #cutter: Cutter;
  readonly #trackers: Trackers;
  #open: { file: SpoolFile; content: Content } | null = null;

  constructor(spool: Spool, survey: Survey, intake: Intake, cutter: Cutter, trackers: Trackers) {
    this.#spool = spool;
    this.#survey = survey;
    this.#intake = intake;
    this.#cutter = cutter;
    this.#trackers = trackers;
  }

  async read(tracked: TrackedFile, durable: boolean): Promise<Stop> {
    const { file, entry: before } = tracked;
    let result: Stop;
    try {
      if (this.#open?.file !== file) {
        await this.close();
        const content = openContent(this.#spool, file);
        this.#open = content && { file, content };
      }
      result = this.#open ? await this.#readChunks(tracked, this.#open.content) : "changed";
    } catch (error) {
      const hold = holdFor(this.#spool, file.name, error);
      if (hold !== "changed") this.#survey.problems.push(hold);
      result = willPass(hold) ? "changed" : "end";
    }
    if (durable && tracked.entry.offset > before.offset) this.#open?.content.file.sync();
    return result;
  }

  noteWaiting({ file, entry, end }: TrackedFile, reason: Held, olderSeconds = 0): void {
    const waiting = waitingIn(this.#spool, file, reason, end - entry.offset);
    this.#survey.waiting.push({
      ...waiting,
      ageSeconds: waiting.ageSeconds + Math.floor(olderSeconds),
    });
  }

  async close(): Promise<void> {
    const open = this.#open;
    this.#open = null;
    await open?.content.close();
  }

  async #readChunks(tracked: TrackedFile, content: Content): Promise<Stop> {
    const { maxLineBytes, maxFileBytes } = this.#spool.limits;
    const intake = this.#intake;
    const path = `${this.#spool.directory}/${tracked.file.name}`;
    const end = Math.min(tracked.end, maxFileBytes);
    // A small request should not cost a whole chunk, so the chunk grows only when it has to.
    // Most of a file that is being compared is skipped, and its hashes take room enough.
    const isOneChunk = intake.mayBeOneChunk && !tracked.entry.compare &&
      !this.#cutter.isText(tracked.file);
    const usual = isOneChunk ? Infinity : Math.min((64 + intake.linesLeft) * KiB, CHUNK_BYTES);
    for (let wanted = Math.min(intake.bytesLeft, usual);;) {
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
          this.noteWaiting(tracked, "unended_line");
          if (this.#cutter.mayHideRest(tracked)) return "unended_line";
        } else {
          this.#survey.problems.push(
            problem(path, "file_too_large", `It is over ${maxFileBytes} bytes`),
          );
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
    const bytes = this.#intake.nextChunk(needed);
    const cachedHead = content.compression ? await readHead(content) : null;
    const read = await content.read(bytes.subarray(0, -1), entry.offset - start);
    bytes[needed - 1] = 0;

    // The head is read after the chunk, so a truncation in between cannot go unnoticed.
    const head = cachedHead ?? await readHead(content);
    const printAt = (at: number, from: Uint8Array = bytes) =>
      fingerprint(hash, entry.offset - start + at, head, from.subarray(0, at));
    // A first chunk of 30 bytes is too short for a print of 150, so the head stands in for it.
    const isShort = entry.offset === 0 && length < entry.print.bytes;
    const isSame = read.length === needed - 1 &&
      printAt(start || entry.print.bytes, isShort ? head : bytes).hash === entry.print.hash &&
      await this.#trackers.isAsCompared(tracked, content);
    if (!isSame) {
      // The next survey must look at it, even if its size and mtime say that it is as it was.
      tracked.entry = { ...entry, stamp: "" };
      return "changed";
    }

    const { streams, ...framed } = await this.#cutter.frame(tracked, tracker, content, {
      bytes,
      start,
      skipping: entry.skipping ?? false,
      atFileStart: entry.offset === 0,
      atFileEnd: entry.offset + length === tracked.end,
      isLargest,
      isAbandoned: () => this.#cutter.isAbandoned(tracked, content),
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
      this.noteWaiting(tracked, "unended_record", framed.heldSeconds);
      return "unended_record";
    }
    if (!framed.wrongForm) return "read";
    const { reason, cause, remedy } = framed.wrongForm;
    this.#survey.problems.push(
      problem(`${this.#spool.directory}/${file.name}`, reason, cause, remedy),
    );
    return "end";
  }
}
