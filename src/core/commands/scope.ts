/** Listing scopes, and removing one whose task has ended. */
import {
  checkScope,
  directoriesOf,
  readScope,
  ROOT_SCOPE,
  scopeNames,
  type ScopeReport,
  unregisterScope,
} from "../attach/scopes.ts";
import { SpoolboxError, unless } from "../base/errors.ts";
import { removeTree, syncPath, withLock } from "../base/io.ts";
import type { Seams } from "../base/seams.ts";
import { listSpool, type SpoolFile } from "../files/listing.ts";
import { Patterns, scopeOfFile } from "../files/names.ts";
import { defineSpool } from "../files/spool.ts";
import { forgetEntries } from "../protocol/housekeeping.ts";
import { finishedBy } from "../store/finished.ts";
import { parkedFileNames, parkedRecords } from "../store/parked.ts";
import { StateDirectory } from "../store/route/directory.ts";
import { type Route, routesOf } from "../store/route/route.ts";
import type { ListOptions, RemoveOptions } from "./route.ts";

/** One scope of a list. */
export interface ScopeSummary extends Omit<ScopeReport, "scope"> {
  /** Its name. */
  name: string;
}

export function listScopes(seams: Seams, spool: string, options: ListOptions): ScopeSummary[] {
  const state = new StateDirectory(seams, spool, options.state);
  return (state.exists() ? scopeNames(state).sort() : []).flatMap((name) => {
    const registration = readScope(state, name);
    return registration ? [{ name, ...directoriesOf(state, name), ...registration }] : [];
  });
}

/** Removes its grants and its directories, with the files that its task left there. */
export async function removeScope(
  seams: Seams,
  spool: string,
  name: string,
  options: RemoveOptions,
): Promise<void> {
  const state = new StateDirectory(seams, spool, options.state);
  if (name === ROOT_SCOPE) return await unregisterScope(state, name);
  checkScope(state, name);
  const child = scopeNames(state).find((other) => other.startsWith(`${name}/`));
  if (child) {
    throw new SpoolboxError("not_empty", `Scope ${name} has a child. Remove ${child} first.`, 1);
  }

  const { files } = seams;
  const { records } = directoriesOf(state, name);
  const own = records.slice(0, records.lastIndexOf("/"));
  const routes = routesOf(state);
  const remove = async (): Promise<void> => {
    const held = await recordFilesOf(state, name);
    if (!options.force) await checkFinished(name, held, routes);
    removeTree(files, own);
    unless("ENOENT", () => syncPath(files, own.slice(0, own.lastIndexOf("/"))));
    const gone = held.map(({ name, stat }) => ({ name, id: stat.id }));
    for (const route of gone.length > 0 ? routes : []) {
      await route.locked((locked) => forgetEntries(locked, gone));
    }
  };
  // `send` holds this lock while it appends.
  await (files.stat(records)?.kind === "directory" ? withLock(seams, records, remove) : remove());
  await unregisterScope(state, name);
}

async function recordFilesOf(state: StateDirectory, scope: string): Promise<SpoolFile[]> {
  const spool = {
    ...defineSpool(state.seams, state.spool, {}),
    patterns: Patterns.forScope(scope),
  };
  const { files, problems: [problem] } = await listSpool(spool, []);
  if (problem) throw new SpoolboxError(problem.reason, `${problem.path}: ${problem.message}`, 1);
  return files.filter(({ name, stat }) => scopeOfFile(name) === scope && stat.size > 0);
}

async function checkFinished(scope: string, held: SpoolFile[], routes: Route[]): Promise<void> {
  const refuse = (what: string): never => {
    throw new SpoolboxError("not_empty", `Scope ${scope} has ${what}`, 1);
  };
  const remedy = "Drain them, or pass --force to lose them.";
  if (routes.length === 0 && held.length > 0) refuse(`records that no route has read. ${remedy}`);
  for (const route of routes) {
    await route.locked((locked) => {
      const hasFinished = finishedBy(locked);
      if (!held.every((file) => hasFinished(file, file.stat.size))) {
        refuse(`records that route ${route.name} has not finished. ${remedy}`);
      }
      // A retry may need the scope's files and grants.
      const hasParked = parkedFileNames(route).some((name) =>
        [...parkedRecords(route, name)].some((record) => record.scope === scope)
      );
      if (hasParked) refuse("parked records. Resolve them, or pass --force.");
    });
  }
}
