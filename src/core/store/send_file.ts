/** The files that `send` appends to. */
import { SpoolboxError } from "../base/errors.ts";
import { readFully, syncAncestorsAsync, syncAsync, withLock, writeFully } from "../base/io.ts";
import { SEND_FILE_BYTES } from "../base/limits.ts";
import { asSpoolboxError } from "../base/problems.ts";
import type { OpenFile, Seams } from "../base/seams.ts";
import { NEWLINE } from "../base/text.ts";
import { openInSpool } from "../files/confinement.ts";
import { sendFileName, sendFileNumber } from "../files/names.ts";
import { defineSpool } from "../files/spool.ts";
import type { StateDirectory } from "./route/directory.ts";

/** The files are private, so one that root made could never be read by the owner's drain. */
export function checkMaySend({ seams, spool, path }: StateDirectory): void {
  if (seams.users.uid !== 0) return;
  // Root may own a directory that it shares with the user who drains it.
  const owner = seams.files.stat(spool.directory)?.uid || seams.files.stat(path)?.uid;
  if (!owner) return;
  throw new SpoolboxError(
    "foreign_spool",
    `${spool.directory} is the spool of user ${owner}, who could not read what root queues. ` +
      `Run send as that user, for example with \`sudo -u '#${owner}'\`.`,
  );
}

/** Lines may have been written, and were not synced. */
export class SyncError extends SpoolboxError {
  constructor(cause: unknown) {
    const { code, message } = asSpoolboxError(cause);
    super(code, message, 1);
  }
}

/**
 * Appends whole lines to the newest file of a directory in the spool, and syncs them.
 *
 * @param queued Told how much is durable. After a failed write that may be only a part.
 */
export async function appendToSendFile(
  state: StateDirectory,
  directory: string,
  lines: Uint8Array,
  queued: (written: Uint8Array) => void,
): Promise<void> {
  const { seams, spool } = state;
  const below = directory.slice(spool.directory.length + 1) || ".";
  // A task can write in its scope, so no symlink that it leaves there may be followed.
  const opened = openInSpool(defineSpool(seams, spool, {}), below, "directory");
  let file: OpenFile | undefined;
  let done = 0;
  try {
    await withLock(seams, opened.pathBelow("."), async () => {
      file = seams.files.open(newestPath(seams, opened), "append");
      const { size } = file.stat();
      if (size === 0) {
        // Before the first byte, so that a file with anything in it has a durable name.
        await syncAsync(opened);
        await syncAncestorsAsync(seams.files, directory);
      }
      const last = size === 0 ? NEWLINE : readFully(file, new Uint8Array(1), size - 1)[0];
      if (last !== NEWLINE) writeFully(file, Uint8Array.of(NEWLINE), null);
      try {
        writeFully(file, lines, null);
        done = lines.length;
      } catch (error) {
        // A call that fails may have written a part first.
        done = sizeAfterWrite(file) - size - Number(last !== NEWLINE);
        throw error;
      }
    });
  } finally {
    // The lock is free by now, or a process that never stops sending would keep all others out.
    try {
      if (done > 0) {
        await syncAsync(file!).catch((error) => Promise.reject(new SyncError(error)));
        // What was written will be read, and a line that lacks only its newline is whole.
        queued(lines.subarray(0, done + 1));
      }
    } finally {
      file?.close();
      opened.close();
    }
  }
}

function sizeAfterWrite(file: OpenFile): number {
  try {
    return file.stat().size;
  } catch (error) {
    throw new SyncError(error);
  }
}

function newestPath({ files, users }: Seams, directory: OpenFile): string {
  const numbers = files.names(directory.pathBelow(".")).map((name) => sendFileNumber(name) ?? 0);
  const newest = numbers.reduce((a, b) => Math.max(a, b), 1);
  const stat = files.stat(directory.pathBelow(sendFileName(newest)));
  const isOthers = users.uid !== 0 && stat?.uid !== users.uid;
  const needsNew = stat &&
    (isOthers || stat.kind !== "file" || stat.links > 1 || stat.size >= SEND_FILE_BYTES);
  return directory.pathBelow(sendFileName(newest + (needsNew ? 1 : 0)));
}
