/** Making a batch. The replacement of the cursor is the commit; before it, the batch is debris. */
import { syncPath, writeSynced } from "../base/io.ts";
import { type Batch, countOf, sealBatch } from "../store/batches/batch.ts";
import { CLOSE, type Facts, type Mark } from "../store/batches/marks.ts";
import { marksFileParts, readMarks } from "../store/batches/marks_file.ts";
import type { OpenBatch } from "../store/batches/open_batches.ts";
import { Partitioning } from "../store/batches/partitions.ts";
import type { LockedRoute, Progress } from "../store/route/route.ts";

/**
 * @param next The progress that the batch brings, less its number.
 * @param marks What is known of its records already.
 */
export function commitBatch(
  route: LockedRoute,
  next: Omit<Progress, "places">,
  batch: Batch,
  origin: Pick<Facts<"batch">, "sources" | "writtenAt" | "stages" | "place" | "takes">,
  marks: readonly Mark[] = [],
): OpenBatch {
  const { files, hash } = route.seams;
  const number = next.batch + 1;
  const { parts, crc } = sealBatch(route, batch);
  // A batch that starts closed has its export done before anything else, by whoever comes next.
  const owesExport = countOf(batch) === 0 || batch.setAside.length + batch.replaces.length > 0;
  const runs = new Partitioning(hash, route.readSettings().reading.partitionField).runsIn(batch);
  const facts = { id: batch.id, crc, ...origin, runs, exports: 0 };
  const header: Mark = { kind: "batch", from: 0, to: countOf(batch), facts };
  const first = [header, ...marks, ...owesExport ? [CLOSE] : []];
  const hasSpare = files.stat(route.sparePath) !== null;
  if (hasSpare) files.rename(route.sparePath, route.pathOf(number, "batch"));
  writeSynced(files, route.pathOf(number, "batch"), parts, hasSpare ? "update" : "create");
  writeSynced(files, route.pathOf(number, "marks"), marksFileParts(new Uint8Array(), first));
  syncPath(files, route.directory("batches"));
  route.writeProgress({ ...next, batch: number });
  return { number, marks: readMarks(route, number), batch };
}
