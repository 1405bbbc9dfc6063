import { filesDirectory, writeOut } from "../attach/attachments.ts";
import type { Attachment, Origin, Request } from "../base/destination.ts";
import { makeDirectories } from "../base/io.ts";
import { linesAt, linesBetween } from "../base/lines_buffer.ts";
import { keyOf, requestKey } from "../store/batches/batch.ts";
import { keyOfAll, originOf } from "../store/batches/requests.ts";
import type { Turn } from "./turn.ts";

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
  readonly #turn: Turn;
  readonly #scattered: readonly number[] | null;

  constructor(turn: Turn, from: number, lane: number, attempt: number, partition: string | null) {
    const { route, batch, marks: { ledger } } = turn;
    this.#turn = turn;
    this.from = from;
    this.to = ledger.requestEnd(from);
    const scattered = this.#scattered = ledger.scattered(from);
    this.key = scattered
      ? keyOfAll(route.seams.hash, batch, scattered)
      : requestKey(route.seams.hash, batch, from, this.to);
    this.body = scattered
      ? linesAt(batch.lines, scattered).body
      : linesBetween(batch.lines, from, this.to);
    this.count = scattered?.length ?? this.to - from;
    this.attempt = attempt;
    this.doubtedSinceMs = ledger.doubt(from).sinceMs;
    this.scope = from < batch.notes.length ? batch.notes[from]?.scope ?? null : null;
    this.partition = partition;
    this.hasId = this.count === 1 && from < batch.notes.length && batch.notes[from]?.isId === true;
    this.lane = lane;
  }

  origin(): Origin {
    const { batch, marks } = this.#turn;
    return originOf(batch, marks.ledger, this.from, this.count);
  }

  keyOf(index: number): string {
    return keyOf(this.#turn.batch, this.#scattered?.[index] ?? this.from + index);
  }

  textOf(index: number): string {
    return this.#turn.texts.at(this.#scattered?.[index] ?? this.from + index);
  }

  writeFiles(): string {
    const { route, number } = this.#turn;
    const directory = filesDirectory(route, number, this.from);
    writeOut(route.seams.files, directory, this.files);
    return directory;
  }

  scratchPath(): string {
    const { route, number } = this.#turn;
    const directory = `${route.directory("files")}/${number}`;
    if (!this.#turn.hasScratch) makeDirectories(route.seams.files, directory);
    this.#turn.hasScratch = true;
    // Something that an earlier attempt started may still be writing to that attempt's files.
    return `${directory}/${this.from}.${route.seams.random.hex(6)}`;
  }

  startedCommand(group: number): void {
    const { route, marks } = this.#turn;
    const { processes } = route.seams;
    const startUsec = processes.probe(group).startUsec?.toString() ?? null;
    const facts = { group, startUsec, boot: processes.bootId(), namespace: processes.namespace() };
    marks.add({ kind: "command", from: this.from, to: this.to, facts });
    marks.flush();
  }
}
