/** What `inspect` says. */
import type { ParkReason, Problem } from "../../base/problems.ts";
import type { Waiting } from "../../identity/survey/survey.ts";
import type { ParkedCause } from "../../store/causes.ts";
import type { Route } from "../../store/route/route.ts";
import { badToken, budgetTooSmall, PageList, type PageOptions, roomIn } from "../common/budget.ts";
import type { Examined } from "../common/examine.ts";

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
  /** The first few keys that it has in flight. */
  keys: string[];
  /** Since the claim file was written. */
  ageSeconds: number;
  /** Whether the next pass will take it. */
  reclaimable: boolean;
  /** Held, with no new mark for three TTLs. */
  stuck: boolean;
  /** The deciding evidence. */
  reason: string;
}

/** The last failure, if nothing has succeeded since. */
export interface BackoffReport {
  /** `unavailable`, `misconfigured`, `rejecting` or `unknown`. */
  reason: string;
  /** The destination's answer. */
  detail: string;
  /** In a row. */
  failures: number;
  /** Until the next try. */
  secondsLeft: number;
}

/** A partition that has records waiting. */
export interface PartitionReport {
  /** The field's value, the scope, or `SCOPE:VALUE`; empty for the default partition. */
  name: string;
  /** The scope that its records were read from. */
  scope: string | null;
  /** Records taken in and waiting. */
  pending: number;
  /** Of the oldest of those. */
  ageSeconds: number;
  /** The key of the one that goes next. */
  firstPending: string;
  /** Under `holdOnPark`, the key of the parked record that they wait behind. */
  heldBy: string | null;
  /** Its own. */
  backoff: BackoffReport | null;
}

/** How a route stands. */
export interface InspectReport {
  /** Its name. */
  route: string;
  /** The names of all the spool's routes. */
  routes: string[];
  /** The state directory; null if there is none there yet. */
  state: string | null;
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
  /** The key of the one that goes next, and so of one that holds up the rest. */
  firstPending: string | null;
  /** Records that are being sent, or were when their sender died. */
  inFlight: number;
  /** Records that wait for a person. */
  parked: number;
  /** The same, by reason. */
  parkedByReason: Partial<Record<ParkReason, number>>;
  /** The ten largest groups of them, largest first, or as many as the rest of the page has room for. */
  parkedByCause: ParkedCause[];
  /** Records, since the route was made. */
  delivered: number;
  /** Records that `where` has left out, since the route was made, in all its scopes. */
  skipped: number;
  /** Losses before reading, since the route was made. */
  gaps: { count: number; bytes: number };
  /** The destination's last failure, if nothing has succeeded since. */
  backoff: BackoffReport | null;
  /** The ten that are furthest behind, worst first, or as many as the page has room for. */
  partitions: PartitionReport[];
  /** How many partitions have records waiting. */
  partitionsBehind: number;
  /** Bytes that will be read with no help. */
  waiting: Waiting[];
  /** What needs a person. */
  problems: Problem[];
  /** The claims on its batches. */
  claims: ClaimReport[];
  /** How many problems there are, on all pages. */
  problemCount: number;
  /** How many claims are stuck, on all pages. */
  stuckClaims: number;
  /** If the three lists did not fit the page: pass it as `next` for the rest. */
  next: string | null;
}

/** The reports of claims that wait only for the TTL. That is no part of what `--json` prints. */
export const awaitingTtl: WeakSet<ClaimReport> = new WeakSet();

export function reportClaim(judged: Examined["claims"][number], keys: string[]): ClaimReport {
  const { instance, batch, claim, token, ageSeconds, reclaimable, isStuck, reason } = judged;
  const fields = claim.kind === "torn" ? null : claim;
  const owner = fields?.backing ? ({ lock: "drain", pid: "agent" } as const)[fields.backing] : null;
  const pid = fields?.candidatePid ?? null;
  const report = {
    instance,
    batch,
    kind: claim.kind,
    pid,
    owner,
    token,
    keys,
    ageSeconds,
    reclaimable,
    stuck: isStuck,
    reason,
  };
  if (judged.isOwnerDead && !reclaimable) awaitingTtl.add(report);
  return report;
}

export function emptyReport(route: Route): InspectReport {
  return {
    route: route.name,
    routes: route.state.routeNames(),
    state: route.state.exists() ? route.state.path : null,
    destination: null,
    draining: false,
    backlogBytes: 0,
    backlogAgeSeconds: 0,
    pending: 0,
    firstPending: null,
    inFlight: 0,
    parked: 0,
    parkedByReason: {},
    parkedByCause: [],
    delivered: 0,
    skipped: 0,
    gaps: { count: 0, bytes: 0 },
    backoff: null,
    partitions: [],
    partitionsBehind: 0,
    waiting: [],
    problems: [],
    claims: [],
    problemCount: 0,
    stuckClaims: 0,
    next: null,
  };
}

/** Cuts the lists to one page: problems first, then claims, then what waits. Partitions and causes get the rest. */
export function pageOf(report: InspectReport, options: PageOptions): InspectReport {
  const { problems, claims, waiting } = report;
  const all = [...problems, ...claims, ...waiting];
  if (!/^\d+$/.test(options.next ?? "0")) throw badToken();
  const from = Number(options.next ?? 0);
  const stuckClaims = claims.filter(({ stuck }) => stuck).length;
  const counted = { ...report, problemCount: problems.length, stuckClaims };
  const next = String(all.length).padEnd(2);
  const emptyPage = {
    ...counted,
    problems: [],
    claims: [],
    waiting: [],
    partitions: [],
    parkedByCause: [],
    next,
  };
  const page = new PageList<object>(roomIn(options, emptyPage));
  const cut = (): never => {
    throw budgetTooSmall();
  };
  let to = from;
  while (to < all.length && page.add(all[to], cut)) to++;
  for (const partition of report.partitions) if (!page.addWhole(partition)) break;
  for (const cause of report.parkedByCause) if (!page.addWhole(cause)) break;
  const shown = new Set(page.items);
  return {
    ...counted,
    parkedByCause: report.parkedByCause.filter((item) => shown.has(item)),
    partitions: report.partitions.filter((item) => shown.has(item)),
    problems: problems.filter((item) => shown.has(item)),
    claims: claims.filter((item) => shown.has(item)),
    waiting: waiting.filter((item) => shown.has(item)),
    next: to < all.length ? String(to) : null,
  };
}
