/** A person's word on parked records. It commits through the cursor, like any other batch. */
import { SpoolboxError, usageError } from "../errors.ts";
import { DEFAULT_READ_LIMITS } from "../limits.ts";
import { LinesBuffer } from "../lines_buffer.ts";
import { logDecision } from "../outbox/audit.ts";
import type { BatchFacts } from "../outbox/batch.ts";
import type { MarkOf } from "../outbox/marks.ts";
import { type Parked, parkedFileNames, parkedRecords, readParked } from "../outbox/parked.ts";
import type { ParkReason } from "../problems.ts";
import { keptBytes } from "../record.ts";
import type { Seams } from "../seams.ts";
import { findRoute, type RouteOptions } from "../state/open.ts";
import type { Route } from "../state/route.ts";
import { commitBatch, newBatchId } from "./commit.ts";
import { recoverRoute } from "./recover.ts";
import { settleWith } from "./settle.ts";
import { Tally } from "./tally.ts";

/** Options of `resolve`. Give one of `keys`, `reason` and `all`. */
export interface ResolveOptions extends RouteOptions {
  /** These records. */
  keys?: readonly string[] | undefined;
  /** Those parked for this reason. */
  reason?: ParkReason | undefined;
  /** Every one. */
  all?: boolean | undefined;
  /** `retry` queues them again, and says that a repeat is safe. */
  as: "retry" | "delivered" | "discarded";
  /** Retry under new keys, so that a destination that deduplicates takes them as new. */
  newKey?: boolean | undefined;
}

/** What `resolve` did. */
export interface ResolveReport {
  /** Records that are no longer parked. */
  resolved: number;
  /** Bad lines that were chosen and stay, since they can only be discarded. */
  skipped: number;
}

const ONLY_DISCARDED: readonly ParkReason[] = [
  "invalid",
  "too_complex",
  "line_too_large",
  "schema",
];

export async function resolve(
  seams: Seams,
  spool: string,
  options: ResolveOptions,
): Promise<ResolveReport> {
  const { keys, reason, all, as, newKey } = options;
  if ([keys?.length, reason, all].filter(Boolean).length !== 1) {
    throw usageError("Choose the records with one of --key, --reason and --all.");
  }
  if (newKey && as !== "retry") throw usageError("--new-key goes with --as retry.");
  const route = findRoute(seams, spool, options);
  if (!route.exists()) {
    if (keys?.length) throw notParked(keys[0]!);
    return { resolved: 0, skipped: 0 };
  }
  route.checkLayout();
  return await route.locked(async () => {
    const tally = new Tally(route);
    await recoverRoute(tally, options);
    if (keys?.length) checkKeys(route, options);

    const report = { resolved: 0, skipped: 0 };
    let chosen: Chosen[] = [];
    let bytes = 0;
    const commit = (): void => {
      if (chosen.length > 0) commitResolution(tally, chosen, options);
      [chosen, bytes] = [[], 0];
    };
    for (const { file, records } of select(route, options)) {
      const allowed = records.filter((record) => mayResolve(record, as));
      report.resolved += allowed.length;
      report.skipped += records.length - allowed.length;
      if (allowed.length > 0) chosen.push({ file, records: allowed });
      for (const { key, body } of allowed) bytes += key.length + (body?.length ?? 0);
      if (bytes >= DEFAULT_READ_LIMITS.maxReadBytes / 2) commit();
    }
    commit();
    if (report.resolved === 0 && report.skipped > 0) throw onlyDiscarded("Each of those");
    return report;
  });
}

interface Chosen {
  file: string;
  records: Parked[];
}

function* select(route: Route, { keys, reason }: ResolveOptions): Generator<Chosen> {
  const wanted = keys?.length ? new Set(keys) : null;
  for (const file of parkedFileNames(route)) {
    if (reason && !readParked(route, file).reasons[reason]) continue;
    const records = [...parkedRecords(route, file)]
      .filter((record) => wanted?.has(record.key) ?? (!reason || record.reason === reason));
    yield { file, records };
  }
}

function mayResolve({ reason }: Parked, as: ResolveOptions["as"]): boolean {
  return as === "discarded" ||
    !ONLY_DISCARDED.includes(reason) && (reason !== "lost" || as !== "retry");
}

/** Nothing is done unless all of it can be. */
function checkKeys(route: Route, options: ResolveOptions): void {
  const missing = new Set(options.keys);
  for (const { records } of select(route, options)) {
    for (const record of records) {
      if (!mayResolve(record, options.as)) throw onlyDiscarded(record.key);
      missing.delete(record.key);
    }
  }
  for (const key of missing) throw notParked(key);
}

function notParked(key: string): SpoolboxError {
  const message =
    `No record is parked under ${key}. See where it is with \`inspect --key\`; a dead agent's records park after \`recover --ttl 0\`.`;
  return new SpoolboxError("not_parked", message);
}

function onlyDiscarded(what: string): SpoolboxError {
  return usageError(`${what} is a bad line, not a record. It can only be --as discarded.`);
}

function commitResolution(tally: Tally, chosen: Chosen[], options: ResolveOptions): void {
  const { route } = tally;
  const { as, newKey = false, reason } = options;
  const records = chosen.flatMap((file) => file.records);
  const retried = as === "retry" ? records : [];
  const lines = new LinesBuffer();
  for (const record of retried) lines.add(keptBytes(record));

  // A conflict shares its key with a record whose own fate must stay on record.
  const ended = as === "retry" && !newKey
    ? []
    : records.filter((record) => as === "delivered" || record.reason !== "conflict");
  const facts: BatchFacts = {
    notes: retried.map(({ key, isId, scope, bundle, attach }) => (
      { scope, bundle, attach, ...newKey ? {} : { key, isId } }
    )),
    setAside: [],
    replaces: chosen.map(({ file, records }) => ({ file, entries: records.map((r) => r.entry) })),
    resolved: ended.map(({ key, scope }) => ({
      key,
      scope,
      as: as === "retry" ? "discarded" : as,
    })),
  };
  logDecision(route, "resolve", { as, newKey, reason, keys: records.map(({ key }) => key) });
  const batch = { ...facts, id: newBatchId(route), lines: lines.lines() };
  const origin = { sources: [], writtenAt: route.seams.clock.nowMs() / 1000 };
  const marks = newKey ? [] : sameRequests(retried);
  settleWith(tally, commitBatch(route, route.readProgress(), batch, origin, marks), []);
}

/** Reserves, with nothing sent, the requests that these records were in, so that they recur. */
function sameRequests(records: readonly Parked[]): MarkOf<"reserve">[] {
  const marks: MarkOf<"reserve">[] = [];
  for (let from = 0, to = 1; from < records.length; from = to++) {
    const { request, reason } = records[from]!;
    while (request && records[to]?.request === request) to++;
    if (!request && reason !== "unknown" && reason !== "exhausted") continue;
    if (marks.at(-1)?.to !== from) {
      marks.push({
        kind: "reserve",
        from,
        to,
        facts: { boot: null, idempotent: false, requests: [] },
      });
    }
    const mark = marks.at(-1)!;
    mark.to = to;
    if (to > from + 1) mark.facts.requests.push([from, to]);
  }
  return marks;
}
