/**
 * Moves waiting records into a new batch, with their keys and their doubts. That batch's commit
 * decides it: whoever recovers next tells the old batches, before anything is sent.
 */
import { concat } from "@std/bytes";
import { groupBy } from "../../base/group_by.ts";
import { indexLines, linesAt, linesBetween } from "../../base/lines_buffer.ts";
import type { Note, Place } from "../../records/record.ts";
import { addedIn, keyOf, newBatchId, NO_FACTS, queuedTimes } from "../../store/batches/batch.ts";
import {
  CLOSE,
  EXPORTED,
  type Facts,
  type Mark,
  type MarkOf,
  type Span,
} from "../../store/batches/marks.ts";
import { contentOf, type OpenBatch } from "../../store/batches/open_batches.ts";
import type { PartitionId, Partitioning } from "../../store/batches/partitions.ts";
import { mixedKeys, originOf } from "../../store/batches/requests.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { commitBatch } from "../commit.ts";
import { giveUpTaken } from "../recover.ts";
import type { Tally } from "../tally.ts";

/** Some of what `Ledger.waiting` gives, in order. */
export interface Taken {
  open: OpenBatch;
  spans: Span[];
}

/** One record, or a request that may have arrived. */
interface Item {
  partition: PartitionId;
  notes: Note[];
  bytes: Uint8Array;
  doubt: Facts<"doubted"> | null;
  /** It must go again with these very bounds. */
  isBound: boolean;
}

/** Gives the new batch. The old ones' marks are out of date afterwards, and they may have gone. */
export function moveRecords(
  route: LockedRoute,
  tally: Tally,
  partitioning: Partitioning,
  taken: readonly Taken[],
  place: Place,
): OpenBatch {
  const found = taken.flatMap((from) => itemsOf(route, partitioning, from));
  const items = [...groupBy(found, ({ partition }) => partition).values()].flat();
  const lines = indexLines(concat(items.map(({ bytes }) => bytes)));
  const notes = items.flatMap(({ notes }) => notes);
  const batch = { ...NO_FACTS, id: newBatchId(route), notes, lines };
  const takes = taken.map(({ open, spans }) => (
    { batch: open.number, id: open.marks.ledger.header.id, spans: joined(spans) }
  ));
  const origin = { sources: [], writtenAt: route.seams.clock.nowMs() / 1000, place, takes };
  const keepsWhole = taken.some(({ open }) => open.marks.ledger.keepsWhole);
  const moved = commitBatch(route, route.readProgress(), batch, origin, pastOf(items, keepsWhole));
  taken.forEach(({ open }, i) => giveUpTaken(route, tally, open, takes[i]!.spans));
  return moved;
}

function itemsOf(route: LockedRoute, partitioning: Partitioning, { open, spans }: Taken): Item[] {
  const { ledger } = open.marks;
  const batch = contentOf(route, open);
  const mixed = mixedKeys(route.seams.hash, batch, ledger);
  const addedTo = addedIn(batch);
  const times = queuedTimes(batch, ledger);
  // The rest of a large batch need not stay in memory.
  const copy = linesAt(batch.lines, spans.flatMap((span) => ledger.unsettled(span)));
  let copied = 0;
  return spans.map((span) => {
    const { from } = span;
    const members = ledger.unsettled(span);
    const notes = members.map((at): Note => ({
      ...batch.notes[at],
      key: keyOf(batch, at),
      queuedAt: Math.max(0, Math.ceil(times[at]!)),
      mixedIn: mixed.get(at),
      added: addedTo(at),
    }));
    const doubt = ledger.doubt(from).attempts > 0 ? ledger.doubt(from) : null;
    const isBound = doubt !== null && ledger.requestEnd(from) > 0;
    const count = members.length;
    if (isBound && ledger.keepsWhole) {
      notes[0]!.origin = { ...originOf(batch, ledger, from, count), count };
    }
    const bytes = linesBetween(copy, copied, copied += count);
    return { partition: partitioning.ofRecord(batch, from), notes, bytes, doubt, isBound };
  });
}

/** Reserves, with nothing sent, the requests that must recur, and then lets the batch rest. */
function pastOf(items: readonly Item[], keepsWhole: boolean): Mark[] {
  const bound: [number, number][] = [];
  const doubts: MarkOf<"doubted">[] = [];
  let to = 0;
  for (const { notes, doubt, isBound } of items) {
    const from = to;
    to += notes.length;
    if (isBound) bound.push([from, to]);
    if (doubt) doubts.push({ kind: "doubted", from, to, facts: doubt });
  }
  if (doubts.length === 0) return [];
  const requests = bound.filter(([from, to]) => to > from + 1);
  const facts = {
    boot: null,
    idempotent: false,
    keepsWhole: keepsWhole || undefined,
    requests,
    spans: bound,
  };
  return [{ kind: "reserve", from: 0, to, facts }, ...doubts, CLOSE, EXPORTED];
}

function joined(spans: readonly Span[]): [number, number][] {
  const pairs: [number, number][] = [];
  for (const { from, to } of spans) {
    if (pairs.at(-1)?.[1] === from) pairs.at(-1)![1] = to;
    else pairs.push([from, to]);
  }
  return pairs;
}
