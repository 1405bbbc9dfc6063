/** Which waiting records may go now: those with nothing of their partition before them. */
import { type Ordering, termsOf } from "../../delivery/partitions/partitions.ts";
import type { OpenBatch } from "../../store/batches/open_batches.ts";
import { type PartitionId, Partitioning, type Run } from "../../store/batches/partitions.ts";
import type { Route } from "../../store/route/route.ts";
import type { Recovered } from "../recover.ts";
import { Holds } from "./holds.ts";

/** How the batches that are held look to whoever asks. */
export interface View {
  /** For one that someone else holds. */
  heldUpBy(held: Recovered): Iterable<PartitionId>;
  /** For one that it has in hand itself: the partitions whose runs there are in no queue. */
  leftIn?(batch: Recovered): ReadonlySet<PartitionId> | undefined;
}

/** Some runs of a batch that nobody else holds. */
export interface Front {
  open: Recovered;
  runs: Run[];
}

export class Queue {
  readonly ordering: Ordering;
  readonly partitioning: Partitioning;
  readonly holds: Holds;

  readonly #route: Route;

  /** A pass that leaves an option out is refused only once it reads, and until then it still counts. */
  constructor(route: Route, given: Ordering & { retarget?: boolean | undefined }) {
    const last = given.retarget ? {} : route.readSettings().reading;
    const { partitionField = last.partitionField } = given;
    const holdOnPark = given.holdOnPark || last.holdOnPark;
    this.#route = route;
    this.ordering = { partitionField, holdOnPark };
    this.partitioning = new Partitioning(route.seams.hash, partitionField);
    this.holds = new Holds(route, holdOnPark ? this.partitioning : null);
  }

  runsOf(open: OpenBatch): Run[] {
    return this.partitioning.runsOf(this.#route, open);
  }

  waitingRuns(open: OpenBatch): Run[] {
    const { ledger } = open.marks;
    return this.runsOf(open).filter(({ from, to }) => ledger.nextWaiting(from, to) < to);
  }

  /** The partitions that must wait for whoever holds this batch, since their order is promised. */
  heldUpBy(open: OpenBatch): PartitionId[] {
    const { ledger } = open.marks;
    const parked = new Set(ledger.unexported.flatMap(({ members }) => members));
    return this.runsOf(open).filter(({ partition, from, to }) => {
      if (!termsOf(this.ordering, partition).isOrdered) return false;
      for (let at = from; at < to; at++) if (!ledger.isFinal(at) || parked.has(at)) return true;
      return false;
    }).map(({ partition }) => partition);
  }

  /**
   * Batch by batch, in order.
   *
   * @param behind Filled with the partitions whose later records cannot go.
   */
  *fronts(
    open: readonly Recovered[],
    view: View,
    behind: Set<PartitionId> = new Set(),
  ): Generator<Front> {
    for (const batch of open) {
      const left = view.leftIn?.(batch);
      if (batch.isHeld && !left) {
        for (const partition of view.heldUpBy(batch)) behind.add(partition);
        continue;
      }
      if (left?.size === 0) continue;
      const waiting = this.waitingRuns(batch).filter(({ partition }) =>
        left?.has(partition) ?? true
      );
      const runs = waiting.filter(({ partition }) =>
        !behind.has(partition) && !this.holds.keyOf(partition)
      );
      if (runs.length > 0) yield { open: batch, runs };
      for (const { partition } of waiting) behind.add(partition);
    }
  }
}
