/** Drops the records of a read whose ids have been seen, and parks those that came back changed. */
import { concat } from "@std/bytes";
import { lineAt, LinesBuffer } from "../base/lines_buffer.ts";
import type { Hash } from "../base/seams.ts";
import type { Read } from "../records/intake.ts";
import { keepBytes, type SetAside } from "../records/record.ts";
import type { Batch, NumberedBatch } from "../store/batches/batch.ts";
import { contentOf, isGathered, type OpenBatch } from "../store/batches/open_batches.ts";
import {
  bodyHash,
  idsOf,
  idTakers,
  parseDiscard,
  takesId,
} from "../store/receipts/batch_receipts.ts";
import { firstOfEach, sortedPlaces } from "../store/receipts/receipt_lines.ts";
import type { Route } from "../store/route/route.ts";
import type { Receipts } from "../store/receipts/receipts.ts";

/**
 * What a record is if its id came before: a `repeat` of the same bytes, a `conflict` with others,
 * or the `return` of one that was discarded when it may have arrived.
 */
export type Seen = "repeat" | "conflict" | "return";

export const CONFLICT = {
  isId: undefined,
  reason: "conflict",
  detail: "Its id came before with other bytes",
} as const;
const RETURN = {
  reason: "unknown",
  detail: "Its id was discarded after an attempt that may have arrived",
} as const;

/** A batch that has no receipts yet. */
type Open = Pick<NumberedBatch, "number" | "notes" | "lines" | "setAside">;

export interface Sifted {
  read: Read;
  duplicates: number;
  /** The file of each record that this has set aside. */
  files: ReadonlyMap<object, string>;
}

/**
 * The open batches that a read's ids must be looked for in. There may be gigabytes of gathered
 * ones, whose ids got receipts when they were moved, so those are opened only if such receipts
 * may have expired, and kept only if they matter.
 */
export function thatMayHaveIdsOf(
  read: Read,
  route: Route,
  receipts: Receipts | null,
  open: readonly OpenBatch[],
): Open[] {
  let keys: Set<string | undefined> | undefined;
  return open.flatMap((each) => {
    if (!isGathered(each)) return contentOf(route, each);
    if (receipts?.hasAllSince(each.marks.ledger.header.writtenAt)) return [];
    keys ??= new Set([...read.notes, ...read.badLines].map((note) => note?.key));
    const batch = contentOf(route, each);
    return batch.notes.some((note) => note?.isId && keys!.has(note.key)) ? batch : [];
  });
}

/** @param keepsPlaces A conflict stays among the records, to be parked when its turn comes. */
export function withoutDuplicates(
  hash: Hash,
  read: Read,
  receipts: Receipts | null,
  open: readonly Open[],
  keepsPlaces = false,
): Sifted {
  // Lines in doubt come first: if one has arrived, the record that repeats its id must not go.
  const doubted = idTakers(read.badLines);
  const seenDoubted = doubted.notes.length > 0 ? seenBefore(hash, doubted, receipts, open) : null;
  const before = [...open, { ...doubted, setAside: [], number: Infinity }];
  const seen = seenBefore(hash, read, receipts, before);
  const files = new Map<SetAside, string>();
  if (seen.size === 0 && !seenDoubted?.size) return { read, duplicates: 0, files };

  const parkedAs = (as: Seen, line: Omit<SetAside, "reason" | "detail">): SetAside[] =>
    as === "repeat" ? [] : [{ ...line, ...as === "conflict" ? CONFLICT : RETURN }];
  let taker = 0;
  const badLines = read.badLines.flatMap((line) => {
    const as = takesId(line) && seenDoubted?.get(taker++);
    return as ? parkedAs(as, line) : line;
  });
  const notes = [...read.notes];
  let source = 0;
  for (const [index, as] of seen) {
    if (as === "repeat") continue;
    if (as === "conflict" && keepsPlaces) {
      const { isId, ...unfit } = CONFLICT;
      notes[index] = { ...notes[index], isId, unfit };
      seen.delete(index);
      continue;
    }
    badLines.push(
      ...parkedAs(as, { ...read.notes[index], ...keepBytes(lineAt(read.lines, index)) }),
    );
    while ((read.sources[source + 1]?.first ?? Infinity) <= index) source++;
    files.set(badLines.at(-1)!, read.sources[source]!.file);
  }
  return {
    read: { ...without({ ...read, notes }, seen), badLines },
    duplicates: seen.size + read.badLines.length - badLines.length,
    files,
  };
}

/** The records whose ids came before, by index. */
export function seenBefore(
  hash: Hash,
  records: Pick<Batch, "notes" | "lines">,
  receipts: Receipts | null,
  open: readonly Open[],
): Map<number, Seen> {
  // The ids of the open batches and then the new ones are numbered as one list.
  const earlier = open.flatMap((batch) => [{ ...batch, ...idTakers(batch.setAside) }, batch]);
  const parts = [...earlier, { ...records, number: Infinity }]
    .map(({ notes, lines, number }) => ({ notes, lines, number, ...idsOf(hash, notes) }));
  const names = concat(parts.map((part) => part.names));
  const places = sortedPlaces(names);
  const firsts = firstOfEach(names, places);
  const remembered = receipts?.find(names, places);
  const locate = (id: number): [typeof parts[number], number] => {
    let [part, rest] = [0, id];
    while (rest >= parts[part]!.indexes.length) rest -= parts[part++]!.indexes.length;
    return [parts[part]!, parts[part]!.indexes[rest]!];
  };
  const hashOf = (id: number): string => {
    const [{ notes, lines }, index] = locate(id);
    return notes[index]?.sum ?? bodyHash(hash, lineAt(lines, index));
  };

  // If batch 5 discarded an id, open batch 3 may still have it. Its first use after 5 is no repeat.
  const reuses = new Map<number, number>();
  for (const [id, receipt] of remembered ?? []) {
    const discard = parseDiscard(receipt);
    if (!discard || locate(id)[0].number <= discard.batch) continue;
    reuses.set(firsts[id]!, Math.min(id, reuses.get(firsts[id]!) ?? id));
  }

  const { indexes } = parts.at(-1)!;
  const seen = new Map<number, Seen>();
  indexes.forEach((index, i) => {
    const id = places.length - indexes.length + i;
    const discard = parseDiscard(remembered?.get(id));
    const first = discard ? reuses.get(firsts[id]!)! : firsts[id]!;
    const before = (discard ? null : remembered?.get(id)) ?? (first === id ? null : hashOf(first));
    if (before !== null) seen.set(index, before === hashOf(id) ? "repeat" : "conflict");
    else if (discard?.mayHaveArrived) seen.set(index, "return");
  });
  return seen;
}

function without(read: Read, dropped: ReadonlyMap<number, Seen>): Read {
  const kept = [...Array(read.count).keys()].filter((index) => !dropped.has(index));
  const buffer = new LinesBuffer();
  for (const index of kept) {
    buffer.add(read.lines.body, read.lines.starts[index], read.lines.starts[index + 1]! - 1);
  }
  let first = 0;
  return {
    ...read,
    lines: buffer.lines(),
    count: kept.length,
    notes: kept.map((index) => read.notes[index] ?? null),
    sources: read.sources.map((source) => {
      while (first < kept.length && kept[first]! < source.first) first++;
      return { ...source, first };
    }),
  };
}
