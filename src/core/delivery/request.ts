import { filesDirectory, writeOut } from "../attach/attachments.ts";
import type { Attachment, Origin, Request } from "../base/destination.ts";
import { linesBetween, type LineTexts } from "../base/lines_buffer.ts";
import { type Batch, keyOf, requestKey } from "../store/batches/batch.ts";
import type { MarksWriter } from "../store/batches/marks_file.ts";
import type { Route } from "../store/route/route.ts";

/** A batch that this process has claimed. */
export interface Claimed {
  route: Route;
  number: number;
  batch: Batch;
  texts: LineTexts;
  marks: MarksWriter;
}

const NO_FILES: readonly Attachment[] = [];

export class BatchRequest implements Request {
  readonly key: string;
  readonly body: Uint8Array;
  readonly count: number;
  readonly attempt: number;
  readonly doubtedSinceMs: number | null;
  readonly scope: string | null;
  readonly lane: number;
  readonly from: number;
  readonly to: number;
  files: readonly Attachment[] = NO_FILES;
  readonly #claimed: Claimed;

  constructor(claimed: Claimed, from: number, lane: number) {
    const { route, batch, marks: { ledger } } = claimed;
    this.#claimed = claimed;
    this.from = from;
    this.to = ledger.requestEnd(from);
    this.key = requestKey(route.seams.hash, batch, from, this.to);
    this.body = linesBetween(batch.lines, from, this.to);
    this.count = this.to - from;
    this.attempt = ledger.doubt(from).attempts + 1;
    this.doubtedSinceMs = ledger.doubt(from).sinceMs;
    this.scope = from < batch.notes.length ? batch.notes[from]?.scope ?? null : null;
    this.lane = lane;
  }

  origin(): Origin {
    const { batch, marks } = this.#claimed;
    return { writtenAt: marks.ledger.header.writtenAt, batch: batch.id, from: this.from };
  }

  keyOf(index: number): string {
    return keyOf(this.#claimed.batch, this.from + index);
  }

  textOf(index: number): string {
    return this.#claimed.texts.at(this.from + index);
  }

  writeFiles(): string {
    const { route, number } = this.#claimed;
    const directory = filesDirectory(route, number, this.from);
    writeOut(route.seams.files, directory, this.files);
    return directory;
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
