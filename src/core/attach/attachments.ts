import { dirname } from "@std/path";
import type { Attachment } from "../base/destination.ts";
import { makeDirectories, removeTree, withFile, writeFully } from "../base/io.ts";
import type { Files } from "../base/seams.ts";
import type { Note } from "../records/record.ts";
import type { StateDirectory } from "../store/route/directory.ts";
import type { Route } from "../store/route/route.ts";
import { type Pin, preserve } from "./bundle_store.ts";
import { ScopedReader } from "./scope_reader.ts";
import { AttachError, listSources } from "./sources.ts";

/** Where a record's files are written out. Recovery removes what a killed owner leaves. */
export function filesDirectory(route: Route, batch: number, index: number): string {
  return `${route.directory("files")}/${batch}/${index}`;
}

/**
 * A record's files, verified, or the reason to park it. Paths that the record only names are
 * copied into a bundle first, so that they cannot change while they are sent.
 */
export async function openAttachments(
  state: StateDirectory,
  note: Note,
): Promise<{ files: Attachment[]; release(): void } | Pick<AttachError, "reason" | "detail">> {
  const reader = ScopedReader.for(state, note);
  let pin: Pin | null = null;
  try {
    if (!note.bundle) {
      pin = await preserve(state, reader, listSources(state, reader, note.attach ?? []));
    }
    return { files: reader.openBundle(pin?.bundle ?? note.bundle!), release: () => pin?.release() };
  } catch (error) {
    pin?.release();
    if (error instanceof AttachError) return { reason: error.reason, detail: error.detail };
    throw error;
  }
}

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
