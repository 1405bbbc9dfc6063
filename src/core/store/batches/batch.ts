/** A batch: the records of one read, copied into the state directory and written once. */
import * as z from "zod/mini";
import { indexLines, type Lines } from "../../base/lines_buffer.ts";
import {
  Count,
  damaged,
  parseLine,
  payloadCrc,
  readWithPayload,
  sealWithPayload,
  splitLine,
} from "../../base/sealed.ts";
import type { Hash } from "../../base/seams.ts";
import { decode, encode } from "../../base/text.ts";
import { AddedSchema } from "../../records/adder.ts";
import { NoteSchema, scopedKey, seriesKey, SetAsideSchema } from "../../records/record.ts";
import type { Route } from "../route/route.ts";
import type { Ledger } from "./ledger.ts";

const Resolved = z.object({
  key: z.string(),
  as: z.enum(["delivered", "discarded"]),
  scope: z.optional(z.string()),
  /** Its id may be used again: `free` if the record never arrived, `doubt` if it may have. */
  id: z.optional(z.enum(["free", "doubt"])),
  /** Its key is an id that another record may have, whose fate comes first. */
  isIdOpen: z.optional(z.literal(true)),
  /** It was `--where` that left it out, and no person. */
  isSkipped: z.optional(z.literal(true)),
  /** The key of its request, if all of that was settled with it. */
  request: z.optional(z.string()),
  /** As in its note. */
  mixedIn: z.optional(z.array(z.string())),
});
export type Resolved = z.infer<typeof Resolved>;

/** All that a batch holds besides its records. */
export const BatchFactsSchema = z.object({
  /** By record; the last ones may be left out. */
  notes: z.array(z.nullable(NoteSchema)),
  /** Lines that were read with it and are parked, unsent. */
  setAside: z.array(SetAsideSchema),
  /** The parked entries that it takes the place of. */
  replaces: z.array(
    z.object({ file: z.string().check(z.regex(/^\d+\.\d+\.parked$/)), entries: z.array(Count) }),
  ),
  /** Keys that were settled without a send. */
  resolved: z.array(Resolved),
  /** What `--add` gave its records. */
  added: z.optional(AddedSchema),
});
export type BatchFacts = z.infer<typeof BatchFactsSchema>;

export interface Batch extends BatchFacts {
  /** Random, so that no two batches ever make the same key. */
  id: string;
  lines: Lines;
}

/** A batch that has been committed. */
export interface NumberedBatch extends Batch {
  number: number;
}

export const NO_FACTS: BatchFacts = { notes: [], setAside: [], replaces: [], resolved: [] };

export function newBatchId(route: Route): string {
  return route.seams.random.hex(12);
}

/** One line of facts, then the records. */
export function sealBatch(route: Route, batch: Batch): { parts: Uint8Array[]; crc: number } {
  const { hash } = route.seams;
  const { id, notes, setAside, replaces, resolved, added, lines } = batch;
  const payload = [
    encode(JSON.stringify({ notes, setAside, replaces, resolved, added }) + "\n"),
    lines.body,
  ];
  const crc = payloadCrc(hash, payload);
  return { parts: sealWithPayload(hash, { id }, payload, crc), crc };
}

export function readBatchFile(route: Route, number: number): Batch {
  const path = route.pathOf(number, "batch");
  const { header, payload } = readWithPayload(route.seams, path, z.object({ id: z.string() }));
  const [line, body] = splitLine(payload);
  const facts = parseLine(decode(line), BatchFactsSchema);
  if (!facts) throw damaged(path, "It does not hold a batch");
  return { ...facts, id: header.id, lines: indexLines(body) };
}

export function countOf({ lines }: Pick<Batch, "lines">): number {
  return lines.starts.length - 1;
}

/** The key of a record or, counting on from the last record, of a line that was set aside. */
export function keyOf(batch: Batch, index: number): string {
  const count = countOf(batch);
  const note = index < batch.notes.length
    ? batch.notes[index]
    : index < count
    ? null
    : batch.setAside[index - count];
  return note?.key ?? scopedKey(note?.scope, seriesKey(batch.id, index));
}

/** Gives a function that tells the fields which `--add` gave a record, if it gave any. */
export function addedIn({ added = [], notes }: Batch): (index: number) => string[] | undefined {
  const without = added.map(({ except }) => new Set(except));
  return (index) =>
    added.length === 0
      ? notes[index]?.added
      : added.filter((_, i) => !without[i]!.has(index)).map(({ field }) => field);
}

/** Splits a key that we made into its random part and its place. */
export function splitKey(key: string): { series: string; place: number } | null {
  const dash = key.search(/-(?<=[0-9a-f]{24}-)(?:0|[1-9]\d*)$/);
  return dash < 0 ? null : { series: key.slice(0, dash), place: Number(key.slice(dash + 1)) };
}

/** Depends on the members' keys alone, so it is the same in whichever batch they are. */
export function requestKey(hash: Hash, batch: Batch, from: number, to: number): string {
  if (to === from + 1) return keyOf(batch, from);
  if (batch.notes.length <= from) return `${batch.id}-${from}+${to - from}`;
  const keys = Array.from({ length: to - from }, (_, i) => keyOf(batch, from + i));
  return jointKey(hash, keys, batch.notes[from]?.scope);
}

/** The key of a request of several records that have these keys. */
export function jointKey(hash: Hash, keys: readonly string[], scope: string | undefined): string {
  const first = splitKey(keys[0]!);
  if (first && keys.every((key, i) => key === seriesKey(first.series, first.place + i))) {
    return `${keys[0]}+${keys.length}`;
  }
  return scopedKey(scope, hash.sha256(JSON.stringify(keys)).slice(0, 32));
}

/** For each record, a time by which it had been written, in seconds since the epoch. */
export function queuedTimes({ notes }: Batch, { header, count }: Ledger): Float64Array {
  const { sources, writtenAt } = header;
  const times = new Float64Array(count).fill(writtenAt);
  sources.forEach((source, i) => times.fill(source.writtenAt, source.first, sources[i + 1]?.first));
  // A later `send` makes the whole file look fresh, so each of its records has its own time.
  notes.forEach((note, at) => times[at] = Math.min(times[at]!, note?.queuedAt ?? Infinity));
  return times;
}
