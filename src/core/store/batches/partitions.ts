/** Which partition each record is in. That follows from its scope and its bytes alone. */
import { Field } from "../../base/json/field.ts";
import { JsonScanner } from "../../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, MAX_ID_BYTES } from "../../base/limits.ts";
import { lineAt } from "../../base/lines_buffer.ts";
import type { Hash } from "../../base/seams.ts";
import { decode } from "../../base/text.ts";
import { nameIn } from "../../records/admission.ts";
import type { Route } from "../route/route.ts";
import { type Batch, countOf } from "./batch.ts";
import type { Ledger } from "./ledger.ts";
import type { Facts, Span } from "./marks.ts";
import { contentOf, type OpenBatch, type Placed } from "./open_batches.ts";

/** `SCOPE:VALUE`. Either may be empty, and a scope's name has no colon. */
export type PartitionId = string;

export const DEFAULT_PARTITION: PartitionId = ":";

export function partsOf(id: PartitionId): { scope: string | null; value: string | null } {
  const colon = id.indexOf(":");
  return { scope: id.slice(0, colon) || null, value: id.slice(colon + 1) || null };
}

/** For people: `chat-7`, `task` or `task:chat-7`; the default partition has no name. */
export function nameOf(id: PartitionId): string {
  const { scope, value } = partsOf(id);
  return [scope, value].filter(Boolean).join(":");
}

/** Neighbours in a batch that are in one partition. */
export interface Run extends Span {
  partition: PartitionId;
}

type Records = Pick<Batch, "lines" | "notes">;
type StoredRuns = NonNullable<Facts<"batch">["runs"]>;

export class Partitioning {
  readonly field: string | undefined;
  readonly #hash: Hash;
  readonly #field: Field | null;
  readonly #scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  readonly #derived = new WeakMap<Ledger, StoredRuns>();

  constructor(hash: Hash, field: string | undefined) {
    this.field = field;
    this.#hash = hash;
    this.#field = field === undefined ? null : new Field(field);
  }

  of(line: Uint8Array, scope = ""): PartitionId {
    const found = this.#field?.find(this.#scanner, line) ?? null;
    // A NUL or half a character stays what it is, so that a destination can refuse it.
    const isEscaped = found?.[0] === 0x22 && found.length <= MAX_ID_BYTES && found.includes(0x5c);
    const value: string | null = isEscaped ? JSON.parse(decode(found)) : nameIn(this.#hash, found);
    return `${scope}:${value ?? ""}`;
  }

  ofRecord({ lines, notes }: Records, index: number): PartitionId {
    return this.of(lineAt(lines, index), notes[index]?.scope);
  }

  /** These records with each partition's side by side, and otherwise in the same order. */
  grouped(records: Records, { from, to }: Span): number[] {
    // A list for each of thousands of partitions would take far more memory.
    const firsts = new Map<PartitionId, number>();
    const keys = new Float64Array(to - from);
    for (let at = from; at < to; at++) {
      const partition = this.ofRecord(records, at);
      if (!firsts.has(partition)) firsts.set(partition, at);
      keys[at - from] = firsts.get(partition)! * to + at;
    }
    return Array.from(keys.sort(), (key) => key % to);
  }

  /** For the header of a batch's marks. */
  runsIn(records: Records): StoredRuns {
    const runs: StoredRuns = { field: this.field, partitions: [], ends: [] };
    const count = countOf(records);
    const { length } = records.notes;
    for (let from = 0, to; from < count; from = to) {
      // With no field, all that have no note are alike.
      to = this.#field || from < length ? from + 1 : count;
      const partition = this.ofRecord(records, from);
      if (runs.partitions.at(-1) !== partition) runs.partitions.push(partition);
      runs.ends[runs.partitions.length - 1] = to;
    }
    return runs;
  }

  /** A batch that was made before the route had this field has to be read. */
  runsOf(route: Route, open: Placed & Pick<OpenBatch, "batch">): Run[] {
    const { ledger } = open.marks;
    const { runs: stored } = ledger.header;
    let runs = stored && stored.field === this.field ? stored : this.#derived.get(ledger);
    if (!runs) this.#derived.set(ledger, runs = this.runsIn(contentOf(route, open)));
    const { partitions, ends } = runs;
    return partitions.map((partition, i) => ({ partition, from: ends[i - 1] ?? 0, to: ends[i]! }));
  }
}
