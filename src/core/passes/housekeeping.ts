/** Deletes spool files that nothing needs any more. */
import { basename, dirname } from "@std/path";
import { removeIfThere, syncPath } from "../io.ts";
import { parkedFileNames, readParked } from "../outbox/parked.ts";
import { openInSpool } from "../spool/confinement.ts";
import type { CursorEntry } from "../spool/cursor.ts";
import { stampOf } from "../spool/examiner.ts";
import { holdFor, listSpool } from "../spool/listing.ts";
import { Patterns, possibleOriginals } from "../spool/names.ts";
import type { Spool } from "../spool/spool.ts";
import type { TrackedFile } from "../spool/survey.ts";
import { Route } from "../state/route.ts";
import { readOpenBatches } from "../outbox/open_batches.ts";
import type { Feed } from "./take_in.ts";
import type { Tally } from "./tally.ts";

/** Files that `send` has rolled past always go. Others go only if `minAgeSeconds` is given. */
export async function deleteFinished(
  tally: Tally,
  feed: Feed,
  minAgeSeconds: number | undefined,
): Promise<void> {
  const { state, seams: { clock, processes } } = tally.route;
  const oldestMs = clock.nowMs() - (minAgeSeconds ?? Infinity) * 1000;
  let doomed = feed.tracked.filter(({ file, entry }, i, all) =>
    // Without its original, a copy that waits would be taken for a new file.
    !file.hold && !entry.copies && entry.offset === entry.size &&
    (file.role === "send" ? all[i + 1]?.file.family === file.family : file.stat.mtimeMs <= oldestMs)
  );
  if (doomed.length === 0) return;

  const routes = state.routeNames().map((name) => new Route(state, name));
  for (const route of routes) doomed = doomed.filter(await route.locked(() => hasSettled(route)));
  const inUse = doomed.some(({ file }) => file.role !== "send") ? processes.openFiles() : null;
  const deleted = new Set<string>();
  for (const { file } of doomed) {
    if (file.role !== "send" && inUse?.has(file.stat.id)) continue;
    try {
      if (deleteIfUnchanged(feed.spool, file)) deleted.add(file.stat.id);
    } catch (error) {
      const hold = holdFor(feed.spool, file.name, error);
      if (hold !== "changed") tally.report([hold]);
    }
  }
  if (deleted.size === 0) return;

  // If one was rotated at the last moment, its entry is still needed, to know the copy by.
  const known = new Set(feed.tracked.map(({ file }) => file.stat.id));
  const { files: left } = await listSpool(feed.spool, []);
  const copied = new Set(
    left.flatMap((f) => known.has(f.stat.id) ? [] : possibleOriginals(f.name, f)),
  );
  for (const { file } of doomed) {
    if (copied.has(file.name) || copied.has(file.family)) deleted.delete(file.stat.id);
  }
  for (const { stat } of left) deleted.delete(stat.id);

  // The rest are forgotten at once, so that a new file with the same name and bytes counts as new.
  const directories = new Set(doomed.map(({ file }) => dirname(file.name)));
  for (const name of directories) syncPath(state.seams.files, `${feed.spool.directory}/${name}`);
  for (const route of routes) {
    await route.locked(() => {
      const progress = route.readProgress();
      const files = progress.cursor.files.filter((entry) => !deleted.has(entry.id));
      route.writeProgress({ ...progress, cursor: { ...progress.cursor, files } });
    });
  }
  tally.worked = true;
}

/** Call under the route's lock. Gives a test of whether the route has finished with a file. */
function hasSettled(route: Route): (tracked: TrackedFile) => boolean {
  const { cursor } = route.readProgress();
  const { reading } = route.readSettings();
  const open = readOpenBatches(route);
  const sources = open.flatMap(({ marks }) => marks.ledger.header.sources);
  const inWork = new Set(sources.flatMap(({ id, file }) => [id, file]));
  const entries = new Map(cursor.files.map((entry) => [entry.id, entry]));
  const patterns = route.state.spool.file === null && Patterns.forDirectory(reading.include ?? []);
  const holdsOnlyCopy = (entry: CursorEntry): boolean =>
    entry.referenced === true &&
    (open.length > 0 || parkedFileNames(route).some((name) => readParked(route, name).partial > 0));

  return ({ file, entry: ours }) => {
    const entry = entries.get(file.stat.id);
    if (!entry) return patterns && patterns.placePath(file.name) === null;
    return entry.offset === ours.offset && entry.print.hash === ours.print.hash &&
      !inWork.has(entry.id) && !inWork.has(file.family) && !holdsOnlyCopy(entry);
  };
}

function deleteIfUnchanged(spool: Spool, file: TrackedFile["file"]): boolean {
  const { files } = spool.seams;
  const directory = openInSpool(spool, dirname(file.name), "directory");
  try {
    const path = directory.pathBelow(basename(file.name));
    const stat = files.stat(path);
    if (stat?.id !== file.stat.id || stampOf(stat) !== stampOf(file.stat)) return false;
    removeIfThere(files, path);
    return true;
  } finally {
    directory.close();
  }
}
