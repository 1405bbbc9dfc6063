/** `route`: lists a spool's routes, and removes one that is no longer wanted. */
import { SpoolboxError } from "../base/errors.ts";
import { removeTree } from "../base/io.ts";
import { groupBy } from "../base/group_by.ts";
import { lineAt } from "../base/lines_buffer.ts";
import { decode } from "../base/text.ts";
import type { Seams } from "../base/seams.ts";
import { readAgain } from "../records/read_again.ts";
import { contentOf, type OpenBatch, readOpenBatches } from "../store/batches/open_batches.ts";
import { findRoute } from "../store/open.ts";
import { parkedFileNames } from "../store/parked.ts";
import { StateDirectory, type StateOptions } from "../store/route/directory.ts";
import { type Route, routesOf } from "../store/route/route.ts";
import { spoolOf } from "../store/route_spool.ts";
import { inspect } from "./inspect/inspect.ts";
import type { InspectReport } from "./inspect/inspect_report.ts";

/** Options of the commands that list routes and scopes. */
export interface ListOptions {
  /** The state directory. */
  state?: string | undefined;
}

/** Options of the commands that remove a route or a scope. */
export interface RemoveOptions extends StateOptions {
  /** Even if it holds the only copy of some records, which are then lost. */
  force?: boolean | undefined;
}

/** One route, in short. */
export interface RouteSummary
  extends Pick<InspectReport, "delivered" | "pending" | "parked" | "backlogBytes"> {
  /** Its name. */
  name: string;
  /** Since a pass last took anything in. */
  idleSeconds: number;
}

export async function listRoutes(
  seams: Seams,
  spool: string,
  { state }: ListOptions,
): Promise<RouteSummary[]> {
  const routes: RouteSummary[] = [];
  for (const { name, cursorPath } of routesOf(new StateDirectory(seams, spool, state))) {
    const options = { state, route: name };
    const { delivered, pending, parked, backlogBytes } = await inspect(seams, spool, options);
    const writtenMs = seams.files.stat(cursorPath)?.mtimeMs ?? 0;
    const idleSeconds = Math.max(0, Math.floor((seams.clock.nowMs() - writtenMs) / 1000));
    routes.push({ name, delivered, pending, parked, backlogBytes, idleSeconds });
  }
  return routes;
}

export async function removeRoute(
  seams: Seams,
  spool: string,
  name: string,
  options: RemoveOptions,
): Promise<void> {
  const route = findRoute(seams, spool, { state: options.state, route: name });
  const { state } = route;
  if (!route.exists()) throw new SpoolboxError("no_route", `There is no route ${name} to remove.`);
  const aside = `${state.path}/routes/.removed`;
  // Not `open`, which would refuse a route that is damaged.
  await route.locked(async (locked) => {
    if (locked.anotherDrainRuns()) {
      throw new SpoolboxError("busy", `Route ${name} is being drained. Let that end first.`, 1);
    }
    const held = options.force ? null : await whatOnlyItHolds(route);
    if (held) {
      const message = `Route ${name} has ${held}, or pass --force to lose them.`;
      throw new SpoolboxError("not_empty", message, 1);
    }
    await state.change(() => {
      removeTree(seams.files, aside);
      seams.files.rename(route.path, aside);
      route.syncName();
      removeTree(seams.files, aside);
    });
  });
}

/** Waiting records that are still in the spool's files are not its alone. */
async function whatOnlyItHolds(route: Route): Promise<string | null> {
  if (parkedFileNames(route).length > 0) return "parked records. Resolve them";
  if (route.numbersOf("claim").length > 0) return "claimed records. Run `spoolbox recover`";
  for (const open of readOpenBatches(route)) {
    if (!await isInSpool(route, open)) return "waiting records that are in no file now. Drain it";
  }
  return null;
}

/** A file that was truncated and has grown again has its id and its size, so lines are compared. */
async function isInSpool(route: Route, open: OpenBatch): Promise<boolean> {
  const { ledger } = open.marks;
  const { lines } = contentOf(route, open);
  const { reading } = route.readSettings();
  const read = await readAgain(spoolOf(route, reading), ledger.header.sources, reading);
  // A batch has each partition's records side by side, which is not the order of its files.
  const inSpool = groupBy(Array(read.count).keys(), (index) => decode(lineAt(read.lines, index)));
  for (let wanted = 0; wanted < ledger.count; wanted++) {
    if (["delivered", "moved"].includes(ledger.stateOf(wanted))) continue;
    if (inSpool.get(decode(lineAt(lines, wanted)))?.pop() === undefined) return false;
  }
  return true;
}
