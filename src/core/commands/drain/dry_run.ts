import { Binding } from "../../delivery/binding.ts";
import { repeatsAreSafe } from "../../delivery/options.ts";
import type { Sending } from "../../delivery/sending.ts";
import type { Feed } from "../../protocol/take_in.ts";
import type { PassReport, Tally } from "../../protocol/tally.ts";
import { countOf } from "../../store/batches/batch.ts";
import { readOpenBatches } from "../../store/batches/open_batches.ts";

/** Reads as a drain would, and neither sends nor writes. */
export async function dryRun(
  tally: Tally,
  sending: Sending,
  feed: Feed,
  retarget = false,
): Promise<Pick<PassReport, "wouldSend" | "wouldPark">> {
  const { route } = tally;
  const { budget } = sending;
  const counts = { wouldSend: 0, wouldPark: 0 };
  const progress = await feed.progress();
  const open = await route.open(async (locked) => {
    await Binding.check(locked, sending, retarget);
    return readOpenBatches(route).filter(({ marks }) => !marks.ledger.isFinished);
  }) ?? [];
  const inState = (state: "waiting" | "sending"): number =>
    open.reduce((sum, { marks }) => sum + marks.ledger.countOf(state), 0);
  // What is in flight counts as a kill would leave it.
  counts[repeatsAreSafe(sending.options) ? "wouldSend" : "wouldPark"] = inState("sending");
  counts.wouldSend = Math.min(counts.wouldSend + inState("waiting"), budget.recordsLeft);
  await feed.look(progress);
  while (feed.hasMore && counts.wouldSend < budget.recordsLeft && !budget.isOver) {
    const batch = await feed.preview(budget.recordsLeft - counts.wouldSend, open);
    counts.wouldSend += countOf(batch);
    counts.wouldPark += batch.setAside.length;
    await budget.breathe();
  }
  feed.checkReading();
  tally.report(feed.problems);
  tally.worked = counts.wouldSend + counts.wouldPark + tally.skipped > 0;
  return counts;
}
