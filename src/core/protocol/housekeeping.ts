/** Deletes spool files that nothing needs any more. */
import { basename, dirname } from "@std/path";
import { groupBy } from "../base/group_by.ts";
import { removeIfThere, syncPath } from "../base/io.ts";
import { KEPT_SCOPE_FILES, LEFT_ROUTE_SECONDS } from "../base/limits.ts";
import { type Problem, problem } from "../base/problems.ts";
import { plural } from "../base/text.ts";
import { openInSpool } from "../files/confinement.ts";
import { holdFor, listSpool, type SpoolFile } from "../files/listing.ts";
import { familiesOf, Patterns, possibleOriginals, scopeOfFile } from "../files/names.ts";
import type { Spool } from "../files/spool.ts";
import { Writers } from "../files/writers.ts";
import { stampOf } from "../identity/observe/examiner.ts";
import type { TrackedFile } from "../identity/survey/survey.ts";
import { entryKey, finishedBy } from "../store/finished.ts";
import { restoredProblems } from "../store/route/restored.ts";
import { type LockedRoute, type Route, routesOf, unmetNeeds } from "../store/route/route.ts";
import { spoolOf } from "../store/route_spool.ts";
import { noFieldProblems, unmetProblems } from "../store/route/no_field.ts";
import { includeFlags } from "./reading.ts";
import type { Feed } from "./take_in.ts";
import type { Tally } from "./tally.ts";

/** When the spool's files are deleted. */
export interface Deleting {
  /** Delete files that are this old, settled by every route, and not open. */
  deleteFinishedSeconds?: number | undefined;
}

/** `send`'s finished files always go. Others go only under `deleteFinishedSeconds`. */
export async function deleteFinished(tally: Tally, feed: Feed, options: Deleting): Promise<void> {
  const { state, seams } = tally.route;
  let deletable = oldAndRead(feed, options.deleteFinishedSeconds);
  if (deletable.length === 0) return;
  const others = routesOf(state).filter(({ name }) => name !== tally.route.name);
  const routes = [tally.route, ...others];

  for (const route of routes) {
    const hasFinished = await route.locked(finishedBy);
    const isFinished = groupBy(deletable, ({ file, entry }) => hasFinished(file, entry.size));
    const [yes = [], no = []] = [isFinished.get(true), isFinished.get(false)];
    const isUntried = (): boolean =>
      unmetNeeds(route.readSettings()).length > 0 && noFieldProblems(route).length === 0;
    if (route !== tally.route || isUntried()) {
      tally.report(blockedBy(route, no, options.deleteFinishedSeconds ?? LEFT_ROUTE_SECONDS));
    }
    deletable = yes;
  }
  // A route that was made since `routes` was listed has not been asked either.
  const unstarted = state.configRoutes.filter((name) => !routes.some((r) => r.name === name));
  if (unstarted.length > 0 && deletable.length > 0) {
    const cause = `Files that could otherwise go wait for the config's route ${
      unstarted[0]
    } to start`;
    const remedy = "Drain it once with --from start and this state, or take it out of the config.";
    return tally.report([problem(state.path, "not_deleted", cause, remedy)]);
  }

  const writers = new Writers(seams);
  deletable = deletable.filter(({ file }) => isLeftAlone(tally, writers, file));
  const deleted = withTheirCopies(deletable, feed.tracked).filter(({ file }) => {
    try {
      return deleteIfUnchanged(feed.spool, file);
    } catch (error) {
      const hold = holdFor(feed.spool, file.name, error);
      if (hold !== "changed") tally.report([hold]);
      return false;
    }
  });
  if (deleted.length === 0) return;
  tally.worked = true;
  await forget(feed, routes, deleted);
}

function oldAndRead({ tracked, spool }: Feed, minAgeSeconds: number | undefined): TrackedFile[] {
  const oldestMs = spool.seams.clock.nowMs() - (minAgeSeconds ?? Infinity) * 1000;
  const isLastOfSend = ({ file }: TrackedFile, i: number): boolean =>
    file.role === "send" && tracked[i + 1]?.file.family !== file.family;
  // The newest file saves the next `send` some syncs, but thousands of scopes must not keep one each.
  const spared = new Set([
    ...tracked.filter((t, i) => isLastOfSend(t, i) && scopeOfFile(t.file.name) === null),
    ...tracked.filter(isLastOfSend).sort((a, b) => b.file.stat.mtimeMs - a.file.stat.mtimeMs)
      .slice(0, KEPT_SCOPE_FILES),
  ]);
  return tracked.filter((each) => {
    const { file, entry } = each;
    const isOurs = file.role !== "outside" && !entry.wasSkipped;
    if (file.hold || !isOurs || entry.offset < entry.size || entry.size === 0) return false;
    // Records may yet be written over the NULs of a live file, with no change to its size or mtime.
    if (file.role === "live" && entry.size < file.stat.size && !entry.copyOf) return false;
    return file.role === "send" ? !spared.has(each) : file.stat.mtimeMs <= oldestMs;
  });
}

function blockedBy(route: Route, files: readonly TrackedFile[], seconds: number): Problem[] {
  const oldestMs = route.seams.clock.nowMs() - seconds * 1000;
  const old = files.filter(({ file }) => file.stat.mtimeMs <= oldestMs);
  const cause = `Route ${route.name} has not finished ${
    plural(old.length, "file")
  } that could otherwise go`;
  const settings = route.readSettings();
  if (old.length > 0 && unmetNeeds(settings).length > 0) {
    const { message } = unmetProblems(route, settings.reading, unmetNeeds(settings))[0]!;
    return [problem(route.path, "not_deleted", cause, message)];
  }
  const { reading: { include = [] }, otherIncludes = [] } = settings;
  const usual = Patterns.forDirectory(include);
  const passedOver = old.map(({ file }) => file.name).filter((name) => !usual.placePath(name));
  const other = otherIncludes.find((each) => {
    const patterns = Patterns.forDirectory(each);
    return passedOver.some((name) => patterns.placePath(name));
  });
  // A config's routes run side by side, so one is often a moment behind.
  if (old.length === 0 || !other && route.state.configRoutes.includes(route.name)) return [];
  const remedy = other &&
    `Drain it with ${includeFlags(other)}, or once with --retarget if it is not to read those.`;
  return [problem(route.path, "not_deleted", cause, remedy)];
}

/** A writer with a live file open would go on writing to it after it has lost its name. */
function isLeftAlone(tally: Tally, writers: Writers, { name, role, stat }: SpoolFile): boolean {
  if (role === "send") return true;
  if (writers.isOpen(stat)) return false;
  if (role !== "live" || writers.areOnlyUs(stat) || writers.areInSight(stat)) return true;
  tally.report([problem(
    dirname(`${tally.route.state.spool.directory}/${name}`),
    "not_deleted",
    `Live files that user ${stat.uid} may have open are kept, since its processes cannot be seen`,
    "Rotate them, or drain as that user.",
  )]);
  return false;
}

/** A copy and its original go together: once app.log is truncated, only its copy has its lines. */
function withTheirCopies(deletable: TrackedFile[], tracked: readonly TrackedFile[]): TrackedFile[] {
  const goes = new Set(deletable);
  const staying = tracked.filter((each) => !goes.has(each));
  const familiesWhere = (test: (each: TrackedFile) => unknown): Set<string> =>
    new Set(staying.filter(test).flatMap(({ file }) => familiesOf(file)));
  const copied = familiesWhere(({ entry }) => entry.copyOf);
  const unread = familiesWhere(({ entry }) => entry.offset < entry.size);
  return deletable.filter(({ file, entry }) =>
    !familiesOf(file).some((family) => copied.has(family) || entry.copyOf && unread.has(family))
  );
}

function deleteIfUnchanged(spool: Spool, file: SpoolFile): boolean {
  const { files } = spool.seams;
  const directory = openInSpool(spool, dirname(file.name), "directory");
  let lock = null;
  try {
    // `send` holds this lock while it appends.
    if (file.role === "send" && !(lock = files.tryLock(directory.pathBelow(".")))) return false;
    const path = directory.pathBelow(basename(file.name));
    const stat = files.stat(path);
    if (stat?.id !== file.stat.id || stampOf(stat) !== stampOf(file.stat)) return false;
    removeIfThere(files, path);
    return true;
  } finally {
    lock?.release();
    directory.close();
  }
}

/** They are forgotten at once, so that a new file with the same name and bytes counts as new. */
async function forget(feed: Feed, routes: Route[], deleted: TrackedFile[]): Promise<void> {
  const { spool } = feed;
  // If one was rotated at the last moment, its entry is still needed, to know the copy by.
  const known = new Set(feed.tracked.map(({ entry }) => entryKey(entry)));
  const { files } = await listSpool(spool, []);
  const appeared = files.filter(({ name, stat }) => !known.has(entryKey({ name, id: stat.id })));
  const stillNeeded = new Set(
    appeared.flatMap((f) => [f.stat.id, ...possibleOriginals(f.name, f)]),
  );
  const gone = deleted.filter(({ file: { name, family, stat } }) =>
    ![name, family, stat.id].some((each) => stillNeeded.has(each))
  );

  for (const name of new Set(deleted.map(({ file }) => dirname(file.name)))) {
    syncPath(spool.seams.files, `${spool.directory}/${name}`);
  }
  for (const route of routes) {
    await route.locked((locked) => forgetEntries(locked, gone.map((t) => t.entry)));
  }
}

export function forgetEntries(
  route: LockedRoute,
  gone: readonly { id: string; name: string }[],
): void {
  const keys = new Set(gone.map(entryKey));
  const progress = route.readProgress();
  const files = progress.cursor.files.filter((entry) => !keys.has(entryKey(entry)));
  // A copy of the state stays one, to be asked about by its own next pass.
  if (restoredProblems(route).length > 0) return;
  const { cursor } = route.writeProgress({ ...progress, cursor: { ...progress.cursor, files } });
  spoolOf(route, {}).memory.sweep(progress.cursor, cursor);
}
