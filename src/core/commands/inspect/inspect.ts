/** How a route stands. It never writes. */
import { FIRST_PASS_SECONDS, KEYS_SHOWN } from "../../base/limits.ts";
import { type Problem, problem } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { plural } from "../../base/text.ts";
import { haltProblem } from "../../delivery/binding.ts";
import type { FileOptions } from "../../files/spool.ts";
import { START } from "../../identity/cursor.ts";
import { noFieldProblems } from "../../store/route/no_field.ts";
import { parkedFullProblems } from "../../protocol/take_in.ts";
import { Tally } from "../../protocol/tally.ts";
import { keyOf } from "../../store/batches/batch.ts";
import { stuckProblems } from "../../store/batches/claims.ts";
import { byPlace, type Placed } from "../../store/batches/open_batches.ts";
import { deliveredByScope, deliveredIn } from "../../store/receipts/batch_receipts.ts";
import { restoredProblems } from "../../store/route/restored.ts";
import {
  type LockedRoute,
  type Progress,
  type Reading,
  readingAs,
} from "../../store/route/route.ts";
import { spoolOf } from "../../store/route_spool.ts";
import { pastGapProblems, refusalProblems } from "../../store/warnings.ts";
import { examineHistory, examineRoute, noting } from "../common/examine.ts";
import { ParkedView } from "../common/parked_view.ts";
import { measureBacklog } from "./backlog.ts";
import { Behind, reportBackoff } from "./behind.ts";
import { emptyReport, type InspectReport, pageOf, reportClaim } from "./inspect_report.ts";
import { type LookUpOptions, routeFor } from "./look_up.ts";
import { problemsOfScope } from "./scoped.ts";

/** Options of `inspect`. The files are by default those that the last pass read. */
export interface InspectOptions extends LookUpOptions, FileOptions {
  /** Count parked records and past gaps as problems. */
  check?: boolean | undefined;
  /** Count a backlog older than this as a problem. Implies `check`. */
  maxLagSeconds?: number | undefined;
}

const CAUSES_SHOWN = 10;

export async function inspect(
  seams: Seams,
  spool: string,
  options: InspectOptions,
): Promise<InspectReport> {
  const route = routeFor(seams, spool, options);
  const { scope, maxLagSeconds } = options;
  const report = emptyReport(route);
  const tally = new Tally(route);
  // These are worked out from the scope's records alone, so it is told them in full.
  const own = scope === undefined ? tally : new Tally(route);
  let since = Infinity;
  await tally.attempt(async () => {
    if (route.state.exists()) route.state.checkFormat();
    const damage: Problem[] = [];
    tally.report([...noting(damage, () => refusalProblems(route)) ?? [], ...damage]);
    const found = await route.open((locked) => inspectState(locked, options, report, tally, own)) ??
      { progress: { batch: 0, cursor: START }, reading: {}, since };
    since = found.since;
    if (found.progress === null) return;
    if (route.exists()) {
      tally.report([...restoredProblems(route), ...noting([], () => noFieldProblems(route)) ?? []]);
    }
    const files = spoolOf(route, readingAs(options, found.reading));
    const backlog = await measureBacklog(files, found.progress, scope, found.reading);
    report.backlogBytes = backlog.bytes;
    report.waiting = backlog.waiting;
    since = Math.min(since, backlog.since);
    tally.report(backlog.problems);
  });

  const age = Math.max(0, Math.floor(seams.clock.nowMs() / 1000 - since));
  report.backlogAgeSeconds = age;
  if (report.parked > 0 && isCheck(options)) {
    const cause = `It has ${plural(report.parked, "parked record")}`;
    own.report([problem(route.path, "parked", cause)]);
  }
  if (age > (maxLagSeconds ?? Infinity)) {
    own.report([problem(route.path, "lag", `Its oldest record has waited ${age} s`)]);
  }
  // A drain that was refused from the start had no state to write refused.json in.
  if (isCheck(options) && !route.exists() && age > FIRST_PASS_SECONDS) {
    const cause = "Records wait, and no pass has ever run with this state";
    own.report([problem(route.path, "lag", cause)]);
  }
  const problems = [
    ...scope === undefined ? [] : problemsOfScope(route.state, scope, tally.conclude().problems),
    ...own.conclude().problems,
  ];
  return pageOf({ ...report, problems }, options);
}

function isCheck({ check, maxLagSeconds }: InspectOptions): boolean {
  return check === true || maxLagSeconds !== undefined;
}

/** Fills in what the state directory says. */
function inspectState(
  route: LockedRoute,
  options: InspectOptions,
  report: InspectReport,
  tally: Tally,
  own: Tally,
): { progress: Progress | null; reading: Reading; since: number } {
  const { scope, ttlSeconds } = options;
  const parked = new ParkedView(route, scope);
  const keysInFlight = new Map<number, string[]>();
  /** The batches in which another scope has records in flight. */
  const shared = new Set<number>();
  const firstWaiting = new Map<number, Placed & { key: string }>();
  const behind = noting([], () => new Behind(route, scope));
  const deliveredByBatch = new Map<number, number>();
  let since = Infinity;
  const found = examineRoute(route, ttlSeconds, (number, batch, ledger) => {
    parked.addOpenBatch(number, batch, ledger);
    behind?.add(number, batch, ledger);
    const keys: string[] = [];
    for (let i = 0; i < ledger.count; i++) {
      const note = i < batch.notes.length ? batch.notes[i] : null;
      const isOthers = scope !== undefined && note?.scope !== scope;
      if (isOthers && ledger.stateOf(i) === "sending") shared.add(number);
      if (isOthers || ledger.isFinal(i)) continue;
      since = Math.min(since, ledger.header.writtenAt, note?.queuedAt ?? Infinity);
      if (ledger.stateOf(i) === "sending") {
        report.inFlight++;
        if (keys.length < KEYS_SHOWN) keys.push(keyOf(batch, i));
      } else {
        report.pending++;
        if (!firstWaiting.has(number)) {
          firstWaiting.set(number, { number, marks: { ledger }, key: keyOf(batch, i) });
        }
      }
    }
    keysInFlight.set(number, keys);
    const delivered = scope === undefined
      ? deliveredIn(batch, ledger)
      : deliveredByScope(batch, ledger).get(scope);
    deliveredByBatch.set(number, delivered ?? 0);
  });
  examineHistory(route, found);

  const { progress, receipts, settings } = found;
  for (const number of receipts?.index.counted ?? []) deliveredByBatch.delete(number);
  const settled = scope === undefined
    ? receipts?.index.delivered
    : Number(receipts?.lookUp("delivered", [scope])[0] ?? 0);
  report.delivered = [...deliveredByBatch.values()].reduce((a, b) => a + b, settled ?? 0);
  const { byReason, causes } = parked.count(found.damage);
  report.parkedByReason = byReason;
  report.parkedByCause = causes.shown(CAUSES_SHOWN);
  report.parked = Object.values(report.parkedByReason).reduce((a, b) => a + b, 0);
  report.destination = settings?.bound?.label ?? null;
  report.draining = found.isDraining;
  report.skipped = progress?.skipped ?? 0;
  report.gaps = progress?.gaps ?? report.gaps;
  const claims = found.claims
    .filter(({ batch }) => scope === undefined || keysInFlight.get(batch)?.length)
    // A token settles all the records of its lease.
    .map((claim) => shared.has(claim.batch) ? { ...claim, token: null } : claim);
  report.claims = claims.map((claim) => reportClaim(claim, keysInFlight.get(claim.batch) ?? []));
  const held = new Set(found.claims.flatMap((claim) => claim.reclaimable ? [] : claim.batch));
  const queue = [...firstWaiting.values()].sort(byPlace);
  report.firstPending = (queue.find(({ number }) => !held.has(number)) ?? queue[0])?.key ?? null;
  const blocked = noting(found.damage, () => behind?.report());
  report.partitions = blocked?.partitions ?? [];
  report.partitionsBehind = blocked?.count ?? 0;
  own.report(blocked?.problems ?? []);
  if (isCheck(options)) {
    tally.report(noting(found.damage, () => pastGapProblems(route, report.gaps.count)) ?? []);
  }
  tally.report(found.damage);
  own.report(stuckProblems(claims));
  tally.report(parkedFullProblems(route));

  if (settings?.backoff) {
    const { backoff } = settings;
    report.backoff = reportBackoff(backoff, route.seams.clock.nowMs() / 1000);
    // The destination's answer may quote any scope's record.
    if (scope !== undefined) report.backoff.detail = "Its answer is shown only with no scope";
    if (backoff.reason === "misconfigured" && report.pending > 0) {
      const halt = haltProblem(report.destination ?? route.path, backoff);
      const message = `${halt.message} First in line is ${report.firstPending}: if that record ` +
        "alone is refused, use `spoolbox resolve --key KEY --as discarded`.";
      tally.report([{ ...halt, message }]);
    }
  }
  return { progress, reading: settings?.reading ?? {}, since };
}
