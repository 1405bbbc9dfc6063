/** The way out of a damaged batch file, and of damaged marks. */
import { removeIfThere, syncPath, writeDurably } from "../io.ts";
import { JsonScanner } from "../json/scanner.ts";
import { DEFAULT_READ_LIMITS } from "../limits.ts";
import { indexLines, lineAt, LinesBuffer } from "../lines_buffer.ts";
import {
  type Batch,
  BatchFactsSchema,
  countOf,
  keyOf,
  NO_FACTS,
  readBatchFile,
} from "../outbox/batch.ts";
import { CLOSE, EXPORTED, type Mark } from "../outbox/marks.ts";
import { foldMarks, marksFileParts, readMarks } from "../outbox/marks_file.ts";
import { exportNumber, parkedFileNames, readParked } from "../outbox/parked.ts";
import { parkMark } from "../sending/outcomes.ts";
import { readAgain } from "../spool/read_again.ts";
import { defineSpool } from "../spool/spool.ts";
import type { Route } from "../state/route.ts";
import { parseLine, splitLine } from "../state/sealed.ts";
import { decode, encode, plural } from "../text.ts";
import { sealBatch } from "./commit.ts";
import { noting } from "./examine.ts";

/** Reads the records from the spool again. Failing that, parks what is left of them. */
export async function repairBatch(
  route: Route,
  number: number,
  bytes: Uint8Array,
): Promise<string> {
  const { files } = route.seams;
  const path = route.pathOf(number, "batch");
  const stored = readMarks(files, route.pathOf(number, "marks"));
  const { ledger } = stored;
  const { id, crc, sources } = ledger.header;
  const spool = defineSpool(route.seams, route.state.spool, route.readProgress().reading);
  const read = await readAgain(spool, sources);
  const same = sealBatch(route, { ...NO_FACTS, ...read, id, setAside: read.badLines });
  if (same.crc === crc) {
    writeDurably(files, path, same.parts);
    return "Its records were read from the spool again, unchanged";
  }

  const { batch, saved } = salvage(id, ledger.count, bytes);
  const where = sources.map(({ file, from, to }) => `${file} from byte ${from} to ${to}`).join(
    ", ",
  );
  const marks: Mark[] = [];
  for (let from = 0; from < ledger.count; from++) {
    if (ledger.isFinal(from)) continue;
    const span = { from, to: from + 1 };
    marks.push(
      parkMark(span, "unknown", "Its batch was damaged, so check its bytes before a retry"),
    );
  }
  // The marks come first: once the batch is whole again, nothing else stops it being sent.
  writeDurably(files, stored.path, marksFileParts(stored.lines, [...marks, CLOSE]));
  writeDurably(files, path, sealBatch(route, batch).parts);
  removeIfThere(files, route.pathOf(number, "claim"));
  const lost = plural(ledger.count - saved, "record");
  return `What was not settled is parked. The bytes of ${lost} are gone from it; ` +
    `it was read from ${where || "parked records"}`;
}

/** The records before the first bad line. The rest keep their places as empty lines. */
function salvage(id: string, count: number, bytes: Uint8Array): { batch: Batch; saved: number } {
  const [factsLine, body] = splitLine(splitLine(bytes)[1]);
  const facts = parseLine(decode(factsLine), BatchFactsSchema);
  const lines = indexLines(facts ? body : new Uint8Array());
  const scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  const buffer = new LinesBuffer();
  while (buffer.count < Math.min(count, countOf({ lines }))) {
    const line = lineAt(lines, buffer.count);
    if (scanner.scan(line, 0) !== line.length) break;
    buffer.add(line);
  }
  const saved = buffer.count;
  while (buffer.count < count) buffer.add(encode(""));
  return { batch: { ...facts ?? NO_FACTS, id, lines: buffer.lines() }, saved };
}

/** Keeps what the sound start of the marks calls final, and parks everything else. */
export function repairMarks(route: Route, number: number, bytes: Uint8Array): string {
  const { files, clock } = route.seams;
  const batch = noting([], () => readBatchFile(route, number));
  const { ledger: read } = foldMarks(bytes);
  const known = !batch || read?.header.id === batch.id && read.count === countOf(batch)
    ? read
    : null;
  const path = route.pathOf(number, "marks");
  removeIfThere(files, route.pathOf(number, "claim"));
  if (!batch && !known) {
    for (const gone of [route.pathOf(number, "batch"), path]) removeIfThere(files, gone);
    syncPath(files, route.directory("batches"));
    return "Its batch cannot be read either; any records that were waiting in it are lost";
  }

  const names = parkedFileNames(route).filter((name) => parseInt(name) === number);
  const parkedKeys = new Set(
    names.flatMap((name) => [...readParked(route, name).records()].map(({ key }) => key)),
  );
  const count = batch ? countOf(batch) : known!.count;
  const settled: Mark[] = [];
  const doubted: Mark[] = [];
  for (let from = 0; from < count; from++) {
    const span = { from, to: from + 1 };
    const park = parkMark(span, "unknown", "Its marks were damaged, so it may have been sent");
    if (known?.stateOf(from) === "delivered") settled.push({ kind: "delivered", ...span });
    else (batch && parkedKeys.has(keyOf(batch, from)) ? settled : doubted).push(park);
  }

  // Exports go on from the last one that is on disk, and take only what is newly parked.
  const last = Math.max((known?.exports ?? 0) - 1, ...names.map(exportNumber));
  const origin = known?.header ??
    { ...sealBatch(route, batch!), id: batch!.id, sources: [], writtenAt: clock.nowMs() / 1000 };
  const { id, crc, sources, writtenAt } = origin;
  const facts = { id, crc, sources, writtenAt, exports: Math.max(last, 0) };
  const header: Mark = { kind: "batch", from: 0, to: count, facts };
  const marks = [header, ...settled, ...last < 0 ? [] : [CLOSE, EXPORTED], ...doubted, CLOSE];
  writeDurably(files, path, marksFileParts(new Uint8Array(), marks));
  return `${plural(doubted.length, "record")} of its batch may have been sent, and will be parked`;
}
