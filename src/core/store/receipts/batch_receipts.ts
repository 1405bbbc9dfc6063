/** Which receipts a finished batch leaves. */
import { checksum, sumText } from "../../base/checksum.ts";
import { lineAt, LinesBuffer } from "../../base/lines_buffer.ts";
import type { Hash } from "../../base/seams.ts";
import { keptBytes, type Note, type SetAside } from "../../records/record.ts";
import { type Batch, countOf, keyOf, type NumberedBatch, splitKey } from "../batches/batch.ts";
import type { Ledger } from "../batches/ledger.ts";
import { keyOfAll, requestsOf } from "../batches/requests.ts";
import { type NewReceipts, type ReceiptKind, receiptNames } from "./receipt_lines.ts";
import type { Receipts } from "./receipts.ts";

/** An id deduplicates within its scope, whatever it looks like. */
export function idName({ scope, key }: Note): string {
  return `${scope ?? ""}\n${key}`;
}

/** The records that have ids, and the names of their receipts. */
interface Ids {
  indexes: number[];
  names: Uint8Array;
}

/** They are needed when records are read, and again when they are settled. */
const idsOfNotes = new WeakMap<Batch["notes"], Ids>();

export function idsOf(hash: Hash, notes: Batch["notes"]): Ids {
  if (!idsOfNotes.has(notes)) {
    const indexes = [...notes.keys()].filter((index) => notes[index]?.isId);
    const names = receiptNames(hash, "id", indexes.map((index) => idName(notes[index]!)));
    idsOfNotes.set(notes, { indexes, names });
  }
  return idsOfNotes.get(notes)!;
}

/** An `ambiguous` line may have arrived, so unlike others that are set aside it uses up its id. */
export function takesId({ isId, reason }: SetAside): boolean {
  return isId === true && reason === "ambiguous";
}

/** Those of the lines that use up their ids, as records. */
export function idTakers(setAside: readonly SetAside[]): Pick<Batch, "notes" | "lines"> {
  const notes = setAside.filter(takesId);
  const lines = new LinesBuffer();
  for (const line of notes) lines.add(keptBytes(line));
  return { notes, lines: lines.lines() };
}

/** It only has to tell a repeat from a mistake, since the id has already said "the same record". */
export function bodyHash(hash: Hash, line: Uint8Array): string {
  return sumText(hash.crc32(line, 0)) + sumText(checksum(line));
}

/** What a discard leaves as its id's receipt, in place of the hash. */
interface Discard {
  mayHaveArrived: boolean;
  /** The batch that discarded it. In an earlier one, that id is the discarded record's. */
  batch: number;
}

export function parseDiscard(receipt: string | null | undefined): Discard | null {
  const [, kind, batch] = receipt && /^(free|doubt)-(\d+)$/.exec(receipt) || [];
  return kind ? { mayHaveArrived: kind === "doubt", batch: Number(batch) } : null;
}

export function deliveredIn(batch: Batch, ledger: Ledger): number {
  return ledger.countOf("delivered") + batch.resolved.filter(({ as }) => as === "delivered").length;
}

export function deliveredByScope(batch: Batch, ledger: Ledger): Map<string, number> {
  const counts = new Map<string, number>();
  const count = (scope: string | undefined): void => {
    if (scope !== undefined) counts.set(scope, (counts.get(scope) ?? 0) + 1);
  };
  batch.notes.forEach((note, index) => ledger.stateOf(index) === "delivered" && count(note?.scope));
  for (const { as, scope } of batch.resolved) if (as === "delivered") count(scope);
  return counts;
}

/**
 * An id gets a receipt even if its record was parked: a repeat must not be sent in its place.
 * Keys that we made share one receipt for their series, so plain records cost nothing each.
 */
export function receiptsFor(
  hash: Hash,
  known: Receipts,
  batch: NumberedBatch,
  ledger: Ledger,
): NewReceipts[] {
  const of = (kind: ReceiptKind, values: [string, string | number][]): NewReceipts => ({
    names: receiptNames(hash, kind, values.map(([text]) => text)),
    valueAt: (index) => String(values[index]![1]),
  });
  const updated = (
    kind: ReceiptKind,
    values: Map<string, number>,
    combine: (before: number, now: number) => number,
  ): NewReceipts => {
    const before = known.lookUp(kind, [...values.keys()]);
    return of(kind, [...values].map(([text, now], i) => [text, combine(Number(before[i]), now)]));
  };
  const discards = batch.resolved.filter(({ id }) => id !== undefined);
  return [
    idReceipts(hash, known, { ...batch, ...idTakers(batch.setAside) }, () => true),
    idReceipts(hash, known, batch, (index) => ledger.stateOf(index) === "parked"),
    of("id", discards.map((record) => [idName(record), `${record.id}-${batch.number}`])),
    updated("series", seriesIn(batch), Math.max),
    updated("delivered", deliveredByScope(batch, ledger), (before, now) => before + now),
    of("key", [
      ...new Map([
        ...mixedRequests(hash, known, batch, ledger),
        ...resolvedKeys(batch),
        ...hashedRequests(hash, batch, ledger),
      ]),
    ]),
    of("where", batch.resolved.filter((r) => r.isSkipped).map(({ key }) => [key, "skipped"])),
    of("token", [...ledger.completions]),
  ];
}

function idReceipts(
  hash: Hash,
  known: Receipts,
  batch: NumberedBatch,
  isParked: (index: number) => boolean,
): NewReceipts {
  const { names, indexes } = idsOf(hash, batch.notes);
  // While this batch waited, a parked record may have been discarded, and its id used again.
  const since = indexes.some(isParked) ? known.find(names) : null;
  return {
    names,
    valueAt(id: number): string {
      const newer = since && isParked(indexes[id]!) ? since.get(id) : undefined;
      const stands = newer !== undefined && (parseDiscard(newer)?.batch ?? Infinity) > batch.number;
      if (stands) return newer;
      return batch.notes[indexes[id]!]!.sum ?? bodyHash(hash, lineAt(batch.lines, indexes[id]!));
    },
  };
}

/** `unsent` is a discard whose id stays free: if a mended line is delivered, that counts. */
function resolvedKeys({ resolved }: Batch): Map<string, string> {
  const values = new Map<string, string>();
  for (const { key, as, id, isIdOpen, isSkipped, request, mixedIn = [] } of resolved) {
    if (isSkipped) continue;
    if (id === undefined) values.set(key, isIdOpen && as === "discarded" ? "unsent" : as);
    if (request !== undefined) values.set(request, as);
    if (as === "discarded") { for (const mixed of mixedIn) values.set(mixed, as); }
  }
  return values;
}

/** A key like `ID-7+100` names its records. A hash does not, so it needs a receipt of its own. */
function* hashedRequests(hash: Hash, batch: Batch, ledger: Ledger): Generator<[string, string]> {
  if (batch.notes.length === 0 && !ledger.hasMixed) return;
  for (const { from, to, members } of requestsOf(ledger)) {
    if (to === from + 1 || ledger.stateOf(from) !== "delivered") continue;
    const key = keyOfAll(hash, batch, members);
    if (!key.includes("+")) yield [key, "delivered"];
  }
}

/** It speaks for the records that are no longer parked or waiting, so a discard of one stands. */
function mixedRequests(
  hash: Hash,
  known: Receipts,
  batch: Batch,
  ledger: Ledger,
): [string, string][] {
  const keys = ledger.mixed.map((members) => keyOfAll(hash, batch, members))
    .filter((key) => !key.includes("+"));
  return known.lookUp("key", keys).map((before, i) => [keys[i]!, before ?? "delivered"]);
}

/** How far each series of our own keys goes in the batch. */
function seriesIn(batch: Batch): Map<string, number> {
  const series = new Map<string, number>();
  const extend = (index: number): void => {
    const key = splitKey(keyOf(batch, index));
    if (key) series.set(key.series, Math.max(series.get(key.series) ?? 0, key.place + 1));
  };
  batch.notes.forEach((note, index) => note?.isId || extend(index));
  if (countOf(batch) > batch.notes.length) extend(countOf(batch) - 1);
  return series;
}
