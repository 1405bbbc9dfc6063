import { dirname } from "@std/path";
import type { Attachment } from "../base/destination.ts";
import { makeDirectories, removeTree, withFile, writeFully } from "../base/io.ts";
import type { Files } from "../base/seams.ts";

/** Writes copies of the files below `directory`, unsynced, and gives their paths. */
export function writeOut(
  files: Files,
  directory: string,
  attached: readonly Attachment[],
): string[] {
  removeTree(files, directory);
  makeDirectories(files, directory);
  return attached.map(({ path, chunks }) => {
    const full = `${directory}/${path}`;
    makeDirectories(files, dirname(full));
    withFile(files, full, "create", (file) => {
      for (const chunk of chunks()) writeFully(file, chunk, null);
    });
    return full;
  });
}
