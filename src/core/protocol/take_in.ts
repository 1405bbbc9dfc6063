/** Step 2: read past the cursor, and commit what was read as a batch. */
import { BREATH_MS, GiB, MAX_PARKED_BYTES, PARTITIONED_READ_LINES } from "../base/limits.ts";
import type { LinesBuffer } from "../base/lines_buffer.ts";
import { type Problem, problem } from "../base/problems.ts";
import type { FileOptions } from "../files/spool.ts";
import { type Cursor, hasMoved, unreadBytes } from "../identity/cursor.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import { type Gap, gapProblems } from "../identity/survey/gaps.ts";
import { type Survey, surveySpool, type TrackedFile } from "../identity/survey/survey.ts";
import type { RecordOptions } from "../records/admission.ts";
import { type Purpose, SpoolReader } from "../records/reader.ts";
import { type Batch, countOf, newBatchId } from "../store/batches/batch.ts";
import { readMarks } from "../store/batches/marks_file.ts";
import type { OpenBatch } from "../store/batches/open_batches.ts";
import { checkMayCreate, createRoute, type From, startingProgress } from "../store/open.ts";
import { parkedFileNames, parkedPath } from "../store/parked.ts";
import { takesId } from "../store/receipts/batch_receipts.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import { checkNotRestored } from "../store/route/restored.ts";
import type { LockedRoute, Progress, Route } from "../store/route/route.ts";
import { spoolOf } from "../store/route_spool.ts";
import { BatchMaker } from "./batch_of_read.ts";
import { commitRead } from "./commit.ts";
import { type Sifted, thatMayHaveIdsOf, withoutDuplicates } from "./duplicates.ts";
import { missedProblems, noIdProblems } from "../store/route/no_field.ts";
import { checkReading, keepReading } from "./reading.ts";
import { isRemembered } from "./reading_changes.ts";
import { settleWith } from "./settle.ts";
import type { Tally } from "./tally.ts";

/** How records are read from the spool. */
export interface ReadingOptions extends FileOptions, RecordOptions {
  /** Where a new route starts. A second route must say; a route that exists ignores it. */
  from?: From | undefined;
  /** Allow another destination than before, or other options for its records. The cursor is kept. */
  retarget?: boolean | undefined;
}

/** The spool, as one pass sees it. */
export class Feed {
  readonly spool: KnownSpool;

  readonly #tally: Tally;
  readonly #route: Route;
  readonly #options: ReadingOptions;
  readonly #yields: boolean;
  readonly #maker: BatchMaker;
  #view: { progress: Progress; survey: Survey; reader: SpoolReader } | null = null;
  /** Where each file ended when the pass began. */
  #ends: Map<string, number> | null = null;
  #parkedAtLastCheck = -1;
  #isParkedFull = false;
  #hasRead = false;
  #idFields = { with: 0, without: 0 };
  /** Skipped since the last commit. */
  #skipped = 0;
  /** How many times the records asked for a read takes. */
  #reach = 1;

  /** @param yields Whether the pass has a budget, and so may leave other files unread. */
  constructor(tally: Tally, options: ReadingOptions, yields: boolean) {
    this.#tally = tally;
    this.#route = tally.route;
    this.#options = options;
    this.#yields = yields;
    this.spool = spoolOf(tally.route, options);
    this.#maker = new BatchMaker(this.spool, options);
  }

  get hasMore(): boolean {
    return !this.#isParkedFull && (this.#view?.reader.hasMore ?? false);
  }

  get tracked(): readonly TrackedFile[] {
    return this.#view?.survey.tracked ?? [];
  }

  get bytesLeft(): number {
    return this.tracked.reduce((sum, { entry }) => sum + unreadBytes(entry), 0);
  }

  get problems(): Problem[] {
    if (!this.#view) return [];
    const { progress, survey, reader } = this.#view;
    const lacksIds = this.#idFields.with === 0 && this.#idFields.without > 0;
    return [
      ...reader.problems,
      ...noMatchProblems(this.spool, survey, progress.batch + (progress.skipped ?? 0)),
      ...lacksIds && this.#route.exists() ? noIdProblems(this.#route) : [],
      ...missedProblems(this.#route, this.#options, this.#maker.options.sightings.needs),
    ];
  }

  /** Throws if the pass is to be refused for what it has read, or is about to. It writes nothing. */
  checkReading(): void {
    if (this.#route.exists()) {
      checkReading(this.#route, this.#options, this.#hasRead || this.hasMore);
    }
  }

  /** The route's progress or, if it does not exist, what it would start with. */
  async progress(): Promise<Progress> {
    const route = this.#route;
    if (route.check()) {
      checkNotRestored(route);
      const onRewrite = this.#options.onRewrite ?? route.readSettings().reading.onRewrite;
      this.spool.rewritesAreNew = onRewrite === "new";
      return route.readProgress();
    }
    if (route.state.exists()) route.state.checkFormat();
    checkMayCreate(route, this.#options.from);
    const start = await startingProgress(this.spool, this.#options.from);
    return { ...start, places: route.places() };
  }

  /** Makes the route if there is a reason to. With none, an idle pass writes nothing at all. */
  async open(): Promise<"opened" | "created" | "absent"> {
    const existed = this.#route.exists();
    const progress = await this.progress();
    await this.look(progress);
    if (existed) return "opened";
    const { tracked, refused } = this.#view!.survey;
    const isToBeKept = this.#options.from !== undefined || isRemembered(this.#options);
    if (refused.length + tracked.length === 0 && !isToBeKept) return "absent";
    return await createRoute(this.#route, this.#options, progress) ? "created" : "opened";
  }

  /** Surveys the spool, unless the cursor is still the one that the last survey started from. */
  async look(progress: Progress): Promise<void> {
    // A batch of moved records, or of retries, is committed with the cursor as it was.
    if (this.#view?.progress.cursor === progress.cursor) {
      this.#view.progress = progress;
      return;
    }
    await this.close();
    const survey = await surveySpool(this.spool, progress.cursor);
    const reader = new SpoolReader(this.spool, survey, progress.cursor.turn, this.#maker.options);
    this.#skipped = 0;
    if (this.#ends) reader.endAt(this.#ends);
    else this.#ends = reader.ends();
    this.#view = { progress, survey, reader };
  }

  /** Makes the next look find what has been written since the pass began. */
  async lookAgain(): Promise<void> {
    this.#tally.report(this.problems);
    await this.close();
    this.#view = this.#ends = null;
  }

  /** None of the last read could go. Were each read as small as the budget, a long stretch would take for ever. */
  readFurther(): void {
    this.#reach *= 16;
  }

  /** One read, with repeats removed. Nothing is committed. */
  async #read(
    maxRecords: number,
    open: readonly OpenBatch[],
    purpose: Purpose,
    into?: LinesBuffer,
  ): Promise<Sifted> {
    const route = this.#route;
    this.#maker.options.sightings.skipped.length = 0;
    const maxBytes = this.#maker.maxReadBytes(
      this.tracked.some(({ file, entry }) => file.role === "send" && unreadBytes(entry) > 0),
    );
    const most = this.#options.partitionField === undefined ? Infinity : PARTITIONED_READ_LINES;
    const read = await this.#view!.reader.read(
      Math.min(maxRecords * this.#reach, most),
      purpose,
      maxBytes,
      into,
    );
    this.#skipped += read.skipped;
    this.#idFields.with += read.withIdField;
    this.#idFields.without += read.withoutIdField;
    this.#hasRead ||= read.sources.some(({ from, to }) => to > from);
    if (!read.notes.some((note) => note?.isId) && !read.badLines.some(takesId)) {
      return { read, duplicates: 0, files: new Map() };
    }
    const receipts = route.exists() ? new Receipts(route) : null;
    const batches = thatMayHaveIdsOf(read, route, receipts, open);
    const sifted = withoutDuplicates(
      route.seams.hash,
      read,
      receipts,
      batches,
      this.#options.holdOnPark,
    );
    this.#tally.duplicates += sifted.duplicates;
    return sifted;
  }

  /** The batch that the next read would make. Nothing is committed. */
  async preview(maxRecords: number, open: readonly OpenBatch[]): Promise<Batch> {
    const sifted = await this.#read(maxRecords, open, "look");
    this.#tally.skipped += sifted.read.skipped;
    return this.#maker.make(sifted, newBatchId(this.#route)).batch;
  }

  /** Gives a batch with records to send, or null: then `hasMore` says whether to call again. */
  async takeIn(
    route: LockedRoute,
    maxRecords: number,
    open: readonly OpenBatch[],
    into?: LinesBuffer,
  ): Promise<OpenBatch | null> {
    const { clock } = route.seams;
    await this.look(route.readProgress());
    const until = clock.monotonicMs() + BREATH_MS;
    while (this.hasMore && this.#hasRoomToPark() && clock.monotonicMs() < until) {
      const sifted = await this.#read(maxRecords, open, "commit", into);
      const { count, badLines, sources } = sifted.read;
      this.#tally.worked ||= sources.length > 0;
      if (count + badLines.length + this.#maker.options.sightings.skipped.length === 0) continue;

      const { batch, ...origin } = this.#maker.make(sifted, newBatchId(route));
      const writtenAt = sources.reduce((min, source) => Math.min(min, source.writtenAt), Infinity);
      const next = this.#next(route, await this.#cursor());
      const taken = await commitRead(route, next, batch, { ...origin, writtenAt });
      this.#committed();
      if (countOf(batch) > 0 && batch.setAside.length === 0) return taken;
      settleWith(route, this.#tally, taken, []);
      return countOf(batch) === 0 ? null : { ...taken, marks: readMarks(route, taken.number) };
    }
    await this.save(route);
    return null;
  }

  /** Keeps what the survey learnt, even if nothing is taken in. */
  async save(route: LockedRoute): Promise<void> {
    await this.look(route.readProgress());
    const { progress, survey } = this.#view!;
    const cursor = await this.#cursor();
    // It was moved with its spool. Were it left so, a later copy of it alone would pass unnoticed.
    const isCopy = (): boolean => progress.file !== route.seams.files.stat(route.cursorPath)?.id;
    const isNews = survey.gaps.length + survey.rewrites.length > 0 || isCopy();
    if (!isNews && !hasMoved(progress.cursor, cursor)) return this.#keepReading(route, false);
    route.writeProgress(this.#next(route, cursor));
    this.#committed();
  }

  async close(): Promise<void> {
    await this.#view?.reader.close();
  }

  async #cursor(): Promise<Cursor> {
    const { progress, reader } = this.#view!;
    const cursor = await reader.cursor(this.#yields);
    return this.#hasRead ? cursor : { ...cursor, turn: progress.cursor.turn };
  }

  #next(route: LockedRoute, cursor: Cursor): Omit<Progress, "places"> {
    const { progress, survey, reader } = this.#view!;
    reader.syncRotations();
    this.#keepReading(route, true);
    const skipped = (progress.skipped ?? 0) + this.#skipped || undefined;
    return { batch: progress.batch, cursor, gaps: withGaps(progress.gaps, survey.gaps), skipped };
  }

  #keepReading(route: LockedRoute, moves: boolean): void {
    const { needs } = this.#maker.options.sightings;
    const done = { ...this.#idFields, needs, moves, hasRead: this.#hasRead };
    this.#tally.report(keepReading(route, this.#options, done));
  }

  /** A gap or a rewrite is told by the pass that records it, and never again. */
  #committed(): void {
    const view = this.#view!;
    const { cursor: last } = view.progress;
    view.progress = this.#route.readProgress();
    this.#tally.skipped += this.#skipped;
    this.#skipped = 0;
    const { gaps, rewrites } = view.survey;
    this.#tally.report([...rewrites.splice(0), ...gapProblems(this.spool, gaps.splice(0))]);
    this.spool.memory.sweep(last, view.progress.cursor);
  }

  #hasRoomToPark(): boolean {
    if (this.#parkedAtLastCheck !== this.#tally.parked) {
      this.#parkedAtLastCheck = this.#tally.parked;
      const problems = parkedFullProblems(this.#route);
      this.#isParkedFull = problems.length > 0;
      this.#tally.report(problems);
    }
    return !this.#isParkedFull;
  }
}

export function withGaps(counted: Progress["gaps"], gaps: readonly Gap[]): Progress["gaps"] {
  const bytes = gaps.reduce((sum, gap) => sum + gap.bytes, counted.bytes);
  return { count: counted.count + gaps.length, bytes };
}

export function parkedFullProblems(route: Route): Problem[] {
  const cause = `Over ${MAX_PARKED_BYTES / GiB} GiB is parked, so nothing more is taken in`;
  const size = (name: string): number => route.seams.files.stat(parkedPath(route, name))?.size ?? 0;
  const bytes = parkedFileNames(route).reduce((sum, name) => sum + size(name), 0);
  return bytes > MAX_PARKED_BYTES ? [problem(route.directory("parked"), "parked_full", cause)] : [];
}

/** Once a route has had records, other files beside them are no sign of a mistake. */
export function noMatchProblems(spool: KnownSpool, survey: Survey, batches: number): Problem[] {
  const cause = `It has files, such as ${survey.unmatched}, but none match`;
  const isMistake = survey.unmatched !== null && batches === 0;
  return isMistake ? [problem(spool.directory, "no_match", cause)] : [];
}
