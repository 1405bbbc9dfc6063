/**
 * A file as a destination. It is in the core because it is part of the crash protocol: each
 * request's place in the file is synced first, so recovery can see what became of it.
 */
import { dirname } from "@std/path";
import { checksum } from "../../base/checksum.ts";
import {
  DELIVERED,
  type Destination,
  type FilePosition,
  type Refusal,
} from "../../base/destination.ts";
import { errnoOf, messageOf } from "../../base/errors.ts";
import {
  readFully,
  syncAsync,
  syncPath,
  waitForLock,
  withFile,
  withLock,
  writeFully,
} from "../../base/io.ts";
import { FINGERPRINT_BYTES } from "../../base/limits.ts";
import type { Lock, OpenFile, Seams } from "../../base/seams.ts";
import { NEWLINE } from "../../base/text.ts";

/** Appends to the regular file at the real path `path`, making it if need be. */
export function fileDestination(seams: Seams, path: string, timeoutSeconds: number): Destination {
  const { files } = seams;
  let open: { file: OpenFile; lock: Lock; position: FilePosition } | null = null;
  let durableId: string | null = null;

  const close = (): void => {
    open?.file.close();
    open?.lock.release();
    open = null;
  };

  /** Trying again costs nothing here, so a later pass need not wait. */
  const refusal = (error: unknown): Refusal => {
    if (errnoOf(error) === null) throw error;
    return { kind: "misconfigured", detail: messageOf(error), retryAfterSeconds: 0 };
  };

  const prepare = async (): Promise<Refusal | null> => {
    if ((files.stat(path)?.kind ?? "file") !== "file") {
      return { kind: "misconfigured", detail: "It is not a regular file; for a pipe use --to -" };
    }
    const file = files.open(path, "append");
    let lock: Lock | null = null;
    try {
      lock = await waitForLock(seams, path, timeoutSeconds * 1000);
      if (!lock) return { kind: "unavailable", detail: "Another process keeps it locked" };
      const { id } = file.stat();
      // It was rotated while we waited; the caller asks again.
      if (files.stat(path)?.id !== id) return null;
      if (id !== durableId) syncPath(files, dirname(path));
      durableId = id;
      const last = bytesBefore(file, file.stat().size).at(-1) ?? NEWLINE;
      if (last !== NEWLINE) writeFully(file, Uint8Array.of(NEWLINE), null);
      const { size, mtimeMs } = file.stat();
      const before = checksum(bytesBefore(file, size));
      open = { file, lock, position: { path, id, offset: size, mtimeMs, before } };
      return null;
    } finally {
      if (!open) {
        file.close();
        lock?.release();
      }
    }
  };

  return {
    identity: `file:${path}`,
    label: `file:${path}`,
    defaultBatch: Infinity,
    prepare: () => open ? null : prepare().catch(refusal),
    position: () => open!.position,
    async send({ body }) {
      const { file, position } = open!;
      try {
        writeFully(file, body, null);
        await syncAsync(file);
        return DELIVERED;
      } catch (error) {
        const refused = refusal(error);
        const held = heldPart(file, position, body);
        // Only our own bytes may be cut. Otherwise the next pass finds out what happened.
        if (held === null || file.stat().size !== position.offset + held) throw error;
        file.truncate(position.offset);
        file.sync();
        return refused;
      } finally {
        close();
      }
    },
    close,
  };
}

/** Finds out what became of an append that was cut off, and finishes one that was begun. */
export async function reconcileAppend(
  seams: Seams,
  position: FilePosition,
  body: Uint8Array,
): Promise<"delivered" | "unavailable" | "unknown"> {
  const { files } = seams;
  const { path, offset } = position;
  if (files.stat(path)?.id !== position.id) return "unknown";
  return await withLock(seams, path, () =>
    withFile(files, path, "update", (file) => {
      const held = heldPart(file, position, body);
      if (held === null) return "unknown";
      if (held === 0) {
        // An empty file that has been written to since may have been read and emptied again.
        return offset > 0 || file.stat().mtimeMs === position.mtimeMs ? "unavailable" : "unknown";
      }
      // Written again, not just synced: the first sync may be the one that failed.
      writeFully(file, body, offset, held);
      withFile(files, path, "append", (end) => writeFully(end, body.subarray(held), null));
      file.sync();
      return "delivered";
    }));
}

/**
 * How much of `body` is at its place, counting the NULs that a power cut leaves. Null if the file
 * has been replaced or cut, or if anyone else's bytes are there.
 */
function heldPart(file: OpenFile, position: FilePosition, body: Uint8Array): number | null {
  const { id, size } = file.stat();
  if (id !== position.id || size < position.offset) return null;
  if (checksum(bytesBefore(file, position.offset)) !== position.before) return null;
  const there = readFully(file, new Uint8Array(body.length), position.offset);
  return there.every((byte, at) => byte === body[at] || byte === 0) ? there.length : null;
}

function bytesBefore(file: OpenFile, offset: number): Uint8Array {
  const length = Math.min(offset, FINGERPRINT_BYTES);
  return readFully(file, new Uint8Array(length), offset - length);
}
