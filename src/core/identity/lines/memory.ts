/**
 * The memory of lines: a hash of each line that was taken in from a log, in the file's order. The
 * newest few are in the cursor, and the rest in a file that is read only when a log has changed.
 */
import { concat } from "@std/bytes";
import { dirname } from "@std/path";
import { unless } from "../../base/errors.ts";
import {
  readFully,
  removeIfThere,
  syncPath,
  withFile,
  writeFully,
  writeSynced,
} from "../../base/io.ts";
import {
  MAX_RECENT_LINES,
  MEMORY_IN_CURSOR,
  MEMORY_ON_DISK,
  type MemoryBound,
  REMEMBERED_BAD_LINES,
} from "../../base/limits.ts";
import type { Seams } from "../../base/seams.ts";
import type { Spool } from "../../files/spool.ts";
import type { Cursor, Remembered } from "../cursor.ts";
import { fold } from "./blocks.ts";
import { HASH_BYTES, LineHashes } from "./line_hashes.ts";

/** Where a route keeps its memory. */
export interface MemoryHome {
  directory: string;
  /** The records that the route has parked, which a user may have mended in their file. */
  parkedRecords(): Iterable<Uint8Array>;
}

/** What is known of a log's lines. */
export interface OldLines {
  hashes: LineHashes;
  wasParked(index: number): boolean;
}

/** A spool with the memory of its lines. */
export interface KnownSpool extends Spool {
  memory: LineMemory;
}

/** @param home Where the memory is kept, if not in the cursor. */
export function withMemory(spool: Spool, home: MemoryHome | null = null): KnownSpool {
  return { ...spool, memory: new LineMemory(spool.seams, home) };
}

const NO_SUCH_BLOCK = new Uint8Array(HASH_BYTES);

export class LineMemory {
  readonly bound: MemoryBound;
  readonly #seams: Seams;
  readonly #home: MemoryHome | null;
  #parkedKeys: Set<string> | undefined;
  #hasWritten = false;

  /** With no home, all of it stays in the cursor, under a tighter bound. */
  constructor(seams: Seams, home: MemoryHome | null) {
    this.#seams = seams;
    this.#home = home;
    this.bound = home ? MEMORY_ON_DISK : MEMORY_IN_CURSOR;
  }

  /** When the route's cursor was last written; null with no home. */
  lastPassMs(): number | null {
    const route = this.#home && dirname(this.#home.directory);
    return route === null ? null : this.#seams.files.stat(`${route}/cursor.json`)?.mtimeMs ?? null;
  }

  /** Of one log, or of several in a row. Null if a file of the memory is missing or damaged. */
  recall(logs: readonly Remembered[], room = 0): OldLines | null {
    const hashes = new LineHashes(logs.reduce((sum, log) => sum + countOf(log), room));
    for (const { file, recent } of logs) {
      if (file && !this.#load(file, hashes.extend(file.count))) return null;
      hashes.append(fromText(recent));
    }
    const bad = new LineHashes().append(concat(logs.map(badLinesOf)));
    const badKeys = keysOf(bad);
    const wasParked = (index: number): boolean =>
      badKeys.has(hashes.key(index)) || this.#parked().has(hashes.key(index));
    return { hashes, wasParked };
  }

  /** Adds lines. What it writes is synced, and counts only once a cursor holds the result. */
  add(log: Remembered, added: LineHashes): Remembered {
    if (added.count === 0) return log;
    const recent = [fromText(log.recent), added.bytes()];
    const count = countOf(log) + added.count;
    const { file } = log;
    if (file && count <= this.bound.maxLines) {
      if (count - file.count <= MAX_RECENT_LINES) {
        return { ...log, recent: toText(concat(recent)) };
      }
      if (this.#append(file, recent)) {
        const crc = recent.reduce((sum, part) => this.#seams.hash.crc32(part, sum), file.crc);
        return { ...log, file: { name: file.name, count, crc }, recent: "" };
      }
    }
    // If it is damaged, one block that no file has stands for what it held.
    const all = this.recall([log], added.count)?.hashes ?? new LineHashes().append(NO_SUCH_BLOCK);
    return { ...this.#storeFolded(all.append(added.bytes())), bad: log.bad };
  }

  /** A new memory of `count` hashes. Each part is good only until the next. */
  store(count: number, parts: Iterable<Uint8Array>): Remembered {
    if (count > this.bound.maxLines || !this.#home || count <= MAX_RECENT_LINES) {
      const all = new LineHashes(count);
      for (const part of parts) all.append(part);
      return count > this.bound.maxLines ? this.#storeFolded(all) : { recent: toText(all.bytes()) };
    }
    const { files, hash, random } = this.#seams;
    const { directory } = this.#home;
    if (!this.#hasWritten) {
      unless("EEXIST", () => files.makeDirectory(directory));
      syncPath(files, dirname(directory));
    }
    this.#hasWritten = true;
    const name = random.hex(8);
    let crc = 0;
    function* summed(): Generator<Uint8Array> {
      for (const part of parts) {
        crc = hash.crc32(part, crc);
        yield part;
      }
    }
    writeSynced(files, `${directory}/${name}`, summed());
    syncPath(files, directory);
    return { file: { name, count, crc }, recent: "" };
  }

  /** Call once `next` has replaced `last`. It removes the files that no entry needs. */
  sweep(last: Cursor, next: Cursor): void {
    const needed = fileNamesIn(next);
    if (!this.#home || !this.#hasWritten && fileNamesIn(last).size === needed.size) return;
    const { files } = this.#seams;
    const { directory } = this.#home;
    for (const name of unless("ENOENT", () => files.names(directory)) ?? []) {
      if (!needed.has(name)) removeIfThere(files, `${directory}/${name}`);
    }
  }

  #storeFolded(lines: LineHashes): Remembered {
    if (lines.count > this.bound.maxLines) fold(lines, this.bound);
    const stored = this.store(lines.count, [lines.bytes()]);
    lines.free();
    return stored;
  }

  #load({ name, crc }: NonNullable<Remembered["file"]>, into: Uint8Array): boolean {
    if (!this.#home) return false;
    const { files, hash } = this.#seams;
    const path = `${this.#home.directory}/${name}`;
    const bytes = unless(
      "ENOENT",
      () => withFile(files, path, "read", (file) => readFully(file, into, 0)),
    );
    return bytes?.length === into.length && hash.crc32(into, 0) === crc;
  }

  /** Past the count, a file holds only what a crash left there. False if it is missing. */
  #append({ name, count }: NonNullable<Remembered["file"]>, parts: Uint8Array[]): boolean {
    const path = `${this.#home?.directory}/${name}`;
    return this.#home !== null &&
      unless("ENOENT", () =>
          withFile(this.#seams.files, path, "update", (file) => {
            let position = count * HASH_BYTES;
            for (const part of parts) {
              writeFully(file, part, position);
              position += part.length;
            }
            file.sync();
            return true;
          })) === true;
  }

  #parked(): Set<string> {
    if (this.#parkedKeys) return this.#parkedKeys;
    const hashes = new LineHashes();
    for (const record of this.#home?.parkedRecords() ?? []) hashes.add(record, 0, record.length);
    return this.#parkedKeys = keysOf(hashes);
  }
}

export const NO_LINES: Remembered = { recent: "" };

/** Notes lines that were set aside as they were read. They are remembered even once discarded. */
export function withBadLines(log: Remembered, bad: readonly Uint8Array[]): Remembered {
  const newest = concat([badLinesOf(log), ...bad]).slice(-REMEMBERED_BAD_LINES * HASH_BYTES);
  return newest.length === 0 ? log : { ...log, bad: toText(newest) };
}

export function badLinesOf({ bad = "" }: Remembered): Uint8Array {
  return fromText(bad);
}

function countOf({ file, recent }: Remembered): number {
  return (file?.count ?? 0) + fromText(recent).length / HASH_BYTES;
}

function keysOf(hashes: LineHashes): Set<string> {
  return new Set(Array.from({ length: hashes.count }, (_, index) => hashes.key(index)));
}

function fileNamesIn({ files, retired = [] }: Cursor): Set<string> {
  const names = new Set<string>();
  for (const { lines, borrowed = [] } of [...files, ...retired]) {
    for (const log of [lines, ...borrowed]) if (log?.file) names.add(log.file.name);
  }
  return names;
}

/** In base64. That of `@std/encoding` does not run on Node 20. */
function toText(hashes: Uint8Array): string {
  return btoa(String.fromCharCode(...hashes));
}

function fromText(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}
