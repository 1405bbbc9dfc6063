/** Step 5: close the marks, export what they say, and remove the batch if nothing waits. */
import { assert } from "../base/errors.ts";
import { syncPath } from "../base/io.ts";
import { lineAt } from "../base/lines_buffer.ts";
import { doubtsOf, keepBytes } from "../records/record.ts";
import { addedIn, type Batch, countOf, keyOf, type NumberedBatch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import { CLOSE, EXPORTED, type Mark } from "../store/batches/marks.ts";
import { MarksWriter } from "../store/batches/marks_file.ts";
import { contentOf, type OpenBatch } from "../store/batches/open_batches.ts";
import { keyOfAll, mixedKeys, originOf } from "../store/batches/requests.ts";
import { type Parked, parkedFileName, removeParked, writeParked } from "../store/parked.ts";
import { deliveredIn, receiptsFor, takesId } from "../store/receipts/batch_receipts.ts";
import { Receipts } from "../store/receipts/receipts.ts";
import { type LockedRoute, type Route, shortName } from "../store/route/route.ts";
import type { Tally } from "./tally.ts";

/**
 * A crash may come after any step, and the next pass then does that step again.
 *
 * @param keepsSpare Whether another batch is coming, which can be written over this one's file.
 */
export function settle(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  marks: MarksWriter,
  keepsSpare = false,
): void {
  const { files } = route.seams;
  const { ledger } = marks;
  if (ledger.phase === "open") {
    assert(ledger.countOf("sending") === 0, "nothing is in flight when a batch is closed");
    marks.add(CLOSE);
    marks.sync();
  }
  if (ledger.phase === "closed") {
    exportOutcomes(route, tally, contentOf(route, open), ledger);
    tally.worked = true;
    // For one that is finished, the removal of its file says as much.
    if (!ledger.isFinished) {
      marks.add(EXPORTED);
      marks.sync();
    }
  }
  if (ledger.isFinished) {
    if (keepsSpare) files.rename(route.pathOf(open.number, "batch"), route.sparePath);
    else route.remove(open.number, "batch");
    syncPath(files, route.directory("batches"));
    route.remove(open.number, "marks");
  }
}

/** Settles a batch that this process is not sending, once `first` is durable and `before` has run. */
export function settleWith(
  route: LockedRoute,
  tally: Tally,
  open: OpenBatch,
  first: readonly Mark[],
  before?: (marks: MarksWriter) => void,
): void {
  const marks = MarksWriter.open(route, open.marks, first);
  try {
    before?.(marks);
    settle(route, tally, open, marks);
  } finally {
    marks.close();
  }
}

function exportOutcomes(
  route: LockedRoute,
  tally: Tally,
  batch: NumberedBatch,
  ledger: Ledger,
): void {
  const { number } = batch;
  if (ledger.exports === 0) removeParked(route, batch.replaces);
  const parked = toBeParked(route, batch, ledger);
  if (parked.length > 0) {
    placeDoubts(route, parked);
    writeParked(route, parkedFileName(number, ledger.exports), parked);
  }
  tally.countParked(parked);
  if (ledger.isFinished) {
    const receipts = new Receipts(route);
    const found = receiptsFor(route.seams.hash, receipts, batch, ledger);
    receipts.add(number, deliveredIn(batch, ledger), found);
  }
}

/** A doubt that no drain recorded, as after a restore, is about the route's present destination. */
export function placeDoubts(route: Route, records: readonly Parked[]): void {
  const unplaced = records.filter((record) => doubtsOf(record) > 0 && !record.sentTo);
  const bound = unplaced.length > 0 ? route.readSettings().bound : null;
  if (bound) { for (const record of unplaced) record.sentTo = shortName(bound.hash); }
}

/** The records that the batch's next export will park. */
export function toBeParked(route: Route, batch: Batch, ledger: Ledger): Parked[] {
  const { hash, clock } = route.seams;
  const setAside = ledger.exports === 0 ? batch.setAside : [];
  if (setAside.length + ledger.unexported.length === 0) return [];
  const parkedAt = Math.floor(clock.nowMs() / 1000);
  const mixed = mixedKeys(hash, batch, ledger);
  const addedTo = addedIn(batch);
  const place = (ledger.header.place?.rank ?? 0) < 0 ? ledger.header.place : undefined;
  const parked: Parked[] = setAside.map((line, entry) => (
    {
      entry,
      ...line,
      key: keyOf(batch, countOf(batch) + entry),
      isIdOpen: takesId(line) ? undefined : line.isId,
      doubts: doubtsOf(line),
      parkedAt,
    }
  ));
  for (const { members, isRequest, isLoose, sentTo, reason, detail } of ledger.unexported) {
    const count = members.length;
    const request = isRequest && count > 1 ? keyOfAll(hash, batch, members) : undefined;
    for (const index of members) {
      const doubts = ledger.doubt(index).attempts + Number(reason === "unknown");
      const origin = ledger.keepsWhole && isRequest && doubts > 0 && index === members[0]
        ? { ...originOf(batch, ledger, index, count), count }
        : undefined;
      const line = lineAt(batch.lines, index);
      // Only the repair of a damaged batch leaves a line empty.
      const kept = line.length > 0
        ? { reason, detail, ...keepBytes(line) }
        : { reason: "lost" as const, detail: "Its batch was damaged", partial: true as const };
      const key = keyOf(batch, index);
      const entry = parked.length;
      parked.push({
        entry,
        ...batch.notes[index],
        key,
        request,
        unfit: undefined,
        place,
        origin,
        mixedIn: mixed.get(index),
        added: addedTo(index),
        doubts,
        sentTo: sentTo ?? ledger.doubt(index).sentTo,
        isLoose: doubts > 0 ? isLoose : undefined,
        parkedAt,
        ...kept,
      });
    }
  }
  return parked;
}
