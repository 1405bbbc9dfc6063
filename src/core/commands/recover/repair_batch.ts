/** The way out of a damaged batch file, and of damaged marks. */
import { basename } from "@std/path";
import { unless } from "../../base/errors.ts";
import { ensureDirectory, writeDurably } from "../../base/io.ts";
import { JsonScanner } from "../../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../../base/limits.ts";
import { indexLines, lineAt, LinesBuffer } from "../../base/lines_buffer.ts";
import { parseLine, splitLine } from "../../base/sealed.ts";
import { decode, plural } from "../../base/text.ts";
import { batchAgain } from "../../protocol/batch_of_read.ts";
import {
  type Batch,
  BatchFactsSchema,
  countOf,
  keyOf,
  newBatchId,
  NO_FACTS,
  readBatchFile,
  sealBatch,
} from "../../store/batches/batch.ts";
import {
  CLOSE,
  EXPORTED,
  type Mark,
  movedMark,
  parkMark,
  type Span,
} from "../../store/batches/marks.ts";
import { foldMarks, marksFileParts, readMarks } from "../../store/batches/marks_file.ts";
import { type Cut, requestsOf } from "../../store/batches/requests.ts";
import {
  exportNumber,
  parkedFileName,
  parkedFileNames,
  parkedRecords,
} from "../../store/parked.ts";
import type { LockedRoute } from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import { noting } from "../common/examine.ts";

/** Keeps a copy under `damaged/`, and gives what can be read of the file. */
export function keepAside(route: LockedRoute, path: string): Uint8Array {
  const { files, clock } = route.seams;
  const bytes = unless(["ENOENT", "EIO"], () => files.readAll(path)) ??
    new Uint8Array();
  ensureDirectory(files, route.directory("damaged"));
  writeDurably(files, `${route.directory("damaged")}/${clock.nowMs()}-${basename(path)}`, [bytes]);
  return bytes;
}

/** Reads the records from the spool again. Failing that, parks what is left of them. */
export async function repairBatch(
  route: LockedRoute,
  number: number,
  bytes: Uint8Array,
): Promise<string> {
  const { files } = route.seams;
  const path = route.pathOf(number, "batch");
  const stored = readMarks(route, number);
  const { ledger } = stored;
  const { id, crc, sources } = ledger.header;
  const { reading } = route.readSettings();
  const same = sealBatch(route, await batchAgain(spoolOf(route, reading), ledger.header, reading));
  if (same.crc === crc) {
    writeDurably(files, path, same.parts);
    return "Its records were read from the spool again, unchanged";
  }

  const { batch, saved } = salvage(id, bytes, ledger.count);
  const where = sources.map(({ file, from, to }) => `${file} from byte ${from} to ${to}`);
  // An export that is on disk was made from the sound batch, and must not be made again.
  const isExported = parkedFileNames(route).includes(parkedFileName(number, ledger.exports));
  const marks: Mark[] = isExported ? [EXPORTED] : [];
  const detail = "Its batch was damaged, so check its bytes before a retry";
  for (const span of requestsOf(ledger)) {
    if (!ledger.isFinal(span.from)) marks.push(parkMark(span, "unknown", detail));
  }
  // The marks come first: once the batch is whole again, nothing else stops it being sent.
  writeDurably(files, stored.path, marksFileParts(stored.lines, [...marks, CLOSE]));
  writeDurably(files, path, sealBatch(route, batch).parts);
  route.remove(number, "claim");
  const lost = plural(ledger.count - saved, "record");
  return `What was not settled is parked. The bytes of ${lost} are gone from it; ` +
    `it was read from ${where.join(", ") || "parked records"}`;
}

/**
 * Keeps the lines that are still records, and leaves the others empty. If a newline has been lost
 * or gained, only those before the first bad line are known to be in their places.
 */
function salvage(id: string, bytes: Uint8Array, count?: number): { batch: Batch; saved: number } {
  const [factsLine, body] = splitLine(splitLine(bytes)[1]);
  const facts = parseLine(decode(factsLine), BatchFactsSchema) ?? NO_FACTS;
  const lines = indexLines(body);
  const found = countOf({ lines });
  const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  const buffer = new LinesBuffer();
  let saved = 0;
  for (let index = 0; index < (count ?? found); index++) {
    const isInPlace = index < found && (saved === index || found === (count ?? found));
    const line = isInPlace ? lineAt(lines, index) : new Uint8Array();
    const isSound = scanner.scan(line, 0) === line.length;
    buffer.add(isSound ? line : new Uint8Array());
    if (isSound) saved++;
  }
  return { batch: { ...facts, id, lines: buffer.lines() }, saved };
}

/** Keeps what the marks before the damage call final, and parks everything else. */
export function repairMarks(route: LockedRoute, number: number, bytes: Uint8Array): string {
  const { files, clock } = route.seams;
  const { ledger: read } = foldMarks(bytes);
  let batch = noting([], () => readBatchFile(route, number));
  if (!batch && !read) {
    const batchPath = route.pathOf(number, "batch");
    batch = salvage(newBatchId(route), keepAside(route, batchPath)).batch;
    writeDurably(files, batchPath, sealBatch(route, batch).parts);
  }
  const known = !batch || read?.header.id === batch.id && read.count === countOf(batch)
    ? read
    : null;
  const path = route.pathOf(number, "marks");
  route.remove(number, "claim");

  const names = parkedFileNames(route).filter((name) => parseInt(name) === number);
  // A record that was parked may still be, or a later batch may have it after a `resolve`.
  const later = route.numbersOf("batch").filter((other) => other > number)
    .flatMap((other) => noting([], () => readBatchFile(route, other)) ?? []);
  const elsewhere = new Set([
    ...names.flatMap((name) => [...parkedRecords(route, name)]),
    ...later.flatMap(({ notes, resolved }) => [...notes, ...resolved]),
  ].map((record) => record?.key));
  const unexported = new Uint8Array(known?.count ?? 0);
  for (const at of known?.unexported.flatMap(({ members }) => members) ?? []) unexported[at] = 1;
  const count = batch ? countOf(batch) : known!.count;
  const settled: Mark[] = [];
  const doubted: Mark[] = [];
  const spans = known
    ? [...requestsOf(known)].flatMap(unscattered)
    : recordsOf({ from: 0, to: count });
  const reserves: Mark[] = [];
  const isElsewhere = (index: number): boolean => !!batch && elsewhere.has(keyOf(batch, index));
  const wayOf = (index: number): string => `${isElsewhere(index)} ${unexported[index]}`;
  for (const span of spans.flatMap((request) => partsOf(request, wayOf))) {
    const { from, to } = span;
    const park = parkMark(span, "unknown", "Its marks were damaged, so it may have been sent");
    if (known?.stateOf(from) === "delivered") settled.push({ kind: "delivered", ...span });
    else if (known?.stateOf(from) === "moved") settled.push(movedMark([[from, to]]));
    else if (known?.stateOf(from) === "parked" && !unexported[from]) settled.push(park);
    else (isElsewhere(from) ? settled : doubted).push(park);
    // A retry must go under the key that the destination may have seen.
    const keepsWhole = known?.keepsWhole || undefined;
    const requests: [number, number][] = [[from, to]];
    const facts = { boot: null, idempotent: false, keepsWhole, requests };
    if ((to > from + 1 || keepsWhole) && doubted.at(-1) === park) {
      reserves.push({ kind: "reserve", ...span, facts });
    }
  }

  // Exports go on from the last one that is on disk, and take only what is newly parked.
  const last = Math.max((known?.exports ?? 0) - 1, ...names.map(exportNumber));
  const origin = known?.header ??
    { ...sealBatch(route, batch!), id: batch!.id, sources: [], writtenAt: clock.nowMs() / 1000 };
  const { id, crc, sources, writtenAt } = origin;
  const facts = { id, crc, sources, writtenAt, exports: Math.max(last, 0) };
  const header: Mark = { kind: "batch", from: 0, to: count, facts };
  const exported = last < 0 && settled.length === 0 ? [] : [CLOSE, EXPORTED];
  const marks = [header, ...settled, ...exported, ...reserves, ...doubted, CLOSE];
  writeDurably(files, path, marksFileParts(new Uint8Array(), marks));
  const records = doubted.reduce((sum, { from, to }) => sum + to - from, 0);
  return `${plural(records, "record")} of its batch may have been sent, and will be parked`;
}

/** A scattered request went to a destination that knows each record by its own key. */
function unscattered({ from, to, members }: Cut): Span[] {
  return members.length < to - from
    ? members.map((at) => ({ from: at, to: at + 1 }))
    : [{ from, to }];
}

function recordsOf({ from, to }: Span): Span[] {
  return Array.from({ length: to - from }, (_, i) => ({ from: from + i, to: from + i + 1 }));
}

/** The request whole or, if one record was resolved and another was not, each of its records. */
function partsOf({ from, to }: Span, wayOf: (index: number) => string): Span[] {
  const each = recordsOf({ from, to });
  return each.every((part) => wayOf(part.from) === wayOf(from)) ? [{ from, to }] : each;
}
