/** Parked records: one file for each export of a batch, one line for each record. */
import * as z from "zod/mini";
import { lineReader, removeIfThere, syncPath, writeDurably } from "../base/io.ts";
import type { ParkReason } from "../base/problems.ts";
import {
  Count,
  damaged,
  parseLine,
  readWithPayload,
  sealWithPayload,
  unseal,
} from "../base/sealed.ts";
import { decode, encode } from "../base/text.ts";
import { ParkReasonSchema, setAsideShape } from "../records/record.ts";
import type { BatchFacts } from "./batches/batch.ts";
import type { Span } from "./batches/marks.ts";
import type { LockedRoute, Route } from "./route/route.ts";

/** Many records share one answer, so a line holds only its index in the header's list. */
const LineSchema = z.object({
  ...setAsideShape,
  /** Its place in the file as first written. It keeps that when others leave. */
  entry: Count,
  key: z.string(),
  /** In seconds since the epoch. */
  parkedAt: z.number(),
  detail: Count,
});
export type Parked = Omit<z.infer<typeof LineSchema>, "detail"> & { detail: string };

const HeaderSchema = z.object({
  reasons: z.partialRecord(ParkReasonSchema, Count),
  /** How many lack some of their bytes. */
  partial: Count,
  bundles: z.array(z.string()),
  details: z.array(z.string()),
});

/** The text of a whole batch at once would take several times its size in memory. */
const LINES_PER_PART = 250;

/** Cuts parked records into the requests that they were sent in. */
export function* requestsAmong(records: readonly Parked[]): Generator<Span> {
  for (let from = 0, to = 1; from < records.length; from = to++) {
    const { request } = records[from]!;
    while (request && records[to]?.request === request) to++;
    yield { from, to };
  }
}

export function parkedFileName(batch: number, exported: number): string {
  return `${batch}.${exported}.parked`;
}

/** Orders names by batch, then by export. */
export function compareParkedNames(a: string, b: string): number {
  return parseInt(a) - parseInt(b) || exportNumber(a) - exportNumber(b);
}

export function exportNumber(name: string): number {
  return Number(name.split(".")[1]);
}

/** Oldest first. */
export function parkedFileNames(route: Route): string[] {
  return route.seams.files.names(route.directory("parked"))
    .filter((name) => /^\d+\.\d+\.parked$/.test(name)).sort(compareParkedNames);
}

export function parkedPath(route: Route, name: string): string {
  return `${route.directory("parked")}/${name}`;
}

export function parseParkedLine(line: string, details: readonly string[]): Parked | null {
  const parsed = parseLine(line, LineSchema);
  return parsed && { ...parsed, detail: details[parsed.detail] ?? "" };
}

/** Checks the whole file, and gives what its first line says. */
export function readParked(route: Route, name: string): z.infer<typeof HeaderSchema> {
  return readWithPayload(route.seams, parkedPath(route, name), HeaderSchema).header;
}

/**
 * The records from entry `first` on, each with the offset of its line. The whole file is checked
 * only when reading from its start, so that a page costs the same wherever it lies.
 */
export function* parkedRecords(
  route: Route,
  name: string,
  first = 0,
): Generator<Parked & { lineOffset: number }> {
  if (first === 0) readParked(route, name);
  const path = parkedPath(route, name);
  const file = route.seams.files.open(path, "read");
  try {
    const { size } = file.stat();
    const lineFrom = lineReader(file);
    const { details } = unseal(path, lineFrom(0), HeaderSchema);
    const recordAt = (offset: number): Parked => {
      const record = parseParkedLine(decode(lineFrom(offset)), details);
      if (!record) throw damaged(path, "It has a line that is not a parked record");
      return record;
    };
    const lineAfter = (offset: number): number => offset + lineFrom(offset).length;
    let low = 0;
    for (let high = first === 0 ? 0 : size - 1; low < high;) {
      const middle = Math.floor((low + high) / 2);
      const next = lineAfter(middle);
      if (next < size && recordAt(next).entry < first) low = next;
      else high = middle;
    }
    for (let offset = lineAfter(low); offset < size; offset = lineAfter(offset)) {
      yield Object.assign(recordAt(offset), { lineOffset: offset });
    }
  } finally {
    file.close();
  }
}

/** Replaces the file, or removes it if there are no records. */
export function writeParked(route: LockedRoute, name: string, records: readonly Parked[]): void {
  const { files, hash } = route.seams;
  if (records.length === 0) {
    removeIfThere(files, parkedPath(route, name));
    return syncPath(files, route.directory("parked"));
  }
  const reasons: Partial<Record<ParkReason, number>> = {};
  const details = new Map<string, number>();
  const lineOf = (record: Parked): string => {
    reasons[record.reason] = (reasons[record.reason] ?? 0) + 1;
    if (!details.has(record.detail)) details.set(record.detail, details.size);
    return JSON.stringify({ ...record, lineOffset: undefined, detail: details.get(record.detail) });
  };
  const payload: Uint8Array[] = [];
  for (let at = 0; at < records.length; at += LINES_PER_PART) {
    payload.push(encode(records.slice(at, at + LINES_PER_PART).map(lineOf).join("\n") + "\n"));
  }
  const header = {
    reasons,
    partial: records.filter((record) => record.partial).length,
    bundles: [...new Set(records.flatMap((record) => record.bundle ?? []))],
    details: [...details.keys()],
  };
  writeDurably(files, parkedPath(route, name), sealWithPayload(hash, header, payload));
}

/** May be repeated. It writes even if they are gone, since that may not be durable yet. */
export function removeParked(route: LockedRoute, replaces: BatchFacts["replaces"]): void {
  for (const { file, entries } of replaces) {
    const gone = new Set(entries);
    const isThere = route.seams.files.stat(parkedPath(route, file)) !== null;
    const records = isThere ? [...parkedRecords(route, file)] : [];
    writeParked(route, file, records.filter(({ entry }) => !gone.has(entry)));
  }
}
