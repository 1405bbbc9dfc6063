import type { Span } from "../../store/batches/marks.ts";
import { type PartitionId, partsOf } from "../../store/batches/partitions.ts";
import type { Backoff } from "../../store/route/route.ts";
import { OutcomePolicy } from "../outcomes.ts";
import { Pace } from "../pace.ts";
import { Planner } from "../planner.ts";
import type { Sending } from "../sending.ts";
import type { Turn } from "../turn.ts";

/** How a route treats one of its partitions. */
export interface Terms {
  /** It is the default one of a route with no field, whose pace and back-off are the route's. */
  isWhole: boolean;
  /** It goes one request at a time, and none before an earlier one. */
  isOrdered: boolean;
  holdsOnPark: boolean;
  /** With none, `--rate` limits all scopes together: it may be all that protects the destination. */
  hasField: boolean;
}

/** One partition's queue, in the batches that a pass has in hand. */
export class Partition {
  readonly id: PartitionId;
  /** What its destination is told. */
  readonly name: string | null;
  readonly isWhole: boolean;
  readonly isOrdered: boolean;
  readonly pace: Pace;
  /** The one that counts its records: its own, or the route's. */
  readonly ratePace: Pace;
  readonly policy: OutcomePolicy;
  /** Its last failure, if nothing of it has succeeded since. */
  readonly backoff: Backoff | undefined;
  /** How many lanes are working on it. */
  lanes = 0;
  /** Whether the rota has it, as ready or as paused. */
  isListed = false;
  /** The batch in hand in which a parked record holds it. Once that is settled, its parked file says so. */
  heldIn: number | null = null;
  /** How many of its records this pass has delivered or parked. */
  settled = 0;
  /** It has records in a batch that is not in hand, for which the pass will come back. */
  isAwaited = false;

  readonly #sending: Sending;
  readonly #holdsOnPark: boolean;
  readonly #leftBehind: Set<PartitionId>;
  /** One for each of its runs, in order. */
  readonly #queue: Planner[] = [];

  constructor(
    sending: Sending,
    id: PartitionId,
    terms: Terms,
    backoff: Backoff | undefined,
    leftBehind: Set<PartitionId>,
  ) {
    this.#leftBehind = leftBehind;
    const { seams: { clock }, destination, options, budget } = sending;
    const { scope, value } = partsOf(id);
    this.#sending = sending;
    this.#holdsOnPark = terms.holdsOnPark;
    this.id = id;
    // A record that lacks the field must not go to the customer who is named as its scope is.
    this.name = terms.hasField ? value : scope;
    this.isWhole = terms.isWhole;
    this.isOrdered = terms.isOrdered;
    this.backoff = backoff;
    const rate = terms.hasField ? options.rate : undefined;
    this.pace = terms.isWhole ? sending.pace : new Pace(clock, rate, budget.deadlineMs);
    this.ratePace = terms.hasField ? this.pace : sending.pace;
    this.policy = terms.isWhole
      ? sending.policy
      : new OutcomePolicy(clock, destination, options, this.pace, sending.policy);
    this.policy.mayPassOver = !terms.isOrdered;
    if (backoff && !terms.isWhole) this.policy.trial.resume(backoff);
  }

  get isStopped(): boolean {
    return this.policy.halt !== null || this.heldIn !== null || this.pace.isPastDeadline;
  }

  get hasWork(): boolean {
    return this.#queue.length > 0 || this.lanes > 0 || this.isListed;
  }

  /** The run that it is sending, or will send next. */
  get first(): Planner | undefined {
    return this.#queue[0];
  }

  noteParked(batch: number, records: number): void {
    this.settled += records;
    if (this.#holdsOnPark) this.heldIn ??= batch;
  }

  add(turn: Turn, run: Span): void {
    this.#queue.push(this.#plannerOf(turn, run));
  }

  /** Makes a request that was passed over the next one. */
  goBackTo(turn: Turn, request: Span): void {
    this.#queue.unshift(this.#plannerOf(turn, request));
    this.#queue[0]!.goBack();
  }

  /** The first run that has a request to give. Those that are over leave the queue. */
  next(): Planner | null {
    for (let at = 0, planner; (planner = this.#queue[at]);) {
      if (!this.isStopped && planner.hasNext) return planner;
      if (planner.inFlight > 0) at++;
      else this.#drop(at);
    }
    return null;
  }

  /** Gives up its runs in a batch that has nothing in flight, and so all that follow them. */
  leave(turn: Turn): void {
    const at = this.#queue.findIndex((planner) => planner.turn === turn);
    if (at < 0) return;
    this.isAwaited = true;
    for (const planner of this.#queue.splice(at)) this.#end(planner);
  }

  #plannerOf(turn: Turn, run: Span): Planner {
    turn.queued++;
    return new Planner(this.#sending, this.policy, turn, run);
  }

  #drop(at: number): void {
    const hasLeftSome = this.#end(at === 0 ? this.#queue.shift()! : this.#queue.splice(at, 1)[0]!);
    if (!hasLeftSome || !this.isOrdered) return;
    for (const later of this.#queue.splice(at)) this.#end(later);
  }

  #end(planner: Planner): boolean {
    const hasLeftSome = planner.end();
    if (hasLeftSome) planner.turn.left.add(this.id);
    if (hasLeftSome && this.isOrdered) this.#leftBehind.add(this.id);
    planner.turn.queued--;
    return hasLeftSome;
  }
}
