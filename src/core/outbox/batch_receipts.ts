/** Which receipts a finished batch leaves. */
import { checksum, sumText } from "../checksum.ts";
import { lineAt } from "../lines_buffer.ts";
import type { Note } from "../record.ts";
import type { Hash } from "../seams.ts";
import { type Batch, countOf, keyOf, splitKey } from "./batch.ts";
import type { Ledger } from "./ledger.ts";
import type { Receipt, Receipts } from "./receipts.ts";

/** An id deduplicates within its scope, whatever it looks like. */
export function idName({ scope, key }: Note): string {
  return `${scope ?? ""}\n${key}`;
}

/** It only has to tell a repeat from a mistake, since the id has already said "the same record". */
export function bodyHash(hash: Hash, line: Uint8Array): string {
  return sumText(hash.crc32(line, 0)) + sumText(checksum(line));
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
export function receiptsFor(hash: Hash, known: Receipts, batch: Batch, ledger: Ledger): Receipt[] {
  const receipts: Receipt[] = [];
  const series = new Map<string, number>();
  const extend = (index: number): void => {
    const key = splitKey(keyOf(batch, index));
    if (key) series.set(key.series, Math.max(series.get(key.series) ?? 0, key.place + 1));
  };
  const count = countOf(batch);
  for (let index = 0; index < batch.notes.length; index++) {
    const note = batch.notes[index];
    if (!note?.isId) extend(index);
    else {
      const value = bodyHash(hash, lineAt(batch.lines, index));
      receipts.push({ kind: "id", name: idName(note), value });
    }
  }
  if (count > batch.notes.length) extend(count - 1);

  const update = (
    kind: Receipt["kind"],
    values: Map<string, number>,
    combine: (before: number, now: number) => number,
  ): void => {
    const before = known.lookUp(kind, [...values.keys()]);
    [...values].forEach(([name, now], i) => {
      receipts.push({ kind, name, value: String(combine(Number(before[i]), now)) });
    });
  };
  update("series", series, Math.max);
  update("delivered", deliveredByScope(batch, ledger), (before, now) => before + now);
  for (const { key, as } of batch.resolved) receipts.push({ kind: "key", name: key, value: as });
  for (const [name, value] of ledger.completions) receipts.push({ kind: "token", name, value });
  return receipts;
}
