/** `inspect --parked` and `inspect --key`. They never write. */
import { checkScope } from "../../attach/scopes.ts";
import { MAX_RESULT_BYTES } from "../../base/limits.ts";
import type { ParkReason } from "../../base/problems.ts";
import type { Seams } from "../../base/seams.ts";
import { clip, decode } from "../../base/text.ts";
import { START } from "../../identity/cursor.ts";
import { doubtsOf, keptBytes } from "../../records/record.ts";
import { membersOf, unescapedKey } from "../../store/batches/requests.ts";
import { findRoute, type RouteOptions } from "../../store/open.ts";
import { parkedPath } from "../../store/parked.ts";
import { fitResult, valueOfResult } from "../../base/json/result_text.ts";
import type { LockedRoute, Route } from "../../store/route/route.ts";
import { badToken, PageList, type PageOptions, roomIn, withTextCut } from "../common/budget.ts";
import { examineSound } from "../common/examine.ts";
import { type Located, ParkedView } from "../common/parked_view.ts";
import { type Delivered, type KeyState, type KeyStates, statesOf } from "./key_states.ts";
import { unreadKeys } from "./unread_keys.ts";

/** Options of a look-up. */
export interface LookUpOptions extends RouteOptions, PageOptions {
  /** Look at one scope's records only. */
  scope?: string | undefined;
}

/** Options of a page of parked records. */
export interface ParkedOptions extends LookUpOptions {
  /** Only those parked for this reason. */
  reason?: ParkReason | undefined;
}

/** Options of a stream of parked records, which has no pages. */
export type StreamOptions = Omit<ParkedOptions, keyof PageOptions>;

/** A parked record, as it is listed. */
export interface ParkedRecord {
  /** What `resolve` takes. */
  key: string;
  /** Why it is parked. */
  reason: ParkReason;
  /** The key of the request that it shared with others, which `resolve` takes too. */
  request?: string | undefined;
  /** An attempt may have arrived, whatever the reason says. */
  mayHaveArrived?: true | undefined;
  /** The cause, or up to 2 KiB of the destination's answer. */
  detail: string;
  /** Its text; null if none of it was kept. */
  body: string | null;
  /** Its exact bytes, if they are not UTF-8. */
  base64?: string | undefined;
  /** Only a part of its bytes, or none, was kept. Its file has the rest. */
  partial?: true | undefined;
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
  /** The key that was asked about, without a header's percent-encoding. */
  key: string;
  /**
   * `not_found` also stands for an expired receipt. Of a request, it is the first in this list that
   * any of its records has.
   */
  state: "parked" | "in_flight" | "waiting" | "not_found" | "skipped" | "discarded" | "delivered";
  /** If it is parked; of a request, the first record that is. */
  record: ParkedRecord | null;
  /** Of a request whose records are known: how many are in each state. */
  counts?: Partial<Record<KeyReport["state"], number>>;
  /** If it is delivered: where to. An agent or a person names none. */
  destination?: string;
  /**
   * If it is delivered: what the destination said, JSON as a value and other text as a string. An
   * integer that a number would round is a string too.
   */
  result?: unknown;
}

const STATES = [
  "parked",
  "in_flight",
  "waiting",
  "not_found",
  "skipped",
  "discarded",
  "delivered",
] as const;
const LONGEST_TOKEN = "0".repeat(32);

export async function listParked(
  seams: Seams,
  spool: string,
  options: ParkedOptions,
): Promise<ParkedPage> {
  const [, file, entry] = /^(\d+\.\d+)\.(\d+)$/.exec(options.next ?? "0.0.0") ?? [];
  if (!file) throw badToken();
  const page = new PageList<ParkedRecord>(roomIn(options, { records: [], next: LONGEST_TOKEN }));
  const next = await routeFor(seams, spool, options).open((route) => {
    const from = { parkedFile: `${file}.parked`, entry: Number(entry) };
    for (const record of viewOf(route, options).records(from, options.reason)) {
      if (!addTo(page, route, record)) {
        return record.parkedFile.replace("parked", `${record.entry}`);
      }
    }
    return null;
  });
  return { records: page.items, next };
}

/** Every one, whole. The route is locked only at the start, so a slow reader holds up no drain. */
export async function* streamParked(
  seams: Seams,
  spool: string,
  options: StreamOptions,
): AsyncGenerator<ParkedRecord> {
  const view = await routeFor(seams, spool, options).open((route) => viewOf(route, options));
  for (const record of view?.records(undefined, options.reason) ?? []) yield asListed(record);
}

function viewOf(route: LockedRoute, { scope }: LookUpOptions): ParkedView {
  const view = new ParkedView(route, scope);
  examineSound(route, (...open) => view.addOpenBatch(...open));
  return view;
}

/** A key that is not found as it stands may be as a header had it. */
export async function lookUpKey(
  seams: Seams,
  spool: string,
  key: string,
  options: LookUpOptions,
): Promise<KeyReport> {
  const route = routeFor(seams, spool, options);
  const report = await lookUpExactly(route, key, options);
  if (report.state !== "not_found" || unescapedKey(key) === key) return report;
  const other = await lookUpExactly(route, unescapedKey(key), options);
  return other.state === "not_found" ? report : other;
}

async function lookUpExactly(
  route: Route,
  key: string,
  options: LookUpOptions,
): Promise<KeyReport> {
  const { scope } = options;
  if (scope !== undefined && !key.startsWith(`${scope}:`)) {
    return { key, state: "not_found", record: null };
  }
  const keys = membersOf(key) ?? [key];
  const nothing: KeyStates = {
    byKey: new Map(keys.map((key) => [key, null])),
    parked: null,
    delivered: {},
  };
  const look = async (): Promise<KeyStates> =>
    await route.open((locked) => statesOf(locked, key, scope)) ?? nothing;
  // The cursor is read first, so a record that is taken in meanwhile is still found in the spool.
  const before = await route.open(() => (
    { cursor: route.readProgress().cursor, reading: route.readSettings().reading }
  )) ?? { cursor: START, reading: {} };
  let found = await look();
  const open = [...found.byKey].filter(([, known]) => mayBeUnread(known));
  const wanted = new Set(open.map(([key]) => key));
  const unread = wanted.size > 0 ? await unreadKeys(route, before, wanted) : wanted;
  // A drain may have sent it meanwhile, and deleted its file.
  if (wanted.size > 0) found = await look();

  const counts: NonNullable<KeyReport["counts"]> = {};
  for (const [key, known] of found.byKey) {
    const isQueued = unread.has(key) && mayBeUnread(known);
    const state = isQueued ? "waiting" : known === "freed" ? "discarded" : known ?? "not_found";
    counts[state] = (counts[state] ?? 0) + 1;
  }
  const state = STATES.find((state) => counts[state])!;
  const report: KeyReport = { key, state, record: null, ...found.byKey.has(key) ? {} : { counts } };
  if (state === "delivered") return withDelivery(report, found.delivered, options);
  if (!found.parked) return report;
  const page = new PageList<ParkedRecord>(roomIn(options, report));
  addTo(page, route, found.parked);
  return { ...report, record: page.items[0]! };
}

/** The result shrinks until the report fits its budget. */
function withDelivery(
  report: KeyReport,
  { destination, result }: Delivered,
  options: LookUpOptions,
): KeyReport {
  const labelled = destination === undefined ? report : { ...report, destination };
  if (result === undefined) return labelled;
  const page = new PageList<unknown>(roomIn(options, { ...labelled, result: 0 }) + 1);
  for (let bytes = MAX_RESULT_BYTES; bytes > 0; bytes = Math.floor(0.9 * bytes)) {
    if (page.addWhole(valueOfResult(fitResult(result, bytes)))) {
      return { ...labelled, result: page.items[0] };
    }
  }
  return labelled;
}

function mayBeUnread(known: KeyState | null): boolean {
  return known === null || known === "freed" || known === "skipped";
}

export function routeFor(seams: Seams, spool: string, options: LookUpOptions): Route {
  const route = findRoute(seams, spool, options);
  if (options.scope !== undefined) checkScope(route.state, options.scope);
  return route;
}

function asListed(record: Located): ParkedRecord {
  const { key, reason, detail, base64, partial, file, offset, scope, request } = record;
  return {
    key,
    reason,
    request,
    mayHaveArrived: doubtsOf(record) > 0 || undefined,
    detail,
    body: record.body ?? (base64 === undefined ? null : decode(keptBytes(record))),
    base64,
    partial,
    file,
    offset,
    scope,
    parkedAt: new Date(record.parkedAt * 1000).toISOString(),
  };
}

function addTo(page: PageList<ParkedRecord>, route: Route, record: Located): boolean {
  const listed = asListed(record);
  const { body, detail } = listed;
  const { lineOffset } = record;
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
