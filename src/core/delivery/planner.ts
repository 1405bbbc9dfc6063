/** Cuts one run of a batch into requests. */
import type { Note } from "../records/record.ts";
import type { Ledger } from "../store/batches/ledger.ts";
import type { Span } from "../store/batches/marks.ts";
import type { OutcomePolicy } from "./outcomes.ts";
import type { Sending } from "./sending.ts";
import type { Turn } from "./turn.ts";
import { type Planned, reserve } from "./windows.ts";

export function hasFiles(note: Note | null | undefined): boolean {
  return note?.bundle !== undefined || note?.attach !== undefined;
}

export class Planner {
  readonly turn: Turn;
  inFlight = 0;

  readonly #sending: Sending;
  readonly #policy: OutcomePolicy;
  readonly #ledger: Ledger;
  readonly #start: number;
  readonly #end: number;
  /** The first record that has not been taken, and the end of the reserved window. */
  #next: number;
  #windowEnd = 0;
  /** The starts of reserved requests that go ahead of the rest, last first. */
  readonly #ahead: number[] = [];

  constructor(sending: Sending, policy: OutcomePolicy, turn: Turn, { from, to }: Span) {
    this.turn = turn;
    this.#sending = sending;
    this.#policy = policy;
    this.#ledger = turn.marks.ledger;
    this.#start = this.#next = from;
    this.#end = to;
  }

  get hasNext(): boolean {
    if (this.#ahead.length > 0) return true;
    this.#next = this.#ledger.nextWaiting(this.#next, this.#end);
    return this.#next < (this.#sending.budget.recordsLeft > 0 ? this.#end : this.#windowEnd);
  }

  /** The record that the next window starts with, if the next request needs one. Ask `hasNext` first. */
  get unreserved(): number | null {
    return this.#next >= this.#windowEnd && this.#ahead.length === 0 ? this.#next : null;
  }

  /** Why that record is to be parked when its turn comes. It is never reserved. */
  unfitAt(index: number): Note["unfit"] {
    const { notes } = this.turn.batch;
    const { carriesFiles, label } = this.#sending.destination;
    const note = index < notes.length ? notes[index] : null;
    if (note?.unfit || carriesFiles || !hasFiles(note)) return note?.unfit;
    return { reason: "files_unsupported", detail: `It has files, which ${label} cannot carry` };
  }

  /** The start of the next request, which is durably reserved. Ask `hasNext` first. */
  take(): number {
    const ahead = this.#ahead.pop();
    if (ahead !== undefined) return ahead;
    const from = this.#next;
    this.#next = this.#ledger.requestEnd(from);
    return from;
  }

  /** Its next window, which the caller must reserve at once; null if it needs none. */
  plan(mostRequests: number): Planned | null {
    const start = this.hasNext ? this.unreserved : null;
    if (start === null || this.unfitAt(start)) return null;
    const { budget } = this.#sending;
    // A trial decides what follows it.
    const most = this.#policy.trial.isOn ? 1 : mostRequests;
    const shared: [number, number][] = [];
    let requests = 0;
    for (let from = start; from < this.#end && requests < most; requests++) {
      if (this.unfitAt(from)) break;
      const to = this.#cut(from);
      if (to > from + 1) shared.push([from, to]);
      this.#windowEnd = to;
      budget.recordsLeft -= this.#countIn(from, to);
      from = budget.recordsLeft > 0 ? this.#ledger.nextWaiting(to, this.#end) : this.#end;
    }
    return { turn: this.turn, from: start, to: this.#windowEnd, shared, requests };
  }

  /** Gives back the budget that it has not used, and says whether any of its records still wait. */
  end(): boolean {
    const unused = { from: this.#next, to: this.#windowEnd };
    this.#sending.budget.recordsLeft += this.#ledger.unsettled(unused).length;
    return this.#ledger.nextWaiting(this.#start, this.#end) < this.#end;
  }

  halve(request: Span): void {
    const members = this.#ledger.unsettled(request);
    const half = members.length >>> 1;
    this.#putAhead([[request.from, members[half - 1]! + 1], [members[half]!, request.to]]);
  }

  /** Makes what a mixed outcome left of a request the next to go, in as few requests as can be. */
  restAgain({ from, to }: Span): void {
    const ledger = this.#ledger;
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

  /** For a planner of one request that was passed over: it goes even if the budget is used up. */
  goBack(): void {
    this.#putAhead([[this.#start, this.#end]]);
    this.#next = this.#end;
    this.#sending.budget.recordsLeft -= this.#countIn(this.#start, this.#end);
  }

  #putAhead(requests: [number, number][]): void {
    const shared = requests.filter(([from, to]) => to > from + 1);
    reserve(this.#sending, this.turn, [{ from: requests[0]![0], to: requests.at(-1)![1], shared }]);
    for (const [from] of requests.toReversed()) this.#ahead.push(from);
  }

  #countIn(from: number, to: number): number {
    const ledger = this.#ledger;
    return ledger.hasMixed ? ledger.unsettled({ from, to }).length : to - from;
  }

  /**
   * The end of the request that starts at `from`. One that may have arrived keeps its bounds, and
   * so its key, unless repeats are known by the records' own. One that was reserved before may
   * shrink, but takes in no neighbour unless it is loose.
   */
  #cut(from: number): number {
    const ledger = this.#ledger;
    const { budget, batchSize, destination, policy: ofRoute } = this.#sending;
    const reservedEnd = this.#isLoose(from) ? 0 : ledger.requestEnd(from);
    const isBound = ledger.doubt(from).attempts > 0 && destination.dropsRepeatsOf !== "records";
    if (isBound && reservedEnd > 0) return reservedEnd;
    if (this.#policy.trial.isAfterOutage || ofRoute.trial.isAfterOutage) return from + 1;
    const most = Math.min(batchSize, budget.recordsLeft);
    return most <= 1
      ? from + 1
      : this.#fill(from, Math.min(reservedEnd || Infinity, this.#end), most);
  }

  /** A lone record that a person has retried may join others, if repeats are known by its own key. */
  #isLoose(index: number): boolean {
    const ledger = this.#ledger;
    const { attempts, sinceMs } = ledger.doubt(index);
    return attempts > 0 && sinceMs === null && ledger.requestEnd(index) === index + 1 &&
      this.#sending.destination.dropsRepeatsOf === "records";
  }

  /**
   * The end of a new request. Its records share one `attempt`, which decides whether a 409 is a
   * conflict. It may step over what a mixed outcome has settled, unless its range is its name.
   */
  #fill(from: number, end: number, most: number): number {
    const ledger = this.#ledger;
    const { notes, lines: { starts } } = this.turn.batch;
    const { dropsRepeatsOf, position } = this.#sending.destination;
    const policy = this.#policy;
    if (hasFiles(notes[from])) return from + 1;
    const last = Math.min(end, from + most);
    const areAlike = from >= ledger.unmarkedFrom && notes.length === 0;
    if (areAlike && starts[last]! - starts[from]! <= policy.maxRequestBytes) return last;
    const mayScatter = ledger.hasMixed && dropsRepeatsOf !== "requests" && !position;
    const { attempts, sinceMs, sentTo } = ledger.doubt(from);
    let bytes = starts[from + 1]! - starts[from]!;
    let to = from + 1;
    for (let at = to, count = 1; at < end && count < most; at++) {
      if (mayScatter && ledger.isFinal(at)) continue;
      bytes += starts[at + 1]! - starts[at]!;
      if (bytes > policy.maxRequestBytes || ledger.isFinal(at)) break;
      if (ledger.requestEnd(at) !== 0 && !this.#isLoose(at)) break;
      if (notes.length > 0 && (hasFiles(notes[at]) || notes[at]?.unfit)) break;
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
