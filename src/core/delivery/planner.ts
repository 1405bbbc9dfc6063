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

  halve({ from, to }: Span): void {
    const middle = (from + to) >>> 1;
    this.#reserve(from, to, [[from, middle], [middle, to]]);
    this.#ahead.push(middle, from);
  }

  /** Makes a request that was just taken the next one. Its reservation still covers it. */
  again({ from }: Span): void {
    this.#ahead.push(from);
  }

  /** Makes a request that was passed over, perhaps under an earlier claim, the next one. */
  goBackTo({ from, to }: Span): void {
    this.#reserve(from, to, to > from + 1 ? [[from, to]] : []);
    this.#sending.pace.recordsLeft -= to - from;
    this.#ahead.push(from);
  }

  /** Leaves only what `goBackTo` names. */
  skipAll(): void {
    this.#next = this.#marks.ledger.count;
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
      sending.pace.recordsLeft -= to - from;
      from = sending.pace.recordsLeft > 0 ? ledger.nextWaiting(to) : ledger.count;
    }
    const syncFromMs = clock.monotonicMs();
    this.#reserve(this.#next, this.#windowEnd, shared);
    const openedMs = clock.monotonicMs();
    this.#lastWindow = { requests, syncMs: openedMs - syncFromMs, openedMs };
  }

  #reserve(from: number, to: number, requests: [number, number][]): void {
    const { seams, options, destination } = this.#sending;
    const idempotent = repeatsAreSafe(options);
    const position = destination.position?.();
    this.#marks.add(reserveMark(seams, { from, to }, { idempotent, requests, position }));
    this.#marks.sync();
  }

  /**
   * The end of the request that starts at `from`. One that may have arrived keeps its bounds, and
   * so its key. One that was reserved before may shrink, but never takes in a neighbour.
   */
  #cut(from: number): number {
    const { ledger } = this.#marks;
    const { notes, lines: { starts } } = this.#batch;
    const { pace, policy } = this.#sending;
    const reservedEnd = ledger.requestEnd(from);
    if (ledger.doubt(from).attempts > 0) return reservedEnd;
    const end = Math.min(
      reservedEnd || ledger.count,
      from + (policy.trial.isAfterOutage ? 1 : this.#maxRecords),
      from + pace.recordsLeft,
    );
    if (end === from + 1 || hasFiles(notes[from])) return from + 1;
    const lastByte = starts[from]! + policy.maxRequestBytes;
    const scope = notes[from]?.scope;
    let to = from + 1;
    for (; to < end && starts[to + 1]! <= lastByte; to++) {
      if (ledger.isFinal(to) || ledger.requestEnd(to) !== 0) break;
      if (notes.length > 0 && (notes[to]?.scope !== scope || hasFiles(notes[to]))) break;
    }
    return to;
  }
}
