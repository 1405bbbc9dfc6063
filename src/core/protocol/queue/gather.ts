/**
 * Gathers what blocked partitions have left behind into a few batches that hold nothing else. So
 * neither the state nor a tick grows with what the others deliver, and the spool's files can go.
 */
import { MAX_GATHERED_BYTES, MAX_GATHERED_RECORDS } from "../../base/limits.ts";
import { byPlace, type OpenBatch, placeOf } from "../../store/batches/open_batches.ts";
import { DEFAULT_PARTITION } from "../../store/batches/partitions.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import type { Recovered } from "../recover.ts";
import type { Tally } from "../tally.ts";
import { moveRecords } from "./move.ts";
import type { Queue } from "./queue.ts";

/** Neighbours in the queue, with what waits in them. */
interface Group {
  batches: Recovered[];
  records: number;
  bytes: number;
}

/**
 * Gives the open batches as they then are.
 *
 * @param next The batch that is about to be claimed.
 */
export function gather(
  route: LockedRoute,
  tally: Tally,
  queue: Queue,
  open: readonly Recovered[],
  next: OpenBatch | null,
): Recovered[] {
  const batches = new Set(open);
  for (const { batches: old } of groupsOf(route, queue, open, next)) {
    if (old.length === 1 && !isWasteful(old[0]!)) continue;
    const taken = old.map((open) => ({ open, spans: [...open.marks.ledger.waiting()] }));
    const place = placeOf(old.at(-1)!);
    const { number, marks } = moveRecords(route, tally, queue.partitioning, taken, place);
    for (const batch of old) batches.delete(batch);
    batches.add({ number, marks, isHeld: false });
  }
  return [...batches].sort(byPlace);
}

/** It keeps files of the spool from going, or half of it is settled. */
function isWasteful({ marks: { ledger } }: OpenBatch): boolean {
  return ledger.header.sources.length > 0 || ledger.countOf("waiting") * 2 <= ledger.count;
}

/** A group joins one before it only if that is at most twice its size, so a record is seldom copied. */
function groupsOf(
  route: LockedRoute,
  queue: Queue,
  open: readonly Recovered[],
  next: OpenBatch | null,
): Group[] {
  const groups: Group[] = [];
  // No record may pass a batch that stays as it is.
  let first = 0;
  for (const batch of open) {
    const { rank, depth } = placeOf(batch);
    // Nothing of their partitions is before these, so others may pass them.
    if (rank < 0 || depth > 0) continue;
    if (batch.isHeld || batch === next || !hasPartitions(queue, batch)) {
      first = groups.length;
      continue;
    }
    const { ledger } = batch.marks;
    const records = ledger.countOf("waiting");
    const { size } = route.seams.files.stat(route.pathOf(batch.number, "batch"))!;
    const group = { batches: [batch], records, bytes: size * records / ledger.count };
    while (groups.length > first && mayJoin(groups.at(-1)!, group)) {
      const before = groups.pop()!;
      group.batches.unshift(...before.batches);
      group.records += before.records;
      group.bytes += before.bytes;
    }
    groups.push(group);
  }
  return groups;
}

function mayJoin(before: Group, group: Group): boolean {
  return before.records <= 2 * group.records &&
    before.records + group.records <= MAX_GATHERED_RECORDS &&
    before.bytes + group.bytes <= MAX_GATHERED_BYTES;
}

/** A route with none of these takes nothing more in while its records wait. */
function hasPartitions(queue: Queue, batch: OpenBatch): boolean {
  return queue.ordering.partitionField !== undefined || queue.ordering.holdOnPark === true ||
    queue.runsOf(batch).some(({ partition }) => partition !== DEFAULT_PARTITION);
}
