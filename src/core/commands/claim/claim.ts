/** `claim`: hands records to an agent that does the sending with its own tools. */
import { checkScope } from "../../attach/scopes.ts";
import { SpoolboxError, usageError } from "../../base/errors.ts";
import type { Problem } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { deleteFinished } from "../../protocol/housekeeping.ts";
import { askingIfRefused } from "../../protocol/reading.ts";
import { recoverRoute, type Resting } from "../../protocol/recover.ts";
import { Feed, type ReadingOptions } from "../../protocol/take_in.ts";
import { Tally } from "../../protocol/tally.ts";
import { nameRoute, type RouteOptions } from "../../store/open.ts";
import type { Route } from "../../store/route/route.ts";
import { PageList, roomIn } from "../common/budget.ts";
import { problemsOfScope } from "../inspect/scoped.ts";
import { type ClaimedRecord, lend, type Lent } from "./lend.ts";
import { Search } from "./search.ts";

export type { ClaimedRecord };

/** Options of `claim`. */
export interface ClaimSettings extends RouteOptions, ReadingOptions {
  /** The agent. The lease lasts for as long as this process does. */
  ownerPid: number;
  /** 1 by default. */
  maxRecords?: number | undefined;
  /** The most that the lease may take as a line of JSON. No record is ever cut. */
  maxBytes?: number | undefined;
  /** Hand out only the records of this scope. */
  scope?: string | undefined;
  /** If the agent dies, hand the records out again under the same keys, and do not park them. */
  idempotent?: boolean | undefined;
}

/** What `claim` hands out. */
export interface Lease {
  /** What `complete` takes; null when there is nothing. */
  token: string | null;
  /** In order. */
  records: ClaimedRecord[];
  /** Records parked on the way. */
  parked: number;
  /** Records that `where` left out on the way; absent if there were none. */
  skipped?: number;
  /** What a person should know. */
  problems: Problem[];
}

/** A lease with nothing in it, and the longest token and counts. */
const EMPTY = { token: "0".repeat(40), records: [], parked: 1e15, skipped: 1e15, problems: [] };

export async function claim(seams: Seams, spool: string, options: ClaimSettings): Promise<Lease> {
  const route = nameRoute(seams, spool, options);
  return await askingIfRefused(route, options.include, () => claimFrom(route, options));
}

async function claimFrom(route: Route, options: ClaimSettings): Promise<Lease> {
  const { seams } = route;
  const { ownerPid, scope, maxBytes = Infinity } = options;
  if (seams.processes.probe(ownerPid).state === "dead") {
    throw usageError(`There is no process ${ownerPid}. Pass the pid of the agent itself.`);
  }
  if (scope !== undefined) checkScope(route.state, scope);
  const page = new PageList<object>(roomIn({ maxBytes }, EMPTY));
  const tally = new Tally(route);
  const feed = new Feed(tally, options, true);
  const resting: Resting = new Map();
  let lent: Lent | null = null;
  let tooLarge: string | undefined;
  await tally.attempt(async () => {
    try {
      const search = await feed.open() === "absent" ? null : new Search(tally, feed, options);
      while (search?.goesOn && !lent) {
        await route.locked(async (locked) => {
          feed.checkReading();
          const open = await recoverRoute(locked, tally, { ...options, resting });
          const front = await search.next(locked, open);
          await feed.save(locked);
          lent = front && await lend(locked, tally, search, front, page, options);
        });
        // Others get the lock while a long stretch with nothing to hand out is passed.
        if (search.goesOn && !lent) await seams.clock.sleep(20);
      }
      tooLarge = search?.tooLarge.values().next().value;
      tally.report(feed.problems);
    } finally {
      await feed.close();
    }
    await deleteFinished(tally, feed, {});
  });
  if (!lent && tooLarge !== undefined) {
    const remedy = "Raise it, or take that record out with `spoolbox resolve --as discarded`.";
    throw new SpoolboxError(
      "budget_too_small",
      `${tooLarge} does not fit in --max-bytes. ${remedy}`,
    );
  }
  const { parked, skipped, problems } = tally.conclude();
  return {
    token: null,
    records: [],
    ...lent ?? {},
    parked,
    ...skipped ? { skipped } : {},
    problems: (scope === undefined ? problems : problemsOfScope(route.state, scope, problems))
      .filter((found) => page.addWhole(found)),
  };
}
