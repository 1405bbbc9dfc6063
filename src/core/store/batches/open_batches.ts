/** The batches that a route has on disk. */
import { damaged } from "../../base/sealed.ts";
import type { Place } from "../../records/record.ts";
import type { Route } from "../route/route.ts";
import { type Batch, countOf, type NumberedBatch, readBatchFile } from "./batch.ts";
import type { Ledger } from "./ledger.ts";
import { EXPORTED } from "./marks.ts";
import { readMarks, type StoredMarks } from "./marks_file.ts";

/** A committed batch whose files are still there. */
export interface OpenBatch {
  number: number;
  marks: StoredMarks;
  /** Its content, if that is in memory already. */
  batch?: Batch | undefined;
}

export interface BatchNumbers {
  /** Those with a claim. */
  claimed: Set<number>;
  /** The committed batches that have any file, a claim included, in order. */
  all: number[];
  /** Those with a batch file or marks, debris included. */
  stored: Set<number>;
}

/** @param last The last committed batch. */
export function listBatches(route: Route, last: number): BatchNumbers {
  const stored = new Set([...route.numbersOf("batch"), ...route.numbersOf("marks")]);
  if ([...stored].some((number) => number > last + 1)) {
    throw damaged(route.cursorPath, "It is older than the batches beside it");
  }
  const claimed = new Set(route.numbersOf("claim"));
  const all = [...new Set([...stored, ...claimed])].sort((a, b) => a - b);
  return { all: all.filter((number) => number <= last), stored, claimed };
}

/** Whether all that is left to do is to remove its files. */
export function isDone(ledger: Ledger): boolean {
  return ledger.isFinished && ledger.phase === "resting";
}

/** Marks outlive their batch only once it is finished and exported. */
export function readOpenMarks(route: Route, number: number): StoredMarks {
  const marks = readMarks(route, number);
  const { ledger } = marks;
  const path = route.pathOf(number, "batch");
  if (isDone(ledger) || route.seams.files.stat(path) !== null) return marks;
  if (!ledger.isFinished || ledger.phase !== "closed") throw damaged(path, "It is missing");
  ledger.apply(EXPORTED);
  return marks;
}

/** Null if only its claim is left, or nothing. */
export function findOpenBatch(route: Route, number: number): OpenBatch | null {
  const hasMarks = route.seams.files.stat(route.pathOf(number, "marks")) !== null;
  return hasMarks ? { number, marks: readOpenMarks(route, number) } : null;
}

/** Those that are not done. */
export function readOpenBatches(route: Route): OpenBatch[] {
  const { all, stored } = listBatches(route, route.readProgress().batch);
  return all.filter((number) => stored.has(number))
    .map((number) => ({ number, marks: readOpenMarks(route, number) }))
    .filter(({ marks }) => !isDone(marks.ledger));
}

export function readBatch(route: Route, number: number, ledger: Ledger): Batch {
  const batch = readBatchFile(route, number);
  if (batch.id !== ledger.header.id || countOf(batch) !== ledger.count) {
    throw damaged(route.pathOf(number, "marks"), "They are the marks of another batch");
  }
  return batch;
}

export function contentOf(
  route: Route,
  { number, marks, batch }: Placed & Pick<OpenBatch, "batch">,
): NumberedBatch {
  return { ...batch ?? readBatch(route, number, marks.ledger), number };
}

/** As much of an open batch as says where it stands. */
export interface Placed {
  number: number;
  marks: Pick<StoredMarks, "ledger">;
}

export function placeOf({ number, marks }: Placed): Place {
  return marks.ledger.header.place ?? { rank: number, depth: 0 };
}

/** For records from the front of a batch, which go before the rest of it. */
export function aheadOf({ rank, depth }: Place): Place {
  return { rank, depth: depth + 1 };
}

/** The order in which batches are sent. */
export function byPlace(a: Placed, b: Placed): number {
  const [first, second] = [placeOf(a), placeOf(b)];
  return first.rank - second.rank || second.depth - first.depth || a.number - b.number;
}

/** Whether it took all that waited in some other batches. */
export function isGathered(open: OpenBatch): boolean {
  return open.marks.ledger.header.takes !== undefined && placeOf(open).depth === 0;
}
