/** `recover --state-was`: the answer to a state that is a copy. */
import { SpoolboxError } from "../../base/errors.ts";
import { willPass } from "../../files/listing.ts";
import { checkSeen, surveySpool } from "../../identity/survey/survey.ts";
import { recoverRoute, type RecoveryOptions } from "../../protocol/recover.ts";
import { settleWith } from "../../protocol/settle.ts";
import { withGaps } from "../../protocol/take_in.ts";
import type { Tally } from "../../protocol/tally.ts";
import { SpoolReader } from "../../records/reader.ts";
import { logDecision } from "../../store/audit.ts";
import { CLOSE, parkMark } from "../../store/batches/marks.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";

const DETAIL = "It was waiting when the state was copied, and may have been sent since";

/** The cursor is written last, so after a kill on the way the question is asked again. */
export async function answerRestored(
  route: LockedRoute,
  tally: Tally,
  was: "moved" | "restored",
  options: RecoveryOptions,
): Promise<void> {
  logDecision(route, "state-was", { was });
  tally.worked = true;
  if (was === "moved") return void route.writeProgress(route.readProgress());

  for (const open of await recoverRoute(route, tally, options)) {
    if (open.isHeld) {
      const message =
        `A claim on batch ${open.number} still holds. End it with \`spoolbox release\`.`;
      throw new SpoolboxError("busy", message, 1);
    }
    const { ledger } = open.marks;
    const waiting = [...ledger.waiting((from) => ledger.doubt(from).sinceMs !== null)];
    const marks = waiting.map((span) => parkMark(span, "unknown", DETAIL));
    settleWith(route, tally, open, [...marks, CLOSE]);
  }

  const progress = route.readProgress();
  const spool = spoolOf(route, route.readSettings().reading);
  const survey = await surveySpool(spool, progress.cursor);
  const isHidden = !survey.isSteady || survey.waiting.some(({ reason }) => reason === "rewrite");
  checkSeen(spool, survey.problems.find(willPass) ?? (isHidden ? "changed" : null));
  for (const tracked of survey.tracked) {
    const { entry } = tracked;
    if (entry.offset < entry.size) tracked.entry = { ...entry, doubtBefore: entry.size };
  }
  const reader = new SpoolReader(spool, survey, null, {});
  reader.syncRotations();
  const cursor = await reader.cursor(false);
  route.writeProgress({ ...progress, cursor, gaps: withGaps(progress.gaps, survey.gaps) });
}
