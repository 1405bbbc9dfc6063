/** The safe way to clear a claim that never ages out. */
import { SpoolboxError } from "../base/errors.ts";
import type { Processes, Seams } from "../base/seams.ts";
import { isFromAnotherBoot } from "../claim/judge.ts";
import { retireClaim } from "../protocol/claim.ts";
import { decideDoubts, recoverRoute } from "../protocol/recover.ts";
import { settleWith } from "../protocol/settle.ts";
import { Tally } from "../protocol/tally.ts";
import { logDecision } from "../store/audit.ts";
import { type JudgedClaim, probeOwner } from "../store/batches/claims.ts";
import { CLOSE, type Mark, parkMark, type Span } from "../store/batches/marks.ts";
import { findOpenBatch } from "../store/batches/open_batches.ts";
import { findRoute, type RouteOptions } from "../store/open.ts";
import { examineRoute } from "./common/examine.ts";

/** Options of `release`. */
export interface ReleaseOptions extends RouteOptions {
  /** The `instance` that `inspect` showed. */
  claim: string;
  /** What to make of the records that its owner may have sent; `parked` by default. */
  as?: "parked" | "retry" | "delivered" | undefined;
  /** Go on even if the pid that the claim names is alive. */
  force?: boolean | undefined;
}

/** What `release` did. */
export interface ReleaseReport {
  /** The instance that was cleared. */
  released: string;
  /** Records now counted as delivered. */
  delivered: number;
  /** Records now parked. */
  parked: number;
}

export async function release(
  seams: Seams,
  spool: string,
  options: ReleaseOptions,
): Promise<ReleaseReport> {
  const { claim: instance, as = "parked", force = false } = options;
  const report = await findRoute(seams, spool, options).open(async (route) => {
    const { claims, isDraining } = examineRoute(route, options.ttlSeconds);
    const judged = claims.find((claim) => claim.instance === instance);
    if (!judged) return null;
    const objection = objectionTo(seams.processes, judged, isDraining, force);
    if (objection) {
      throw new SpoolboxError("owner_alive", `Claim ${instance} stays, since ${objection}`, 1);
    }

    const tally = new Tally(route);
    const number = judged.batch;
    const open = findOpenBatch(route, number);
    route.upgradeFormat();
    logDecision(route, "release", { claim: instance, batch: number, as, force });
    if (open?.marks.ledger.phase === "open") {
      const told = (span: Span): Mark =>
        as === "parked"
          ? parkMark(span, "unknown", "Its claim was released before an answer came")
          : { kind: as === "retry" ? "permitted" : as, ...span };
      const outcomes = await decideDoubts(tally, open, { givesUp: true }, told);
      settleWith(route, tally, open, [...outcomes, CLOSE]);
    }
    retireClaim(route, number);
    await recoverRoute(route, tally, options);
    return { released: instance, delivered: tally.delivered, parked: tally.parked };
  });
  if (report) return report;
  const message =
    `There is no claim ${instance}: it has changed or gone. Look again with \`inspect\`.`;
  throw new SpoolboxError("stale_instance", message, 1);
}

function objectionTo(
  processes: Processes,
  { claim, commandRunning }: JudgedClaim,
  isDraining: boolean,
  force: boolean,
): string | null {
  const wait = "Wait for it, or end it.";
  if (isDraining) return `a drain is running. ${wait}`;
  if (commandRunning) return `a command that its owner started still runs. ${wait}`;
  if (force || claim.kind === "torn" || claim.pid === null) return null;
  if (isFromAnotherBoot(claim, processes.bootId() ?? undefined)) return null;
  const { state, startUsec } = probeOwner(processes, claim, claim.pid);
  // With a birth time missing, as in `"start_usec": -1`, nothing shows that the pid was reused.
  const mayBeOwner = startUsec === null || claim.startUsec === null
    ? state === "alive"
    : state !== "dead" && startUsec === claim.startUsec;
  return mayBeOwner
    ? `pid ${claim.pid} is alive. ${wait} If you know that it will send nothing more, add --force.`
    : null;
}
