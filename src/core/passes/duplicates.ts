/** Drops the records of a read whose ids have been seen, and parks those that came back changed. */
import { concat } from "@std/bytes";
import { lineAt, LinesBuffer } from "../lines_buffer.ts";
import type { Batch } from "../outbox/batch.ts";
import { bodyHash, idsOf } from "../outbox/batch_receipts.ts";
import { firstOfEach, sortedPlaces } from "../outbox/receipt_lines.ts";
import type { Receipts } from "../outbox/receipts.ts";
import { keepBytes, type SetAside } from "../record.ts";
import type { Hash } from "../seams.ts";
import type { Read } from "../spool/intake.ts";

export function hasIds(read: Read): boolean {
  return read.notes.some((note) => note?.isId);
}

/** @param open The batches that have no receipts yet. */
export function withoutDuplicates(
  hash: Hash,
  read: Read,
  receipts: Receipts | null,
  open: Iterable<Batch>,
): { read: Read; duplicates: number } {
  // The ids of the open batches and then the read's are numbered as one list.
  const parts = [...open, read].map(({ notes, lines }) => ({ lines, ...idsOf(hash, notes) }));
  const names = concat(parts.map((part) => part.names));
  const places = sortedPlaces(names);
  const firsts = firstOfEach(names, places);
  const remembered = receipts?.find(names, places);
  const hashOf = (id: number): string => {
    let [part, rest] = [0, id];
    while (rest >= parts[part]!.indexes.length) rest -= parts[part++]!.indexes.length;
    return bodyHash(hash, lineAt(parts[part]!.lines, parts[part]!.indexes[rest]!));
  };

  const { indexes } = parts.at(-1)!;
  const repeats = new Set<number>();
  const conflicts: SetAside[] = [];
  indexes.forEach((index, i) => {
    const id = places.length - indexes.length + i;
    const before = remembered?.get(id) ?? (firsts[id] === id ? null : hashOf(firsts[id]!));
    if (before === null) return;
    repeats.add(index);
    if (before === hashOf(id)) return;
    const detail = "Its id came before with other bytes";
    const bytes = keepBytes(lineAt(read.lines, index));
    conflicts.push({ ...read.notes[index], isId: undefined, reason: "conflict", detail, ...bytes });
  });
  if (repeats.size === 0) return { read, duplicates: 0 };
  return {
    read: { ...without(read, repeats), badLines: [...read.badLines, ...conflicts] },
    duplicates: repeats.size - conflicts.length,
  };
}

function without(read: Read, dropped: ReadonlySet<number>): Read {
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
