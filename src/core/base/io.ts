/** Whole reads, whole writes and durable writes, on top of the `Files` seam. */
import { dirname } from "@std/path";
import { unless } from "./errors.ts";
import { KiB, LOCK_WAIT_MS } from "./limits.ts";
import { ProblemError } from "./problems.ts";
import type { Files, Lock, OpenFile, OpenMode, Seams } from "./seams.ts";
import { NEWLINE } from "./text.ts";

export const TEMPORARY = ".tmp";

export function withFile<T>(
  files: Files,
  path: string,
  mode: OpenMode,
  use: (file: OpenFile) => T,
): T {
  return closing(files.open(path, mode), use);
}

export function closing<T>(file: OpenFile, use: (file: OpenFile) => T): T {
  try {
    return use(file);
  } finally {
    file.close();
  }
}

/** Fills `into` unless the file ends first, and returns the filled part. */
export function readFully(file: OpenFile, into: Uint8Array, position: number): Uint8Array {
  let filled = 0;
  while (filled < into.length) {
    const count = file.read(into.subarray(filled), position + filled);
    if (count === 0) break;
    filled += count;
  }
  return into.subarray(0, filled);
}

/** The file in pieces. Each is a view of `buffer`, good until the next. */
export function* chunksOf(file: OpenFile, buffer: Uint8Array, from = 0): Generator<Uint8Array> {
  for (let position = from;;) {
    const chunk = readFully(file, buffer, position);
    if (chunk.length === 0) return;
    position += chunk.length;
    yield chunk;
  }
}

/** Gives a function that reads from any offset to the end of its line, newline included. */
export function lineReader(file: OpenFile): (offset: number) => Uint8Array {
  let last: { start: number; bytes: Uint8Array } = { start: 0, bytes: new Uint8Array() };
  return (offset) => {
    for (let size = 16 * KiB;; size *= 4) {
      const at = offset - last.start;
      const end = at < 0 ? 0 : last.bytes.indexOf(NEWLINE, at) + 1;
      if (end > 0) return last.bytes.subarray(at, end);
      last = { start: offset, bytes: readFully(file, new Uint8Array(size), offset) };
      if (last.bytes.length < size && !last.bytes.includes(NEWLINE)) return last.bytes;
    }
  };
}

/** Writes the first `length` of `bytes` at `position`, or at the end if that is null. */
export function writeFully(
  file: OpenFile,
  bytes: Uint8Array,
  position: number | null,
  length: number = bytes.length,
): void {
  for (let done = 0; done < length;) {
    done += file.write(bytes, done, length, position === null ? null : position + done);
  }
}

/** Syncs a directory's entries, or a file that someone else wrote. */
export function syncPath(files: Files, path: string): void {
  withFile(files, path, "read", (file) => file.sync());
}

/** Writes and syncs a file that nothing refers to yet. Its directory is the caller's to sync. */
export function writeSynced(
  files: Files,
  path: string,
  parts: Iterable<Uint8Array>,
  mode: "create" | "update" = "create",
): void {
  try {
    withFile(files, path, mode, (file) => {
      writeParts(file, parts, mode);
      file.sync();
    });
  } catch (error) {
    // On a full disk, half a file would use up the room that the remedy needs.
    removeIfThere(files, path);
    throw error;
  }
}

function writeParts(file: OpenFile, parts: Iterable<Uint8Array>, mode: "create" | "update"): void {
  let size = 0;
  for (const part of parts) {
    writeFully(file, part, size);
    size += part.length;
  }
  if (mode === "update") file.truncate(size);
}

/** Replaces a file so that any crash leaves the old one or the new one. */
export function writeDurably(files: Files, path: string, parts: Iterable<Uint8Array>): void {
  writeSynced(files, path + TEMPORARY, parts);
  files.rename(path + TEMPORARY, path);
  syncPath(files, dirname(path));
}

export function removeIfThere(files: Files, path: string): void {
  unless("ENOENT", () => files.remove(path));
}

export function removeTree(files: Files, path: string): void {
  if (files.stat(path)?.kind === "directory") {
    for (const name of files.names(path)) removeTree(files, `${path}/${name}`);
  }
  removeIfThere(files, path);
}

export function makeDirectories(files: Files, path: string): void {
  if (files.stat(path) !== null) return;
  makeDirectories(files, dirname(path));
  unless("EEXIST", () => files.makeDirectory(path));
}

/** The directories above `path` on its own file system, nearest first. */
function* ancestorsOf(files: Files, path: string): Generator<string> {
  const device = files.stat(path)?.device;
  for (
    let at = path;
    at !== dirname(at) && files.stat(dirname(at))?.device === device;
    at = dirname(at)
  ) {
    yield dirname(at);
  }
}

/** Makes the way to `path` durable. Whoever made any part of it may have been killed too soon. */
export function syncAncestors(files: Files, path: string): void {
  for (const above of ancestorsOf(files, path)) unless("EACCES", () => syncPath(files, above));
}

/** Off the event loop, if the seams can. So are the others whose names end in `Async`. */
export async function syncAsync(file: OpenFile): Promise<void> {
  await (file.syncAsync ? file.syncAsync() : file.sync());
}

export async function withFileAsync<T>(
  file: OpenFile,
  use: (file: OpenFile) => Promise<T>,
): Promise<T> {
  try {
    return await use(file);
  } finally {
    file.close();
  }
}

export async function writeSyncedAsync(
  files: Files,
  path: string,
  parts: Iterable<Uint8Array>,
  mode: "create" | "update",
): Promise<void> {
  try {
    await withFileAsync(files.open(path, mode), (file) => {
      writeParts(file, parts, mode);
      return syncAsync(file);
    });
  } catch (error) {
    removeIfThere(files, path);
    throw error;
  }
}

export async function syncPathAsync(files: Files, path: string): Promise<void> {
  await withFileAsync(files.open(path, "read"), syncAsync);
}

export async function syncAncestorsAsync(files: Files, path: string): Promise<void> {
  for (const above of ancestorsOf(files, path)) {
    const directory = unless("EACCES", () => files.open(above, "read"));
    if (directory) await withFileAsync(directory, syncAsync);
  }
}

export async function* chunksOfAsync(
  file: OpenFile,
  buffer: Uint8Array,
): AsyncGenerator<Uint8Array> {
  for (let position = 0, count;; position += count) {
    count = await (file.readAsync?.(buffer, position) ?? file.read(buffer, position));
    if (count === 0) return;
    yield buffer.subarray(0, count);
  }
}

/** Makes a directory that survives a power cut. */
export function ensureDirectory(files: Files, path: string): void {
  makeDirectories(files, path);
  syncAncestors(files, path);
}

/** Polls for a lock; null if it is still held after `waitMs`. */
export async function waitForLock(
  { files, clock }: Seams,
  path: string,
  waitMs: number,
): Promise<Lock | null> {
  const deadline = clock.monotonicMs() + waitMs;
  for (let pauseMs = 1;; pauseMs = Math.min(pauseMs * 2, 16)) {
    const lock = files.tryLock(path);
    if (lock || clock.monotonicMs() >= deadline) return lock;
    await clock.sleep(pauseMs);
  }
}

export async function withLock<T>(
  seams: Seams,
  path: string,
  action: () => T | Promise<T>,
): Promise<T> {
  const lock = await waitForLock(seams, path, LOCK_WAIT_MS);
  if (!lock) throw new ProblemError(path, "lock_timeout", `Held for over ${LOCK_WAIT_MS / 1000} s`);
  try {
    return await action();
  } finally {
    lock.release();
  }
}
