/** Which receipts a finished batch leaves. */
import { checksum, sumText } from "../../base/checksum.ts";
import { lineAt, LinesBuffer } from "../../base/lines_buffer.ts";
import type { Hash } from "../../base/seams.ts";
import { keptBytes, type Note, type SetAside } from "../../records/record.ts";
import { type Batch, countOf, keyOf, type NumberedBatch, splitKey } from "../batches/batch.ts";
import type { Ledger } from "../batches/ledger.ts";
import { keyOfAll, requestsOf } from "../batches/requests.ts";
import { shortName } from "../route/route.ts";
import { resultsIn } from "./batch_results.ts";
import { NO_SLOT } from "./labels.ts";
import { type NewReceipts, type ReceiptKind, receiptNames } from "./receipt_lines.ts";
import type { Receipts } from "./receipts.ts";
import type { NewResults } from "./results.ts";
import { takersOf } from "./takers.ts";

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
): (NewReceipts | NewResults)[] {
  const slots = slotsIn(known, batch, ledger);
  const of = (kind: ReceiptKind, rows: readonly Row[]): NewReceipts => ({
    names: receiptNames(hash, kind, rows.map(([text]) => text)),
    valueAt: (index) => String(rows[index]![1]),
    slotAt: (index) => rows[index]![2] ?? NO_SLOT,
  });
  const counts = [...deliveredByScope(batch, ledger)];
  const countsBefore = known.lookUp("delivered", counts.map(([scope]) => scope));
  const { series, strays } = seriesRows(known, batch, ledger, slots);
  const discards = batch.resolved.filter(({ id }) => id !== undefined);
  return [
    idReceipts(hash, known, { ...batch, ...idTakers(batch.setAside) }, () => false, slots),
    idReceipts(hash, known, batch, (index) => ledger.stateOf(index) === "delivered", slots),
    of("id", discards.map((record) => [idName(record), `${record.id}-${batch.number}`])),
    of("series", series),
    of("delivered", counts.map(([scope, count], i) => [scope, Number(countsBefore[i]) + count])),
    // Of two with one name, the last counts.
    of("key", [
      ...strays,
      ...mixedRequests(hash, known, batch, ledger),
      ...resolvedKeys(batch),
      ...hashedRequests(hash, batch, ledger, slots),
    ]),
    of("where", batch.resolved.filter((r) => r.isSkipped).map(({ key }) => [key, "skipped"])),
    of("token", [...ledger.completions]),
    ...resultsFor(hash, known, batch, ledger),
  ];
}

/** What a receipt is for, its value, and the slot of its destination. */
type Row = [text: string, value: string | number, slot?: number];

/** Those of the destinations that took a batch's records. */
interface Slots {
  all: number[];
  /** For a record that was delivered. */
  of(index: number): number;
}

export function slotsIn(known: Receipts, batch: NumberedBatch, ledger: Ledger): Slots {
  const takers = takersOf(known.route, batch.number, ledger);
  const slots = new Map(takers.all.map((sentTo) => [sentTo, known.slotOf(sentTo)]));
  const all = [...new Set(slots.values())];
  return { all, of: all.length > 1 ? (at) => slots.get(takers.of(at))! : () => all[0] ?? NO_SLOT };
}

function resultsFor(
  hash: Hash,
  known: Receipts,
  batch: NumberedBatch,
  ledger: Ledger,
): NewResults[] {
  if (ledger.results.size === 0) return [];
  const resultOf = resultsIn(known.route, batch, ledger);
  const ids = idsOf(hash, batch.notes);
  const others = [...ledger.results.keys()].filter((index) => !batch.notes[index]?.isId);
  return [{ names: ids.names, resultAt: (id) => resultOf(ids.indexes[id]!) }, {
    names: receiptNames(hash, "key", others.map((index) => keyOf(batch, index))),
    resultAt: (at) => resultOf(others[at]!),
  }];
}

function idReceipts(
  hash: Hash,
  known: Receipts,
  batch: NumberedBatch,
  isDelivered: (index: number) => boolean,
  slots: Slots,
): NewReceipts {
  const { names, indexes } = idsOf(hash, batch.notes);
  // While this batch waited, a parked record may have been retried, or discarded and its id used again.
  const since = indexes.every(isDelivered) ? null : known.findWhole(names);
  return {
    names,
    valueAt(id: number): string | null {
      const newer = since && !isDelivered(indexes[id]!) ? since.get(id) : undefined;
      const stands = newer !== undefined &&
        (parseDiscard(newer.value)?.batch ?? Infinity) > batch.number;
      // That of a delivery keeps its time, by which its result is found.
      if (stands) return newer.slot === NO_SLOT ? newer.value : null;
      return batch.notes[indexes[id]!]!.sum ?? bodyHash(hash, lineAt(batch.lines, indexes[id]!));
    },
    slotAt: (id) => isDelivered(indexes[id]!) ? slots.of(indexes[id]!) : NO_SLOT,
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
function* hashedRequests(hash: Hash, batch: Batch, ledger: Ledger, slots: Slots): Generator<Row> {
  if (batch.notes.length === 0 && !ledger.hasMixed) return;
  for (const { from, to, members } of requestsOf(ledger)) {
    if (to === from + 1 || ledger.stateOf(from) !== "delivered") continue;
    const key = keyOfAll(hash, batch, members);
    if (!key.includes("+")) yield [key, "delivered", slots.of(from)];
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

/**
 * A series names the destination that its first batch went to. `strays` are the few records that
 * went to another, as after `--retarget`, and so need receipts of their own.
 */
function seriesRows(
  known: Receipts,
  batch: Batch,
  ledger: Ledger,
  slots: Slots,
): { series: Row[]; strays: Row[] } {
  const ends = [...seriesIn(batch)];
  if (ends.length === 0) return { series: [], strays: [] };
  const before = known.lookUpWhole("series", ends.map(([name]) => name));
  // If none was delivered from here, they will most likely go where the route is bound.
  const usual = slots.all[0] ?? boundSlot(known);
  const slotOf = new Map(ends.map(([name], i) => [name, before[i]?.slot ?? usual]));
  const series = ends.map((
    [name, end],
    i,
  ): Row => [name, Math.max(Number(before[i]?.value ?? 0), end), slotOf.get(name)!]);
  const strays: Row[] = [];
  const mayStray = new Set([...slots.all, ...slotOf.values()]).size > 1;
  for (let index = 0; mayStray && index < countOf(batch); index++) {
    if (ledger.stateOf(index) !== "delivered" || batch.notes[index]?.isId) continue;
    const [key, slot] = [keyOf(batch, index), slots.of(index)];
    if (slot !== slotOf.get(splitKey(key)?.series ?? "")) strays.push([key, "delivered", slot]);
  }
  return { series, strays };
}

function boundSlot(known: Receipts): number {
  const { bound } = known.route.readSettings();
  return known.slotOf(bound ? shortName(bound.hash) : undefined);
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
