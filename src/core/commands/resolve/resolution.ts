/** The batch that takes parked records out of parking. */
import { LinesBuffer } from "../../base/lines_buffer.ts";
import type { Hash } from "../../base/seams.ts";
import { commitBatch } from "../../protocol/commit.ts";
import { CONFLICT, type Seen, seenBefore } from "../../protocol/duplicates.ts";
import { placeDoubts, settleWith } from "../../protocol/settle.ts";
import type { Tally } from "../../protocol/tally.ts";
import { doubtsOf, keptBytes, type SetAside } from "../../records/record.ts";
import { logDecision } from "../../store/audit.ts";
import {
  type Batch,
  jointKey,
  newBatchId,
  type Resolved,
  splitKey,
} from "../../store/batches/batch.ts";
import type { Facts, Mark, MarkOf } from "../../store/batches/marks.ts";
import { aheadOf, contentOf, readOpenBatches } from "../../store/batches/open_batches.ts";
import { type Parked, requestsAmong } from "../../store/parked.ts";
import { Receipts } from "../../store/receipts/receipts.ts";
import type { LockedRoute, Route } from "../../store/route/route.ts";
import type { Decision } from "./resolve.ts";

/** Some records of one parked file. */
export interface Chosen {
  file: string;
  records: Parked[];
}

export function commitResolution(
  route: LockedRoute,
  tally: Tally,
  chosen: Chosen[],
  options: Decision,
): void {
  const { as, newKey = false, reason } = options;
  const records = chosen.flatMap((file) => file.records);
  const keepsKeys = as === "retry" && !newKey;
  const { retried, conflicts } = keepsKeys
    ? withoutTakenIds(route, records)
    : { retried: as === "retry" ? records : [], conflicts: [] };
  const facts = {
    setAside: conflicts,
    replaces: chosen.map(({ file, records }) => ({ file, entries: records.map((r) => r.entry) })),
    resolved: keepsKeys ? [] : endsOf(route.seams.hash, records, as),
  };
  logDecision(route, "resolve", { as, newKey, reason, keys: records.map(({ key }) => key) });
  const batch = { ...facts, ...asQueued(retried, newKey), id: newBatchId(route) };
  const origin = originOfRetry(route, records[0]!);
  const marks = keepsKeys ? sameRequests(retried) : [];
  settleWith(route, tally, commitBatch(route, route.readProgress(), batch, origin, marks), []);
}

/** Puts retries before all other batches, and among themselves in the order that they were asked for. */
const RETRY_RANK = -(2 ** 50);

/** If 1 and 2 were retried together and 1 parked again, its next retry still goes before 2. */
export function originOfRetry(
  route: Route,
  { place }: Parked,
): Pick<Facts<"batch">, "sources" | "writtenAt" | "place"> {
  return {
    sources: [],
    writtenAt: route.seams.clock.nowMs() / 1000,
    place: place ? aheadOf(place) : { rank: RETRY_RANK + route.readProgress().batch, depth: 0 },
  };
}

/** The time of queueing is left behind, or `--max-age` would park them again at once. */
function asQueued(records: readonly Parked[], newKey: boolean): Pick<Batch, "notes" | "lines"> {
  const lines = new LinesBuffer();
  for (const record of records) lines.add(keptBytes(record));
  const notes = records.map((record) => {
    const { key, isId, origin, mixedIn, scope, bundle, attach, added, sum } = record;
    const wasConflict = record.reason === "conflict" || record.wasConflict;
    const ofKey = newKey ? {} : { key, isId, sum, origin, mixedIn, wasConflict };
    return { scope, bundle, attach, added, ...ofKey };
  });
  return { notes, lines: lines.lines() };
}

/** The records whose ids the route has had before, by index. */
export function seenOnRoute(
  route: Route,
  records: Pick<Batch, "notes" | "lines">,
): Map<number, Seen> {
  const batches = readOpenBatches(route).map((batch) => contentOf(route, batch));
  return seenBefore(route.seams.hash, records, new Receipts(route), batches);
}

/** A record parked as `schema` has not taken its id, so its mended form may have gone since. */
function withoutTakenIds(
  route: Route,
  records: Parked[],
): { retried: Parked[]; conflicts: SetAside[] } {
  const open = records.filter(({ isIdOpen }) => isIdOpen);
  if (open.length === 0) return { retried: records, conflicts: [] };
  const seen = seenOnRoute(route, asQueued(open, false));
  const taken = new Set<Parked>();
  const conflicts: SetAside[] = [];
  for (const [index, as] of seen) {
    if (as === "return") {
      // The id was discarded when it may have arrived, and this record inherits that doubt.
      open[index]!.doubts ||= 1;
      placeDoubts(route, [open[index]!]);
      continue;
    }
    const { key, scope, bundle, attach, added, body, base64 } = open[index]!;
    taken.add(open[index]!);
    if (as === "conflict") {
      conflicts.push({ key, scope, bundle, attach, added, body, base64, ...CONFLICT });
    }
  }
  return { retried: records.filter((record) => !taken.has(record)), conflicts };
}

/** The keys that end here. Under `retry` their records live on with new ones, and keep their ids. */
export function endsOf(hash: Hash, records: readonly Parked[], as: Decision["as"]): Resolved[] {
  const ends: Resolved[] = [];
  for (const { from, to } of requestsAmong(records)) {
    const members = records.slice(from, to);
    const joint = to > from + 1 && jointKey(hash, members.map(({ key }) => key), members[0]!.scope);
    for (const record of members) {
      const { key, scope, isId, isIdOpen, reason, request, mixedIn } = record;
      // One that was read under a taken id shares it with a record whose fate must stay on record.
      const ownsKey = isId || splitKey(key) !== null && record.detail !== CONFLICT.detail;
      if (reason === "conflict" && as !== "delivered" && !ownsKey) continue;
      const freesId = as === "discarded" && isId && !isIdOpen;
      ends.push({
        key,
        scope,
        as: as === "retry" ? "discarded" : as,
        id: !freesId ? undefined : doubtsOf(record) > 0 ? "doubt" : "free",
        isIdOpen,
        request: record === members[0] && request === joint ? request : undefined,
        mixedIn,
      });
    }
  }
  return ends;
}

/**
 * Reserves, with nothing sent, the requests that these records were in, so that they recur. Each
 * attempt that may have arrived still counts.
 */
function sameRequests(records: readonly Parked[]): Mark[] {
  const reserves: MarkOf<"reserve">[] = [];
  const permits: Mark[] = [];
  for (const { from, to } of requestsAmong(records)) {
    const { origin, sentTo, isLoose, reason } = records[from]!;
    const doubts = doubtsOf(records[from]!);
    for (let i = 0; i < doubts; i++) {
      permits.push({ kind: "permitted", from, to, facts: { sentTo } });
    }
    if (to === from + 1 && (doubts === 0 || isLoose || reason === "ambiguous")) continue;
    if (reserves.at(-1)?.to !== from) {
      const facts = { boot: null, idempotent: false, requests: [] };
      reserves.push({ kind: "reserve", from, to, facts });
    }
    const reserve = reserves.at(-1)!;
    reserve.to = to;
    if (origin) reserve.facts.keepsWhole = true;
    if (to > from + 1) reserve.facts.requests.push([from, to]);
  }
  return [...reserves, ...permits];
}
