import type { Attachment } from "../destination.ts";
import { unless } from "../errors.ts";
import { removeTree, withFile, writeFully } from "../io.ts";
import type { Files } from "../seams.ts";

/** Writes copies of the files below `directory`, unsynced, and gives their paths. */
export function writeOut(
  files: Files,
  directory: string,
  attached: readonly Attachment[],
): string[] {
  const make = (path: string): void => {
    if (files.stat(path) !== null) return;
    make(path.slice(0, path.lastIndexOf("/")));
    unless("EEXIST", () => files.makeDirectory(path));
  };
  removeTree(files, directory);
  make(directory);
  return attached.map(({ path, chunks }) => {
    const full = `${directory}/${path}`;
    make(full.slice(0, full.lastIndexOf("/")));
    withFile(files, full, "create", (file) => {
      for (const chunk of chunks()) writeFully(file, chunk, null);
    });
    return full;
  });
}
