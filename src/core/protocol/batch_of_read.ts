/** What a read becomes once it has a batch's id: its keys are then known, and `--add` can be done. */
import { linesAt } from "../base/lines_buffer.ts";
import { Adder, type Moment } from "../records/adder.ts";
import { Admission, type RecordOptions, type Sightings } from "../records/admission.ts";
import type { Spool } from "../files/spool.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import type { Read } from "../records/intake.ts";
import { lineRules } from "../records/line_rules.ts";
import { readAgain } from "../records/read_again.ts";
import { type Batch, NO_FACTS } from "../store/batches/batch.ts";
import type { Facts } from "../store/batches/marks.ts";
import { Partitioning, partsOf } from "../store/batches/partitions.ts";
import { bodyHash } from "../store/receipts/batch_receipts.ts";
import { needOfPartitions } from "../store/route/route.ts";
import type { Sifted } from "./duplicates.ts";

type Header = Facts<"batch">;

/** Throws for the options that a read would refuse. */
export function checkRecordOptions(spool: Spool, options: RecordOptions): void {
  new BatchMaker(spool, options);
  new Admission(spool.seams.hash, spool.limits, options);
  lineRules(options);
}

export class BatchMaker {
  /** Give the reader these options, so that the batch knows what was skipped. */
  readonly options: RecordOptions & { sightings: Sightings };

  readonly #spool: Spool;
  readonly #adder: Adder | null;
  readonly #partitioning: Partitioning;

  constructor(spool: Spool, options: RecordOptions) {
    const { add = [], dropKeys = [] } = options;
    this.options = { ...options, sightings: { needs: new Map(), skipped: [] } };
    this.#spool = spool;
    this.#partitioning = new Partitioning(spool.seams.hash, options.partitionField);
    this.#adder = add.length > 0 ? new Adder(add, dropKeys, spool) : null;
  }

  /**
   * `--add` makes one more copy of a read, and each record from `send` that `--where` skips is
   * noted, however many there are. So they take smaller reads.
   */
  maxReadBytes(hasSendFiles: boolean): number {
    const share = hasSendFiles && this.options.where?.length ? 8 : this.#adder ? 2 : 1;
    return this.#spool.limits.maxReadBytes / share;
  }

  /** The batch of the last read, good until the next, and what its header is to say. */
  make(
    { read: asRead, files }: Pick<Sifted, "read" | "files">,
    id: string,
    moment: Moment | undefined = this.#adder?.now(this.#spool.seams),
  ): { batch: Batch } & Pick<Header, "sources" | "stages"> {
    const { where, add, sightings } = this.options;
    const read = this.#byPartition(asRead);
    const whole: Read & Pick<Batch, "added"> = !this.#adder ? read : this.#adder.addTo(read, {
      ...moment!,
      series: id,
      fileOf: (from) => files.get(from) ?? from.file ?? "",
      sumOf: (line) => bodyHash(this.#spool.seams.hash, line),
    });
    this.#noteField(whole);
    const { lines, notes, badLines: setAside, added, sources } = whole;
    // Keys in one series share a receipt, so a skipped one would pass for delivered with the rest.
    const resolved = sightings.skipped.splice(0).map(({ key, scope, isId }) => (
      { key, scope, as: "discarded", isIdOpen: isId, isSkipped: true } as const
    ));
    const batch = { ...NO_FACTS, id, lines, notes, setAside, added, resolved };
    return { batch, sources, stages: where?.length || moment ? { where, add, moment } : undefined };
  }

  #noteField(read: Read): void {
    const { field } = this.#partitioning;
    if (field === undefined) return;
    const { needs } = this.options.sightings;
    const need = needOfPartitions(field);
    for (let at = 0; at < read.count && !needs.get(need); at++) {
      needs.set(need, partsOf(this.#partitioning.ofRecord(read, at)).value !== null);
    }
  }

  /** A request is a range of a batch, so the records that each file has for a partition go side by side. */
  #byPartition(read: Read): Read {
    const { sources, count, notes } = read;
    if (this.#partitioning.field === undefined) return read;
    const order = sources.flatMap(({ first }, i) =>
      this.#partitioning.grouped(read, { from: first, to: sources[i + 1]?.first ?? count })
    );
    const lines = linesAt(read.lines, order);
    return {
      ...read,
      lines,
      notes: notes.length === 0 ? notes : order.map((at) => notes[at] ?? null),
    };
  }
}

/** A batch made anew from the spool. The caller checks that it is the same. */
export async function batchAgain(
  spool: KnownSpool,
  { id, sources, stages, runs }: Header,
  reading: RecordOptions,
): Promise<Batch> {
  const maker = new BatchMaker(spool, {
    where: stages?.where,
    add: stages?.add,
    partitionField: runs?.field,
  });
  const options = { ...reading, ...maker.options };
  const read = await readAgain(spool, sources, options);
  // A file may have been rotated since, and `{file}` is the name that it had.
  const files = new Map(read.sources.map((source, i) => [source, sources[i]?.file ?? ""]));
  return maker.make({ read, files }, id, stages?.moment).batch;
}
