/**
 * One slow customer may keep a pass going for an hour, and no other pass can run meanwhile. So the
 * pass looks for the others' new records, less often as time goes by, until the slow are through
 * with what they had at first. Then it ends, or a steady trickle could keep it going for ever.
 */
import { LOOK_AGAIN_MS, MAX_LOOK_AGAIN_MS } from "../../base/limits.ts";
import type { Partition } from "../../delivery/partitions/partition.ts";
import type { Partitions } from "../../delivery/partitions/partitions.ts";
import type { Queue } from "../../protocol/queue/queue.ts";
import type { OpenBatch } from "../../store/batches/open_batches.ts";

export class Overtime {
  hasLooked = false;
  /** On the monotonic clock. */
  lookAtMs: number;

  readonly #sinceMs: number;
  readonly #partitions: Partitions;
  /** What each one's `settled` will be once it is through. */
  readonly #goals = new Map<Partition, number>();

  /** Call when the spool first has no more, and lanes are idle. */
  constructor(nowMs: number, partitions: Partitions, queue: Queue, open: readonly OpenBatch[]) {
    this.#sinceMs = nowMs;
    this.#partitions = partitions;
    this.lookAtMs = nowMs + LOOK_AGAIN_MS;
    const atWork = new Map([...partitions.live].map((partition) => [partition.id, partition]));
    for (const batch of open) {
      for (const run of queue.runsOf(batch)) {
        const partition = atWork.get(run.partition);
        if (!partition) continue;
        const { length } = batch.marks.ledger.unsettled(run);
        this.#goals.set(partition, (this.#goals.get(partition) ?? partition.settled) + length);
      }
    }
  }

  get isOver(): boolean {
    for (const [partition, goal] of this.#goals) {
      if (partition.settled < goal && !partition.isStopped && this.#partitions.isLive(partition)) {
        return false;
      }
      this.#goals.delete(partition);
    }
    return true;
  }

  noteLook(nowMs: number): void {
    this.hasLooked = true;
    this.lookAtMs = nowMs +
      Math.min(LOOK_AGAIN_MS + (nowMs - this.#sinceMs) / 8, MAX_LOOK_AGAIN_MS);
  }
}
