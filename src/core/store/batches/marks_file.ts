/**
 * A batch's marks on disk. A missing mark would mean a repeated record, so the file proves its own
 * length twice: its first line says how much has been synced, and every write ends in a trailer
 * that the next write replaces.
 */
import { checksum, sumText } from "../../base/checksum.ts";
import { errnoOf } from "../../base/errors.ts";
import { writeDurably, writeFully } from "../../base/io.ts";
import { ProblemError } from "../../base/problems.ts";
import { damaged, readState } from "../../base/sealed.ts";
import type { OpenFile } from "../../base/seams.ts";
import { decode, encode, NEWLINE } from "../../base/text.ts";
import type { LockedRoute, Route } from "../route/route.ts";
import { Ledger } from "./ledger.ts";
import { type Mark, MarkBuffer, type MarkOf, parseMark } from "./marks.ts";

const TRAILER = "end\n";

function lengthLine(syncedBytes: number): Uint8Array {
  const text = `synced ${String(syncedBytes).padStart(12, "0")} `;
  return encode(`${text}${sumText(checksum(encode(text)))}\n`);
}

const FIRST_MARK_AT = "synced 000000000000 00000000\n".length;

export interface StoredMarks {
  path: string;
  ledger: Ledger;
  /** The whole marks, as written. */
  lines: Uint8Array;
  /** False if marks after those may have been lost. */
  isWhole: boolean;
  /** False if some of them may not be on the disk yet. */
  isSynced: boolean;
}

/** Of the file that they were read from, if it was whole. */
export function marksLength({ lines }: StoredMarks): number {
  return FIRST_MARK_AT + lines.length + TRAILER.length;
}

/** A whole file of marks, all counted as synced. */
export function marksFileParts(lines: Uint8Array, marks: readonly Mark[]): Uint8Array[] {
  const buffer = new MarkBuffer();
  for (const mark of marks) buffer.add(mark);
  const added = buffer.bytes.subarray(0, buffer.length);
  return [lengthLine(FIRST_MARK_AT + lines.length + added.length), lines, added, encode(TRAILER)];
}

/** Folds the marks up to the first line that is not one. What follows that is never trusted. */
export function foldMarks(bytes: Uint8Array): { ledger: Ledger | null; end: number } {
  let ledger: Ledger | null = null;
  let end = FIRST_MARK_AT;
  for (let next; (next = bytes.indexOf(NEWLINE, end)) >= 0; end = next + 1) {
    const mark = parseMark(bytes, end, next);
    if (!mark || (mark.kind === "batch") !== (ledger === null)) break;
    if (ledger === null) ledger = new Ledger(mark as MarkOf<"batch">);
    else if (mark.from <= mark.to && mark.to <= ledger.count) ledger.apply(mark);
    else break;
  }
  return { ledger, end };
}

export function readMarks(route: Route, number: number): StoredMarks {
  const { files } = route.seams;
  const path = route.pathOf(number, "marks");
  try {
    return parseMarks(path, readState(files, path));
  } catch (error) {
    if (!(error instanceof ProblemError)) throw error;
    // A live owner may have been rewriting the first line at that very moment.
    return parseMarks(path, readState(files, path));
  }
}

function parseMarks(path: string, bytes: Uint8Array): StoredMarks {
  const first = decode(bytes.subarray(0, FIRST_MARK_AT));
  const syncedBytes = Number(first.split(" ")[1]);
  if (first !== decode(lengthLine(syncedBytes))) throw damaged(path, "Its first line is not whole");
  const { ledger, end } = foldMarks(bytes);
  if (ledger === null || end < syncedBytes) {
    throw damaged(path, `It has ${end} good bytes of the ${syncedBytes} that were synced`);
  }
  return {
    path,
    ledger,
    lines: bytes.subarray(FIRST_MARK_AT, end),
    isWhole: decode(bytes.subarray(end, end + TRAILER.length + 1)) === TRAILER,
    isSynced: end === syncedBytes,
  };
}

/** Adds marks to a batch. After one failure it writes nothing more and syncs nothing again. */
export class MarksWriter {
  readonly ledger: Ledger;
  readonly #file: OpenFile;
  readonly #buffer = new MarkBuffer();
  #length: number;
  #failure: { error: unknown } | null = null;

  /** Opens the marks, and makes them durable together with `first`. */
  static open(route: LockedRoute, stored: StoredMarks, first: readonly Mark[]): MarksWriter {
    const { files } = route.seams;
    const { path, ledger, lines } = stored;
    if (stored.isWhole && stored.isSynced) {
      const writer = new MarksWriter(files.open(path, "update"), ledger, lines.length);
      try {
        for (const mark of first) writer.add(mark);
        if (first.length > 0) writer.sync();
      } catch (error) {
        writer.close();
        throw error;
      }
      return writer;
    }
    // Syncing what another process wrote is not enough: if its own sync failed, the kernel
    // has forgotten that those pages were never stored. So they are written afresh.
    const parts = marksFileParts(lines, first);
    writeDurably(files, path, parts);
    for (const mark of first) ledger.apply(mark);
    return new MarksWriter(files.open(path, "update"), ledger, lines.length + parts[2]!.length);
  }

  private constructor(file: OpenFile, ledger: Ledger, linesLength: number) {
    this.#file = file;
    this.ledger = ledger;
    this.#length = FIRST_MARK_AT + linesLength;
  }

  /** Counts at once in the ledger, and reaches the file at the next `flush`. */
  add(mark: Mark): void {
    this.#buffer.add(mark);
    this.ledger.apply(mark);
  }

  /** After this, the marks survive a kill. */
  flush(): void {
    if (this.#failure) throw this.#failure.error;
    const buffer = this.#buffer;
    const added = buffer.length;
    if (added === 0) return;
    buffer.addAscii(TRAILER);
    try {
      writeFully(this.#file, buffer.bytes, this.#length, buffer.length);
    } catch (error) {
      this.#failure = { error };
      this.#takeBackTornWrite();
      throw error;
    }
    buffer.length = 0;
    this.#length += added;
  }

  /** After this, they survive a power cut. */
  sync(): void {
    this.flush();
    try {
      this.#file.sync();
      writeFully(this.#file, lengthLine(this.#length), 0);
    } catch (error) {
      this.#failure = { error };
      throw error;
    }
  }

  close(): void {
    this.#file.close();
  }

  /** Needs no new room. If it fails too, the next pass parks the window, which is safe. */
  #takeBackTornWrite(): void {
    try {
      this.#file.truncate(this.#length);
      writeFully(this.#file, encode(TRAILER), this.#length);
    } catch (error) {
      if (errnoOf(error) === null) throw error;
    }
  }
}
