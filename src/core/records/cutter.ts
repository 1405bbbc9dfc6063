/** Cuts a chunk of a file into records: as JSON Lines, or by the lines of another `--input`. */
import { ABANDONED_FILE_SECONDS, QUIET_FILE_SECONDS } from "../base/limits.ts";
import type { Content } from "../files/content.ts";
import type { SpoolFile } from "../files/listing.ts";
import type { Spool } from "../files/spool.ts";
import { Writers } from "../files/writers.ts";
import type { CursorEntry } from "../identity/cursor.ts";
import type { Fate } from "../identity/lines/align.ts";
import type { Tracker } from "../identity/lines/tracker.ts";
import type { TrackedFile } from "../identity/survey/survey.ts";
import type { RecordOptions } from "./admission.ts";
import { type Chunk, type Framed, Framer } from "./framing.ts";
import { type LogFile, Logs, toKeep } from "./inputs/log.ts";
import { wrongInput } from "./inputs/wrong_input.ts";
import type { Intake } from "./intake.ts";
import { LineFramer } from "./line_framer.ts";
import { lineRules } from "./line_rules.ts";
import { removesAny } from "./stages/removal.ts";

export class Cutter {
  readonly logs: Logs;

  readonly #spool: Spool;
  readonly #intake: Intake;
  readonly #options: RecordOptions;
  readonly #framer: Framer;
  /** Null for JSON Lines. */
  readonly #lineFramer: LineFramer | null;
  readonly #writers: Writers;
  /** The container logs whose offsets were set without reading up to them. */
  readonly #unchecked: TrackedFile[];
  readonly #hasSecrets: boolean;

  constructor(spool: Spool, tracked: TrackedFile[], intake: Intake, options: RecordOptions) {
    this.#spool = spool;
    this.#intake = intake;
    this.#framer = new Framer(spool.limits);
    this.logs = new Logs(spool, tracked, (file, of) => this.isAbandoned(file, of));
    this.#options = options;
    const rules = lineRules(options);
    this.#lineFramer = rules && new LineFramer(spool.limits, rules, this.#intake, this.logs);
    this.#hasSecrets = Boolean(rules?.secrets);
    this.#unchecked = !rules || options.input === "text" ? [] : tracked.filter(
      ({ file, entry: { offset, lines, streams, copyOf } }) =>
        offset > 0 && !lines && !streams && !copyOf && !file.hold && this.isText(file),
    );
    this.#writers = new Writers(spool.seams);
  }

  /** What `send` writes is JSON, whatever the other files hold. */
  isText({ role }: SpoolFile): boolean {
    return this.#lineFramer !== null && role !== "send";
  }

  async checkOffsets(): Promise<void> {
    for (const tracked of this.#unchecked.splice(0)) {
      await this.#lineFramer!.noteUnfinished(tracked);
    }
  }

  async frame(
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
    if (!this.isText(file)) {
      return intake.take(
        file,
        tracker,
        entry,
        chunk.start,
        () => this.#framer.frame(chunk, intake),
      );
    }
    const streams = this.logs.streamsOf(tracked);
    const from = { offset: entry.offset, streams: toKeep(streams) };
    const { atFileEnd, isAbandoned, start } = chunk;
    const fateAt = (offset: number): Fate => tracker.fateAt(offset);
    const stretch = { file: tracked, shift: entry.offset - start, atFileEnd, isAbandoned, fateAt };
    const frame = (): Promise<Framed> => this.#lineFramer!.frame(chunk, stretch, streams);
    const framed = await intake.take(file, tracker, from, start, frame);
    return { ...framed, streams: toKeep(streams) };
  }

  /** Its half line's rest may open the next file, and hold a dropped key's value. */
  mayHideRest({ file }: TrackedFile): boolean {
    if (!this.#hasSecrets || !this.isText(file) || this.#writers.isWriting(file.stat)) {
      return false;
    }
    const quietMs = Math.abs(this.#spool.seams.clock.nowMs() - file.stat.mtimeMs);
    return quietMs <= QUIET_FILE_SECONDS * 1000;
  }

  /** Whether its unended last line will never be ended. */
  isAbandoned({ file, entry, end, reach }: LogFile, content: Content): boolean {
    if (reach !== undefined && this.isText(file)) return true;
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
      const isSoon = this.isText(file) && writers.isClosedFor(stat, QUIET_FILE_SECONDS) &&
        writers.areInSight(stat);
      return isSoon || writers.isClosedFor(stat, ABANDONED_FILE_SECONDS);
    }
    return writers.areInSight(stat)
      ? !writers.isWriting(stat)
      : writers.isClosedFor(stat, QUIET_FILE_SECONDS);
  }
}
