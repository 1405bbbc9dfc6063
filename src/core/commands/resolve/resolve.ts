/** A person's word on parked records. It commits through the cursor, like any other batch. */
import { basename } from "@std/path";
import { SpoolboxError, usageError } from "../../base/errors.ts";
import { DEFAULT_READ_LIMITS } from "../../base/limits.ts";
import type { ParkReason } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { sendFileNumber } from "../../files/names.ts";
import { type Recovered, recoverRoute } from "../../protocol/recover.ts";
import { settleWith, toBeParked } from "../../protocol/settle.ts";
import { Tally } from "../../protocol/tally.ts";
import { ONLY_DISCARDED } from "../../records/record.ts";
import { contentOf } from "../../store/batches/open_batches.ts";
import { NamedKeys, unescapedKey } from "../../store/batches/requests.ts";
import { findRoute, type RouteOptions } from "../../store/open.ts";
import { type Parked, parkedFileNames, parkedRecords, readParked } from "../../store/parked.ts";
import { checkNotRestored } from "../../store/route/restored.ts";
import type { LockedRoute, Route } from "../../store/route/route.ts";
import { type Replaced, replaceRecord } from "./replace.ts";
import { type Chosen, commitResolution } from "./resolution.ts";
import { planTakeOut, type TakeOut } from "./take_out.ts";
import { asTextOn } from "./text_lines.ts";

/** Options of `resolve`. Give one of `keys`, `reason` and `all`. */
export interface ResolveOptions extends RouteOptions {
  /** These records, or those of these requests. `discarded` also takes records that wait. */
  keys?: readonly string[] | undefined;
  /** Those parked for this reason. With `replace`, it chooses among records that share a key. */
  reason?: ParkReason | undefined;
  /** Every one. */
  all?: boolean | undefined;
  /** `retry` queues them again, and says that a repeat is safe. Only `replace` needs none. */
  as?: "retry" | "delivered" | "discarded" | undefined;
  /** A mended record as JSON text, to be sent in place of the one that `keys` names. */
  replace?: string | undefined;
  /** Retry under new keys, so that a destination that deduplicates takes them as new. */
  newKey?: boolean | undefined;
}

export type Decision = ResolveOptions & { as: NonNullable<ResolveOptions["as"]> };

/** What `resolve` did. */
export interface ResolveReport {
  /** Records that were taken out of parking, or out of the queue. */
  resolved: number;
  /** Bad lines that were chosen and stay, since they can only be replaced or discarded. */
  skipped: number;
  /** With `replace`: what became of the replacement. */
  replaced?: Replaced;
}

/** More in one batch would take more memory, and fewer would rewrite their file more often. */
const RECORDS_PER_BATCH = 16_384;

export async function resolve(
  seams: Seams,
  spool: string,
  given: ResolveOptions,
): Promise<ResolveReport> {
  let options = decisionOf(given);
  const { keys, replace, newKey = false } = options;
  const report: ResolveReport = { resolved: 0, skipped: 0 };
  const exists = await findRoute(seams, spool, options).open(async (route) => {
    checkNotRestored(route);
    const tally = new Tally(route);
    const open = await recoverRoute(route, tally, options);
    checkNoneInHand(route, open, options);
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

    if (replace === undefined) resolveChosen(route, tally, options, report);
    else {
      report.replaced = replaceRecord(route, tally, soleChosen(route, options), replace, newKey);
      report.resolved = 1;
    }
    return true;
  });
  if (!exists && keys) throw notParked(keys[0]!);
  if (report.resolved === 0 && report.skipped > 0) throw onlyDiscarded("Each of those");
  return report;
}

function decisionOf(options: ResolveOptions): Decision {
  const { keys, reason, all, newKey, replace } = options;
  const { as = replace === undefined ? undefined : "retry" } = options;
  if (as === undefined) throw usageError("resolve needs --as retry|delivered|discarded.");
  if (keys?.length === 0) throw usageError("The list of keys is empty. Name at least one record.");
  if (replace !== undefined && (keys?.length !== 1 || all)) {
    throw usageError("--replace mends one record. Name it with one --key.");
  }
  if (replace === undefined && [keys, reason, all].filter(Boolean).length !== 1) {
    throw usageError("Choose the records with one of --key, --reason and --all.");
  }
  if (replace !== undefined && as !== "retry") {
    throw usageError(`--replace sends a record, and --as ${as} does not. Leave one of them out.`);
  }
  if (newKey && as !== "retry") throw usageError("--new-key goes with --as retry.");
  return { ...options, as };
}

function resolveChosen(
  route: LockedRoute,
  tally: Tally,
  options: Decision,
  report: ResolveReport,
): void {
  let chosen: Chosen[] = [];
  let [count, bytes] = [0, 0];
  const commit = (): void => {
    if (chosen.length > 0) commitResolution(route, tally, chosen, options);
    [chosen, count, bytes] = [[], 0, 0];
  };
  const asResolved = resolvable(route, options);
  for (const { file, records } of select(route, options)) {
    const allowed = records.flatMap((record) => asResolved(record) ?? []);
    report.resolved += allowed.length;
    report.skipped += records.length - allowed.length;
    if (allowed.length === 0) continue;
    // A batch has one place, and all that one file holds came from one.
    const [last, next] = [chosen[0]?.records[0]?.place, allowed[0]!.place];
    if (last?.rank !== next?.rank || last?.depth !== next?.depth) commit();
    chosen.push({ file, records: allowed });
    count += allowed.length;
    for (const { key, body } of allowed) bytes += key.length + (body?.length ?? 0);
    if (count >= RECORDS_PER_BATCH / 2 || bytes >= DEFAULT_READ_LIMITS.maxReadBytes / 2) commit();
  }
  commit();
}

function choiceOf({ keys, reason }: ResolveOptions): (record: Parked) => boolean {
  const named = keys ? new NamedKeys(keys) : null;
  return (record) =>
    (!reason || record.reason === reason) && (!named || named.namesFor(record).length > 0);
}

/** `inspect` shows a record as soon as a drain parks it, but it leaves its batch only when that is settled. */
function checkNoneInHand(route: Route, open: readonly Recovered[], options: ResolveOptions): void {
  const inHand = open.filter(({ isHeld, marks }) => isHeld && marks.ledger.unexported.length > 0)
    .flatMap((batch) => toBeParked(route, contentOf(route, batch), batch.marks.ledger))
    .find(choiceOf(options));
  if (!inHand || !options.keys && hasAny(select(route, options))) return;
  throw new SpoolboxError(
    "not_parked",
    `${inHand.key} was parked by a drain that is still sending the rest of its batch, so nothing ` +
      "was resolved. Try again in a while; SIGTERM makes that drain settle its batch at once.",
    1,
  );
}

function hasAny(chosen: Iterable<Chosen>): boolean {
  for (const { records } of chosen) if (records.length > 0) return true;
  return false;
}

/** A large file comes in parts, which never cut a request. */
function* select(route: Route, options: ResolveOptions): Generator<Chosen> {
  const { reason } = options;
  const isChosen = choiceOf(options);
  for (const file of parkedFileNames(route)) {
    if (reason && !readParked(route, file).reasons[reason]) continue;
    const records: Parked[] = [];
    for (const record of parkedRecords(route, file)) {
      if (!isChosen(record)) continue;
      const goesOn = record.request !== undefined && record.request === records.at(-1)?.request;
      if (records.length >= RECORDS_PER_BATCH && !goesOn) {
        yield { file, records: records.splice(0) };
      }
      records.push(record);
    }
    yield { file, records };
  }
}

function soleChosen(route: Route, options: Decision): { file: string; record: Parked } {
  const key = options.keys![0]!;
  const found = [...select(route, options)]
    .flatMap(({ file, records }) => records.map((record) => ({ file, record })));
  const own = found.filter(({ record }) => record.key === key);
  if (own.length === 1 && found.length === 1) return own[0]!;
  throw usageError(
    own.length === 0
      ? `${key} is a request's key, and --replace mends one record. Name that by its own key, ` +
        `such as ${found[0]!.record.key}.`
      : `${found.length} records are parked under ${key}, and --replace mends one. Add its ` +
        "--reason if theirs differ, or discard them all and `send` the mended record.",
  );
}

/** Gives a function that gives a record as it is to be resolved, or null if it has to stay. */
function resolvable(route: Route, { as, replace }: Decision): (record: Parked) => Parked | null {
  if (as === "discarded") return (record) => record;
  if (replace !== undefined) return (record) => mayHaveLostEnvelope(record) ? null : record;
  const { idField, attachField } = route.readSettings().reading;
  const asText = asTextOn(route);
  return (record) => {
    if (ONLY_DISCARDED.includes(record.reason)) return as === "retry" ? asText(record) : null;
    const lacksFields = mayHaveLostNote(record) && (idField ?? attachField) !== undefined;
    const isLost = record.reason === "lost" || lacksFields || mayHaveLostEnvelope(record);
    return as === "retry" && isLost ? null : record;
  };
}

/** Format 1, which counts no doubts, parked a `schema` record without its id and its files. */
function mayHaveLostNote({ reason, doubts }: Parked): boolean {
  return reason === "schema" && doubts === undefined;
}

/** A replacement's fields give its id and files anew, but not those that `send` was given. */
function mayHaveLostEnvelope(record: Parked): boolean {
  return mayHaveLostNote(record) && sendFileNumber(basename(record.file ?? "")) !== null;
}

/** Changes nothing. Gives the waiting records that are to be discarded, and the keys of no record. */
function findKeys(
  route: Route,
  open: readonly Recovered[],
  options: Decision,
): { waiting: TakeOut[]; missing: Set<string> } {
  const named = new NamedKeys(options.keys!);
  const missing = new Set(options.keys);
  const parked = new Set<string>();
  const asResolved = resolvable(route, options);
  for (const { file, records } of select(route, options)) {
    checkWhole(route, file, records);
    for (const record of records) {
      if (!asResolved(record)) {
        throw mayHaveLostEnvelope(record) ? sendAgain(record.key) : onlyDiscarded(record.key);
      }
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

function sendAgain(key: string): SpoolboxError {
  return usageError(
    `An earlier version parked ${key} without any id and files that \`send\` was given. ` +
      "Take it out with --as discarded, and `send` it again.",
  );
}

function onlyDiscarded(what: string): SpoolboxError {
  return usageError(
    `${what} is a bad line, not a record. It can only be --as discarded, or mended with ` +
      "--key KEY --replace JSON.",
  );
}
