/** Listing scopes, and removing one whose task has ended. */
import { dirname, relative } from "@std/path";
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
import { forgetEntries } from "../protocol/housekeeping.ts";
import { contentOf, readOpenBatches } from "../store/batches/open_batches.ts";
import { type Candidate, finishedBy } from "../store/finished.ts";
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
  const state = new StateDirectory(seams, spool, options.state, options.otherRoutes);
  if (name === ROOT_SCOPE) return await unregisterScope(state, name);
  checkScope(state, name);
  const child = scopeNames(state).find((other) => other.startsWith(`${name}/`));
  if (child) {
    throw new SpoolboxError("not_empty", `Scope ${name} has a child. Remove ${child} first.`, 1);
  }

  const { files } = seams;
  const { records } = directoriesOf(state, name);
  const own = dirname(records);
  const routes = routesOf(state);
  const remove = async (): Promise<void> => {
    const held = filesBelow(state, relative(state.spool.directory, own));
    if (!options.force) await checkFinished(state, name, held, routes);
    removeTree(files, own);
    unless("ENOENT", () => syncPath(files, dirname(own)));
    const gone = held.map(({ name, stat }) => ({ name, id: stat.id }));
    for (const route of gone.length > 0 ? routes : []) {
      await route.locked((locked) => forgetEntries(locked, gone));
    }
  };
  // `send` holds this lock while it appends.
  await (files.stat(records)?.kind === "directory" ? withLock(seams, records, remove) : remove());
  await unregisterScope(state, name);
}

/** Under any name, since each route has its own patterns. */
function filesBelow(state: StateDirectory, name: string): Candidate[] {
  const { files } = state.seams;
  const path = `${state.spool.directory}/${name}`;
  const stat = files.stat(path);
  if (stat?.kind !== "directory") return stat?.size ? [{ name, family: name, stat }] : [];
  return files.names(path).flatMap((each) => filesBelow(state, `${name}/${each}`));
}

async function checkFinished(
  state: StateDirectory,
  scope: string,
  held: Candidate[],
  routes: Route[],
): Promise<void> {
  const refuse = (what: string): never => {
    throw new SpoolboxError("not_empty", `Scope ${scope} has ${what}`, 1);
  };
  const remedy = "Drain them, or pass --force to lose them.";
  if (held.some(({ name }) => name.split("/")[2] === "records")) {
    if (routes.length === 0) refuse(`records that no route has read. ${remedy}`);
    const late = state.configRoutes.find((name) => !routes.some((route) => route.name === name));
    if (late !== undefined) {
      refuse(`records, and the config's route ${late} has not started. ${remedy}`);
    }
  }
  for (const route of routes) {
    await route.locked((locked) => {
      const hasFinished = finishedBy(locked);
      // A retry's batch comes from no file.
      const isInBatch = readOpenBatches(route).map((open) => contentOf(route, open))
        .some(({ notes, setAside }) => [...notes, ...setAside].some((n) => n?.scope === scope));
      if (isInBatch || !held.every((file) => hasFinished(file))) {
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
