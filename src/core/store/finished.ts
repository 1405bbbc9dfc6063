/** Whether a route has finished with a file, and so would let it be deleted. */
import { dirname } from "@std/path";
import type { SpoolFile } from "../files/listing.ts";
import { isCompressedName, Patterns } from "../files/names.ts";
import type { CursorEntry } from "../identity/cursor.ts";
import { readOpenBatches } from "./batches/open_batches.ts";
import { parkedFileNames, readParked } from "./parked.ts";
import { type LockedRoute, unmetNeeds } from "./route/route.ts";

/** Inodes above 2^53 may share an id, so the name is a part of it. */
export function entryKey({ id, name }: Pick<CursorEntry, "id" | "name">): string {
  return `${id}/${name}`;
}

export type Candidate = Pick<SpoolFile, "name" | "family" | "stat">;

/** The test takes a file, and the length of its content if that has been measured. */
export function finishedBy(route: LockedRoute): (file: Candidate, size?: number) => boolean {
  const { seams: { files }, state: { spool } } = route;
  const { cursor, skipped } = route.readProgress();
  const settings = route.readSettings();
  // If an option has a misspelt field, the files are all that is left of what it skipped.
  if (unmetNeeds(settings).length > 0 || settings.isRemade && skipped) return () => false;
  const { reading: { include = [] }, otherIncludes = [] } = settings;
  const open = readOpenBatches(route);
  const sources = open.flatMap(({ marks }) => marks.ledger.header.sources);
  const inWork = new Set(sources.flatMap(({ id, file }) => [id, file]));
  const entries = new Map(cursor.files.map((entry) => [entryKey(entry), entry]));
  const patterns = [include, ...otherIncludes].map(Patterns.forDirectory);
  const ids = new Set(cursor.files.map(({ id }) => id));
  let unsettled: Set<string> | undefined;
  // The route follows a.jsonl out of its patterns: to a.done by its id, to a.done.gz by its content.
  const mayFollow = ({ name, stat }: Candidate): boolean => {
    unsettled ??= new Set(
      cursor.files.filter(({ name, id }) => files.stat(`${spool.directory}/${name}`)?.id !== id)
        .map(({ name }) => dirname(name)),
    );
    return ids.has(stat.id) || unsettled.has(dirname(name));
  };
  const holdsOnlyCopy = (entry: CursorEntry): boolean =>
    entry.referenced === true &&
    (open.length > 0 || parkedFileNames(route).some((name) => readParked(route, name).partial > 0));

  return (file, measured) => {
    const { name, family, stat } = file;
    const entry = entries.get(entryKey({ name, id: stat.id }));
    if (!entry) {
      return spool.file === null && !patterns.some((p) => p.placePath(name)) && !mayFollow(file);
    }
    const isPacked = isCompressedName(name) && entry.writtenMs === stat.mtimeMs;
    const size = measured ?? (isPacked ? entry.size : stat.size);
    const isAsRead = entry.size === size && (entry.writtenMs ?? stat.mtimeMs) === stat.mtimeMs;
    return isAsRead && entry.offset === size && !inWork.has(entry.id) && !inWork.has(family) &&
      !holdsOnlyCopy(entry);
  };
}
