/** `recover --state-was`: the answer to a state that is a copy. */
import { SpoolboxError } from "../../base/errors.ts";
import { ProblemError } from "../../base/problems.ts";
import type { KnownSpool } from "../../identity/lines/memory.ts";
import { gapProblems } from "../../identity/survey/gaps.ts";
import { checkSeen, type Survey, surveySpool } from "../../identity/survey/survey.ts";
import { commitBatch } from "../../protocol/commit.ts";
import { keysToDrop } from "../../protocol/drop_again.ts";
import { withoutDuplicates } from "../../protocol/duplicates.ts";
import { recoverRoute } from "../../protocol/recover.ts";
import { settleWith } from "../../protocol/settle.ts";
import { withGaps } from "../../protocol/take_in.ts";
import type { Tally } from "../../protocol/tally.ts";
import { SpoolReader } from "../../records/reader.ts";
import { logDecision } from "../../store/audit.ts";
import { newBatchId, NO_FACTS } from "../../store/batches/batch.ts";
import { CLOSE, parkMark } from "../../store/batches/marks.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
import { type LockedRoute, type Progress, readingAs } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import type { RecoverOptions } from "./recover.ts";

const DETAIL = "It was waiting when the state was copied, and may have been sent since";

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
  if (was === "restored") {
    for (const open of await recoverRoute(route, tally, options)) {
      if (open.isHeld) throw stillClaimed(open.number);
      const { ledger } = open.marks;
      const waiting = [...ledger.waiting((from) => ledger.doubt(from).sinceMs !== null)];
      const marks = waiting.map((span) => parkMark(span, "unknown", DETAIL));
      settleWith(route, tally, open, [...marks, CLOSE]);
    }
    await parkUnread(route, tally, options);
  }
  route.writeProgress({ ...route.readProgress(), isHalfAnswered: undefined });
}

function stillClaimed(batch: number): SpoolboxError {
  const message = `A claim on batch ${batch} still holds. End it with \`spoolbox release\`.`;
  return new SpoolboxError("busy", message, 1);
}

/** The lines are taken in now, since an offset would not outlast an edit of their file. */
async function parkUnread(
  route: LockedRoute,
  tally: Tally,
  options: RecoverOptions,
): Promise<void> {
  const last = readingAs(options, route.readSettings().reading);
  const { idField = last.idField, attachField = last.attachField, schema } = options;
  const reading = { ...last, idField, attachField, schema, dropKeys: keysToDrop(route, options) };
  const spool = spoolOf(route, reading);
  const start = route.readProgress();
  const survey = await surveySpool(spool, start.cursor);
  checkAllSeen(spool, survey);
  for (const tracked of survey.tracked) {
    const { entry } = tracked;
    if (entry.offset < entry.size) tracked.entry = { ...entry, doubtBefore: entry.size };
  }
  const reader = new SpoolReader(spool, survey, null, reading);
  reader.syncRotations();
  const gaps = withGaps(start.gaps, survey.gaps);
  const next = async (): Promise<Progress> => (
    { ...route.readProgress(), cursor: await reader.cursor(false), gaps, isHalfAnswered: true }
  );
  try {
    while (reader.hasMore) {
      const all = await reader.read(Infinity, "commit");
      const receipts = new Receipts(route);
      const { read, duplicates } = withoutDuplicates(route.seams.hash, all, receipts, []);
      tally.duplicates += duplicates;
      const { lines, notes, badLines: setAside, sources } = read;
      const batch = { ...NO_FACTS, id: newBatchId(route), lines, notes, setAside };
      const origin = { sources, writtenAt: route.seams.clock.nowMs() / 1000 };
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
