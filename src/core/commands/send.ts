/** `send`: appends records to the spool, durably, from any number of processes at once. */
import { type Pin, preserve } from "../attach/bundle_store.ts";
import { ScopedReader } from "../attach/scope_reader.ts";
import { checkScope, directoriesOf, ROOT_SCOPE } from "../attach/scopes.ts";
import { AttachError, type FileAccess, listSources, ownAccess } from "../attach/sources.ts";
import { SpoolboxError, usageError } from "../base/errors.ts";
import { Field } from "../base/json/field.ts";
import { JsonScanner } from "../base/json/scanner.ts";
import { DEFAULT_READ_LIMITS, MAX_ID_BYTES } from "../base/limits.ts";
import { indexLines, lineAt, type Lines, LinesBuffer } from "../base/lines_buffer.ts";
import { asSpoolboxError } from "../base/problems.ts";
import type { Seams } from "../base/seams.ts";
import { encode, escapeControls, MAX_DIGITS, NEWLINE, plural, putDigits } from "../base/text.ts";
import { attachedPaths, notPaths } from "../records/admission.ts";
import { Envelopes } from "../records/envelope.ts";
import { type Note, scopedKey, seriesKey } from "../records/record.ts";
import { splitRecords } from "../records/split_records.ts";
import { StateDirectory, type StateOptions } from "../store/route/directory.ts";
import { appendToSendFile, checkMaySend, SyncError } from "../store/send_file.ts";

/** Options of `send`. */
export interface SendOptions extends StateOptions {
  /** The key of the one record. Sending it again is then harmless for 7 days. */
  id?: string | undefined;
  /** A registered scope. Files are then read as that scope, from its `files` directory. */
  scope?: string | undefined;
  /** Files and directories to go with every record. They are copied now. */
  attach?: readonly string[] | undefined;
  /** A field, written `a.b.c`, that holds more such paths. */
  attachField?: string | undefined;
  /** The most that all attached files may take in the state directory; 1 GiB by default. */
  maxStoreBytes?: number | undefined;
}

/** The ids of records, by their places. One with none gets the next key of a series. */
type Ids = readonly (string | undefined)[];

export function checkId(id: unknown, what = "--id"): void {
  const isSound = typeof id === "string" && id !== "" && !/[\0\p{Surrogate}]/u.test(id) &&
    (3 * id.length <= MAX_ID_BYTES || encode(id).length <= MAX_ID_BYTES);
  if (!isSound) throw usageError(`${what} must be text of 1 to ${MAX_ID_BYTES} bytes.`);
}

/** Appends the records of one call or one group, a piece at a time. */
export class Sender {
  readonly #state: StateDirectory;
  readonly #options: SendOptions;
  readonly #access: FileAccess;
  readonly #series: string;
  readonly #scanner = new JsonScanner(DEFAULT_READ_LIMITS);
  readonly #envelopes = new Envelopes();
  #mixed: LinesBuffer | undefined;
  /** How many records are durable so far. */
  sent = 0;

  /** @param access Opens the attached files, in place of the scope or the user. */
  constructor(seams: Seams, spool: string, options: SendOptions, access?: FileAccess) {
    const { id, scope } = options;
    if (id !== undefined) checkId(id);
    this.#state = StateDirectory.forWriting(seams, spool, options);
    checkMaySend(this.#state);
    if (scope !== undefined) checkScope(this.#state, scope);
    this.#options = options;
    this.#access = access ??
      (scope === undefined ? ownAccess(seams.files) : ScopedReader.for(this.#state, { scope }));
    this.#series = seams.random.hex(12);
  }

  /** The key of a record that has been sent, by its place in the call. */
  keyOf(index: number, id: string | undefined = this.#options.id): string {
    return scopedKey(this.#options.scope, id ?? seriesKey(this.#series, index));
  }

  /** The same keys, one a line and safe to print. A million of them make no strings. */
  keyLines(from: number, to: number): Uint8Array {
    const { id, scope } = this.#options;
    if (id !== undefined) return encode(from < to ? `${escapeControls(this.keyOf(0))}\n` : "");
    const start = encode(scopedKey(scope, `${this.#series}-`));
    const lines = new Uint8Array((to - from) * (start.length + MAX_DIGITS + 1));
    let at = 0;
    for (let index = from; index < to; index++) {
      lines.set(start, at);
      lines[at = putDigits(lines, at + start.length, index)] = NEWLINE;
      at++;
    }
    return lines.subarray(0, at);
  }

  keys(): string[] {
    return Array.from({ length: this.sent }, (_, index) => this.keyOf(index));
  }

  /** Takes lines that are sound records. They are durable when it returns. */
  async append(lines: Lines, ids: Ids = []): Promise<void> {
    const { id, attach = [], attachField } = this.#options;
    const count = lines.starts.length - 1;
    if (id !== undefined && this.sent + count > 1) {
      throw usageError("--id names one record, and there are more. Send them one at a time.");
    }
    const appendWith = (from: number, to: number, paths: readonly string[]): Promise<void> =>
      this.#appendWith(lines, id === undefined ? ids : [id], from, to, paths);
    if (attachField === undefined) return await appendWith(0, count, attach);

    const field = new Field(attachField);
    let plainFrom = 0;
    for (let index = 0; index < count; index++) {
      const value = field.find(this.#scanner, lineAt(lines, index));
      const paths = value ? attachedPaths(value) : [];
      if (paths?.length === 0) continue;
      await appendWith(plainFrom, index, attach);
      if (!paths) throw new AttachError("unattachable", notPaths(attachField));
      await appendWith(index, plainFrom = index + 1, [...attach, ...paths]);
    }
    await appendWith(plainFrom, count, attach);
  }

  /** The bundle is published and pinned before the record that names it is appended. */
  async #appendWith(
    lines: Lines,
    ids: Ids,
    from: number,
    to: number,
    paths: readonly string[],
  ): Promise<void> {
    if (from === to) return;
    const state = this.#state;
    const { scope = ROOT_SCOPE } = this.#options;
    let pin: Pin | null = null;
    try {
      if (paths.length > 0) {
        const sources = listSources(state, this.#access, paths);
        pin = await preserve(state, this.#access, sources, this.#options.maxStoreBytes);
      }
      const queuedAt = Math.ceil(state.seams.clock.nowMs() / 1000);
      const bytes = this.#wrap(lines, ids, from, to, { bundle: pin?.bundle, queuedAt });
      await appendToSendFile(state, directoriesOf(state, scope).records, bytes, (written) => {
        const isAll = written.length === bytes.length;
        this.sent += isAll ? to - from : indexLines(written).starts.length - 1;
      });
    } finally {
      pin?.release();
    }
  }

  /** Each record with an id is wrapped alone, and each run of the others in one go. */
  #wrap(lines: Lines, ids: Ids, from: number, to: number, note: Note): Uint8Array {
    this.#mixed?.clear();
    for (let start = from, end; start < to; start = end) {
      const id = ids[start];
      end = start + 1;
      if (id === undefined) { while (end < to && ids[end] === undefined) end++; }
      const key = id === undefined
        ? { series: this.#series, first: this.sent + start - from }
        : { id };
      const run = this.#envelopes.wrap(lines, start, end, key, note);
      if (end - start === to - from) return run;
      this.#mixed ??= new LinesBuffer();
      this.#mixed.add(run, 0, run.length - 1);
      this.#mixed.flush();
    }
    return this.#mixed!.lines().body;
  }
}

/** Sends a stream of lines, and tells `queued` each time more of them are durable. */
export async function sendLines(
  sender: Sender,
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
  queued: (from: number, to: number) => void,
): Promise<void> {
  for await (const { lines, fault } of splitRecords(chunks)) {
    const from = sender.sent;
    try {
      await sender.append(lines);
    } catch (error) {
      throw sendFailure(error, sender.sent);
    } finally {
      queued(from, sender.sent);
    }
    if (fault) {
      const invalid = new SpoolboxError("invalid", `Line ${fault.line}: ${fault.detail}`);
      throw sendFailure(invalid, sender.sent);
    }
  }
}

/** Adds to a failure what became of the call's records, of which `sent` are durable. */
export function sendFailure(error: unknown, sent: number): SpoolboxError {
  const { code, message, exitStatus } = asSpoolboxError(error);
  // A line whose sync has failed is there to be read, and may or may not last.
  const isInDoubt = error instanceof SyncError;
  const whatNext = sent === 0
    ? isInDoubt ? "Nothing is sure to be queued." : "Nothing was queued."
    : `The first ${plural(sent, "record")} will be delivered: send only the rest again.`;
  const doubt = isInDoubt
    ? " What was written may be delivered too; --id makes a repeat safe."
    : "";
  return new SpoolboxError(code, `${message} ${whatNext}${doubt}`, exitStatus);
}
