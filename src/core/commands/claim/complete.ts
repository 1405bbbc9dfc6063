/** `complete`: an agent says what became of the records that it claimed. */
import { SpoolboxError, unless, usageError } from "../../base/errors.ts";
import type { Seams } from "../../base/seams.ts";
import { decode } from "../../base/text.ts";
import { parseClaim } from "../../claim/parse.ts";
import { retireClaim } from "../../protocol/claim.ts";
import { keysToDrop, settleDropped, withoutKeys } from "../../protocol/drop_again.ts";
import { Queue } from "../../protocol/queue/queue.ts";
import { recoverRoute } from "../../protocol/recover.ts";
import { Tally } from "../../protocol/tally.ts";
import {
  deliveredMark,
  type Mark,
  parkMark,
  type Span,
  unknownMark,
} from "../../store/batches/marks.ts";
import { findOpenBatch } from "../../store/batches/open_batches.ts";
import { type PartitionId, partsOf } from "../../store/batches/partitions.ts";
import { findRoute, type RouteOptions } from "../../store/open.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
import { AGENT, readRests, secondsLeft, writeRests } from "../../store/route/rests.ts";
import type { LockedRoute, Route } from "../../store/route/route.ts";

/** Options of `complete`. */
export interface CompleteOptions extends RouteOptions {
  /** `retry` says that they did not arrive; `unknown`, that they may have. */
  as: "delivered" | "retry" | "rejected" | "unknown";
  /** With `delivered`: JSON to keep in the receipt, such as the id of the message that was posted. */
  result?: string | object | undefined;
  /** With `rejected` or `unknown`: why, for the parked record. */
  detail?: string | undefined;
  /** With `retry`: hand out nothing of these records' partitions for this long. */
  retryAfterSeconds?: number | undefined;
  /** Refuse a token whose records are of another scope. */
  scope?: string | undefined;
}

/** What `complete` did. */
export interface CompleteReport {
  /** Records settled by this call; 0 if it is a repeat. */
  completed: number;
}

export async function complete(
  seams: Seams,
  spool: string,
  token: string,
  options: CompleteOptions,
): Promise<CompleteReport> {
  const { as, scope, retryAfterSeconds } = options;
  checkFits(options);
  const [, digits, drainerId] = /^(\d{1,15})\.([0-9a-f]{24})$/.exec(token) ?? [];
  const found = findRoute(seams, spool, options);
  const report = drainerId && await found.open(async (route) => {
    const tally = new Tally(route);
    const number = Number(digits);
    const open = findOpenBatch(route, number);
    const ledger = open?.marks.ledger;
    const reservation = ledger?.reservations.find(({ facts }) => facts.token === token);
    const spans = reservation ? ledger!.inDoubt(() => true) : [];
    const isOwnClaim = isClaimOf(route, number, drainerId);
    if (open && reservation) {
      const partitions = new Queue(route, {}).runsOf(open)
        .filter((run) => spans.some(({ from }) => run.from <= from && from < run.to))
        .map(({ partition }) => partition);
      if (scope !== undefined && partitions.some((id) => partsOf(id).scope !== scope)) return null;
      route.upgradeFormat();
      if (retryAfterSeconds !== undefined) rest(route, partitions, retryAfterSeconds);
      const { idempotent } = reservation.facts;
      const marks = spans.map(({ from, to }) => outcomeMark({ from, to }, options, idempotent));
      marks.push({ kind: "close", from: 0, to: 0, facts: { token, as } });
      settleDropped(route, tally, open, marks, withoutKeys(route, open, keysToDrop(route, {})));
    } else {
      const said = ledger?.completions.get(token) ??
        new Receipts(route).lookUp("token", [token])[0];
      // A `claim` that was killed part of the way leaves a claim with nothing under it.
      if (!said && !isOwnClaim) {
        throw stale("That token is stale: its claim has been taken or released.");
      }
      if (said && said !== as) throw stale(`That token was completed --as ${said}.`);
    }
    if (isOwnClaim) retireClaim(route, number);
    // The first call may have been killed before it had synced or exported.
    if (!reservation) await recoverRoute(route, tally, options);
    return { completed: spans.length };
  });
  if (!report) throw stale("That token is not one that `claim` gave.");
  return report;
}

function stale(why: string): SpoolboxError {
  const remedy = "See what became of its records with `inspect --key`.";
  return new SpoolboxError("stale_token", `${why} ${remedy}`, 1);
}

function checkFits({ as, result, detail, retryAfterSeconds }: CompleteOptions): void {
  if (result !== undefined && as !== "delivered") {
    throw usageError("--result goes with --as delivered.");
  }
  if (detail !== undefined && as === "delivered") {
    throw usageError(
      "--detail says why a record failed. For one that was delivered, use --result.",
    );
  }
  if (retryAfterSeconds !== undefined && as !== "retry") {
    throw usageError("--retry-after goes with --as retry.");
  }
}

function outcomeMark(
  span: Span,
  { as, result, detail }: CompleteOptions,
  idempotent: boolean,
): Mark {
  switch (as) {
    case "delivered":
      return deliveredMark(span, typeof result === "object" ? JSON.stringify(result) : result);
    case "retry":
      return { kind: "unavailable", ...span };
    case "rejected":
      return parkMark(span, "rejected", detail || "Its agent said that it was rejected");
    case "unknown":
      return unknownMark(span, idempotent, detail || "Its agent could not tell whether it arrived");
  }
}

/** Neither `claim` nor a drain takes anything of these partitions for that long. */
function rest(route: LockedRoute, partitions: readonly PartitionId[], seconds: number): void {
  const rests = readRests(route);
  const since = route.seams.clock.nowMs() / 1000;
  for (const [id, { backoff }] of rests) {
    if (backoff?.destination === AGENT && secondsLeft(backoff, since) === 0) rests.delete(id);
  }
  const detail = "Its agent asked for a wait";
  const backoff = { destination: AGENT, failures: 1, since, until: since + seconds, detail };
  for (const id of partitions) {
    rests.set(id, { backoff: { ...backoff, exitStatus: 75, reason: "unavailable" } });
  }
  writeRests(route, rests);
}

function isClaimOf(route: Route, number: number, drainerId: string): boolean {
  const bytes = unless("ENOENT", () => route.seams.files.readAll(route.pathOf(number, "claim")));
  const found = bytes && parseClaim(decode(bytes));
  return found !== null && found.kind !== "torn" && found.drainerId === drainerId;
}
