/** Parked records: one file for each export of a batch, one line for each record. */
import * as z from "zod/mini";
import { errnoOf, unless } from "../base/errors.ts";
import {
  chunksOf,
  closing,
  lineReader,
  removeIfThere,
  syncPath,
  writeDurably,
} from "../base/io.ts";
import { KiB } from "../base/limits.ts";
import { type ParkReason, ProblemError } from "../base/problems.ts";
import { Count, damaged, sealWithPayload, unseal } from "../base/sealed.ts";
import type { OpenFile } from "../base/seams.ts";
import { decode, encode } from "../base/text.ts";
import { ParkReasonSchema } from "../records/record.ts";
import type { BatchFacts } from "./batches/batch.ts";
import type { Span } from "./batches/marks.ts";
import { Causes, CauseSchema } from "./causes.ts";
import { type Parked, parkedLine, parseParkedLine } from "./parked_lines.ts";
import type { LockedRoute, Route } from "./route/route.ts";

export { type Parked, parseParkedLine };

const HeaderSchema = z.object({
  reasons: z.partialRecord(ParkReasonSchema, Count),
  /** The commonest, so that `inspect` need not parse the lines. Format 1 has none. */
  causes: z.optional(z.array(CauseSchema)),
  /** How many lack some of their bytes. */
  partial: Count,
  bundles: z.array(z.string()),
  details: z.array(z.string()),
  /** The length and the CRC-32 of the lines. */
  bytes: Count,
  crc: Count,
});
type Header = z.infer<typeof HeaderSchema>;

const CAUSES_PER_FILE = 100;
/** Every look at a file parses its header, so answers past this many stay in their lines. */
const DETAILS_PER_FILE = 256;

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

/** Checks the whole file, and gives what its first line says. */
export function readParked(route: Route, name: string): Header {
  const path = parkedPath(route, name);
  return closing(route.seams.files.open(path, "read"), (file) => checked(route, path, file));
}

/** It reads in pieces, so a listing of a million records never holds a whole file. */
function checked({ seams }: Route, path: string, file: OpenFile): Header {
  try {
    const line = lineReader(file)(0);
    const header = unseal(path, line, HeaderSchema);
    const bytes = file.stat().size - line.length;
    if (bytes !== header.bytes) throw damaged(path, `It has ${bytes} of ${header.bytes} bytes`);
    let crc = 0;
    for (const chunk of chunksOf(file, new Uint8Array(Math.min(bytes, 64 * KiB)), line.length)) {
      crc = seams.hash.crc32(chunk, crc);
    }
    if (crc !== header.crc) throw damaged(path, "Its checksum does not match");
    return header;
  } catch (error) {
    // If it does not pass, `recover --accept-damage` has to know which file it is.
    throw errnoOf(error) === "EIO"
      ? new ProblemError(path, "io_error", "It cannot be read")
      : error;
  }
}

/**
 * The records from entry `first` on, each with the offset of its line; none if the file has gone.
 * The whole file is checked only when reading from its start, so that a page costs the same
 * wherever it lies. It needs no lock, since a parked file is only ever replaced or removed.
 */
export function* parkedRecords(
  route: Route,
  name: string,
  first = 0,
): Generator<Parked & { lineOffset: number }> {
  const path = parkedPath(route, name);
  const file = unless("ENOENT", () => route.seams.files.open(path, "read"));
  if (!file) return;
  try {
    const { size } = file.stat();
    const lineFrom = lineReader(file);
    const { details } = first === 0
      ? checked(route, path, file)
      : unseal(path, lineFrom(0), HeaderSchema);
    const recordIn = (line: Uint8Array): Parked => {
      const record = parseParkedLine(decode(line), details);
      if (!record) throw damaged(path, "It has a line that is not a parked record");
      return record;
    };
    const lineAfter = (offset: number): number => offset + lineFrom(offset).length;
    let low = 0;
    for (let high = first === 0 ? 0 : size - 1; low < high;) {
      const middle = Math.floor((low + high) / 2);
      const next = lineAfter(middle);
      if (next < size && recordIn(lineFrom(next)).entry < first) low = next;
      else high = middle;
    }
    for (let offset = lineAfter(low); offset < size;) {
      const line = lineFrom(offset);
      yield Object.assign(recordIn(line), { lineOffset: offset });
      offset += line.length;
    }
  } finally {
    file.close();
  }
}

/** Replaces the file, or removes it if there are no records. They may come from that very file. */
export function writeParked(route: LockedRoute, name: string, records: Iterable<Parked>): void {
  const { files, hash } = route.seams;
  const reasons: Partial<Record<ParkReason, number>> = {};
  const causes = new Causes();
  const details = new Map<string, number>();
  const bundles = new Set<string>();
  let partial = 0;
  const payload: Uint8Array[] = [];
  const lines: string[] = [];
  const endPart = (): void => void payload.push(encode(lines.splice(0).join("\n") + "\n"));
  let lastDetail: string | undefined;
  for (const record of records) {
    const { reason, detail, key, bundle } = record;
    reasons[reason] = (reasons[reason] ?? 0) + 1;
    causes.add(reason, detail, key);
    if (bundle) bundles.add(bundle);
    if (record.partial) partial++;
    // The records of one request are neighbours, and there may be thousands.
    const isShared = details.size < DETAILS_PER_FILE || detail === lastDetail;
    if (isShared && !details.has(detail)) details.set(detail, details.size);
    lastDetail = detail;
    if (lines.push(parkedLine(record, details.get(detail) ?? detail)) === LINES_PER_PART) endPart();
  }
  if (lines.length > 0) endPart();
  if (payload.length === 0) {
    removeIfThere(files, parkedPath(route, name));
    return syncPath(files, route.directory("parked"));
  }
  const header = {
    reasons,
    causes: causes.worst(CAUSES_PER_FILE),
    partial,
    bundles: [...bundles],
    details: [...details.keys()],
  };
  writeDurably(files, parkedPath(route, name), sealWithPayload(hash, header, payload));
}

/** May be repeated. It writes even if they are gone, since that may not be durable yet. */
export function removeParked(route: LockedRoute, replaces: BatchFacts["replaces"]): void {
  function* without(file: string, gone: ReadonlySet<number>): Generator<Parked> {
    for (const record of parkedRecords(route, file)) if (!gone.has(record.entry)) yield record;
  }
  for (const { file, entries } of replaces) {
    writeParked(route, file, without(file, new Set(entries)));
  }
}
