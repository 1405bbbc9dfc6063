/** `recover --state-was`: the answer to a state that is a copy. */
import { SpoolboxError, unless, usageError } from "../../base/errors.ts";
import { ProblemError } from "../../base/problems.ts";
import type { KnownSpool } from "../../identity/lines/memory.ts";
import { gapProblems } from "../../identity/survey/gaps.ts";
import { checkSeen, type Survey, surveySpool } from "../../identity/survey/survey.ts";
import { BatchMaker, checkRecordOptions } from "../../protocol/batch_of_read.ts";
import { commitBatch } from "../../protocol/commit.ts";
import { keysToDrop } from "../../protocol/drop_again.ts";
import { withoutDuplicates } from "../../protocol/duplicates.ts";
import { knownNeeds } from "../../store/route/no_field.ts";
import { checkReading, withReading } from "../../protocol/reading.ts";
import { recoverRoute } from "../../protocol/recover.ts";
import { placeDoubts, settleWith } from "../../protocol/settle.ts";
import { withGaps } from "../../protocol/take_in.ts";
import type { Tally } from "../../protocol/tally.ts";
import { SpoolReader } from "../../records/reader.ts";
import { doubtsOf } from "../../records/record.ts";
import { logDecision } from "../../store/audit.ts";
import { newBatchId } from "../../store/batches/batch.ts";
import { CLOSE, parkMark } from "../../store/batches/marks.ts";
import { foldMarks } from "../../store/batches/marks_file.ts";
import { listBatches, readOpenBatches } from "../../store/batches/open_batches.ts";
import {
  exportNumber,
  type Parked,
  parkedFileNames,
  parkedRecords,
  writeParked,
} from "../../store/parked.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
import {
  type LockedRoute,
  type Progress,
  type Reading,
  readingAs,
  readingOf,
} from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import { noting } from "../common/examine.ts";
import type { RecoverOptions } from "./recover.ts";

const DETAIL = "It was waiting when the state was copied, and may have been sent since";

/** No number may be used twice: parked files and receipts are named by them. */
export function lastNumberUsed(route: LockedRoute): number {
  return [
    ...listBatches(route, Infinity).all,
    ...parkedFileNames(route).map((name) => parseInt(name)),
    ...noting([], () => new Receipts(route))?.index.counted ?? [],
  ].reduce((a, b) => Math.max(a, b), 0);
}

/** A backup that was unpacked over the state leaves later batches, which are no debris or damage. */
export function keepLaterBatches(route: LockedRoute, was: "moved" | "restored"): void {
  const progress = route.readProgress();
  if (progress.isHalfAnswered) return;
  const batch = Math.max(progress.batch, lastNumberUsed(route));
  if (was === "restored") {
    route.writeProgress({ ...progress, batch, isHalfAnswered: true });
  } else if (batch > progress.batch + Number(mayBeDebris(route, progress.batch + 1))) {
    throw usageError(`${route.path} was drained after its copy. Pass --state-was restored.`);
  }
}

/** A crash before the commit leaves a batch that was neither sent from nor exported. */
function mayBeDebris(route: LockedRoute, number: number): boolean {
  const bytes = unless("ENOENT", () => route.seams.files.readAll(route.pathOf(number, "marks")));
  const ledger = bytes && foldMarks(bytes).ledger;
  return listBatches(route, Infinity).stored.has(number) && !ledger?.wasLent && !ledger?.exports &&
    !parkedFileNames(route).some((name) => parseInt(name) === number);
}

/**
 * How the route is to read. Any `recover` may remove more. An older copy may not know the other
 * options that the route has had since.
 */
export function readingFor(route: LockedRoute, options: RecoverOptions): Reading {
  const { reading: last } = route.readSettings();
  const { stateWas, keepKeys = last.keepKeys } = options;
  const { idField = last.idField, attachField = last.attachField } = stateWas ? options : last;
  const { where = last.where, add = last.add, input = last.input, multiline = last.multiline } =
    stateWas === "restored" ? options : last;
  const ofRecords = { idField, attachField, where, add, input, multiline, keepKeys };
  const reading = {
    ...readingAs(options, last),
    ...ofRecords,
    dropKeys: keysToDrop(route, options),
  };
  checkRecordOptions(spoolOf(route, reading), reading);
  if (options.keepKeys) checkReading(route, { ...last, keepKeys }, false);
  return reading;
}

/** Killed before its last write, it leaves a route that asks for `--state-was` again. */
export async function answerRestored(
  route: LockedRoute,
  tally: Tally,
  was: "moved" | "restored",
  options: RecoverOptions,
): Promise<void> {
  route.upgradeFormat();
  logDecision(route, "state-was", { was });
  tally.worked = true;
  const reading = readingFor(route, options);
  route.updateSettings(withReading(route.readSettings(), readingOf(reading)));
  if (was === "restored") {
    removeLaterExports(route);
    for (const open of await recoverRoute(route, tally, options)) {
      if (open.isHeld) throw stillClaimed(open.number);
      const marks = [...open.marks.ledger.waiting()].map((span) =>
        parkMark(span, "unknown", DETAIL)
      );
      settleWith(route, tally, open, [...marks, CLOSE]);
    }
    await parkUnread(route, tally, { ...reading, schema: options.schema });
    doubtParked(route);
  }
  route.writeProgress({ ...route.readProgress(), isHalfAnswered: undefined });
}

/** If batch 7 is back as it was before `7.1.parked` was made, it has those records, and parks them. */
function removeLaterExports(route: LockedRoute): void {
  const exports = new Map(readOpenBatches(route).map((b) => [b.number, b.marks.ledger.exports]));
  for (const name of parkedFileNames(route)) {
    if (exportNumber(name) >= (exports.get(parseInt(name)) ?? Infinity)) {
      writeParked(route, name, []);
    }
  }
}

/** Whatever is parked now may have been retried or replaced since the copy was made. */
function doubtParked(route: LockedRoute): void {
  for (const name of parkedFileNames(route)) {
    const records = [...parkedRecords(route, name)];
    const sure = records.filter((record) => doubtsOf(record) === 0 && mayBeRetried(record));
    for (const record of sure) record.doubts = 1;
    placeDoubts(route, sure);
    if (sure.length > 0) writeParked(route, name, records);
  }
}

/** `resolve` knows a `schema` record of format 1 by its lack of a count. */
function mayBeRetried({ reason, doubts }: Parked): boolean {
  return reason !== "schema" || doubts !== undefined;
}

function stillClaimed(batch: number): SpoolboxError {
  const message = `A claim on batch ${batch} still holds. End it with \`spoolbox release\`.`;
  return new SpoolboxError("busy", message, 1);
}

/** The lines are taken in now, since an offset would not outlast an edit of their file. */
async function parkUnread(
  route: LockedRoute,
  tally: Tally,
  reading: RecoverOptions,
): Promise<void> {
  const spool = spoolOf(route, reading);
  const start = route.readProgress();
  const survey = await surveySpool(spool, start.cursor);
  checkAllSeen(spool, survey);
  for (const tracked of survey.tracked) {
    const { entry } = tracked;
    if (entry.offset < entry.size) tracked.entry = { ...entry, doubtBefore: entry.size };
  }
  const maker = new BatchMaker(spool, reading);
  const reader = new SpoolReader(spool, survey, null, maker.options);
  reader.syncRotations();
  const gaps = withGaps(start.gaps, survey.gaps);
  let { skipped } = start;
  const next = async (): Promise<Progress> => {
    const cursor = await reader.cursor(false);
    return { ...route.readProgress(), cursor, gaps, skipped, isHalfAnswered: true };
  };
  try {
    while (reader.hasMore) {
      const all = await reader.read(Infinity, "commit");
      tally.skipped += all.skipped;
      skipped = (skipped ?? 0) + all.skipped || undefined;
      const needs = knownNeeds(reading, route.readSettings().needs, maker.options.sightings.needs);
      route.updateSettings({ needs });
      const receipts = new Receipts(route);
      const sifted = withoutDuplicates(route.seams.hash, all, receipts, []);
      tally.duplicates += sifted.duplicates;
      const { batch, ...made } = maker.make(sifted, newBatchId(route));
      const origin = { ...made, writtenAt: route.seams.clock.nowMs() / 1000 };
      settleWith(route, tally, commitBatch(route, await next(), batch, origin), []);
    }
    spool.memory.sweep(start.cursor, route.writeProgress(await next()).cursor);
  } finally {
    await reader.close();
  }
  tally.report(gapProblems(spool, survey.gaps));
  checkAllSeen(spool, survey);
  const unended = new Set(survey.waiting.map(({ path }) => path));
  const isCutShort = survey.tracked.some(({ entry: { name, offset, size } }) =>
    offset < size && !unended.has(`${spool.directory}/${name}`)
  );
  checkSeen(spool, isCutShort ? "changed" : null);
}

/** Lines that cannot be read now, as in a half-written gzip, would be sent later as new ones. */
function checkAllSeen(spool: KnownSpool, { problems: [refused], waiting, isSteady }: Survey): void {
  if (refused) {
    const cause = "Its lines may have been sent, so --state-was restored has to read them";
    const remedy = `${refused.message} Then answer again.`;
    throw new ProblemError(refused.path, refused.reason, cause, remedy);
  }
  const isHidden = waiting.some(({ reason }) =>
    reason === "rewrite" || reason === "unfinished_gzip"
  );
  checkSeen(spool, isHidden || !isSteady ? "changed" : null);
}
