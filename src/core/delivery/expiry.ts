/** `--max-age`: which waiting records are too old to send. */
import type { Batch } from "../store/batches/batch.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import type { Mark } from "../store/batches/marks.ts";
import { parkMark } from "./outcomes.ts";

/** A request that may have arrived is parked whole or not at all, so that it keeps its key. */
export function* expired({ notes }: Batch, ledger: Ledger, oldest: number): Generator<Mark> {
  const { sources, writtenAt } = ledger.header;
  const isOld = new Uint8Array(ledger.count).fill(Number(writtenAt < oldest));
  sources.forEach((source, i) =>
    isOld.fill(Number(source.writtenAt < oldest), source.first, sources[i + 1]?.first)
  );
  // A later `send` makes the whole file look fresh, so each of its records has its own time.
  notes.forEach((note, index) => {
    if ((note?.queuedAt ?? Infinity) < oldest) isOld[index] = 1;
  });
  for (let { from, to } of ledger.waiting()) {
    const isDoubted = ledger.doubtsAbout(from) > 0;
    if (isOld.subarray(from, to).includes(0)) continue;
    while (!isDoubted && isOld[to] && !ledger.isFinal(to) && ledger.doubtsAbout(to) === 0) to++;
    const caveat = isDoubted ? "; an earlier attempt may have arrived" : "";
    yield parkMark({ from, to }, "expired", `It is older than --max-age${caveat}`);
  }
}
