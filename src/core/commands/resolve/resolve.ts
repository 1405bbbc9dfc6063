/** A person's word on parked records. It commits through the cursor, like any other batch. */
import { basename } from "@std/path";
import { SpoolboxError, usageError } from "../../base/errors.ts";
import { DEFAULT_READ_LIMITS } from "../../base/limits.ts";
import type { ParkReason } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { sendFileNumber } from "../../files/names.ts";
import { type Recovered, recoverRoute } from "../../protocol/recover.ts";
import { settleWith } from "../../protocol/settle.ts";
import { Tally } from "../../protocol/tally.ts";
import { ONLY_DISCARDED } from "../../records/record.ts";
import { NamedKeys, unescapedKey } from "../../store/batches/requests.ts";
import { findRoute, type RouteOptions } from "../../store/open.ts";
import { type Parked, parkedFileNames, parkedRecords, readParked } from "../../store/parked.ts";
import { checkNotRestored } from "../../store/route/restored.ts";
import type { Route } from "../../store/route/route.ts";
import { type Chosen, commitResolution } from "./resolution.ts";
import { planTakeOut, type TakeOut } from "./take_out.ts";

/** Options of `resolve`. Give one of `keys`, `reason` and `all`. */
export interface ResolveOptions extends RouteOptions {
  /** These records, or those of these requests. `discarded` also takes records that wait. */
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
  /** Records that were taken out of parking, or out of the queue. */
  resolved: number;
  /** Bad lines that were chosen and stay, since they can only be discarded. */
  skipped: number;
}

export async function resolve(
  seams: Seams,
  spool: string,
  options: ResolveOptions,
): Promise<ResolveReport> {
  const { keys, reason, all, as, newKey } = options;
  if (keys?.length === 0) throw usageError("The list of keys is empty. Name at least one record.");
  if ([keys, reason, all].filter(Boolean).length !== 1) {
    throw usageError("Choose the records with one of --key, --reason and --all.");
  }
  if (newKey && as !== "retry") throw usageError("--new-key goes with --as retry.");
  const report = { resolved: 0, skipped: 0 };
  const exists = await findRoute(seams, spool, options).open(async (route) => {
    checkNotRestored(route);
    const tally = new Tally(route);
    const open = await recoverRoute(route, tally, options);
    let found = keys && findKeys(route, open, options);
    if (found?.missing.size) {
      // A key that is not found as it stands may be as a header had it.
      const { missing } = found;
      options = {
        ...options,
        keys: keys!.map((key) => missing.has(key) ? unescapedKey(key) : key),
      };
      found = findKeys(route, open, options);
      for (const key of found.missing) throw notParked(key);
    }
    for (const { open, marks } of found?.waiting ?? []) settleWith(route, tally, open, marks);

    let chosen: Chosen[] = [];
    let bytes = 0;
    const commit = (): void => {
      if (chosen.length > 0) commitResolution(route, tally, chosen, options);
      [chosen, bytes] = [[], 0];
    };
    for (const { file, records } of select(route, options)) {
      const allowed = records.filter((record) => mayResolve(route, record, as));
      report.resolved += allowed.length;
      report.skipped += records.length - allowed.length;
      if (allowed.length > 0) chosen.push({ file, records: allowed });
      for (const { key, body } of allowed) bytes += key.length + (body?.length ?? 0);
      if (bytes >= DEFAULT_READ_LIMITS.maxReadBytes / 2) commit();
    }
    commit();
    return true;
  });
  if (!exists && keys) throw notParked(keys[0]!);
  if (report.resolved === 0 && report.skipped > 0) throw onlyDiscarded("Each of those");
  return report;
}

function* select(route: Route, { keys, reason }: ResolveOptions): Generator<Chosen> {
  const named = keys ? new NamedKeys(keys) : null;
  const isChosen = (record: Parked): boolean =>
    named ? named.namesFor(record).length > 0 : !reason || record.reason === reason;
  for (const file of parkedFileNames(route)) {
    if (reason && !readParked(route, file).reasons[reason]) continue;
    yield { file, records: [...parkedRecords(route, file)].filter(isChosen) };
  }
}

function mayResolve(route: Route, record: Parked, as: ResolveOptions["as"]): boolean {
  if (as === "discarded") return true;
  if (record.reason === "schema") return as !== "retry" || !mayHaveLostNote(route, record);
  return !ONLY_DISCARDED.includes(record.reason) && (record.reason !== "lost" || as !== "retry");
}

/** Format 1, which counts no doubts, parked a `schema` record without its id and its files. */
function mayHaveLostNote(route: Route, { doubts, file = "" }: Parked): boolean {
  if (doubts !== undefined) return false;
  const { idField, attachField } = route.readSettings().reading;
  return (idField ?? attachField) !== undefined || sendFileNumber(basename(file)) !== null;
}

/** Changes nothing. Gives the waiting records that are to be discarded, and the keys of no record. */
function findKeys(
  route: Route,
  open: readonly Recovered[],
  options: ResolveOptions,
): { waiting: TakeOut[]; missing: Set<string> } {
  const named = new NamedKeys(options.keys!);
  const missing = new Set(options.keys);
  const parked = new Set<string>();
  for (const { file, records } of select(route, options)) {
    checkWhole(route, file, records);
    for (const record of records) {
      if (!mayResolve(route, record, options.as)) throw onlyDiscarded(record.key);
      parked.add(record.key);
      for (const name of named.namesFor(record)) missing.delete(name);
    }
  }
  const mayWait = options.as === "discarded" && options.keys!.some((key) => !parked.has(key));
  const waiting = mayWait ? open.map((batch) => planTakeOut(route, batch, named, parked)) : [];
  for (const { names } of waiting) names.forEach((name) => missing.delete(name));
  return { waiting: waiting.filter(({ marks }) => marks.length > 0), missing };
}

/**
 * A part of an S3 object would be stored as another object, beside the one that may be there. So
 * would the rest, if a part were settled first.
 */
function checkWhole(route: Route, file: string, chosen: readonly Parked[]): void {
  const requests = new Set(chosen.flatMap(({ request }) => request ?? []));
  if (requests.size === 0) return;
  const entries = new Set(chosen.map(({ entry }) => entry));
  const members = [...parkedRecords(route, file)].filter((r) => requests.has(r.request ?? ""));
  const kept = new Set(members.filter(({ origin }) => origin).map(({ request }) => request));
  const left = members.find(({ request, entry }) => kept.has(request) && !entries.has(entry));
  if (!left) return;
  throw usageError(
    "That is a part of a request that may have arrived, and its destination knows a repeat only " +
      `when it is whole. Name all of it, with --key ${left.request}.`,
  );
}

function notParked(key: string): SpoolboxError {
  return new SpoolboxError(
    "not_parked",
    `No record is parked under ${key}. One that waits can only be discarded, once a pass has ` +
      "taken it in, and a dead agent's records park after `recover --ttl 0`. " +
      "See where it is with `inspect --key`.",
  );
}

function onlyDiscarded(what: string): SpoolboxError {
  return usageError(`${what} is a bad line, not a record. It can only be --as discarded.`);
}
