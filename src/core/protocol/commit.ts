/** Making a batch. The replacement of the cursor is the commit; before it, the batch is debris. */
import { syncPath, writeSynced, writeSyncedAsync } from "../base/io.ts";
import { type Batch, countOf, sealBatch } from "../store/batches/batch.ts";
import { CLOSE, type Facts, type Mark } from "../store/batches/marks.ts";
import { marksFileParts, readMarks } from "../store/batches/marks_file.ts";
import type { OpenBatch } from "../store/batches/open_batches.ts";
import { Partitioning } from "../store/batches/partitions.ts";
import type { LockedRoute, Progress } from "../store/route/route.ts";

type Origin = Pick<Facts<"batch">, "sources" | "writtenAt" | "stages" | "place" | "takes">;

/** A batch's file, and what commits the batch once that is synced. */
interface Draft {
  path: string;
  parts: Uint8Array[];
  mode: "create" | "update";
  commit(): OpenBatch;
}

/**
 * @param next The progress that the batch brings, less its number.
 * @param marks What is known of its records already.
 */
export function commitBatch(
  route: LockedRoute,
  next: Omit<Progress, "places">,
  batch: Batch,
  origin: Origin,
  marks: readonly Mark[] = [],
): OpenBatch {
  const { path, parts, mode, commit } = draft(route, next, batch, origin, marks);
  writeSynced(route.seams.files, path, parts, mode);
  return commit();
}

/** The same for a read of the spool, whose file is large: earlier batches are sent during its sync. */
export async function commitRead(
  route: LockedRoute,
  next: Omit<Progress, "places">,
  batch: Batch,
  origin: Origin,
): Promise<OpenBatch> {
  const { path, parts, mode, commit } = draft(route, next, batch, origin, []);
  await writeSyncedAsync(route.seams.files, path, parts, mode);
  return commit();
}

function draft(
  route: LockedRoute,
  next: Omit<Progress, "places">,
  batch: Batch,
  origin: Origin,
  marks: readonly Mark[],
): Draft {
  const { files, hash } = route.seams;
  const number = next.batch + 1;
  const { parts, crc } = sealBatch(route, batch);
  // A batch that starts closed has its export done before anything else, by whoever comes next.
  const owesExport = countOf(batch) === 0 || batch.setAside.length + batch.replaces.length > 0;
  const runs = new Partitioning(hash, route.readSettings().reading.partitionField).runsIn(batch);
  const facts = { id: batch.id, crc, ...origin, runs, exports: 0 };
  const header: Mark = { kind: "batch", from: 0, to: countOf(batch), facts };
  const first = [header, ...marks, ...owesExport ? [CLOSE] : []];
  const path = route.pathOf(number, "batch");
  const hasSpare = files.stat(route.sparePath) !== null;
  if (hasSpare) files.rename(route.sparePath, path);
  const commit = (): OpenBatch => {
    writeSynced(files, route.pathOf(number, "marks"), marksFileParts(new Uint8Array(), first));
    syncPath(files, route.directory("batches"));
    route.writeProgress({ ...next, batch: number });
    return { number, marks: readMarks(route, number), batch };
  };
  return { path, parts, mode: hasSpare ? "update" : "create", commit };
}
