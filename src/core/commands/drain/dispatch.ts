/** Keeps the lanes supplied: says which batch a pass claims next and when, and which it is through with. */
import { Partitions } from "../../delivery/partitions/partitions.ts";
import { Rota } from "../../delivery/partitions/rota.ts";
import type { Sending } from "../../delivery/sending.ts";
import type { Turn } from "../../delivery/turn.ts";
import { gather } from "../../protocol/queue/gather.ts";
import { type Front, Queue } from "../../protocol/queue/queue.ts";
import type { Recovered } from "../../protocol/recover.ts";
import { Hand } from "../../protocol/send/hand.ts";
import { Lanes } from "../../protocol/send/lanes.ts";
import { Sender } from "../../protocol/send/sender.ts";
import { unsendable } from "../../protocol/send/unsendable.ts";
import type { Feed, ReadingOptions } from "../../protocol/take_in.ts";
import type { Tally } from "../../protocol/tally.ts";
import { DEFAULT_PARTITION, type PartitionId, type Run } from "../../store/batches/partitions.ts";
import type { Backoff, LockedRoute } from "../../store/route/route.ts";
import { Overtime } from "./overtime.ts";

export class Dispatch {
  readonly queue: Queue;
  readonly partitions: Partitions;
  readonly hand: Hand;
  readonly lanes: Lanes;
  /** The open batches, as of the last turn. */
  open: Recovered[] = [];
  /** Whether a budget or a halt has left records that could otherwise go. */
  isCutShort = false;
  /** Whether the last turn read the spool, found nothing that may go, and left more to read. */
  hasReadInVain = false;

  readonly #tally: Tally;
  readonly #sending: Sending;
  readonly #feed: Feed;
  readonly #rota: Rota;
  readonly #sender: Sender;
  /** The last turn found nothing to claim. */
  #isDry = false;
  #overtime: Overtime | null = null;

  /** @param backoff The route's last, if nothing has succeeded since. */
  constructor(
    tally: Tally,
    sending: Sending,
    feed: Feed,
    options: ReadingOptions & { ignoreBackoff?: boolean | undefined },
    backoff: Backoff | null,
  ) {
    this.#tally = tally;
    this.#sending = sending;
    this.#feed = feed;
    this.queue = new Queue(tally.route, options);
    const { ordering } = this.queue;
    this.partitions = new Partitions(
      tally.route,
      sending,
      ordering,
      options.ignoreBackoff ?? false,
    );
    this.hand = new Hand(tally);
    this.#rota = new Rota(sending, this.partitions);
    if (backoff) this.#rota.outage.resume(backoff);
    this.#sender = new Sender(tally, sending, this.#rota, this.hand.turns);
    this.lanes = new Lanes(sending, this.#rota, this.#sender);
  }

  /** The first batch that has records which may go, or else a new one; null if none is wanted. */
  async next(route: LockedRoute): Promise<Recovered | null> {
    const { partitions } = this;
    const feed = this.#feed;
    this.hasReadInVain = false;
    if (this.hasEnough) return null;
    partitions.hasNews = false;
    this.queue.holds.look();
    if (!this.#sending.wantsMore) {
      this.isCutShort = feed.hasMore || this.#firstWith((id) => partitions.mayStart(id)) !== null;
      this.#isDry = true;
      return null;
    }
    const mayGo = (id: PartitionId): boolean =>
      partitions.mayStart(id) && !(partitions.areMany && partitions.isBusy(id));
    if (this.#rota.readyCount === 0 && this.#resume(mayGo)) {
      this.#isDry = false;
      return null;
    }
    // Partitions are ready and yet a batch is wanted only if every sample has failed.
    let next = partitions.areMany && this.#rota.readyCount > 0 ? null : this.#firstWith(mayGo);
    this.open = gather(route, this.#tally, this.queue, this.open, next);
    const { recordsLeft } = this.#sending.budget;
    const taken = next ? null : await feed.takeIn(route, recordsLeft, this.open, this.hand.spare);
    if (taken) {
      partitions.noteRead();
      this.open.push(next = { ...taken, isHeld: false, isFresh: true });
      this.queue.holds.look();
      if (this.#runsThatMayGo(next).length === 0) {
        feed.readFurther();
        next = null;
      }
    }
    this.#isDry = !next && !taken && !feed.hasMore;
    this.hasReadInVain = !next && feed.hasMore;
    return next;
  }

  /** Hands its runs to their partitions. Nothing is awaited, so no lane changes what is in their way. */
  begin(turn: Turn): void {
    const { queue, partitions } = this;
    const { ledger } = turn.marks;
    const open = this.open.find(({ number }) => number === turn.number)!;
    const all = queue.runsOf(open);
    for (const mark of unsendable(this.#sending, turn, all)) turn.marks.add(mark);
    turn.marks.flush();
    if (queue.ordering.holdOnPark) {
      for (const { members } of ledger.unexported) {
        partitions.get(queue.partitioning.ofRecord(turn.batch, members[0]!)).noteParked(
          turn.number,
          members.length,
        );
      }
    }
    const runs = this.#runsThatMayGo(open);
    let going = 0;
    for (const { partition, from } of queue.waitingRuns(open)) {
      if (runs[going]?.from === from) going++;
      else turn.left.add(partition);
    }
    this.#rota.add(turn, runs);
    this.#sender.windows.restart();
  }

  /** Lets the lanes work until there is a batch to settle, or another is wanted. */
  async send(): Promise<void> {
    const { lanes } = this;
    lanes.start();
    while (
      lanes.isBusy && !this.#wantsBatch() && !this.#turns().some((turn) => this.#isOver(turn))
    ) {
      await this.#changed();
      if (this.#overtime?.hasLooked && this.#overtime.isOver) {
        this.#sending.budget.hasDoneEnough = true;
      }
    }
    const { outage, readyCount } = this.#rota;
    const isStalled = !lanes.isBusy && !lanes.isStopped && readyCount > 0;
    if (isStalled && !(outage.goFurther() && this.#feed.hasMore)) outage.declare();
  }

  /** The turns that are to be settled now. No partition has a run in them any more. */
  takeEnded(): Turn[] {
    const { lanes, hand } = this;
    lanes.throwIfFailed();
    const isLast = !lanes.isBusy && (lanes.isStopped || this.#isDry && !this.partitions.hasNews);
    const ended = this.#turns().filter((turn) => isLast || this.#isOver(turn));
    // All that is left in such a batch is behind a slow request or a pause.
    if (ended.length === 0 && this.partitions.areMany && !hand.hasRoom && this.#wantsBatch()) {
      ended.push(...this.#turns().filter((turn) => this.#isIdle(turn)).slice(-1));
    }
    if (isLast) this.#rota.letIn(Infinity);
    for (const turn of ended) {
      if (turn.queued > 0) { for (const partition of this.partitions.live) partition.leave(turn); }
    }
    if (ended.length > 0) this.#isDry = false;
    return ended;
  }

  settle(route: LockedRoute, turns: readonly Turn[]): void {
    const isAnotherComing = this.#feed.hasMore && this.#sending.wantsMore;
    for (const turn of turns) {
      this.hand.settle(route, turn, isAnotherComing);
      this.partitions.noteSettled(turn.number);
    }
  }

  /** Whether the lanes are at work, and need no further batch yet or have no room for one. */
  get hasEnough(): boolean {
    return this.lanes.isBusy &&
      !(this.#wantsBatch() && (this.hand.hasRoom || !this.partitions.areMany));
  }

  /** Whether nothing is in hand, and a further turn would find nothing. */
  get isThrough(): boolean {
    return this.#isDry && !this.partitions.hasNews && !this.lanes.isBusy &&
      this.hand.turns.size === 0;
  }

  #turns(): Turn[] {
    return [...this.hand.turns.values()];
  }

  #isIdle({ inFlight, number }: Turn): boolean {
    return inFlight === 0 && !this.#sending.policy.suspects.hasAnyIn(number);
  }

  #isOver(turn: Turn): boolean {
    return turn.queued === 0 && this.#isIdle(turn);
  }

  /** Asked while lanes are busy. */
  #wantsBatch(): boolean {
    const { partitions, hand, lanes } = this;
    const { wantsMore, policy, budget, batchSize } = this.#sending;
    if (!wantsMore || lanes.isStopped || this.#isDry && !partitions.hasNews) return false;
    if (!partitions.areMany) {
      // One batch ahead, while the destination works on a large request. Notes would take much memory.
      const [only, other] = this.#turns();
      const isBulk = batchSize > 1 && budget.recordsLeft === Infinity && !only?.batch.notes.length;
      return isBulk && policy.hasSucceeded && !other && (!only || only.inFlight > 0);
    }
    return lanes.hasFree && this.#rota.readyCount === 0 &&
      (hand.hasRoom || this.#turns().some((turn) => this.#isIdle(turn)));
  }

  #firstWith(test: (partition: PartitionId) => boolean): Recovered | null {
    for (const { open, runs } of this.#fronts()) {
      // It has had its turn, and what was passed over in it waits for a later pass.
      if (open.isHeld || this.#sending.policy.suspects.hasAnyIn(open.number)) continue;
      if (runs.some(({ partition }) => test(partition))) return open;
    }
    return null;
  }

  #runsThatMayGo(batch: Recovered): Run[] {
    for (const { open, runs } of this.#fronts()) {
      if (open === batch) {
        return runs.filter(({ partition }) => this.partitions.mayStart(partition));
      }
    }
    return [];
  }

  /** A partition that was blocked may go on in a batch that a slow one keeps in hand. */
  #resume(mayGo: (partition: PartitionId) => boolean): boolean {
    let hasResumed = false;
    for (const { open, runs } of this.#fronts()) {
      const turn = this.hand.turns.get(open.number);
      const going = turn ? runs.filter(({ partition }) => mayGo(partition)) : [];
      if (!turn || going.length === 0) continue;
      for (const { partition } of going) turn.left.delete(partition);
      this.#rota.add(turn, going);
      hasResumed = true;
    }
    return hasResumed;
  }

  #fronts(): Iterable<Front> {
    return this.queue.fronts(this.open, {
      heldUpBy: (held) => this.queue.heldUpBy(held),
      leftIn: ({ number, isHeld }) => {
        const left = isHeld ? this.hand.turns.get(number)?.left : undefined;
        // What was passed over holds nothing back, and is tried again only when it is due.
        if (this.#sending.policy.suspects.hasAnyIn(number)) left?.delete(DEFAULT_PARTITION);
        return left;
      },
    });
  }

  /** Waits for the lanes, or until it is time to look at the spool again. */
  async #changed(): Promise<void> {
    const { partitions, lanes } = this;
    const { clock } = this.#sending.seams;
    const isIdle = this.#isDry && partitions.areMany && lanes.hasFree && this.#sending.wantsMore;
    if (!isIdle) return await lanes.changed();
    const now = clock.monotonicMs();
    const overtime = this.#overtime ??= new Overtime(now, partitions, this.queue, this.open);
    if (overtime.isOver) return await lanes.changed();
    if (now >= overtime.lookAtMs) {
      overtime.noteLook(now);
      partitions.noteRead();
      this.#isDry = false;
      return await this.#feed.lookAgain();
    }
    const timer = new AbortController();
    await Promise.race([lanes.changed(), clock.sleep(overtime.lookAtMs - now, timer.signal)]);
    timer.abort();
  }
}
