import { concat } from "@std/bytes";
import { filesDirectory, writeOut } from "../attach/attachments.ts";
import type { Attachment, Origin, Request } from "../base/destination.ts";
import { makeDirectories } from "../base/io.ts";
import { type Lines, linesBetween, type LineTexts } from "../base/lines_buffer.ts";
import { type Batch, keyOf, requestKey } from "../store/batches/batch.ts";
import type { MarksWriter } from "../store/batches/marks_file.ts";
import { keyOfAll, originOf } from "../store/batches/requests.ts";
import type { Route } from "../store/route/route.ts";

/** A batch that this process has claimed. */
export interface Claimed {
  route: Route;
  number: number;
  batch: Batch;
  texts: LineTexts;
  marks: MarksWriter;
  /** Whether a request has asked for a scratch path. */
  hasScratch?: boolean;
}

const NO_FILES: readonly Attachment[] = [];

export class BatchRequest implements Request {
  readonly key: string;
  readonly body: Uint8Array;
  readonly count: number;
  readonly attempt: number;
  readonly doubtedSinceMs: number | null;
  readonly scope: string | null;
  readonly partition: string | null;
  readonly hasId: boolean;
  readonly lane: number;
  readonly from: number;
  readonly to: number;
  files: readonly Attachment[] = NO_FILES;
  readonly #claimed: Claimed;
  readonly #scattered: readonly number[] | null;

  constructor(claimed: Claimed, from: number, lane: number, attempt: number) {
    const { route, batch, marks: { ledger } } = claimed;
    this.#claimed = claimed;
    this.from = from;
    this.to = ledger.requestEnd(from);
    const scattered = this.#scattered = ledger.scattered(from);
    this.key = scattered
      ? keyOfAll(route.seams.hash, batch, scattered)
      : requestKey(route.seams.hash, batch, from, this.to);
    this.body = scattered
      ? gather(batch.lines, scattered)
      : linesBetween(batch.lines, from, this.to);
    this.count = scattered?.length ?? this.to - from;
    this.attempt = attempt;
    this.doubtedSinceMs = ledger.doubt(from).sinceMs;
    this.scope = from < batch.notes.length ? batch.notes[from]?.scope ?? null : null;
    this.partition = this.scope;
    this.hasId = this.count === 1 && from < batch.notes.length && batch.notes[from]?.isId === true;
    this.lane = lane;
  }

  origin(): Origin {
    const { batch, marks } = this.#claimed;
    return originOf(batch, marks.ledger, this.from, this.count);
  }

  keyOf(index: number): string {
    return keyOf(this.#claimed.batch, this.#scattered?.[index] ?? this.from + index);
  }

  textOf(index: number): string {
    return this.#claimed.texts.at(this.#scattered?.[index] ?? this.from + index);
  }

  writeFiles(): string {
    const { route, number } = this.#claimed;
    const directory = filesDirectory(route, number, this.from);
    writeOut(route.seams.files, directory, this.files);
    return directory;
  }

  scratchPath(): string {
    const { route, number } = this.#claimed;
    const directory = `${route.directory("files")}/${number}`;
    if (!this.#claimed.hasScratch) makeDirectories(route.seams.files, directory);
    this.#claimed.hasScratch = true;
    // Something that an earlier attempt started may still be writing to that attempt's files.
    return `${directory}/${this.from}.${route.seams.random.hex(6)}`;
  }

  startedCommand(group: number): void {
    const { route, marks } = this.#claimed;
    const { processes } = route.seams;
    const startUsec = processes.probe(group).startUsec?.toString() ?? null;
    const facts = { group, startUsec, boot: processes.bootId(), namespace: processes.namespace() };
    marks.add({ kind: "command", from: this.from, to: this.to, facts });
    marks.flush();
  }
}

function gather(lines: Lines, indexes: readonly number[]): Uint8Array {
  return concat(indexes.map((at) => linesBetween(lines, at, at + 1)));
}
