/** The waiting records of a claimed batch that are parked without a try. */
import type { Sending } from "../../delivery/sending.ts";
import type { Turn } from "../../delivery/turn.ts";
import { type Batch, queuedTimes } from "../../store/batches/batch.ts";
import type { Ledger } from "../../store/batches/ledger.ts";
import { type Mark, parkMark } from "../../store/batches/marks.ts";
import type { Run } from "../../store/batches/partitions.ts";

/** Each mark is applied before the next is made. */
export function* unsendable(
  sending: Sending,
  { batch, marks }: Turn,
  runs: readonly Run[],
): Generator<Mark> {
  const { ledger } = marks;
  const { destination, options, seams } = sending;
  if (options.maxAgeSeconds !== undefined) {
    yield* expired(batch, ledger, seams.clock.nowMs() / 1000 - options.maxAgeSeconds);
  }
  const mayCrossRuns = runs.length > 1 && ledger.unmarkedFrom > 0;
  if (mayCrossRuns && destination.dropsRepeatsOf !== "records") {
    yield* ofManyPartitions(ledger, runs);
  }
}

/** A request from before `--partition-field` can go again neither whole nor, under its key, in parts. */
function* ofManyPartitions(ledger: Ledger, runs: readonly Run[]): Generator<Mark> {
  const detail = "It may have arrived in a request with records that are now in other " +
    "partitions; --new-key lets each go by itself";
  let run = 0;
  for (const request of ledger.waiting()) {
    while (runs[run]!.to <= request.from) run++;
    if (request.to > runs[run]!.to) yield parkMark(request, "unknown", detail);
  }
}

/** `--max-age`. A request that may have arrived is parked whole or not at all, so that it keeps its key. */
function* expired(batch: Batch, ledger: Ledger, oldest: number): Generator<Mark> {
  const isOld = Uint8Array.from(queuedTimes(batch, ledger), (time) => Number(time < oldest));
  for (let { from, to } of ledger.waiting()) {
    const isDoubted = ledger.doubt(from).attempts > 0;
    if (isOld.subarray(from, to).includes(0)) continue;
    while (!isDoubted && isOld[to] && !ledger.isFinal(to) && ledger.doubt(to).attempts === 0) to++;
    const caveat = isDoubted ? "; an earlier attempt may have arrived" : "";
    yield parkMark({ from, to }, "expired", `It is older than --max-age${caveat}`);
  }
}
