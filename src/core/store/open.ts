/** Finding a route, and making one. */
import { SpoolboxError, usageError } from "../base/errors.ts";
import { suggestion } from "../base/suggestion.ts";
import { ensureDirectory, removeTree, syncPath, writeSynced } from "../base/io.ts";
import { seal } from "../base/sealed.ts";
import type { Files, Seams } from "../base/seams.ts";
import { START } from "../identity/cursor.ts";
import type { KnownSpool } from "../identity/lines/memory.ts";
import { cursorAtEnd } from "../identity/survey/end.ts";
import { EMPTY_RECEIPTS, RECEIPTS_INDEX } from "./receipts/receipts.ts";
import { defaultStatePath, noState, StateDirectory, type StateOptions } from "./route/directory.ts";
import {
  DEFAULT_ROUTE,
  newSettings,
  type Progress,
  type Reading,
  Route,
  ROUTE_DIRECTORIES,
  ROUTE_LOCKS,
  sealSettings,
} from "./route/route.ts";

/** Which route is meant. */
export interface RouteOptions extends StateOptions {
  /** The route's name; `default` by default. */
  route?: string | undefined;
  /** How long a dead agent's claim is left alone; 300 by default. */
  ttlSeconds?: number | undefined;
}

/** Where a new route starts. */
export type From = "start" | "end";

/** For a command that may make the route. */
export function nameRoute(seams: Seams, spool: string, options: RouteOptions): Route {
  const state = new StateDirectory(seams, spool, options.state, options.otherRoutes);
  return new Route(state, options.route ?? DEFAULT_ROUTE);
}

/** For a command that never makes one. A spool that was never drained has an empty route. */
export function findRoute(seams: Seams, spool: string, options: RouteOptions): Route {
  const route = nameRoute(seams, spool, options);
  if (route.exists()) return route;
  const { state } = route;
  if (!state.isDefault && seams.files.stat(state.path) === null) {
    throw noState(seams.files, state.path);
  }
  const names = state.routeNames();
  if (options.route === undefined && names.length === 1) return new Route(state, names[0]!);
  if (route.name === DEFAULT_ROUTE && names.length === 0) return route;
  if (state.configRoutes.includes(route.name)) {
    throw new SpoolboxError("no_route", notStarted(route));
  }
  const hint = options.route === undefined
    ? ` Pass --route with one of ${names.join(", ")}.`
    : suggestion(route.name, names) || " Drain it first.";
  throw new SpoolboxError("no_route", `There is no route ${route.name} in ${state.path}.${hint}`);
}

/** A mistyped route or state would send everything again, so a second one must be meant. */
export function checkMayCreate(route: Route, from: From | undefined): void {
  if (from) return;
  const { state } = route;
  const others = state.routeNames().filter((name) => name !== route.name);
  const usual = defaultStatePath(state.spool);
  const choose = "pass --from start or --from end once.";
  if (others.length > 0) {
    if (state.configRoutes.includes(route.name)) throw usageError(notStarted(route));
    throw usageError(
      `There is no route ${route.name}.${suggestion(route.name, others)} To add it, ${choose}`,
    );
  }
  if (!state.isDefault && route.seams.files.stat(`${usual}/routes`)) {
    throw usageError(`This spool has state in ${usual}. To start more in ${state.path}, ${choose}`);
  }
}

function notStarted({ name }: Route): string {
  return `The config's route ${name} has not started. Drain it once with --from start to send ` +
    "what is in the spool, or with --from end to skip that.";
}

export async function startingProgress(
  spool: KnownSpool,
  from: From | undefined,
): Promise<Omit<Progress, "places">> {
  const cursor = from === "end" ? await cursorAtEnd(spool) : START;
  return { batch: 0, cursor, gaps: { count: 0, bytes: 0 } };
}

export function makeParts(files: Files, directory: string, names: readonly string[]): void {
  for (const name of names) {
    if (ROUTE_LOCKS.includes(name)) files.open(`${directory}/${name}`, "create").close();
    else files.makeDirectory(`${directory}/${name}`);
  }
}

/** Builds the route aside and renames it into place, so that a missing file is always damage. */
export async function createRoute(
  route: Route,
  options: Reading & { from?: From | undefined },
  progress: Progress,
): Promise<boolean> {
  const { seams, state } = route;
  const { files } = seams;
  return await state.change(() => {
    if (route.exists()) return false;
    checkMayCreate(route, options.from);
    ensureDirectory(files, `${state.path}/routes`);
    const draft = `${state.path}/routes/.new`;
    removeTree(files, draft);
    files.makeDirectory(draft);
    makeParts(files, draft, [...ROUTE_DIRECTORIES, ...ROUTE_LOCKS]);
    const { bytes, value } = route.draftProgress(`${draft}/cursor.json`, progress);
    const contents = {
      "cursor.json": bytes,
      "route.json": sealSettings(newSettings(seams, options)),
      [RECEIPTS_INDEX]: seal(EMPTY_RECEIPTS),
    };
    for (const [name, content] of Object.entries(contents)) {
      writeSynced(files, `${draft}/${name}`, [content]);
    }
    for (const name of ["/receipts", ""]) syncPath(files, draft + name);
    files.rename(draft, route.path);
    route.syncName();
    route.expectProgress({ bytes, value: Object.assign(progress, value) });
    return true;
  });
}
