/** Whose request goes next: each partition that has one takes its turn. */
import { READY_PARTITIONS } from "../../base/limits.ts";
import type { Run } from "../../store/batches/partitions.ts";
import type { Sending } from "../sending.ts";
import type { Turn } from "../turn.ts";
import type { Planned } from "../windows.ts";
import { Outage } from "./outage.ts";
import type { Partition } from "./partition.ts";
import type { Partitions } from "./partitions.ts";

export class Rota {
  readonly outage: Outage;

  readonly #sending: Sending;
  readonly #partitions: Partitions;
  /** From `#head` on. To shift a long array would copy it each time. */
  #ready: Partition[] = [];
  #head = 0;
  /** The runs of the newest batch that are in no queue yet, last first. */
  #coming: { turn: Turn; runs: Run[] } | null = null;
  /** Those that a rate or a hold keeps back, the first to wake last. */
  readonly #paused: { partition: Partition; untilMs: number }[] = [];

  constructor(sending: Sending, partitions: Partitions) {
    this.#sending = sending;
    this.#partitions = partitions;
    this.outage = new Outage(sending);
  }

  get readyCount(): number {
    return this.#ready.length - this.#head;
  }

  /** When the first pause ends, on the monotonic clock; null if there is none. */
  get wakesAtMs(): number | null {
    return this.#paused.at(-1)?.untilMs ?? null;
  }

  /** Each run goes to the end of its partition's queue, as there is room for it. */
  add(turn: Turn, runs: readonly Run[]): void {
    this.letIn(Infinity);
    this.#partitions.leftBehind.clear();
    this.#coming = { turn, runs: runs.toReversed() };
    turn.queued += runs.length;
    this.letIn(READY_PARTITIONS);
    this.outage.gotPartitions();
  }

  /** Until so many partitions are ready. If none is, no run is left out. */
  letIn(most: number): void {
    if (!this.#coming) return;
    const { turn, runs } = this.#coming;
    for (let run; this.readyCount < most && (run = runs.pop()); turn.queued--) {
      if (this.#partitions.leftBehind.has(run.partition)) {
        turn.left.add(run.partition);
        continue;
      }
      const partition = this.#partitions.get(run.partition);
      partition.add(turn, run);
      this.#offer(partition);
    }
    if (runs.length === 0) this.#coming = null;
  }

  #offer(partition: Partition): void {
    if (partition.isListed || partition.isOrdered && partition.lanes > 0) return;
    partition.isListed = true;
    this.#ready.push(partition);
  }

  /** A partition that may start a request now. The lane gives it back afterwards. */
  take(): Partition | null {
    if (this.#paused.length > 0) this.#wake();
    for (let partition; (partition = this.#shift());) {
      const untilMs = partition.next() && partition.pace.pausedUntilMs();
      if (untilMs) {
        this.#pause(partition, untilMs);
        continue;
      }
      partition.isListed = false;
      if (partition.next()) {
        partition.lanes++;
        if (partition.lanes < this.#sending.lanes) this.#offer(partition);
        return partition;
      }
      if (!partition.hasWork) this.#partitions.retire(partition);
    }
    return null;
  }

  giveBack(partition: Partition): void {
    partition.lanes--;
    if (partition.next()) this.#offer(partition);
    else if (!partition.hasWork) this.#partitions.retire(partition);
  }

  /**
   * Shares a window among the partitions that will soon need one, since a sync for each request
   * would take as long as the request.
   *
   * @param atWork The lanes' partitions.
   */
  plan(first: Partition, requests: number, atWork: readonly (Partition | null)[]): Planned[] {
    const isAlone = requests === 1 || !first.isOrdered || this.outage.isSuspected;
    if (isAlone) return [first.next()!.plan(first.isOrdered ? 1 : requests)!];
    const working = atWork.filter((each) => each !== null);
    // If an answer left a part of request 1 waiting and a power cut then parked request 2, the
    // retry of 2 would go first. So under a hold, 2 is reserved only once 1 is settled.
    const isOneAhead = this.#partitions.ordering.holdOnPark && this.#sending.batchSize > 1;
    const share = isOneAhead ? 1 : Math.ceil(requests / (working.length + this.readyCount));
    const next = this.#ready.slice(this.#head, this.#head + requests);
    const soon = [first, ...next, ...isOneAhead ? [] : working];
    const planned: Planned[] = [];
    let left = requests;
    for (const partition of soon) {
      const part = left > 0 && !partition.isStopped && partition.first?.plan(share);
      if (!part) continue;
      planned.push(part);
      left -= part.requests;
    }
    return planned;
  }

  #shift(): Partition | undefined {
    // One more than are to be left, since this takes one.
    this.letIn(this.outage.isSuspected ? Infinity : READY_PARTITIONS + 1);
    if (this.#head === this.#ready.length) return undefined;
    if (this.outage.isSuspected) {
      if (this.#head > 0) this.#ready = this.#ready.slice(this.#head);
      this.#head = 0;
      const at = this.outage.choose(this.#ready);
      return at < 0 ? undefined : this.#ready.splice(at, 1)[0];
    }
    if (this.#head === this.#ready.length - 1) return this.#ready.pop();
    const partition = this.#ready[this.#head++];
    if (this.#head * 2 > this.#ready.length) {
      this.#ready = this.#ready.slice(this.#head);
      this.#head = 0;
    }
    return partition;
  }

  #pause(partition: Partition, untilMs: number): void {
    const at = this.#paused.findIndex((other) => other.untilMs <= untilMs);
    this.#paused.splice(at < 0 ? this.#paused.length : at, 0, { partition, untilMs });
  }

  #wake(): void {
    const now = this.#sending.seams.clock.monotonicMs();
    while ((this.wakesAtMs ?? Infinity) <= now) this.#ready.push(this.#paused.pop()!.partition);
  }
}
