/** Tells `inspect` of a drain that was refused, since cron's mail is often never read. */
import { errnoOf, SpoolboxError } from "../core/base/errors.ts";
import type { Seams } from "../core/base/seams.ts";
import { nameRoute, type RouteOptions } from "../core/store/open.ts";
import { StateDirectory } from "../core/store/route/directory.ts";
import { DEFAULT_ROUTE, Route } from "../core/store/route/route.ts";
import { endRefusals, noteRefusal } from "../core/store/warnings.ts";

/** Where a call was meant to work. It was refused, so any part may be wrong or missing. */
interface Meant {
  spool?: unknown;
  state?: unknown;
  route?: unknown;
}

/** Does nothing unless the error is one that exits 2. It makes no state, and never fails. */
export async function noteIfRefused(seams: Seams, error: unknown, meant: Meant): Promise<void> {
  if (!(error instanceof SpoolboxError) || error.exitStatus !== 2) return;
  const { spool, state, route = DEFAULT_ROUTE } = meant;
  // As it was given; then without the spool, and without the state, as either may be the mistake.
  for (const [at, given] of [[spool, state], [state, state], [spool, undefined]]) {
    if (typeof at !== "string" || typeof given !== "string" && given !== undefined) continue;
    const isNoted = await ifPossible(async () => {
      const found = new StateDirectory(seams, at, given);
      if (!found.exists()) return false;
      const name = found.routeNames().find((name) => name === route);
      await noteRefusal(found, name === undefined ? null : new Route(found, name), error.code);
      return true;
    });
    if (isNoted) return;
  }
}

/** Ends the warning. If the disk will not have that, it stays, and the pass keeps its report. */
export async function noteRun(seams: Seams, spool: string, options: RouteOptions): Promise<void> {
  await ifPossible(() => endRefusals(nameRoute(seams, spool, options)));
}

/** A dry run writes nothing, even one that is refused for spelling it `dryrun`. */
export function meansDryRun(options: object): boolean {
  return Object.entries(options).some(([name, value]) => /^dry/i.test(name) && Boolean(value));
}

export async function ifPossible<T>(action: () => T | Promise<T>): Promise<T | null> {
  try {
    return await action();
  } catch (failure) {
    if (failure instanceof SpoolboxError || errnoOf(failure) !== null) return null;
    throw failure;
  }
}
