/** A route's partitions, as one pass finds and leaves them. Only those at work take up memory. */
import { KEPT_REST_SECONDS, MAX_PARTITION_DETAIL_BYTES } from "../../base/limits.ts";
import { clip } from "../../base/text.ts";
import { DEFAULT_PARTITION, type PartitionId } from "../../store/batches/partitions.ts";
import { AGENT, readRests, type Rest, secondsLeft, writeRests } from "../../store/route/rests.ts";
import type { Backoff, LockedRoute, Reading, Route } from "../../store/route/route.ts";
import { backoffAfter } from "../binding.ts";
import type { Halt } from "../outcomes.ts";
import type { Sending } from "../sending.ts";
import { Partition, type Terms } from "./partition.ts";

export type Ordering = Pick<Reading, "partitionField" | "holdOnPark">;

export function termsOf({ partitionField, holdOnPark = false }: Ordering, id: PartitionId): Terms {
  const hasField = partitionField !== undefined;
  const isWhole = id === DEFAULT_PARTITION && !hasField;
  return { isWhole, isOrdered: !isWhole || holdOnPark, holdsOnPark: holdOnPark, hasField };
}

export class Partitions {
  readonly ordering: Ordering;
  /** Those that have failed in this pass, and have not succeeded since. */
  readonly failed = new Map<PartitionId, Halt>();
  /** Those that have left records waiting since the last batch was claimed. None of its runs may pass those. */
  readonly leftBehind = new Set<PartitionId>();
  /** Set when one that the pass is to come back for has nothing left in hand. */
  hasNews = false;
  /** Whether `--rate` has left one with no time before the deadline. */
  isOutOfTime = false;

  readonly #sending: Sending;
  readonly #ignoresBackoff: boolean;
  readonly #live = new Map<PartitionId, Partition>();
  readonly #rests: Map<PartitionId, Rest>;
  /** These get no other try before the pass has read on, or they could keep it from ever doing so. */
  readonly #failedSinceRead = new Set<PartitionId>();
  readonly #changed = new Set<PartitionId>();

  constructor(route: Route, sending: Sending, ordering: Ordering, ignoresBackoff: boolean) {
    this.ordering = ordering;
    this.#sending = sending;
    this.#ignoresBackoff = ignoresBackoff;
    this.#rests = readRests(route);
  }

  /** Whether there may be other partitions further on, which those in hand must not hold up. */
  get areMany(): boolean {
    return this.ordering.partitionField !== undefined ||
      this.#live.size > Number(this.#live.has(DEFAULT_PARTITION));
  }

  get live(): Iterable<Partition> {
    return this.#live.values();
  }

  get(id: PartitionId): Partition {
    let partition = this.#live.get(id);
    if (partition) return partition;
    partition = new Partition(
      this.#sending,
      id,
      termsOf(this.ordering, id),
      this.backoffOf(id),
      this.leftBehind,
    );
    const rest = partition.isWhole ? undefined : this.#rests.get(id);
    if (rest) {
      partition.pace.resumeRate(rest.nextSendAt ?? 0);
      partition.policy.rejectionsInARow = rest.rejections?.count ?? 0;
    }
    this.#live.set(id, partition);
    return partition;
  }

  /** Not one that another destination caused. */
  backoffOf(id: PartitionId): Backoff | undefined {
    const backoff = this.#rests.get(id)?.backoff;
    return [this.#sending.sentTo, AGENT].includes(backoff?.destination) ? backoff : undefined;
  }

  secondsLeft(id: PartitionId): number {
    return this.#rests.has(id) ? secondsLeft(this.backoffOf(id), this.#now()) : 0;
  }

  mayStart(id: PartitionId): boolean {
    const live = this.#live.get(id);
    if (live) return !live.isStopped;
    if (this.#failedSinceRead.has(id)) return false;
    return this.#ignoresBackoff && !this.failed.has(id) || this.secondsLeft(id) === 0;
  }

  isLive(partition: Partition): boolean {
    return this.#live.get(partition.id) === partition;
  }

  /** Call after each read of the spool, and each new look at it. */
  noteRead(): void {
    this.#failedSinceRead.clear();
  }

  /** Call once a batch is settled. */
  noteSettled(batch: number): void {
    if (!this.ordering.holdOnPark) return;
    for (const partition of this.#live.values()) {
      if (partition.heldIn !== batch) continue;
      // Whatever it still has in hand must not go before a retry.
      partition.next();
      partition.heldIn = null;
      if (!partition.hasWork) this.retire(partition);
    }
  }

  /** Whether it is still on earlier records. If so, `hasNews` will be set when it is through. */
  isBusy(id: PartitionId): boolean {
    const live = this.#live.get(id);
    if (!live?.hasWork || !live.isOrdered && live.pace.pausedUntilMs() === null) return false;
    return live.isAwaited = true;
  }

  /** Call when it has no work left in hand. */
  retire(partition: Partition): void {
    const { id, policy, pace, isAwaited } = partition;
    this.hasNews ||= isAwaited;
    partition.isAwaited = false;
    if (partition.isWhole) return;
    if (partition.isStopped) this.leftBehind.add(id);
    const { halt } = policy;
    const backoff = halt
      ? this.#nextBackoff(partition, halt)
      : policy.hasSucceeded
      ? undefined
      : partition.backoff;
    const nextSendAt = pace.nextSendAt > this.#now() ? pace.nextSendAt : undefined;
    const count = halt ? 0 : policy.rejectionsInARow;
    const rejections = count > 0 ? { count, at: this.#now() } : undefined;
    if (backoff || nextSendAt || rejections || this.#rests.has(id)) {
      this.#rests.set(id, { backoff, nextSendAt, rejections });
      this.#changed.add(id);
    }
    if (halt) {
      this.failed.set(id, halt);
      this.#failedSinceRead.add(id);
    } else if (policy.hasSucceeded) this.failed.delete(id);
    this.isOutOfTime ||= pace.isPastDeadline;
    const hasMoreToKnow = isAwaited || pace.isPastDeadline;
    if (partition.heldIn === null && (halt || !hasMoreToKnow)) this.#live.delete(id);
  }

  /** An agent may have changed others meanwhile. A rest that is over is kept while records wait. */
  save(route: LockedRoute, waiting: ReadonlySet<PartitionId>): void {
    if (this.#changed.size === 0) return;
    const rests = readRests(route);
    const now = this.#now();
    for (const id of this.#changed) rests.set(id, this.#rests.get(id)!);
    for (const [id, { backoff, nextSendAt = 0, rejections }] of rests) {
      // After an outage has parked its only record, its next one must still go as a trial.
      const troubledAt = Math.max(backoff?.until ?? -Infinity, rejections?.at ?? -Infinity);
      const isNeeded = backoff && waiting.has(id) || now < troubledAt + KEPT_REST_SECONDS;
      if (!isNeeded && nextSendAt <= now) rests.delete(id);
    }
    writeRests(route, rests);
  }

  #nextBackoff({ policy, backoff }: Partition, halt: Halt): Backoff {
    const { seams, sentTo } = this.#sending;
    const detail = clip(halt.detail, MAX_PARTITION_DETAIL_BYTES);
    return { destination: sentTo!, ...backoffAfter(seams, halt, policy, backoff), detail };
  }

  #now(): number {
    return this.#sending.seams.clock.nowMs() / 1000;
  }
}
