/** `inspect --parked` and `inspect --key`. They never write. */
import { countOf, keyOf, splitKey } from "../outbox/batch.ts";
import { idName } from "../outbox/batch_receipts.ts";
import { parkedPath } from "../outbox/parked.ts";
import type { Receipts } from "../outbox/receipts.ts";
import { badToken, PageList, type PageOptions, roomIn, withTextCut } from "../page/budget.ts";
import { SpoolboxError } from "../errors.ts";
import type { ParkReason } from "../problems.ts";
import { keptBytes } from "../record.ts";
import { checkScope } from "../scope/registry.ts";
import type { Seams } from "../seams.ts";
import { findRoute, type RouteOptions } from "../state/open.ts";
import type { Route } from "../state/route.ts";
import { clip, decode } from "../text.ts";
import { examineRoute } from "./examine.ts";
import { type Located, ParkedView } from "./parked_view.ts";

/** Options of a look-up. */
export interface LookUpOptions extends RouteOptions, PageOptions {
  /** Look at one scope's records only. */
  scope?: string | undefined;
}

/** A parked record, as it is listed. */
export interface ParkedRecord {
  /** What `resolve` takes. */
  key: string;
  /** Why it is parked. */
  reason: ParkReason;
  /** The cause, or up to 2 KiB of the destination's answer. */
  detail: string;
  /** Its text; null if none of it was kept. */
  body: string | null;
  /** Its exact bytes, if they are not UTF-8. */
  base64?: string | undefined;
  /** For a bad line: its file, below the spool. */
  file?: string | undefined;
  /** For a bad line: where in that file. */
  offset?: number | undefined;
  /** The scope that it was read from. */
  scope?: string | undefined;
  /** An ISO 8601 time. */
  parkedAt: string;
  /** It was cut to fit the page. */
  truncated?: true;
  /** If it was cut: the bytes in its whole body. */
  size?: number;
  /** If it was cut: where `read` finds the whole entry. */
  readAt?: { file: string; offset: number } | undefined;
}

/** A page of parked records. */
export interface ParkedPage {
  /** Oldest first. */
  records: ParkedRecord[];
  /** Pass it as `next` to go on; null at the end. */
  next: string | null;
}

/** What has become of one key. */
export interface KeyReport {
  /** The key that was asked about. */
  key: string;
  /** `not_found` also stands for a record still in the spool, and for an expired receipt. */
  state: "waiting" | "in_flight" | "parked" | "delivered" | "discarded" | "not_found";
  /** If it is parked. */
  record: ParkedRecord | null;
}

const LONGEST_TOKEN = "0".repeat(32);

export function listParked(
  seams: Seams,
  spool: string,
  options: LookUpOptions,
): Promise<ParkedPage> {
  const [, file, entry] = /^(\d+\.\d+)\.(\d+)$/.exec(options.next ?? "0.0.0") ?? [];
  if (!file) throw badToken();
  const page = new PageList<ParkedRecord>(roomIn(options, { records: [], next: LONGEST_TOKEN }));
  return look(seams, spool, options, { records: [], next: null }, (route) => {
    const parked = new ParkedView(route, options.scope);
    examine(route, (...open) => parked.addOpenBatch(...open));
    for (const record of parked.records({ parkedFile: `${file}.parked`, entry: Number(entry) })) {
      if (addTo(page, route, record)) continue;
      return {
        records: page.items,
        next: record.parkedFile.replace("parked", String(record.entry)),
      };
    }
    return { records: page.items, next: null };
  });
}

export function lookUpKey(
  seams: Seams,
  spool: string,
  asked: string,
  options: LookUpOptions,
): Promise<KeyReport> {
  const report = (state: KeyReport["state"]): KeyReport => ({ key: asked, state, record: null });
  const { scope } = options;
  // A request's key leads to its first record.
  const first = asked.replace(/\+\d+$/, "");
  const key = splitKey(first) ? first : asked;
  return look(seams, spool, options, report("not_found"), (route) => {
    if (scope !== undefined && !key.startsWith(`${scope}:`)) return report("not_found");
    const parked = new ParkedView(route, scope);
    let state: KeyReport["state"] | null = null;
    let wasParked = false;
    const receipts = examine(route, (number, batch, ledger) => {
      parked.addOpenBatch(number, batch, ledger);
      state = batch.resolved.find((resolved) => resolved.key === key)?.as ?? state;
      for (let index = 0; index < countOf(batch); index++) {
        if (keyOf(batch, index) !== key) continue;
        const now = ledger.stateOf(index);
        if (now === "parked") wasParked = true;
        else state = now === "sending" ? "in_flight" : now;
      }
    });
    for (const record of parked.records()) {
      if (record.key !== key) continue;
      const page = new PageList<ParkedRecord>(roomIn(options, report("parked")));
      addTo(page, route, record);
      return { ...report("parked"), record: page.items[0]! };
    }
    // One that was parked and no longer is has been discarded, which leaves a receipt, or delivered.
    return report(state ?? receiptFor(receipts, key) ?? (wasParked ? "delivered" : "not_found"));
  });
}

function receiptFor(receipts: Receipts, key: string): "delivered" | "discarded" | null {
  const [resolved] = receipts.lookUp("key", [key]);
  if (resolved === "delivered" || resolved === "discarded") return resolved;
  const names = [idName({ key }), idName({ key, scope: key.split(":")[0] })];
  const own = splitKey(key);
  const isSettled = receipts.lookUp("id", names).some((value) => value !== null) ||
    own !== null && own.place < Number(receipts.lookUp("series", [own.series])[0]);
  return isSettled ? "delivered" : null;
}

async function look<T>(
  seams: Seams,
  spool: string,
  options: LookUpOptions,
  nothing: T,
  find: (route: Route) => T,
): Promise<T> {
  const route = findRoute(seams, spool, options);
  if (options.scope !== undefined) checkScope(route.state, options.scope);
  if (!route.exists()) return nothing;
  route.checkLayout();
  return await route.locked(() => find(route));
}

/** An answer from damaged state could be wrong, so there is none. */
function examine(route: Route, visit: Parameters<typeof examineRoute>[2]): Receipts {
  const { damage: [first], receipts } = examineRoute(route, undefined, visit);
  if (first) throw new SpoolboxError(first.reason, `${first.path}: ${first.message}`, 1);
  return receipts!;
}

function addTo(page: PageList<ParkedRecord>, route: Route, record: Located): boolean {
  const { key, reason, detail, base64, file, offset, scope, lineOffset } = record;
  const body = record.body ?? (base64 === undefined ? null : decode(keptBytes(record)));
  const parkedAt = new Date(record.parkedAt * 1000).toISOString();
  const listed = { key, reason, detail, body, base64, file, offset, scope, parkedAt };
  return page.add(listed, (room) =>
    withTextCut(body ?? "", room, (cut): ParkedRecord => ({
      ...listed,
      detail: clip(detail, Math.floor(room / 32)),
      body: cut,
      base64: undefined,
      truncated: true,
      size: keptBytes(record).length,
      readAt: lineOffset === undefined
        ? undefined
        : { file: parkedPath(route, record.parkedFile), offset: lineOffset },
    })));
}
