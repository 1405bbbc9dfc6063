/** The safe way to clear a claim that never ages out. */
import { isFromAnotherBoot } from "../claim/judge.ts";
import { SpoolboxError } from "../errors.ts";
import { logDecision } from "../outbox/audit.ts";
import { type JudgedClaim, probeOwner } from "../outbox/claims.ts";
import type { Span } from "../outbox/ledger.ts";
import { CLOSE, type Mark } from "../outbox/marks.ts";
import { readOpenMarks } from "../outbox/open_batches.ts";
import type { Processes, Seams } from "../seams.ts";
import { parkMark } from "../sending/outcomes.ts";
import { findRoute, type RouteOptions } from "../state/open.ts";
import { examineRoute } from "./examine.ts";
import { decideDoubts, recoverRoute, retireClaim } from "./recover.ts";
import { settleWith } from "./settle.ts";
import { Tally } from "./tally.ts";

/** Options of `release`. */
export interface ReleaseOptions extends RouteOptions {
  /** The `instance` that `inspect` showed. */
  claim: string;
  /** What to make of the records that its owner may have sent; `parked` by default. */
  as?: "parked" | "retry" | "delivered" | undefined;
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
  const { claim: instance, as = "parked" } = options;
  const route = findRoute(seams, spool, options);
  const stale = new SpoolboxError(
    "stale_instance",
    `There is no claim ${instance}: it has changed or gone. Look again with \`inspect\`.`,
    1,
  );
  if (!route.exists()) throw stale;
  route.checkLayout();
  return await route.locked(async () => {
    const { claims, isDraining } = examineRoute(route, options.ttlSeconds);
    const judged = claims.find((claim) => claim.instance === instance);
    if (!judged) throw stale;
    const objection = isDraining ? "a drain is running" : objectionTo(seams.processes, judged);
    if (objection) {
      const message = `Claim ${instance} stays, since ${objection}. Wait for it, or end it.`;
      throw new SpoolboxError("owner_alive", message, 1);
    }

    const tally = new Tally(route);
    const number = judged.batch;
    const hasMarks = seams.files.stat(route.pathOf(number, "marks")) !== null;
    const open = hasMarks ? { number, marks: readOpenMarks(route, number) } : null;
    logDecision(route, "release", { claim: instance, batch: number, as });
    if (open?.marks.ledger.phase === "open") {
      const told = (span: Span): Mark =>
        as === "parked"
          ? parkMark(span, "unknown", "Its claim was released before an answer came")
          : { kind: as === "retry" ? "unavailable" : as, ...span };
      settleWith(tally, open, [...await decideDoubts(tally, open, { givesUp: true }, told), CLOSE]);
    }
    retireClaim(tally, number, judged);
    await recoverRoute(tally, options);
    return { released: instance, delivered: tally.delivered, parked: tally.parked };
  });
}

function objectionTo(processes: Processes, { claim, commandRunning }: JudgedClaim): string | null {
  if (commandRunning) return "a command that its owner started still runs";
  if (claim.kind === "torn" || claim.pid === null || claim.startUsec === null) return null;
  if (isFromAnotherBoot(claim, processes.bootId() ?? undefined)) return null;
  const { state, startUsec } = probeOwner(processes, claim, claim.pid);
  return state !== "dead" && startUsec === claim.startUsec ? `pid ${claim.pid} is alive` : null;
}
