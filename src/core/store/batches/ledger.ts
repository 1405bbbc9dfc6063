/** The fold of a batch's marks: what has happened to each of its records. */
import { type Facts, type Mark, type MarkOf, type Span, UNPARKED } from "./marks.ts";

const STATES = ["waiting", "sending", "delivered", "parked", "moved"] as const;
type RecordState = typeof STATES[number];
const [WAITING, SENDING, DELIVERED, PARKED, MOVED] = [0, 1, 2, 3, 4];

/** The past of a record that may have arrived. Those of one request have the same. */
type Doubt = Facts<"doubted">;

const NO_DOUBT: Readonly<Doubt> = {
  attempts: 0,
  sinceMs: null,
  failedPasses: 0,
  lostRounds: 0,
  inProgressSinceMs: null,
};

/** Records that one mark parked for one cause. */
interface Parking extends Facts<"parked"> {
  members: readonly number[];
  /** They are a request, and all of it. */
  isRequest: boolean;
  /** A list of outcomes parked it. */
  isLoose?: true;
  /** Where they were reserved for, if it parks them as `unknown`. */
  sentTo: string | undefined;
}

export class Ledger {
  readonly header: Facts<"batch">;
  readonly count: number;
  /**
   * `open`: an owner has made marks, and may not have finished. `closed`: every outcome is in,
   * and not yet exported. `resting`: nobody owes anything.
   */
  phase: "open" | "closed" | "resting" = "resting";
  /** Those since the last close. */
  reservations: MarkOf<"reserve">[] = [];
  /** Those since the last export. */
  unexported: Parking[] = [];
  /** The number that the next export will have. */
  exports: number;
  /** The commands with no outcome yet, by the start of their request. */
  readonly commands = new Map<number, Facts<"command">>();
  /** What each agent said of its claim, by token. */
  readonly completions = new Map<string, string>();
  /** What the destination said of the records that it took, if anything. */
  readonly results = new Map<number, string>();
  /** The records of each request that had a mixed outcome. */
  readonly mixed: (readonly number[])[] = [];
  /** Whether a drain or an agent has ever reserved any of it. */
  wasLent = false;
  /** Whether it was ever reserved for one that knows a repeat only as a whole request. */
  keepsWhole = false;
  /** No mark has been about this record or any later one, so those can be treated all alike. */
  unmarkedFrom = 0;

  readonly #states: Uint8Array;
  readonly #counts = STATES.map(() => 0);
  readonly #requestEnds: Uint32Array;
  /** By their starts, the requests that leave out records which were final before them. */
  readonly #scattered = new Map<number, readonly number[]>();
  readonly #doubts = new Map<number, Doubt>();

  constructor({ to, facts }: MarkOf<"batch">) {
    this.header = facts;
    this.count = this.#counts[WAITING] = to;
    this.exports = facts.exports;
    this.#states = new Uint8Array(to);
    this.#requestEnds = new Uint32Array(to);
  }

  stateOf(index: number): RecordState {
    return STATES[this.#states[index]!]!;
  }

  isFinal(index: number): boolean {
    return this.#states[index]! >= DELIVERED;
  }

  countOf(state: RecordState): number {
    return this.#counts[STATES.indexOf(state)]!;
  }

  get delivered(): number {
    return this.#counts[DELIVERED]!;
  }

  get hasMixed(): boolean {
    return this.mixed.length > 0;
  }

  get isFinished(): boolean {
    return this.#counts[WAITING] === 0 && this.#counts[SENDING] === 0;
  }

  /** The first record from `index` up to `end` that is waiting; if there is none, at least `end`. */
  nextWaiting(index: number, end: number = this.count): number {
    let at = index;
    while (at < end && this.#states[at] !== WAITING) at++;
    return at;
  }

  /**
   * What waits, a record at a time. A request in doubt comes whole: were `ID-0+5` to go again as
   * `ID-0+3` and `ID-3+2`, the destination could not know them for repeats.
   */
  *waiting(isInDoubt = (from: number): boolean => this.doubt(from).attempts > 0): Generator<Span> {
    for (let from = 0, to = 0; (from = this.nextWaiting(to)) < this.count;) {
      to = isInDoubt(from) && this.requestEnd(from) || from + 1;
      yield { from, to };
    }
  }

  /** The end of the request that was last reserved as starting at `from`; 0 if there is none. */
  requestEnd(from: number): number {
    return this.#requestEnds[from]!;
  }

  /** The records of that request if it is scattered; null if they are all that it spans. */
  scattered(from: number): readonly number[] | null {
    return this.#scattered.size === 0 ? null : this.#scattered.get(from) ?? null;
  }

  /** The records of that request, or else this record alone. */
  members(from: number): readonly number[] {
    const length = this.requestEnd(from) - from;
    if (length <= 1) return [from];
    return this.scattered(from) ?? Array.from({ length }, (_, i) => from + i);
  }

  /** The records that a mark with this range is about: no mark changes one that is final. */
  unsettled({ from, to }: Span): number[] {
    const indexes: number[] = [];
    for (let at = from; at < to; at++) if (!this.isFinal(at)) indexes.push(at);
    return indexes;
  }

  doubt(index: number): Readonly<Doubt> {
    return this.#doubts.size === 0 ? NO_DOUBT : this.#doubts.get(index) ?? NO_DOUBT;
  }

  apply(mark: Mark): void {
    const { from, to } = mark;
    const isUnmarked = from >= this.unmarkedFrom;
    if (to > this.unmarkedFrom) this.unmarkedFrom = to;
    this.phase = "open";
    switch (mark.kind) {
      case "sending":
        return this.#set(from, to, SENDING);
      case "delivered":
        if (mark.facts) {
          for (const at of this.unsettled(mark)) this.results.set(at, mark.facts.result);
        }
        return this.#set(from, to, DELIVERED);
      case "unavailable":
        if (mark.facts) this.#setDoubt(mark, { ...this.doubt(from), ...mark.facts });
        return this.#set(from, to, WAITING);
      case "unknown":
        this.#setDoubt(mark, this.#doubtAfter(mark));
        return this.#set(from, to, WAITING);
      case "permitted": {
        const { sentTo } = mark.facts ?? this.#reservation(from) ?? {};
        this.#setDoubt(mark, { ...NO_DOUBT, attempts: this.doubt(from).attempts + 1, sentTo });
        return this.#set(from, to, WAITING);
      }
      case "doubted":
        return this.#setDoubt(mark, mark.facts);
      case "moved":
        for (const [start, end] of mark.facts.spans) this.#set(start, end, MOVED);
        return;
      case "parked":
        this.#park(this.unsettled(mark), mark.facts, { isRequest: this.requestEnd(from) === to });
        return this.#set(from, to, PARKED);
      case "mixed":
        return this.#mixed(mark);
      case "command":
        this.commands.set(from, mark.facts);
        return;
      case "reserve":
        return this.#reserve(mark, isUnmarked);
      case "close":
        this.phase = "closed";
        this.reservations = [];
        if (mark.facts) this.completions.set(mark.facts.token, mark.facts.as);
        return;
      case "exported":
        this.phase = "resting";
        this.unexported = [];
        this.exports++;
        return;
      case "batch":
        throw new Error("A batch has one header");
    }
  }

  /**
   * The requests that an owner who is gone may have sent, each with its reservation.
   *
   * @param marksMayBeLost Whether marks that were not synced may be missing under a reservation.
   */
  inDoubt(
    marksMayBeLost: (reservation: Facts<"reserve">) => boolean,
  ): (Span & { reservation: Facts<"reserve"> })[] {
    const found = new Map<number, Span & { reservation: Facts<"reserve"> }>();
    for (const { from: start, to: end, facts: reservation } of this.reservations) {
      const allOfThem = marksMayBeLost(reservation);
      for (let from = start; from < end;) {
        // What a mixed outcome left is in no request, and is not sent until it is reserved again.
        const to = this.isFinal(from) ? 0 : this.requestEnd(from);
        if (to > 0 && (allOfThem || this.#states[from] === SENDING)) {
          found.set(from, { from, to, reservation });
        }
        from = to || from + 1;
      }
    }
    return [...found.values()];
  }

  #mixed(mark: MarkOf<"mixed">): void {
    const { each, parked, results } = mark.facts;
    const doubt = this.#doubtAfter({ from: mark.from, facts: { role: "retried" } });
    const members = this.unsettled(mark);
    this.mixed.push(members);
    this.#setRequest(mark.from, 0);
    members.forEach((at, i) => {
      const cause = parked[each[i]! - UNPARKED.length];
      const kind = UNPARKED[each[i]!] ?? "unknown";
      if (results?.[i]) this.results.set(at, results[i]);
      if (cause) this.#park([at], cause, { isRequest: false, isLoose: true });
      else if (kind === "unknown") this.#doubts.set(at, doubt);
      this.#set(at, at + 1, cause ? PARKED : kind === "delivered" ? DELIVERED : WAITING);
    });
  }

  #park(
    members: readonly number[],
    cause: Facts<"parked">,
    how: Pick<Parking, "isRequest" | "isLoose">,
  ): void {
    const sentTo = cause.reason === "unknown" ? this.#reservation(members[0]!)?.sentTo : undefined;
    this.unexported.push({ ...cause, ...how, members, sentTo });
  }

  #setDoubt(span: Span, doubt: Doubt): void {
    for (const at of this.unsettled(span)) this.#doubts.set(at, doubt);
  }

  #doubtAfter({ from, facts }: Pick<MarkOf<"unknown">, "from" | "facts">): Doubt {
    const { attempts, sinceMs, failedPasses, lostRounds } = this.doubt(from);
    const { atMs, sentTo } = this.#reservation(from) ?? {};
    return {
      attempts: attempts + 1,
      sentTo,
      sinceMs: sinceMs ?? atMs ?? this.header.writtenAt * 1000,
      failedPasses: failedPasses + Number(facts === undefined),
      lostRounds: lostRounds + Number(facts?.role === "lost_round"),
      inProgressSinceMs: null,
    };
  }

  #reservation(index: number): Facts<"reserve"> | undefined {
    return this.reservations.findLast(({ from, to }) => from <= index && index < to)?.facts;
  }

  #reserve({ from, to, facts }: MarkOf<"reserve">, isUnmarked: boolean): void {
    this.wasLent ||= facts.atMs !== undefined;
    this.keepsWhole ||= facts.keepsWhole === true;
    const { requests, spans = [[from, to]] } = facts;
    let next = 0;
    for (const [start, end] of spans) {
      this.reservations.push({ kind: "reserve", from: start, to: end, facts });
      for (let at = start; at < end;) {
        const sharedEnd = requests[next]?.[0] === at ? requests[next++]![1] : 0;
        if (sharedEnd > 0) this.#setShared(at, sharedEnd, isUnmarked);
        else if (!this.isFinal(at)) this.#setRequest(at, at + 1);
        at = sharedEnd || at + 1;
      }
    }
  }

  #setShared(from: number, to: number, isUnmarked: boolean): void {
    const members = isUnmarked ? null : this.unsettled({ from, to });
    for (const at of members ?? []) this.#setRequest(at, 0);
    this.#requestEnds[from] = to;
    if (members && members.length < to - from) this.#scattered.set(from, members);
  }

  #setRequest(from: number, end: number): void {
    this.#requestEnds[from] = end;
    if (this.#scattered.size > 0) this.#scattered.delete(from);
  }

  #set(from: number, to: number, state: number): void {
    const states = this.#states;
    for (let at = from; at < to;) {
      // A run of records that are in one state.
      const start = at;
      const was = states[at]!;
      do at++; while (at < to && states[at] === was);
      if (was >= DELIVERED) continue;
      this.#counts[was]! -= at - start;
      this.#counts[state]! += at - start;
      if (at === start + 1) states[start] = state;
      else states.fill(state, start, at);
    }
    if (this.commands.size > 0) this.commands.delete(from);
  }
}
