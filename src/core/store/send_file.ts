/** The files that `send` appends to. */
import { SpoolboxError } from "../base/errors.ts";
import { readFully, syncAncestors, withFile, withLock, writeFully } from "../base/io.ts";
import { SEND_FILE_BYTES } from "../base/limits.ts";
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
  const { files, users } = seams;
  const below = directory.slice(spool.directory.length + 1) || ".";
  // A task can write in its scope, so no symlink that it leaves there may be followed.
  const opened = openInSpool(defineSpool(seams, spool, {}), below, "directory");
  try {
    await withLock(seams, opened.pathBelow("."), () => {
      const numbers = files.names(opened.pathBelow(".")).map((name) => sendFileNumber(name) ?? 0);
      const newest = numbers.reduce((a, b) => Math.max(a, b), 1);
      const stat = files.stat(opened.pathBelow(sendFileName(newest)));
      const isOthers = users.uid !== 0 && stat?.uid !== users.uid;
      const needsNew = stat &&
        (isOthers || stat.kind !== "file" || stat.links > 1 || stat.size >= SEND_FILE_BYTES);
      const path = opened.pathBelow(sendFileName(newest + (needsNew ? 1 : 0)));
      withFile(files, path, "append", (file) => {
        const { size } = file.stat();
        if (size === 0) {
          // Before the first byte, so that a file with anything in it has a durable name.
          opened.sync();
          syncAncestors(files, directory);
        }
        const last = size === 0 ? NEWLINE : readFully(file, new Uint8Array(1), size - 1)[0];
        if (last !== NEWLINE) writeFully(file, Uint8Array.of(NEWLINE), null);
        const start = file.stat().size;
        try {
          writeFully(file, lines, null);
        } finally {
          // What was written will be read, and a line that lacks only its newline is whole.
          const written = lines.subarray(0, file.stat().size - start + 1);
          file.sync();
          queued(written);
        }
      });
    });
  } finally {
    opened.close();
  }
}
