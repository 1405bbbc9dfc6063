/** Cuts a batch into requests, and reserves them a window at a time. */
import { MAX_WINDOW_MS, WINDOW_SYNCS } from "../base/limits.ts";
import type { Seams } from "../base/seams.ts";
import type { Note } from "../records/record.ts";
import type { Batch } from "../store/batches/batch.ts";
import type { Facts, Mark, Span } from "../store/batches/marks.ts";
import type { MarksWriter } from "../store/batches/marks_file.ts";
import { repeatsAreSafe } from "./options.ts";
import type { Sending } from "./sending.ts";

export function hasFiles(note: Note | null | undefined): boolean {
  return note?.bundle !== undefined || note?.attach !== undefined;
}

/** Once this is synced, the records may be sent, by a drain or by an agent. */
export function reserveMark(
  { processes, clock }: Seams,
  { from, to }: Span,
  terms: Omit<Facts<"reserve">, "boot" | "atMs">,
): Mark {
  const facts = { boot: processes.bootId(), atMs: clock.nowMs(), ...terms };
  return { kind: "reserve", from, to, facts };
}

export class Planner {
  readonly #sending: Sending;
  readonly #batch: Batch;
  readonly #marks: MarksWriter;
  readonly #maxRecords: number;
  /** The first record that has not been taken, and the end of the reserved window. */
  #next = 0;
  #windowEnd = 0;
  /** The starts of reserved requests that go ahead of the rest, last first. */
  readonly #ahead: number[] = [];
  #lastWindow: { requests: number; syncMs: number; openedMs: number } | null = null;

  constructor(sending: Sending, batch: Batch, marks: MarksWriter) {
    const { options, destination } = sending;
    this.#sending = sending;
    this.#batch = batch;
    this.#marks = marks;
    const perSecond = Math.max(1, Math.floor(options.rate ?? Infinity));
    this.#maxRecords = Math.min(options.batch ?? destination.defaultBatch ?? 1, perSecond);
  }

  get hasNext(): boolean {
    if (this.#ahead.length > 0) return true;
    const { ledger } = this.#marks;
    this.#next = ledger.nextWaiting(this.#next);
    return this.#next < (this.#sending.pace.recordsLeft > 0 ? ledger.count : this.#windowEnd);
  }

  /** Whether the next request needs a new window. Call straight after `hasNext`. */
  get isAtWindowEnd(): boolean {
    return this.#next >= this.#windowEnd;
  }

  /** The start of the next request, which is durably reserved. Call straight after `hasNext`. */
  take(): number {
    const ahead = this.#ahead.pop();
    if (ahead !== undefined) return ahead;
    const from = this.#next;
    if (from >= this.#windowEnd) this.#openWindow();
    this.#next = this.#marks.ledger.requestEnd(from);
    return from;
  }

  halve(request: Span): void {
    const members = this.#marks.ledger.unsettled(request);
    const half = members.length >>> 1;
    this.#putAhead([[request.from, members[half - 1]! + 1], [members[half]!, request.to]]);
  }

  /** Makes what a mixed outcome left of a request the next to go, in as few requests as can be. */
  restAgain({ from, to }: Span): void {
    const { ledger } = this.#marks;
    const requests: [number, number][] = [];
    for (let at = ledger.nextWaiting(from); at < to; at = ledger.nextWaiting(requests.at(-1)![1])) {
      requests.push([at, this.#fill(at, to, Infinity)]);
    }
    this.#putAhead(requests);
  }

  /** Makes a request that was just taken the next one. Its reservation still covers it. */
  again({ from }: Span): void {
    this.#ahead.push(from);
  }

  /** Makes a request that was passed over, perhaps under an earlier claim, the next one. */
  goBackTo({ from, to }: Span): void {
    this.#putAhead([[from, to]]);
    this.#sending.pace.recordsLeft -= this.#countIn(from, to);
  }

  /** Leaves only what `goBackTo` names. */
  skipAll(): void {
    this.#next = this.#marks.ledger.count;
  }

  #putAhead(requests: [number, number][]): void {
    const shared = requests.filter(([from, to]) => to > from + 1);
    this.#reserve(requests[0]![0], requests.at(-1)![1], shared);
    for (const [from] of requests.toReversed()) this.#ahead.push(from);
  }

  #countIn(from: number, to: number): number {
    const { ledger } = this.#marks;
    return ledger.hasMixed ? ledger.unsettled({ from, to }).length : to - from;
  }

  /** A power cut parks the whole window, so it covers only about 20 syncs' time of sending. */
  #openWindow(): void {
    const sending = this.#sending;
    const { clock } = sending.seams;
    const { ledger } = this.#marks;
    const startedMs = clock.monotonicMs();
    if (this.#lastWindow) {
      const { requests, syncMs, openedMs } = this.#lastWindow;
      const targetMs = Math.min(WINDOW_SYNCS * syncMs, MAX_WINDOW_MS);
      const fits = Math.floor(requests * targetMs / Math.max(startedMs - openedMs, 0.001));
      sending.windowRequests = Math.max(sending.lanes, Math.min(fits, 4 * sending.windowRequests));
    }

    // A place in a file is known for the next request only, and a trial decides what follows it.
    const isAlone = sending.destination.position || sending.policy.trial.isOn;
    const most = isAlone ? 1 : sending.windowRequests;
    const shared: [number, number][] = [];
    let requests = 0;
    for (let from = this.#next; from < ledger.count && requests < most; requests++) {
      const to = this.#cut(from);
      if (to > from + 1) shared.push([from, to]);
      this.#windowEnd = to;
      sending.pace.recordsLeft -= this.#countIn(from, to);
      from = sending.pace.recordsLeft > 0 ? ledger.nextWaiting(to) : ledger.count;
    }
    const syncFromMs = clock.monotonicMs();
    this.#reserve(this.#next, this.#windowEnd, shared);
    const openedMs = clock.monotonicMs();
    this.#lastWindow = { requests, syncMs: openedMs - syncFromMs, openedMs };
  }

  #reserve(from: number, to: number, requests: [number, number][]): void {
    const { seams, options, destination, sentTo } = this.#sending;
    const idempotent = repeatsAreSafe(options);
    const position = destination.position?.();
    const keepsWhole = destination.dropsRepeatsOf === "requests" || undefined;
    const terms = { sentTo, idempotent, keepsWhole, requests, position };
    this.#marks.add(reserveMark(seams, { from, to }, terms));
    this.#marks.sync();
  }

  /**
   * The end of the request that starts at `from`. One that may have arrived keeps its bounds, and
   * so its key, unless repeats are known by the records' own. One that was reserved before may
   * shrink, but takes in no neighbour unless it is loose.
   */
  #cut(from: number): number {
    const { ledger } = this.#marks;
    const { pace, policy, destination } = this.#sending;
    const reservedEnd = this.#isLoose(from) ? 0 : ledger.requestEnd(from);
    const isBound = ledger.doubt(from).attempts > 0 && destination.dropsRepeatsOf !== "records";
    if (isBound && reservedEnd > 0) return reservedEnd;
    const most = Math.min(policy.trial.isAfterOutage ? 1 : this.#maxRecords, pace.recordsLeft);
    return most <= 1 ? from + 1 : this.#fill(from, reservedEnd || ledger.count, most);
  }

  /** A lone record that a person has retried may join others, if repeats are known by its own key. */
  #isLoose(index: number): boolean {
    const { ledger } = this.#marks;
    const { attempts, sinceMs } = ledger.doubt(index);
    return attempts > 0 && sinceMs === null && ledger.requestEnd(index) === index + 1 &&
      this.#sending.destination.dropsRepeatsOf === "records";
  }

  /**
   * The end of a new request. Its records share one `attempt`, which decides whether a 409 is a
   * conflict. It may step over what a mixed outcome has settled, unless its range is its name.
   */
  #fill(from: number, end: number, most: number): number {
    const { ledger } = this.#marks;
    const { notes, lines: { starts } } = this.#batch;
    const { policy, destination: { dropsRepeatsOf, position } } = this.#sending;
    if (hasFiles(notes[from])) return from + 1;
    const last = Math.min(end, from + most);
    const areAlike = from >= ledger.unmarkedFrom && notes.length === 0;
    if (areAlike && starts[last]! - starts[from]! <= policy.maxRequestBytes) return last;
    const mayScatter = ledger.hasMixed && dropsRepeatsOf !== "requests" && !position;
    const scope = notes[from]?.scope;
    const { attempts, sinceMs, sentTo } = ledger.doubt(from);
    let bytes = starts[from + 1]! - starts[from]!;
    let to = from + 1;
    for (let at = to, count = 1; at < end && count < most; at++) {
      if (mayScatter && ledger.isFinal(at)) continue;
      bytes += starts[at + 1]! - starts[at]!;
      if (bytes > policy.maxRequestBytes || ledger.isFinal(at)) break;
      if (ledger.requestEnd(at) !== 0 && !this.#isLoose(at)) break;
      if (notes.length > 0 && (notes[at]?.scope !== scope || hasFiles(notes[at]))) break;
      const doubt = ledger.doubt(at);
      if (doubt.attempts !== attempts || doubt.sinceMs !== sinceMs || doubt.sentTo !== sentTo) {
        break;
      }
      // Once they had gained a doubt, a known conflict's `attempt` would differ.
      if (notes.length > 0 && notes[at]?.wasConflict !== notes[from]?.wasConflict) break;
      to = at + 1;
      count++;
    }
    return to;
  }
}
