/** The fold of a batch's marks: what has happened to each of its records. */
import type { Facts, Mark, MarkOf, Span } from "./marks.ts";

const STATES = ["waiting", "sending", "delivered", "parked"] as const;
type RecordState = typeof STATES[number];
const [WAITING, SENDING, DELIVERED, PARKED] = [0, 1, 2, 3];

/** The past of a request that may have arrived. */
interface Doubt {
  /** How many attempts may have arrived. */
  attempts: number;
  /** No later than the first of those attempts that no person has allowed a repeat of. */
  sinceMs: number | null;
  /** How many passes left it unknown, however often each of them tried. */
  failedPasses: number;
  /** How often it failed try after try, just after a neighbour had succeeded. */
  lostRounds: number;
  /** When the destination first said that it was still working on the last of those attempts. */
  inProgressSinceMs: number | null;
}

const NO_DOUBT: Readonly<Doubt> = {
  attempts: 0,
  sinceMs: null,
  failedPasses: 0,
  lostRounds: 0,
  inProgressSinceMs: null,
};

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
  unexported: MarkOf<"parked">[] = [];
  /** The number that the next export will have. */
  exports: number;
  /** The commands with no outcome yet, by the start of their request. */
  readonly commands = new Map<number, Facts<"command">>();
  /** What each agent said of its claim, by token. */
  readonly completions = new Map<string, string>();

  readonly #states: Uint8Array;
  readonly #counts = [0, 0, 0, 0];
  readonly #requestEnds: Uint32Array;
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

  get isFinished(): boolean {
    return this.#counts[WAITING] === 0 && this.#counts[SENDING] === 0;
  }

  /** The first record at or after `index` that is waiting; `count` if there is none. */
  nextWaiting(index: number): number {
    let at = index;
    while (at < this.count && this.#states[at] !== WAITING) at++;
    return at;
  }

  /**
   * What waits, a record at a time. A request in doubt comes whole: were `ID-0+5` to go again as
   * `ID-0+3` and `ID-3+2`, the destination could not know them for repeats.
   */
  *waiting(isInDoubt = (from: number): boolean => this.doubt(from).attempts > 0): Generator<Span> {
    for (let from = 0, to = 0; (from = this.nextWaiting(to)) < this.count;) {
      to = isInDoubt(from) ? this.requestEnd(from) : from + 1;
      yield { from, to };
    }
  }

  /** The end of the request that was last reserved as starting at `from`; 0 if none was. */
  requestEnd(from: number): number {
    return this.#requestEnds[from]!;
  }

  /** Of the request that starts at `from`. */
  doubt(from: number): Readonly<Doubt> {
    return this.#doubts.size === 0 ? NO_DOUBT : this.#doubts.get(from) ?? NO_DOUBT;
  }

  apply(mark: Mark): void {
    const { from, to } = mark;
    this.phase = "open";
    switch (mark.kind) {
      case "sending":
        return this.#set(from, to, SENDING);
      case "delivered":
        return this.#set(from, to, DELIVERED);
      case "unavailable":
        if (mark.facts) this.#doubts.set(from, { ...this.doubt(from), ...mark.facts });
        return this.#set(from, to, WAITING);
      case "unknown":
        this.#doubts.set(from, this.#doubtAfter(mark));
        return this.#set(from, to, WAITING);
      case "permitted":
        this.#doubts.set(from, { ...NO_DOUBT, attempts: this.doubt(from).attempts + 1 });
        return this.#set(from, to, WAITING);
      case "parked":
        this.unexported.push(mark);
        return this.#set(from, to, PARKED);
      case "command":
        this.commands.set(from, mark.facts);
        return;
      case "reserve":
        return this.#reserve(mark);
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
        const to = this.isFinal(from) ? from + 1 : this.requestEnd(from);
        if (allOfThem ? !this.isFinal(from) : this.#states[from] === SENDING) {
          found.set(from, { from, to, reservation });
        }
        from = to;
      }
    }
    return [...found.values()];
  }

  #doubtAfter({ from, facts }: MarkOf<"unknown">): Doubt {
    const { attempts, sinceMs, failedPasses, lostRounds } = this.doubt(from);
    return {
      attempts: attempts + 1,
      sinceMs: sinceMs ?? this.#reservedAtMs(from),
      failedPasses: failedPasses + Number(facts === undefined),
      lostRounds: lostRounds + Number(facts?.role === "lost_round"),
      inProgressSinceMs: null,
    };
  }

  #reservedAtMs(index: number): number {
    const reservation = this.reservations.findLast(({ from, to }) => from <= index && index < to);
    return reservation?.facts.atMs ?? this.header.writtenAt * 1000;
  }

  #reserve(mark: MarkOf<"reserve">): void {
    this.reservations.push(mark);
    for (let at = mark.from; at < mark.to; at++) {
      if (!this.isFinal(at)) this.#requestEnds[at] = at + 1;
    }
    for (const [from, to] of mark.facts.requests) {
      this.#requestEnds.fill(0, from, to);
      this.#requestEnds[from] = to;
    }
  }

  #set(from: number, to: number, state: number): void {
    for (let at = from; at < to; at++) {
      this.#counts[this.#states[at]!]!--;
      this.#states[at] = state;
    }
    this.#counts[state]! += to - from;
    if (this.commands.size > 0) this.commands.delete(from);
  }
}
