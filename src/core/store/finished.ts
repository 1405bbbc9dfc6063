/** Whether a route has finished with a file, so that for its sake the file could go. */
import type { SpoolFile } from "../files/listing.ts";
import { Patterns } from "../files/names.ts";
import type { CursorEntry } from "../identity/cursor.ts";
import { readOpenBatches } from "./batches/open_batches.ts";
import { parkedFileNames, readParked } from "./parked.ts";
import type { LockedRoute } from "./route/route.ts";

/** Inodes above 2^53 may share an id, so the name is a part of it. */
export function entryKey({ id, name }: Pick<CursorEntry, "id" | "name">): string {
  return `${id}/${name}`;
}

/** The test takes a file, and the length of its content. */
export function finishedBy(route: LockedRoute): (file: SpoolFile, size: number) => boolean {
  const { cursor } = route.readProgress();
  const { reading } = route.readSettings();
  const open = readOpenBatches(route);
  const sources = open.flatMap(({ marks }) => marks.ledger.header.sources);
  const inWork = new Set(sources.flatMap(({ id, file }) => [id, file]));
  const entries = new Map(cursor.files.map((entry) => [entryKey(entry), entry]));
  const patterns = route.state.spool.file === null && Patterns.forDirectory(reading.include ?? []);
  const holdsOnlyCopy = (entry: CursorEntry): boolean =>
    entry.referenced === true &&
    (open.length > 0 || parkedFileNames(route).some((name) => readParked(route, name).partial > 0));

  return ({ name, family, stat }, size) => {
    const entry = entries.get(entryKey({ name, id: stat.id }));
    if (!entry) return patterns && patterns.placePath(name) === null;
    const isAsRead = entry.size === size && (entry.writtenMs ?? stat.mtimeMs) === stat.mtimeMs;
    return isAsRead && entry.offset === size && !inWork.has(entry.id) && !inWork.has(family) &&
      !holdsOnlyCopy(entry);
  };
}
