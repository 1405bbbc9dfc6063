/** What a config's routes do before any of them sends. */
import { SpoolboxError } from "../../core/base/errors.ts";
import { checkRecordOptions } from "../../core/protocol/batch_of_read.ts";
import { Feed } from "../../core/protocol/take_in.ts";
import { Tally } from "../../core/protocol/tally.ts";
import { nameRoute } from "../../core/store/open.ts";
import { type Route, routesOf } from "../../core/store/route/route.ts";
import { spoolOf } from "../../core/store/route_spool.ts";
import { host } from "../../host/mod.ts";
import { checkCall } from "../../library/options.ts";
import { ifPossible } from "../../library/refusals.ts";
import type { Call } from "../input/command.ts";

type Drain = Call<"drain">;

/** How a route of a first run starts, and its directory if that was just made. */
export interface Start {
  from?: "start";
  created?: string;
}

/** Refuses a bad option in any route, and makes the routes that start together. */
export async function startRoutes(calls: Drain[]): Promise<Map<Drain, Start>> {
  const first = new Map<Drain, Start>();
  for (const call of calls) {
    // A spool or a state that is out of order is for its own route to report.
    const route = await ifPossible(() => routeOf(call));
    if (!route) continue;
    checkOptions(route, call);
    const isFirstRun = await ifPossible(() => routesOf(route.state).every(hasReadNothing));
    if (isFirstRun) first.set(call, { from: "start" });
  }
  for (const [call, start] of first) {
    const { options } = call;
    if (options.dryRun || options.from) continue;
    const route = routeOf(call);
    const feed = new Feed(new Tally(route), { ...options, ...start }, false);
    const opened = await ifPossible(() => feed.open().finally(() => feed.close()));
    if (opened === "created") start.created = route.path;
  }
  return first;
}

function routeOf({ operands: [spool], values }: Drain): Route {
  return nameRoute(host, spool!, values);
}

/** Beside such routes, one that starts at the start replays nothing. */
function hasReadNothing(route: Route): boolean {
  const { batch, skipped, cursor } = route.readProgress();
  return batch === 0 && !skipped && cursor.files.length === 0;
}

/** A destination is not opened: one whose disk is unmounted must hold up no other route. */
function checkOptions(route: Route, call: Drain): void {
  try {
    const { options } = call;
    checkCall("drain", {}, options);
    checkRecordOptions(spoolOf(route, options), options);
  } catch (error) {
    if (!(error instanceof SpoolboxError)) throw error;
    throw new SpoolboxError(error.code, `${route.name}: ${error.message}`, error.exitStatus);
  }
}
