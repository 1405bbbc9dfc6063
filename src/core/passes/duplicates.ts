/** Drops the records of a read whose ids have been seen, and parks those that came back changed. */
import { lineAt, LinesBuffer } from "../lines_buffer.ts";
import type { Batch } from "../outbox/batch.ts";
import { bodyHash, idName } from "../outbox/batch_receipts.ts";
import type { Receipts } from "../outbox/receipts.ts";
import { keepBytes } from "../record.ts";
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
  const names = read.notes.flatMap((note) => note?.isId ? idName(note) : []);
  const remembered = receipts?.lookUp("id", names) ?? [];
  // The hash of the bytes that came with each id or, until it is needed, the bytes themselves.
  const seen = new Map<string, string | Uint8Array>();
  remembered.forEach((value, i) => value !== null && seen.set(names[i]!, value));
  for (const { notes, lines } of open) {
    notes.forEach((note, i) => note?.isId && seen.set(idName(note), lineAt(lines, i)));
  }

  const kept: number[] = [];
  const badLines = [...read.badLines];
  let duplicates = 0;
  for (let index = 0, id = 0; index < read.count; index++) {
    const note = read.notes[index];
    const line = lineAt(read.lines, index);
    const name = note?.isId ? names[id++]! : null;
    const first = name === null ? undefined : seen.get(name);
    if (first === undefined) {
      if (name !== null) seen.set(name, line);
      kept.push(index);
    } else if (
      (typeof first === "string" ? first : bodyHash(hash, first)) === bodyHash(hash, line)
    ) {
      duplicates++;
    } else {
      const detail = "Its id came before with other bytes";
      badLines.push({ ...note, isId: undefined, reason: "conflict", detail, ...keepBytes(line) });
    }
  }
  return {
    read: kept.length === read.count ? read : { ...only(read, kept), badLines },
    duplicates,
  };
}

function only(read: Read, kept: readonly number[]): Read {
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
