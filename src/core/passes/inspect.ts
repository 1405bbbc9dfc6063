/** How a route stands. It never writes. */
import { keyOf } from "../outbox/batch.ts";
import { deliveredByScope, deliveredIn } from "../outbox/batch_receipts.ts";
import { stuckProblems } from "../outbox/claims.ts";
import type { PageOptions } from "../page/budget.ts";
import { problem } from "../problems.ts";
import { checkScope } from "../scope/registry.ts";
import type { Seams } from "../seams.ts";
import { haltProblem, secondsLeft } from "../sending/binding.ts";
import { START } from "../spool/cursor.ts";
import { defineSpool, type FileOptions } from "../spool/spool.ts";
import { findRoute, type RouteOptions } from "../state/open.ts";
import { type Progress, type Reading, readingAs, type Route } from "../state/route.ts";
import { plural } from "../text.ts";
import { measureBacklog } from "./backlog.ts";
import { examineHistory, examineRoute } from "./examine.ts";
import { emptyReport, type InspectReport, pageOf, reportClaim } from "./inspect_report.ts";
import { ParkedView } from "./parked_view.ts";
import { parkedFullProblems } from "./take_in.ts";
import { Tally } from "./tally.ts";

const KEYS_SHOWN = 5;

/** Options of `inspect`. The files are by default those that the last pass read. */
export interface InspectOptions extends RouteOptions, FileOptions, PageOptions {
  /** Count parked records as a problem. */
  check?: boolean | undefined;
  /** Count a backlog older than this as a problem. Implies `check`. */
  maxLagSeconds?: number | undefined;
  /** Look at one scope's records only. */
  scope?: string | undefined;
}

export async function inspect(
  seams: Seams,
  spool: string,
  options: InspectOptions,
): Promise<InspectReport> {
  const route = findRoute(seams, spool, options);
  const { scope, maxLagSeconds } = options;
  if (scope !== undefined) checkScope(route.state, scope);
  const report = emptyReport(route);
  const tally = new Tally(route);
  let since = Infinity;
  await tally.attempt(async () => {
    if (route.state.exists()) route.state.checkFormat();
    if (route.exists()) route.checkLayout();
    const found = route.exists()
      ? await route.locked(() => inspectState(route, options, report, tally))
      : { progress: { batch: 0, cursor: START }, reading: {}, since };
    since = found.since;
    if (found.progress === null) return;
    const files = defineSpool(seams, route.state.spool, readingAs(options, found.reading));
    const backlog = await measureBacklog(files, found.progress, scope);
    report.backlogBytes = backlog.bytes;
    report.waiting = backlog.waiting;
    since = Math.min(since, backlog.since);
    tally.report(backlog.problems);
  });

  const age = report.backlogAgeSeconds = Math.max(
    0,
    Math.floor(seams.clock.nowMs() / 1000 - since),
  );
  if (report.parked > 0 && (options.check || maxLagSeconds !== undefined)) {
    tally.report([
      problem(route.path, "parked", `It has ${plural(report.parked, "parked record")}`),
    ]);
  }
  if (age > (maxLagSeconds ?? Infinity)) {
    tally.report([problem(route.path, "lag", `Its oldest record has waited ${age} s`)]);
  }
  return pageOf({ ...report, problems: tally.conclude().problems }, options);
}

/** Fills in what the state directory says. */
function inspectState(
  route: Route,
  { scope, ttlSeconds }: InspectOptions,
  report: InspectReport,
  tally: Tally,
): { progress: Progress | null; reading: Reading; since: number } {
  const parked = new ParkedView(route, scope);
  const keysInFlight = new Map<number, string[]>();
  const deliveredByBatch = new Map<number, number>();
  let since = Infinity;
  const found = examineRoute(route, ttlSeconds, (number, batch, ledger) => {
    parked.addOpenBatch(number, batch, ledger);
    const count = (state: "waiting" | "sending"): number =>
      scope === undefined
        ? ledger.countOf(state)
        : batch.notes.filter((note, i) => note?.scope === scope && ledger.stateOf(i) === state)
          .length;
    const keys: string[] = [];
    for (let i = 0; i < ledger.count && keys.length < KEYS_SHOWN; i++) {
      const isShown = scope === undefined || batch.notes[i]?.scope === scope;
      if (isShown && ledger.stateOf(i) === "sending") keys.push(keyOf(batch, i));
    }
    keysInFlight.set(number, keys);
    report.pending += count("waiting");
    report.inFlight += count("sending");
    if (count("waiting") + count("sending") > 0) since = Math.min(since, ledger.header.writtenAt);
    deliveredByBatch.set(
      number,
      scope === undefined
        ? deliveredIn(batch, ledger)
        : deliveredByScope(batch, ledger).get(scope) ?? 0,
    );
  });
  examineHistory(route, found);

  const { progress, receipts, settings } = found;
  for (const number of receipts?.index.counted ?? []) deliveredByBatch.delete(number);
  const settled = scope === undefined
    ? receipts?.index.delivered
    : Number(receipts?.lookUp("delivered", [scope])[0] ?? 0);
  report.delivered = [...deliveredByBatch.values()].reduce((a, b) => a + b, settled ?? 0);
  report.parkedByReason = parked.countByReason(found.damage);
  report.parked = Object.values(report.parkedByReason).reduce((a, b) => a + b, 0);
  report.destination = settings?.bound?.label ?? null;
  report.draining = found.isDraining;
  report.gaps = progress?.gaps ?? report.gaps;
  report.claims = found.claims.map((claim) =>
    reportClaim(claim, keysInFlight.get(claim.batch) ?? [])
  );
  tally.report([...found.damage, ...stuckProblems(found.claims), ...parkedFullProblems(route)]);

  if (settings?.backoff) {
    const { backoff } = settings;
    const left = Math.ceil(secondsLeft(backoff, route.seams.clock.nowMs() / 1000));
    const { reason, detail, failures } = backoff;
    report.backoff = { reason, detail, failures, secondsLeft: left };
    if (reason === "misconfigured" && report.pending > 0) {
      tally.report([haltProblem(report.destination ?? route.path, backoff)]);
    }
  }
  return { progress, reading: settings?.reading ?? {}, since };
}
