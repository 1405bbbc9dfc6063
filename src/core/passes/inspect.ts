/** How a route stands. It never writes. */
import { deliveredByScope, deliveredIn } from "../outbox/batch_receipts.ts";
import { stuckProblems } from "../outbox/claims.ts";
import { type ParkReason, type Problem, problem } from "../problems.ts";
import { checkScope } from "../scope/registry.ts";
import type { Seams } from "../seams.ts";
import { haltProblem, secondsLeft } from "../sending/binding.ts";
import { START } from "../spool/cursor.ts";
import { defineSpool, type FileOptions } from "../spool/spool.ts";
import type { Waiting } from "../spool/survey.ts";
import { findRoute, type RouteOptions } from "../state/open.ts";
import { type Progress, type Reading, readingAs, type Route } from "../state/route.ts";
import { plural } from "../text.ts";
import { measureBacklog } from "./backlog.ts";
import { type Examined, examineHistory, examineRoute } from "./examine.ts";
import { ParkedView } from "./parked_view.ts";
import { parkedFullProblems } from "./take_in.ts";
import { Tally } from "./tally.ts";

/** Options of `inspect`. The files are by default those that the last pass read. */
export interface InspectOptions extends RouteOptions, FileOptions {
  /** Count parked records as a problem. */
  check?: boolean | undefined;
  /** Count a backlog older than this as a problem. Implies `check`. */
  maxLagSeconds?: number | undefined;
  /** Look at one scope's records only. */
  scope?: string | undefined;
}

/** A claim, as `inspect` shows it. */
export interface ClaimReport {
  /** What `release` takes. It changes if the claim does. */
  instance: string;
  /** The batch's number. */
  batch: number;
  /** Torn is not JSON; malformed is JSON with a bad field. */
  kind: "valid" | "malformed" | "torn";
  /** The pid, read generously. */
  pid: number | null;
  /** Who made it, if it says. */
  owner: "drain" | "agent" | null;
  /** What `complete` takes, for an agent that has lost it. */
  token: string | null;
  /** Since the claim file was written. */
  ageSeconds: number;
  /** Whether the next pass will take it. */
  reclaimable: boolean;
  /** Held, with no new mark for three TTLs. */
  stuck: boolean;
  /** The deciding evidence. */
  reason: string;
}

/** How a route stands. */
export interface InspectReport {
  /** Its name. */
  route: string;
  /** The names of all the spool's routes. */
  routes: string[];
  /** What it is bound to, with no secret in it. */
  destination: string | null;
  /** Whether a drain is running. */
  draining: boolean;
  /** In the spool and not yet taken in. */
  backlogBytes: number;
  /** Of the oldest record that is not settled. An estimate while its file is still growing. */
  backlogAgeSeconds: number;
  /** Records taken in and waiting. */
  pending: number;
  /** Records that are being sent, or were when their sender died. */
  inFlight: number;
  /** Records that wait for a person. */
  parked: number;
  /** The same, by reason. */
  parkedByReason: Partial<Record<ParkReason, number>>;
  /** Records, since the route was made. */
  delivered: number;
  /** Losses before reading, since the route was made. */
  gaps: { count: number; bytes: number };
  /** The destination's last failure, if nothing has succeeded since. */
  backoff: { reason: string; detail: string; failures: number; secondsLeft: number } | null;
  /** Bytes that will be read with no help. */
  waiting: Waiting[];
  /** What needs a person. */
  problems: Problem[];
  /** The claims on its batches. */
  claims: ClaimReport[];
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
  return { ...report, problems: tally.conclude().problems };
}

/** Fills in what the state directory says. */
function inspectState(
  route: Route,
  { scope, ttlSeconds }: InspectOptions,
  report: InspectReport,
  tally: Tally,
): { progress: Progress | null; reading: Reading; since: number } {
  const parked = new ParkedView(route, scope);
  const deliveredByBatch = new Map<number, number>();
  let since = Infinity;
  const found = examineRoute(route, ttlSeconds, (number, batch, ledger) => {
    parked.addOpenBatch(number, batch, ledger);
    const count = (state: "waiting" | "sending"): number =>
      scope === undefined
        ? ledger.countOf(state)
        : batch.notes.filter((note, i) => note?.scope === scope && ledger.stateOf(i) === state)
          .length;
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
  report.claims = found.claims.map(reportClaim);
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

function reportClaim(judged: Examined["claims"][number]): ClaimReport {
  const { instance, batch, claim, token, ageSeconds, reclaimable, isStuck, reason } = judged;
  const fields = claim.kind === "torn" ? null : claim;
  const owner = fields?.backing ? ({ lock: "drain", pid: "agent" } as const)[fields.backing] : null;
  const pid = fields?.candidatePid ?? null;
  return {
    instance,
    batch,
    kind: claim.kind,
    pid,
    owner,
    token,
    ageSeconds,
    reclaimable,
    stuck: isStuck,
    reason,
  };
}

function emptyReport(route: Route): InspectReport {
  return {
    route: route.name,
    routes: route.state.routeNames(),
    destination: null,
    draining: false,
    backlogBytes: 0,
    backlogAgeSeconds: 0,
    pending: 0,
    inFlight: 0,
    parked: 0,
    parkedByReason: {},
    delivered: 0,
    gaps: { count: 0, bytes: 0 },
    backoff: null,
    waiting: [],
    problems: [],
    claims: [],
  };
}
